import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from generators.builder import GraphBuilder
from generators.graph.elements import type_name_of
from generators.graph.model import Quantization
from generators.graph.options import defaults
from generators.operators import (
    OPERATORS,
    KernelError,
    Site,
    apply_kernel,
    compute,
    exact_results,
    options_table,
    stored_results,
    summed_magnitudes,
)
from generators.operators.calling import unread_options

pytestmark = pytest.mark.filterwarnings("error")


def call(builtin, *values, result=None, scales=(), result_scale=None, **options):
    """The arguments of `exact_results`. `scales` quantises the first operands."""
    builder = GraphBuilder()
    values = [np.asarray(value) for value in values]
    quantizations = dict(enumerate(scales))
    inputs = [
        builder.input("x", type_name_of(value.dtype), value.shape, quantizations.get(place))
        for place, value in enumerate(values)
    ]
    output = builder.tensor("y", result or builder.tensors[0].type, (), result_scale)
    op = builder.operator(builtin, inputs, [output], **options)
    return op, [builder.tensors[index] for index in inputs], [builder.tensors[output]], values


def test_quantised_results_are_real_and_saturate_only_when_stored():
    half, tenth = Quantization.of(0.5, -2), Quantization.of(0.1)
    arguments = call("ADD", np.int8([0, 100]), np.int8([1, 3]), scales=[half, half], result_scale=tenth)
    assert exact_results(*arguments)[0].tolist() == [2.5, 53.5]
    assert stored_results(*arguments)[0].tolist() == [25, 127]


def test_a_bias_has_the_scale_of_the_products_whatever_it_names():
    scales = [Quantization.of(0.5), Quantization.of([1, 4]), Quantization.of(99)]
    operands = np.int8([[2]]), np.int8([[3], [3]]), np.int32([10, 10])
    [result] = exact_results(*call("FULLY_CONNECTED", *operands, scales=scales, result_scale=scales[0]))
    assert result.tolist() == [[8, 32]]


def test_floats_follow_ieee():
    [quotient] = stored_results(*call("DIV", np.float32([1, -1, 0]), np.float32([0, 0, 0])))
    np.testing.assert_array_equal(quotient, [np.inf, -np.inf, np.nan])
    assert np.isnan(exact_results(*call("REDUCE_MAX", np.float32([1, np.nan, 3]), np.int32([0])))[0])


def test_a_cast_is_open_only_where_the_float_does_not_fit():
    *site, values = call("CAST", np.float32([-np.inf, 2.9, 3e9, np.nan]), result="int32")
    assert compute(Site(*site), values, obtained=[np.int32([5, 3, 6, 7])])[0].tolist() == [5, 2, 6, 7]


def test_wide_integers_stay_exact():
    [total] = exact_results(*call("ADD", np.int64([2**63 - 2]), np.int64([1])))
    assert total.dtype == np.int64 and total.tolist() == [2**63 - 1]


@pytest.mark.parametrize(
    "arguments",
    [
        call("ADD", np.int32([2**31 - 1]), np.int32([1])),
        call("MUL", np.int64([2**40]), np.int64([2**40])),
        call("SUM", np.int32([2**30] * 4), np.int32([0])),
        call("NEG", np.int32([-(2**31)])),
        call("DIV", np.int32([-(2**31)]), np.int32([-1])),
        call("DIV", np.int32([1]), np.int32([0])),
        call("FLOOR_MOD", np.int32([1]), np.int32([0])),
        call("RIGHT_SHIFT", np.int32([1]), np.int32([32])),
        call("GATHER", np.float32([1, 2]), np.int32([2])),
        call("GATHER", np.float32([1, 2]), np.int32([-1])),
        call("CAST", np.float32([3e9]), result="int32"),
        call("CAST", np.float32([np.nan]), result="int32"),
        call("ARG_MAX", np.float32([np.nan, 1]), np.int32(0), result="int32"),
        call("ADD", np.float32([1]), np.float32([1]), fused_activation_function="TANH"),
        call("ADD", np.float32([1, 2]), np.float32([1, 2, 3])),
        call("QUANTIZE", np.float32([np.nan]), result="int8", result_scale=Quantization.of(1)),
        call(
            "RESHAPE",
            np.int8([1]),
            np.int32([1]),
            scales=[Quantization.of(1)],
            result_scale=Quantization.of(2),
        ),
        call("FULLY_CONNECTED", np.float32([[1]]), np.uint8([[200]]), scales=[None, Quantization.of(1)]),
        call("STRIDED_SLICE", np.float32([1, 2]), *np.int32([[0], [1], [1]]), offset=True, end_mask=1),
        call("STRIDED_SLICE", np.float32([1, 2]), *np.int32([[1], [2], [1]]), offset=True),
        call("RANDOM_UNIFORM", np.int32([2]), result="float32"),
    ],
    ids=lambda arguments: arguments[0].type,
)
def test_there_is_no_answer_rather_than_a_guess(arguments):
    assert exact_results(*arguments) is None


@pytest.mark.parametrize("bug", [lambda x: x + None, lambda x: x.y, lambda x: x.shape[9], lambda x: int("x")])
def test_a_bug_in_a_kernel_is_an_error_that_names_the_operator(monkeypatch, bug):
    monkeypatch.setitem(OPERATORS, "SIN", OPERATORS["SIN"]._replace(kernel=bug))
    with pytest.raises(KernelError, match="kernel of SIN failed"):
        exact_results(*call("SIN", np.float32([1])))


def test_every_option_in_the_schema_is_read_or_has_no_effect():
    for name, info in OPERATORS.items():
        if info.kernel and (table := options_table(name)):
            assert set(unread_options(info.kernel, defaults(table))) <= {"fused_activation_function"}, name


def test_an_option_that_a_kernel_does_not_know_leaves_no_answer_once_it_is_set(monkeypatch):
    monkeypatch.setitem(OPERATORS, "GELU", OPERATORS["GELU"]._replace(kernel=lambda x: x))
    assert exact_results(*call("GELU", np.float32([1])))[0] == 1
    assert exact_results(*call("GELU", np.float32([1]), approximate=True)) is None


def test_an_activation_leaves_the_operand_alone_where_the_result_is_a_view_of_it():
    x = np.float64([[[[-1]]]])
    apply_kernel("CONCATENATION", [x], fused_activation_function="RELU")
    apply_kernel(
        "MAX_POOL_2D",
        [x],
        stride_h=1,
        stride_w=1,
        filter_height=1,
        filter_width=1,
        fused_activation_function="RELU",
    )
    assert x.item() == -1


def test_magnitudes_do_not_cancel():
    sums, terms = summed_magnitudes(*call("SUB", np.float32([5]), np.float32([5])))
    assert (sums.tolist(), terms) == ([10], 2)
    operands = np.float32([[1, -1]]), np.float32([[2, 2]]), np.float32([-3])
    sums, terms = summed_magnitudes(*call("FULLY_CONNECTED", *operands, fused_activation_function="RELU6"))
    assert (sums.tolist(), terms) == ([[7]], 3)
    assert summed_magnitudes(*call("TANH", np.float32([1]))) is None


small_arrays = st.sampled_from(["float32", "int32", "int8", "bool", "complex64"]).flatmap(
    lambda type: arrays.arrays(
        type,
        arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3),
        elements=st.sampled_from([0, 1, -1, 2]).map(np.dtype(type).type),
    )
)


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(OPERATORS)), st.lists(small_arrays, min_size=1, max_size=4))
def test_any_operands_give_an_answer_or_none_and_stay_unchanged(builtin, values):
    before = [value.copy() for value in values]
    for function in (exact_results, stored_results, summed_magnitudes):
        assert isinstance(function(*call(builtin, *values)), tuple | None)
    assert all(map(np.array_equal, before, values))


def convolution_by_definition(x, filters, stride, dilation):
    """VALID padding, one output at a time."""
    reach = (filters.shape[1] - 1) * dilation + 1
    starts = [range(0, size - reach + 1, stride) for size in x.shape[1:3]]
    depth, per_group = filters.shape[3], len(filters) // (x.shape[3] // filters.shape[3])
    result = np.zeros((len(x), *map(len, starts), len(filters)))
    for image, row, column, output in np.ndindex(result.shape):
        top, left, first = starts[0][row], starts[1][column], output // per_group * depth
        window = x[image, top : top + reach : dilation, left : left + reach : dilation, first : first + depth]
        result[image, row, column, output] = (window * filters[output]).sum()
    return result


@settings(max_examples=30, derandomize=True, deadline=None)
@given(*[st.integers(1, 3)] * 4)
def test_a_convolution_is_its_definition_and_its_transpose_its_adjoint(window, stride, dilation, groups):
    rng = np.random.default_rng(0)
    x, filters = rng.normal(size=(2, 8, 7, 2 * groups)), rng.normal(size=(3 * groups, window, window, 2))
    options = {"padding": "VALID", "stride_h": stride, "stride_w": stride}
    [y] = apply_kernel(
        "CONV_2D", [x, filters], dilation_h_factor=dilation, dilation_w_factor=dilation, **options
    )
    np.testing.assert_allclose(y, convolution_by_definition(x, filters, stride, dilation), atol=1e-12)

    x, options["padding"] = x[..., :2], "SAME"
    [y] = apply_kernel("CONV_2D", [x, filters], **options)
    [back] = apply_kernel("TRANSPOSE_CONV", [x.shape, filters.transpose(3, 1, 2, 0), y], **options)
    assert (back * x).sum() == pytest.approx((y * y).sum())


@pytest.mark.parametrize("shape", [(1, 200, 100, 16), (1, 7, 4000, 16), (300, 9, 9, 16)])
def test_a_large_convolution_is_right_and_copies_few_of_its_windows(shape):
    rng = np.random.default_rng(0)
    x, filters = rng.normal(size=shape), rng.normal(size=(4, 7, 7, 16))
    tracemalloc.start()
    [y] = apply_kernel("CONV_2D", [x, filters], padding="VALID", stride_h=1, stride_w=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * x.nbytes
    np.testing.assert_allclose(
        y[:, :, -2:], convolution_by_definition(x[:, :, -8:], filters, 1, 1), atol=1e-11
    )


@pytest.mark.parametrize(
    ("dtype", "lowest", "error"), [("f8", -6, 1e-11), ("f8", -37, 1e-7), ("f4", -12, 3e-7)]
)
def test_gelu_is_relatively_exact_far_into_its_tail(dtype, lowest, error):
    x = np.random.default_rng(0).uniform(lowest, 12, 40_000).astype(dtype)
    right = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    np.testing.assert_allclose(apply_kernel("GELU", [x])[0], right, rtol=error)
    [edges] = apply_kernel("GELU", [np.array([np.inf, np.nan, -1e30, 0], dtype)])
    np.testing.assert_array_equal(edges, [np.inf, np.nan, 0, 0])


@pytest.mark.parametrize("shapes", [((2,), (2, 2)), ((2, 2), (2,))])
def test_a_product_of_a_vector_has_no_answer_and_is_no_bug_of_the_kernel(shapes):
    values = [np.ones(shape, np.float32) for shape in shapes]
    assert exact_results(*call("BATCH_MATMUL", *values, adj_x=True, adj_y=True)) is None
