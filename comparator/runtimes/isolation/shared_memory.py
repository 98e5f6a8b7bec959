"""Large arrays on their way to another process.

The sender copies each one, once, into a segment of shared memory. The receiver maps the segment and uses the
arrays where they are. A segment is freed when the receiver drops the last of its arrays. Equal arrays
share their memory, so the receiver should not write to them.
"""

import ctypes
import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from comparator.tensors.diff import identical
from generators.graph.elements import Array

SMALLEST_SHARED_TOTAL = 2**23
"""For fewer bytes in all, copying twice through memory that is reused is quicker."""
SMALLEST_SHARED_ARRAY = 2**15
"""A smaller array is not worth keeping a segment alive for."""
_FULL_SEGMENT = 2**23
_SMALLEST_FOR_TWO_THREADS = 2**25
_MOST_SEGMENTS_OF_A_SIZE = 32
_ALIGNMENT = 64


def unnamed_file() -> int:
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def memory_file() -> int:
    return os.memfd_create("tensors") if hasattr(os, "memfd_create") else unnamed_file()


def write_at(descriptor: int, view: memoryview, offset: int) -> None:
    while view:
        written = os.pwrite(descriptor, view, offset)
        view, offset = view[written:], offset + written


class Segment:
    def __init__(self) -> None:
        self.descriptor = memory_file()
        self.size = 0

    def __del__(self) -> None:
        os.close(self.descriptor)


class SharedBytes(bytearray):
    """An empty buffer that stands, in a pickle, for bytes in a segment."""

    def __init__(self, segment: Segment, offset: int, size: int) -> None:
        self.segment, self.offset, self.size = segment, offset, size


class SharedArray:
    """The copy of an array in a segment. Sent over a channel, it arrives as an array."""

    def __init__(self, data: SharedBytes, like: Array) -> None:
        self._data, self._shape, self._dtype = data, like.shape, like.dtype

    def __reduce__(self) -> tuple[Any, ...]:
        return np.ndarray, (self._shape, self._dtype, pickle.PickleBuffer(self._data))


class SegmentWriter:
    """Fills the segments of one message."""

    def __init__(self) -> None:
        self._segment: Segment | None = None
        self._count = 0

    def add(self, views: Sequence[memoryview]) -> list[SharedBytes]:
        """Equal ones, such as the input and the result of a RESHAPE, get one copy between them."""
        firsts = _first_equal(views)
        places = {first: self._place(len(views[first])) for first in dict.fromkeys(firsts)}

        def write(first: int) -> None:
            write_at(places[first].segment.descriptor, views[first], places[first].offset)

        if sum(place.size for place in places.values()) < _SMALLEST_FOR_TWO_THREADS:
            list(map(write, places))
        else:
            from concurrent.futures import ThreadPoolExecutor

            # Most of the time goes into getting new pages. Writers of one segment would wait for each other.
            by_segment = [list(own) for _, own in groupby(places, lambda first: places[first].segment)]
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda own: list(map(write, own)), by_segment))
        return [places[first] for first in firsts]

    def _place(self, size: int) -> SharedBytes:
        # Each takes a descriptor until it is sent, so they grow as the message does.
        if (
            not self._segment
            or self._segment.size >= _FULL_SEGMENT << self._count // _MOST_SEGMENTS_OF_A_SIZE
        ):
            self._segment = Segment()
            self._count += 1
        offset = self._segment.size + -self._segment.size % _ALIGNMENT
        self._segment.size = offset + size
        return SharedBytes(self._segment, offset, size)

    def copies(self, arrays: Sequence[Array]) -> "list[Array | SharedArray]":
        """Of C-contiguous arrays, for when they will have changed by the time the message is sent."""
        large = [
            number
            for number, each in enumerate(arrays)
            if each.nbytes >= SMALLEST_SHARED_ARRAY and not each.dtype.hasobject
        ]
        places = dict(
            zip(large, self.add([arrays[n].reshape(-1).view(np.uint8).data for n in large]), strict=True)
        )
        return [SharedArray(places[n], each) if n in places else each.copy() for n, each in enumerate(arrays)]


def _first_equal(views: Sequence[memoryview]) -> list[int]:
    """For each, the position of an earlier one with the same bytes, or else its own."""
    latest: dict[tuple[int, bytes], int] = {}
    firsts = []
    for number, view in enumerate(views):
        # Only the latest that looks alike is compared, so that the work stays linear.
        looks = len(view), bytes(view[:_ALIGNMENT]) + bytes(view[-_ALIGNMENT:])
        if looks not in latest or not identical(*map(np.asarray, (views[latest[looks]], view))):
            latest[looks] = number
        firsts.append(latest[looks])
    return firsts


def mapped(descriptor: int) -> memoryview:
    """A segment's bytes, copied on write. Python's own mmap would keep a descriptor open for each."""
    size, libc = os.fstat(descriptor).st_size, _libc()
    address = libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE, descriptor, 0)
    if address == ctypes.c_void_p(-1).value:
        raise MemoryError
    memory = (ctypes.c_uint8 * size).from_address(address)
    weakref.finalize(memory, libc.munmap, address, size).atexit = False
    return memoryview(memory).cast("B")


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc
