"""A model's document, and ONNX's types and tensors as the IR has them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import onnx
from google.protobuf.message import Message
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, TypeProto
from onnx.external_data_helper import load_external_data_for_tensor
from xdsl.dialects.builtin import UnrankedTensorType
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialect.literals import Resource, VerbatimType
from ...dialect.types import Shape
from ...errors import Error
from ..functions import element_type, tensor_type
from ..text import Document

_Message = TypeVar("_Message", bound=Message)

ELEMENT_NAMES = {
    TensorProto.DataType.Value(name): element
    for name, element in {
        "BOOL": "i1",
        **{f"INT{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
        **{f"UINT{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
        "FLOAT16": "f16",
        "BFLOAT16": "bf16",
        "FLOAT": "f32",
        "DOUBLE": "f64",
        "COMPLEX64": "complex<f32>",
        "COMPLEX128": "complex<f64>",
        "FLOAT8E4M3FN": "f8E4M3FN",
        "FLOAT8E5M2": "f8E5M2",
        "FLOAT8E8M0": "f8E8M0FNU",
    }.items()
}
STANDARD_DOMAINS = ("", "ai.onnx")


@dataclass
class Model(Document):
    proto: onnx.ModelProto = field(default_factory=onnx.ModelProto)
    folder: str | None = None
    """Where its external data is, if it came from a file."""
    nodes: dict[Operation, NodeProto] = field(default_factory=dict[Operation, NodeProto])
    names: dict[SSAValue, str] = field(default_factory=dict[SSAValue, str])
    """A value that a pass has made or rearranged has none."""


class Weights(Resource):
    """A blob that is not loaded, nor turned into text, until someone asks."""

    def __init__(self, name: str, load: Callable[[], NDArray[Any]] | None) -> None:
        self.name, self._load = name, load

    @property
    def has_data(self) -> bool:
        return self._load is not None

    @cached_property
    def text(self) -> str | None:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._load and f"0x10000000{self._load().tobytes().hex().upper()}"


def opset_of(proto: onnx.ModelProto) -> int:
    versions = (entry.version for entry in proto.opset_import if entry.domain in STANDARD_DOMAINS)
    return next(versions, 1)


def is_standard(node: NodeProto, *op_types: str) -> bool:
    return node.domain in STANDARD_DOMAINS and (not op_types or node.op_type in op_types)


def subgraphs(node: NodeProto) -> list[onnx.GraphProto]:
    held = ([entry.g] if entry.HasField("g") else entry.graphs for entry in node.attribute)
    return [graph for graphs in held for graph in graphs]


def all_of(kind: type[_Message], message: Message) -> Iterator[_Message]:
    """Every message of a kind in `message`, however deep."""
    if isinstance(message, kind):
        yield message
    if not isinstance(message, TensorProto | onnx.ValueInfoProto):
        for descriptor, value in message.ListFields():
            if descriptor.message_type is not None:
                for inner in [value] if isinstance(value, Message) else value:
                    yield from all_of(kind, inner)


def shape_in(type: TypeProto) -> Shape | None:
    if not type.tensor_type.HasField("shape"):
        return None
    dims = type.tensor_type.shape.dim
    return tuple(
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in dims
    )


def ir_type(type: TypeProto) -> Attribute:
    if not (code := type.tensor_type.elem_type):
        kind = type.WhichOneof("value")
        return VerbatimType(f"!onnx.{'unknown' if kind in (None, 'tensor_type') else kind}")
    if code in ELEMENT_NAMES:
        element = element_type(ELEMENT_NAMES[code])
    else:
        is_named = code in TensorProto.DataType.values()
        element = VerbatimType(
            f"!onnx.{TensorProto.DataType.Name(code) if is_named else 'element'}".lower()
        )
    shape = shape_in(type)
    return UnrankedTensorType(element) if shape is None else tensor_type(element, shape)


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def loaded(tensor: TensorProto, folder: str | None) -> TensorProto:
    """`tensor` with its data inside."""
    if not is_external(tensor):
        return tensor
    copy = TensorProto()
    copy.CopyFrom(tensor)
    try:
        load_external_data_for_tensor(copy, folder or ".")
    except (OSError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise Error(f"cannot read the external data of '{tensor.name}': {error}") from None
    copy.data_location = TensorProto.DEFAULT
    return copy


def array_of(tensor: TensorProto, folder: str | None) -> NDArray[Any]:
    try:
        return onnx.numpy_helper.to_array(loaded(tensor, folder))
    except (ValueError, TypeError, KeyError) as error:
        raise Error(f"the data of tensor '{tensor.name}' is malformed: {error}") from None
