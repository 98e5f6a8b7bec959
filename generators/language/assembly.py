"""Joins a model and an example's data into a network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from generators.errors import InputError
from generators.graph.elements import Array
from generators.graph.model import Shape
from generators.language.data import fitted
from generators.language.mistakes import located_at
from generators.language.model import Model, Statement, SubgraphReference
from generators.language.operands import Declared, IgnoredOutput
from generators.lowering.network import UNKNOWN, Lifetime, Network, Operation, SpecOperand

Feed = Mapping[Declared, Array]


def assemble(model: Model, feeds: Sequence[Feed], where: str, callers: tuple[Model, ...] = ()) -> Network:
    """`where` is the example's line. A model that another calls has no feeds."""
    if model in callers:
        raise InputError(f"{where}: a model calls itself")
    if not model.statements:
        raise InputError(f"{where}: the model has no operations")
    statements = _in_running_order(model.statements)
    used = [each for s in model.statements for each in (*s.inputs, *(s.outputs or ()), *s.intermediates)]
    declared = list(dict.fromkeys([*(model.inputs or ()), *used]))
    places = {each: index for index, each in enumerate(declared)}

    def called(other: Model, name: str) -> Network:
        return replace(assemble(other, (), where, (*callers, model)), name=name)

    def indices(operands: Sequence[Declared] | None, lifetime: Lifetime | None = None) -> tuple[int, ...]:
        chosen = [each for each in declared if each.lifetime is lifetime] if operands is None else operands
        return tuple(places[each] for each in chosen)

    with located_at(where):
        for each in (*(model.outputs or ()), *(each for feed in feeds for each in feed)):
            if each not in places:
                raise InputError(f"{each!r} is not in the model")
        operands = [_operand(each, feeds) for each in declared]
    for each, index in places.items():
        if isinstance(each, SubgraphReference):
            operands[index] = replace(operands[index], omitted=False, subgraph=called(each.model, each.name))
    operations = tuple(
        Operation(
            each.name,
            indices(each.inputs),
            indices(each.outputs or ()),
            each.where,
            each.options
            and {k: called(v, v.name or k) if isinstance(v, Model) else v for k, v in each.options.items()},
            indices(each.intermediates),
        )
        for each in statements
    )
    inputs, outputs = indices(model.inputs, Lifetime.INPUT), indices(model.outputs, Lifetime.OUTPUT)
    if feeds and not outputs:
        raise InputError(f"{where}: the model has no Output")
    return Network(tuple(operands), operations, inputs, outputs, len(feeds), model.relaxed)


def _in_running_order(statements: Sequence[Statement]) -> list[Statement]:
    ordered: list[Statement] = []
    computed: set[Declared] = set()

    def missing(statement: Statement) -> list[Declared]:
        needed = (each for each in statement.inputs if each.lifetime in (Lifetime.INTERNAL, Lifetime.OUTPUT))
        return [each for each in needed if each not in computed and not each.variable]

    waiting = list(statements)
    while waiting:
        position = next((index for index, each in enumerate(waiting) if not missing(each)), None)
        if position is None:
            raise InputError(f"{waiting[0].where}: nothing computes {missing(waiting[0])[0]!r} before this")
        ordered.append(statement := waiting.pop(position))
        if statement.outputs is None and statement.options is None:
            raise InputError(f"{statement.where}: {statement.name} needs .To(its outputs)")
        for each in statement.outputs or ():
            if each in computed:
                raise InputError(f"{statement.where}: {each!r} is computed twice")
            computed.add(each)
    return ordered


def _operand(declared: Declared, feeds: Sequence[Feed]) -> SpecOperand:
    values = _values(declared, feeds)
    type = declared.type
    is_empty = type.nnapi is not None and all(each.size == 0 for each in values)
    if declared.lifetime is Lifetime.CONSTANT:
        omitted = is_empty or not values
    else:
        omitted = declared.lifetime is Lifetime.INPUT and bool(values) and is_empty
    if values and not omitted:
        told = type.shape if type.nnapi is None else None
        shape = _common_shape([each.shape for each in values], told)
        type = type if shape == type.shape else replace(type, shape=shape)
    return SpecOperand(
        declared.name,
        declared.lifetime,
        type,
        () if omitted else values,
        origin=declared,
        omitted=omitted,
        dynamic=declared.dynamic,
        variable=declared.variable,
        never_internal=declared.never_internal,
        never_input=declared.never_input,
    )


def _values(declared: Declared, feeds: Sequence[Feed]) -> tuple[Array, ...]:
    if declared.lifetime is Lifetime.CONSTANT:
        return () if declared.value is None else (declared.value,)
    if declared.lifetime is Lifetime.INTERNAL or isinstance(declared, IgnoredOutput):
        return ()
    values = []
    for feed in feeds:
        if (given := feed.get(declared, declared.value)) is None:
            raise InputError(f"the example gives no values for {declared!r}")
        values.append(fitted(given, declared.name, declared.type, may_differ=len(feeds) > 1))
    return tuple(values)


def _common_shape(shapes: Sequence[Shape], told: Shape | None) -> Shape:
    """A size is unknown if it differs between invocations, or if the spec says that it is."""
    first = shapes[0]
    if len(shapes) == 1 and told in (None, first):
        return first
    if any(len(shape) != len(first) for shape in shapes):
        return (UNKNOWN,) * len(first)
    if told is not None and len(told) == len(first) and UNKNOWN in told:
        shapes = [*shapes, told]
    return tuple(sizes[0] if len(set(sizes)) == 1 else UNKNOWN for sizes in zip(*shapes, strict=True))
