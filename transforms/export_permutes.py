"""`--export-permutes`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialect.builder import OpBuilder
from ..dialect.folds import FoldConstantTranspose
from ..dialect.foreign import integer_list, name_of
from ..dialect.types import encoding_of, shape_of
from ..errors import ArgumentError, Error
from ..layout import permutation
from .driver import apply_patterns
from .spelling import SPELLINGS, Spelling


@dataclass
class ExportPermute(RewritePattern):
    """`tilefwk.permute` -> another dialect's transpose."""

    spelling: Spelling

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if name_of(op) == "tilefwk.transpose":
            raise Error(
                "cannot export a transpose whose perm is not a constant: "
                "linalg, TOSA and StableHLO keep the perm in an attribute"
            )
        if name_of(op) not in ("tilefwk.permute", "tilefwk.permute_element"):
            return
        result = source = op.operands[0]
        if encoding_of(source) is not None or encoding_of(op.results[0]) is not None:
            return
        if rank := len(shape_of(source)):  # TOSA has no transpose of rank 0.
            perm = permutation.normalize(integer_list(op, "perm"), rank)
            result = self.spelling.permute(OpBuilder(op, rewriter), source, perm)
        rewriter.replace(op, [], [result])


@dataclass(frozen=True)
class ExportPermutes(ModulePass):
    """Turn tilefwk's permutes into the transposes of linalg, TOSA or StableHLO."""

    name = "export-permutes"

    to: str = "linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.to not in SPELLINGS:
            raise ArgumentError(f"cannot export to '{self.to}'; expected {', '.join(SPELLINGS)}")
        apply_patterns(op, FoldConstantTranspose())
        apply_patterns(op, ExportPermute(SPELLINGS[self.to]))
