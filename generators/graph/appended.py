"""What follows the flatbuffer in a model's file: an NPU's compiled code, and a zip of labels or vocabularies."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from generators.graph.elements import Bytes
from generators.graph.model import Operator
from generators.graph.tables import DamagedError

_OFFSET, _SIZE = "bytecode_offset", "bytecode_size"
_END_OF_ZIP = b"PK\5\6"


def read_bytecode(op: Operator, buffer: Any) -> Bytes | None:
    """The code that a DISPATCH_OP finds by its offset in the file."""
    options = (op.attributes if op.custom_code == "DISPATCH_OP" else None) or {}
    offset, size = options.get(_OFFSET), options.get(_SIZE)
    if not (isinstance(offset, int) and isinstance(size, int) and offset > 1 and size > 0):
        return None
    if offset + size > len(buffer):
        raise DamagedError("the code of a DISPATCH_OP runs past the end of the file")
    return np.frombuffer(buffer, np.uint8, size, offset)


def options_with_offset(op: Operator, offset: int) -> bytes:
    """A DISPATCH_OP's options once its code has moved. Their size does not depend on the offset."""
    from flatbuffers import flexbuffers

    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in {**(op.attributes or {}), _OFFSET: offset}.items():
            builder.Key(key)
            if key in (_OFFSET, _SIZE):
                builder.UInt(value, byte_width=8)
            else:
                builder.Add(value)
    return bytes(builder.Finish())


def read_attached_files(buffer: Any) -> dict[str, bytes]:
    """TFLite's metadata tools store them uncompressed, and its runtimes read no others."""
    if buffer[-22:-18] != _END_OF_ZIP:
        return {}
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(buffer)) as archive:
            stored = [each for each in archive.infolist() if each.compress_type == zipfile.ZIP_STORED]
            if sum(each.compress_size for each in stored) > len(buffer):
                return {}
            return {each.filename: archive.read(each) for each in stored}
    except (zipfile.BadZipFile, RuntimeError, EOFError, ValueError):
        return {}


class _Tail(io.BytesIO):
    """The end of a file, since a zip names its members by their offsets in the whole."""

    def __init__(self, start: int) -> None:
        super().__init__()
        self.start = start

    def tell(self) -> int:
        return self.start + super().tell()

    def seek(self, position: int, whence: int = 0, /) -> int:
        return self.start + super().seek(position - (0 if whence else self.start), whence)


def zipped(files: Mapping[str, bytes], start: int) -> bytes:
    """A zip of the files, to be written at an offset."""
    import zipfile

    tail = _Tail(start)
    with zipfile.ZipFile(tail, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return tail.getvalue()
