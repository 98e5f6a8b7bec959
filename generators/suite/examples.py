"""Turns an expression into a model and an example of the spec language."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from generators.graph.model import Options
from generators.language.example import Example
from generators.language.mistakes import SPEC_MARK
from generators.language.model import Model
from generators.language.operands import Declared, Input, Internal, Output, Parameter
from generators.operators import Domain, describe
from generators.suite.calls import Composite, Expression
from generators.suite.picker import Picker
from generators.suite.shapes import SIZES
from generators.suite.sources import BiasOperand, Leaf, argument
from generators.suite.values import ExampleTensor, Role

Feeds = list[dict[Declared, Any]]
_SIZE_GROUPS = {"past_vectors": range(256), "past_tiles": range(256, 2**16)}


class Examples:
    """Declares examples through a spec's own `Example`."""

    def __init__(self, declare: type[Example]) -> None:
        self._declare = declare

    def __call__(self, name: str, *outputs: Expression, invocations: int = 1) -> Example:
        """The type of the first data is added to the name. Each invocation gets new random inputs."""
        sources = (source for call in outputs for source in _sources(call))
        name += next((f"_{source.type}" for source in sources if source.names_case), "")
        model, feeds = _model_of(name, outputs, invocations)
        return self._declare(*feeds, model=model, name=name)

    def mixed(
        self, name: str, type: str, layer: Callable[[Picker], Expression], /,
        count: int = 16, most: int = 6000, invocations: int = 1, **factors: Sequence[Any],
    ) -> Example:  # fmt: skip
        """A case of `count` layers side by side, each of which meets many conditions at once.

        `layer` gets a picker for its choices. `most` limits its elements, and `factors` replace its choices.
        Such a case is slow to compute, so that waits until it runs.
        """
        name, restore = f"{name}_{type}", _saved_variables(layer)
        factors = {factor: tuple(values) for factor, values in factors.items()}

        def layers() -> tuple[Model, Feeds]:
            restore()
            pick = Picker(name, type, most, factors)
            return _model_of(name, tuple(layer(pick.next_row()) for _ in range(count)), invocations)

        return self._declare(model=Model(), name=name, layers=layers)

    def sizes(
        self, name: str, given: Any, up_to: int = SIZES[-1], /, **layers: Callable[..., Expression]
    ) -> None:
        """Cases in which one dimension grows past each power of two. A layer gets `given`, and then the size.

        A case holds several sizes of one layer. The largest size of all layers is a case of its own, which a
        small device can refuse without hiding the others.
        """
        arguments = given if isinstance(given, tuple) else (given,)
        *sizes, largest = (size for size in SIZES if size <= up_to)
        for dimension, layer in layers.items():
            for group, limits in _SIZE_GROUPS.items():
                if own := [size for size in sizes if size in limits]:
                    self(f"{name}_{dimension}_{group}", *[layer(*arguments, size) for size in own])
        self(f"{name}_largest", *[layer(*arguments, largest) for layer in layers.values()])


def _saved_variables(function: Callable[..., Any]) -> Callable[[], None]:
    """What it returns sets a spec's variables back to what the function would see now, as in a loop."""
    names = getattr(function, "__globals__", {})
    saved = dict(names) if SPEC_MARK in names else {}
    cells = [(cell, cell.cell_contents) for cell in getattr(function, "__closure__", None) or ()]

    def restore() -> None:
        names.update(saved)
        for cell, contents in cells:
            cell.cell_contents = contents

    return restore


def _model_of(name: str, outputs: tuple[Expression, ...], invocations: int) -> tuple[Model, Feeds]:
    invocations = max([invocations, *(source.invocations for call in outputs for source in _sources(call))])
    builder = _ModelBuilder(np.random.default_rng(zlib.crc32(name.encode())), invocations, outputs)
    results = [declared for call in outputs for declared in builder.declare(call)]
    return builder.model.IdentifyOutputs(results), builder.feeds


def _sources(call: Expression) -> Iterator[Leaf]:
    for operand in call.operands:
        if isinstance(operand, Expression):
            yield from _sources(operand)
        elif isinstance(operand, Leaf):
            yield operand


class _ModelBuilder:
    def __init__(self, rng: np.random.Generator, invocations: int, outputs: tuple[Expression, ...]) -> None:
        self.model = Model()
        self.feeds: Feeds = [{} for _ in range(invocations)]
        self._rng, self._outputs = rng, outputs
        self._declared: dict[Leaf | Expression, list[Declared]] = {}
        self._values: dict[Declared, ExampleTensor] = {}

    def declare(self, node: Leaf | Expression) -> list[Declared]:
        """The operands that hold a node's values. A node that is used twice is declared once."""
        if node not in self._declared:
            if isinstance(node, Expression):
                self._declared[node] = self._add_call(node)
            else:
                self._declared[node] = [self._operand(node.value(self._rng, len(self.feeds)))]
        return self._declared[node]

    def _add_call(self, call: Expression) -> list[Declared]:
        operands: list[Declared | None] = []
        for node in call.operands:
            if isinstance(node, BiasOperand):
                node = node.beside(self._factors(call, operands))
            operands.append(self.declare(node)[0] if node else None)
        values = call.results([self._values[each] if each else None for each in operands], len(self.feeds))
        results = [self._operand(value, call in self._outputs) for value in values]
        if call.composite:
            inner = self._decomposition(call.composite, operands, call.options)
            self.model.Composite(call.composite.name, *operands, decomposition=inner, **call.options)
        else:
            self.model.Builtin(call.builtin, *operands, **call.options)
        self.model.To(results)
        return results

    def _decomposition(
        self, composite: Composite, operands: list[Declared | None], attributes: Options
    ) -> Model:
        arguments = [argument(self._values[each]) for each in operands if each]
        result = composite.decomposition(*arguments, **attributes)
        inner = _ModelBuilder(self._rng, 1, (result,))
        inputs = [inner.declare(each)[0] for each in arguments]
        outputs = inner.declare(result)
        return inner.model.IdentifyInputs(inputs).IdentifyOutputs(outputs)

    def _factors(self, call: Expression, operands: list[Declared | None]) -> list[ExampleTensor]:
        info = describe(call.builtin)
        return [
            self._values[operand]
            for place, operand in enumerate(operands)
            if operand and info.operand(place).domain in (Domain.ANY, Domain.WEIGHTS)
        ]

    def _operand(self, value: ExampleTensor, is_output: bool = False) -> Declared:
        described: dict[str, Any] = {}
        if given := value.quantization:
            described = {"scale": given.scale, "zero_point": given.zero_point, "axis": given.axis}
            if given.block_size:
                described = {"scale": given.scale, "block_size": given.block_size}
        kind = Output if is_output else _KINDS[value.role]
        name = f"{kind.__name__.lower()}_{len(self._values)}"
        if kind is Parameter:
            described["value"] = value.stored[0]
        declared = kind(name, value.type, value.shape, variable=value.role is Role.STATE, **described)
        if kind in (Input, Output):
            for feed, array in zip(self.feeds, value.stored, strict=True):
                feed[declared] = array
        self._values[declared] = value
        return declared


_KINDS: dict[Role, type[Declared]] = {
    Role.INPUT: Input,
    Role.CONSTANT: Parameter,
    Role.STATE: Internal,
    Role.COMPUTED: Internal,
}
