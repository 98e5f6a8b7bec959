"""Matrix products and diagonals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from generators.graph.elements import Array
from generators.graph.model import flexbuffer_map
from generators.operators.description import (
    ARRAY,
    FLOAT,
    NOT_SCALAR,
    NUMBERS,
    REALS,
    Arithmetic,
    Domain,
    Operand,
    OperatorInfo,
    Site,
    Undefined,
    X,
    require,
)
from generators.operators.pieces import by_matrix, by_row_and_unit
from generators.operators.versions import HYBRID, by_type, per_channel, typed, uses, when

_WEIGHT_SHIFTS = {"int2_fp32_int4_e8m0_drq": 0, "cint2_fp32_int4_e8m0_drq": 0.5}
"""The schemes that a `quant_spec` can name, and the steps that each adds to the weights to centre them."""
_INPUT_BLOCK = 32


def _as_specified(x: Array, weights: Array, quant_spec: bytes, site: Site | None) -> tuple[Array, Array]:
    """The factors that a `quant_spec` prescribes: the input in blocks of int4, whose scales are powers of two."""
    spec = dict(flexbuffer_map(quant_spec) or {})
    shift, dilation = _WEIGHT_SHIFTS.get(str(spec.pop("spec", ""))), spec.pop("act_dilation", None)
    if shift is None or spec or not isinstance(dilation, int | float):
        raise Undefined("the NumPy kernel does not know this quant_spec")
    tensor = site.operand(1) if site else None
    if (
        not (tensor and tensor.quantization)
        or tensor.quantization.block_size
        or weights.shape[1] % _INPUT_BLOCK
    ):
        raise Undefined("the weights do not fit the quant_spec")
    require(np.isfinite(x).all(), "an input that is not finite cannot be quantised")
    blocks = x.reshape(-1, _INPUT_BLOCK)
    peaks = np.abs(blocks).max(axis=1, keepdims=True).astype(np.float32)
    fractions, exponents = np.frexp(peaks / np.float32(7 + dilation))
    scales = np.ldexp(np.ones(1, x.dtype), exponents - (fractions == 0.5))
    rounded = np.rint(blocks / scales).clip(-8, 7) * scales
    return rounded.reshape(x.shape), weights + shift * tensor.quantization.along(2)[0]


def _fully_connected(
    x: Array, weights: Array, bias: Array | None = None,
    *, keep_num_dims: bool, weights_format: str, quant_spec: tuple[int, ...] | None, site: Site | None,
) -> Array:  # fmt: skip
    require(weights_format == "DEFAULT", "the weights are shuffled")
    units, depth = weights.shape
    if quant_spec:
        x, weights = _as_specified(x, weights, bytes(quant_spec), site)
    sums: Array = x.reshape(-1, depth) @ weights.T
    if bias is not None:
        sums += bias.reshape(units)
    return sums.reshape(*x.shape[:-1], units) if keep_num_dims else sums


def _batch_matmul(a: Array, b: Array, *, adj_x: bool, adj_y: bool) -> Array:
    product: Array = (a.mT if adj_x else a) @ (b.mT if adj_y else b)
    return product


def _dense_factors(_: Site, values: Sequence[Any]) -> tuple[Array, Array, Array | None]:
    x, weights, *rest = values
    bias = rest[0].reshape(-1) if rest and rest[0] is not None else None
    return x.reshape(-1, weights.shape[1]), weights.T, bias


def _matmul_factors(site: Site, values: Sequence[Any]) -> tuple[Array, Array, None]:
    a, b = values
    return a.mT if site.option("adj_x") else a, b.mT if site.option("adj_y") else b, None


def _matrix_set_diag(x: Array, diagonal: Array) -> Array:
    result, places = x.copy(), np.arange(min(x.shape[-2:]))
    result[..., places, places] = diagonal
    return result


def _matrix_diag(diagonal: Array) -> Array:
    return _matrix_set_diag(np.zeros((*diagonal.shape, diagonal.shape[-1]), diagonal.dtype), diagonal)


def _has_sparse_weights(site: Site) -> bool:
    weights = site.operand(1)
    return weights is not None and weights.sparsity is not None


_ASYMMETRIC = uses("asymmetric_quantize_inputs")

ROWS = {
    "FULLY_CONNECTED": OperatorInfo(
        Arithmetic.DOT,
        REALS,
        (X, Operand("weights", Domain.WEIGHTS, ranks=(2,)), Operand("bias", Domain.BIAS)),
        _fully_connected,
        (
            when(15, lambda site: site.option("quant_spec")),
            by_type(1, int2=14),
            when(13, typed("int16", "int4")),
            when(12, HYBRID, per_channel(1)),
            when(11, typed("int16"), uses("quantized_bias_type")),
            when(8, _has_sparse_weights),
            by_type(int16=7),
            when(6, lambda site: len(site.operands) == 2),
            when(5, uses("keep_num_dims")),
            when(10, typed("int8", "int4")),
            by_type(int8=4),
            when(9, HYBRID, _ASYMMETRIC),
            when(3, HYBRID),
            when(2, lambda site: site.option("weights_format") == "SHUFFLED4x16INT8"),
        ),
        terms=lambda values, *_: values[1].shape[1] + 1,
        factors=_dense_factors,
        pieces=by_row_and_unit,
    ),
    "BATCH_MATMUL": OperatorInfo(
        Arithmetic.DOT,
        (*FLOAT, "int8", "int16"),
        (Operand("a", ranks=range(2, 64)), Operand("b", ranks=range(2, 64))),
        _batch_matmul,
        (by_type(int16=3, int8=2), when(4, HYBRID, _ASYMMETRIC)),
        terms=lambda values, _, site: values[0].shape[-2 if site.option("adj_x") else -1],
        factors=_matmul_factors,
        pieces=by_matrix,
    ),
    # Its kernels write a stored zero off the diagonal, whatever the zero point.
    "MATRIX_DIAG": OperatorInfo(
        Arithmetic.EXACT, NUMBERS, (Operand("diagonal", ranks=NOT_SCALAR),), _matrix_diag, quantized=False
    ),
    "MATRIX_SET_DIAG": OperatorInfo(
        Arithmetic.EXACT,
        NUMBERS,
        (ARRAY, Operand("diagonal", ranks=NOT_SCALAR)),
        _matrix_set_diag,
        keeps_quantization=True,
    ),
}
