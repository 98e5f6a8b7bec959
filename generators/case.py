"""What every source of tests becomes: a model, a package, a spec or a random graph."""

from dataclasses import dataclass
from pathlib import Path

from generators.graph.invocation import Invocation
from generators.graph.model import Graph
from generators.graph.pipeline import Pipeline

__all__ = ["Case", "Invocation"]


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    graph: Graph
    invocations: tuple[Invocation, ...] = ()
    """Run in turn on one loaded model, from fresh state. With none, inputs are drawn from the seed."""
    origin: Path | None = None
    """The model, package or spec that it came from."""
    pipeline: Pipeline | None = None
    """How a package's own files run, where `graph` only stands for them: several models, or a .circle one."""
    typed: bool = False
    """The expected values were typed into a spec, and are as exact as NNAPI's CTS takes them to be."""
    relaxed: bool = False
    """The case allows float16 arithmetic."""
    must_refuse: bool = False
    """The model or its inputs are invalid, and the right answer is to refuse them."""
    notes: tuple[str, ...] = ()
    """What its reports should say, such as a type that was lowered to another."""
    is_drawn: bool = False
    """A random graph. Its expected values are NumPy's, so the reference runs only where an operator is in doubt."""
    is_mixed: bool = False
    """It holds independent layers, which are judged in parts on a runtime that cannot run them all."""

    @property
    def is_circle(self) -> bool:
        """Whether it is a package of a .circle model, which only onert runs."""
        return self.pipeline is not None and self.pipeline.native_only
