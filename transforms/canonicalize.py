"""`--canonicalize`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialect.folds import FOLDS, EraseUnused
from .driver import apply_patterns


@dataclass(frozen=True)
class Canonicalize(ModulePass):
    """Fold, compose and erase tilefwk ops, and leave all others as they are."""

    name = "canonicalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, EraseUnused(), *FOLDS, repeat=True)
