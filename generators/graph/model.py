"""A TFLite model as plain values. Treat them as frozen, and derive new ones with `dataclasses.replace`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from generators.errors import InputError
from generators.graph.elements import HANDLE_TYPES, Array, Bytes, decode, decode_rows, dtype_of, integer_range
from generators.graph.sparsity import densify

Shape = tuple[int, ...]
Options = Mapping[str, Any]
OMITTED = -1


@dataclass(frozen=True, eq=False)
class Quantization:
    """real = (stored - zero_point) * scale, with one pair for the tensor, each slice of `axis`, or each block."""

    scale: Array
    """A float32 vector. For blocks it has the tensor's rank and the type that the file holds, often float16."""
    zero_point: Array
    """Of the shape of `scale`."""
    axis: int = 0
    block_size: int = 0
    """How many neighbours along the last dimension share a scale; 0 unless it is blockwise."""
    block_shape: Shape | None = None
    """A block's size in every dimension, where the model states that too."""
    zero_point_type: str | None = None
    """The type of the tensor that holds the blocks' zero points, if there is one."""

    @staticmethod
    def of(scale: Any, zero_point: Any = 0, axis: int = 0) -> "Quantization":
        scales = np.array(scale, np.float32, ndmin=1)
        return Quantization(scales, np.full(scales.shape, zero_point, np.int64), axis)

    @staticmethod
    def blockwise(scale: Any, block_size: int) -> "Quantization":
        """Symmetric, with float16 scales of the shape [rows, blocks in a row], as LiteRT's kernels take it."""
        scales = np.array(scale, np.float16)
        return Quantization(scales, np.broadcast_to(np.int8(0), scales.shape), block_size=block_size)

    @property
    def _block(self) -> Shape:
        return self.block_shape or (1,) * (self.scale.ndim - 1) + (self.block_size,)

    def along(self, rank: int) -> tuple[Array, Array]:
        """The scale and the zero point, shaped to broadcast over a tensor of this rank."""
        if self.block_size:
            scale, zero_point = self.scale.astype(np.float32), self.zero_point
            for axis, size in enumerate(self._block):
                scale, zero_point = scale.repeat(size, axis), zero_point.repeat(size, axis)
            return scale, zero_point
        shape = () if self.scale.size == 1 else (-1,) + (1,) * max(rank - self.axis - 1, 0)
        return self.scale.reshape(shape), self.zero_point.reshape(shape)

    def fits(self, shape: Shape) -> bool:
        if self.block_size:
            return shape == tuple(
                count * size for count, size in zip(self.scale.shape, self._block, strict=True)
            )
        # Converters give a bias the axis of its filter, which it lacks.
        return self.scale.size == 1 or (
            bool(shape) and self.scale.size == shape[min(self.axis, len(shape) - 1)]
        )

    def of_rows(self, rows: slice | Array) -> "Quantization":
        """That of some slices of the tensor's first dimension, chosen by a slice or a vector of indices."""
        if not self.block_size and (self.axis or self.scale.size == 1):
            return self
        height = self._block[0] if self.block_size else 1
        if height > 1:
            rows = np.arange(len(self.scale) * height)[rows] // height
        block_shape = (1, *self._block[1:]) if height > 1 else self.block_shape
        return replace(
            self, scale=self.scale[rows], zero_point=self.zero_point[rows], block_shape=block_shape
        )

    def dequantize(self, stored: Array, dtype: Any = np.float64) -> Array:
        real = by_block = stored.astype(dtype, order="C")
        if self.scale.size == 1:
            if zero := self.zero_point.item():
                real -= zero
            real *= self.scale.item()
            return real
        if self.block_size:
            by_block = real.reshape(
                [n for pair in zip(self.scale.shape, self._block, strict=True) for n in pair]
            )
            spread = (slice(None), None) * real.ndim
            scale, zero_point = self.scale.astype(dtype)[spread], self.zero_point[spread]
        else:
            scale, zero_point = self.along(stored.ndim)
        if zero_point.any():
            by_block -= zero_point.astype(dtype)
        by_block *= scale.astype(np.promote_types(scale.dtype, dtype), copy=False)
        return real

    def quantize(self, real: Array, type_name: str) -> Array:
        """Round half away from zero, as TFLite does, and saturate."""
        scale, zero_point = self.along(np.ndim(real))
        steps = np.asarray(np.divide(real, scale, dtype=np.float64))
        steps[np.isnan(steps)] = 0
        steps += np.copysign(0.5, steps)
        np.trunc(steps, out=steps)
        steps += zero_point
        return steps.clip(*integer_range(type_name), out=steps).astype(dtype_of(type_name))

    def same_as(self, other: "Quantization | None") -> bool:
        return other is self or (
            other is not None
            and self.scale.tobytes() == other.scale.tobytes()
            and self.zero_point.tobytes() == other.zero_point.tobytes()
        )


@dataclass(eq=False, slots=True)
class Tensor:
    name: str
    type: str
    shape: Shape
    quantization: Quantization | None = None
    data: Bytes | None = None
    """A constant's bytes: a view of the mapped file when the graph was read from one."""
    shape_signature: Shape | None = None
    """The shape with -1 for each dimension that is unknown until run time."""
    is_variable: bool = False
    sparsity: Any = None
    """The schema's SparsityParametersT, if `data` holds only some of the values."""
    quantization_details: tuple[str, Options] | None = None
    """The table's name and fields, for a scheme that `quantization` cannot express."""
    unused_quantization: Mapping[str, Array] | None = None
    """What the file states and kernels ignore: `min` and `max`, or the `scale` and `zero_point` of floats."""
    has_rank: bool = True
    """Without it, an empty shape may stand for any rank."""
    variant_tensors: tuple[Any, ...] = ()
    """The schema's VariantSubTypeT for each tensor inside a variant."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.type)

    @property
    def value(self) -> Array | None:
        """A constant's stored values: unpacked, and with the zeros of a sparse one filled in."""
        if self.data is None:
            return None
        if self.sparsity is not None:
            return densify(self.data, self.type, self.shape, self.sparsity)
        return decode(self.data, self.type, self.shape)

    def rows(self, rows: slice | Array) -> Array | None:
        """`value[rows]`, without unpacking the rest."""
        if self.data is not None and self.sparsity is None:
            return decode_rows(self.data, self.type, self.shape, rows)
        return None if (value := self.value) is None else value[rows]

    @property
    def scale_tensors(self) -> dict[str, int]:
        """The fields of `quantization_details` that name other tensors, and those tensors' indices."""
        fields = self.quantization_details[1] if self.quantization_details else {}
        return {key: fields[key] for key in ("scales", "zero_points") if key in fields}

    @property
    def is_activation(self) -> bool:
        """Whether it holds values that pass from one operator to the next, not weights, state or a handle."""
        return self.data is None and not self.is_variable and self.type not in HANDLE_TYPES


def flexbuffer_map(data: bytes) -> Options | None:
    from flatbuffers import flexbuffers

    try:
        root = flexbuffers.GetRoot(data)
        return dict(root.Value) if root.IsMap else None
    except Exception:  # The library checks nothing, so other bytes fail in any way.
        return None


@dataclass(eq=False, slots=True)
class Operator:
    type: str
    """The builtin's name, as in CONV_2D, or CUSTOM."""
    inputs: tuple[int, ...]
    """Tensor indices; OMITTED for an optional operand that is left out."""
    outputs: tuple[int, ...]
    options: Options = field(default_factory=dict)
    """Every field of the options table by its schema name. Enums are names, as in padding="SAME"."""
    options_table: str | None = None
    version: int = 1
    custom_code: str | None = None
    custom_options: bytes = b""
    intermediates: tuple[int, ...] = ()
    mutating_variable_inputs: tuple[bool, ...] = ()
    debug_metadata_index: int = -1
    bytecode: Bytes | None = None
    """An NPU's compiled code, which a DISPATCH_OP finds after the flatbuffer."""
    has_unknown_options: bool = False
    """The file sets options that are newer than the installed LiteRT's schema, and cannot be read."""

    @property
    def name(self) -> str:
        """What reports call it: a custom operator's code, a composite's own name, or the builtin's name."""
        return self.custom_code or (self.is_composite and self.options.get("name")) or self.type

    @property
    def is_composite(self) -> bool:
        return self.type == "STABLEHLO_COMPOSITE"

    @property
    def attributes(self) -> Options | None:
        """A custom operator's options or a composite's attributes. None if they are no FlexBuffers map."""
        data = bytes(self.options.get("composite_attributes") or self.custom_options)
        return flexbuffer_map(data) if data else {}

    @property
    def subgraph_options(self) -> dict[str, Any]:
        """The options that hold an index of a subgraph, or a tuple of them."""
        return {
            key: value
            for key, value in self.options.items()
            if ("subgraph" in key or key == "called_computations") and value is not None
        }

    @property
    def called_subgraphs(self) -> list[int]:
        return [int(index) for value in self.subgraph_options.values() for index in np.ravel(value)]


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = ""
    debug_metadata_index: int = -1

    @cached_property
    def producers(self) -> dict[int, int]:
        """For each computed tensor, the index of the operator that writes it."""
        return {tensor: index for index, op in enumerate(self.operators) for tensor in op.outputs}

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """For each tensor that is read, the indices of the operators that read it."""
        found: dict[int, list[int]] = {}
        for index, op in enumerate(self.operators):
            for tensor in dict.fromkeys(op.inputs):
                if tensor != OMITTED:
                    found.setdefault(tensor, []).append(index)
        return found

    @cached_property
    def unpacked_weights(self) -> set[int]:
        """The tensors that DEQUANTIZE and DENSIFY make of constants. Runtimes fold them into their readers."""
        found: set[int] = set()
        for op in self.operators:
            if (
                op.type in ("DEQUANTIZE", "DENSIFY")
                and op.inputs
                and self.readers.keys() >= set(op.outputs)
                and (op.inputs[0] in found or self.tensors[op.inputs[0]].data is not None)
            ):
                found.update(set(op.outputs) - set(self.outputs))
        return found

    @property
    def input_tensors(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.inputs]

    @property
    def output_tensors(self) -> list[Tensor]:
        return [self.tensors[index] for index in self.outputs]

    def operands(self, op: Operator) -> list[Tensor | None]:
        return [None if index == OMITTED else self.tensors[index] for index in op.inputs]

    def results(self, op: Operator) -> list[Tensor]:
        return [self.tensors[index] for index in op.outputs]


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: Mapping[str, int]
    """The signature's name for each input, and its tensor."""
    outputs: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Graph:
    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...] = ()
    metadata: Mapping[str, Bytes] = field(default_factory=dict)
    description: str = ""
    unnamed_metadata: tuple[Bytes, ...] = ()
    """The buffers that the schema's deprecated `metadata_buffer` lists."""
    attached_files: Mapping[str, bytes] = field(default_factory=dict)
    """Labels and vocabularies, in a zip at the end of the file."""
    path: Path | None = field(default=None, init=False)
    """The file that holds exactly this graph. A derived graph has none."""

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    def entry_index(self, signature: str | None) -> int:
        """The subgraph that a signature runs; None stands for the main one."""
        if signature is None:
            return 0
        if signature not in self._entries:
            raise InputError(f"{self.path or 'the model'}: has no signature {signature!r}")
        return self._entries[signature]

    @cached_property
    def _entries(self) -> dict[str, int]:
        return {each.key: each.subgraph for each in reversed(self.signatures)}

    def entry(self, signature: str | None) -> Subgraph:
        return self.subgraphs[self.entry_index(signature)]

    def all_operators(self) -> Iterator[Operator]:
        return (op for subgraph in self.subgraphs for op in subgraph.operators)

    @cached_property
    def is_stateful(self) -> bool:
        """Whether one invocation can change the next one's result."""
        return any(t.is_variable or t.type == "resource" for sub in self.subgraphs for t in sub.tensors)
