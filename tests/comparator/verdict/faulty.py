"""Candidates that are each wrong in one way, or honest in an unusual one."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from comparator.runtimes.contract import Traits
from comparator.runtimes.failure import adapter_limit
from generators.builder import GraphBuilder
from generators.graph.model import Quantization
from generators.operators import exact_results, stored_results
from tests.comparator.verdict.candidates import ByNumpy, Healthy


def dense_then_logistic(type):
    rng, builder = np.random.default_rng(0), GraphBuilder()
    x, w, y, z = (
        Quantization.of(*each) if type == "int8" else None
        for each in ((0.03,), (0.003,), (0.0513,), (1 / 256, -128))
    )
    weights = (
        rng.integers(-127, 128, (64, 16)).astype(np.int8)
        if w
        else rng.standard_normal((64, 16), np.float32) / 4
    )
    operands = [builder.input("x", type, (8, 16), x), builder.constant(weights, None, w), -1]
    dense = builder.apply("FULLY_CONNECTED", operands, (8, 64), quantization=y)
    return builder.build([builder.apply("LOGISTIC", [dense], quantization=z)])


class Exact(ByNumpy):
    def run(self, inputs):
        values = dict(zip(self.main.inputs, inputs, strict=True))
        for op in self.main.operators:
            taken = [values.get(i) for i in op.inputs]
            values[op.outputs[0]] = self.result(op, self.main.operands(op), self.main.results(op), taken)
        return [values[index] for index in self.main.outputs]

    def result(self, op, operands, results, taken):
        return self.spoiled(op, stored_results(op, operands, results, taken)[0])

    def spoiled(self, op, values):
        return values


class InFloat16(Exact):
    def spoiled(self, op, values):
        with np.errstate(over="ignore"):
            return values.astype(np.float16).astype(values.dtype)


class HiddenInFloat16(Exact):
    def spoiled(self, op, values):
        return values if op.outputs[0] in self.main.outputs else values.astype(np.float16).astype(np.float32)


class HiddenInFloat16AndNegated(HiddenInFloat16):
    def spoiled(self, op, values):
        is_struck = op is self.main.operators[1] and op.outputs[0] not in self.main.outputs
        return super().spoiled(op, -values if is_struck else values)


class CoarseLogistic(Exact):
    def spoiled(self, op, values):
        return values // 8 * 8 + 4 if op.type == "LOGISTIC" else values


class CoarseLogisticAndDeadUnit(CoarseLogistic):
    def spoiled(self, op, values):
        return (
            values * (np.arange(64) != 5).astype(np.int8)
            if op.type == "FULLY_CONNECTED"
            else super().spoiled(op, values)
        )


def _steps(op, operands, results, taken):
    parameters = results[0].quantization
    return (exact_results(op, operands, results, taken)[0] / parameters.scale + parameters.zero_point).clip(
        -128, 127
    )


class RoundsDown(Exact):
    def result(self, *operator):
        return np.floor(_steps(*operator)).astype(np.int8)


class ReadsUnrounded(Exact):
    offset = 0

    def result(self, op, operands, results, taken):
        return _steps(
            op, operands, results, [each + self.offset * (each.dtype.kind == "f") for each in taken]
        )

    def run(self, inputs):
        return [np.rint(steps).astype(np.int8) for steps in super().run(inputs)]


class ReadsTwoStepsOff(ReadsUnrounded):
    offset = 2


class FirstOutputForEver(Healthy):
    def load(self, model):
        super().load(model)
        self.first = None

    def run(self, inputs):
        self.first = self.first or super().run(inputs)
        return self.first


class NeverClearsAccumulators(FirstOutputForEver):
    def run(self, inputs):
        outputs = Healthy.run(self, inputs)
        self.first = [a + b for a, b in zip(outputs, self.first, strict=True)] if self.first else outputs
        return self.first


class WrongOnceResized(FirstOutputForEver):
    def run(self, inputs):
        self.first = self.first or [each.shape for each in inputs]
        return [each + (self.first != [x.shape for x in inputs]) for each in Healthy.run(self, inputs)]


class WrongOnTheFirstRun(FirstOutputForEver):
    def run(self, inputs):
        is_first, self.first = not self.first, True
        return [each + is_first for each in Healthy.run(self, inputs)]


class RefusesASecondRun(FirstOutputForEver):
    def run(self, inputs):
        if self.first:
            raise NotImplementedError("the queue is full")
        return super().run(inputs)


class AbortsEveryFourthRun(Healthy):
    period, runs = 4, 0

    def run(self, inputs):
        type(self).runs += 1
        if self.runs % self.period == 0:
            os.abort()
        return super().run(inputs)


class AbortsEverySeventhRun(AbortsEveryFourthRun):
    period, runs = 7, 0


class TakesASecond(Healthy):
    def run(self, inputs):
        time.sleep(1)
        return super().run(inputs)


class FailsInOneRun(Healthy):
    """FAILS says how, in which run after a load, and which file tells that it has."""

    def load(self, model):
        super().load(model)
        self.runs = 0

    def run(self, inputs):
        self.runs += 1
        how, run, marker = os.environ["FAILS"].split(" ", 2)
        if self.runs == int(run) and not os.path.exists(marker):
            Path(marker).touch()
            {"abort": os.abort, "hang": lambda: time.sleep(60)}.get(how, int)()
            raise {"raise": KeyError("scale"), "limit": adapter_limit("too large")}.get(
                how, NotImplementedError
            )
        return super().run(inputs)


class FailsOnce(Healthy):
    def run(self, inputs):
        if not (mark := Path(os.environ["HAS_DIED"])).exists():
            mark.touch()
            raise RuntimeError("a rare failure")
        return super().run(inputs)


class RaisesWhenResized(Healthy):
    error = IndexError

    def run(self, inputs):
        if inputs[0].shape != self.main.input_tensors[0].shape:
            raise self.error("dimension mismatch")
        return super().run(inputs)


class RefusesWhenResized(RaisesWhenResized):
    error = NotImplementedError


class DeclaresFixedShapes(RaisesWhenResized):
    traits = Traits(fixed_shapes=True)


class WrongWithTwoThreads(Healthy):
    def run(self, inputs):
        return [each + (os.environ.get("NUM_THREADS") == "2") for each in super().run(inputs)]


class EightOutputsAtMost(Healthy):
    def load(self, model):
        if len(model.graph.main.outputs) > 8:
            raise NotImplementedError("too many outputs")
        super().load(model)


class SpoilsTheLastOutput(Healthy):
    """Only in the user's model, which has two."""

    def run(self, inputs):
        outputs = super().run(inputs)
        return [outputs[0], outputs[1] + 1000] if len(outputs) == 2 else outputs


class SpoilsDraws(Healthy):
    def run(self, inputs):
        spoil = {
            "nan": lambda x: x * np.nan,
            "zeros": np.zeros_like,
            "halved": lambda x: (x / 2).astype(x.dtype),
            "shifted": lambda x: x + 1,
        }[os.environ["SPOIL"]]
        drawn = {
            op.outputs[0] for op in self.main.operators if "RANDOM" in op.type or op.type == "MULTINOMIAL"
        }
        return [
            spoil(x) if i in drawn else x for i, x in zip(self.main.outputs, super().run(inputs), strict=True)
        ]


class WrongKernelForComposites(Healthy):
    """Its own kernel computes COS where the decomposition has SIN."""

    def rewritten(self, graph):
        called = [
            replace(
                each,
                operators=tuple(replace(op, type="COS") if op.type == "SIN" else op for op in each.operators),
            )
            for each in graph.subgraphs[1:]
        ]
        return replace(graph, subgraphs=(graph.main, *called))


class HasAnUnknownOperator(Exact):
    def result(self, op, operands, results, taken):
        return taken[0] * 2 if op.type == "CUSTOM" else super().result(op, operands, results, taken)


class HasAnUnknownOperatorAndAWrongSine(HasAnUnknownOperator):
    def spoiled(self, op, values):
        return values + np.float32(op.type == "SIN")


class CrashesOnSine(Healthy):
    def load(self, model):
        if any(op.type == "SIN" for op in model.graph.all_operators()):
            os.abort()
        super().load(model)
