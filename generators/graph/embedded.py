"""Finds the TFLite models inside LiteRT-LM's .litertlm files and MediaPipe's .task files, without copying them."""

import os
import re
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from generators.errors import InputError
from generators.graph.model import Graph
from generators.graph.reader import IDENTIFIER, MappedFile, parse_model
from generators.graph.tables import DamagedError, Flatbuffer, Table

SUFFIXES = (".litertlm", ".task")

_LITERTLM_MAGIC = b"LITERTLM"
# The magic, the major, minor and patch versions, padding, and where the header's flatbuffer ends.
_LITERTLM_START = struct.Struct("<8sIII4xQ")
_LITERTLM_VERSION = 1
# From litertlm_header_schema.fbs: AnySectionDataType.TFLiteModel and VData.StringValue.
_TFLITE_SECTION, _STRING_VALUE = 3, 9
# A zip member's own header, which ends with the lengths of its name and of its extra field.
_ZIP_HEADER = struct.Struct("<26xHH")
# A damaged model is listed all the same, so that reading it says what is wrong.
_NAMED_AS_MODEL = re.compile(r"TF_LITE_\w+|[^.].*\.tflite")
_MAX_NESTING = 2

_Sections = Iterator[tuple[str, memoryview]]


class EmbeddedModel(NamedTuple):
    file: Path
    name: str
    """Such as `prefill_decode` or `embedder`: unique in the file, and safe as a file name."""
    data: memoryview
    """The model as a .tflite file would hold it: a view of the mapped file."""

    def read(self) -> Graph:
        return parse_model(self.data, f"{self.file} ({self.name})")


def embeds_models(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in SUFFIXES and not os.path.isdir(path)


def embedded_models(path: str | os.PathLike[str]) -> list[EmbeddedModel]:
    """At least one model, in the file's order."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size == 0:
                raise InputError(f"{path}: the file is empty")
            data = memoryview(MappedFile.of(file))
            sections = list(_sections(path, file, data))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except DamagedError as error:
        raise InputError(f"{path}: the file is truncated or damaged: {error}") from None
    if not sections:
        raise InputError(f"{path}: holds no TFLite model")
    names = _unique([_plain(name) for name, _ in sections])
    return [EmbeddedModel(Path(path), name, data) for name, (_, data) in zip(names, sections, strict=True)]


def _sections(path: str | os.PathLike[str], file: IO[bytes], data: memoryview) -> _Sections:
    if data[:8] == _LITERTLM_MAGIC:
        try:
            yield from _litertlm_sections(path, data)
        except struct.error:
            raise DamagedError("an offset leaves its header") from None
    elif data[4:8] == IDENTIFIER or bytes(data[:23]) == b"version https://git-lfs":
        # The .task files for browsers are bare models; and reading a pointer as a model says how to fetch it.
        yield "model", data
    elif Path(path).suffix.lower() == ".litertlm":
        raise InputError(f"{path}: not a LiteRT-LM file (it does not start with LITERTLM)")
    else:
        yield from _zip_members(path, file, data, depth=0)


def _litertlm_sections(path: str | os.PathLike[str], data: memoryview) -> _Sections:
    _, major, minor, patch, header_end = _LITERTLM_START.unpack_from(data)
    if major != _LITERTLM_VERSION:
        raise InputError(
            f"{path}: has version {major}.{minor}.{patch} of the format, and only {_LITERTLM_VERSION}.x is read"
        )
    listing = Flatbuffer(data[_LITERTLM_START.size : header_end]).root().table(1)
    for section in listing.tables(0) if listing else ():
        begin, end = section.number(1, "<Q"), section.number(2, "<Q")
        if not begin <= end <= len(data):
            raise DamagedError(f"a section ends at byte {end:,}, and the file at {len(data):,}")
        if section.number(3, "<B") == _TFLITE_SECTION:
            yield _model_type(section), data[begin:end]


def _model_type(section: Table) -> str:
    for item in section.tables(0):
        if (
            item.text(0) == "model_type"
            and item.number(1, "<B") == _STRING_VALUE
            and (value := item.table(2))
        ):
            return value.text(0)
    return ""


def _zip_members(path: str | os.PathLike[str], file: IO[bytes], data: memoryview, depth: int) -> _Sections:
    import zipfile

    try:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                if member.compress_type != zipfile.ZIP_STORED and not member.is_dir():
                    raise InputError(
                        f"{path}: {member.filename!r} is compressed, which MediaPipe refuses too; use `zip -0`"
                    )
                with archive.open(member) as opened:
                    lengths = _ZIP_HEADER.unpack_from(data, member.header_offset)
                    begin = member.header_offset + _ZIP_HEADER.size + sum(lengths)
                    content = data[begin : begin + member.file_size]
                    stem = member.filename.removesuffix(".tflite").removesuffix(".task")
                    if member.filename.endswith(".task") and depth < _MAX_NESTING:
                        inside = _zip_members(path, opened, content, depth + 1)
                        yield from ((f"{stem}.{name}", model) for name, model in inside)
                    elif content[4:8] == IDENTIFIER or _NAMED_AS_MODEL.fullmatch(member.filename):
                        yield stem, content
    except (zipfile.BadZipFile, EOFError, RuntimeError, ValueError, OSError) as error:
        raise DamagedError(f"a .task file is a zip archive, and this one cannot be read ({error})") from None


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name.lower().removeprefix("tf_lite_"))[:100].strip(".-") or "model"


def _unique(names: list[str]) -> Iterator[str]:
    # No plain name holds a plus sign.
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}+{seen[name]}"
