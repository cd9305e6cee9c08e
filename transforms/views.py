"""The ops that only rearrange a tensor or compute its shape, in any dialect."""

from collections.abc import Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue

from ..dialect.checks import check_permuted
from ..dialect.foreign import CONSTANT_OPS, attribute, constant_of, integers, name_of
from ..dialect.location import located
from ..dialect.types import element_named, encoding_of, is_tensor
from ..layout.permutation import Perm
from .recognize import recognize

RESHAPES = {
    *("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "tensor.cast"),
    *("tosa.reshape", "stablehlo.reshape", "stablehlo.dynamic_reshape"),
    *("onnx.Reshape", "onnx.Flatten", "onnx.Squeeze", "onnx.Unsqueeze", "onnx.Identity"),
}
SHAPE_OPS = {
    name: role
    for role, names in {
        "dim": "tensor.dim stablehlo.get_dimension_size",
        "shape": "onnx.Shape shape.shape_of",
        "same": "arith.index_cast stablehlo.convert onnx.Cast",
        "join": "tensor.from_elements stablehlo.concatenate onnx.Concat",
        "pick": "onnx.Gather",
        "slice": "onnx.Slice",
        "multiply": "arith.muli stablehlo.multiply onnx.Mul",
        "divide": "arith.divui arith.divsi stablehlo.divide onnx.Div",
    }.items()
    for name in names.split()
}
"""What exporters compute a reshape's shape with."""
KNOWN_VALUE = "tilefwk.value"
"""An attribute by which a model's reader tells the result of an op that has no run-time input."""

_PURE = CONSTANT_OPS | RESHAPES | SHAPE_OPS.keys() | {"tensor.empty", "onnx.NoValue"}


class Permute(NamedTuple):
    source: SSAValue
    perm: Perm


def is_plain(value: SSAValue) -> bool:
    """Whether `value` is a row-major tensor whose elements tilefwk can move."""
    type = value.type
    return is_tensor(type) and not encoding_of(type) and bool(element_named(type.element_type))


def permute_of(op: Operation) -> Permute | None:
    """What `op` does, if it permutes a plain tensor by a constant perm."""
    name = name_of(op)
    if len(op.results) != 1 or not op.operands:
        return None
    with located(op):
        if name in ("tilefwk.permute", "tilefwk.permute_element"):
            perm = integers(attribute(op, "perm"))
        elif name == "tilefwk.transpose":
            perm = integers(constant_of(op.operands[1]))
        else:
            perm = found.perm if (found := recognize(op)) else None
        source, result = op.operands[0], op.results[0]
        if not isinstance(perm, tuple) or not is_plain(source) or not is_plain(result):
            return None
        return Permute(source, check_permuted(source.type, perm, result.type, "the result"))


def blocks_with_permutes(module: Operation) -> list[Block]:
    blocks = (op.parent for op in module.walk() if permute_of(op))
    return [block for block in dict.fromkeys(blocks) if block is not None]


def is_reshape(op: Operation) -> bool:
    return (
        name_of(op) in RESHAPES
        and len(op.results) == 1
        and bool(op.operands)
        and is_plain(op.operands[0])
        and is_plain(op.results[0])
    )


def known_value(value: SSAValue) -> Attribute | None:
    if isinstance(value, OpResult) and KNOWN_VALUE in value.op.attributes:
        return value.op.attributes[KNOWN_VALUE]
    return constant_of(value)


def parameter(op: Operation, *places: str | int) -> tuple[int, ...] | None:
    """The integers in the first of `places`, attributes by name or constant operands by index."""
    for place in places:
        if (found := _held(op, place)) is not None:
            return (found.value.data,) if isinstance(found, IntegerAttr) else integers(found)
    return None


def number(op: Operation, name: str, default: int) -> int:
    return (parameter(op, name) or (default,))[0]


def _held(op: Operation, place: str | int) -> Attribute | None:
    if isinstance(place, str):
        return attribute(op, place)
    return known_value(op.operands[place]) if has(op, place) else None


def has(op: Operation, place: str | int) -> bool:
    if isinstance(place, str):
        return attribute(op, place) is not None
    return place < len(op.operands) and str(op.operands[place].type) != "none"


def erase_unused(values: Iterable[SSAValue]) -> None:
    """Erases the views and constants among `values` that have no use, and so on upwards."""
    waiting = list(values)
    while waiting:
        if not isinstance(value := waiting.pop(), OpResult) or (op := value.op).parent is None:
            continue
        if any(result.uses for result in op.results):
            continue
        if name_of(op) in _PURE or KNOWN_VALUE in op.attributes or _names_a_permute(op):
            waiting += op.operands
            op.parent.erase_op(op)


def _names_a_permute(op: Operation) -> bool:
    """Unlike `permute_of`, this does not mind an operand that has changed its type."""
    return name_of(op).startswith(("tilefwk.permute", "tilefwk.transpose")) or bool(recognize(op))
