"""The indices and views inside an `nddma.implement`, as polynomials."""

from collections.abc import Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue

from ...dialect import nddma
from ...dialect.aliasing import ALLOC_OPS
from ...dialect.foreign import Index, constant_of, defining_op, name_of, window_of
from ...dialect.types import element_of, is_dense, shape_of, strides_of
from ...layout.size import Size, dense_strides
from ...planner.guess import guessed_shape
from .polynomial import Poly, Unproved, apply, require

_OPERATORS = {
    "arith.addi": "+",
    "arith.subi": "-",
    "arith.muli": "*",
    "arith.divui": "/",
    "arith.remui": "%",
    "arith.minsi": "min",
}
_MAX_FOLLOWED = 8
"""Ops between an allocation's size and the extent that it is computed from."""


class View(NamedTuple):
    side: str
    """`source` or `dest`."""
    offset: Poly
    shape: list[Poly]
    strides: list[Poly]


class Values:
    def __init__(self, op: nddma.ImplementOp) -> None:
        self._indices: dict[SSAValue, Poly] = {}
        self._names = {f"dim{axis}": self.index(n) for axis, n in enumerate(op.shape or ())}
        self.views: dict[SSAValue, View] = {}
        shape = guessed_shape(op.static_extents)
        for side, value, layout in zip(("source", "dest"), op.operands, op.layouts, strict=False):
            extents, (strides, offset) = layout.storage_shape(shape), strides_of(value)
            steps = [
                Poly.of(f"{side}.stride{a}" if s is None else s) for a, s in enumerate(strides)
            ]
            self.views[value] = View(
                side,
                Poly.of(f"{side}.offset" if offset is None else offset),
                self.sizes(extents),
                self.sizes(dense_strides(extents)) if is_dense(value) else steps,
            )

    def size(self, size: Size) -> Poly:
        """A size of the copy algebra."""
        if isinstance(size, int):
            return Poly.of(size)
        total = Poly.of(size.coefficient)
        for factor in size.factors:
            if factor.formula is None:
                total *= self._names.get(factor.name, Poly.of(factor.name))
            else:
                total *= apply(factor.formula[0], *self.sizes(factor.formula[1:]))
        return total

    def sizes(self, sizes: Iterable[Size]) -> list[Poly]:
        return list(map(self.size, sizes))

    def fresh(self, value: SSAValue, hint: str) -> Poly:
        """A variable whose name is part of no other's."""
        return self.bind(value, Poly.of(f"<{hint}{len(self._indices)}>"))

    def bind(self, value: SSAValue, poly: Poly) -> Poly:
        self._indices[value] = poly
        return poly

    def index(self, index: Index) -> Poly:
        if isinstance(index, int):
            return Poly.of(index)
        if isinstance(constant := constant_of(index), IntegerAttr):
            return Poly.of(constant.value.data)
        return self._indices[index] if index in self._indices else self.fresh(index, "value")

    def indices(self, indices: Iterable[Index]) -> list[Poly]:
        return list(map(self.index, indices))

    def view(self, value: SSAValue) -> View:
        require(value in self.views, "this is a view of the copy's source or destination")
        return self.views[value]

    def evaluate(self, op: Operation) -> None:
        """Takes in an op that has no effect, and refuses any other."""
        name = name_of(op)
        if name in _OPERATORS and isinstance(op.results[0].type, IndexType):
            a, b = self.indices(op.operands)
            require(name not in ("arith.divui", "arith.remui") or b.constant, "no divisor is 0")
            self.bind(op.results[0], apply(_OPERATORS[name], a, b))
        elif name == "memref.dim":
            shape, axis = self.view(op.operands[0]).shape, self.index(op.operands[1]).constant
            require(axis in range(len(shape)), "this names an axis")
            self.bind(op.results[0], shape[axis or 0])
        elif name == "memref.extract_strided_metadata":
            _, offset, shape, strides = self.view(op.operands[0])
            self._indices.update(zip(op.results[1:], [offset, *shape, *strides], strict=False))
        elif name == "memref.reinterpret_cast":
            self.views[op.results[0]] = self._cast(op)
        elif name != "arith.constant":
            raise Unproved(f"the proof does not follow '{name}'")

    def check_allocation(self, side: SSAValue) -> None:
        """Sizes that are computed from the copy's own must be its storage's. Others are given."""
        if (alloc := defining_op(side, *ALLOC_OPS)) is not None:
            extents = zip(self.view(side).shape, shape_of(side), strict=True)
            wanted = [extent for extent, declared in extents if declared is None]
            for size, extent in zip(alloc.operands, wanted, strict=False):
                if self._follow(size, _MAX_FOLLOWED):
                    require(self.index(size) == extent, "the allocation has the copy's shape")

    def _follow(self, value: SSAValue, depth: int) -> bool:
        """Takes in an index from outside, if it derives from the copy's operands alone."""
        if value in self._indices or value in self.views or constant_of(value) is not None:
            return True
        op = defining_op(value, *_OPERATORS, "memref.dim")
        if op is None or not depth or not all(self._follow(v, depth - 1) for v in op.operands):
            return False
        self.evaluate(op)
        return True

    def _cast(self, op: Operation) -> View:
        require(
            element_of(op.results[0]) == element_of(op.operands[0]),
            "the view keeps the element type",
        )
        offsets, shape, strides = map(self.indices, window_of(op))
        declared_strides, declared_offset = strides_of(op.results[0])
        declared = [declared_offset, *shape_of(op.results[0]), *declared_strides]
        actual = [*offsets, *shape, *strides]
        agrees = len(actual) == len(declared) and all(
            number in (None, poly.constant) for number, poly in zip(declared, actual, strict=False)
        )
        require(agrees and len(offsets) == 1, "the view has the numbers in its type")
        return View(self.view(op.operands[0]).side, offsets[0], shape, strides)
