"""The `nddma` ops, run core after core under the sanitizer.

Every address comes from the IR's own operands and types. Nothing here asks the planner.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from functools import lru_cache
from math import prod
from typing import Any, cast

import numpy as np

from ...dialect import nddma
from ...dialect.nddma.control import launch_around
from ...dialect.nddma.scratch import scratch_layout
from ...dialect.types import element_of
from ...layout import permutation
from ...planner.engines import Loop
from ..machine import Machine, Step, handles
from ..memory import Buffer, MemRef, SanitizerError, overlaps_itself
from ..sanitizer import Core, Ledger, Scratch


def _core(machine: Machine) -> Core:
    return cast(Core, machine.core)


def _effect(action: Callable[..., object]) -> Step:
    """The step of an op with no results."""

    def step(*operands: Any) -> tuple[()]:
        action(*operands)
        return ()

    return step


@contextmanager
def _ledger(machine: Machine, is_open: bool) -> Generator[Ledger]:
    if machine.ledger is not None:
        yield machine.ledger
        return
    machine.ledger = Ledger(is_open)
    yield machine.ledger
    machine.ledger.close()
    machine.ledger = None


@handles("nddma.implement")
def implement(op: nddma.ImplementOp, machine: Machine) -> Step:
    def run(source: MemRef, dest: MemRef) -> None:
        if (shape := permutation.apply(op.axes, source.shape)) != dest.shape:
            raise SanitizerError(f"copies shape {list(shape)} into shape {list(dest.shape)}")
        dest.write()
        with _ledger(machine, is_open=False) as ledger:
            ledger.expect(dest, op)
            machine.run(op.body.block)

    return _effect(run)


@handles("nddma.launch")
def launch(op: nddma.LaunchOp, machine: Machine) -> Step:
    stores = [inner for inner in op.walk() if isinstance(inner, nddma.StoreOp)]

    def run() -> None:
        with _ledger(machine, is_open=True) as ledger:
            ledger.start_launch()
            outside = [store for store in stores if not op.is_ancestor(store.dest.owner)]
            outputs: list[MemRef] = [machine.values[store.dest] for store in outside]
            if ledger.is_open:
                for store, output in zip(outside, outputs, strict=True):
                    ledger.expect(output, store)
            for number in range(op.cores.value.data):
                machine.core = Core(number)
                machine.run(op.body.block)
                _check_drained(machine)
            machine.core = None
            for output in outputs:
                output.buffer.is_stored_to = True

    return _effect(run)


def _check_drained(machine: Machine) -> None:
    for buffer in _core(machine).buffers:
        for transfers in buffer.pending.values():
            for transfer, _ in transfers:
                error = SanitizerError("missing wait: the launch ends with this still in flight")
                raise machine.blame(transfer, error)


def _walk(op: nddma.GridOp, machine: Machine, share: Callable[[int], Iterable[int]]) -> Step:
    written, steps, body = op.extents, op.box, op.body.block

    def run(*_: int) -> None:
        core, extents = _core(machine), machine.indices(written)
        if any(extent < 0 for extent in extents):
            raise SanitizerError(f"has the negative extents {extents}")
        counts = [-(-extent // step) for extent, step in zip(extents, steps, strict=True)]
        for number in share(prod(counts)):
            offsets, rest = [0] * len(steps), number
            for axis in reversed(range(len(steps))):
                rest, index = divmod(rest, counts[axis])
                offsets[axis] = index * steps[axis]
            sizes = [min(s, n - at) for s, n, at in zip(steps, extents, offsets, strict=True)]
            if isinstance(op, nddma.TilesOp):
                core.tile = number, offsets
            machine.run(body, offsets + sizes)
        if isinstance(op, nddma.TilesOp):
            core.tile = None

    return _effect(run)


@handles("nddma.tiles")
def tiles(op: nddma.TilesOp, machine: Machine) -> Step:
    cores = launch_around(op).cores.value.data

    def share(count: int) -> range:
        number, (each, extra) = _core(machine).number, divmod(count, cores)
        first = number * each + min(number, extra)
        return range(first, first + each + (number < extra))

    return _walk(op, machine, share)


@handles("nddma.split")
def split(op: nddma.SplitOp, machine: Machine) -> Step:
    return _walk(op, machine, range)


@handles("nddma.alloc")
def alloc(op: nddma.AllocOp, machine: Machine) -> Step:
    shape, strides, offset = scratch_layout(op.result)
    element, size, target = element_of(op.result), op.size_bytes, launch_around(op).target

    def step() -> tuple[Scratch]:
        core = _core(machine)
        if core.used_bytes + size > target.scratch_bytes:
            raise SanitizerError(
                f"scratch overflow: the buffers take {core.used_bytes + size} bytes, "
                f"over scratch_bytes = {target.scratch_bytes} of target {target.name}"
            )
        count = size // element.width
        view = MemRef(Buffer(np.zeros(count, element.bits)), offset, tuple(shape), tuple(strides))
        core.buffers.append(Scratch(view, core.used_bytes, np.zeros(count, np.bool_)))
        core.used_bytes += size
        return (core.buffers[-1],)

    return step


@handles("nddma.rotate")
def rotate(op: nddma.RotateOp, machine: Machine) -> Step:
    def step(*buffers: Scratch) -> tuple[Scratch]:
        turns = _core(machine).turns
        turn = turns[op] = turns.get(op, -1) + 1
        buffer = buffers[turn % len(buffers)]
        buffer.is_valid.fill(False)
        return (buffer,)

    return step


@handles("nddma.wait")
def wait(op: nddma.WaitOp, machine: Machine) -> Step:
    def run(buffer: Scratch) -> None:
        transfers = buffer.pending[op.direction.data]
        for _, take_effect in transfers:
            take_effect()
        transfers.clear()

    return _effect(run)


@handles("nddma.invalidate")
def invalidate(op: nddma.InvalidateOp, machine: Machine) -> Step:
    return _effect(lambda: setattr(_core(machine), "is_cache_fresh", True))


@handles("nddma.load", "nddma.store")
def transfer(op: nddma.TransferOp, machine: Machine) -> Step:
    is_load, engine, target = isinstance(op, nddma.LoadOp), op.engine, launch_around(op).target
    memory, scratch, written_sizes = op.memory, op.scratch, op.sizes
    loops, width = op.hardware_loops(), element_of(op.source).width
    alignment = engine.scratch_alignment(target.block_bytes)

    @lru_cache(maxsize=256)
    def check_limits(sizes: Sequence[int], outer: Sequence[int], inner: Sequence[int]) -> None:
        fields = [
            Loop(prod(sizes[axis] for axis in axes), outer[axes[0]], inner[axes[0]])
            for axes in loops
        ]
        if broken := engine.broken_limit(fields, width, target.block_bytes):
            raise SanitizerError(f"breaks a hardware limit of {target.name}: {broken}")
        if overlaps_itself(sizes, inner if is_load else outer):
            raise SanitizerError("an element is written twice by this one transfer")

    def run(*_: Any) -> None:
        core, ledger = _core(machine), cast(Ledger, machine.ledger)
        view: MemRef = machine.values[memory.memref]
        buffer: Scratch = machine.values[scratch.memref]
        sizes, start = machine.indices(written_sizes), machine.indices(memory.offsets)
        scratch_start = machine.indices(scratch.offsets)
        outer, inner = view.box(start, sizes), buffer.view.box(scratch_start, sizes)
        check_limits(outer.shape, outer.strides, inner.strides)
        if (address := buffer.address + inner.offset * width) % alignment:
            raise SanitizerError(
                f"misaligned: scratch address {address} is not a multiple of {alignment} bytes"
            )
        buffer.check_idle("store" if is_load else "load")
        if is_load:
            source, dest = outer.read(), inner.read()
            if engine.cached and view.buffer.is_stored_to and not core.is_cache_fresh:
                raise SanitizerError(
                    "stale cache: an earlier launch wrote this buffer, "
                    "and no nddma.invalidate has run since"
                )
            ledger.read(outer, start, core.number)
            inner.over(buffer.is_valid)[...] = True
        else:
            source, dest = inner.read(), outer.write()
            buffer.check_valid(inner, scratch_start)
            if ledger.is_open:
                ledger.expect(view, op)
            ledger.write(outer, start, core.number)
        if op.is_async:
            buffer.pending[op.direction].append((op, lambda: np.copyto(dest, source)))
        else:
            np.copyto(dest, source)

    return _effect(run)
