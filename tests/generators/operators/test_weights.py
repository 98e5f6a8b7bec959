"""Blockwise, packed and sparse weights."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st

from generators.builder import GraphBuilder
from generators.graph.cutting import cut
from generators.graph.elements import decode, encode, integer_range
from generators.graph.model import Quantization
from generators.graph.reader import parse_model
from generators.graph.writer import serialize
from generators.operators import Site, Undefined, compute


def answer(graph, *inputs):
    """Of the last operator, after a trip through a file."""
    main = parse_model(serialize(graph)).main
    fed, op = dict(zip(main.inputs, inputs, strict=True)), main.operators[-1]
    return compute(Site.of(main, op), [fed.get(index) for index in op.inputs])[0]


def dense_layer(weights, *arguments, sparse_block=None, **options):
    builder = GraphBuilder()
    x = builder.input("x", "float32", (3, weights.shape[1]))
    operands = [x, builder.constant(weights, *arguments, sparse_block=sparse_block), -1]
    return builder.build([builder.apply("FULLY_CONNECTED", operands, (3, len(weights)), **options)])


def lookup(table, *arguments):
    builder = GraphBuilder()
    operands = [builder.input("ids", "int32", (3,)), builder.constant(table, *arguments)]
    return builder.build([builder.apply("EMBEDDING_LOOKUP", operands, (3, table.shape[1]), "float32")])


@pytest.mark.parametrize(
    ("type", "values"), [("int4", [7, -8, -1]), ("uint4", [7, 8, 15]), ("int2", [-1, 1, 0, -2, -1])]
)
def test_the_first_packed_value_is_in_the_lowest_bits(type, values):
    assert decode(np.uint8([0x87, 0x0F]), type, (len(values),)).tolist() == values
    every = np.arange(integer_range(type)[0], integer_range(type)[1] + 1)
    assert decode(encode(every, type), type, every.shape).tolist() == every.tolist()


def test_blockwise_weights_are_what_xnnpack_takes_them_for(litert):
    rng = np.random.default_rng(0)
    stored, scales = rng.integers(-8, 8, (8, 96)), 2.0 ** rng.integers(-4, 2, (8, 3))
    x = rng.normal(size=(3, 96)).astype(np.float32)
    graph = dense_layer(stored, "int4", Quantization.blockwise(scales, 32))
    right = x @ (stored * scales.repeat(32, axis=1)).T
    np.testing.assert_allclose(answer(graph, x), right, atol=1e-9)
    np.testing.assert_allclose(answer(cut(parse_model(serialize(graph)), [0]), x), right, atol=1e-9)
    np.testing.assert_allclose(litert(graph, [x], resolver="AUTO")[0], right, atol=0.02 * abs(right).max())


@pytest.mark.parametrize("type", ["uint4", "uint8", "int2"])
def test_blocks_with_zero_points_and_a_quantised_input_agree_with_litert(litert, type):
    rng, builder = np.random.default_rng(0), GraphBuilder()
    scales, zero_points = rng.uniform(0.1, 1, (8, 2)).astype(np.float32), rng.integers(0, 2, (8, 2), np.int32)
    operands = [
        builder.input("x", "int8", (3, 64), Quantization.of(0.03, 2)),
        builder.constant(
            rng.integers(0, 2, (8, 64)), type, Quantization(scales, zero_points, 0, 32, (1, 32), "int32")
        ),
        builder.constant(np.full(8, 900, np.int32), quantization=Quantization.of(0.01)),
    ]
    graph = builder.build(
        [builder.apply("FULLY_CONNECTED", operands, (3, 8), quantization=Quantization.of(0.5))]
    )
    x = rng.integers(-128, 128, (3, 64), np.int8)
    np.testing.assert_allclose(answer(graph, x) / 0.5, litert(graph, [x])[0], atol=0.501)


@pytest.mark.parametrize("type", ["int4", "int2"])
def test_a_blockwise_lookup_agrees_with_litert(litert, type):
    rng, ids = np.random.default_rng(0), np.int32([5, 0, 5])
    scales = Quantization.blockwise(rng.uniform(0.1, 1, (8, 2)), 32)
    graph = lookup(rng.integers(-2, 2, (8, 64)), type, scales)
    np.testing.assert_array_equal(answer(graph, ids), litert(graph, [ids])[0])


def test_a_lookup_converts_only_its_own_rows():
    main = lookup(np.ones((8000, 512), np.int8), "int4", Quantization.blockwise(np.ones((8000, 16)), 32)).main
    tracemalloc.start()
    [rows] = compute(Site.of(main, main.operators[0]), [np.int32([1, 7999, 3]), None])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.sum() == 3 * 512 and peak < 100_000


def test_blocks_of_several_rows_with_zero_points_survive_a_rewrite():
    blocks = Quantization(np.float32([[1, 2], [3, 4]]), np.uint8([[1, 0], [0, 2]]), 1, 2, (2, 2), "uint4")
    once = parse_model(serialize(lookup(np.full((4, 4), 3), "uint4", blocks)))
    twice = parse_model(serialize(once))
    assert len(twice.main.tensors) == len(once.main.tensors) and twice.main.tensors[1].quantization.axis == 1
    assert answer(twice, np.int32([3, 1])).tolist() == [[9, 9, 4, 4], [2, 2, 6, 6]]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=1, max_size=4))
def test_a_sparse_constant_keeps_its_values(sizes):
    shape, rng = [count * step for count, step in sizes], np.random.default_rng(0)
    values = np.float32(rng.normal(size=shape) * (rng.random(shape) < 0.2))
    values.flat[0] = 1
    builder = GraphBuilder()
    graph = builder.build(
        [builder.apply("DENSIFY", [builder.constant(values, sparse_block=[s for _, s in sizes])])]
    )
    np.testing.assert_array_equal(answer(graph), values)


@pytest.mark.parametrize("block", [(1, 1), (1, 4)])
def test_sparse_weights_agree_with_litert(litert, block):
    rng = np.random.default_rng(0)
    weights = np.float32(rng.normal(size=(5, 16)) * (rng.random((5, 16)) < 0.2))
    graph, x = dense_layer(weights, sparse_block=block), rng.normal(size=(3, 16)).astype(np.float32)
    assert graph.main.tensors[1].data.size < weights.nbytes
    np.testing.assert_allclose(answer(graph, x), x @ weights.T, atol=1e-6)
    np.testing.assert_allclose(litert(graph, [x])[0], x @ weights.T, atol=1e-5)


def test_sparse_indices_that_leave_the_tensor_give_no_values():
    tensor = dense_layer(np.float32([[0, 0, 0, 1]]), sparse_block=(1, 1)).main.tensors[1]
    assert replace(tensor, shape=(1, 3)).value is None


def with_quant_spec(**spec):
    rng = np.random.default_rng(0)
    scales = Quantization.of(rng.uniform(0.1, 1, 6))
    return dense_layer(
        rng.integers(-2, 2, (6, 96)), "int2", scales, quant_spec=tuple(flexbuffers.Dumps(spec))
    )


@pytest.mark.parametrize("dilation", [0.0, 0.5, 1.5])
@pytest.mark.parametrize("spec", ["int2_fp32_int4_e8m0_drq", "cint2_fp32_int4_e8m0_drq"])
def test_a_quant_spec_is_followed_as_litert_follows_it(litert, spec, dilation):
    x = np.random.default_rng(1).normal(size=(3, 96)).astype(np.float32)
    x[0, :32], x[1, 0], x[2, 0] = 0, 7 + dilation, -8.01
    graph = with_quant_spec(spec=spec, act_dilation=dilation)
    np.testing.assert_allclose(answer(graph, x), litert(graph, [x])[0], atol=1e-5)


@pytest.mark.parametrize("more", [{"spec": "int3"}, {"rounding": "up"}])
def test_an_unknown_quant_spec_has_no_answer(more):
    graph = with_quant_spec(**{"spec": "int2_fp32_int4_e8m0_drq", "act_dilation": 0.0, **more})
    with pytest.raises(Undefined, match="quant_spec"):
        answer(graph, np.ones((3, 96), np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_float16_weight_is_widened_exactly(dtype):
    halves = np.arange(3 * 2**16 - 2).astype(np.uint16).view(np.float16).reshape(2, -1).T
    builder = GraphBuilder()
    graph = builder.build([builder.apply("DEQUANTIZE", [builder.constant(halves)], type="float32")])
    [wide] = compute(Site.of(graph.main, graph.main.operators[0]), [halves], dtype)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(wide, halves.astype(dtype), strict=True)
