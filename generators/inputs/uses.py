"""Follows what a transformer does with masks, positions, tokens and caches back to a subgraph's inputs."""

from collections.abc import Iterator, Mapping
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from generators.graph.model import Graph, Operator, Subgraph
from generators.operators import Arithmetic, Domain, describe

MASKED = -10_000.0
"""What a mask adds to a score that it hides. EXP makes it 0, and float16 holds it several times over."""
_LARGE = 100
"""A factor or a filler of this size hides scores, and does not merely scale them."""

_SCALINGS = frozenset({"ADD", "SUB", "MUL", "DIV", "FLOOR_MOD", "BATCH_MATMUL", "FULLY_CONNECTED"})
_SELECTIONS = frozenset({"SELECT", "SELECT_V2"})


class Purpose(IntEnum):
    """Of two purposes that one tensor serves, the later stands: tokens may also make a mask, for example."""

    SCORES = auto()
    """What SOFTMAX reads."""
    ADDEND = auto()
    """A term of what SOFTMAX reads, which may or may not be a mask."""
    MASK = auto()
    CACHE = auto()
    ANGLE = auto()
    """What SIN or COS reads, as rotary embeddings do with positions."""
    ROW = auto()
    """An index into a constant table."""
    START = auto()
    """Where in a cache to write, in every dimension."""
    POSITION = auto()


class Use(NamedTuple):
    purpose: Purpose
    shown: float = 0
    """For a mask, its value where a key is attended to."""
    hidden: float = MASKED
    compared: bool = False
    """Only a comparison of it makes the mask, so that it may hold any data."""
    rows: int = 0
    """The size of the table that it indexes."""
    output: int = 0
    """For a cache, the position of the output that holds it once it is updated."""


_Uses = Iterator[tuple[int, Use]]


class UseTracer:
    """Traces each subgraph of a model once for each way in which its results are used."""

    def __init__(self) -> None:
        self._traced: dict[tuple[Subgraph, tuple[Use | None, ...]], Mapping[int, Use]] = {}

    def of_inputs(self, graph: Graph, subgraph: Subgraph) -> Mapping[int, Use]:
        """By position, the inputs that have one of these uses."""
        handed_back = tuple(Use(Purpose.CACHE, output=position) for position in range(len(subgraph.outputs)))
        return self._trace(graph, subgraph, handed_back)

    def _trace(
        self, graph: Graph, subgraph: Subgraph, of_outputs: tuple[Use | None, ...]
    ) -> Mapping[int, Use]:
        if (subgraph, of_outputs) in self._traced:
            return self._traced[subgraph, of_outputs]
        found = {index: use for index, use in zip(subgraph.outputs, of_outputs, strict=False) if use}
        scores = attention_scores(subgraph)
        for op in reversed(subgraph.operators):
            results = tuple(map(found.get, op.outputs))
            if (called := op.options.get("decomposition_subgraph_index")) is not None:
                uses = list(self._trace(graph, graph.subgraphs[called], results).items())
            else:
                uses = list(_own(subgraph, op))
                for use in filter(None, results):
                    uses += _through(subgraph, op, use, scores)
            for position, use in uses:
                if position < len(op.inputs) and (index := op.inputs[position]) >= 0:
                    found[index] = max(found.get(index, use), use, key=lambda each: each.purpose)
        self._traced[subgraph, of_outputs] = {
            position: found[index] for position, index in enumerate(subgraph.inputs) if index in found
        }
        return self._traced[subgraph, of_outputs]


def attention_scores(subgraph: Subgraph) -> set[int]:
    """The matrix products of two computed tensors, and what is made of them before the next product or SOFTMAX."""
    found: set[int] = set()
    for op in subgraph.operators:
        if describe(op).arithmetic is Arithmetic.DOT:
            is_product = op.type in ("BATCH_MATMUL", "FULLY_CONNECTED")
            if is_product and not any(_is_constant(subgraph, index) for index in op.inputs[:2]):
                found.update(op.outputs)
        elif op.type != "SOFTMAX" and not found.isdisjoint(op.inputs):
            found.update(op.outputs)
    return found


def _is_constant(subgraph: Subgraph, index: int) -> bool:
    return index < 0 or subgraph.tensors[index].data is not None or index in subgraph.unpacked_weights


def _extreme(subgraph: Subgraph, index: int) -> float | None:
    """A constant's value of the largest magnitude: what is not 0 in a triangle of ones or of large negatives."""
    while index in subgraph.unpacked_weights:
        index = subgraph.operators[subgraph.producers[index]].inputs[0]
    tensor = subgraph.tensors[index]
    if index < 0 or (value := tensor.value) is None or not value.size or value.dtype.kind in "Oc":
        return None
    real = tensor.quantization.dequantize(value) if tensor.quantization else value.astype(np.float64)
    return float(real.flat[np.abs(real).argmax()])


def _own(subgraph: Subgraph, op: Operator) -> _Uses:
    if op.type == "SOFTMAX":
        yield 0, Use(Purpose.SCORES)
    elif op.type in ("SIN", "COS"):
        yield 0, Use(Purpose.ANGLE)
    elif op.type == "DYNAMIC_UPDATE_SLICE":
        yield 2, Use(Purpose.START)
    elif op.type in ("EMBEDDING_LOOKUP", "GATHER") and len(op.inputs) == 2 and not op.options.get("axis"):
        position = int(op.type == "GATHER")
        table = op.inputs[1 - position]
        if _is_constant(subgraph, table) and len(shape := subgraph.tensors[table].shape) == 2:
            yield position, Use(Purpose.ROW, rows=shape[0])


def _through(subgraph: Subgraph, op: Operator, use: Use, scores: set[int]) -> _Uses:
    """The uses of the operands, given that of a result."""
    info = describe(op)
    computed = [position for position, index in enumerate(op.inputs) if not _is_constant(subgraph, index)]
    if use.purpose is Purpose.CACHE:
        if op.type in ("DYNAMIC_UPDATE_SLICE", "RESHAPE", "QUANTIZE", "DEQUANTIZE"):
            yield 0, use
    elif op.type in _SELECTIONS:
        yield from _through_selection(subgraph, op, use)
    elif info.keeps_quantization or info.keeps_values:
        if use.purpose is Purpose.START and op.type in ("PACK", "CONCATENATION"):
            use = Use(Purpose.POSITION)
        if op.type == "CAST" and subgraph.results(op)[0].type == "bool":
            use = use._replace(compared=True)
        yield from ((each, use) for each in computed if info.operand(each).domain is Domain.ANY)
    elif use.purpose <= Purpose.MASK:
        yield from _through_masking(subgraph, op, use, computed, scores)
    elif len(computed) == 1 and op.type in _SCALINGS and use.purpose is not Purpose.ROW:
        yield computed[0], use


def _through_selection(subgraph: Subgraph, op: Operator, use: Use) -> _Uses:
    if len(op.inputs) != 3:
        return
    yield from ((position, use) for position in (1, 2) if use.purpose is not Purpose.MASK)
    if use.purpose <= Purpose.MASK:
        for position, shown in ((1, 0), (2, 1)):
            filler = _extreme(subgraph, op.inputs[position])
            if filler is not None and (filler <= -_LARGE if use.hidden == MASKED else filler == use.hidden):
                yield 0, Use(Purpose.MASK, shown, 1 - shown)
            elif filler is None and use.purpose is Purpose.MASK:
                yield position, use._replace(purpose=Purpose.ADDEND)


def _through_masking(
    subgraph: Subgraph, op: Operator, use: Use, computed: list[int], scores: set[int]
) -> _Uses:
    is_additive, compares = use.hidden == MASKED, describe(op).compares
    if op.type == "LOGICAL_NOT":
        yield 0, use._replace(shown=use.hidden, hidden=use.shown)
    elif op.type in ("LOGICAL_AND", "LOGICAL_OR") or (op.type == "MUL" and not is_additive):
        yield from ((position, use) for position in computed)
    elif op.type == "LOG" and use.purpose is Purpose.MASK:
        yield 0, Use(Purpose.MASK, 1, 0)
    elif op.type == "ADD" and len(computed) == 2 and is_additive:
        for position in computed:
            is_mask = op.inputs[position] not in scores and op.inputs[1 - position] in scores
            yield position, Use(Purpose.MASK if is_mask else max(use.purpose, Purpose.ADDEND))
    elif len(computed) == 1 and len(op.inputs) == 2 and (op.type in ("ADD", "SUB", "MUL") or compares):
        constant = _extreme(subgraph, op.inputs[1 - computed[0]])
        if constant is not None and (before := _before_constant(op, computed[0], constant, use)):
            yield computed[0], before._replace(compared=use.compared or compares)


def _before_constant(op: Operator, position: int, constant: float, use: Use) -> Use | None:
    """A mask's values before an operator combined it with a constant."""
    if use.hidden == MASKED:
        if op.type == "MUL" and abs(constant) >= _LARGE and use.purpose >= Purpose.ADDEND:
            return Use(Purpose.MASK, 0, -float(np.sign(constant)))
        keeps_sign = (
            constant > 0 if op.type == "MUL" else op.type == "ADD" or (op.type, position) == ("SUB", 0)
        )
        return use if keeps_sign else None
    if describe(op).compares:
        pair = (np.arange(2), constant) if position == 0 else (constant, np.arange(2))
        of_zero, of_one = describe(op).required_kernel()(*pair)
        shown = float(of_one == use.shown)
        return None if of_zero == of_one else use._replace(shown=shown, hidden=1 - shown)
    values = np.array([use.shown, use.hidden])
    if op.type == "ADD":
        values -= constant
    else:
        values = values + constant if position == 0 else constant - values
    shown, hidden = np.rint(values).tolist()
    return use._replace(shown=shown, hidden=hidden)
