"""Runs a spec, which is a Python program, and returns the examples that it declares."""

import builtins
import collections
import copy
import itertools
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from generators.errors import InputError
from generators.language import dynamic_tensor, operands
from generators.language.example import Example
from generators.language.mistakes import SPEC_MARK, explain
from generators.language.model import Model, SubgraphReference
from generators.language.types import SymmPerChannelQuantParams
from generators.language.variations import CONVERTERS
from generators.operators import custom_operator

_DECLARATIONS = (
    operands.Input, operands.Output, operands.IgnoredOutput, operands.Internal, operands.Parameter,
    operands.Int32Scalar, operands.Float32Scalar, operands.Float16Scalar, operands.BoolScalar,
    operands.Int32Vector, operands.Float32Vector, SubgraphReference, SymmPerChannelQuantParams,
)  # fmt: skip
_VOCABULARY = {
    **{each.__name__: each for each in (*_DECLARATIONS, *CONVERTERS)},
    # Published specs use these without importing them.
    **{module.__name__: module for module in (collections, copy, itertools, math, random)},
    "np": np,
    "custom_operator": custom_operator,
    "dynamic_tensor": dynamic_tensor,
    SPEC_MARK: True,
}


def examples_of(path: Path) -> list[Example]:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    script = _Script(path.parent)
    try:
        with _seeded():
            script.run(ModuleType("__main__"), source, path)
    except (Exception, SystemExit) as error:
        raise InputError(explain(error, str(path))) from None
    return script.examples


@contextmanager
def _seeded() -> Iterator[None]:
    """A spec that draws numbers draws the same ones in every process, and leaves no trace of it."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class _Script:
    """One run of a spec. Whatever it declares or imports from its own folder is recorded here alone."""

    def __init__(self, folder: Path) -> None:
        self.examples: list[Example] = []
        self._folder = folder
        self._modules: dict[str, ModuleType] = {"dynamic_tensor": dynamic_tensor}
        models: list[Model] = []
        examples = self.examples

        class RecordedModel(Model):
            def __init__(self, name: str | None = None) -> None:
                super().__init__(name)
                models.append(self)

        class RecordedExample(Example):
            def __init__(self, *data: Any, model: Any = None, **more: Any) -> None:
                super().__init__(*data, model=model or next(reversed(models), model), **more)
                examples.append(self)

        RecordedModel.__name__, RecordedExample.__name__ = "Model", "Example"
        self._names = _VOCABULARY | {
            "Model": RecordedModel,
            "Example": RecordedExample,
            # It says where NNAPI keeps weights, which means nothing to TFLite.
            "Configuration": SimpleNamespace(use_shm_for_weights=False),
            "__builtins__": vars(builtins) | {"__import__": self._import},
        }

    def run(self, module: ModuleType, source: bytes, path: Path) -> None:
        vars(module).update(self._names, __file__=str(path))
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, *details: Any, **more: Any) -> ModuleType:
        if name not in self._modules and (path := self._folder / f"{name}.py").is_file():
            self._modules[name] = ModuleType(name)
            self.run(self._modules[name], path.read_bytes(), path)
        return self._modules.get(name) or builtins.__import__(name, *details, **more)
