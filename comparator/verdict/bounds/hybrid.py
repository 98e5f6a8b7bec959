"""Bounds for hybrid operators: float activations, and quantised weights.

A kernel may quantise its input as it runs. Once its scheme is recognised, the bound is a float kernel's.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from comparator.verdict.bounds.formats import roundoff
from comparator.verdict.bounds.hybrid_layers import LAYERS, HybridLayer, HybridWeights, input_position
from comparator.verdict.bounds.hybrid_schemes import BLOCK_SIZE, SCHEMES, Scheme, round_to_steps
from generators.graph.elements import FLOAT_TYPES, Array
from generators.operators import Site, Undefined
from generators.operators.evaluation import ACTIVATION_RANGES

UNKNOWN_SCHEME = "unknown scheme"
DEVIATIONS = 7
"""Of the error that independent roundings of the inputs leave in one element."""
CLOSE = 1 / 16
"""In those deviations. Another scheme's elements come this close by chance, one time in twenty."""
CLOSE_SHARE = 1 / 2
"""With this share of close elements a kernel follows the scheme, and its other elements are wrong."""
GAIN_DEVIATIONS = 10
"""More than for an element, since the deviation of a gain is estimated from a few simulated schemes."""
_SIMULATED_SCHEMES = 32
_COARSEST = Scheme("tensor")


class _Kernel(NamedTuple):
    """One way to compute a hybrid operator."""

    scheme: Scheme
    short_scales: bool = False

    @property
    def name(self) -> str:
        return self.scheme.name + ", bfloat16 scales" * self.short_scales


class _Slab(NamedTuple):
    channels: slice
    expected: Array
    bound: Array

    def fits(self, obtained: Array) -> bool:
        seen = obtained[..., self.channels]
        return seen.shape == self.expected.shape and bool((np.abs(seen - self.expected) <= self.bound).all())

    def distance(self, obtained: Array) -> float:
        """The mean of the errors' roots, which a few wrong elements do not dominate."""
        seen = obtained[..., self.channels]
        if seen.shape != self.expected.shape or not np.isfinite(seen).any():
            return math.inf
        return float(np.sqrt(np.abs(seen - self.expected)).mean(where=np.isfinite(seen)))


def is_hybrid(site: Site) -> bool:
    """Whether it is a dot product of a float input and quantised weights, with no scheme prescribed."""
    weights = site.operand(1)
    return (
        site.op.type in LAYERS
        and site.type(input_position(site)) in FLOAT_TYPES
        and bool(weights and weights.quantization)
        and not site.option("quant_spec")
    )


@np.errstate(all="ignore")
def hybrid_expectation(
    site: Site,
    values: Sequence[Array | None],
    obtained: Array | None,
    working: str,
    preferred: str | None,
    weights: HybridWeights | None = None,
) -> tuple[str, Array, Array] | None:
    """The name, the real result and the bound of the scheme that fits `obtained`, or else of the nearest one.

    `preferred` is tried first. No scheme can be followed without `obtained`, or if the input is a float64
    estimate of a hidden tensor; the bound then allows any rounding to the preferred scheme's steps. The
    weights' value may be None, and is then read in slabs, or taken from `weights`. None if there is no one
    right answer.
    """
    x = values[input_position(site)]
    if x is None or not x.size or not np.isfinite(x).all() or not _is_defined(site):
        return None
    try:
        layer = LAYERS[site.op.type](site, values, weights or HybridWeights(site, values[1]), working)
        if obtained is None or x.dtype == np.float64:
            scheme = next((each for each in SCHEMES if (preferred or "").startswith(each.name)), _COARSEST)
            name, slabs = preferred or UNKNOWN_SCHEME, list(_any_rounding(layer, scheme))
        else:
            name, slabs = _best_fit(
                layer, _kernels(site, layer, working, preferred), layer.as_computed(obtained)
            )
    except Undefined:
        return None
    expected, bound = _joined(slabs)
    return name, layer.as_result(expected), layer.as_result(bound)


def _is_defined(site: Site) -> bool:
    """Old hybrid models keep signed weights in a uint8 tensor."""
    return (
        site.type(1) != "uint8"
        and 0 not in site.shape(1)
        and site.option("weights_format") in (None, "DEFAULT")
        and site.option("fused_activation_function") in (None, "NONE", *ACTIVATION_RANGES)
    )


def _kernels(site: Site, layer: HybridLayer, working: str, preferred: str | None) -> list[_Kernel]:
    """The likeliest first. Most schemes fit within a 16-bit bound, and GPUs leave the input as it is."""
    usual_group = None if working != "float32" else "batch" if site.option("padding") else "row"
    scales = (False, True) if layer.weights.has_long_block_scales else (False,)
    kernels = [_Kernel(scheme, short) for scheme in SCHEMES for short in scales]
    return sorted(kernels, key=lambda kernel: (kernel.name != preferred, kernel.scheme.group != usual_group))


def _best_fit(layer: HybridLayer, kernels: Sequence[_Kernel], obtained: Array) -> tuple[str, list[_Slab]]:
    distances = []
    for kernel in kernels:
        slabs = []
        for slab in _slabs(layer, kernel):
            slabs.append(slab)
            if not slab.fits(obtained):
                break
        else:
            return kernel.name, slabs
        distances.append(slabs[0].distance(obtained))
    nearest = kernels[int(np.argmin(distances))]
    loose = list(_any_rounding(layer, _COARSEST))
    if (
        all(slab.fits(obtained) for slab in loose)
        and not any(_mostly_follows(layer, kernel, obtained) for kernel in kernels)
        and _has_no_gain(layer, obtained)
    ):
        return UNKNOWN_SCHEME, loose
    return nearest.name, list(_slabs(layer, nearest))


def _joined(slabs: Sequence[_Slab]) -> tuple[Array, Array]:
    if len(slabs) == 1:
        return slabs[0].expected, slabs[0].bound
    return np.concatenate([s.expected for s in slabs], -1), np.concatenate([s.bound for s in slabs], -1)


def _slabs(layer: HybridLayer, kernel: _Kernel) -> Iterator[_Slab]:
    steps = kernel.scheme.steps(layer.x)
    x, slack = round_to_steps(layer.x, steps)
    if not kernel.scheme.is_symmetric and not steps.all():
        # XNNPACK gives a row of zeros a scale of 1. Its zero point's share of the sum, added up block by block,
        # cancels only to rounding.
        blocks = math.ceil(x.shape[-1] / BLOCK_SIZE)
        slack = slack + (steps == 0) * np.float32(128 * math.sqrt(blocks) * roundoff("float32"))
    for channels in layer.slabs():
        weights = layer.weights.of(channels, kernel.short_scales)
        product = layer.product(x, weights)
        bound = layer.float_bound(x, weights, channels, product)
        bound += layer.reach(slack, weights)
        product += layer.bias(channels)
        yield _Slab(channels, layer.activate(product), bound)


def _deviation(layer: HybridLayer, steps: Array, weights: Array) -> Array:
    """Of each element, if every input but a zero errs evenly within its step."""
    return np.asarray(np.sqrt(layer.product(np.square(steps * (layer.x != 0)), weights * weights) / 12))


def _any_rounding(layer: HybridLayer, scheme: Scheme) -> Iterator[_Slab]:
    """Bounds for any rounding to steps no larger than the scheme's."""
    steps = scheme.steps(layer.x)
    half_steps = steps * (layer.x != 0) / 2
    for channels in layer.slabs():
        weights = layer.weights.of(channels)
        product = layer.product(layer.x, weights)
        # Equal inputs err alike, so their errors add up.
        likely = DEVIATIONS * _deviation(layer, steps, weights) + np.abs(layer.product(half_steps, weights))
        bound = layer.float_bound(layer.x, weights, channels, product)
        bound += np.minimum(likely, layer.reach(half_steps, weights))
        if layer.weights.has_long_block_scales:
            bound += np.abs(layer.product(layer.x, layer.weights.of(channels, short_scales=True)) - product)
        yield _Slab(channels, layer.activate(product + layer.bias(channels)), bound)


def _mostly_follows(layer: HybridLayer, kernel: _Kernel, obtained: Array) -> bool:
    """Whether most elements are far nearer to this kernel's than chance allows, apart from a common gain.

    Such a kernel is recognised and wrong, however small its error is beside the rounding of its input.
    """
    x, slack = round_to_steps(layer.x, kernel.scheme.steps(layer.x))
    channels = next(layer.slabs())
    weights = layer.weights.of(channels, kernel.short_scales)
    product, deviation = layer.product(x, weights), _deviation(layer, Scheme("row").steps(layer.x), weights)
    telling = layer.is_unclamped(obtained[..., channels]) & (product != 0)
    if not telling.any():
        return False
    seen = (obtained[..., channels] - layer.bias(channels))[telling]
    allowed = (CLOSE * deviation + layer.reach(slack, weights))[telling]
    gains = (1, np.median(seen / product[telling]))
    return any((np.abs(seen - gain * product[telling]) <= allowed).mean() >= CLOSE_SHARE for gain in gains)


def _has_no_gain(layer: HybridLayer, obtained: Array) -> bool:
    """Whether the errors follow the result, one channel or one block of inputs no more than rounding's do.

    What rounding does is simulated with steps of random sizes, since equal and tiny inputs do not err independently.
    """
    x, rng = layer.x, np.random.default_rng(0)
    blocks = np.arange(x.shape[-1]) // BLOCK_SIZE
    steps = [_COARSEST.steps(x) * np.float32(rng.uniform(0.5, 1)) for _ in range(_SIMULATED_SCHEMES)]
    roundings = [round_to_steps(x, each)[0] - x for each in steps]
    for channels in layer.slabs():
        weights = layer.weights.of(channels)
        product = layer.product(x, weights)
        unclamped = layer.is_unclamped(obtained[..., channels])
        errors = (obtained[..., channels] - layer.bias(channels) - product) * unclamped
        simulated = np.stack([layer.product(each, weights) * unclamped for each in roundings])
        float_errors = layer.float_bound(x, weights, channels, product)
        parts = (layer.product(x * (blocks == block), weights) for block in range(blocks[-1] + 1))
        for direction, columns in chain([(product, product.shape[-1]), (product, 1)], zip(parts, repeat(1))):
            along = direction.reshape(-1, columns).astype(np.float64)
            gains = (errors.reshape(along.shape) * along).sum(0)
            by_chance = np.einsum("sij,ij->sj", simulated.reshape(-1, *along.shape), along)
            allowed = GAIN_DEVIATIONS * np.sqrt(np.square(by_chance).mean(0))
            allowed += np.linalg.norm(float_errors.reshape(along.shape) * along, axis=0)
            if (np.abs(gains) > allowed).any():
                return False
    return True
