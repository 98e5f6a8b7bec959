"""Getting a new page of memory takes longer than filling it, so pages are kept, or got in bulk."""

import ctypes
import mmap
from collections.abc import Iterable
from functools import cache

import numpy as np

from generators.graph.elements import Array

WORTHWHILE_BYTES = 2**24
_HUGE_PAGE = 2**21
_LARGEST_KEPT = 2**24


@cache
def keep_freed_memory() -> None:
    """glibc returns freed blocks to the system until it has seen a larger one freed: see M_MMAP_THRESHOLD.

    NumPy's temporary arrays would then get new pages for each operator.
    """
    np.empty(_LARGEST_KEPT, np.uint8)


def ask_for_huge_pages(arrays: Iterable[Array]) -> None:
    """For the stretches of memory that they lie in, as NumPy does for its own. No value changes."""
    if not hasattr(mmap, "MADV_HUGEPAGE"):
        return
    stretches: list[list[int]] = []
    for start, size in sorted((each.ctypes.data, each.nbytes) for each in arrays):
        if not stretches or start > stretches[-1][1] + _HUGE_PAGE:
            stretches.append([start - start % mmap.PAGESIZE, 0])
        stretches[-1][1] = max(stretches[-1][1], start + size)
    for start, end in stretches:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_HUGEPAGE)
