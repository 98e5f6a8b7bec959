"""Large arrays on their way to another process.

The sender copies each one, once, into a segment of shared memory. The receiver maps the segment and uses the
arrays where they are. Equal arrays share their memory, so the receiver should not write to them.

New pages take longer to get than to fill. So when the receiver drops the last array of a segment, it says so
in the segment's first byte, and the sender may fill it again.
"""

import ctypes
import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Sequence
from functools import cache, cached_property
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
_FREE = b"\1"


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
    def __init__(self, capacity: int) -> None:
        self.descriptor, self.capacity = memory_file(), capacity
        self.size = _ALIGNMENT

    @property
    def is_free(self) -> bool:
        return os.pread(self.descriptor, 1, 0) == _FREE

    def take(self) -> None:
        os.pwrite(self.descriptor, b"\0", 0)
        self.size = _ALIGNMENT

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


def no_wait() -> None:
    pass


class SegmentWriter:
    """Fills the segments of one message: those of `earlier` messages that are free, or else new ones.

    `wait` is called before the first is chosen, for a receiver that is still busy with them.
    """

    def __init__(self, earlier: Sequence[Segment] = (), wait: Callable[[], object] = no_wait) -> None:
        self._earlier, self._wait = earlier, wait
        self._used: list[Segment] = []

    @cached_property
    def _spare(self) -> list[Segment]:
        self._wait()
        earlier, self._earlier = self._earlier, ()
        return sorted((each for each in earlier if each.is_free), key=lambda each: each.capacity)

    @property
    def segments(self) -> list[Segment]:
        return [*self._used, *self._spare] if self._used else [*self._earlier]

    def add(self, views: Sequence[memoryview]) -> list[SharedBytes]:
        """Equal ones, such as the input and the result of a RESHAPE, get one copy between them."""
        firsts = _first_equal(views)
        places: dict[int, SharedBytes] = {}
        by_segment: dict[Segment, list[int]] = {}
        for first in sorted(set(firsts), key=lambda first: -len(views[first])):
            places[first] = self._place(len(views[first]))
            by_segment.setdefault(places[first].segment, []).append(first)

        def write(own: list[int]) -> None:
            for first in own:
                write_at(places[first].segment.descriptor, views[first], places[first].offset)

        if sum(place.size for place in places.values()) < _SMALLEST_FOR_TWO_THREADS:
            list(map(write, by_segment.values()))
        else:
            from concurrent.futures import ThreadPoolExecutor

            # Writers of one segment would wait for each other.
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(write, by_segment.values()))
        return [places[first] for first in firsts]

    def _place(self, size: int) -> SharedBytes:
        segment = next((each for each in self._used if each.size + size <= each.capacity), None)
        if segment is None:
            self._used.append(segment := self._empty_segment(_ALIGNMENT + size))
        offset = segment.size
        segment.size += size + -size % _ALIGNMENT
        return SharedBytes(segment, offset, size)

    def _empty_segment(self, size: int) -> Segment:
        if spare := next((each for each in self._spare if each.capacity >= size), None):
            self._spare.remove(spare)
            spare.take()
            return spare
        # So that no more memory is held than the largest message takes.
        self._spare.clear()
        # Each takes a descriptor, so they grow as the message does.
        return Segment(max(size, _FULL_SEGMENT << len(self._used) // _MOST_SEGMENTS_OF_A_SIZE))

    def copies(self, arrays: Sequence[Array]) -> "list[Array | SharedArray]":
        """Of C-contiguous arrays."""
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
    size = os.fstat(descriptor).st_size
    address, first_byte = _map(descriptor, size, mmap.MAP_PRIVATE), _map(descriptor, 1, mmap.MAP_SHARED)
    memory = (ctypes.c_uint8 * size).from_address(address)
    weakref.finalize(memory, _release, address, size, first_byte, _forks).atexit = False
    return memoryview(memory).cast("B")


def _map(descriptor: int, size: int, flags: int) -> int:
    address: int = _libc().mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, 0)
    if address == ctypes.c_void_p(-1).value:
        raise MemoryError
    return address


def _release(address: int, size: int, first_byte: int, forks: int) -> None:
    # After a fork, another process may still read it.
    if forks == _forks:
        ctypes.memmove(first_byte, _FREE, 1)
    _libc().munmap(address, size)
    _libc().munmap(first_byte, 1)


def _count_fork() -> None:
    global _forks
    _forks += 1


_forks = 0
os.register_at_fork(before=_count_fork)


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc
