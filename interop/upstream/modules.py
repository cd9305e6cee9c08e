"""An upstream `ir.Module` in, and one of the same context out, by way of generic text."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from xdsl.ir import Attribute, Operation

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


def open_module(module: Any) -> tuple[Document, Callable[[Document], Any]]:
    """The document of `module`, and what turns it into a module again."""
    text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    document = read_generic(text, "<module>")
    verify(document.module)
    weights = _weights_of(document, module) if document.resources else {}
    return document, lambda result: _write_module(result, module, weights)


def _write_module(document: Document, original: Any, weights: dict[str, Any]) -> Any:
    """A new module in the context of `original`, which shares its weights."""
    context = original.context
    weights = _stand_in_for(weights, document)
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
    for op, name, key in _resource_uses(document, module) if weights else ():
        if key in weights:
            op.attributes[name] = weights[key]
    return module


def _knows(context: Any, op_name: str) -> bool:
    with suppress(LookupError, ValueError):
        context.dialects[op_name.partition(".")[0]]  # Loads it.
    return context.is_registered_operation(op_name)


def _weights_of(document: Document, module: Any) -> dict[str, Any]:
    """The module's own `dense_resource` attributes, by their text."""
    weights: dict[str, Any] = {}
    hidden: set[str] = set()
    for op, name, key in _resource_uses(document, module):
        if name in op.attributes:
            weights[key] = op.attributes[name]
        else:  # The bindings cannot reach a property of an unregistered op.
            hidden.add(key)
    return {key: weight for key, weight in weights.items() if key not in hidden}


def _stand_in_for(weights: dict[str, Any], document: Document) -> dict[str, Any]:
    """Parsing a resource again would copy and rename it, so a placeholder takes its place."""
    replaced: dict[str, Any] = {}
    prefix = f"kept_{os.urandom(8).hex()}"
    for op in document.module.walk():
        for table, name, value, blob in _resources_in(op):
            if document.resources.get(blob.name) is blob and str(value) in weights:
                table[name] = Literal(
                    Written(Resource(f"{prefix}_{len(replaced)}"), value.data.type)
                )
                replaced[str(table[name])] = weights[str(value)]
    return replaced


def _resources_in(op: Operation) -> Iterator[tuple[dict[str, Attribute], str, Literal, Resource]]:
    for table in (op.properties, op.attributes):
        for name, value in table.items():
            if isinstance(value, Literal) and isinstance(value.data.value, Resource):
                yield table, name, value, value.data.value


def _resource_uses(document: Document, module: Any) -> Iterator[tuple[Any, str, str]]:
    """Each op of `module` that has a `dense_resource`, with the attribute's name and its text.

    `document` is the same IR, and says where they are: the bindings raise, or abort the process,
    when asked for some other attributes, such as a complex constant.
    """
    waiting = [module.operation]
    for ours in document.module.walk():
        op = waiting.pop()
        inside = [inner.operation for region in op.regions for block in region for inner in block]
        waiting += reversed(inside)
        for _, name, value, _ in _resources_in(ours):
            yield op, name, str(value)
