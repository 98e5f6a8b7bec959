"""Verdicts on live faults of LiteRT's CompiledModel, and on healthy models that it makes hard to look into."""

import subprocess
import sys

import numpy as np
import pytest

from comparator import compare
from comparator.result import Verdict
from comparator.runtimes.runner import runner
from generators.builder import GraphBuilder
from generators.case import Invocation
from generators.graph.model import Quantization
from generators.graph.writer import write_model

GPUS = ("litert-gpu", "litert-gpu-fp32")


def drawn(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.fixture
def saved(tmp_path):
    def save(builder, *outputs):
        write_model(builder.build(outputs), tmp_path / "model.tflite")
        return tmp_path / "model.tflite"

    return save


def dense(builder, x, shape, depth):
    weights = builder.constant(drawn(shape[-1], depth))
    return builder.apply("FULLY_CONNECTED", [x, weights, builder.constant(drawn(shape[-1]))], shape)


@pytest.mark.parametrize("name", GPUS)
def test_a_broadcast_is_named_if_and_only_if_it_is_wrong(gpu, saved, name):
    """As in DINOv2, whose layer scales have one dimension more than what they multiply. LiteRT 2.4 has the fault."""
    builder, x, scales = GraphBuilder(), drawn(4, 8), drawn(1, 1, 8)
    rows = builder.apply("TANH", [builder.input("x", "float32", (4, 8))])
    scaled = builder.apply("MUL", [rows, builder.constant(scales)], (1, 4, 8))
    [[obtained]] = runner(name).run(builder.build([scaled]), [Invocation((x,))], 60).outputs
    is_right = np.allclose(obtained, np.tanh(x) * scales, atol=0.01)
    result = compare(saved(builder, scaled), candidate=name)
    assert result.verdict.passed == is_right
    assert [each.operators for each in result.culprits] == ([] if is_right else [[1]])


def test_a_wrong_operator_is_named_and_reduced_to_a_bug_report(gpu, saved, tmp_path):
    """As in micro_speech, whose last layer has to flatten its input."""
    builder = GraphBuilder()
    image = builder.apply("TANH", [builder.input("x", "float32", (1, 2, 4))])
    model = saved(builder, builder.apply("ABS", [dense(builder, image, (1, 3), 8)]))
    for name in GPUS:
        result = compare(model, candidate=name)
        assert (result.verdict, result.culprit.operators) == (Verdict.FAULT, [1])
    command = [sys.executable, "-m", "comparator", "reduce", model, "--candidate", "litert-gpu-fp32"]
    subprocess.run([*command, "--seconds", "0.5", "-o", tmp_path / "bug"], check=True)
    report = (tmp_path / "bug" / "report.txt").read_text()
    assert "FULLY_CONNECTED" in report
    assert "TANH" not in report


def test_an_operator_that_spoils_the_whole_run_is_named_alone(gpu, saved):
    """The shader of this ADD does not compile, and the GPU then drops every operator's commands."""
    builder = GraphBuilder()
    x, i, j = map(builder.input, "xij", ("float32", "int32", "int32"), [(1, 8)] * 3)
    innocent = builder.apply("MUL", [builder.apply("TANH", [x]), x])
    total = builder.apply("ADD", [i, j], fused_activation_function="RELU")
    y = builder.apply("ADD", [innocent, builder.apply("CAST", [total], (1, 8), "float32")])
    result = compare(saved(builder, y), candidate="litert-gpu-fp32")
    assert (result.verdict, [each.operators for each in result.culprits]) == (Verdict.FAULT, [[2]])


def test_an_operator_that_is_left_to_the_cpu_may_read_another_rounding_than_its_copy_shows(
    gpu, saved, tmp_path
):
    """The first product is 41.506 steps. The GPU does not take the second, which has a scalar."""
    builder, q = GraphBuilder(), Quantization.of
    x, y = (
        builder.input("x", "int8", (1,), q(1 / 256, -128)),
        builder.input("y", "int8", (), q(0.04437848, -128)),
    )
    factor = builder.constant(np.int8([83]), None, q(0.00679861, 19))
    first = builder.apply("MUL", [x, factor], quantization=q(0.00352164, 28))
    model = saved(builder, builder.apply("MUL", [first, y], quantization=q(0.01096626, 28)))
    np.savez(tmp_path / "inputs.npz", x=np.int8([-42]), y=np.int8(-40))
    result = compare(model, candidate="litert-gpu", input=tmp_path / "inputs.npz")
    assert (result.verdict.passed, result.delegated, result.coverage.unchecked) == (True, (1, 2), 0)


def test_a_death_is_narrowed_to_its_composite(gpu, saved):
    builder = GraphBuilder()
    inner = builder.subgraph("norm")
    x, gain = inner.input("x", "float32", (1, 8, 64)), inner.input("gain", "float32", (64,))
    axis = inner.constant(np.int32([2]))
    mean = inner.apply("MEAN", [inner.apply("MUL", [x, x]), axis], (1, 8, 1), keep_dims=True)
    scale = inner.apply("RSQRT", [inner.apply("ADD", [mean, inner.constant(np.float32(1e-6))])])
    inner.outputs = [inner.apply("MUL", [inner.apply("MUL", [x, scale]), gain])]
    operands = [
        builder.apply("TANH", [builder.input("x", "float32", (1, 8, 64))]),
        builder.constant(drawn(64)),
    ]
    y = builder.tensor("y", "float32", (1, 8, 64))
    builder.composite("odml.rms_norm", operands, [y], inner.index, {"epsilon": 1e-6})
    result = compare(saved(builder, y), candidate="litert-gpu-fp32")
    assert result.verdict is Verdict.CRASH
    assert "odml.rms_norm" in result.message


def test_zeros_in_an_exposed_tensor_are_no_fault_of_the_users_model(gpu, saved):
    builder = GraphBuilder()
    x = builder.input("x", "float32", (1, 6, 6, 4))
    weights = [builder.constant(drawn(1, 3, 3, 4)), builder.constant(drawn(4))]
    filtered = builder.apply(
        "DEPTHWISE_CONV_2D",
        [x, *weights],
        (1, 6, 6, 4),
        padding="SAME",
        depth_multiplier=1,
        stride_h=1,
        stride_w=1,
    )
    model = saved(builder, builder.apply("ADD", [filtered, builder.constant(drawn(4))]))
    assert compare(model, candidate="litert-gpu-fp32").verdict.passed


def test_every_operator_of_a_model_with_an_open_batch_is_checked_in_float16(gpu, saved):
    builder = GraphBuilder()
    hidden = dense(builder, builder.input("x", "float32", (-1, 8)), (-1, 8), 8)
    result = compare(saved(builder, dense(builder, hidden, (-1, 4), 8)), candidate="litert-gpu")
    assert (result.verdict, result.coverage.unchecked) == (Verdict.DRIFT, 0)


def test_a_scalar_output_that_is_never_written_is_named(saved, tmp_path):
    builder = GraphBuilder()
    shape, x = builder.input("shape", "int32", (0,)), builder.input("x", "int32", (1,))
    model = saved(builder, builder.apply("RESHAPE", [x, shape], ()))
    np.savez(tmp_path / "inputs.npz", shape=np.int32([]), x=np.int32([20]))
    result = compare(model, candidate="litert-cpu", input=tmp_path / "inputs.npz")
    assert (result.verdict, result.culprit.operators) == (Verdict.FAULT, [0])
