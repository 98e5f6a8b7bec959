"""Converts four transformers with their real weights, each as float, float16, dynamic int8 and blockwise int4.

It needs a venv of its own, since litert-torch holds ai-edge-litert back, and fetches the weights from the
Hugging Face Hub:

    pip install torch==2.13.0 'litert-torch==0.10.*' 'ai-edge-quantizer==0.10.*' 'transformers==5.27.*'
    pip uninstall kernels
    python benchmarks/conversions/convert_transformers.py FOLDER [--only NAME]
"""

import os
import shutil
import sys
import tempfile
import types
from argparse import ArgumentParser
from pathlib import Path

os.environ["USE_HUB_KERNELS"] = "0"

import litert_torch
import torch
import transformers
from ai_edge_litert import schema_py_generated
from ai_edge_quantizer import quantizer, recipe
from recipes import float16_weights

SENTENCE_LENGTH = 128
PREFILL_LENGTH = 32
CACHE_LENGTH = 128


class HiddenStates(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, **inputs):
        return self.model(**inputs).last_hidden_state


def convert_encoder(model, path, **inputs):
    litert_torch.convert(HiddenStates(model).eval(), sample_kwargs=inputs).export(str(path))


def minilm(path):
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    names = ("input_ids", "attention_mask", "token_type_ids")
    inputs = {name: torch.ones((1, SENTENCE_LENGTH), dtype=torch.int64) for name in names}
    convert_encoder(model, path, **inputs)


def dinov2(path):
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    convert_encoder(model, path, pixel_values=torch.zeros(1, 3, 224, 224))


def whisper(path):
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
    convert_encoder(model, path, input_features=torch.zeros(1, 80, 3000))


def smollm2(path):
    """Also keeps the .litertlm file that the model came in."""
    # The exporter imports TensorFlow for the TFLite schema alone, which LiteRT has too.
    for name in ("tensorflow", "tensorflow.lite", "tensorflow.lite.python"):
        sys.modules.setdefault(name, types.ModuleType(name))
    sys.modules["tensorflow.lite.python"].schema_py_generated = schema_py_generated
    from litert_torch.generative.export_hf.export import export

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        export(
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            folder,
            keep_temporary_files=True,
            prefill_lengths=[PREFILL_LENGTH],
            cache_length=CACHE_LENGTH,
            quantization_recipe="none",
        )
        shutil.move(Path(folder, "model.litertlm"), path.with_suffix(".litertlm"))
        shutil.move(Path(folder, "model.tflite"), path)


MODELS = {"minilm": minilm, "dinov2": dinov2, "whisper": whisper, "smollm2": smollm2}
RECIPES = {"float16": float16_weights, "int8": recipe.dynamic_wi8_afp32, "int4": recipe.dynamic_wi4b32_afp32}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=MODELS, action="append")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.only or MODELS:
        source = args.folder / f"{name}_float.tflite"
        if not source.exists():
            MODELS[name](source)
        for variant, make_recipe in RECIPES.items():
            if not (path := args.folder / f"{name}_{variant}.tflite").exists():
                quantizer.Quantizer(str(source), make_recipe()).quantize().export_model(str(path))
            print(path, flush=True)


if __name__ == "__main__":
    main()
