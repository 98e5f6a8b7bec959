"""Runtimes that go wrong on purpose."""

import ctypes
import os
import time
from pathlib import Path

import numpy as np


class Scripted:
    """The first element of the input says what to do. Otherwise it gives its process and count of loads."""

    version = "1.2.3"
    loads = 0
    corrupted = False

    def load(self, model):
        if self.corrupted:
            os.abort()
        self.loads += 1

    def run(self, inputs):
        match int(inputs[0].flat[0]):
            case -1:
                os.write(2, b"kernel 7 overran its buffer\n")
                ctypes.string_at(0)
            case -2:
                if marker := os.environ.get("MARKER"):
                    Path(marker).write_text(f"{os.getpid()}\n")
                ctypes.PyDLL(None).sleep(1000)
            case -3:
                raise NotImplementedError("no such kernel")
            case -4:
                raise KeyError("scale")
            case -5:
                return None
            case -6:
                self.corrupted = True
            case -7:
                raise SystemExit(4)
        print("chatter")
        return [np.array([os.getpid(), self.loads])]


class KeepsInputs(Scripted):
    kept = ()

    def run(self, inputs):
        self.kept = [*self.kept, *inputs]
        return self.kept


class DiesOnFourthRun(Scripted):
    runs = 0

    def run(self, inputs):
        self.runs += 1
        if self.runs == 4:
            os.abort()
        return super().run(inputs)


class DiesOnFourthLoad(Scripted):
    def load(self, model):
        super().load(model)
        if self.loads == 4:
            os.abort()


class DiesOnce(Scripted):
    """Like a rare race: the death does not come back."""

    def run(self, inputs):
        if (marker := Path(os.environ["MARKER"])).exists():
            marker.unlink()
            os.abort()
        return super().run(inputs)


class SlowToStart(Scripted):
    def __init__(self):
        time.sleep(1.2)


class Echo:
    def load(self, model):
        self.forms = model.path.read_bytes() == model.content, len(model.graph.main.operators)

    def run(self, inputs):
        return [*inputs, np.array(self.forms)]


class Environment:
    def load(self, model):
        pass

    def run(self, inputs):
        names = ("OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY", "BOARD", "NUM_THREADS")
        return [np.array([os.environ.get(name, "") for name in names])]
