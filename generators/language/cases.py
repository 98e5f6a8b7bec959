"""Multiplies a spec's examples by their variations, and names the cases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from generators.case import Case
from generators.errors import InputError
from generators.language.assembly import assemble
from generators.language.example import Example, LayerWriter, feed_of
from generators.language.mistakes import explain, located_at
from generators.language.script import examples_of
from generators.language.variations.base import DefaultVariation, Variation
from generators.language.variations.dynamic import DynamicInputConverter, DynamicOutputShapeConverter
from generators.language.variations.lifetimes import AllInputsAsInternalCoverter, AllTensorsAsInputsConverter
from generators.lowering import lower
from generators.lowering.network import Inexpressible, Network

SUFFIX = ".mod.py"


@dataclass(frozen=True)
class SpecOptions:
    implicit_variations: bool = True
    """Whether NNAPI examples also run with their constants as inputs, and their inputs as results."""
    dynamic_inputs: bool = False
    """Whether every example also gets the variation "dynamic_input"."""
    dynamic_outputs: bool = False


_Source = Network | Callable[[], Network]


class _Variant:
    """An example after some variations. They are applied only when the network is asked for."""

    def __init__(self, source: "_Variant | _Source", variation: Variation, where: str) -> None:
        self._source, self._variation, self._where = source, variation, where
        self.suffix: str = getattr(source, "suffix", "") + (f"_{variation.name}" if variation.name else "")

    @cached_property
    def network(self) -> Network:
        network = self._source.network if isinstance(self._source, _Variant) else self._source
        if callable(network):
            network = network()
        with located_at(self._where):
            return self._variation.apply(network)

    def varied(self, groups: Sequence[Sequence[Variation]]) -> Iterator["_Variant"]:
        if not groups:
            yield self
            return
        for variation in groups[0]:
            if isinstance(variation, DefaultVariation) and not variation.name:
                yield from self.varied(groups[1:])
            elif not variation.is_conditional or variation.applies_to(self.network):
                yield from _Variant(self, variation, self._where).varied(groups[1:])


@dataclass(frozen=True, eq=False)
class SpecCase:
    name: str
    written_name: str
    """The name of the case that the spec itself asks for: this one, or the one that it is a variation of."""
    path: Path
    _variant: _Variant
    _must_fail: bool
    _is_mixed: bool

    def build(self) -> Case:
        """Raises Inexpressible for what TFLite cannot say, and InputError for a mistake in the spec."""
        network = self._variant.network
        if self._must_fail and any(operation.name == "WHILE" for operation in network.operations):
            raise Inexpressible("NNAPI makes a WHILE fail by a limit on its time, and TFLite has none")
        try:
            case = lower(network, self.name, self._must_fail)
        except InputError as error:
            if self._must_fail:
                raise Inexpressible(
                    f"the model is invalid on purpose, and has no TFLite form: {error}"
                ) from None
            raise
        return replace(case, origin=self.path, must_refuse=self._must_fail, is_mixed=self._is_mixed)


def load_spec(path: str | Path, options: SpecOptions = SpecOptions()) -> list[SpecCase]:
    """Run a spec, and return its cases in order. A mistake in it raises InputError, with its file and line."""
    path = Path(path)
    examples = examples_of(path)
    if not examples:
        raise InputError(f"{path}: the spec has no Example")
    stem = path.name[: -len(SUFFIX)] if path.name.lower().endswith(SUFFIX) else path.stem
    names = _Names()
    cases = []
    for example, network in ((each, network) for each in examples for network in _networks(each)):
        prefix = "_".join(str(part) for part in (stem, example.model.name, example.name) if part)
        implicit = _implicit_groups(example, network, options)
        for written in _Variant(network, DefaultVariation(), example.where).varied(example.groups):
            written_name = names.unique(prefix + written.suffix)
            for variant in written.varied(implicit):
                name = written_name if variant is written else names.unique(prefix + variant.suffix)
                cases.append(
                    SpecCase(name, written_name, path, variant, example.must_fail, bool(example.layers))
                )
    return cases


def _networks(example: Example) -> list[_Source]:
    """NNAPI's specs make a case of each set of data. Any other example runs them in turn on one model."""
    if example.layers:
        return [partial(_written, example.layers, example.where)]
    model, feeds = example.model, example.feeds
    sequences = [[feed] for feed in feeds] if model.is_plain_nnapi else [feeds]
    return [assemble(model, sequence, example.where) for sequence in sequences]


def _written(layers: LayerWriter, where: str) -> Network:
    try:
        model, data = layers()
        feeds = [feed_of(each) for each in data]
    except Exception as error:
        raise InputError(explain(error, where)) from None
    return assemble(model, feeds, where)


def _implicit_groups(example: Example, network: _Source, options: SpecOptions) -> list[list[Variation]]:
    groups: list[list[Variation]] = []
    is_nnapi = isinstance(network, Network) and not network.names_builtins
    if options.implicit_variations and example.varies_lifetimes and is_nnapi:
        groups += [[AllTensorsAsInputsConverter()], [AllInputsAsInternalCoverter()]]
    dynamic = {
        DynamicInputConverter: options.dynamic_inputs,
        DynamicOutputShapeConverter: options.dynamic_outputs,
    }
    written = {type(variation) for group in example.groups for variation in group}
    groups.append([kind() for kind, is_asked in dynamic.items() if is_asked and kind not in written])
    return [[DefaultVariation(), *group] for group in groups if group]


class _Names:
    """The second case of a name is name_2, and so on."""

    def __init__(self) -> None:
        self._last_numbers: dict[str, int] = {}

    def unique(self, wanted: str) -> str:
        name, number = wanted, self._last_numbers.get(wanted, 1)
        while name in self._last_numbers:
            number += 1
            name = f"{wanted}_{number}"
        self._last_numbers[name] = 1
        self._last_numbers[wanted] = number
        return name
