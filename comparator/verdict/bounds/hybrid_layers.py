"""A hybrid operator as a linear function of its float input, in slabs of output channels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from comparator.verdict.bounds.floats import BOUNDS
from comparator.verdict.bounds.formats import roundoff, shortened, smallest_normal
from comparator.verdict.bounds.sums import RUNNING_SUM_DEVIATIONS
from generators.graph.elements import Array
from generators.operators import Arithmetic, Domain, Site, apply_kernel, describe
from generators.operators.description import require
from generators.operators.evaluation import ACTIVATION_RANGES

_SLAB_ELEMENTS = 2**18
"""How many weights are dequantised at a time: they stay in the cache, and bound memory."""
_MOST_KEPT_ELEMENTS = 2**24
INT4_OFFSET = 7
"""LiteRT's optimised kernel adds it to 4-bit weights, and takes its share off the sum in float32."""
OFFSET_ROUNDINGS = 7
"""The share and the sum that holds it are each converted and scaled twice, and one is added to the bias."""


def dot_share(terms: int, working: str) -> float:
    """The most that a dot product errs by, as a share of the sum of its absolute terms."""
    row = BOUNDS[Arithmetic.DOT]
    share = (row.roundings + row.per_root_term * math.sqrt(terms)) * roundoff("float32")
    return share if working == "float32" else share + row.short_roundings * roundoff(working)


def input_position(site: Site) -> int:
    """Among a dot product's operands. The weights are always the second."""
    return [operand.domain for operand in describe(site.op).operands].index(Domain.ANY)


class HybridWeights:
    """Dequantises a layer's weights. `stored` is None for those that are read from the model.

    With `keeps`, a layer of moderate size is dequantised once, for all the steps of a language model.
    """

    def __init__(self, site: Site, stored: Array | None, keeps: bool = False) -> None:
        tensor = site.operands[1]
        assert tensor and tensor.quantization
        self._tensor, self._stored, self._quantization = tensor, stored, tensor.quantization
        self.shape = tensor.shape if stored is None else stored.shape
        self._keeps = keeps and math.prod(self.shape) <= _MOST_KEPT_ELEMENTS
        self._kept: dict[tuple[int | None, bool], Array] = {}
        self.fit_their_scales = self._quantization.fits(tensor.shape)

    @cached_property
    def has_long_block_scales(self) -> bool:
        """Whether it matters that XNNPACK keeps the scales of blocks in bfloat16."""
        if not self._quantization.block_size:
            return False
        return bool((self._quantization.scale.astype(np.float32).view(np.uint32) << 16).any())

    def offsets(self, channels: slice) -> Array | None:
        """In real units: what a kernel may add to each channel's weights, to keep them unsigned."""
        if self._tensor.type != "int4" or self._quantization.block_size:
            return None
        return self._quantization.of_rows(channels).scale * INT4_OFFSET

    def of(self, channels: slice, short_scales: bool = False) -> Array:
        if (real := self._kept.get((channels.start, short_scales))) is not None:
            return real
        quantization = self._quantization.of_rows(channels)
        stored = self._tensor.rows(channels) if self._stored is None else self._stored[channels]
        assert stored is not None
        if short_scales:
            scale = shortened(quantization.scale, "bfloat16").astype(np.float32)
            quantization = replace(quantization, scale=scale)
        real = quantization.dequantize(stored, np.float32)
        if self._keeps:
            self._kept[channels.start, short_scales] = real
        return real


class HybridLayer:
    """Any dot product, through its NumPy kernel. The last axis of `x` is the one that is summed."""

    def __init__(
        self, site: Site, values: Sequence[Array | None], weights: HybridWeights, working: str
    ) -> None:
        self._site, self._working, self._input = site, working, input_position(site)
        self.weights = weights
        require(weights.fit_their_scales, "the scales do not fit the weights")
        self._values = [
            tensor.value if value is None and tensor and position != 1 else value
            for position, (tensor, value) in enumerate(zip(site.operands, values, strict=True))
        ]
        x = np.asarray(values[self._input], np.float32)
        self.x = x.mT if site.option("adj_x") else x
        self._limits = ACTIVATION_RANGES.get(site.option("fused_activation_function"), (None, None))
        operands = zip(describe(site.op).operands, self._values, strict=False)
        bias = next((value for operand, value in operands if operand.domain is Domain.BIAS), None)
        self._bias = None if bias is None else bias.astype(np.float32).reshape(-1)

    def slabs(self) -> Iterator[slice]:
        yield slice(None)

    def bias(self, channels: slice) -> Array | float:
        return 0.0 if self._bias is None else self._bias[channels]

    def activate(self, sums: Array) -> Array:
        return sums if self._limits == (None, None) else sums.clip(*self._limits)

    def is_unclamped(self, result: Array) -> Array:
        return ~np.isin(result, [limit for limit in self._limits if limit is not None])

    def product(self, x: Array, weights: Array) -> Array:
        """Without the bias and the activation."""
        operands = list(self._values[: max(self._input, 1) + 1])
        operands[self._input], operands[1] = x, weights
        neutral = {"fused_activation_function": "NONE", "adj_x": False}
        options: dict[str, Any] = {
            key: neutral.get(key, value) for key, value in self._site.op.options.items()
        }
        return apply_kernel(self._site.op.type, operands, **options)[0]

    def reach(self, slack: Array, weights: Array) -> Array | float:
        """How far the result moves if each input moves by its `slack`, which is mostly zero."""
        return self.product(slack, np.abs(weights)) if slack.any() else 0.0

    def magnitudes(self, x: Array, weights: Array) -> Array:
        """At least the sum of each element's absolute terms."""
        return self.product(np.abs(x), np.abs(weights))

    def float_bound(self, x: Array, weights: Array, channels: slice, product: Array) -> Array:
        """What a float kernel may err by on this input."""
        count = describe(self._site.op).terms
        assert count
        terms = count([x.mT if self._site.option("adj_x") else x, weights], product, self._site)
        bound = self.magnitudes(x, weights)
        bound += np.abs(self.bias(channels))
        bound *= dot_share(terms, self._working)
        if self._working == "float16":
            partial_sums = np.abs(product) + np.sqrt(self.product(x * x, weights * weights))
            bound += partial_sums * (RUNNING_SUM_DEVIATIONS * math.sqrt(terms) * roundoff("float16"))
        # A subnormal term may be flushed to zero.
        bound += smallest_normal(self._working) * math.sqrt(terms)
        return bound

    def as_computed(self, result: Array) -> Array:
        """A result in the shape that `product` gives."""
        return np.atleast_1d(result)

    def as_result(self, array: Array) -> Array:
        return array


class DenseLayer(HybridLayer):
    """FULLY_CONNECTED holds most of a language model's weights, so it gets by with one matrix product."""

    def __init__(
        self, site: Site, values: Sequence[Array | None], weights: HybridWeights, working: str
    ) -> None:
        super().__init__(site, values, weights, working)
        shape = weights.shape
        require(len(shape) == 2 and self.x.size % shape[1] == 0, "the weights do not fit the input")
        self._units, depth = int(shape[0]), shape[1]
        require(self._bias is None or self._bias.size == self._units, "the bias does not fit the weights")
        self._leading = self.x.shape[:-1] if site.option("keep_num_dims") else (-1,)
        self.x = self.x.reshape(-1, depth)

    def slabs(self) -> Iterator[slice]:
        step = max(_SLAB_ELEMENTS // self.x.shape[1], 1)
        return (slice(start, start + step) for start in range(0, self._units, step))

    def product(self, x: Array, weights: Array) -> Array:
        return x @ weights.T

    def reach(self, slack: Array, weights: Array) -> Array | float:
        columns = np.flatnonzero(slack.any(0))
        return super().reach(slack[:, columns], weights[:, columns])

    def magnitudes(self, x: Array, weights: Array) -> Array:
        if self._working != "float32":
            return super().magnitudes(x, weights)
        # By Cauchy and Schwarz. Float32 errors are small enough that the excess does not matter.
        norms = np.sqrt(np.vecdot(x, x, dtype=np.float64)).astype(np.float32)
        return np.outer(norms, np.sqrt(np.vecdot(weights, weights)))

    def float_bound(self, x: Array, weights: Array, channels: slice, product: Array) -> Array:
        bound = super().float_bound(x, weights, channels, product)
        if (offsets := self.weights.offsets(channels)) is not None:
            # The offset's share cancels only to rounding, however small the weights are.
            bound += np.abs(x).sum(-1, keepdims=True) * (offsets * (OFFSET_ROUNDINGS * roundoff("float32")))
        return bound

    def as_computed(self, result: Array) -> Array:
        return result.reshape(-1, self._units) if result.shape[-1:] == (self._units,) else result.ravel()

    def as_result(self, array: Array) -> Array:
        return array.reshape(*self._leading, self._units)


LAYERS: dict[str, type[HybridLayer]] = {
    "FULLY_CONNECTED": DenseLayer,
    **dict.fromkeys(("BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"), HybridLayer),
}
