import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from comparator.result import Verdict
from comparator.runtimes.runner import RunFailed, Runner, runner
from generators.builder import GraphBuilder
from generators.case import Invocation
from generators.errors import InputError
from generators.graph.model import Signature


def chain(*operators):
    builder = GraphBuilder()
    tensor = builder.input("x", "float32", (3,))
    for name in operators:
        tensor = builder.apply(name, [tensor] * (2 if name == "ADD" else 1))
    return builder.build([tensor])


def test_the_gpu_says_which_device_took_how_many_operators(gpu, ramp):
    runtime = runner("litert-gpu-fp32")
    whole = runtime.run(chain("ADD", "ABS"), ramp, 60)
    assert (whole.device, whole.delegated) == (gpu, (2, 2))
    assert gpu not in ("", "GPU")
    assert runtime.run(chain("ADD", "ABS", "ZEROS_LIKE"), ramp, 60).delegated == (2, 3)
    with pytest.raises(RunFailed, match="takes none of the model's 1 operators") as raised:
        runtime.run(chain("ZEROS_LIKE"), ramp, 60)
    assert raised.value.verdict is Verdict.UNSUPPORTED


@pytest.mark.parametrize(("name", "dtype"), [("litert-gpu", np.float16), ("litert-gpu-fp32", np.float32)])
def test_the_gpu_computes_in_the_precision_that_it_states(gpu, doubling, name, dtype):
    x = np.float32([1.0001, 2.0001, 3.0001])
    runtime = runner(name)
    assert runtime.traits.precision == f"fp{np.finfo(dtype).bits}"
    np.testing.assert_array_equal(
        runtime.run(doubling, [Invocation((x,))], 60).outputs[0][0], 2 * x.astype(dtype)
    )


def test_without_a_gpu_the_message_says_how_to_get_one(doubling, ramp, monkeypatch, tmp_path):
    if sys.platform != "linux":
        pytest.skip("only Vulkan's devices can be hidden")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "none.json"))
    with pytest.raises(InputError, match=r"no usable GPU \(No adapters found\).*lavapipe"):
        Runner("litert-gpu").run(doubling, ramp, 60)


@pytest.mark.parametrize(
    "signed", [False, True], ids=["tensors of one name", "a signature that lacks an output"]
)
def test_every_input_and_output_is_reached(signed):
    builder = GraphBuilder()
    a, b = builder.input("a", "float32", (2,)), builder.input("b", "float32", (3,))
    graph = builder.build([builder.apply("NEG", [a]), builder.apply("ABS", [b])])
    if signed:
        graph = replace(
            graph, signatures=(Signature("f", 0, {"z": a, "y": b}, {"n": graph.main.outputs[0]}),)
        )
    else:
        tensors = tuple(replace(each, name="same") for each in graph.main.tensors)
        graph = replace(graph, subgraphs=(replace(graph.main, tensors=tensors),))
    inputs = np.float32([1, 2]), np.float32([-3, 4, -5])
    outputs = runner("litert-cpu").run(graph, [Invocation(inputs)], 60).outputs[0]
    assert [each.tolist() for each in outputs] == [[-1, -2], [3, 4, 5]]


def test_ml_dtypes_is_imported_only_for_a_model_that_needs_it():
    code = (
        "import sys; from comparator.runtimes.adapters.compiled_model import Cpu; Cpu(); print(*sys.modules)"
    )
    assert "ml_dtypes" not in subprocess.check_output([sys.executable, "-c", code], text=True)
    builder = GraphBuilder()
    x = builder.input("x", "float32", (2,))
    graph = builder.build([builder.apply("CAST", [x], (2,), "bfloat16")])
    [[y]] = runner("litert-cpu").run(graph, [Invocation((np.float32([1, 257]),))], 60).outputs
    assert (y.dtype.name, y.tolist()) == ("bfloat16", [1, 256])
