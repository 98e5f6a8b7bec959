"""Converts small PyTorch networks with litert-torch, and lets ai-edge-quantizer add each mode that a folder lacks.

Run it after make_keras.py, in the venv of convert_transformers.py with onnx added. Each ONNX_FOLDER holds a
model.onnx and its conversion by onnx2tf, model.tflite.

    python benchmarks/conversions/make_pytorch.py FOLDER [ONNX_FOLDER ...]
"""

import shutil
import sys
from pathlib import Path

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe
from recipes import float16_weights
from torch import nn


class Convolutional(nn.Module):
    shape = (1, 3, 16, 16)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16, momentum=1), nn.ReLU())
        self.block = nn.Sequential(
            nn.Conv2d(16, 32, 1), nn.BatchNorm2d(32, momentum=1), nn.SiLU(),
            nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.BatchNorm2d(32, momentum=1), nn.ReLU6(),
            nn.Conv2d(32, 16, 1),
        )  # fmt: skip
        self.head = nn.Sequential(
            nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 32), nn.ReLU(), nn.Linear(32, 10)
        )

    def forward(self, image):
        x = self.stem(image)
        return self.head(x + self.block(x))


class Recurrent(nn.Module):
    shape = (1, 4, 16)

    def __init__(self):
        super().__init__()
        self.first, self.gru, self.head = (
            nn.Linear(16, 32),
            nn.GRU(32, 32, batch_first=True),
            nn.Linear(32, 8),
        )

    def forward(self, steps):
        return self.head(self.gru(self.first(steps).relu())[0])


class Attention(nn.Module):
    shape = (1, 12, 32)

    def __init__(self):
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(32, 32) for _ in range(4))
        self.norms = nn.ModuleList(nn.LayerNorm(32) for _ in range(2))
        self.feed = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))
        self.head = nn.Linear(32, 8)

    def forward(self, tokens):
        x = self.norms[0](tokens)
        heads = (each(x).view(1, 12, 2, 16).transpose(1, 2) for each in self.projections[:3])
        mixed = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(1, 12, 32)
        x = tokens + self.projections[3](mixed)
        return self.head(x + self.feed(self.norms[1](x)))


def save_data(folder, shape):
    rng, shape = np.random.default_rng(0), (80, *shape)
    data = rng.random(shape, np.float32) if len(shape) == 5 else rng.standard_normal(shape, np.float32)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "calibration.npy", data[:64])
    np.save(folder / "samples.npy", data[64:])
    return torch.from_numpy(data[:, 0])


def make(network, folder):
    torch.manual_seed(0)
    model, data = network(), save_data(folder, network.shape)
    with torch.no_grad():
        for weights in model.parameters():
            weights += torch.randn_like(weights) * (0.2 if weights.ndim == 1 else weights.std())
        if network is Convolutional:
            model(data)
    example = (data[:1],)
    torch.export.save(torch.export.export(model.eval(), example), folder / "source.pt2")
    torch.onnx.export(model, example, folder / "source.onnx", dynamo=False)
    litert_torch.convert(model, example).export(str(folder / "float.tflite"))


RECIPES = {
    "float16": float16_weights,
    "hybrid": recipe.dynamic_wi8_afp32,
    "int8": recipe.static_wi8_ai8,
    "16x8": recipe.static_wi8_ai16,
    "int4": recipe.weight_only_wi4_afp32,
}


def quantise(folder):
    source = str(folder / "float.tflite")
    [(key, signature)] = Interpreter(source).get_signature_list().items()
    data = {key: [{signature["inputs"][0]: each} for each in np.load(folder / "calibration.npy")]}
    for mode, make_recipe in RECIPES.items():
        if not (path := folder / f"{mode}.tflite").exists():
            tool = quantizer.Quantizer(source, make_recipe())
            tool.quantize(tool.calibrate(data) if tool.need_calibration else None).export_model(str(path))


if __name__ == "__main__":
    root, *onnx_folders = map(Path, sys.argv[1:])
    for each in (Convolutional, Recurrent, Attention):
        make(each, root / f"pytorch_{each.__name__.lower()}")
    for given in onnx_folders:
        own = root / f"onnx_{given.name}"
        save_data(own, Interpreter(str(given / "model.tflite")).get_input_details()[0]["shape"])
        shutil.copyfile(given / "model.onnx", own / "source.onnx")
        shutil.copyfile(given / "model.tflite", own / "float.tflite")
    for each in sorted(root.glob("*/calibration.npy")):
        quantise(each.parent)
