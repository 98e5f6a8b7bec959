"""The records that checking returns. The verdict is a function of them alone."""

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple, Protocol

from comparator.profile import Allowance
from comparator.result import Culprit, Drift, Status, Verdict, Waiver, WrongValues
from comparator.tensors.diff import TensorReport
from comparator.verdict.nodes import Node
from comparator.verdict.trace import Expected, Outputs, Trace
from generators.case import Invocation


class Sample(NamedTuple):
    """One set of inputs: invocations that run in turn, from fresh state."""

    name: str
    invocations: Sequence[Invocation]
    is_drawn: bool = False


class SourceEvidence(NamedTuple):
    """What comparing a converted model with its source showed."""

    expected: Expected | None = None
    """The source's outputs, as the model would store them."""
    fault: str | None = None
    """The verdict's sentence, if the conversion is wrong."""
    culprits: Sequence[Culprit] = ()
    explanation: str | None = None
    """The verdict's sentence, if the outputs differ for an honest reason."""
    no_answer: str | None = None
    """Why nothing can be said."""
    notes: Sequence[str] = ()


class Source(Protocol):
    """What a model was converted from."""

    name: str

    def prepare(self, sample: Sample) -> Sample:
        """A drawn sample, with its values moved into the ranges that the model was calibrated for."""

    def compare(self, sample: Sample, outputs: Outputs) -> SourceEvidence:
        """`outputs` are the candidate's, of the user's model."""

    def conclude(self) -> SourceEvidence:
        """What only all samples together show."""


class ModelRun(NamedTuple):
    """What the candidate gave for the user's own model."""

    sample: Sample
    outputs: Outputs
    source: SourceEvidence | None = None


class Distance(NamedTuple):
    """How far one result of an operator lies from the right one."""

    tensor: int
    shape: tuple[int, ...]
    error: float
    """Of the element that is worst beside its `bound`."""
    bound: float


class Fault(NamedTuple):
    nodes: Sequence[Node] = ()
    """Empty when something is wrong that no operator explains."""
    what: str = ""
    """The words after "is wrong"; with no operator, the whole sentence."""
    remark: str = ""
    distance: Distance | None = None
    largest_error: float | None = None
    wrong_share: float | None = None
    pattern: str | None = None
    values: WrongValues | None = None
    allowance: Allowance | None = None
    """What a profile would have to say to allow it."""
    is_exact: bool = True
    """It was found against NumPy, not against the reference."""
    is_wrong_alone: bool = False
    is_of_life: bool = False
    """The candidate gave two answers to one input."""


class OperatorCheck(NamedTuple):
    """One operator in one run."""

    node: Node
    status: Status
    distance: Distance | None = None
    waivers: Sequence[Waiver] = ()
    waived_share: float = 0.0
    """The largest finite error that was waived, as a multiple of its bound."""
    fault: Fault | None = None
    why_unchecked: str = ""


class CaptureMode(IntEnum):
    OUTPUTS = auto()
    """The tensors become outputs."""
    COPIES = auto()
    """Copies of them do."""
    SEGMENTS = auto()
    """The model is cut into runs of operators, each with as many outputs as the candidate takes."""
    CUTS = auto()
    """Each operator runs as a model of its own."""


class Inspection(NamedTuple):
    """One look inside the candidate."""

    trace: Trace
    checks: Sequence[OperatorCheck]
    mode: CaptureMode | None = None
    """None if the user's model has no intermediate tensors."""
    suspect: Fault | None = None
    """An operator that was wrong inside an instrumented model, and right on its own."""
    not_finite: Node | None = None
    """Where a NaN or an infinity of the outputs began."""

    @property
    def notes(self) -> list[str]:
        suspects = self.suspect.nodes if self.suspect else ()
        if any(check.fault for check in self.checks):
            return [
                f"{node} is wrong beside the other operators too, but right on its own" for node in suspects
            ]
        return [
            f"{node} is wrong only while intermediate tensors are outputs, as yours are not"
            for node in suspects
        ]


NO_ANSWER = "neither NumPy nor the reference can compute it"


class OutputCheck(NamedTuple):
    """The outputs of the user's model in one run, against the right ones."""

    reports: Sequence[TensorReport] = ()
    against: str = "the reference"
    flat_rule: str | None = None
    fault: Fault | None = None
    """What no rounding can explain."""
    no_answer: str | None = None
    contradicted_by: Sequence[str] = ()
    """Who else computed the model and did not get the expected values, if nobody got them."""
    is_reference_contradicted: bool = False
    is_confirmed: bool = True
    """The reference or NumPy gives the values that the outputs were held against."""
    drift: Drift | None = None
    origins: Sequence[Node] = ()
    """The operators at which a difference starts, and grows most."""
    accumulated: Mapping[Node, float] = {}
    notes: Sequence[str] = ()


class Failure(NamedTuple):
    """The candidate gave no outputs for the user's model."""

    verdict: Verdict
    message: str
    fault: Fault | None = None


class SampleEvidence(NamedTuple):
    sample: Sample
    failure: Failure | None = None
    outputs: OutputCheck = OutputCheck()
    operators: Sequence[OperatorCheck] | None = None
    """None if the candidate's intermediate tensors were not seen."""
    faults: Sequence[Fault] = ()
    """Those of fused groups, and of the runtime as a whole."""
    source: SourceEvidence | None = None
    source_outputs: OutputCheck | None = None
    notes: Sequence[str] = ()
