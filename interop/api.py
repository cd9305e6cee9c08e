"""`tilefwk.lower` and `tilefwk.run`."""

import operator
import os
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

from ..errors import ArgumentError
from ..lowering.lower_permute import LowerPermute
from ..planner.target import DEFAULT_TARGET
from ..runtime.calling import call
from .reading import read_document, source_of
from .text import Document, render, verify
from .text.document import new_context

_Module = TypeVar("_Module", str, ModuleOp)


def _document_of(module: object) -> Document:
    """A private copy of `module`."""
    if isinstance(module, str):
        return read_document(source_of(module, "<string>"))
    if isinstance(module, ModuleOp):
        verify(module)
        return Document(module.clone())
    raise ArgumentError(f"expected MLIR text or an xDSL module, got {type(module).__name__}")


def lower(
    module: _Module,
    target: str | os.PathLike[str] = DEFAULT_TARGET,
    *,
    cores: int | None = None,
    tile: Iterable[int] | None = None,
) -> _Module:
    """Runs `--lower-permute` on a copy of `module`, and returns the same kind of thing."""
    try:
        lowering = LowerPermute(
            os.fspath(target),
            None if cores is None else operator.index(cores),
            None if tile is None else tuple(map(operator.index, tile)),
        )
    except TypeError as error:
        raise ArgumentError(f"bad target, cores or tile: {error}") from None
    document = _document_of(module)
    lowering.apply(new_context(), document.module)
    return cast(_Module, "".join(render(document)) if isinstance(module, str) else document.module)


def run(
    module: object, *arrays: object, entry: str | None = None, engine: str = "interpreter"
) -> list[NDArray[Any]]:
    """Calls a function of `module`, lowered or not, and returns its results."""
    return call(_document_of(module).module, arrays, entry, engine)
