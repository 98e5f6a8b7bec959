"""Runtimes for models of unary operators side by side. Each adds a letter to the file $TRAFFIC for a load or run."""

import os
import time

import numpy as np

from comparator.runtimes.contract import Traits

KERNELS = {"ABS": np.abs, "NEG": np.negative, "FLOOR": np.floor}


class Healthy:
    def load(self, model):
        self.count("L")
        self.main = model.graph.main

    def run(self, inputs):
        self.count("R")
        values = dict(zip(self.main.inputs, inputs, strict=True))
        for op in self.main.operators:
            values[op.outputs[0]] = self.compute(op.type, values[op.inputs[0]])
        return [values[index] for index in self.main.outputs]

    def compute(self, builtin, x):
        return KERNELS[builtin](x)

    def count(self, letter):
        with open(os.environ.get("TRAFFIC", os.devnull), "a") as log:
            log.write(letter)


class Troubled(Healthy):
    """Refuses FLOOR, dies of 13 elements, and is wrong on 7."""

    def load(self, model):
        super().load(model)
        if any(op.type == "FLOOR" for op in self.main.operators):
            raise NotImplementedError("no FLOOR")

    def compute(self, builtin, x):
        if x.size == 13:
            os.abort()
        return super().compute(builtin, x) + (x.size == 7)


class Hangs(Healthy):
    """On more than 20 elements of ABS."""

    def compute(self, builtin, x):
        if builtin == "ABS" and x.size > 20:
            self.count("H")
            time.sleep(100)
        return super().compute(builtin, x)


class HalfPrecision(Healthy):
    def compute(self, builtin, x):
        return super().compute(builtin, x).astype(np.float16).astype(np.float32)


class FewOutputs(Healthy):
    def load(self, model):
        super().load(model)
        if len(self.main.outputs) > 8:
            raise NotImplementedError("at most 8 outputs")


class Accelerator(Healthy):
    """Leaves FLOOR to the CPU."""

    traits = Traits(must_delegate=True)

    def load(self, model):
        super().load(model)
        self.delegated = sum(op.type != "FLOOR" for op in self.main.operators), len(self.main.operators)
        if not self.delegated[0]:
            raise NotImplementedError("it took no operator")
