"""Flat rules: how far an element may lie from its expected value, by the tensor's type alone."""

from typing import NamedTuple

from comparator.settings import RULES, Settings
from generators.errors import InputError

FLOAT32_EPSILON = 2.0**-23


class Tolerance(NamedTuple):
    """An element may be off by `absolute + relative * |expected| + of_rms * (the root mean square)`."""

    absolute: float = 0.0
    relative: float = 0.0
    of_rms: float = 0.0
    either: bool = False
    """As in nnfw: by `absolute`, or else by `relative` times the larger of the two values."""


EXACTLY = Tolerance()
_ONE_STEP = Tolerance(absolute=1)
_CTS_FLOAT32 = Tolerance(1e-5, 5 * FLOAT32_EPSILON)
_CTS_FLOAT16 = Tolerance(5 * 2.0**-10, 5 * 2.0**-10)


class Rule(NamedTuple):
    name: str
    float32: Tolerance = EXACTLY
    short_float: Tolerance = EXACTLY
    long_float: Tolerance = EXACTLY
    """For float64 and the complex types."""
    quantized: Tolerance = EXACTLY
    integer: Tolerance = EXACTLY

    def tolerance(self, type_name: str, quantized: bool) -> Tolerance:
        if type_name == "float32":
            return self.float32
        if type_name.startswith(("float64", "complex")):
            return self.long_float
        if "float" in type_name:
            return self.short_float
        if "int" in type_name:
            return self.quantized if quantized else self.integer
        return EXACTLY


DEFAULT = Rule("default", float32=Tolerance(relative=1e-4, of_rms=1e-4), quantized=_ONE_STEP)
EXACT = Rule("exact")


def nnapi(relaxed: bool = False) -> Rule:
    """The bounds that NNAPI's CTS sets on each element."""
    return Rule(
        "nnapi", _CTS_FLOAT16 if relaxed else _CTS_FLOAT32, _CTS_FLOAT16, _CTS_FLOAT32, _ONE_STEP, _ONE_STEP
    )


def nnfw(level: int | None = None) -> Rule:
    floats = Tolerance(1e-3, (1 if level is None else level) * FLOAT32_EPSILON, either=True)
    integers = Tolerance(absolute=level or 0)
    return Rule("nnfw" if level is None else f"nnfw (TOLERANCE={level})", *[floats] * 3, *[integers] * 2)


def flat(atol: float, rtol: float) -> Rule:
    """As in `numpy.allclose`, on stored values: `atol` counts steps in a quantised tensor."""
    return Rule(f"atol={atol:g}, rtol={rtol:g}", *[Tolerance(atol, rtol)] * 5)


def rule_for(settings: Settings, relaxed: bool = False) -> Rule:
    if settings.atol is not None or settings.rtol is not None:
        return flat(settings.atol or 0.0, settings.rtol or 0.0)
    match settings.rule:
        case None:
            return DEFAULT
        case "nnfw":
            return nnfw(settings.tolerance)
        case "nnapi":
            return nnapi(relaxed or settings.precision != "fp32")
        case "exact":
            return EXACT
    raise InputError(f"there is no rule {settings.rule!r}; the rules are {', '.join(RULES)}")
