"""The mutants that only measure. No spec, no rule of the fuzzer and no choice of the smoke tier may look at them.

These 120 were written without sight of the specs, the smoke tier, the fuzzer or the other mutants.
"""

from benchmarks.mutants.held_out import geometry, modern, numbers, options, sizes

KINDS = {
    "sizes": sizes.MUTANTS,
    "geometry": geometry.MUTANTS,
    "numbers": numbers.MUTANTS,
    "options": options.MUTANTS,
    "modern": modern.MUTANTS,
}
