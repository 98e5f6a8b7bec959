"""Cuts a failing model down to the fewest operators, fed with the tensors of the failing run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from comparator.reduction.shrinker import Shrinker
from comparator.result import Verdict
from comparator.runtimes.runner import RunFailed, runner
from generators.case import Case, Invocation
from generators.graph.cutting import boundary, cut, entered_at, with_main, with_shape, with_supporters
from generators.graph.elements import Array
from generators.graph.exposing import expose, inner_tensors
from generators.graph.model import Graph, Subgraph

Tensors = list[dict[int, Array]]
"""For each invocation, the main subgraph's activations by index."""

_MOST_TRIALS = 200
_MOST_ROUNDS = 16
_FEW_OPERATORS = 3


def cut_down(shrinker: Shrinker) -> None:
    _keep_one_signature(shrinker)
    _keep_fewest_invocations(shrinker)
    if any(each.signature for each in shrinker.case.invocations):
        return
    _keep_fewest_operators(shrinker)
    if _enter_called_subgraph(shrinker):
        cut_down(shrinker)


def _keep_one_signature(shrinker: Shrinker) -> None:
    graph, invocations = shrinker.case.graph, shrinker.case.invocations
    if not any(each.signature for each in invocations):
        return
    for key in dict.fromkeys(each.signature for each in invocations):
        own = [Invocation(each.inputs) for each in invocations if each.signature == key]
        if shrinker.attempt(entered_at(graph, graph.entry_index(key)), own):
            return


def _keep_fewest_invocations(shrinker: Shrinker) -> None:
    graph, invocations = shrinker.case.graph, shrinker.case.invocations
    count = len(invocations)
    spans = [(start, start + 1) for start in range(count)] + [(0, end) for end in range(2, count)]
    if count > 1:
        any(shrinker.attempt(graph, invocations[start:end]) for start, end in spans)


def _keep_fewest_operators(shrinker: Shrinker) -> None:
    whole, culprit = shrinker.case, shrinker.result.culprit
    kept = list(range(len(whole.graph.main.operators)))
    if len(kept) == 1 == len(whole.graph.subgraphs):
        return
    suspects = culprit.operators if culprit and culprit.subgraph == 0 else []
    # The verdict blames an operator for what it made of the candidate's own tensors.
    sources = [(shrinker.result.candidate, "candidate")] * (shrinker.result.verdict is Verdict.FAULT)
    tensors: Tensors = []
    for name, role in (*sources, (shrinker.settings.reference, "reference")):
        tensors = _tensors_of(whole, name, role, shrinker.settings.timeout) or tensors
        if suspects and _attempt_cut(shrinker, whole.graph, suspects, tensors):
            kept = suspects
            break
    size, last_trial = len(kept) // 2, shrinker.trials + _MOST_TRIALS
    while size and shrinker.trials < last_trial:
        before = len(kept)
        for start in reversed(range(0, len(kept), size)):
            fewer = kept[:start] + kept[start + size :]
            if fewer and shrinker.trials < last_trial and _attempt_cut(shrinker, whole.graph, fewer, tensors):
                kept = fewer
        # An operator may be able to go only once another has.
        size = 1 if size == 1 and 1 < len(kept) < before else min(size, len(kept)) // 2


def _tensors_of(case: Case, runtime: str, role: str, timeout: float) -> Tensors:
    """Empty if the runtime does not give them all."""
    main, chosen = case.graph.main, runner(runtime, role)
    inner = inner_tensors(main)
    static = (index for index in inner if not main.tensors[index].shape_signature)
    copied = {(0, index): main.tensors[index].shape for index in static}
    exposed = expose(case.graph, {0: inner}, copied if chosen.traits.overwrites_read_outputs else None)
    try:
        outputs = chosen.run(exposed, case.invocations, timeout).outputs
    except RunFailed:
        return []
    indices = (*main.outputs, *inner)
    if any(
        [array.dtype for array in arrays] != [main.tensors[i].dtype for i in indices] for arrays in outputs
    ):
        return []
    return [
        dict(zip((*indices, *main.inputs), (*arrays, *invocation.inputs), strict=True))
        for invocation, arrays in zip(case.invocations, outputs, strict=True)
    ]


def _attempt_cut(shrinker: Shrinker, graph: Graph, operators: Sequence[int], tensors: Tensors) -> bool:
    chosen = with_supporters(graph.main, operators)
    taken, given = boundary(graph.main, chosen)
    if not tensors or not given:
        return False
    invocations = [Invocation(tuple(known[index] for index in taken)) for known in tensors]
    shapes = {
        index: value.shape
        for index, value in tensors[0].items()
        if index in taken
        and graph.main.tensors[index].shape_signature is None
        and all(known[index].shape == value.shape for known in tensors)
    }
    read = {index for place in chosen for index in graph.main.operators[place].inputs}
    unread = [index for index in given if index not in read]
    # An output between two operators keeps them from being fused, and yet may be what the failure needs.
    choices = [unread, given]
    if len(chosen) >= _FEW_OPERATORS:
        # A runtime never reuses an output's buffer, so a result that has lost its reader may have to stay unread.
        choices.append([index for index in given if index in graph.main.outputs])
        if len(unread) <= _FEW_OPERATORS:
            choices += [[index for index in unread if index != left_out] for left_out in unread]
    return any(
        shrinker.attempt(cut(graph, chosen, 0, taken, outputs, shapes), invocations)
        for outputs in dict.fromkeys(map(tuple, filter(None, choices)))
    )


def _enter_called_subgraph(shrinker: Shrinker) -> bool:
    """Make a model of a branch or of a loop's body, with the inputs of the round that fails."""
    case = shrinker.case
    calls = [(op, called) for op in case.graph.main.operators for called in op.called_subgraphs]
    if not calls or len(case.invocations) > 1:
        return False
    for known in _tensors_of(case, shrinker.settings.reference, "reference", shrinker.settings.timeout):
        for op, called in calls:
            subgraph = case.graph.subgraphs[called]
            handed = op.inputs[len(op.inputs) - len(subgraph.inputs) :]
            values = [known.get(index, case.graph.main.tensors[index].value) for index in handed]
            inputs = [value for value in values if value is not None]
            rounds = _MOST_ROUNDS if called == op.options.get("body_subgraph_index") else 1
            if subgraph.outputs and len(inputs) == len(subgraph.inputs):
                attempts = _rounds(shrinker, case.graph, subgraph, inputs, rounds)
                if any(shrinker.attempt(graph, [invocation]) for graph, invocation in attempts):
                    return True
    return False


def _rounds(
    shrinker: Shrinker, graph: Graph, subgraph: Subgraph, inputs: Sequence[Array], count: int
) -> Iterator[tuple[Graph, Invocation]]:
    reference = runner(shrinker.settings.reference, "reference")
    for _ in range(count):
        tensors = list(subgraph.tensors)
        for index, value in zip(subgraph.inputs, inputs, strict=True):
            tensors[index] = with_shape(tensors[index], value.shape)
        model, invocation = (
            with_main(graph, replace(subgraph, tensors=tuple(tensors))),
            Invocation(tuple(inputs)),
        )
        yield model, invocation
        try:
            [inputs] = reference.run(model, [invocation], shrinker.settings.timeout).outputs
        except RunFailed:
            return
