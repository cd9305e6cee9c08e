"""`tilefwk.lower` and `tilefwk.run`."""

import operator
import os
from collections.abc import Iterable
from importlib import import_module
from typing import Any, TypeVar, cast

from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..errors import ArgumentError
from ..lowering.lower_permute import LowerPermute
from ..planner.target import DEFAULT_TARGET
from ..runtime.calling import call
from .reading import read_document, source_of
from .text import Document, render, verify
from .text.document import new_context

_Module = TypeVar("_Module")


def _is_onnx(module: object) -> bool:
    return type(module).__name__ == "ModelProto"


def _document_of(module: object) -> Document:
    """A private copy of `module`."""
    if isinstance(module, str):
        return read_document(source_of(module, "<string>"))
    if isinstance(module, ModuleOp):
        verify(module)
        return Document(module.clone())
    if _is_onnx(module):
        return import_module(".onnx", __package__).from_proto(module)
    raise ArgumentError(f"expected MLIR text or an xDSL module, got {type(module).__name__}")


def _apply(module: _Module, *passes: ModulePass) -> _Module:
    document = _document_of(module)
    for step in passes:
        step.apply(new_context(), document.module)
    if _is_onnx(module):
        return import_module(".onnx", __package__).to_proto(document)
    return cast(_Module, "".join(render(document)) if isinstance(module, str) else document.module)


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
    return _apply(module, lowering)


def optimize(module: _Module) -> _Module:
    """Runs `--optimize-permutes` on a copy of `module`, which may also be an `onnx.ModelProto`."""
    from ..transforms.optimize import OptimizePermutes

    return _apply(module, OptimizePermutes())


def run(
    module: object, *arrays: object, entry: str | None = None, engine: str = "interpreter"
) -> list[NDArray[Any]]:
    """Calls a function of `module`, lowered or not, and returns its results."""
    return call(_document_of(module).module, arrays, entry, engine)
