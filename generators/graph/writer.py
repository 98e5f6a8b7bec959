"""Writes a graph as a .tflite flatbuffer.

The verdict and the fuzzer write several models for each case, and `flatbuffers.Builder` would take longer
than the runtimes do. So the few tables that every model has are laid out here, front to back, each with all
of its fields present; options go through the schema's own classes. Weights come last and are never copied.
"""

import math
import os
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import numpy as np

from generators.graph.appended import options_with_offset, zipped
from generators.graph.elements import PACKED_BITS, TYPE_NAMES, Array, Bytes, encode, type_name_of
from generators.graph.model import OMITTED, Graph, Operator, Signature, Subgraph, Tensor
from generators.graph.options import encode_options, enum_values, pack
from generators.graph.tables import QUANTIZATION_VECTORS

FLATBUFFER_LIMIT = 2**31 - 2**20
"""Past this size the weights are stored after the flatbuffer, by offset."""

_WEIGHT_ALIGNMENT = 64
_BYTECODE_ALIGNMENT = 2**14
"""The largest page of a phone, from which an NPU's driver may map its code."""
_TYPE_CODES = {name: code for code, name in enumerate(TYPE_NAMES)}
_U32 = struct.Struct("<I")

Part = tuple[bytes, int]
"""Bytes that are valid at any multiple of 8 and fill a multiple of 8, and where a reference to them points."""


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def _vector(count: int, items: bytes) -> Part:
    return _padded(struct.pack("<4xI", count) + items), 4


def _integers(values: Sequence[int]) -> Part:
    return _padded(struct.pack(f"<I{len(values)}i", len(values), *values)), 0


_shape = lru_cache(maxsize=1024)(_integers)


def _text(text: str) -> Part:
    data = text.encode(errors="replace")
    return _padded(_U32.pack(len(data)) + data + b"\0"), 0


def _list(parts: Sequence[Part]) -> Part:
    ahead = (4 + 4 * len(parts) + 7) & ~7
    offsets, chunks = [], []
    for data, entry in parts:
        ahead -= 4
        offsets.append(ahead + entry)
        chunks.append(data)
        ahead += len(data)
    return b"".join([_integers(offsets)[0], *chunks]), 0


_layouts: dict[tuple[int, ...], tuple[bytes, struct.Struct]] = {}


def _table(fields: dict[int, int | Part]) -> Part:
    """A table from its fields by slot. Each takes four bytes, of which a narrower field reads the first."""
    slots = tuple(fields)
    if (layout := _layouts.get(slots)) is None:
        offsets = [4 + 4 * slots.index(slot) if slot in slots else 0 for slot in range(max(slots) + 1)]
        vtable = struct.pack(f"<{len(offsets) + 2}H", 4 + 2 * len(offsets), 4 + 4 * len(slots), *offsets)
        layout = _layouts[slots] = (
            _padded(vtable),
            struct.Struct(f"<{len(slots) + 1}i{4 * (~len(slots) & 1)}x"),
        )
    vtable, body = layout
    words: list[object] = [len(vtable)]
    children = []
    ahead = body.size
    for value in fields.values():
        ahead -= 4
        if type(value) is tuple:
            data, entry = value
            words.append(ahead + entry)
            children.append(data)
            ahead += len(data)
        else:
            words.append(value)
    return b"".join([vtable, body.pack(*words), *children]), len(vtable)


class _ScaleTensors:
    """A file holds block scales as tensors. Those that a subgraph lacks are added after its own."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = tensors
        self.added: list[Tensor] = []

    @cached_property
    def _places(self) -> dict[tuple[int, int, str], int]:
        """Scales that were read from a tensor are a view of its bytes."""
        return {
            (each.data.ctypes.data, math.prod(each.shape), each.type): index
            for index, each in enumerate(self.tensors)
            if each.data is not None
        }

    def index(self, values: Array, type: str, name: str) -> int:
        data = encode(values, type)
        if type in PACKED_BITS:
            for index, each in enumerate(self.tensors):
                if each.type == type and each.data is not None and np.array_equal(each.data, data):
                    return index
        key = data.ctypes.data, values.size, type
        if key not in self._places:
            self._places[key] = len(self.tensors) + len(self.added)
            self.added.append(Tensor(f"{name} {self._places[key]}", type, values.shape, data=data))
        return self._places[key]


class Writer:
    """It may write one graph after another, and is quick on one that has the last one's tensors and operators."""

    def __init__(self, bytecode_offsets: Mapping[tuple[int, int], int] | None = None) -> None:
        self.bytecode_offsets = bytecode_offsets or {}
        self._forget()

    def _forget(self) -> None:
        self._bodies: list[tuple[Subgraph, Part, Part]] = []
        self._weight_count = 0
        self.bytecode: dict[tuple[int, int], Bytes] = {}
        """By its address and size, since several operators may share it."""
        self.weights: dict[int, tuple[int, Bytes]] = {}
        self.codes: dict[tuple[str, str | None, int], int] = {}

    def buffer(self, data: Bytes | None) -> int:
        if data is None or data.size == 0:
            return 0
        return self.weights.setdefault(id(data), (len(self.weights) + 1, data))[0]

    def tensor(self, tensor: Tensor, scales: "_ScaleTensors") -> Part:
        fields: dict[int, int | Part] = {
            0: _shape(tuple(tensor.shape)),
            1: _TYPE_CODES[tensor.type],
            2: self.buffer(tensor.data),
            3: _text(tensor.name),
            5: tensor.is_variable,
            8: tensor.has_rank,
        }
        if tensor.quantization or tensor.quantization_details or tensor.unused_quantization:
            fields[4] = _quantization(tensor, scales)
        if tensor.sparsity is not None:
            fields[6] = pack(tensor.sparsity)
        if tensor.shape_signature is not None:
            fields[7] = _integers(tensor.shape_signature)
        if tensor.variant_tensors:
            fields[9] = _list([pack(each) for each in tensor.variant_tensors])
        return _table(fields)

    def operator(self, op: Operator) -> Part:
        code = self.codes.setdefault((op.type, op.custom_code, op.version), len(self.codes))
        fields: dict[int, int | Part] = {0: code, 1: _integers(op.inputs), 2: _integers(op.outputs)}
        if table := op.options_table:
            first = enum_values("BuiltinOptions")
            slot, union = (3, first) if table in first else (11, enum_values("BuiltinOptions2"))
            fields[slot] = union[table]
            fields[slot + 1] = encode_options(table, tuple(op.options.items()))
        custom = op.custom_options
        if op.bytecode is not None:
            key = op.bytecode.ctypes.data, op.bytecode.size
            self.bytecode[key] = op.bytecode
            custom = options_with_offset(op, self.bytecode_offsets.get(key, 0))
        if custom:
            fields[5] = _vector(len(custom), custom)
        if op.mutating_variable_inputs:
            fields[7] = _vector(len(op.mutating_variable_inputs), bytes(op.mutating_variable_inputs))
        if op.debug_metadata_index >= 0:
            fields[13] = op.debug_metadata_index
        if op.intermediates:
            fields[8] = _integers(op.intermediates)
        return _table(fields)

    def _body(self, subgraph: Subgraph) -> tuple[Subgraph, Part, Part]:
        scales = _ScaleTensors(subgraph.tensors)
        tensors = [self.tensor(tensor, scales) for tensor in subgraph.tensors]
        tensors += [self.tensor(tensor, scales) for tensor in scales.added]
        return subgraph, _list(tensors), _list([self.operator(op) for op in subgraph.operators])

    def subgraphs(self, subgraphs: Sequence[Subgraph]) -> Iterator[Part]:
        if len(subgraphs) == len(self._bodies) and all(
            (new.tensors, new.operators) == (old.tensors, old.operators)
            for new, (old, _, _) in zip(subgraphs, self._bodies, strict=True)
        ):
            self.weights = dict(islice(self.weights.items(), self._weight_count))
        else:
            self._forget()
            self._bodies, self._weight_count = list(map(self._body, subgraphs)), len(self.weights)
        for subgraph, (_, tensors, operators) in zip(subgraphs, self._bodies, strict=True):
            yield _table({
                0: tensors,
                1: _integers(subgraph.inputs),
                2: _integers(subgraph.outputs),
                3: operators,
                4: _text(subgraph.name),
                5: subgraph.debug_metadata_index,
            })  # fmt: skip

    def flatbuffer(self, graph: Graph) -> bytearray:
        """It ends with the buffer tables, to be filled in once the place of the weights is known."""
        fields: dict[int, int | Part] = {0: 3, 2: _list(list(self.subgraphs(graph.subgraphs)))}
        fields[1] = _list([_operator_code(*code) for code in self.codes])
        fields[3] = _text(graph.description)
        if graph.unnamed_metadata:
            fields[5] = _integers([self.buffer(data) for data in graph.unnamed_metadata])
        fields[6] = _list([_table({0: _text(k), 1: self.buffer(v)}) for k, v in graph.metadata.items()])
        fields[7] = _list([_signature(signature) for signature in graph.signatures])
        empty = _BUFFER.pack(4, 24, 0, 0, 0, _BUFFER_ENTRY, 0, 0, 0), _BUFFER_ENTRY
        fields[4] = _list([empty] * (len(self.weights) + 1))
        model, entry = _table(fields)
        return bytearray(_U32.pack(8 + entry) + b"TFL3" + model)


def _quantization(tensor: Tensor, scales: _ScaleTensors) -> Part:
    fields: dict[int, int | Part] = {}
    table, given = tensor.quantization_details or ("", {})
    details, vectors = dict(given), dict(tensor.unused_quantization or {})
    if own := tensor.quantization:
        fields[6] = own.axis
        if own.block_size:
            table, zero_type = "BlockwiseQuantization", own.zero_point_type
            details = {
                "scales": scales.index(own.scale, type_name_of(own.scale.dtype), "scales"),
                "zero_points": scales.index(own.zero_point, zero_type, "zeros") if zero_type else OMITTED,
                "block_size": own.block_size,
                "block_shape": own.block_shape,
            }
        else:
            vectors.update(scale=own.scale, zero_point=own.zero_point)
    for name, values in vectors.items():
        slot, dtype = QUANTIZATION_VECTORS[name]
        fields[slot] = _vector(values.size, values.astype(dtype, copy=False).tobytes())
    if table:
        fields.setdefault(6, details.pop("quantized_dimension", 0))
        fields[4] = enum_values("QuantizationDetails")[table]
        fields[5] = encode_options(table, tuple(details.items()))
    return _table(fields)


@lru_cache(maxsize=1024)
def _operator_code(name: str, custom_code: str | None, version: int) -> Part:
    code = int(name[8:]) if name.startswith("BUILTIN_") else enum_values("BuiltinOperator")[name]
    fields: dict[int, int | Part] = {0: min(code, 127), 2: version, 3: code}
    if custom_code is not None:
        fields[1] = _text(custom_code)
    return _table(fields)


def _signature(signature: Signature) -> Part:
    inputs, outputs = (
        _list([_table({0: _text(name), 1: index}) for name, index in names.items()])
        for names in (signature.inputs, signature.outputs)
    )
    return _table({0: inputs, 1: outputs, 2: _text(signature.key), 4: signature.subgraph})


# A Buffer table of 40 bytes: its vtable, then the table with `data`, `offset` and `size`.
_BUFFER = struct.Struct("<5H6xiIQQ")
_BUFFER_ENTRY = 16
_BUFFER_OFFSET = 24


def lay_out(
    graph: Graph, is_left_out: Callable[[Bytes], bool], writer: Writer | None
) -> tuple[list[Any], dict[int, Bytes]]:
    """The file's bytes in pieces; and the weights left out, by where the file is to hold their offsets."""
    writer = writer or Writer()
    head = writer.flatbuffer(graph)
    weights = [data for _, data in writer.weights.values()]
    outside = len(head) + sum(data.size + _WEIGHT_ALIGNMENT + 4 for data in weights) > FLATBUFFER_LIMIT
    chunks: list[Any] = [head]
    left_out = {}
    end = len(head)
    tables = end - _BUFFER.size * len(weights)
    for position, data in zip(range(tables, end, _BUFFER.size), weights, strict=True):
        gap = -(end + 4) % _WEIGHT_ALIGNMENT
        start = end + gap + 4
        if is_left_out(data):
            left_out[position + _BUFFER_OFFSET] = data
            _BUFFER.pack_into(head, position, 10, 24, 0, 8, 16, _BUFFER_ENTRY, 0, 0, data.size)
            continue
        if outside:
            _BUFFER.pack_into(head, position, 10, 24, 0, 8, 16, _BUFFER_ENTRY, 0, start, data.size)
        else:
            to_data = start - 4 - (position + _BUFFER_ENTRY + 4)
            _BUFFER.pack_into(head, position, 6, 24, 4, 0, 0, _BUFFER_ENTRY, to_data, 0, 0)
        chunks += [bytes(gap) + _U32.pack(0 if outside else data.size), data.data]
        end = start + data.size
    # Vector kernels may read a few bytes past the last weight.
    chunks.append(bytes(_WEIGHT_ALIGNMENT))
    end += _WEIGHT_ALIGNMENT
    offsets = {}
    for key, code in writer.bytecode.items():
        offsets[key] = end + -end % _BYTECODE_ALIGNMENT
        chunks += [bytes(offsets[key] - end), code.data]
        end = offsets[key] + code.size
    if offsets:
        head[:tables] = Writer(offsets).flatbuffer(graph)[:tables]
    if graph.attached_files:
        chunks.append(zipped(graph.attached_files, end))
    return chunks, left_out


def model_chunks(graph: Graph, writer: Writer | None = None) -> list[Any]:
    """The file's bytes in pieces, of which the weights are views."""
    return lay_out(graph, lambda _: False, writer)[0]


def serialize(graph: Graph) -> bytes:
    return b"".join(model_chunks(graph))


def write_model(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Write a new file. To replace one, write beside it and rename: the graph may be a view of it."""
    with open(path, "wb") as file:
        file.writelines(model_chunks(graph))
