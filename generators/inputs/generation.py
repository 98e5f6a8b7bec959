"""Inputs that run a language model as it is used: a prefill, then decode steps with the caches fed back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from generators.case import Invocation
from generators.graph.elements import FLOAT_TYPES, Array
from generators.graph.model import Graph, Shape, Signature, Tensor
from generators.inputs.drawing import InputDrawer, require_drawable
from generators.inputs.roles import Roles, input_roles, port_names
from generators.inputs.sequences import last_start, sequence_length, stored
from generators.inputs.tracing import input_limits

DECODE_STEPS = 3
# The sizes of the dimensions that a model leaves open.
_OPEN_PROMPT, _OPEN_CACHE = 8, 32

RunStep = Callable[[Invocation], Sequence[Array]]


class _Stage(NamedTuple):
    """A signature that takes tokens at given positions, and updates the caches."""

    signature: Signature
    roles: Roles
    tensors: list[Tensor]
    shapes: list[Shape]
    caches: list[int]
    """The positions of those inputs, in the order that all of the model's stages share."""
    last_start: int

    @property
    def length(self) -> int:
        return sequence_length(self.roles, self.shapes)


class _Family(NamedTuple):
    """Stages whose caches have the same shapes. A model has one family for each cache length."""

    prefills: list[_Stage]
    """Shortest first."""
    decode: _Stage


def draw_generation(graph: Graph, seed: int, index: int, run: RunStep) -> tuple[Invocation, ...] | None:
    """Set number `index`, or None if the model has no prefill and decode signatures.

    `run` gives the outputs that later inputs are made of; it may give fewer or none. Set 0 enters every
    signature. Later ones leave out the longer prefills, and in odd ones the prompt is two prefills long.
    """
    if not (families := _families(graph)):
        return None
    drawer, invocations = InputDrawer(graph, seed, index), []
    for signature in graph.signatures:
        require_drawable(graph, [signature.subgraph])
    for (shortest, *longer), decode in families:
        for prefill in longer if index == 0 else ():
            invocations += _generate(graph, drawer, [prefill], run)
        chunks = 2 if index % 2 and 2 * shortest.length + DECODE_STEPS <= decode.last_start + 1 else 1
        invocations += _generate(graph, drawer, [shortest] * chunks + [decode] * DECODE_STEPS, run)
    entered = {stage.signature.key for family in families for stage in (*family.prefills, family.decode)}
    others = [each for each in graph.signatures if each.key not in entered]
    return (
        *invocations,
        *(Invocation(drawer.draw(each.subgraph, False), signature=each.key) for each in others),
    )


def logits_output(graph: Graph, signature: str | None) -> int | None:
    """The position among a signature's outputs of a language model's scores for the next token, if it has any."""
    index = graph.entry_index(signature)
    subgraph, roles = graph.subgraphs[index], input_roles(graph, index)
    if not roles.tokens and not roles.positions:
        return None
    _, names = port_names(subgraph, next((each for each in graph.signatures if each.subgraph == index), None))
    found = [
        position
        for position, tensor in enumerate(subgraph.output_tensors)
        if tensor.shape
        and position not in roles.caches.values()
        and (tensor.shape[-1] in roles.tokens.values() or (roles.caches and "logits" in names[position]))
    ]
    return max(found, key=lambda position: "logits" in names[position], default=None)


def _families(graph: Graph) -> list[_Family]:
    alike: dict[tuple[tuple[str, Shape], ...], list[_Stage]] = {}
    for signature in graph.signatures if len(graph.signatures) > 1 else ():
        if stage := _stage(graph, signature):
            caches = tuple(
                (stage.tensors[position].type, stage.shapes[position]) for position in stage.caches
            )
            alike.setdefault(caches, []).append(stage)
    families = []
    for stages in alike.values():
        decode, *prefills = sorted(
            stages, key=lambda stage: (stage.length, "decode" not in stage.signature.key)
        )
        if prefills and decode.length == 1:
            families.append(_Family(prefills, decode))
    return families


def _stage(graph: Graph, signature: Signature) -> _Stage | None:
    subgraph, roles = graph.subgraphs[signature.subgraph], input_roles(graph, signature.subgraph)
    if not roles.positions or not roles.caches:
        return None
    tensors, (names, _) = subgraph.input_tensors, port_names(subgraph, signature)
    shapes = [_shape(tensor, position, roles) for position, tensor in enumerate(tensors)]
    # What the declared shapes allow says nothing where they are placeholders.
    is_fixed = shapes == [tensor.shape for tensor in tensors]
    limits = input_limits(graph, signature.subgraph) if is_fixed else {}
    latest = last_start(roles, shapes, limits)
    if any(shapes[position] != tensors[position].shape for position in roles.caches):
        latest = min(latest, _OPEN_CACHE - sequence_length(roles, shapes))
    return _Stage(
        signature, roles, tensors, shapes, sorted(roles.caches, key=names.__getitem__), max(latest, 0)
    )


def _shape(tensor: Tensor, position: int, roles: Roles) -> Shape:
    rank, shape = len(tensor.shape), list(tensor.shape)
    for axis, size in enumerate(tensor.shape_signature or ()):
        is_batch = axis == 0 and rank > 1
        if size == -1 and axis < rank and not is_batch:
            spans_cache = position in roles.caches or (position in roles.masks and axis == rank - 1)
            shape[axis] = _OPEN_CACHE if spans_cache else _OPEN_PROMPT
    return tuple(shape)


def _generate(graph: Graph, drawer: InputDrawer, stages: Sequence[_Stage], run: RunStep) -> list[Invocation]:
    """The stages in turn, from empty caches. Each but the last is run, for the caches and the token it gives."""
    first = stages[0]
    caches = [stored(np.zeros(first.shapes[each], np.float32), first.tensors[each]) for each in first.caches]
    invocations, start = [], 0
    chosen: Array | None = None
    for left, stage in zip(range(len(stages) - 1, -1, -1), stages, strict=True):
        # A prefill may fill the whole cache. Its last tokens are then padding, which decoding overwrites.
        start = max(min(start, stage.last_start - (left if stage.length == 1 else 0)), 0)
        given = dict(zip(stage.caches, caches, strict=True)) | _token_inputs(stage, chosen)
        inputs = drawer.draw_at(stage.signature.subgraph, stage.shapes, start, given)
        invocations.append(Invocation(inputs, signature=stage.signature.key))
        if left:
            outputs = dict(enumerate(run(invocations[-1])))
            caches = [_updated(inputs[each], outputs.get(stage.roles.caches[each])) for each in stage.caches]
            logits = logits_output(graph, stage.signature.key)
            chosen = None if logits is None or logits not in outputs else _greedy(outputs[logits])
        start += stage.length
    return invocations


def _updated(cache: Array, output: Array | None) -> Array:
    """The cache that a run gave. What is unusable in it is left out: it would only hide the next step's faults."""
    if output is None or (output.shape, output.dtype) != (cache.shape, cache.dtype):
        return cache
    return output if (usable := np.isfinite(output)).all() else np.where(usable, output, cache)


def _greedy(logits: Array) -> Array | None:
    """For each sequence of the batch, the likeliest token after its last one."""
    if (
        not logits.size
        or not logits.ndim
        or (logits.dtype.kind not in "iu" and logits.dtype.name not in FLOAT_TYPES)
    ):
        return None
    last = logits[:, -1] if logits.ndim == 3 else logits
    return np.asarray(np.nan_to_num(last.astype(np.float32), nan=-np.inf).argmax(-1))


def _token_inputs(stage: _Stage, chosen: Array | None) -> dict[int, Array]:
    """The chosen tokens as a decode step's input, if they fit it. Otherwise tokens are drawn."""
    return {
        position: chosen.reshape(stage.shapes[position]).astype(stage.tensors[position].dtype)
        for position, vocabulary in stage.roles.tokens.items()
        if chosen is not None
        and stage.length == 1
        and chosen.size == np.prod(stage.shapes[position])
        and chosen.max() < vocabulary
    }
