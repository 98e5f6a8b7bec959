"""Times the table of layers for MiniLM, float against int8, beside ai-edge-quantizer's `validate`.

    python -m benchmarks.conversions.table_speed FOLDER PYTHON [--samples 100]

FOLDER holds what convert_transformers.py wrote, and PYTHON is the interpreter of its venv. Both are whole
commands, on the same samples. Ours also judges the candidate's operators.
"""

import os
import subprocess
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import COMMAND

VALIDATE = Path(__file__).with_name("peer_validate.py")


def measured(*words):
    """The seconds, the processor's seconds and the largest memory in MiB of a command and its workers."""
    start, peak, cpu = time.perf_counter(), 0, {}
    with subprocess.Popen(
        list(map(os.fspath, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            try:
                family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                peak = max(peak, sum((memory := each.memory_info()).rss - memory.shared for each in family))
            except psutil.Error:
                pass
            time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"{words} exited {process.returncode}")
    return time.perf_counter() - start, sum(cpu.values()), peak / 2**20


def save_sentences(path, count):
    """Random words between [CLS] and [SEP], padded to 128 tokens."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(16, 129, count)
    mask = (np.arange(128) < lengths[:, None]).astype(np.int32)
    ids = rng.integers(2000, 20000, mask.shape, np.int32) * mask
    ids[:, 0], ids[np.arange(count), lengths - 1] = 101, 102
    np.savez(path, input_ids=ids, attention_mask=mask, token_type_ids=0 * mask)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python", type=Path)
    parser.add_argument("--samples", type=int, nargs="+", default=[100])
    args = parser.parse_args()
    source, model = (args.folder / f"minilm_{name}.tflite" for name in ("float", "int8"))
    for count in args.samples:
        with tempfile.TemporaryDirectory() as scratch:
            save_sentences(data := Path(scratch, "sentences.npz"), count)
            ours = measured(
                COMMAND, model, "--source", source, "--dataset", data, "--json", Path(scratch, "out.json")
            )
            theirs = measured(args.python, VALIDATE, "--table", source, model, data)
        for name, (seconds, cpu, memory) in {"tflite_comparator": ours, "validate": theirs}.items():
            figures = f"{seconds:7.1f} s {seconds / ours[0]:5.1f}x {cpu:7.1f} CPU s {memory:6.0f} MiB"
            print(f"{count} samples, {name:<18}{figures}")


if __name__ == "__main__":
    main()
