"""Copies that need two passes, through a row-major temporary."""

from xdsl.ir import OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialect.builder import OpBuilder
from ..dialect.copy import CopyOp
from ..dialect.foreign import attribute, name_of
from ..dialect.symbols import Symbols

_VIEW_OPS = {
    f"memref.{name}"
    for name in (
        *("subview", "reinterpret_cast", "cast", "transpose", "view", "reshape"),
        *("collapse_shape", "expand_shape", "extract_strided_metadata", "assume_alignment"),
    )
}


class StageCopy(RewritePattern):
    """`copy(a, b)` -> `copy(a, temporary)`, `copy(temporary, b)`.

    For sides that share an allocation, and for layouts whose blocks do not nest.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CopyOp, rewriter: PatternRewriter, /) -> None:
        build = OpBuilder(op, rewriter)
        if are_apart(op.source, op.dest) and Symbols(build).pieces_of(op) is not None:
            return
        shape = op.shape or build.dims(op.source)
        staged = build.alloc(op.source, shape, "staged")
        build.insert(CopyOp(op.source, staged, shape=shape, source_layout=op.source_layout))
        build.insert(
            CopyOp(
                staged,
                op.dest,
                op.axes,
                shape=shape,
                dest_layout=op.dest_layout,
                padding=op.padding,
            )
        )
        rewriter.erase(op)


def are_apart(a: SSAValue, b: SSAValue) -> bool:
    return _allocations(a).isdisjoint(_allocations(b))


def _allocations(buffer: SSAValue) -> set[object]:
    """What `buffer` may be a view of, as far as its function shows."""
    found: set[object] = set()
    seen, waiting = {buffer}, [buffer]
    while waiting:
        value = waiting.pop()
        op = value.op if isinstance(value, OpResult) else None
        name = name_of(op) if op else None
        if op and (name in _VIEW_OPS or name == "arith.select"):
            sources = set(op.operands[1:] if name == "arith.select" else op.operands[:1])
            waiting += sources - seen
            seen |= sources
        else:
            found.add(attribute(op, "name") if op and name == "memref.get_global" else value)
    return found
