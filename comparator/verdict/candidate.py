"""The candidate as a black box: it runs the user's model, or models derived from it, and each run is counted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from comparator.result import Verdict
from comparator.runtimes.runner import Run, RunFailed, Runner, Traits
from comparator.verdict.nodes import Node
from comparator.verdict.trace import Outputs, Trace, part_of
from generators.case import Case, Invocation
from generators.graph.model import Graph, Operator, Tensor

_Request = tuple[Graph | Invocation, ...]


class Candidate:
    """A failure raises RunFailed."""

    def __init__(self) -> None:
        self.runs = 0
        self.last_run = Run([])
        """Of the user's model, without its outputs."""
        self.notes: list[str] = []
        self.has_died_by_chance = False
        """It died on a derived model that it then ran in a new worker."""

    @property
    def traits(self) -> Traits:
        return Traits(signatures=True)

    def untouched(self, case: Case, invocations: Sequence[Invocation], reloaded: bool = False) -> Outputs:
        """Run the case as its user would: on the model that is already loaded, unless `reloaded`."""
        raise NotImplementedError

    def run(self, graph: Graph, invocations: Sequence[Invocation]) -> Outputs:
        raise RunFailed(Verdict.UNSUPPORTED, "it gives the outputs of one model only")

    def begin(self, graph: Graph, invocations: Sequence[Invocation]) -> None:
        """Say what `run` will be asked for next, so that it can be under way while the caller works."""

    def attempt(
        self, graph: Graph, invocations: Sequence[Invocation], is_retry: bool = False
    ) -> Outputs | None:
        """Run a derived model. If that fails, the user's model is not to blame; a broken link is still an error."""
        try:
            outputs = self.run(graph, invocations)
        except RunFailed as failure:
            if failure.verdict is Verdict.ERROR:
                raise
            if failure.verdict in (Verdict.CRASH, Verdict.TIMEOUT) and not self.notes:
                self.notes.append(
                    f"the candidate failed on a model that was derived from yours: {failure.message}"
                )
                if (
                    failure.verdict is Verdict.CRASH
                    and not is_retry
                    and (again := self.attempt(graph, invocations, True))
                ):
                    self.has_died_by_chance = True
                    return again
            return None
        counts = [len(graph.entry(invocation.signature).outputs) for invocation in invocations]
        return outputs if [len(arrays) for arrays in outputs] == counts else None

    def run_alone(
        self, graph: Graph, nodes: Sequence[Node], frames: Trace, wanted: Sequence[int] | None = None
    ) -> Trace | None:
        """The frames, with the results of these operators as the candidate computes them in a model of their own."""
        part = part_of(graph, nodes, frames, wanted)
        if not part.invocations:
            return None
        outputs = self.attempt(part.graph, part.invocations)
        if outputs is None and self.traits.must_delegate:
            # An operator that the accelerator leaves to the CPU runs only beside one that it takes.
            outputs = self.attempt(*_beside_an_addition(part.graph, part.invocations))
            outputs = outputs and [arrays[:-1] for arrays in outputs]
        if outputs is None:
            return None
        written = {index for node in nodes for index in node.op.outputs}
        return [
            frame.without(written).with_values(dict(zip(part.results, arrays, strict=True)))
            for frame, arrays in zip(frames, outputs, strict=True)
        ]


def _beside_an_addition(graph: Graph, invocations: Sequence[Invocation]) -> tuple[Graph, list[Invocation]]:
    """With one more input and output, which an ADD of its own joins."""
    main, x, values = graph.main, len(graph.main.tensors), np.ones((1, 4), np.float32)
    main = replace(
        main,
        tensors=(*main.tensors, *(Tensor(name, "float32", values.shape) for name in ("<x>", "<x + x>"))),
        operators=(*main.operators, Operator("ADD", (x, x), (x + 1,), {}, "AddOptions")),
        inputs=(*main.inputs, x),
        outputs=(*main.outputs, x + 1),
    )
    extended = [Invocation((*each.inputs, values)) for each in invocations]
    return replace(graph, subgraphs=(main, *graph.subgraphs[1:])), extended


class Dump(Candidate):
    """Outputs that were computed elsewhere."""

    def __init__(self, outputs: Outputs) -> None:
        super().__init__()
        self._outputs = outputs

    def untouched(self, case: Case, invocations: Sequence[Invocation], reloaded: bool = False) -> Outputs:
        return self._outputs


class LiveCandidate(Candidate):
    def __init__(self, runner: Runner, timeout: float) -> None:
        super().__init__()
        self.runner, self.timeout = runner, timeout
        self._begun: _Request | None = None
        self._finished: dict[_Request, Run | RunFailed] = {}
        """The result of a run that was begun, where another was asked for first."""
        runner.new_case()

    @property
    def traits(self) -> Traits:
        return self.runner.traits

    def begin(self, graph: Graph, invocations: Sequence[Invocation]) -> None:
        # One that shares a device would hold it until its outputs are wanted.
        if not self.traits.times_itself:
            self._start(graph, invocations, is_early=True)

    def _start(self, graph: Graph, invocations: Sequence[Invocation], is_early: bool = False) -> None:
        self._settle()
        self.runs += 1
        self.runner.start(graph, invocations, self.timeout, is_early)
        self._begun = (graph, *invocations)

    def _settle(self) -> None:
        if begun := self._begun:
            self._begun, self._finished = None, {}
            try:
                self._finished[begun] = self.runner.finish()
            except RunFailed as failure:
                self._finished[begun] = failure

    def _counted(self, graph: Graph, invocations: Sequence[Invocation]) -> Run:
        asked: _Request = (graph, *invocations)
        if asked in self._finished:
            if isinstance(run := self._finished.pop(asked), RunFailed):
                raise run
        else:
            if asked != self._begun:
                self._start(graph, invocations)
            self._begun = None
            run = self.runner.finish()
        if run.earlier_death:
            self.notes.append(
                f"a model of an earlier case made the candidate die in this one: {run.earlier_death}"
            )
        return run

    def run(self, graph: Graph, invocations: Sequence[Invocation]) -> Outputs:
        return self._counted(graph, invocations).outputs

    def untouched(self, case: Case, invocations: Sequence[Invocation], reloaded: bool = False) -> Outputs:
        self._settle()
        for graph in (case.pipeline.models if case.pipeline else [case.graph]) if reloaded else ():
            self.runner.unload(graph)
        if case.pipeline is None:
            run = self._counted(case.graph, invocations)
            self.last_run = Run([], run.delegated, run.device)
            return run.outputs
        if self.runner.traits.runs_packages:
            self.runs += 1
            return self.runner.run_package(case.pipeline.folder, invocations, self.timeout).outputs
        if case.pipeline.native_only:
            raise RunFailed(Verdict.UNSUPPORTED, "only onert runs a .circle model")
        return case.pipeline.chain(self.run, invocations)
