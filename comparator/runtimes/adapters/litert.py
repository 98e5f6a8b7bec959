"""LiteRT's interpreter, with each of its three sets of kernels."""

import ctypes
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from comparator.runtimes.contract import Model, Unloading, thread_count
from comparator.runtimes.failure import adapter_limit
from comparator.runtimes.pages import WORTHWHILE_BYTES, ask_for_huge_pages
from generators.graph.elements import Array, Bytes, byte_size, decode, dtype_of, encode
from generators.graph.reader import Ends, signature_ends

# The binding refuses or garbles some of these, depending on its version, so they are moved as bytes.
_MOVED_AS_BYTES = frozenset({"int4", "uint4", "int2", "bfloat16", "float8_e4m3fn", "float8_e5m2"})


class Interpreter(Unloading):
    """Drives the wrapper under the Python class, which alone reaches every output of every subgraph."""

    resolver = "AUTO"
    delegated: tuple[int, int] | None = None
    _native: Any = None

    def __init__(self) -> None:
        self._api = self.import_api()
        self._threads = thread_count()

    def import_api(self) -> Any:
        from ai_edge_litert import interpreter

        return interpreter

    def delegates(self) -> list[Any]:
        return []

    def unload(self) -> None:
        self._native = self.delegated = None
        self._interpreter: Any = None

    def load(self, model: Model) -> None:
        self.unload()
        self._model = model
        self._allocated: set[int] = set()
        self._signatures: dict[str, Ends] = {}
        source = model.source
        try:
            self._interpreter = self._api.Interpreter(
                **({"model_content": source} if isinstance(source, bytes) else {"model_path": str(source)}),
                experimental_op_resolver_type=self._api.OpResolverType[self.resolver],
                experimental_delegates=self.delegates(),
                num_threads=self._threads,
            )
        except (ValueError, RuntimeError) as error:
            raise NotImplementedError(error) from None
        self._native = self._interpreter._interpreter
        self._main = Ends(
            0,
            list(zip(self._native.InputIndices().tolist(), model.input_types, strict=True)),
            list(zip(self._native.OutputIndices().tolist(), model.output_types, strict=True)),
        )

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        outputs = self._invoke(self._main, inputs)
        if self.delegated is None and self.resolver == "AUTO":
            self.delegated = delegated_operators(self._native)
        return outputs

    def run_signature(self, key: str, inputs: Sequence[Array]) -> list[Array]:
        if not self._signatures:
            source = self._model.source
            self._signatures = signature_ends(
                source if isinstance(source, bytes) else np.memmap(source, mode="r").data
            )
        return self._invoke(self._signatures[key], inputs)

    def _invoke(self, entry: Ends, values: Sequence[Array]) -> list[Array]:
        native, subgraph = self._native, entry.subgraph
        try:
            for (index, _), value in zip(entry.inputs, values, strict=True):
                if self._shape(subgraph, index) != value.shape:
                    native.ResizeInputTensor(index, np.array(value.shape, np.int32), False, subgraph)
                    self._allocated.discard(subgraph)
            if subgraph not in self._allocated:
                native.AllocateTensors(subgraph)
                self._allocated.add(subgraph)
                self._prepare_outputs(entry)
            for (index, type_name), value in zip(entry.inputs, values, strict=True):
                self._write(subgraph, index, type_name, value)
            native.Invoke(subgraph)
            return [self._read(subgraph, *output) for output in entry.outputs]
        except (ValueError, RuntimeError) as error:
            raise NotImplementedError(error) from None

    def _prepare_outputs(self, entry: Ends) -> None:
        native, subgraph = self._native, entry.subgraph
        floats = [index for index, type_name in entry.outputs if type_name == "float32"]
        if 4 * sum(math.prod(self._shape(subgraph, index)) for index in floats) >= WORTHWHILE_BYTES:
            # A dynamic tensor has no memory yet.
            with suppress(ValueError):
                ask_for_huge_pages(native.tensor(native, index, subgraph) for index in floats)

    def _shape(self, subgraph: int, index: int) -> tuple[int, ...]:
        return tuple(self._native.TensorSize(index, subgraph).tolist())

    def _write(self, subgraph: int, index: int, type_name: str, value: Array) -> None:
        if type_name in _MOVED_AS_BYTES and value.ndim:
            self._bytes(subgraph, index, type_name)[:] = encode(value, type_name)
        elif type_name == "string" and not value.ndim:
            # The binding takes the memory of a scalar for its text, which for an object is a pointer.
            text = value.item()
            self._native.SetTensor(index, np.ndarray((), f"S{len(text)}", text), subgraph)
        else:
            self._native.SetTensor(index, value, subgraph)

    def _read(self, subgraph: int, index: int, type_name: str) -> Array:
        """A view of the tensor, where the binding can give one."""
        if 0 in (shape := self._shape(subgraph, index)):
            # The binding takes an empty dynamic tensor for an error.
            return np.empty(shape, dtype_of(type_name))
        if type_name in _MOVED_AS_BYTES and shape:
            return decode(self._bytes(subgraph, index, type_name), type_name, shape)
        if type_name.startswith("float8"):
            raise adapter_limit(f"the Python binding cannot read a scalar of {type_name}")
        if type_name in _MOVED_AS_BYTES or type_name in ("string", "resource", "variant"):
            return np.asarray(self._native.GetTensor(index, subgraph))
        return np.asarray(self._native.tensor(self._native, index, subgraph))

    def _bytes(self, subgraph: int, index: int, type_name: str) -> Bytes:
        view = self._native.tensor(self._native, index, subgraph)
        memory = (ctypes.c_uint8 * byte_size(type_name, view.shape)).from_address(view.ctypes.data)
        return np.frombuffer(memoryview(memory), np.uint8)


class ReferenceKernels(Interpreter):
    resolver = "BUILTIN_REF"


class OptimisedKernels(Interpreter):
    resolver = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"


def delegated_operators(native: Any) -> tuple[int, int]:
    """How many of the main subgraph's operators delegates took, and of how many.

    A delegate appends a node for each part that it takes: all between that node's inputs and its outputs.
    """
    total = nodes = native.NumNodes()
    while total and native.NodeName(total - 1) == "DELEGATE":
        total -= 1
    if total == nodes:
        return 0, total
    producers = {tensor: node for node in range(total) for tensor in native.NodeOutputs(node).tolist()}
    taken = set()
    for part in range(total, nodes):
        edge = set(native.NodeInputs(part).tolist())
        pending = native.NodeOutputs(part).tolist()
        while pending:
            tensor = pending.pop()
            if tensor not in edge and (node := producers.get(tensor)) is not None and node not in taken:
                taken.add(node)
                pending += native.NodeInputs(node).tolist()
    return len(taken), total
