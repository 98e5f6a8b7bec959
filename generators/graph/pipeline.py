"""Several models that feed one another, as an nnpackage connects them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from generators.errors import InputError
from generators.graph.cutting import calling, renumbered, with_moved_scales, without_unused_tensors
from generators.graph.elements import Array
from generators.graph.invocation import Invocation
from generators.graph.model import OMITTED, Graph, Operator, Subgraph, Tensor

RunModel = Callable[[Graph, Sequence[Invocation]], list[list[Array]]]


class End(NamedTuple):
    """An input or an output of a model's main subgraph, by its position."""

    model: int
    position: int

    def __str__(self) -> str:
        return f"{self.model}:0:{self.position}"


class Wiring(NamedTuple):
    inputs: tuple[End, ...]
    outputs: tuple[End, ...]
    feeds: Mapping[End, End]
    """For each connected input, the output that feeds it."""


def mismatch(output: Tensor, input: Tensor) -> str | None:
    """Why one model's output cannot be another's input."""
    if output.type != input.type:
        return f"the types differ ({output.type} and {input.type})"
    given, taken = output.shape_signature or output.shape, input.shape_signature or input.shape
    if len(given) != len(taken) or any(
        a != b and -1 not in (a, b) for a, b in zip(given, taken, strict=True)
    ):
        return f"the shapes differ ({list(given)} and {list(taken)})"
    if not (
        output.quantization.same_as(input.quantization) if output.quantization else not input.quantization
    ):
        return "the scales or zero points differ"
    return None


def check_wiring(models: Sequence[Graph], wiring: Wiring) -> None:
    """Raise InputError unless every input is fed once, by something that fits, and in no cycle."""

    def tensor(end: End, side: str) -> Tensor:
        if end.model >= len(models):
            raise InputError(f"{end} names model {end.model}, and there are {len(models)}")
        main = models[end.model].main
        indices = main.inputs if side == "input" else main.outputs
        if end.position >= len(indices):
            raise InputError(f"{end} names {side} {end.position} of a model that has {len(indices)}")
        return main.tensors[indices[end.position]]

    _running_order(len(models), wiring)
    for end in wiring.outputs:
        tensor(end, "output")
    for target, source in wiring.feeds.items():
        if cause := mismatch(tensor(source, "output"), tensor(target, "input")):
            raise InputError(f"the connection from {source} to {target} is mismatched: {cause}")
    fed = set(wiring.feeds)
    for end in wiring.inputs:
        tensor(end, "input")
        if end in fed:
            raise InputError(f"input {end} is fed twice")
        fed.add(end)
    for index, model in enumerate(models):
        for position, each in enumerate(model.main.input_tensors):
            if (end := End(index, position)) not in fed:
                raise InputError(
                    f"input {end} ({each.name!r}) dangles: no model and no package input feeds it"
                )
    if not wiring.outputs:
        raise InputError("the package has no outputs")


def _running_order(count: int, wiring: Wiring) -> list[int]:
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(count), ()))
    for target, source in wiring.feeds.items():
        sorter.add(target.model, source.model)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        raise InputError(
            f"the connections form a cycle: models {' -> '.join(map(str, error.args[1]))}"
        ) from None


@dataclass(frozen=True, eq=False)
class Pipeline:
    names: tuple[str, ...]
    models: tuple[Graph, ...]
    wiring: Wiring
    """One that `check_wiring` accepts."""
    folder: Path
    """The unpacked nnpackage. A temporary one lasts as long as this object."""
    native_only: bool = False
    """Some model is a .circle one, whose graph holds only its inputs and outputs."""

    @cached_property
    def _order(self) -> list[int]:
        return _running_order(len(self.models), self.wiring)

    def _inputs_of(self, model: int) -> list[End]:
        return [End(model, position) for position in range(len(self.models[model].main.inputs))]

    def merged(self) -> Graph:
        """One model that does the work of all: their main subgraphs joined, then their other subgraphs."""
        tensors: list[Tensor] = []
        operators: list[Operator] = []
        others: list[Subgraph] = []
        inputs: dict[End, int] = {}
        outputs: dict[End, int] = {}
        for model in self._order:
            main, *rest = self.models[model].subgraphs
            places = {index: len(tensors) + index for index in range(len(main.tensors))} | {OMITTED: OMITTED}
            for end, index in zip(self._inputs_of(model), main.inputs, strict=True):
                if end in self.wiring.feeds:
                    places[index] = outputs[self.wiring.feeds[end]]
                inputs[end] = places[index]
            outputs |= {End(model, position): places[index] for position, index in enumerate(main.outputs)}
            calls = {index: len(others) + index for index in range(1, len(rest) + 1)}
            tensors += [with_moved_scales(tensor, places) for tensor in main.tensors]
            operators += [renumbered(op, places) for op in _kept_apart(main, model, calls)]
            others += [replace(each, operators=_kept_apart(each, model, calls)) for each in rest]
        joined = Subgraph(
            tuple(tensors),
            tuple(operators),
            tuple(inputs[end] for end in self.wiring.inputs),
            tuple(outputs[end] for end in self.wiring.outputs),
            "main",
        )
        return Graph((_with_distinct_names(without_unused_tensors(joined)), *others))

    def locate(self, subgraph: int, operator: int) -> tuple[str, int, int]:
        """The model, subgraph and operator that an operator of the merged graph came from."""
        for model in self._order:
            main, *rest = self.models[model].subgraphs
            if subgraph == 0:
                if operator < len(main.operators):
                    return self.names[model], 0, operator
                operator -= len(main.operators)
            elif subgraph <= len(rest):
                return self.names[model], subgraph, operator
            else:
                subgraph -= len(rest)
        raise IndexError("the merged graph has no such operator")

    def chain(self, run: RunModel, invocations: Sequence[Invocation]) -> list[list[Array]]:
        """Run each model on all invocations, and hand its outputs on. A missing one leaves no results."""
        taken = {end: [each.inputs[i] for each in invocations] for i, end in enumerate(self.wiring.inputs)}
        given: dict[End, list[Array]] = {}
        for model in self._order:
            graph = self.models[model]
            columns = [
                taken[end] if end in taken else given[self.wiring.feeds[end]]
                for end in self._inputs_of(model)
            ]
            rows = run(
                graph, [Invocation(tuple(c[turn] for c in columns)) for turn in range(len(invocations))]
            )
            if any(len(row) < len(graph.main.outputs) for row in rows):
                return [[] for _ in invocations]
            given |= {End(model, i): [row[i] for row in rows] for i in range(len(graph.main.outputs))}
        return [list(row) for row in zip(*(given[end] for end in self.wiring.outputs), strict=True)]


def _kept_apart(subgraph: Subgraph, model: int, calls: Mapping[int, int]) -> tuple[Operator, ...]:
    """Its operators, calling their own model's subgraphs and naming their own model's resources."""

    def renamed(op: Operator) -> Operator:
        if "shared_name" in op.options:
            return replace(op, options={**op.options, "shared_name": f"{model}/{op.options['shared_name']}"})
        if "table_id" in op.options:
            return replace(op, options={**op.options, "table_id": op.options["table_id"] ^ (model << 20)})
        return op

    return tuple(renamed(calling(op, calls)) for op in subgraph.operators)


def _with_distinct_names(subgraph: Subgraph) -> Subgraph:
    """Models often share names, and some runtimes find tensors by name."""
    named: dict[str, Tensor] = {}
    for index, tensor in enumerate(subgraph.tensors):
        while tensor.name in named:
            tensor = replace(tensor, name=f"{tensor.name}_{index}")
        named[tensor.name] = tensor
    return replace(subgraph, tensors=tuple(named.values()))
