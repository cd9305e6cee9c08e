"""`--import-permutes`."""

import warnings
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialect.builder import OpBuilder
from ..dialect.checks import check_copy, check_movable, check_permuted
from ..dialect.folds import FoldConstantTranspose, replace
from ..dialect.foreign import name_of
from ..dialect.location import position_of
from ..dialect.ops import CopyOp, PermuteOp, TransposeOp
from ..dialect.types import is_memref, is_tensor
from ..errors import Error, SkippedOpWarning
from .driver import apply_patterns
from .recognize import recognize


def can_import(op: Operation, *values: SSAValue) -> bool:
    """Whether tilefwk can move `values`, the data of `op`. Warns if it cannot."""
    try:
        for value in values:
            check_movable(value.type)
        if not all(map(is_tensor if op.results else is_memref, (v.type for v in values))):
            raise Error("it mixes tensors and memrefs")
    except Error as error:
        message = f"'{name_of(op)}' is left as it is: {error.message}"
        warnings.warn(SkippedOpWarning(message, position_of(op)), stacklevel=1)
        return False
    return True


class ImportPermute(RewritePattern):
    """A linalg, TOSA or StableHLO transpose -> `tilefwk.permute`, or `tilefwk.copy` on memrefs."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (found := recognize(op)) is None or not can_import(op, found.source, found.dest):
            return
        source, perm, dest = found
        build = OpBuilder(op, rewriter)
        if isinstance(perm, SSAValue):
            transpose = TransposeOp.build(operands=[source, perm], result_types=[dest.type])
            replace(op, [build.result(transpose)], rewriter)
        elif op.results:
            perm = check_permuted(source.type, perm, dest.type, "the result")
            replace(op, [build.cast(build.result(PermuteOp(source, perm)), dest)], rewriter)
        else:
            check_copy(source.type, perm, dest.type)
            build.insert(CopyOp(source, dest, perm))
            rewriter.erase(op)


def import_permutes(module: ModuleOp) -> None:
    apply_patterns(module, ImportPermute())
    apply_patterns(module, FoldConstantTranspose())


@dataclass(frozen=True)
class ImportPermutes(ModulePass):
    """Turn other dialects' transposes into tilefwk ops."""

    name = "import-permutes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        import_permutes(op)
