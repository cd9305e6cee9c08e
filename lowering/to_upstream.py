"""`--convert-nddma-to-upstream`: the same cores, tiles and transfers, in scf, arith and memref.

Each transfer finishes where it is issued, so waits go and one buffer stands for a ring.
"""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, i8
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialect import nddma
from ..dialect.builder import INDEX, OpBuilder
from ..dialect.foreign import Index, unregistered
from ..dialect.nddma import Window
from ..dialect.nddma.scratch import scratch_layout
from ..dialect.types import element_of, shaped
from ..transforms.erase_layouts import erase_layouts


@dataclass(frozen=True)
class ConvertNddmaToUpstream(ModulePass):
    """Turn nddma launches into loops that upstream MLIR can run."""

    name = "convert-nddma-to-upstream"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for found in [inner for inner in op.walk() if isinstance(inner, nddma.LaunchOp)]:
            _Launch(found).convert()
        for found in [inner for inner in op.walk() if isinstance(inner, nddma.ImplementOp)]:
            Rewriter.inline_block(found.body.block, InsertPoint.before(found))
            Rewriter.erase_op(found)
        erase_layouts(op)


class _Launch:
    def __init__(self, launch: nddma.LaunchOp) -> None:
        self._launch, self._build = launch, OpBuilder(launch)
        self._values: dict[SSAValue, SSAValue] = {}
        self._constants: dict[Operation, SSAValue] = {}
        self._core: Index = 0

    def convert(self) -> None:
        for op in self._launch.walk():
            if isinstance(op, nddma.AllocOp) and _is_needed(op.result):
                self._values[op.result] = self._scratch(op)
            elif isinstance(op, nddma.FillOp):
                self._constants[op] = self._element(op.bits, op.buffer)
            elif isinstance(op, nddma.LoadOp) and op.is_padded:
                self._constants[op] = self._element(op.padding_bits, op.dest)
        with self._loop(0, self._launch.cores.value.data, 1, "core") as self._core:
            self._block(self._launch.body.block)
        Rewriter.erase_op(self._launch)

    def _scratch(self, op: nddma.AllocOp) -> SSAValue:
        shape, strides, offset = scratch_layout(op.result)
        count = op.size_bytes // element_of(op.result).width
        type = MemRefType(shaped(op.result).element_type, [count])
        flat = self._build.result(memref.AllocOp([], [], type), "scratch")
        return self._build.view(flat, offset, shape, strides, "ub")

    def _element(self, bits: int, like: SSAValue) -> SSAValue:
        """Goes through memory, since arith cannot make a complex or an unsigned value."""
        build, width, type = self._build, element_of(like).width, shaped(like).element_type
        cell = build.result(memref.AllocOp([], [], MemRefType(i8, [width])))
        for index, byte in enumerate(bits.to_bytes(width, "little")):
            value = build.result(arith.ConstantOp(IntegerAttr(byte, i8, truncate_bits=True)))
            build.insert(memref.StoreOp.get(value, cell, [build.value(index)]))
        view = unregistered("memref.view").create(
            operands=[cell, build.value(0)], result_types=[MemRefType(type, [])]
        )
        return build.result(memref.LoadOp.get(build.result(view), []), "padding")

    @contextmanager
    def _loop(self, start: Index, stop: Index, step: int, name: str) -> Generator[Index]:
        if (start, stop) == (0, 1):
            yield 0
            return
        body = Block(arg_types=[INDEX])
        body.args[0].name_hint = name
        low, high, stride = map(self._build.value, (start, stop, step))
        self._build.insert(scf.ForOp(low, high, stride, [], body))
        with self._build.inside(body):
            yield body.args[0]
            self._build.insert(scf.YieldOp())

    @contextmanager
    def _elements(self, sizes: Sequence[Index], like: SSAValue) -> Generator[list[Index]]:
        """Loops over a box, in the order of the scratch buffer `like`."""
        strides = scratch_layout(like)[1]
        index: list[Index] = [0] * len(sizes)
        with ExitStack() as loops:
            for axis in sorted(range(len(sizes)), key=lambda axis: -strides[axis]):
                index[axis] = loops.enter_context(self._loop(0, sizes[axis], 1, f"e{axis}"))
            yield index

    def _mapped(self, indices: Sequence[Index]) -> list[Index]:
        return [i if isinstance(i, int) else self._values.get(i, i) for i in indices]

    def _block(self, block: Block) -> None:
        for op in block.ops:
            self._op(op)

    def _op(self, op: Operation) -> None:
        match op:
            case nddma.AllocOp() | nddma.WaitOp() | nddma.InvalidateOp():
                pass
            case nddma.RotateOp():
                self._values[op.result] = self._values[op.buffers[0]]
            case nddma.GridOp():
                self._grid(op)
            case nddma.BoxOp():
                self._transfer(op)
            case nddma.FillOp():
                shape = scratch_layout(op.buffer)[0]
                self._fill(self._constants[op], Window(op.buffer, [0] * len(shape)), shape)
            case _:
                self._other(op)

    def _other(self, op: Operation) -> None:
        clone = self._build.insert(op.clone_without_regions(self._values))
        for old, new in zip(op.regions, clone.regions, strict=True):
            for block in old.blocks:
                new.add_block(copy := Block(arg_types=block.arg_types))
                self._values.update(zip(block.args, copy.args, strict=True))
                with self._build.inside(copy):
                    self._block(block)

    def _grid(self, op: nddma.GridOp) -> None:
        build, extents = self._build, self._mapped(op.extents)
        counts = list(map(build.ceil_div, extents, op.box))
        first, last = 0, build.product(counts)
        if isinstance(op, nddma.TilesOp):
            cores = self._launch.cores.value.data
            each, extra = build.div(last, cores), build.rem(last, cores)
            first, last = (
                build.add(build.mul(core, each), build.min(core, extra))
                for core in (self._core, build.add(self._core, 1))
            )
        with self._loop(
            first, last, 1, "tile" if isinstance(op, nddma.TilesOp) else "part"
        ) as rest:
            for axis in reversed(range(len(counts))):
                count, step = build.max(counts[axis], 1), op.box[axis]
                offset = build.mul(build.rem(rest, count) if axis else rest, step)
                rest = build.div(rest, count) if axis else rest
                if op.offsets[axis].uses:
                    self._values[op.offsets[axis]] = build.value(offset)
                if op.sizes[axis].uses:
                    size = build.min(step, build.sub(extents[axis], offset))
                    self._values[op.sizes[axis]] = build.value(size)
            self._block(op.body.block)

    def _place(self, window: Window, index: Sequence[Index]) -> tuple[SSAValue, list[SSAValue]]:
        indices = map(self._build.add, self._mapped(window.offsets), index)
        return self._values.get(window.memref, window.memref), list(map(self._build.value, indices))

    def _fill(self, value: SSAValue, window: Window, sizes: Sequence[Index]) -> None:
        with self._elements(sizes, window.memref) as index:
            self._build.insert(memref.StoreOp.get(value, *self._place(window, index)))

    def _transfer(self, op: nddma.BoxOp) -> None:
        sizes, (source, dest) = self._mapped(op.sizes), op.windows
        if isinstance(op, nddma.LoadOp) and op.is_padded:
            padded = list(map(self._build.add, sizes, self._mapped(op.padding)))
            self._fill(self._constants[op], dest, padded)
        with self._elements(
            sizes, op.source if isinstance(op, nddma.StoreOp) else op.dest
        ) as index:
            value = self._build.result(memref.LoadOp.get(*self._place(source, index)))
            self._build.insert(memref.StoreOp.get(value, *self._place(dest, index)))


def _is_needed(buffer: SSAValue) -> bool:
    return any(
        not isinstance(use.operation, nddma.WaitOp | nddma.RotateOp)
        or (isinstance(use.operation, nddma.RotateOp) and use.index == 0)
        for use in buffer.uses
    )
