"""The rules for linalg's structured ops."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap

from ...dialect.foreign import attribute, integer_list, name_of, set_attribute
from ...dialect.types import shape_of
from ...layout import permutation
from ..views import number
from .axes import Axes, Labels, Order
from .rules import elementwise, labels_of, without, write


def generic(op: Operation) -> Axes | None:
    """Labels are loops. An axis that is indexed by a constant gets a label past them."""
    maps = [entry.data for entry in _list(op, "indexing_maps") if isinstance(entry, AffineMapAttr)]
    iterators = _list(op, "iterator_types")
    loops = tuple(range(len(iterators)))
    indices = [expr for map in maps for expr in map.results]
    if not all(isinstance(expr, AffineDimExpr | AffineConstantExpr) for expr in indices):
        return None
    fixed: dict[int, AffineExpr] = {}

    def label(expr: AffineExpr) -> int:
        if isinstance(expr, AffineDimExpr):
            return loops[expr.position]
        fixed[new := len(loops) + len(fixed)] = expr
        return new

    operands = [tuple(map(label, indexing.results)) for indexing in maps]
    inputs = len(op.operands) - len(op.results)
    readers = {
        inner: number(inner, "dim", 0) for inner in op.walk() if name_of(inner) == "linalg.index"
    }
    if len(operands) != len(op.operands) or any(inner.parent_op() is not op for inner in readers):
        return None
    serial = tuple(loop for loop in loops if "parallel" not in str(iterators[loop]))
    moving = [
        {axis for axis, size in zip(labels, shape_of(value), strict=True) if size != 1} - {*fixed}
        if labels
        else set[int]()
        for labels, value in zip(operands, op.operands, strict=True)
    ]

    def allows(order: Order) -> bool:
        """A reduction must meet its elements in the same order, and no access may turn strided."""
        return order.of(serial) == serial and all(
            _is_contiguous(new, order.of(loops), axes) >= _is_contiguous(old, loops, axes)
            for old, new, axes in zip(operands, order.operands, moving, strict=True)
        )

    def update(order: Order) -> None:
        nest = order.of(loops)
        exprs = fixed | {loop: AffineDimExpr(depth) for depth, loop in enumerate(nest)}
        new = (AffineMap(len(nest), 0, tuple(map(exprs.__getitem__, of))) for of in order.operands)
        set_attribute(op, "indexing_maps", ArrayAttr(map(AffineMapAttr, new)))
        set_attribute(op, "iterator_types", ArrayAttr(permutation.apply(nest, iterators)))
        for inner, loop in readers.items():
            write(inner, "dim", nest.index(loop))

    whole = {*fixed, *serial, *readers.values()}
    only_copies = len(op.regions[0].block.ops) == 1  # It would become a transpose itself.
    absorbs = () if only_copies else range(inputs)
    return Axes(operands, operands[inputs:], whole, allows, update, absorbs)


def _list(op: Operation, name: str) -> Sequence[Attribute]:
    found = attribute(op, name)
    return cast(ArrayAttr[Attribute], found).data if isinstance(found, ArrayAttr) else ()


def _is_contiguous(labels: Labels, nest: Labels, moving: set[int]) -> bool:
    """Whether the innermost loop that moves through an operand steps along its last axis."""
    last_axis, last_loop = (
        [label for label in of if label in moving][-1:] for of in (labels, nest)
    )
    return last_axis == last_loop


def named_elementwise(op: Operation) -> Axes | None:
    has_index = any(name_of(inner) == "linalg.index" for inner in op.walk())
    return None if has_index else elementwise(op)


def broadcast(op: Operation) -> Axes:
    labels, added = labels_of(op.results[0]), integer_list(op, "dimensions")

    def update(order: Order) -> None:
        write(op, "dimensions", sorted(map(order.results[0].index, added)))

    return Axes([without(labels, added), labels], [labels], update=update, spreads=True)
