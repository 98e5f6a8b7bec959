"""Builds graphs. Tensors are named by their indices."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from generators.errors import InputError
from generators.graph.elements import encode, type_name_of
from generators.graph.model import OMITTED, Graph, Operator, Options, Quantization, Subgraph, Tensor
from generators.graph.options import complete
from generators.graph.sparsity import sparsify
from generators.operators import operator_version, options_table

_TENSOR_FIELDS = [each.name for each in fields(Tensor)]


def _flexbuffer(options: Options) -> bytes:
    plain = {key: v.tolist() if isinstance(v, np.ndarray | np.generic) else v for key, v in options.items()}
    return bytes(flexbuffers.Dumps(plain))


class GraphBuilder:
    """One subgraph in the making.

    >>> builder = GraphBuilder()
    >>> x = builder.input("x", "float32", (2, 3))
    >>> y = builder.apply("ADD", [x, builder.constant(np.float32(1))], fused_activation_function="RELU")
    >>> graph = builder.build([y])
    """

    def __init__(self, name: str = "main", family: list["GraphBuilder"] | None = None) -> None:
        self.name = name
        self.tensors: list[Tensor] = []
        self.operators: list[Operator] = []
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self._family = [] if family is None else family
        self._names: set[str] = set()
        self._placed: dict[Tensor, int] = {}
        self.index = len(self._family)
        self._family.append(self)

    def subgraph(self, name: str) -> "GraphBuilder":
        """A further subgraph of the same model. Set its `outputs`, and give its `index` to IF or WHILE."""
        return GraphBuilder(name, self._family)

    def tensor(
        self,
        name: str,
        type: str,
        shape: Sequence[int],
        quantization: Quantization | None = None,
        **more: Any,
    ) -> int:
        """Add a tensor; -1 in `shape` is unknown until run time, and `more` are further fields of Tensor."""
        # Some runtimes find tensors by name.
        while not name or name in self._names:
            name = f"{name or 't'}_{len(self.tensors)}"
        self._names.add(name)
        sizes = tuple(map(int, shape))
        if -1 in sizes:
            more.setdefault("shape_signature", sizes)
            sizes = tuple(map(abs, sizes))
        self.tensors.append(Tensor(name, type, sizes, quantization, **more))
        return len(self.tensors) - 1

    def input(
        self,
        name: str,
        type: str,
        shape: Sequence[int],
        quantization: Quantization | None = None,
        **more: Any,
    ) -> int:
        self.inputs.append(self.tensor(name, type, shape, quantization, **more))
        return self.inputs[-1]

    def constant(
        self,
        values: Any,
        type: str | None = None,
        quantization: Quantization | None = None,
        name: str = "",
        sparse_block: Sequence[int] | None = None,
    ) -> int:
        """Add weights as they are stored, of their own dtype unless `type` is given.

        With `sparse_block`, such as (1, 1) or (1, 4), the blocks of that shape that are all zeros are left out.
        """
        array = np.asarray(values)
        type = type or type_name_of(array.dtype)
        kept, sparsity = sparsify(array, sparse_block) if sparse_block else (array, None)
        data = encode(kept, type)
        return self.tensor(name or "constant", type, array.shape, quantization, data=data, sparsity=sparsity)

    def place(self, tensor: Tensor | None) -> int:
        """The index of a copy of this tensor, which is added when it is first asked for. None is OMITTED."""
        if tensor is None:
            return OMITTED
        if tensor not in self._placed:
            given = {name: value for name in _TENSOR_FIELDS if (value := getattr(tensor, name)) is not None}
            self._placed[tensor] = self.tensor(**given)
        return self._placed[tensor]

    def custom(
        self, code: str, inputs: Sequence[int], outputs: Sequence[int], options: Options | bytes = b""
    ) -> Operator:
        """Add a custom operator. A mapping of options is stored as FlexBuffers, and bytes as they are."""
        data = options if isinstance(options, bytes) else _flexbuffer(options)
        op = Operator("CUSTOM", tuple(inputs), tuple(outputs), custom_code=code, custom_options=data)
        self.operators.append(op)
        return op

    def composite(
        self,
        name: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        decomposition: int,
        attributes: Options | None = None,
    ) -> Operator:
        """Add a STABLEHLO_COMPOSITE, given the index of the subgraph that computes it."""
        return self.operator(
            "STABLEHLO_COMPOSITE",
            inputs,
            outputs,
            name=name,
            decomposition_subgraph_index=decomposition,
            composite_attributes=tuple(_flexbuffer(attributes or {})),
        )

    def operator(
        self, builtin: str, inputs: Sequence[int], outputs: Sequence[int], /, **options: Any
    ) -> Operator:
        """Add a builtin, with the version that its types and options call for."""
        table = options_table(builtin)
        try:
            op = Operator(builtin, tuple(inputs), tuple(outputs), complete(table, options), table)
        except InputError as error:
            raise InputError(f"{builtin}: {error}") from None
        operands = [self.tensors[index] if index >= 0 else None for index in inputs]
        op.version = operator_version(op, operands, [self.tensors[index] for index in outputs])
        self.operators.append(op)
        return op

    def apply(
        self,
        builtin: str,
        inputs: Sequence[int],
        /,
        shape: Sequence[int] | None = None,
        type: str | None = None,
        quantization: Quantization | None = None,
        name: str = "",
        **options: Any,
    ) -> int:
        """Add a builtin and its one output, which is like the first input wherever it is not described."""
        like = self.tensors[inputs[0]]
        if quantization is None and type in (None, like.type):
            quantization = like.quantization
        if shape is None:
            shape = like.shape_signature or like.shape
        output = self.tensor(name or builtin.lower(), type or like.type, shape, quantization)
        self.operator(builtin, inputs, [output], **options)
        return output

    def build(self, outputs: Sequence[int]) -> Graph:
        self.outputs = list(outputs)
        return Graph(tuple(
            Subgraph(tuple(each.tensors), tuple(each.operators), tuple(each.inputs), tuple(each.outputs), each.name)
            for each in self._family
        ))  # fmt: skip
