"""One direction of the link to a worker.

A socket carries small messages. Larger ones and their arrays go through the spool, a file in memory that is
reused, so that the sender never waits for the receiver; at most one such message is under way. The arrays of
the largest go through segments of shared memory.
"""

import copyreg
import io
import os
import pickle
import select
import socket
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from comparator.runtimes.isolation.shared_memory import (
    SMALLEST_SHARED_ARRAY,
    SMALLEST_SHARED_TOTAL,
    Segment,
    SegmentWriter,
    SharedBytes,
    mapped,
    memory_file,
    write_at,
)
from generators.graph.elements import Array

_HEADER = struct.Struct("<QII")
"""The size of the pickle, and how many buffers and segments come with it."""
_PLACE = struct.Struct("<qQQ")
"""Of a buffer: its segment or _SPOOL, its offset in the segment, and its size."""
_SPOOL = -1
_LARGEST_IN_SOCKET = 2**13
_SMALLEST_SPOOLED_ARRAY = 2**11
_MOST_KEPT = 2**25
"""Bytes of the spool, and of segments, that wait for the next message."""
_DESCRIPTORS_AT_ONCE = 128
_LONGEST_POLL = 2**31 - 1


class Channel:
    def __init__(self, link: int, spool: int) -> None:
        self.link = link
        self.spool = spool
        self._segments: list[Segment] = []
        """Those of earlier messages, which are filled again."""

    @staticmethod
    def pair() -> tuple["Channel", "Channel"]:
        """A receiving end and its sending end."""
        reading, writing = (_blocking(end).detach() for end in socket.socketpair())
        spool = memory_file()
        return Channel(reading, spool), Channel(writing, os.dup(spool))

    def close(self) -> None:
        os.close(self.link)
        os.close(self.spool)

    def send(self, message: Any) -> None:
        pickled, buffers = _pickled(message)
        if sum(map(len, buffers)) >= SMALLEST_SHARED_TOTAL:
            buffers = self._shared(buffers)
        segments: dict[Segment, int] = {}
        places = [
            _PLACE.pack(segments.setdefault(each.segment, len(segments)), each.offset, each.size)
            if isinstance(each, SharedBytes)
            else _PLACE.pack(_SPOOL, 0, len(each))
            for each in buffers
        ]
        body = b"".join([pickled, *places])
        spooled = [each for each in buffers if isinstance(each, memoryview)]
        if len(body) > _LARGEST_IN_SOCKET:
            spooled.insert(0, memoryview(body))
            body = b""
        offset = 0
        for view in spooled:
            write_at(self.spool, view, offset)
            offset += len(view)
        os.write(self.link, _HEADER.pack(len(pickled), len(buffers), len(segments)) + body)
        if segments:
            self._send_descriptors([segment.descriptor for segment in segments])

    def _shared(self, buffers: Sequence[memoryview | SharedBytes]) -> list[memoryview | SharedBytes]:
        writer = SegmentWriter(self._segments)
        large = iter(writer.add([memoryview(each) for each in buffers if len(each) >= SMALLEST_SHARED_ARRAY]))
        self._segments = writer.segments if sum(each.size for each in writer.segments) <= _MOST_KEPT else []
        return [next(large) if len(each) >= SMALLEST_SHARED_ARRAY else each for each in buffers]

    def wait(self, seconds: float) -> bool:
        """Whether a message came in time, or the other end closed."""
        poller = select.poll()
        poller.register(self.link, select.POLLIN)
        return bool(poller.poll(min(max(seconds, 0) * 1000, _LONGEST_POLL)))

    def receive(self) -> Any:
        """The next message; EOFError if the other end has closed."""
        pickled, buffer_count, segment_count = _HEADER.unpack(self._from_link(_HEADER.size))
        size = pickled + _PLACE.size * buffer_count
        spooled = size if size > _LARGEST_IN_SOCKET else 0
        body = self._from_spool(size, 0) if spooled else self._from_link(size)
        segments = self._receive_segments(segment_count) if segment_count else []
        buffers = []
        for segment, offset, size in _PLACE.iter_unpack(body[pickled:]):
            if segment == _SPOOL:
                buffers.append(self._from_spool(size, spooled))
                spooled += size
            else:
                buffers.append(segments[segment][offset : offset + size])
        if spooled > _MOST_KEPT:
            os.ftruncate(self.spool, 0)
        return pickle.loads(body, buffers=buffers)

    def _socket(self) -> socket.socket:
        return _blocking(socket.socket(fileno=os.dup(self.link)))

    def _send_descriptors(self, descriptors: Sequence[int]) -> None:
        with self._socket() as link:
            for start in range(0, len(descriptors), _DESCRIPTORS_AT_ONCE):
                socket.send_fds(link, [b"\0"], descriptors[start : start + _DESCRIPTORS_AT_ONCE])

    def _receive_segments(self, count: int) -> list[memoryview]:
        segments: list[memoryview] = []
        with self._socket() as link:
            while len(segments) < count:
                if not (descriptors := socket.recv_fds(link, 1, _DESCRIPTORS_AT_ONCE)[1]):
                    raise EOFError
                try:
                    segments += map(mapped, descriptors)
                finally:
                    for descriptor in descriptors:
                        os.close(descriptor)
        return segments

    def _from_link(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := os.read(self.link, size - len(data))):
                raise EOFError
            data += more
        return data

    def _from_spool(self, size: int, offset: int) -> memoryview:
        whole = rest = np.empty(size, np.uint8).data
        while rest:
            if not (count := os.preadv(self.spool, [rest], offset)):
                raise EOFError
            rest, offset = rest[count:], offset + count
        return whole


def _blocking(end: socket.socket) -> socket.socket:
    """Whatever default timeout the host program has set."""
    end.setblocking(True)
    return end


def _reduced(array: Array) -> Any:
    """NumPy's own way takes twice as long for a small array of plain numbers."""
    is_plain = array.dtype.isbuiltin == 1 and array.dtype.kind in "biufc"
    if is_plain and 0 < array.nbytes < _SMALLEST_SPOOLED_ARRAY:
        return np.ndarray, (array.shape, array.dtype.str, bytearray(array.data))
    return array.__reduce_ex__(5)


class _Pickler(pickle.Pickler):
    dispatch_table = {**copyreg.dispatch_table, np.ndarray: _reduced}  # noqa: RUF012


def _pickled(message: Any) -> tuple[bytes, list[memoryview | SharedBytes]]:
    """The pickle, and the buffers that are left out of it."""
    buffers: list[memoryview | SharedBytes] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if isinstance(view.obj, SharedBytes):
            buffers.append(view.obj)
        elif len(view) >= _SMALLEST_SPOOLED_ARRAY:
            buffers.append(view)
        else:
            return True
        return False

    _Pickler(pickled := io.BytesIO(), 5, buffer_callback=stays_in_pickle).dump(message)
    return pickled.getvalue(), buffers
