"""What the readers and writers of graph formats share: a model is a module with one function."""

import re
from collections.abc import Sequence
from functools import cache

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    StringAttr,
    TensorType,
)
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.parser import Parser

from ..errors import Error
from .text.document import new_context


@cache
def element_type(name: str) -> Attribute:
    return Parser(new_context(), name).parse_type()


def tensor_type(element: Attribute, shape: Sequence[int | None]) -> Attribute:
    return TensorType(
        element, [DYNAMIC_INDEX if size is None or size < 0 else size for size in shape]
    )


def identifier(name: str) -> str:
    """`name`, as far as MLIR and C can spell it."""
    word = re.sub(r"\W", "_", name, flags=re.ASCII).strip("_")
    return word if word[:1].isalpha() else f"v{word}"


def module_of(block: Block, results: Sequence[SSAValue], file: str) -> ModuleOp:
    block.add_op(func.ReturnOp(*results))
    signature = block.arg_types, [result.type for result in results]
    module = ModuleOp([func.FuncOp("main", signature, Region(block))])
    module.location = FileLineColLoc(StringAttr(file), IntAttr(0), IntAttr(0))
    return module


def entry_block(module: ModuleOp, format: str) -> Block:
    """The body of the module's one function, or else of its one public function."""
    functions = [op for op in module.ops if isinstance(op, func.FuncOp) and not op.is_declaration]
    public = [op for op in functions if op.sym_visibility != StringAttr("private")]
    if len(found := public or functions) != 1:
        raise Error(f"{format} holds one graph, but the module has {len(found)} public functions")
    if len(found[0].body.blocks) != 1:
        raise Error(f"{format} has no branches, but @{found[0].sym_name.data} has several blocks")
    return found[0].body.block


class Names:
    """Gives out names that are not taken."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._counts: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
