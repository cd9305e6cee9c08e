"""`tilefwk.copy` to planned `nddma` launches."""

from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.ir import OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialect import nddma
from ..dialect.builder import OpBuilder
from ..dialect.foreign import Index, attribute, name_of
from ..dialect.ops import CopyOp
from ..dialect.types import element_of, shape_of, strides_of
from ..layout import permutation
from ..layout.size import Size
from ..layout.strided import StridedCopy
from ..planner.guess import guessed_shape
from ..planner.plan import plan_copy
from ..planner.target import Target
from .launch import build_launch
from .pipeline import pipeline
from .symbols import Symbols

_VIEW_OPS = {
    f"memref.{name}"
    for name in (
        *("subview", "reinterpret_cast", "cast", "transpose", "view", "reshape"),
        *("collapse_shape", "expand_shape", "extract_strided_metadata", "assume_alignment"),
    )
}


class StageOverlappingCopy(RewritePattern):
    """`copy(a, b)` within one allocation -> `copy(a, temporary)`, `copy(temporary, b)`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CopyOp, rewriter: PatternRewriter, /) -> None:
        if _allocations(op.source).isdisjoint(_allocations(op.dest)):
            return
        build = OpBuilder(op, rewriter)
        staged = build.alloc(op.source, build.dims(op.source), "staged")
        build.insert(CopyOp(op.source, staged))
        build.insert(CopyOp(staged, op.dest, op.axes))
        build.insert(memref.DeallocOp.get(staged))
        rewriter.erase(op)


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


@dataclass
class LowerCopy(RewritePattern):
    """`copy(a, p, b)` -> `nddma.implement` around a planned, double-buffered launch."""

    target: Target
    cores: int | None = None
    tile: tuple[int, ...] | None = None

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CopyOp, rewriter: PatternRewriter, /) -> None:
        if 0 in shape_of(op.source) or 0 in shape_of(op.dest):
            rewriter.erase(op)
            return
        build = OpBuilder(op, rewriter)
        implement = build.insert(nddma.ImplementOp(op))
        with build.inside(implement.body.block):
            symbols = Symbols(build)
            shape = _common_shape(op, build, symbols)
            source = symbols.placement(op.source, shape, "source")
            dest = symbols.placement(op.dest, permutation.apply(op.axes, shape), "dest")
            dest_strides = permutation.apply(permutation.inverse(op.axes), dest.strides)
            plan = plan_copy(
                StridedCopy.between(shape, source.strides, dest_strides),
                element_of(op.source).width,
                self.target,
                self.cores,
                self.tile,
            )
            copy = plan.problem.copy
            extents = symbols.indices(copy.shape)
            views = [
                _view(build, buffer, symbols.index(offset), extents, symbols.indices(strides), name)
                for buffer, offset, strides, name in (
                    (op.source, source.offset, copy.source_strides, "src"),
                    (op.dest, dest.offset, copy.dest_strides, "dst"),
                )
            ]
            pipeline(build_launch(build, plan, extents, *views), plan.buffers)
        rewriter.erase(op)


def _common_shape(op: CopyOp, build: OpBuilder, symbols: Symbols) -> tuple[Size, ...]:
    """The source's shape, as static as either side makes it."""
    from_dest = permutation.apply(permutation.inverse(op.axes), shape_of(op.dest))
    shape = [b if a is None else a for a, b in zip(shape_of(op.source), from_dest, strict=True)]
    for axis in range(len(shape)):
        symbols.define(f"dim{axis}", lambda axis=axis: build.dim(op.source, axis))
    return guessed_shape(shape)


def _view(
    build: OpBuilder,
    buffer: SSAValue,
    offset: Index,
    shape: list[Index],
    strides: list[Index],
    name: str,
) -> SSAValue:
    """`buffer` with the axes of the plan, which may be the ones it has."""
    if (shape_of(buffer), strides_of(buffer)) == (tuple(shape), (tuple(strides), offset)):
        return buffer
    return build.view(buffer, offset, shape, strides, name)
