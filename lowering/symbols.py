"""Ties the planner's run-time unknowns to the IR values that hold them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.ir import SSAValue

from ..dialect.builder import OpBuilder
from ..dialect.foreign import Index
from ..dialect.types import is_dense, strides_of
from ..layout.size import Size, dense_strides, guess, unknown


class Placement(NamedTuple):
    """Where a memref's elements lie in its allocation."""

    offset: Size
    strides: tuple[Size, ...]


class Symbols:
    """Makes the op behind an unknown only when something asks for its value."""

    def __init__(self, build: OpBuilder) -> None:
        self._build = build
        self._makers: dict[str, Callable[[], Index]] = {}

    def define(self, name: str, make: Callable[[], Index]) -> None:
        self._makers[name] = make

    def index(self, size: Size) -> Index:
        if isinstance(size, int):
            return size
        factors = [self._makers[factor.name]() for factor in size.factors]
        return self._build.product([*factors, size.coefficient])

    def indices(self, sizes: Sequence[Size]) -> list[Index]:
        return [self.index(size) for size in sizes]

    def placement(self, buffer: SSAValue, shape: Sequence[Size], name: str) -> Placement:
        if is_dense(buffer):
            return Placement(0, dense_strides(shape))

        @cache
        def metadata() -> memref.ExtractStridedMetaDataOp:
            return self._build.insert(memref.ExtractStridedMetaDataOp(buffer))

        static_strides, offset = strides_of(buffer)
        strides: dict[int, Size] = {
            axis: stride for axis, stride in enumerate(static_strides) if stride is not None
        }
        for axis in reversed(range(len(shape))):
            if axis not in strides:
                # Guess that the memref is row-major wherever its type does not say.
                spans = [abs(guess(strides[other] * shape[other])) for other in strides]
                is_innermost = axis == len(shape) - 1 and 1 not in static_strides
                likely = 1 if is_innermost else max(spans, default=1)
                strides[axis] = unknown(f"{name}.stride{axis}", likely)
                self.define(f"{name}.stride{axis}", lambda axis=axis: metadata().strides[axis])
        self.define(f"{name}.offset", lambda: metadata().offset)
        return Placement(
            unknown(f"{name}.offset", 0) if offset is None else offset,
            tuple(strides[axis] for axis in range(len(shape))),
        )
