"""Every mutant by its kind, and the names of those that are held out."""

from benchmarks.mutants import geometry, held_out, modern, numbers, options, sizes, spent

_FILES = {each.__name__.rpartition(".")[2]: each for each in (sizes, geometry, numbers, options, modern)}

KINDS = {kind: file.MUTANTS + spent.KINDS[kind] + held_out.KINDS[kind] for kind, file in _FILES.items()}
MUTANTS = {mutant.name: mutant for mutants in KINDS.values() for mutant in mutants}

HELD_OUT = frozenset(mutant.name for mutants in held_out.KINDS.values() for mutant in mutants)
"""These only measure. No spec, no rule of the fuzzer and no choice of the smoke tier may look at them."""
