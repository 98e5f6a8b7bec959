"""Lowers one network to one subgraph, operation by operation."""

from collections.abc import Mapping, Sequence

import numpy as np

from generators.builder import GraphBuilder
from generators.errors import InputError
from generators.graph.elements import Array, dtype_of, encode
from generators.graph.model import Operator, Tensor
from generators.lowering.checks import check_operator
from generators.lowering.network import UNKNOWN, Lifetime, Network, Operation, SpecOperand
from generators.lowering.nnapi_call import NnapiCall, PendingOperator, integers
from generators.lowering.operations import lowering_of


class SubgraphLowering:
    def __init__(
        self, network: Network, builder: GraphBuilder, notes: dict[str, None], widen: bool, checks: bool
    ) -> None:
        self._checks = checks
        self.network = network
        self.pending: list[PendingOperator] = []
        self.dynamic: set[Tensor] = set()
        """Tensors have their true shapes while lowering needs them; these lose theirs as they are written."""
        self._builder = builder
        self.notes = notes
        self._widen = widen
        self._tensors: dict[int, Tensor] = {}

    def run(self) -> tuple[list[int], list[int]]:
        """Write the subgraph, and return the operands that became its inputs and its outputs."""
        network = self.network
        for operation in network.operations:
            if operation.options is None:
                self._lower(operation)
            else:
                self._copy(operation)
        inputs = {index: tensor for index in network.inputs if (tensor := self.tensor(index))}
        outputs = {index: self._tensors[index] for index in network.outputs if index in self._tensors}
        needed = self._drop_unread(list(outputs.values()))
        if self._is_main and not network.names_builtins:
            inputs = {index: tensor for index, tensor in inputs.items() if tensor in needed}
        self._write(list(inputs.values()), list(outputs.values()))
        return list(inputs), list(outputs)

    @property
    def _is_main(self) -> bool:
        return self._builder.index == 0

    def lower_called(self, network: Network) -> int:
        """Lower a network that this one calls, and return its subgraph's index."""
        builder = self._builder.subgraph(network.name)
        SubgraphLowering(network, builder, self.notes, self._widen, self._checks).run()
        return builder.index

    def is_read(self, index: int) -> bool:
        network = self.network
        is_checked = bool(network.operands[index].values) or not self._is_main
        return (is_checked and index in network.outputs) or any(
            index in operation.inputs for operation in network.operations
        )

    def element(self, operand: SpecOperand) -> str:
        element = operand.type.element
        return "float32" if self._widen and element == "float16" else element

    @np.errstate(over="ignore")
    def stored(self, operand: SpecOperand, values: Array) -> Array:
        """Values as the operand's tensor holds them."""
        rounded = values.astype(dtype_of(operand.type.element), copy=False)
        return rounded.astype(dtype_of(self.element(operand)), copy=False)

    def describe(self, operand: SpecOperand) -> Tensor:
        element, type = self.element(operand), operand.type
        tensor = Tensor(
            operand.name, element, type.shape or (), type.quantization, is_variable=operand.variable
        )
        if operand.lifetime is Lifetime.CONSTANT and operand.values:
            tensor.data = encode(self.stored(operand, operand.values[0]), element)
        elif operand.lifetime is Lifetime.INPUT and operand.values and UNKNOWN in tensor.shape:
            tensor.shape_signature, tensor.shape = tensor.shape, operand.values[0].shape
        return tensor

    def tensor(self, index: int) -> Tensor | None:
        operand = self.network.operands[index]
        if index not in self._tensors and not operand.omitted:
            self._bind(index, self.describe(operand))
        return self._tensors.get(index)

    def _drop_unread(self, outputs: Sequence[Tensor]) -> set[Tensor | None]:
        """Remove the operators that these outputs do not need, and return the tensors that they do."""
        needed: set[Tensor | None] = set(outputs)
        kept = []
        for each in reversed(self.pending):
            if each.is_literal or not needed.isdisjoint(each.outputs):
                needed.update(each.inputs)
                kept.append(each)
        self.pending = kept[::-1]
        return needed

    def _write(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        for tensor in self.dynamic:
            tensor.shape = (UNKNOWN,) * len(tensor.shape)
        place = self._builder.place
        self._builder.inputs = list(map(place, inputs))
        for each in self.pending:
            try:
                op = self._add(each, list(map(place, each.inputs)), list(map(place, each.outputs)))
                if self._checks:
                    check_operator(op, each.inputs, each.outputs)
            except InputError as error:
                raise InputError(f"{each.where}: {error}") from None
            op.intermediates = tuple(map(place, each.intermediates))
        self._builder.outputs = list(map(place, outputs))

    def _add(self, pending: PendingOperator, inputs: list[int], outputs: list[int]) -> Operator:
        options = pending.options
        if "custom_code" in options:
            return self._builder.custom(options["custom_code"], inputs, outputs, options["custom_options"])
        if isinstance(attributes := options.get("composite_attributes"), Mapping):
            decomposition = options.get("decomposition_subgraph_index", 0)
            return self._builder.composite(
                options.get("name", ""), inputs, outputs, decomposition, attributes
            )
        return self._builder.operator(pending.builtin, inputs, outputs, **options)

    def _bind(self, index: int, tensor: Tensor) -> None:
        self._tensors[index] = tensor
        if self.network.operands[index].dynamic:
            self.dynamic.add(tensor)
        else:
            self.dynamic.discard(tensor)

    def _copy(self, operation: Operation) -> None:
        inputs, outputs, intermediates = (
            [self.tensor(index) for index in indices]
            for indices in (operation.inputs, operation.outputs, operation.intermediates)
        )
        options = {
            key: self.lower_called(value) if isinstance(value, Network) else value
            for key, value in (operation.options or {}).items()
        }
        results, scratch = list(filter(None, outputs)), list(filter(None, intermediates))
        self.pending.append(
            PendingOperator(operation.name, inputs, results, options, operation.where, True, scratch)
        )

    def _lower(self, operation: Operation) -> None:
        lowering = lowering_of(operation.name)
        call, first_new = NnapiCall(self, operation), len(self.pending)
        try:
            if len(call) not in lowering.operand_counts:
                raise InputError(f"it takes {_counts(lowering.operand_counts)} operands, not {len(call)}")
            lowered = lowering.lower(call)
            results = [lowered] if isinstance(lowered, Tensor) else lowered
            if len(results) != len(call.outputs):
                raise InputError(f"it has {len(results)} outputs, not {len(call.outputs)}")
        except InputError as error:
            raise InputError(f"{operation.where}: {operation.name}: {error}") from None
        except (ValueError, IndexError, ZeroDivisionError) as error:
            raise InputError(
                f"{operation.where}: {operation.name}: the operands' shapes or values do not fit it ({error})"
            ) from None
        unnamed = {tensor for each in self.pending[first_new:] for tensor in each.outputs}
        for index, declared, result in zip(operation.outputs, call.results, results, strict=True):
            if result is None:
                if self.is_read(index):
                    call.note(
                        f"TFLite has nothing like {operation.name}'s scratch buffer, which is unchecked"
                    )
                continue
            # NNAPI has no tensors of rank 0, and gives one of shape [1] instead.
            if result not in unnamed or (result.shape, declared.shape) == ((), (1,)):
                result = call.apply("RESHAPE", [result, integers(declared.shape)], declared)
            unnamed.discard(result)
            result.name, result.shape = declared.name, declared.shape
            self._bind(index, result)


def _counts(counts: Sequence[int]) -> str:
    return f"at least {counts[0]}" if isinstance(counts, range) else " or ".join(map(str, counts))
