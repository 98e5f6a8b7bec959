"""The operator table's exact kernels, with each result rounded once to its tensor's type."""

from collections.abc import Sequence

from comparator.blas import one_thread
from comparator.result import Verdict
from comparator.runtimes.contract import Model
from comparator.runtimes.failure import RunFailed
from generators.graph.elements import Array
from generators.operators import Evaluator, KernelError, Undefined


class NumpyRuntime:
    def load(self, model: Model) -> None:
        self._evaluator = Evaluator(model.graph)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        return self.run_signature(None, inputs)

    def run_signature(self, key: str | None, inputs: Sequence[Array]) -> list[Array]:
        try:
            with one_thread():
                return self._evaluator.run(inputs, key)
        except Undefined as error:
            raise NotImplementedError(error) from None
        except KernelError as error:
            raise RunFailed(Verdict.ERROR, str(error)) from None
