"""Sends a derived model to another process without copying the weights that it shares with the user's file.

LiteRT loads a model from one file or one `bytes` object. So the receiver maps the file's pages into a `bytes`
object, behind the new flatbuffer, whose buffers name their place by offset as those of very large models do.
"""

import ctypes
import mmap
import os
import struct
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from generators.errors import InputError
from generators.graph.elements import Bytes
from generators.graph.model import Graph
from generators.graph.reader import MappedFile, file_identity
from generators.graph.writer import Writer, lay_out

LEAST_SHARED = 2**20
"""Fewer bytes of weights are copied sooner than they are mapped."""

_MAP_FIXED = 0x10
_OFFSET = struct.Struct("<Q")

_mapped: list[tuple[bytes, int, int]] = []
"""Each content with the address and size of its mapping, which must be undone before Python frees it."""


class SharedModel(NamedTuple):
    head: bytes
    """The model but for the shared weights."""
    places: tuple[tuple[int, int], ...]
    """For each shared buffer: where `head` holds its offset, and where the file holds its bytes."""
    path: Path
    identity: tuple[int, ...]
    start: int
    size: int
    """Of the file's pages that hold those buffers."""

    def content(self) -> bytes:
        """The whole model. Its weights take no memory beside the system's cache of the file."""
        _release_unused()
        content = bytes(len(self.head) + self.size + 3 * mmap.PAGESIZE)
        address = np.frombuffer(content, np.uint8).ctypes.data
        gap = len(self.head) + -(address + len(self.head)) % mmap.PAGESIZE
        head = bytearray(self.head)
        for field, offset in self.places:
            _OFFSET.pack_into(head, field, gap + offset - self.start)
        ctypes.memmove(address, bytes(head), len(head))
        try:
            with open(self.path, "rb") as file:
                if file_identity(os.fstat(file.fileno())) != self.identity:
                    raise InputError(f"{self.path}: the file has changed since it was read")
                _map(address + gap, self.size, file.fileno(), self.start)
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        _mapped.append((content, address + gap, self.size))
        return content


def shared_form(graph: Graph, writer: Writer | None = None) -> SharedModel | None:
    """None unless much of its weights lies in a file that is still as it was read."""
    constants = [
        tensor.data for each in graph.subgraphs for tensor in each.tensors if tensor.data is not None
    ]
    if sum(data.size for data in constants) < LEAST_SHARED or graph.attached_files:
        return None
    file = _file_of(max(constants, key=len))
    if file is None or not file.is_unchanged():
        return None
    chunks, left_out = lay_out(graph, lambda data: _file_of(data) is file, writer)
    base = np.frombuffer(file, np.uint8).ctypes.data
    places = {field: data.ctypes.data - base for field, data in left_out.items()}
    start = min(places.values()) // mmap.PAGESIZE * mmap.PAGESIZE
    end = max(places[field] + data.size for field, data in left_out.items())
    return SharedModel(b"".join(chunks), tuple(places.items()), file.path, file.identity, start, end - start)


def _file_of(data: Bytes) -> MappedFile | None:
    owner: Any = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return owner if isinstance(owner, MappedFile) else None


def _release_unused() -> None:
    for entry in list(_mapped):
        # One reference is the entry's, and one is the argument.
        if sys.getrefcount(entry[0]) <= 2:
            _map(entry[1], entry[2])
            _mapped[:] = [each for each in _mapped if each is not entry]


def _map(address: int, size: int, descriptor: int = -1, offset: int = 0) -> None:
    """Put a file's pages at an address or, with no descriptor, ordinary memory."""
    flags = _MAP_FIXED | mmap.MAP_PRIVATE | (mmap.MAP_ANONYMOUS if descriptor < 0 else 0)
    if _mmap()(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, offset) != address:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@cache
def _mmap() -> Any:
    arguments = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
    return ctypes.CFUNCTYPE(ctypes.c_void_p, *arguments, use_errno=True)(("mmap", ctypes.CDLL(None)))
