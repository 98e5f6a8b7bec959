"""Reads a .tflite file into a graph. Weights stay views of the mapped file."""

import math
import mmap
import os
import stat
import struct
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from generators.errors import InputError
from generators.graph.appended import read_attached_files, read_bytecode
from generators.graph.elements import FLOAT_TYPES, TYPE_NAMES, Array, Bytes
from generators.graph.model import Graph, Operator, Quantization, Signature, Subgraph, Tensor
from generators.graph.options import decode_options, enum_names, slot_count, unpack
from generators.graph.tables import QUANTIZATION_VECTORS, DamagedError, Flatbuffer, Table
from generators.graph.validation import validate

IDENTIFIER = b"TFL3"


def file_identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class MappedFile(mmap.mmap):
    """A file's bytes, which know where another process can find them."""

    path: Path
    identity: tuple[int, ...]

    @staticmethod
    def of(file: BinaryIO) -> "MappedFile":
        mapped = MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
        mapped.path, mapped.identity = Path(file.name).resolve(), file_identity(os.fstat(file.fileno()))
        return mapped

    def is_unchanged(self) -> bool:
        return self.path.exists() and file_identity(self.path.stat()) == self.identity


class Ends(NamedTuple):
    """A subgraph, with the index and type of each input and output."""

    subgraph: int
    inputs: list[tuple[int, str]]
    outputs: list[tuple[int, str]]


def read_model(path: str | os.PathLike[str]) -> Graph:
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            mappable = stat.S_ISREG(status.st_mode) and status.st_size > 0
            buffer = MappedFile.of(file) if mappable else _read_stream(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    graph = parse_model(buffer, str(path))
    if mappable:
        object.__setattr__(graph, "path", Path(path).absolute())
    return graph


def _read_stream(file: BinaryIO) -> bytes:
    """A pipe or a device may never end, so it is read on only if it starts like a model."""
    head = file.read(64)
    return head + file.read() if head[4:8] == IDENTIFIER else head


def parse_model(buffer: Any, name: str = "the model") -> Graph:
    """The graph in some bytes; `name` is what an error calls them."""
    if len(buffer) == 0:
        raise InputError(f"{name}: the file is empty")
    if buffer[:23] == b"version https://git-lfs":
        raise InputError(f"{name}: a Git LFS pointer, not a model; fetch the model with `git lfs pull`")
    if buffer[4:8] != IDENTIFIER:
        raise InputError(f"{name}: not a TFLite model (it lacks the identifier TFL3)")
    try:
        graph = _graph(Flatbuffer(buffer).root())
        validate(graph)
        for subgraph in graph.subgraphs:
            for tensor in subgraph.tensors:
                if tensor.quantization_details and (blocks := _blocks(tensor, subgraph.tensors)):
                    tensor.quantization, tensor.quantization_details = blocks, None
    except DamagedError as error:
        raise InputError(f"{name}: the model is truncated or damaged: {error}") from None
    except NotImplementedError as error:
        raise InputError(f"{name}: {error}") from None
    except (struct.error, IndexError, TypeError, ValueError, OverflowError):
        raise InputError(f"{name}: the model is truncated or damaged: an offset leaves the file") from None
    return graph


def signature_ends(buffer: Any) -> dict[str, Ends]:
    """By key. It is for a model that is known to be valid, and reads nothing else of it."""
    model = Flatbuffer(buffer).root()
    subgraphs, found = model.tables(2), {}
    for signature in reversed(model.tables(7)):
        subgraph = subgraphs[number := signature.number(4, "<I")]
        tensors = subgraph.tables(0)
        ends = (
            [(index, TYPE_NAMES[tensors[index].number(1, "<B")]) for index in subgraph.integers(slot)]
            for slot in (1, 2)
        )
        found[signature.text(2)] = Ends(number, *ends)
    return found


def _graph(model: Table) -> Graph:
    buffers = [_buffer(table) for table in model.tables(4)]
    codes = [_operator_code(table) for table in model.tables(1)]
    subgraphs = tuple(
        Subgraph(
            tensors=tuple(_tensor(tensor, buffers) for tensor in table.tables(0)),
            operators=tuple(_operator(op, codes) for op in table.tables(3)),
            inputs=table.integers(1),
            outputs=table.integers(2),
            name=table.text(4),
            debug_metadata_index=table.number(5, "<i", -1),
        )
        for table in model.tables(2)
    )
    signatures = tuple(
        Signature(table.text(2), table.number(4, "<I"), _tensor_map(table, 0), _tensor_map(table, 1))
        for table in model.tables(7)
    )
    named = {table.text(0): _item(buffers, table.number(1, "<I"), "buffer") for table in model.tables(6)}
    metadata = {name: data for name, data in named.items() if data is not None}
    listed = (buffers[index] for index in model.integers(5) if 0 <= index < len(buffers))
    unnamed = tuple(data for data in listed if data is not None)
    return Graph(subgraphs, signatures, metadata, model.text(3), unnamed, read_attached_files(model.buffer))


def _item(items: Any, index: int, what: str) -> Any:
    if index >= len(items):
        raise DamagedError(f"it names {what} {index}, and there are {len(items)}")
    return items[index]


def _inside_or_after(table: Table, inline_slot: int, offset_slot: int) -> Bytes:
    """Bytes that lie in the flatbuffer or, in a model of over 2 GB, after it. An offset of 1 means none."""
    offset, size = table.number(offset_slot, "<Q"), table.number(offset_slot + 1, "<Q")
    if offset <= 1:
        return table.array(inline_slot, np.uint8, 1)
    if offset + size > len(table.buffer):
        raise DamagedError("its weights run past the end of the file")
    return np.frombuffer(table.buffer, np.uint8, size, offset)


def _buffer(table: Table) -> Bytes | None:
    data = _inside_or_after(table, 0, 1)
    return data if data.size else None


def _operator_code(table: Table) -> tuple[str, str | None, int]:
    code = max(table.number(0, "<b"), table.number(3, "<i"))
    name = enum_names("BuiltinOperator").get(code, f"BUILTIN_{code}")
    return name, table.text(1) if name == "CUSTOM" else None, table.number(2, "<i", 1)


def _tensor_map(signature: Table, slot: int) -> dict[str, int]:
    return {entry.text(0): entry.number(1, "<I") for entry in signature.tables(slot)}


def _tensor(table: Table, buffers: list[Bytes | None]) -> Tensor:
    buffer = table.number(2, "<I")
    tensor = Tensor(
        name=table.text(3),
        type=_item(TYPE_NAMES, table.number(1, "<B"), "tensor type"),
        shape=table.integers(0),
        data=_item(buffers, buffer, "buffer") if buffer else None,
        shape_signature=table.integers(7) or None,
        is_variable=bool(table.number(5, "<B")),
        has_rank=bool(table.number(8, "<B")),
    )
    if table.offsets[9]:
        tensor.variant_tensors = tuple(
            unpack("VariantSubType", t.buffer, t.position) for t in table.tables(9)
        )
    if table.number(10, "<I"):
        raise NotImplementedError(
            f"tensor {tensor.name!r} keeps its weights in another file, which is not read"
        )
    if parameters := table.table(4):
        tensor.quantization = _quantization(parameters, tensor.type)
        tensor.unused_quantization = {
            name: parameters.array(slot, dtype, np.dtype(dtype).itemsize)
            for name, (slot, dtype) in QUANTIZATION_VECTORS.items()
            if parameters.offsets[slot] and not (tensor.quantization and name in ("scale", "zero_point"))
        } or None
        if kind := enum_names("QuantizationDetails").get(parameters.number(4, "<B") or -1):
            fields = decode_options(kind, table.buffer, parameters.target(5))
            tensor.quantization_details = kind, {**fields, "quantized_dimension": parameters.number(6, "<i")}
    if sparsity := table.target(6):
        tensor.sparsity = unpack("SparsityParameters", table.buffer, sparsity)
    return tensor


def _quantization(table: Table, type_name: str) -> Quantization | None:
    scale, zero_point = table.array(2, "<f4", 4), table.array(3, "<i8", 8)
    # Old converters leave scales on float tensors, and zero scales on plain integers; kernels ignore both.
    if scale.size == 0 or "int" not in type_name or (scale.size == 1 and scale[0] == 0):
        return None
    if zero_point.size != scale.size:
        if zero_point.size > 1:
            raise DamagedError(f"a tensor has {scale.size} scales and {zero_point.size} zero points")
        table.file.spend(scale.size // 16)
        zero_point = np.full(scale.size, zero_point[0] if zero_point.size else 0, np.int64)
    return Quantization(scale, zero_point, table.number(6, "<i"))


def _blocks(tensor: Tensor, tensors: tuple[Tensor, ...]) -> Quantization | None:
    """The blockwise quantisation that a tensor's details describe, if its scales are constants that fit it."""
    kind, fields = tensor.quantization_details or ("", {})
    if kind != "BlockwiseQuantization" or not tensor.shape or fields["scales"] < 0:
        return None
    block = fields["block_shape"] or (1,) * (len(tensor.shape) - 1) + (fields["block_size"],)
    if len(block) != len(tensor.shape) or min(block) < 1 or np.mod(tensor.shape, block).any():
        return None
    grid = tuple(size // step for size, step in zip(tensor.shape, block, strict=True))

    def by_block(values: Array | None) -> Array | None:
        if values is None or values.size not in (1, math.prod(grid)) or values.dtype.kind in "Oc":
            return None
        return np.broadcast_to(values.reshape(()), grid) if values.size == 1 else values.reshape(grid)

    zeros = tensors[fields["zero_points"]] if fields["zero_points"] >= 0 else None
    scale = by_block(tensors[fields["scales"]].value)
    zero_point = by_block(zeros.value if zeros else np.zeros(1, np.int8))
    if scale is None or zero_point is None or tensors[fields["scales"]].type not in FLOAT_TYPES:
        return None
    axis, zero_type = fields["quantized_dimension"], zeros.type if zeros else None
    return Quantization(scale, zero_point, axis, block[-1], fields["block_shape"] or None, zero_type)


def _operator(table: Table, codes: list[tuple[str, str | None, int]]) -> Operator:
    name, custom_code, version = _item(codes, table.number(0, "<I"), "operator code")
    op = Operator(name, table.integers(1), table.integers(2), version=version, custom_code=custom_code)
    op.intermediates = table.integers(8)
    op.debug_metadata_index = table.number(13, "<i", -1)
    if table.offsets[7]:
        mutating = table.array(7, np.uint8, 1)
        table.file.spend(mutating.size)
        op.mutating_variable_inputs = tuple(map(bool, mutating))
    if table.offsets[5] or table.offsets[9]:
        custom_options = _inside_or_after(table, 5, 9)
        table.file.spend(custom_options.size // 1024)
        op.custom_options = custom_options.tobytes()
        op.bytecode = read_bytecode(op, table.buffer)
    for union, slot in (("BuiltinOptions", 3), ("BuiltinOptions2", 11)):
        kind = enum_names(union).get(table.number(slot, "<B") or -1)
        if kind and (position := table.target(slot + 1)):
            op.options_table, op.options = kind, decode_options(kind, table.buffer, position)
            op.has_unknown_options = any(Table(table.file, position).offsets[slot_count(kind) :])
    return op
