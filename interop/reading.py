"""From a file or a string to a verified document."""

import os
import sys
from importlib import import_module

from ..dialect.location import Source
from ..errors import Error, Position
from .text import Document, UnreadSyntax, parse, verify

MAX_INPUT_BYTES = 2**32
STDIN = "-"
_MODEL_READERS = {".onnx": ".onnx", ".json": ".mnn"}


def read_bytes(path: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if path == STDIN else path, "rb") as file:
            is_too_large = os.fstat(file.fileno()).st_size > MAX_INPUT_BYTES
            data = b"" if is_too_large else file.read()
    except OSError as error:
        raise Error(f"cannot read the file: {error.strerror}", Position(name_for(path))) from None
    if is_too_large:
        raise Error("the file is over the limit of 4 GiB", Position(name_for(path)))
    return data


def name_for(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def read_source(path: str) -> Source:
    return source_of(read_bytes(path), name_for(path))


def source_of(data: bytes | str, name: str) -> Source:
    try:
        text = data.removeprefix("\ufeff") if isinstance(data, str) else data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        position = Position(name, before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        raise Error("this is not UTF-8 text: save the file as UTF-8", position) from None
    return Source(name, text.replace("\r\n", "\n"))


def read_model(path: str) -> Document | None:
    """The document of an ONNX or MNN file, as its suffix tells; `None` for MLIR."""
    if (reader := _MODEL_READERS.get(os.path.splitext(path)[1].lower())) is None:
        return None
    return import_module(reader, __package__).read_file(path)


def read_file(path: str) -> Document:
    return read_model(path) or read_document(read_source(path))


def read_document(source: Source) -> Document:
    try:
        document = parse(source)
    except UnreadSyntax as error:
        if error.is_known:
            raise
        raise Error(
            f"{error.message}: print the file in generic form, "
            "with mlir-opt --mlir-print-op-generic",
            error.position,
        ) from None
    verify(document.module)
    return document
