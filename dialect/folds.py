"""Canonicalization: rewrites of our ops that never add work."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..layout import permutation
from .builder import OpBuilder
from .constants import splat_as
from .foreign import CONSTANT_OPS, constant_of, integers, name_of, set_attribute
from .ops import AnyPermuteOp, PermuteOp, TransposeOp
from .types import shape_of, tensor_like

_REMOVABLE = CONSTANT_OPS | {"tensor.empty", "tensor.extract_slice"}


def replace(op: Operation, values: Sequence[SSAValue], rewriter: PatternRewriter) -> None:
    """Replaces `op`, and erases what only it had a use for."""
    operands = list(op.operands)
    rewriter.replace(op, [], values)
    _erase_unused(operands, rewriter)


def _erase_unused(values: Iterable[SSAValue], rewriter: PatternRewriter) -> None:
    for value in values:
        if not isinstance(value, OpResult) or value.uses or value.op.parent is None:
            continue
        if name_of(value.op) in _REMOVABLE or isinstance(value.op, AnyPermuteOp):
            rewriter.erase(value.op)


class FoldConstantTranspose(RewritePattern):
    """`transpose(x, constant p)` -> `permute(x, p)`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: TransposeOp, rewriter: PatternRewriter, /) -> None:
        if (perm := integers(constant_of(op.perm))) is not None:
            build = OpBuilder(op, rewriter)
            axes = permutation.normalize(perm, len(shape_of(op.source)))
            permuted = build.result(PermuteOp(op.source, axes))
            replace(op, [build.cast(permuted, op.result)], rewriter)


class FoldIdentity(RewritePattern):
    """`permute(x, [0, 1, ...])` -> `x`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AnyPermuteOp, rewriter: PatternRewriter, /) -> None:
        if permutation.is_identity(op.axes):
            replace(op, [op.source], rewriter)


class ComposePermutes(RewritePattern):
    """`permute(permute(x, p), q)` -> `permute(x, [p[i] for i in q])`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AnyPermuteOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(first := op.source.owner, AnyPermuteOp):
            composed = PermuteOp(first.source, permutation.compose(first.axes, op.axes))
            replace(op, [OpBuilder(op, rewriter).result(composed)], rewriter)


class FoldSplat(RewritePattern):
    """`permute(splat)` -> a splat of the result's shape."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AnyPermuteOp, rewriter: PatternRewriter, /) -> None:
        if (value := constant_of(op.source)) is None or not isinstance(op.source, OpResult):
            return
        if (splat := splat_as(value, tensor_like(op.result, shape_of(op.result)))) is not None:
            constant = OpBuilder(op, rewriter).result(constant_like(op.source.op, splat, op.result))
            replace(op, [constant], rewriter)


def constant_like(constant: Operation, value: Attribute, like: SSAValue) -> Operation:
    """A constant op of the same dialect as `constant`, that holds `value`."""
    made = constant.create(
        result_types=[like.type], properties=constant.properties, attributes=constant.attributes
    )
    set_attribute(
        made, "value" if "value" in made.properties | made.attributes else "values", value
    )
    return made


class FoldUnitAxesToReshape(RewritePattern):
    """`permute(x : 4x5x1, [2, 0, 1])` -> `expand(collapse(x) : 4x5) : 1x4x5`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AnyPermuteOp, rewriter: PatternRewriter, /) -> None:
        shape = shape_of(op.source)
        if not permutation.moves_only_unit_axes(op.axes, shape):
            return
        if any(isinstance(use.operation, AnyPermuteOp) for use in op.result.uses):
            return  # Composing comes first: the two may cancel.
        build = OpBuilder(op, rewriter)
        if shape == shape_of(op.result):
            replace(op, [op.source], rewriter)
            return
        sizes = permutation.apply(op.axes, build.dims(op.source))
        squeezed = build.collapse(op.source, _around_unit_axes(shape))
        result = build.expand(squeezed, _around_unit_axes(shape_of(op.result)), sizes)
        replace(op, [result], rewriter)


def _around_unit_axes(shape: Sequence[int | None]) -> list[range]:
    """Groups of axes that each hold one axis whose extent is not 1."""
    starts = [axis for axis, extent in enumerate(shape) if extent != 1]
    bounds = [0, *starts[1:], len(shape)] if starts else []
    return [range(start, end) for start, end in pairwise(bounds)]


class EraseUnused(RewritePattern):
    """Erases a permute whose result has no use."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: AnyPermuteOp | TransposeOp, rewriter: PatternRewriter, /
    ) -> None:
        if not op.result.uses:
            rewriter.erase(op)


FOLDS: tuple[RewritePattern, ...] = (
    FoldConstantTranspose(),
    FoldIdentity(),
    ComposePermutes(),
    FoldSplat(),
    FoldUnitAxesToReshape(),
)
