"""Generates `tilefwk.irdl.mlir` from the op definitions: `python -m tilefwk.dialect.irdl`.

xDSL's own export leaves out attributes and constraints, so upstream would not ask for `perm`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from xdsl.dialects.builtin import DenseArrayBase, IndexType, MemRefType, TensorType
from xdsl.ir import ParametrizedAttribute, TypeAttribute
from xdsl.irdl import IRDLOperation, OptionalDef, RangeConstraint, VariadicDef

from .ops import TileFwk

_CONSTRAINTS: dict[type, str] = {
    TensorType: 'irdl.base "!builtin.tensor"',
    MemRefType: 'irdl.base "!builtin.memref"',
    IndexType: "irdl.is index",
    DenseArrayBase: 'irdl.base "#builtin.dense_array"',
}


def generate() -> str:
    lines = ["// Generated from the op definitions. Do not edit.", "irdl.dialect @tilefwk {"]
    for attribute in TileFwk.attributes:
        kind = "type" if issubclass(attribute, TypeAttribute) else "attribute"
        head = f"  irdl.{kind} @{attribute.name.partition('.')[2]}"
        if issubclass(attribute, ParametrizedAttribute):
            lines.append(head)
        else:
            text = '    %text = irdl.base "#builtin.string"'
            lines += [f"{head} {{", text, "    irdl.parameters(text: %text)", "  }"]
    for op in TileFwk.operations:
        body = [f"    {line}" for line in _operation(cast(type[IRDLOperation], op))]
        lines += [f"  irdl.operation @{op.name.partition('.')[2]} {{", *body, "  }"]
    return "\n".join([*lines, "}", ""])


def _operation(op: type[IRDLOperation]) -> Iterator[str]:
    definition = op.get_irdl_definition()
    # IRDL has no optional attributes, but lets an op carry ones that it does not name.
    required = [
        item for item in definition.properties.items() if not isinstance(item[1], OptionalDef)
    ]
    groups: list[Sequence[tuple[str, Any]]] = [definition.operands, definition.results, required]
    for name, field in (item for group in groups for item in group):
        constraint = field.constr
        while isinstance(constraint, RangeConstraint):
            fields: dict[str, Any] = vars(cast(object, constraint))
            constraint = fields.get("constr") or fields["constraint"]
        (base,) = constraint.get_bases()
        yield f"%{name} = {_CONSTRAINTS[base]}"
    for keyword, group in zip(("operands", "results"), groups, strict=False):
        entries = [
            f"{name}: {'variadic ' * isinstance(f, VariadicDef)}%{name}" for name, f in group
        ]
        if entries:
            yield f"irdl.{keyword}({', '.join(entries)})"
    if required:
        entries = [f'"{name}" = %{name}' for name, _ in required]
        yield f"irdl.attributes {{{', '.join(entries)}}}"


if __name__ == "__main__":
    print(generate(), end="")
