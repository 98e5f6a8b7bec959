"""The mutants that only measure. No spec, no rule of the fuzzer and no choice of the smoke tier may look at them.

These 120 were written without sight of the specs, the smoke tier, the fuzzer or the other mutants.
"""

from benchmarks.mutants import third_geometry, third_modern, third_numbers, third_options, third_sizes

KINDS = {
    "sizes": third_sizes.MUTANTS,
    "geometry": third_geometry.MUTANTS,
    "numbers": third_numbers.MUTANTS,
    "options": third_options.MUTANTS,
    "modern": third_modern.MUTANTS,
}
