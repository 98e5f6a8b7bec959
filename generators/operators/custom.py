"""Users' own NumPy kernels for custom operators."""

import importlib
import os
import pickle
import runpy
from collections.abc import Callable, Iterable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar

from generators.errors import InputError
from generators.graph.elements import Array
from generators.operators.description import Arithmetic, Kernel, OperatorInfo

ENTRY_POINTS = "tflite_comparator.kernels"

_KINDS = ("exact", "rounded", "sum", "dot", "product", "function", "normalized")
_K = TypeVar("_K", bound=Kernel)

_registered: dict[str, OperatorInfo] = {}


def custom_operator(
    code: str, arithmetic: str = "function", terms: int | None = None, magnitudes: Kernel | None = None
) -> Callable[[_K], _K]:
    """Register the decorated function as the NumPy kernel of the custom operator with this code.

    It takes the operands' real values in order, and the operator's FlexBuffers options as keyword-only
    arguments (or their bytes, as `custom_options`). `arithmetic` says which error bound applies. For "sum"
    and "dot", `terms` is the most terms that one element adds: by default, the largest operand's size.
    Their absolute values are added by `magnitudes`: by default, by the kernel on the absolute operands.
    """
    if not isinstance(code, str):
        raise InputError('custom_operator needs the operator\'s code, as in @custom_operator("MyScale")')
    if arithmetic not in _KINDS:
        raise InputError(f"{code}: arithmetic is one of {', '.join(_KINDS)}, not {arithmetic!r}")

    def register(kernel: _K) -> _K:
        _registered[code] = OperatorInfo(
            Arithmetic[arithmetic.upper()],
            kernel=_on_copies(kernel),
            magnitudes=magnitudes,
            terms=(lambda values, *_: terms or max(each.size for each in values if each is not None))
            if arithmetic in ("sum", "dot")
            else None,
        )
        return kernel

    return register


def _on_copies(kernel: Kernel) -> Kernel:
    """So that a kernel that works in place leaves the tensors under test as they are."""

    @wraps(kernel)
    def on_copies(*operands: Array | None, **options: Any) -> Any:
        return kernel(*(each if each is None else each.copy() for each in operands), **options)

    return on_copies


def registered(code: str) -> OperatorInfo | None:
    _load_installed()
    return _registered.get(code)


@cache
def _load_installed() -> None:
    from importlib.metadata import entry_points

    own = dict(_registered)
    load_kernels(each.module for each in entry_points(group=ENTRY_POINTS))
    _registered.update(own)


def load_kernels(sources: Iterable[str | os.PathLike[str]]) -> None:
    """Run Python files, or import modules, that register kernels."""
    for source in map(str, sources):
        is_file = source.lower().endswith(".py") or os.sep in source
        if is_file and not Path(source).is_file():
            raise InputError(f"{source}: there is no such file of kernels")
        try:
            runpy.run_path(source) if is_file else importlib.import_module(source)
        except Exception as error:
            import traceback

            lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == source]
            where = f"{source}:{lines[-1]}" if lines else source
            raise InputError(f"{where}: cannot load its kernels: {type(error).__name__}: {error}") from None


def export_kernels() -> bytes:
    """The registered kernels, for `import_kernels` in another process of ours. Empty if there are none."""
    if not _registered:
        return b""
    import cloudpickle  # type: ignore[import-untyped]

    try:
        return bytes(cloudpickle.dumps(_registered))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"a custom operator's kernel cannot be sent to another process: {error}") from None


def import_kernels(exported: bytes) -> None:
    if exported:
        _registered.update(pickle.loads(exported))
