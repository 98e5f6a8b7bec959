"""LiteRT's CompiledModel, on the CPU and on the GPU."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from comparator.runtimes.contract import Model, Unloading, thread_count
from comparator.runtimes.failure import adapter_limit
from comparator.runtimes.isolation.printed import clear_printed, printed
from generators.builder import GraphBuilder
from generators.errors import InputError
from generators.graph.elements import HANDLE_TYPES, Array, byte_size, decode, encode
from generators.graph.model import Graph, Shape, Signature, Subgraph
from generators.graph.writer import serialize

# The Python binding tells neither the device nor what it took, but the accelerator prints both.
_ADAPTER = re.compile(r"Selected adapter: (.*?), arch=")
_LEFT_TO_CPU = re.compile(r"(\d+) operations will run on the CPU")
_PARTITION = re.compile(r"Initializing \w+-based API from graph")
_NO_ADAPTER = re.compile(r"Failed to initialize \w+ environment: (?:[A-Z_]+: )?(.*)")
_PLACES = re.compile(r"CompiledModel error: code=\d+, message=|ERROR: (\[\S+\])?|└")
_HOW_TO_GET_ONE = (
    "On Linux it needs a Vulkan driver and libvulkan.so.1. Without a GPU, use Mesa's "
    "software driver, lavapipe 26 or later: micromamba create -p ~/lavapipe -c conda-forge mesa-lavapipe "
    "libvulkan-loader; export LD_LIBRARY_PATH=~/lavapipe/lib "
    "VK_ICD_FILENAMES=$(echo ~/lavapipe/share/vulkan/icd.d/lvp_icd*)"
)


@dataclass
class _Entry:
    """A signature, with the buffers that its runs share until an input changes shape."""

    number: int
    subgraph: Subgraph
    inputs: list[int]
    outputs: list[int]
    """The tensor of each buffer. Buffers go by the signature's order, not the subgraph's."""
    shapes: list[Shape]
    buffers: dict[int, Any] | None = None


class Cpu(Unloading):
    def __init__(self) -> None:
        self._litert = litert = _import_binding()
        self._environment = litert.Environment.create()
        self._options = litert.Options(
            litert.HardwareAccelerator.CPU, litert.CpuOptions(num_threads=thread_count())
        )

    def unload(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._compiled: Any = None

    def load(self, model: Model) -> None:
        self.unload()
        self._graph = _with_whole_signatures(model.graph)
        self._compile(model.source if self._graph is model.graph else serialize(self._graph))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        return self.run_signature(None, inputs)

    def run_signature(self, key: str | None, inputs: Sequence[Array]) -> list[Array]:
        try:
            if (index := self._graph.entry_index(key)) not in self._entries:
                self._entries[index] = self._entry(index)
            return self._invoke(self._entries[index], inputs)
        except (ValueError, RuntimeError) as error:
            raise _refusal(error) from None

    def _compile(self, source: bytes | os.PathLike[str]) -> None:
        settings = {"environment": self._environment, "options": self._options}
        try:
            if isinstance(source, bytes):
                self._compiled = self._litert.CompiledModel.from_buffer(source, **settings)
            else:
                self._compiled = self._litert.CompiledModel.from_file(os.fspath(source), **settings)
        except (ValueError, RuntimeError) as error:
            raise _refusal(error) from None

    def _entry(self, index: int) -> _Entry:
        subgraph = self._graph.subgraphs[index]
        for tensor in (*subgraph.input_tensors, *subgraph.output_tensors):
            if tensor.type == "string" or tensor.type in HANDLE_TYPES:
                raise adapter_limit(f"the Python binding has no buffers of {tensor.type}")
        number, inputs, outputs = 0, list(subgraph.inputs), list(subgraph.outputs)
        if signature := next((each for each in self._graph.signatures if each.subgraph == index), None):
            number = self._compiled.get_signature_index(signature.key)
            names = self._compiled.get_signature_by_index(number)
            inputs = [signature.inputs[name] for name in names["inputs"]]
            outputs = [signature.outputs[name] for name in names["outputs"]]
        return _Entry(number, subgraph, inputs, outputs, [subgraph.tensors[i].shape for i in inputs])

    def _invoke(self, entry: _Entry, inputs: Sequence[Array]) -> list[Array]:
        tensors, values = entry.subgraph.tensors, dict(zip(entry.subgraph.inputs, inputs, strict=True))
        for place, index in enumerate(entry.inputs):
            if (shape := values[index].shape) != entry.shapes[place]:
                self._compiled.resize_input_tensor(place, shape, entry.number, strict=False)
                entry.shapes[place], entry.buffers = shape, None
        if entry.buffers is None:
            # One for each tensor. Of two, as for an input that is also an output, it would use only the last.
            entry.buffers = {
                **dict(zip(entry.outputs, self._compiled.create_output_buffers(entry.number), strict=True)),
                **dict(zip(entry.inputs, self._compiled.create_input_buffers(entry.number), strict=True)),
            }
        buffers = entry.buffers
        for index, value in values.items():
            # As bytes, since the binding knows only some of the types.
            buffers[index].write(encode(value, tensors[index].type))
        self._compiled.run_by_index(
            entry.number, [buffers[i] for i in entry.inputs], [buffers[i] for i in entry.outputs]
        )
        return [_read(buffers[index], tensors[index].type) for index in entry.subgraph.outputs]


class Gpu(Cpu):
    """What the GPU cannot take runs on the CPU, as in an application that allows both."""

    float32 = False
    delegated: tuple[int, int] | None = None

    def __init__(self) -> None:
        super().__init__()
        self._options.hardware_accelerators |= self._litert.HardwareAccelerator.GPU
        self._options.gpu_options.enforce_f32 = self.float32
        self.device = self._open_device()

    def load(self, model: Model) -> None:
        clear_printed()
        super().load(model)
        log = printed(most=None)
        total = _operator_count(self._graph)
        taken = max(total - sum(map(int, _LEFT_TO_CPU.findall(log))), len(_PARTITION.findall(log)))
        self.delegated = min(taken, total), total
        if not taken:
            raise NotImplementedError(f"the GPU takes none of the model's {total} operators")
        clear_printed()

    def _open_device(self) -> str:
        builder = GraphBuilder()
        x = builder.input("x", "float32", (1, 4))
        try:
            self._compile(serialize(builder.build([builder.apply("ADD", [x, x])])))
        except NotImplementedError:
            cause = f" ({found[1]})" if (found := _NO_ADAPTER.search(printed())) else ""
            raise InputError(f"LiteRT finds no usable GPU{cause}. {_HOW_TO_GET_ONE}") from None
        return found[1] if (found := _ADAPTER.search(printed())) else "GPU"


class GpuFloat32(Gpu):
    float32 = True


def _import_binding() -> ModuleType:
    """Without ml_dtypes, which takes longer to import than a small model takes to judge.

    The binding needs it only to name the types of arrays, and is handed nothing but bytes here.
    """
    stand_in = ModuleType("ml_dtypes")
    vars(stand_in)["__getattr__"] = lambda _: np.void
    sys.modules.setdefault("ml_dtypes", stand_in)
    try:
        return import_module("ai_edge_litert.compiled_model")
    finally:
        if sys.modules["ml_dtypes"] is stand_in:
            del sys.modules["ml_dtypes"]


def _refusal(error: Exception) -> NotImplementedError:
    """Its own words, without the source lines that the error passed through."""
    return NotImplementedError(_PLACES.sub("", str(error)))


def _read(buffer: Any, type_name: str) -> Array:
    shape = tuple(buffer.get_tensor_details()["shape"])
    return decode(buffer.read(byte_size(type_name, shape), np.uint8), type_name, shape)


def _operator_count(graph: Graph) -> int:
    """A composite counts as one."""
    inside = {op.options.get("decomposition_subgraph_index") for op in graph.all_operators()}
    return sum(len(each.operators) for index, each in enumerate(graph.subgraphs) if index not in inside)


def _with_whole_signatures(graph: Graph) -> Graph:
    """The model itself, unless an input or output cannot be reached by name, which is CompiledModel's only way."""
    if not graph.signatures and all(
        len({graph.main.tensors[index].name for index in ends} - {""}) == len(set(ends))
        for ends in (graph.main.inputs, graph.main.outputs)
    ):
        return graph
    signatures = list(graph.signatures)
    if all(each.subgraph for each in signatures):
        signatures.append(Signature("<main>", 0, {}, {}))
    whole = tuple(_whole(each, graph.subgraphs[each.subgraph]) for each in signatures)
    return graph if whole == graph.signatures else replace(graph, signatures=whole)


def _whole(signature: Signature, subgraph: Subgraph) -> Signature:
    ends = subgraph.inputs, subgraph.outputs
    if [set(names.values()) for names in (signature.inputs, signature.outputs)] == list(map(set, ends)):
        return signature
    return Signature(signature.key, signature.subgraph, *({str(i): i for i in each} for each in ends))
