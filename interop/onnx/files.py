"""Models on disk, with their external data."""

import os
from typing import BinaryIO

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto

from ...errors import Error, Position
from ..reading import read_bytes
from ..text import Document
from ..writing import Output
from .model import Model, all_of, is_external, loaded
from .reader import from_proto
from .writer import to_proto

_MAX_INLINE_BYTES = 1024
"""In a model with external data, a new tensor that is larger goes there too."""
_PAGE_BYTES = 4096
_MAX_MODEL_BYTES = 2**31 - 1


def read_file(path: str) -> Model:
    try:
        proto = onnx.ModelProto.FromString(read_bytes(path))
    except DecodeError:
        raise Error("this is not an ONNX model, or it is cut short", Position(path)) from None
    return from_proto(proto, path, os.path.dirname(os.path.abspath(path)))


def outputs(document: Document, path: str) -> list[Output]:
    """External data goes to one file beside the model, whatever files it came from."""
    proto = to_proto(document)
    files: list[Output] = []
    if isinstance(document, Model) and any(map(is_external, all_of(TensorProto, document.proto))):
        if path == "-":
            raise Error("a model with external data needs a file to be written to: give -o OUT")
        old = {tensor.name for tensor in all_of(TensorProto, document.proto)}
        tensors = [
            tensor
            for tensor in all_of(TensorProto, proto)
            if is_external(tensor)
            or (tensor.name not in old and tensor.ByteSize() > _MAX_INLINE_BYTES)
        ]
        location, folder = f"{os.path.basename(path)}.data", document.folder
        if tensors:
            files.append(
                (f"{path}.data", lambda file: _write_data(file, tensors, folder, location))
            )
    return [*files, (path, lambda file: _write_model(file, proto))]


def _write_data(
    file: BinaryIO, tensors: list[TensorProto], folder: str | None, location: str
) -> None:
    """Also points each tensor at its place, so it must run before the model is written."""
    for tensor in tensors:
        data = loaded(tensor, folder).raw_data
        file.write(bytes(-file.tell() % (_PAGE_BYTES if len(data) > _PAGE_BYTES else 16)))
        place = {"location": location, "offset": file.tell(), "length": len(data)}
        file.write(data)
        tensor.ClearField("raw_data")
        tensor.ClearField("external_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))


def _write_model(file: BinaryIO, proto: onnx.ModelProto) -> None:
    if proto.ByteSize() > _MAX_MODEL_BYTES:
        raise Error("the model is over ONNX's limit of 2 GiB: save the input with external data")
    file.write(proto.SerializeToString())
