"""What the project knows of an operator."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from generators.graph.elements import Array
from generators.graph.model import Graph, Operator, Subgraph, Tensor

Values = Sequence[Array | None]

FLOAT = ("float32",)
QUANTIZED = ("int8", "uint8", "int16")
INTEGERS = ("int32", "int64")
REALS = (*FLOAT, *QUANTIZED)
NUMBERS = (*REALS, *INTEGERS)
EVERY_TYPE = (*NUMBERS, "bool")
WITH_STRINGS = (*EVERY_TYPE, "string")
REALS_BUT_INT16 = (*FLOAT, "int8", "uint8")
NUMBERS_BUT_INT16 = (*REALS_BUT_INT16, *INTEGERS)

UNIT_RANGE = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)}
"""By type, the scale and zero point of results from 0 to 1."""
SIGNED_UNIT_RANGE = {"int8": (1 / 128, 0), "uint8": (1 / 128, 128), "int16": (1 / 32768, 0)}


class _Kind(Enum):
    # Enum's own is written in Python, and these are looked up for each operand.
    __hash__ = object.__hash__


class Arithmetic(_Kind):
    """How an operator computes, from which its error bound follows."""

    EXACT = auto()
    """Moves, selects, compares or rounds to whole numbers: RESHAPE, MAX_POOL_2D, RELU, LESS, FLOOR."""
    ROUNDED = auto()
    """A few basic operations for each element: MUL, DIV, SQRT, PRELU, QUANTIZE, CAST."""
    SUM = auto()
    """Adds terms, which may cancel: ADD, SUB, MEAN, AVERAGE_POOL_2D, CUMSUM, RESIZE_BILINEAR."""
    DOT = auto()
    """Adds products of an input and weights: the convolutions, FULLY_CONNECTED, BATCH_MATMUL."""
    PRODUCT = auto()
    """Multiplies many factors: REDUCE_PROD."""
    FUNCTION = auto()
    """Approximates a function of each element: EXP, TANH, SIN, POW, GELU, HARD_SWISH."""
    NORMALIZED = auto()
    """Scales by a sum over many elements: SOFTMAX, L2_NORMALIZATION, L2_POOL_2D."""
    RANKING = auto()
    """Gives indices, where ties and NaN leave the answer open: ARG_MAX, TOPK_V2."""
    RECURRENT = auto()
    """Rounds inside, and feeds the result back: LSTM, RNN, SVDF."""
    CONTROL = auto()
    """Runs other subgraphs: IF, WHILE, STABLEHLO_COMPOSITE."""
    RANDOM = auto()
    """Draws values, so that only the shape and the type can be judged."""
    OPAQUE = auto()
    """The operators that the table lacks."""


class Domain(_Kind):
    """The values that are valid for an operand."""

    ANY = auto()
    WEIGHTS = auto()
    """Any value. Usually a constant, and quantised symmetrically."""
    BIAS = auto()
    """Any value. Beside a quantised input, its scale is that of the input times that of the weights."""
    STATE = auto()
    """A variable tensor, which starts at zero and which the operator updates."""
    POSITIVE = auto()
    NON_NEGATIVE = auto()
    NON_ZERO = auto()
    EXPONENT = auto()
    """Small, and not negative if it is an integer."""
    BITS = auto()
    """Any value, read as bits and not as a number."""
    SHIFT = auto()
    """From 0 to one less than the type's bits."""
    INDEX = auto()
    """From 0 to one less than the operand's `limit`."""
    SORTED_INDEX = auto()
    """Indices that ascend from 0 to one less than the operand's `limit`, and may repeat."""
    AXIS = auto()
    """One or more dimensions of the data; a negative one counts from the end."""
    PERMUTATION = auto()
    """Each dimension of the data, once."""
    PADDINGS = auto()
    """For each dimension, how much to add or crop before and after."""
    SHAPE = auto()
    """Sizes, counts, multiples, starts or strides that decide the result's shape."""
    HANDLE = auto()
    """A resource that another operator made."""


DATA_DOMAINS = frozenset(
    {
        Domain.ANY,
        Domain.WEIGHTS,
        Domain.BIAS,
        Domain.POSITIVE,
        Domain.NON_NEGATIVE,
        Domain.NON_ZERO,
        Domain.EXPONENT,
    }
)
"""The operands that an operator computes with, as against those that steer it."""


_RANKS = {
    Domain.SHAPE: (1,),
    Domain.PERMUTATION: (1,),
    Domain.SORTED_INDEX: (1,),
    Domain.AXIS: (0, 1),
    Domain.PADDINGS: (2,),
}
SCALAR = (0, 1)
"""The ranks of a single value."""
NOT_SCALAR = range(1, 64)


class Site(NamedTuple):
    """An operator where it stands in a graph, with its tensors."""

    op: Operator
    operands: Sequence[Tensor | None]
    results: Sequence[Tensor]
    intermediates: Sequence[Tensor] = ()
    """An integer LSTM keeps its inner scales in these."""
    subgraphs: Sequence[Subgraph] = ()
    """The model's. A StableHLO reduction finds its function there."""

    @staticmethod
    def of(subgraph: Subgraph, op: Operator, graph: Graph | None = None) -> "Site":
        inner = [subgraph.tensors[index] for index in op.intermediates]
        return Site(op, subgraph.operands(op), subgraph.results(op), inner, graph.subgraphs if graph else ())

    def operand(self, position: int) -> Tensor | None:
        return self.operands[position] if position < len(self.operands) else None

    def type(self, position: int = 0) -> str | None:
        tensor = self.operand(position)
        return tensor.type if tensor else None

    def shape(self, position: int = 0) -> tuple[int, ...]:
        tensor = self.operand(position)
        return tensor.shape if tensor else ()

    def option(self, name: str) -> Any:
        return self.op.options.get(name)

    @property
    def result_shape(self) -> tuple[int, ...]:
        return self.results[0].shape


class Operand(NamedTuple):
    name: str
    domain: Domain = Domain.ANY
    limit: Callable[[Site], Any] | None = None
    """For indices, one more than the largest: a number, or one for each position of the last dimension."""
    fitting: Callable[[Site], Any] | None = None
    """Values, broadcast to the operand's shape, that give the results the shapes they are declared with."""
    ranks: Container[int] | None = None
    """The numbers of dimensions that it can have, where its domain does not say so."""

    def takes_rank(self, rank: int) -> bool:
        return rank in (self.ranks or _RANKS.get(self.domain, (rank,)))


X = Operand("input")
IMAGE = Operand("input", ranks=(4,))
ARRAY = Operand("input", ranks=NOT_SCALAR)
PAIR = (Operand("a"), Operand("b"))
RESULT_SHAPE = Operand("shape", Domain.SHAPE, fitting=lambda site: site.result_shape)

Kernel = Callable[..., Any]
"""Takes the operands' real values in order, and by keyword the options that it names as keyword-only.

It may also name `result_type`, the first result's type; `site`, which is None outside a graph; and `obtained`,
a runtime's results or None, by which to settle a choice that is open. It returns an array or a sequence of
them, and after them the new value of each STATE operand. It leaves its operands unchanged, and raises
Undefined where there is no one right answer.
"""
VersionRule = Callable[[Site], int | None]


class Piece(NamedTuple):
    """An operator, its operands' values, and the part of a larger result that they give."""

    site: Site
    values: Values
    result: Array


class Distribution(NamedTuple):
    """What a random operator draws."""

    shape: Callable[..., tuple[int, ...]]
    """From the operands' values."""
    chances: Callable[..., tuple[Array, Array]]
    """From the draws and the operands: for each draw, the chance of a smaller one and of one no larger."""


class OperatorInfo(NamedTuple):
    arithmetic: Arithmetic
    types: tuple[str, ...] = ()
    """The element types of its data that LiteRT's kernels take."""
    operands: tuple[Operand, ...] = ()
    kernel: Kernel | None = None
    versions: tuple[VersionRule, ...] = ()
    """The first rule that applies gives the version; with none it is 1."""
    options_table: str | None = None
    """Needed only where the schema does not name the table after the operator."""
    variadic: bool = False
    """The last operand may repeat."""
    quantized: bool = True
    """Whether int8, uint8 and int16 data stand for real values. If not, it works on the stored integers."""
    keeps_quantization: bool = False
    """Its data and its results must share one scale and zero point."""
    fixed_quantization: Mapping[str, tuple[float, int]] = {}
    """By type, the scale and zero point that its kernels demand of the result."""
    terms: Callable[[Sequence[Any], Array, Site], int] | None = None
    """For SUM and DOT: the most terms that one element adds, from the operands' values and the result."""
    magnitudes: Kernel | None = None
    """For SUM and DOT: adds the absolute operands, where the kernel itself would not."""
    factors: Callable[[Site, Sequence[Any]], tuple[Array, Array, Array | None]] | None = None
    """For a matrix product: the `a`, `b` and `bias` of `a @ b + bias`, from the operands' values."""
    averages: bool = False
    """It divides its sum by the number of terms, so a kernel may hold that many times the result."""
    squares: Callable[[Array, Site], Array] | None = None
    """From the input: for each element, the sum of squares that a kernel averages, or else divides by."""
    narrow: Callable[[Site, Values], tuple[Site, Values]] | None = None
    """Leaves out the parts of stored operands that the result does not need, before they are converted."""
    wraps: bool = False
    """An integer result that does not fit its type wraps around. Otherwise there is no answer for it."""
    scales_int32: bool = False
    """It heeds the scale of int32 data, which other kernels ignore."""
    pieces: Callable[[Site, Values, Array], Iterator[Piece] | None] | None = None
    """Splits large operands, and a result of theirs, into parts that can be computed on their own."""
    clamps: bool = False
    """It clamps to limits, which a quantised kernel rounds."""
    errs_relatively: bool = False
    """A healthy kernel's error shrinks with the result, however small that is."""
    rounds_inside: bool = False
    """It decides on a value that it has rounded, so that its result may jump."""
    is_approximated: bool = False
    """LiteRT's quantised kernel uses a table or fixed-point coordinates, which can take it far off."""
    may_be_tiled: bool = False
    """A float kernel may compute tiles of the image by Winograd's or Fourier's transform."""
    may_round_zero_point: bool = False
    """A quantised kernel may rescale its input's zero point apart from the sum."""
    running_sum: Callable[[Values, Array, Site], Array] | None = None
    """For a kernel that may slide one sum along an axis: the size that each element's error also follows."""
    distribution: Distribution | None = None
    zero_unused: Callable[[Operator, Sequence[Array]], Sequence[Array]] | None = None
    """Gives a runtime's results with zeros in the elements that its kernel need not write."""
    keeps_values: bool = False
    """Its results hold its operands' real values, though their type or scale may change: CAST, CONCATENATION."""
    keeps_order: bool = False
    """Each element stays where it is in the flat tensor, with its real value: RESHAPE, QUANTIZE."""
    keeps_sign: bool = False
    """Operands that are not negative give a result that is not negative."""
    keeps_non_zero: bool = False
    """Operands that are not zero give a result that is not zero."""
    compares: bool = False
    """Its kernel compares two operands, as LESS does."""

    @property
    def converts(self) -> bool:
        """It changes only the type or the scale: CAST, QUANTIZE, DEQUANTIZE."""
        return self.keeps_values and self.keeps_order

    def required_kernel(self) -> Kernel:
        if self.kernel is None:
            raise Undefined("it has no NumPy kernel")
        return self.kernel

    def operand(self, position: int) -> Operand:
        """The operand at a position; any value is valid for one that the table does not list."""
        if position < len(self.operands):
            return self.operands[position]
        return self.operands[-1] if self.variadic else X


def moving(
    types: tuple[str, ...], operands: tuple[Operand, ...], kernel: Kernel, *versions: VersionRule, **more: Any
) -> OperatorInfo:
    """The row of an operator that only moves stored values about."""
    return OperatorInfo(Arithmetic.EXACT, types, operands, kernel, versions, keeps_quantization=True, **more)


class Undefined(ValueError):
    """These operands or options have no one right answer."""


class KernelError(Exception):
    """A bug in a NumPy kernel. The message names the operator."""


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Undefined(otherwise)


def require_indices(indices: Array, limit: Any) -> None:
    require(((indices >= 0) & (indices < limit)).all(), "an index is out of range")
