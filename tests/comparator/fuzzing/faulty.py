"""A candidate for the fuzzer to catch."""

from dataclasses import replace

from tests.comparator.verdict.candidates import Healthy

IGNORED = {"CUMSUM": {"reverse": False}, "CONV_2D": {"fused_activation_function": "NONE"}}


class IgnoresSomeOptions(Healthy):
    def rewritten(self, graph):
        operators = tuple(
            replace(op, options={**op.options, **IGNORED.get(op.type, {})}) for op in graph.main.operators
        )
        return replace(graph, subgraphs=(replace(graph.main, operators=operators),))


class WorksInPlace(Healthy):
    """An operator of one operand overwrites it though a later one reads it, unless either tensor is the user's."""

    def rewritten(self, graph):
        main, moved, operators = graph.main, {}, []
        for op in main.operators:
            op = replace(op, inputs=tuple(moved.get(index, index) for index in op.inputs))
            operators.append(op)
            if len(op.inputs) == len(op.outputs) == 1 and op.inputs[0] in main.producers:
                x, y = (main.tensors[each[0]] for each in (op.inputs, op.outputs))
                is_alike = (x.type, x.shape) == (y.type, y.shape) and not x.quantization
                if is_alike and not {*op.inputs, *op.outputs} & set(main.outputs):
                    moved[op.inputs[0]] = op.outputs[0]
        return replace(graph, subgraphs=(replace(main, operators=tuple(operators)), *graph.subgraphs[1:]))
