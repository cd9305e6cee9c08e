"""Canonicalization around `tilefwk.view`, so that packs join the chain that they are part of."""

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..layout import permutation
from ..layout.blocked import Layout
from ..layout.named import LayoutSpec
from ..layout.pieces import is_same_storage
from .builder import OpBuilder
from .foreign import Index, constant_of, name_of
from .layout_attr import LayoutAttr
from .ops import MoveOp, ViewOp, move
from .rewriting import feeds_a_move, replace
from .types import encoding_of, layout_of, shape_of, storage_shape, symbolic


def encoding_for(layout: Layout) -> LayoutAttr:
    return LayoutAttr(LayoutSpec(str(layout)))


def logical_dims(build: OpBuilder, tensor: SSAValue) -> list[Index]:
    return tensor.owner.shape if isinstance(tensor.owner, ViewOp) else build.dims(tensor)


class FoldMoveOfNothing(RewritePattern):
    """`permute(x : 2x3, [1, 0]) : 3x2 in dim order [1, 0]` -> `view(x)`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MoveOp, rewriter: PatternRewriter, /) -> None:
        if not op.has_layout or feeds_a_move(op):
            return
        shape = symbolic(shape_of(op.source))
        if is_same_storage(shape, layout_of(op.source), layout_of(op.result).before(op.axes)):
            if op.source.type == op.result.type and permutation.is_identity(op.axes):
                replace(op, [op.source], rewriter)
                return
            build = OpBuilder(op, rewriter)
            sizes = permutation.apply(op.axes, logical_dims(build, op.source))
            replace(op, [build.result(ViewOp(op.source, sizes, encoding_of(op.result)))], rewriter)


class FoldViews(RewritePattern):
    """`view(view(x))` -> `view(x)`; a view of `x` as what it is -> `x`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ViewOp, rewriter: PatternRewriter, /) -> None:
        if op.source.type == op.result.type and not op.dynamic_shape:
            replace(op, [op.source], rewriter)
        elif isinstance(inner := op.source.owner, ViewOp):
            if inner.source.type == op.result.type and _is_storage(op.result, op.source):
                replace(op, [inner.source], rewriter)
                return
            view = ViewOp(inner.source, op.shape, encoding_of(op.result))
            replace(op, [OpBuilder(op, rewriter).result(view)], rewriter)


class FoldDimOfView(RewritePattern):
    """`dim(view(x, [a, b]), 1)` -> `b`."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if name_of(op) == "tensor.dim" and isinstance(view := op.operands[0].owner, ViewOp):
            axis = constant_of(op.operands[1])
            if isinstance(axis, IntegerAttr) and axis.value.data in range(len(view.shape)):
                replace(op, [OpBuilder(op, rewriter).value(view.shape[axis.value.data])], rewriter)


def _is_storage(plain: SSAValue, blocked: SSAValue) -> bool:
    """Whether `plain` has the axes of the storage of `blocked`."""
    expected = storage_shape(layout_of(blocked), shape_of(blocked))
    return encoding_of(plain) is None and shape_of(plain) == expected


class PermuteStorageOnWrite(RewritePattern):
    """`permute(view(move(x) : L))` -> `view(move(x) : L with its storage axes permuted)`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MoveOp, rewriter: PatternRewriter, /) -> None:
        view = op.source.owner
        if op.has_layout or not isinstance(view, ViewOp) or view.dynamic_shape:
            return
        if isinstance(first := view.source.owner, MoveOp) and _is_storage(op.source, view.source):
            build = OpBuilder(op, rewriter)
            encoding = encoding_for(layout_of(first.result).with_storage_permuted(op.axes))
            moved = build.result(move(first.source, first.axes, encoding, first.padding))
            result = ViewOp(moved, permutation.apply(op.axes, view.shape), None)
            replace(op, [build.result(result)], rewriter)


class PermuteStorageOnRead(RewritePattern):
    """`move(view(permute(x)) : L)` -> `move(view(x) : L with its storage axes permuted)`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MoveOp, rewriter: PatternRewriter, /) -> None:
        view = op.source.owner
        if not isinstance(view, ViewOp) or view.dynamic_shape:
            return
        first = view.source.owner
        if (
            isinstance(first, MoveOp)
            and not first.has_layout
            and _is_storage(view.source, op.source)
        ):
            build = OpBuilder(op, rewriter)
            layout = layout_of(op.source).with_storage_permuted(permutation.inverse(first.axes))
            source = build.result(ViewOp(first.source, view.shape, encoding_for(layout)))
            moved = move(source, op.axes, encoding_of(op.result), op.padding)
            replace(op, [build.result(moved)], rewriter)
