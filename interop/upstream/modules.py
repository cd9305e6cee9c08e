"""An upstream `ir.Module` in, and one of the same context out, by way of generic text."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...dialect.foreign import name_of
from ...dialect.literals import Literal, Resource, Written
from ...errors import Error
from ..text import Document, render, verify
from .builders import sibling
from .generic import read_generic

_TO_BUFFER = "bufferization.to_buffer"
_OLD_TO_BUFFER = "bufferization.to_memref"
"""Its name until LLVM 21."""


def is_upstream_module(module: object) -> bool:
    return type(module).__name__ == "Module" and "._mlir_libs" in type(module).__module__


def read_module(module: Any) -> Document:
    text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    document = read_generic(text, "<module>")
    verify(document.module)
    return document


def write_module(document: Document, original: Any) -> Any:
    """A new module in the context of `original`, which shares its weights."""
    context = original.context
    weights = _stand_in_for_weights(document, original)
    names = {name_of(op) for op in document.module.walk()}
    pieces = render(document, generic=True)
    if _knows(context, _OLD_TO_BUFFER):
        pieces = [
            f'"{_OLD_TO_BUFFER}"' if piece == f'"{_TO_BUFFER}"' else piece for piece in pieces
        ]
        names.discard(_TO_BUFFER)
    if not all(_knows(context, name) for name in names):  # nddma, or what jaxlib lacks.
        context.allow_unregistered_dialects = True
    try:
        module = original.parse("".join(pieces), context)
    except sibling(original, "ir").MLIRError as error:
        raise Error(f"these bindings do not accept the result: {error}") from None
    for op, name, key in _resource_uses(module) if weights else ():
        if key in weights:
            op.attributes[name] = weights[key]
    return module


def _knows(context: Any, op_name: str) -> bool:
    with suppress(LookupError, ValueError):
        context.dialects[op_name.partition(".")[0]]  # Loads it.
    return context.is_registered_operation(op_name)


def _stand_in_for_weights(document: Document, original: Any) -> dict[str, Any]:
    """Parsing a resource again would copy and rename it, so a placeholder takes its place."""
    attributes = {key: op.attributes[name] for op, name, key in _resource_uses(original)}
    weights: dict[str, Any] = {}
    prefix = f"kept_{os.urandom(8).hex()}"
    for op in document.module.walk():
        for table in (op.properties, op.attributes):
            for name, value in table.items():
                if not isinstance(value, Literal) or not isinstance(
                    blob := value.data.value, Resource
                ):
                    continue
                if document.resources.get(blob.name) is blob and str(value) in attributes:
                    table[name] = Literal(
                        Written(Resource(f"{prefix}_{len(weights)}"), value.data.type)
                    )
                    weights[str(table[name])] = attributes[str(value)]
    return weights


def _resource_uses(module: Any) -> Iterator[tuple[Any, str, str]]:
    """Each op that has a `dense_resource`, with the attribute's name and its text."""
    sample = "dense_resource<tilefwk_sample> : tensor<1xi8>"  # The class has no TypeID in Python.
    kind = sibling(module, "ir").Attribute.parse(sample, module.context).typeid
    waiting = [module.operation]
    while waiting:
        op = waiting.pop()
        waiting += [inner.operation for region in op.regions for block in region for inner in block]
        for entry in [op.attributes[index] for index in range(len(op.attributes))]:
            if entry.attr.typeid == kind:
                yield op, entry.name, str(entry.attr)
