"""Calls a row's kernel with the options that it names, and tells a missing answer from a bug in it."""

import inspect
import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from generators.graph.elements import Array
from generators.graph.model import Operator, Options
from generators.graph.options import defaults
from generators.operators.description import (
    DATA_DOMAINS,
    Kernel,
    OperatorInfo,
    Undefined,
    Values,
    require,
)
from generators.operators.table import options_table

NO_EFFECT = frozenset({
    # They repeat what the tensors' types, shapes and number say, and kernels go by the tensors.
    "in_data_type", "out_data_type", "depth_multiplier", "num_splits", "num", "values_count",
    # They choose how a kernel rounds or accumulates, which leaves the exact result as it is.
    "pot_scale_int16", "asymmetric_quantize_inputs", "quantized_bias_type",
    # They promise something of the operands, or ask for a check of it.
    "validate_indices", "indices_are_sorted", "unique_indices", "_output_quantized", "_output_types",
    "_support_output_type_float_in_quantized_op", "_output_shapes",
})  # fmt: skip
"""The options that a kernel may leave unread."""

# How NumPy says that shapes do not fit each other. It has no class for that, and any other error is a bug.
_SHAPES_DIFFER = re.compile(
    "broadcast|cannot reshape|can only specify one unknown|mismatch in its core dimension|have enough dimensions"
    "|must match exactly|same number of dimensions|must have the same shape|equal division|axes don't match"
    "|repeated axis|cannot select an axis to squeeze|can only convert an array of size 1|negative dimensions"
    "|zero-size array|of an empty sequence|to negative integer powers|array is too big"
    "|too many indices|boolean index did not match|more dimensions than allowed|^zip.. argument"
)


class _Parameters(NamedTuple):
    required: int
    most: float
    keywords: Mapping[str, bool]
    """Whether each has a default."""
    takes_all: bool


@cache
def _parameters(kernel: Kernel) -> _Parameters:
    if isinstance(kernel, np.ufunc):
        return _Parameters(kernel.nin, kernel.nin, {}, False)
    every = inspect.signature(kernel).parameters.values()
    kinds = {each.kind for each in every}
    positional = [each for each in every if each.kind <= each.POSITIONAL_OR_KEYWORD]
    is_variadic = inspect.Parameter.VAR_POSITIONAL in kinds
    return _Parameters(
        sum(each.default is each.empty for each in positional) or is_variadic,
        np.inf if is_variadic else len(positional),
        {each.name: each.default is not each.empty for each in every if each.kind is each.KEYWORD_ONLY},
        inspect.Parameter.VAR_KEYWORD in kinds,
    )


def unread_options(kernel: Kernel, options: Options) -> list[str]:
    """Those that could change the result, and that the kernel does not take."""
    takes = _parameters(kernel)
    return [] if takes.takes_all else [o for o in options if o not in takes.keywords and o not in NO_EFFECT]


@cache
def _unset_options(kernel: Kernel, builtin: str) -> tuple[Options, list[str]]:
    """Their values, and the names of those that must keep them."""
    table = options_table(builtin)
    unset = {"fused_activation_function": "NONE", **(defaults(table) if table else {})}
    return unset, [name for name in unread_options(kernel, unset) if name != "fused_activation_function"]


def options_for(kernel: Kernel, op: Operator) -> Options:
    """An operator's options. Raises Undefined if one is set that the kernel does not know."""
    require(not op.has_unknown_options, "it has options that are newer than the installed LiteRT")
    if op.custom_code is not None:
        if "custom_options" in _parameters(kernel).keywords:
            return {"custom_options": op.custom_options}
        options = op.attributes
        if options is None:
            raise Undefined("its options are not a FlexBuffers map")
        unread = unread_options(kernel, options)
    else:
        unset, ignored = _unset_options(kernel, op.type)
        options = {**unset, **op.options}
        unread = [name for name in ignored if options[name] != unset[name]]
        if len(options) > len(unset):
            unread += unread_options(kernel, {name: 0 for name in options if name not in unset})
    if unread:
        raise Undefined(f"the NumPy kernel does not know the option {', '.join(unread)}")
    return options


def call(kernel: Kernel, values: Values, options: Options, context: Options) -> tuple[Array, ...]:
    """`context` holds what a kernel may ask for beside its options."""
    takes = _parameters(kernel)
    require(takes.required <= len(values) <= takes.most, "the number of operands is wrong")
    keywords = dict(options) if takes.takes_all else {}
    for name, has_default in takes.keywords.items():
        if name in options or name in context:
            keywords[name] = options[name] if name in options else context[name]
        elif not has_default:
            raise Undefined(f"the option {name} is missing")
    answer = kernel(*values, **keywords)
    if answer is None:
        raise TypeError("it returned nothing")
    return tuple(map(np.asarray, answer)) if isinstance(answer, tuple | list) else (np.asarray(answer),)


def misfit(info: OperatorInfo, values: Values, error: Exception) -> str | None:
    """What is wrong with the operands on which a kernel has failed; None if the kernel is to blame.

    Checking only after a failure costs nothing, and lets kernels answer for more than LiteRT takes.
    """
    if isinstance(error, MemoryError):
        return "there is not enough memory for it"
    if not info.operands:
        return None
    for position, value in enumerate(values):
        operand = info.operand(position)
        if value is None:
            if info.kernel and position < _parameters(info.kernel).required:
                return f"its {operand.name} is missing"
        elif not operand.takes_rank(value.ndim):
            return f"its {operand.name} cannot have {value.ndim} dimensions"
        elif value.dtype.kind not in (_kinds(info) if operand.domain in DATA_DOMAINS else "iu"):
            return f"its {operand.name} cannot be of this type"
    if isinstance(error, ZeroDivisionError | IndexError) and any(
        v is not None and not v.size for v in values
    ):
        return "an operand is empty"
    if isinstance(error, np.exceptions.AxisError) or (
        isinstance(error, ValueError | IndexError) and _SHAPES_DIFFER.search(str(error))
    ):
        return f"its operands do not fit each other: {error}"
    return None


def _kinds(info: OperatorInfo) -> set[str]:
    """The kinds of array that a kernel gets for its data."""
    special = {"bool": "b", "string": "O", "complex64": "c", "complex128": "c", "int32": "iu", "uint32": "iu"}
    plain = {name: "iu" for name in info.types if "int" in name and not info.quantized}
    return {kind for name in info.types for kind in (special | plain).get(name, "f")}
