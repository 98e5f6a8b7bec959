"""Narrows a crash, a hang or a refusal to an operator."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from comparator.result import Verdict
from comparator.runtimes.runner import RunFailed
from comparator.verdict.bounds.measuring import is_plain
from comparator.verdict.candidate import Candidate
from comparator.verdict.checking import Checker
from comparator.verdict.evidence import Failure, Fault
from comparator.verdict.life import SampleFailed
from comparator.verdict.locate.bisection import shortest_prefix
from comparator.verdict.locate.operators import OperatorSearch
from comparator.verdict.nodes import Node, nodes_of
from comparator.verdict.oracle.reference import Reference, ReferenceRun
from comparator.verdict.trace import Trace, frames_of, part_of
from generators.builder import GraphBuilder
from generators.case import Invocation
from generators.errors import InputError
from generators.graph.model import Graph
from generators.inputs import draw_inputs

_MOST_STEERING = 16
_MOST_KINDS = 48
_FAILURES = {
    Verdict.CRASH: "the candidate crashed",
    Verdict.TIMEOUT: "the candidate hung",
    Verdict.UNSUPPORTED: "the candidate refuses the model",
}
Fails = Callable[[Graph, Sequence[Invocation]], bool]


def explain_failure(
    failed: SampleFailed, reference: Reference | None, search: OperatorSearch | None
) -> Failure:
    """`search` is None where no operator is to be named."""
    failure, invocations = failed.failure, failed.sample.invocations
    if (what := _FAILURES.get(failure.verdict)) is None:
        return Failure(failure.verdict, failure.message)
    patience = "if it is only slow, raise --timeout" * (failure.verdict is Verdict.TIMEOUT)
    message = "; ".join(filter(None, [f"{what}: {failure.message}", failed.advice, patience]))
    right = reference.run(invocations) if reference and not reference.model.is_large else None
    if (
        isinstance(right, RunFailed)
        and failure.verdict is Verdict.UNSUPPORTED
        and invocations[0].expected is None
    ):
        why = ", with the same error" if failure.message in right.message else f": {failure.message}"
        return Failure(right.verdict, f"{right.message.rstrip('.')}; {what} as well{why}")
    if isinstance(right, RunFailed) or (right and right.failure and failure.verdict is Verdict.UNSUPPORTED):
        message = f"{message.rstrip('.')}; the reference cannot run it either"
        message += ", so the model may be invalid" if isinstance(right, RunFailed) else ""
    if search is None:
        return Failure(failure.verdict, message)
    trace = right.trace if isinstance(right, ReferenceRun) else []
    fault = _narrowed(search.candidate, search.checker, trace, failure)
    if fault is None and reference and right is None:
        # Drawn inputs did not show it, so it takes the model's own values, which are costly in a large one.
        trace = getattr(reference.exposing().run(invocations), "trace", [])
        fault = _narrowed(search.candidate, search.checker, trace, failure)
    if patience and fault and fault.remark:
        # A slow runtime runs out of time at some operator too, which is not to blame for that.
        where = f"its time runs out at {fault.nodes[-1]}, which runs on its own"
        fault, message = None, f"the candidate {failure.message}: {where}; {patience}"
    is_alone = fault is None or (len(fault.nodes) == 1 and not fault.remark)
    if (
        fault
        and not is_alone
        and (wrong := _wrong_steering(search.candidate, search.checker, fault.nodes[-1], trace))
    ):
        return Failure(Verdict.FAULT, "", wrong)
    return Failure(failure.verdict, message, fault)


def _narrowed(candidate: Candidate, checker: Checker, right: Trace, failure: RunFailed) -> Fault | None:
    """`right` holds the values with which each cut model is fed. Where it lacks them, they are drawn."""
    model = checker.model

    def fails(graph: Graph, invocations: Sequence[Invocation], in_same_words: bool = False) -> bool:
        try:
            candidate.run(graph, invocations)
        except RunFailed as other:
            if other.verdict is Verdict.ERROR:
                raise
            return other.verdict is failure.verdict and (
                not in_same_words or _words(other) == _words(failure)
            )
        return False

    nodes = nodes_of(model.original) if model.graph is not model.original else model.nodes
    fault, tests = Fault(nodes), list[Fails]([fails])
    if failure.verdict is Verdict.UNSUPPORTED:
        # A runtime may refuse several operators; the one to name is that of which its message speaks.
        tests.insert(0, partial(fails, in_same_words=True))
    if len(nodes) != 1:
        if failure.verdict is not Verdict.UNSUPPORTED and fails(*_trivial_case()):
            return None
        found = next(
            filter(None, (_first_failing(model.original, nodes, right, test) for test in tests)), None
        )
        if found is None:
            return None
        fault = found
    last = fault.nodes[-1]
    inside = [node for node in model.by_subgraph[last.subgraph] if node.origin.composite == last.index]
    return (
        inside and len(fault.nodes) == 1 and _first_failing(model.graph, inside, right, tests[0])
    ) or fault


def _wrong_steering(candidate: Candidate, checker: Checker, failing: Node, right: Trace) -> Fault | None:
    """An operator that runs on its own may fail on a shape or an index that an earlier one got wrong."""
    needed, frames = set(failing.op.inputs), frames_of(failing, right)
    steering: list[Node] = []
    for node in reversed(checker.model.by_subgraph[failing.subgraph]):
        if all(map(is_plain, node.results)) and needed.intersection(node.activations):
            needed.update(node.op.inputs)
            steering.insert(0, node)
    for node in steering[-_MOST_STEERING:]:
        alone = candidate.run_alone(checker.model.graph, [node], frames)
        if alone and (fault := checker.record(node, alone, checker.measure(node, alone)).fault):
            return fault._replace(remark=f"{failing} then fails")
    return None


def _words(failure: RunFailed) -> str:
    """The message without its numbers and paths, which a cut changes."""
    return re.sub(r"\S*[/\d]\S*", "", failure.message)


def _first_failing(graph: Graph, nodes: Sequence[Node], right: Trace, fails: Fails) -> Fault | None:
    def part_fails(chosen: Sequence[Node]) -> bool:
        part = part_of(graph, chosen, frames_of(chosen[0], right))
        try:
            return fails(part.graph, part.invocations or draw_inputs(part.graph, 0, 0, resize=False))
        except InputError:
            return False

    subgraphs = dict.fromkeys(node.subgraph for node in nodes)
    for subgraph in subgraphs:
        own = [
            node for node in nodes if node.subgraph == subgraph and (node.activations or node.shares_state)
        ]
        if not own or (len(subgraphs) > 1 and not part_fails(own)):
            continue
        prefix = shortest_prefix(own, part_fails)
        for chosen in _nearest_first(prefix):
            if part_fails(chosen):
                return Fault(chosen)
        if len(prefix) < len(own) or part_fails(own):
            return Fault(prefix[-1:], remark="on its own it runs")
    # A larger part may fail in another way, which hides this one from the bisection.
    kinds = {
        (node.op.name, *(t and t.type for t in node.operands)): node
        for node in reversed(nodes)
        if node.activations
    }
    alone = sorted(kinds.values(), key=lambda node: (node.subgraph, node.index))[:_MOST_KINDS]
    return next((Fault([node]) for node in alone if part_fails([node])), None)


def _nearest_first(nodes: Sequence[Node]) -> list[list[Node]]:
    """The last operator alone, then with each one that feeds it, then with two."""

    def feeding(reader: Node) -> list[Node]:
        return [node for node in nodes if set(node.op.outputs) & set(reader.op.inputs)][-2:]

    last = nodes[-1]
    near = feeding(last)
    chains = [[far, node, last] for node in near for far in feeding(node)]
    return [[last], *([node, last] for node in near), *([[*near, last]] if len(near) == 2 else []), *chains]


def _trivial_case() -> tuple[Graph, list[Invocation]]:
    """A candidate that fails on this fails on anything, and no operator is to blame."""
    builder = GraphBuilder()
    x = builder.input("x", "float32", (1, 2))
    y = builder.apply("RESHAPE", [x, builder.constant(np.array([2, 1], np.int32))], (2, 1), new_shape=(2, 1))
    return builder.build([y]), [Invocation((np.ones((1, 2), np.float32),))]
