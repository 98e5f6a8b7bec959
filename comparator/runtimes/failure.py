"""How a run fails."""

from comparator.result import Verdict


class RunFailed(Exception):
    """A run gave no outputs. `message` reads after the runtime's name and a colon."""

    def __init__(self, verdict: Verdict, message: str) -> None:
        super().__init__(verdict, message)
        self.verdict = verdict
        self.message = message

    def __str__(self) -> str:
        return self.message


class LinkDown(RunFailed):
    """The device could not be reached, which says nothing about the model."""


class RefusedLater(RunFailed):
    """A refusal of an invocation that is not the first of its run."""


def adapter_limit(what: str) -> RunFailed:
    return RunFailed(Verdict.UNSUPPORTED, f"{what} (a limit of the adapter, not of the runtime)")


def no_scratch_space(error: OSError) -> RunFailed:
    return RunFailed(Verdict.ERROR, f"cannot write a temporary file ({error.strerror}); see TMPDIR")
