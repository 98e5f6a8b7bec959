"""Runs the table's NumPy kernels on a graph's tensors."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

import numpy as np

from generators.graph.elements import FLOAT_TYPES, Array, integer_range
from generators.graph.model import Operator, Options, Quantization, Tensor
from generators.graph.options import complete
from generators.operators.calling import call, misfit, options_for
from generators.operators.description import (
    DATA_DOMAINS,
    Arithmetic,
    Domain,
    KernelError,
    OperatorInfo,
    Site,
    Undefined,
    Values,
    require,
)
from generators.operators.pieces import PIECE
from generators.operators.table import OPERATORS, describe, options_table

ACTIVATION_RANGES = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
"""The activations that an operator can fuse, and the range to which each clamps."""

_CAN_OVERFLOW = (Arithmetic.SUM, Arithmetic.DOT, Arithmetic.PRODUCT, Arithmetic.ROUNDED, Arithmetic.FUNCTION)


@np.errstate(all="ignore")
def apply_kernel(
    name: str, values: Sequence[Any], /, result_type: str = "float32", **options: Any
) -> tuple[Array, ...]:
    """The results of a builtin or a custom operator for real values, in their own precision.

    `result_type` matters only where the operands and options do not tell it, as for CAST.
    """
    arrays = [None if value is None else np.asarray(value) for value in values]
    info = describe(name)
    kernel = info.required_kernel()
    if name in OPERATORS:
        options = dict(options_for(kernel, Operator(name, (), (), complete(options_table(name), options))))
    context = {"result_type": result_type, "site": None, "obtained": None}
    try:
        return _activated(info, call(kernel, arrays, options, context), options, arrays)
    except Exception as error:
        _explain(error, name, info, arrays)


@np.errstate(all="ignore")
def compute(
    site: Site, values: Values, dtype: Any = np.float64, obtained: Sequence[Array] | None = None
) -> tuple[Array, ...]:
    """The right results for stored `values`, and after them the new value of each STATE operand.

    Floats and quantised results are real values, computed in `dtype`, neither rounded nor saturated.
    Plain integers and booleans are exact, in their own dtype. A result may be a view of an operand.
    A value may be None for a constant, which is then read as far as needed, and for state that is fresh.
    State may also be given as real values.
    Where a kernel knows several right answers, it gives the one nearest to a runtime's `obtained` results.

    Raises Undefined, with the reason, where there is no one right answer, and KernelError for a bug.
    """
    info, site, reals, options = _prepared(site, values, dtype)
    context = {"result_type": site.results[0].type, "site": site, "obtained": obtained}
    kernel = info.required_kernel()
    try:
        answers = call(kernel, reals, options, context)
        if answers and answers[0].dtype.kind == "i" and info.arithmetic in _CAN_OVERFLOW and not info.wraps:
            rough = call(kernel, _map_data(info, reals, lambda x: x.astype(np.float64)), options, context)
            _require_no_overflow(answers[0], rough[0])
        answers = _activated(info, answers, options, reals)
        tensors = [*site.results, *state_operands(site).values()]
        if len(answers) != len(tensors) and not info.operands:
            raise TypeError(f"it gave {len(answers)} results, and the operator has {len(tensors)}")
        require(len(answers) == len(tensors), "the number of results is wrong")
        return tuple([_as_result(info, *each, dtype) for each in zip(answers, tensors, strict=True)])
    except Exception as error:
        _explain(error, site.op.name, info, reals)


@np.errstate(all="ignore")
def compute_magnitudes(site: Site, values: Values, dtype: Any = np.float64) -> tuple[Array, int]:
    """For SUM and DOT operators: each element's sum of absolute terms, and how many terms one has."""
    terms = describe(site.op).terms
    if terms is None:
        raise Undefined("the operator adds no terms")
    info, site, reals, options = _prepared(site, values, dtype)
    context = {"result_type": site.results[0].type, "site": site, "obtained": None}
    kernel = info.magnitudes or info.required_kernel()
    try:
        sums = call(kernel, _map_data(info, reals, np.abs), options, context)[0]
        return sums, max(int(terms(reals, sums, site)), 1)
    except Exception as error:
        _explain(error, site.op.name, info, reals)


def state_operands(site: Site) -> dict[int, Tensor]:
    """By position, the operands that an operator updates."""
    info = describe(site.op)
    return {i: t for i, t in enumerate(site.operands) if t and info.operand(i).domain is Domain.STATE}


def store(tensor: Tensor, exact: Array) -> Array:
    """An exact result, rounded and saturated to its tensor's type. It may be the same array."""
    with np.errstate(all="ignore"):
        if tensor.quantization:
            return tensor.quantization.quantize(exact, tensor.type)
        return exact.astype(tensor.dtype, copy=False)


def exact_results(
    op: Operator,
    operands: Sequence[Tensor | None],
    results: Sequence[Tensor],
    values: Values,
    dtype: Any = np.float64,
) -> tuple[Array, ...] | None:
    """The results of `compute`, or None where there is no one right answer."""
    try:
        return compute(Site(op, operands, results), values, dtype)[: len(results)]
    except Undefined:
        return None


def summed_magnitudes(
    op: Operator,
    operands: Sequence[Tensor | None],
    results: Sequence[Tensor],
    values: Values,
    dtype: Any = np.float64,
) -> tuple[Array, int] | None:
    """`compute_magnitudes`, or None where there are none."""
    try:
        return compute_magnitudes(Site(op, operands, results), values, dtype)
    except Undefined:
        return None


def stored_results(
    op: Operator, operands: Sequence[Tensor | None], results: Sequence[Tensor], values: Values
) -> tuple[Array, ...] | None:
    """The exact results, rounded and saturated to the result tensors' types."""
    exact = exact_results(op, operands, results, values)
    return (
        None if exact is None else tuple(np.array(store(*each)) for each in zip(results, exact, strict=True))
    )


def _prepared(site: Site, values: Values, dtype: Any) -> tuple[OperatorInfo, Site, Values, Options]:
    info = describe(site.op)
    options = options_for(info.required_kernel(), site.op)
    require(site.results, "it has no result")
    if info.narrow:
        site, values = info.narrow(site, values)
    try:
        return info, site, _real_operands(info, site, values, dtype), options
    except Exception as error:
        _explain(error, site.op.name, info, ())


def _explain(error: Exception, name: str, info: OperatorInfo, values: Values) -> NoReturn:
    """Raise what a kernel's exception means: that there is no answer, or a bug."""
    if isinstance(error, Undefined):
        raise error
    if cause := misfit(info, values, error):
        raise Undefined(cause) from error
    raise KernelError(f"the NumPy kernel of {name} failed: {type(error).__name__}: {error}") from error


def _activated(
    info: OperatorInfo, answers: tuple[Array, ...], options: Options, operands: Values
) -> tuple[Array, ...]:
    activation = options.get("fused_activation_function", "NONE")
    # A recurrent cell applies its activation inside, and a user's kernel reads its own options.
    if activation == "NONE" or info.arithmetic is Arithmetic.RECURRENT or not info.operands:
        return answers
    require(activation in ACTIVATION_RANGES, f"kernels do not fuse {activation}")
    [answer] = answers
    shared = any(operand is not None and np.may_share_memory(answer, operand) for operand in operands)
    return (np.asarray(answer.clip(*ACTIVATION_RANGES[activation], out=None if shared else answer)),)


def _map_data(info: OperatorInfo, values: Values, function: Callable[[Array], Any]) -> list[Array | None]:
    return [
        np.asarray(function(value))
        if value is not None and info.operand(position).domain in DATA_DOMAINS
        else value
        for position, value in enumerate(values)
    ]


def _require_no_overflow(answer: Array, rough: Array) -> None:
    """Integers that wrapped are a multiple of the type's whole range away from the same sum in floats."""
    if rough.shape == answer.shape:
        require(
            (np.abs(rough - answer) < 2.0 ** (8 * answer.itemsize - 1)).all(), "a signed integer overflows"
        )


def _real_operands(info: OperatorInfo, site: Site, values: Values, dtype: Any) -> list[Array | None]:
    reals: list[Array | None] = []
    for position, (tensor, value) in enumerate(zip(site.operands, values, strict=True)):
        if tensor is None:
            reals.append(None)
            continue
        require(not tensor.quantization_details, "an operand's scheme of quantisation is unknown")
        domain = info.operand(position).domain
        if value is None and domain is Domain.STATE:
            reals.append(np.zeros(tensor.shape, dtype))
            continue
        if value is not None and tensor.is_variable and value.dtype.kind == "f":
            reals.append(_widened(value, dtype))
            continue
        if value is None:
            value = tensor.value if math.prod(tensor.shape) else np.empty(tensor.shape, tensor.dtype)
        if value is None:
            raise Undefined("an operand has no values")
        if value.dtype.kind == "c":
            require(
                info.arithmetic is Arithmetic.EXACT or tensor.type in info.types or not info.operands,
                "it takes no complex numbers",
            )
        if domain in DATA_DOMAINS or domain is Domain.STATE:
            quantization = _quantization(info, site, tensor, domain)
            if quantization:
                require(quantization.fits(value.shape), "an operand's scales do not fit its shape")
                value = quantization.dequantize(value, dtype)
            elif tensor.type in FLOAT_TYPES or value.dtype.kind == "c":
                value = _widened(value, dtype)
            if domain is Domain.NON_ZERO and tensor.type not in FLOAT_TYPES:
                require(value.all(), "an integer is divided by zero")
        reals.append(value)
    return reals


def _quantization(info: OperatorInfo, site: Site, tensor: Tensor, domain: Domain) -> Quantization | None:
    """How the operator reads the integers of one of its operands."""
    own = tensor.quantization
    is_recurrent = info.arithmetic is Arithmetic.RECURRENT
    if info.keeps_quantization:
        kept = site.results[0].quantization
        require(own.same_as(kept) if own else kept is None, "the operator cannot change the quantisation")
        return own
    if domain is Domain.BIAS and tensor.type not in FLOAT_TYPES and not is_recurrent:
        return _bias_quantization(info, site, tensor)
    if own is None or not info.quantized:
        return None
    if domain is Domain.WEIGHTS and site.results[0].type in FLOAT_TYPES:
        require(
            tensor.type != "uint8" or own.block_size,
            "old hybrid models keep signed weights in a uint8 tensor",
        )
    require(
        tensor.type != "int32" or info.scales_int32 or is_recurrent, "kernels ignore the scale of int32 data"
    )
    return own


def _bias_quantization(info: OperatorInfo, site: Site, bias: Tensor) -> Quantization | None:
    """Kernels add the stored bias to the stored products, whatever scale it names. Blocks share no such scale."""
    scale = np.ones(1)
    for operand, tensor in zip(info.operands, site.operands, strict=False):
        if operand.domain in (Domain.ANY, Domain.WEIGHTS):
            if tensor is None or tensor.quantization is None:
                raise Undefined("an integer bias needs quantised factors")
            if tensor.quantization.block_size:
                return bias.quantization
            scale = scale * tensor.quantization.scale
    return Quantization(scale, np.zeros(scale.size, np.int64))


@cache
def _every_float16(dtype: Any) -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(dtype)


def _looked_up(halves: Array, dtype: Any) -> Array:
    """NumPy takes three times as long to convert float16 values."""
    bits, wide = halves.reshape(-1).view(np.uint16), np.empty(halves.size, dtype)
    for part in (slice(start, start + PIECE) for start in range(0, bits.size, PIECE)):
        _every_float16(dtype).take(bits[part], out=wide[part], mode="wrap")
    return wide.reshape(halves.shape)


def _widened(value: Array, dtype: Any) -> Array:
    if value.size >= PIECE and value.dtype == np.float16:
        return _looked_up(value, dtype)
    return value.astype(np.promote_types(value.dtype, dtype) if value.itemsize > 2 else dtype, copy=False)


def _as_result(info: OperatorInfo, answer: Array, tensor: Tensor, dtype: Any) -> Array:
    kind = answer.dtype.kind
    if tensor.quantization:
        if not info.quantized and kind in "iu":
            return tensor.quantization.dequantize(answer, dtype)
        require(kind == "f", "plain integers give no quantised result")
        if info.arithmetic in (Arithmetic.ROUNDED, Arithmetic.FUNCTION):
            require(not np.isnan(answer).any(), "a quantised tensor cannot hold NaN")
        return answer
    require((kind == "c") == tensor.type.startswith("complex"), "only one side is complex")
    if tensor.type in FLOAT_TYPES or kind == "c":
        require(
            kind in "fc" or not info.quantized or not info.operands, "plain integers give no float result"
        )
        return _widened(answer, dtype) if kind in "fc" else answer.astype(dtype)
    if kind in "iu" and (answer.dtype != tensor.dtype or tensor.type == "int4") and answer.size:
        low, high = integer_range(tensor.type)
        require(low <= answer.min() and answer.max() <= high, "the result does not fit its type")
    require(kind != "f", "real values give no plain result")
    return answer.astype(tensor.dtype, copy=False)
