"""Candidates with quirks, each made of LiteRT's real kernels."""

import os
import time
from dataclasses import replace

import numpy as np

from comparator.runtimes.adapters.litert import OptimisedKernels
from comparator.runtimes.contract import Model, Traits
from generators.graph.elements import dtype_of
from generators.graph.writer import serialize
from generators.operators import exact_results, stored_results
from tests.seeding.runtime import Seeded


class Healthy:
    traits = Traits()

    def load(self, model):
        self.main = model.graph.main
        self.kernels = OptimisedKernels()
        graph = self.rewritten(model.graph)
        types = [tensor.type for tensor in graph.main.output_tensors]
        self.kernels.load(Model(serialize(graph), model.input_types, types, model.folder / "inner"))

    def rewritten(self, graph):
        return graph

    def run(self, inputs):
        return [np.array(each) for each in self.kernels.run(inputs)]


class CosineForSine(Healthy):
    def rewritten(self, graph):
        def wrong(op):
            return replace(op, type="COS") if op.type == "SIN" else op

        subgraphs = (replace(each, operators=tuple(map(wrong, each.operators))) for each in graph.subgraphs)
        return replace(graph, subgraphs=tuple(subgraphs))


class OneOutputOnly(Seeded):
    def load(self, model):
        if len(model.graph.main.outputs) > 1:
            raise NotImplementedError("one output only")
        super().load(model)


class IgnoresExtraOutputs(Seeded):
    def run(self, inputs):
        return super().run(inputs)[:1]


class OutOfMemoryWhenExposed(Seeded):
    def run(self, inputs):
        if len(self.main.outputs) > 2:
            os.abort()
        return super().run(inputs)


class SpoilsExtraOutputs(Healthy):
    def run(self, inputs):
        first, *extra = super().run(inputs)
        return [first, *(np.zeros_like(each) for each in extra)]


class WrongInDeepModelsOnly(Healthy):
    """Every cut or exposed model is right, so nothing explains the difference."""

    def run(self, inputs):
        outputs = super().run(inputs)
        if len(self.main.operators) > 3 and len(outputs) > 1:
            raise NotImplementedError("one output only")
        return [outputs[0] + 1] if len(self.main.tensors) == len(self.main.operators) + 1 > 9 else outputs


class Flaky(Healthy):
    calls = 0

    def run(self, inputs):
        Flaky.calls += 1
        first, *extra = super().run(inputs)
        return [first + (Flaky.calls == 3), *extra]


class Noisy(Healthy):
    def run(self, inputs):
        return [each + np.float32(np.random.default_rng().uniform(0.1, 9)) for each in super().run(inputs)]


class FailsOnTanh(Healthy):
    def load(self, model):
        if any(op.type == "TANH" for op in model.graph.main.operators):
            {"crash": os.abort, "timeout": lambda: time.sleep(60)}.get(os.environ["FAILURE"], int)()
            raise NotImplementedError("no TANH")
        super().load(model)


class SlowOnLongModels(Healthy):
    def run(self, inputs):
        time.sleep(60 * (len(self.main.operators) > 3))
        return super().run(inputs)


class AlwaysCrashes(Healthy):
    def run(self, inputs):
        os.abort()


class FixedShapes(Healthy):
    def run(self, inputs):
        if inputs[0].shape != self.main.input_tensors[0].shape:
            raise ValueError("dimension mismatch")
        return super().run(inputs)


class FirstRowOnly(Healthy):
    def run(self, inputs):
        return [np.broadcast_to(each[:1], each.shape) for each in super().run(inputs)]


class ForgetsState(Healthy):
    def load(self, model):
        self.model = model

    def run(self, inputs):
        super().load(self.model)
        return super().run(inputs)


class ByNumpy:
    def load(self, model):
        self.main = model.graph.main

    def run(self, inputs):
        values = dict(zip(self.main.inputs, inputs, strict=True))
        for op in self.main.operators:
            operands = self.main.operands(op)
            taken = [values.get(i, t.value) for i, t in zip(op.inputs, operands, strict=True)]
            values[op.outputs[0]] = self.result(op, operands, self.main.results(op), taken)
        return [values[index] for index in self.main.outputs]


class FusesHonestly(ByNumpy):
    """Rounds only what it gives out."""

    def result(self, op, operands, results, taken):
        if op.outputs[0] in self.main.outputs:
            return stored_results(op, operands, results, taken)[0]
        return self.steps(op, operands, results, taken)

    def steps(self, op, operands, results, taken):
        parameters = results[0].quantization
        steps = exact_results(op, operands, results, taken)[0] / parameters.scale + parameters.zero_point
        return steps.clip(-128, 127)


class HandsOnUnroundedValues(FusesHonestly):
    """Rounds what it gives out, and computes on with what it had before."""

    def result(self, op, operands, results, taken):
        return self.steps(op, operands, results, taken)

    def run(self, inputs):
        return [np.rint(steps).astype(np.int8) for steps in super().run(inputs)]


class InHalfFloats(ByNumpy):
    type = "float16"

    def result(self, op, operands, results, taken):
        short = [
            x.astype(dtype_of(self.type)).astype(np.float32) if x.dtype.kind == "f" else x for x in taken
        ]
        result = (
            stored_results(op, operands, results, short)[0].astype(dtype_of(self.type)).astype(np.float32)
        )
        return result * np.float32(1.5 if results[0].name == os.environ.get("WRONG") else 1)


class InBrainFloats(InHalfFloats):
    type = "bfloat16"


class ReusesABufferTooEarly(Healthy):
    """While t0 is no output, its last reader finds it overwritten."""

    def rewritten(self, graph):
        names = {tensor.name: index for index, tensor in enumerate(graph.main.tensors)}
        first = names.get("t0")
        if first not in graph.main.producers or first in graph.main.outputs or "t2" not in names:
            return graph
        *operators, last = graph.main.operators[: graph.main.readers[first][-1] + 1]
        last = replace(last, inputs=tuple(names["t2"] if i == first else i for i in last.inputs))
        operators = (*operators, last, *graph.main.operators[len(operators) + 1 :])
        return replace(graph, subgraphs=(replace(graph.main, operators=operators),))
