"""Chooses the kernel for a strip, and lays out the tables that drive it."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

import numpy as np

from ...layout.size import ceil_div, round_up
from .axes import Axis, Box, Table, offsets, run, starts, without
from .cpu import LANE, LINE, Cpu
from .kernels import Moves, Offer, Runs, Shuffle, Transpose, cycles
from .windows import cover

_FEW_CYCLES = 64
"""A strip this cheap is not worth compiling another kernel for."""
_MAX_WINDOWS = 12


def choose_moves(strip: Box, cpu: Cpu) -> Moves:
    best = _runs(strip, cpu)
    if best.cycles > _FEW_CYCLES:
        best = min([best, *_transposes(strip, cpu)], key=lambda offer: offer.cycles)
        best = min([best, *_shuffles(strip, cpu, best.cycles)], key=lambda offer: offer.cycles)
    return best.build()


def _runs(strip: Box, cpu: Cpu) -> Offer:
    """Works for any strip, and is best where a long last axis is kept."""
    kept = strip[0].extent
    size = _power_of_two(min(kept, LINE))
    if size > cpu.vector and round_up(kept, size) > round_up(kept, cpu.vector):
        size = cpu.vector

    def build() -> Moves:
        pairs = offsets(strip, [size] + [1] * (len(strip) - 1))
        return Moves(Runs(size), np.zeros((1, 1), np.int64), _batched(pairs, Runs.BATCH))

    vectors = ceil_div(size, cpu.vector)
    each = cycles(loads=Runs.BATCH * (2 + vectors), shuffles=0, stores=Runs.BATCH * vectors)
    return Offer(ceil_div(kept, size) * _count(strip[1:]) * each / Runs.BATCH, build)


def _transposes(strip: Box, cpu: Cpu) -> Iterator[Offer]:
    """Reads the strip as matrices whose rows are runs of the source, and columns of the dest.

    Each side may span many axes. One that could extend either run is tried on both.
    """
    width = strip[0].extent
    if width not in (1, 2, 4, 8):
        return
    along, down = run(strip, "source")[1:], run(strip, "dest")[1:]
    for taken in range(len(down), 0, -1):
        rows = down[:taken]
        shared = [place for place, index in enumerate(along) if index in rows]
        columns = along[: min(shared, default=len(along))]
        if columns:
            yield from _blocks(strip, rows, columns, cpu)
        if not shared:
            return


def _blocks(strip: Box, rows: list[int], columns: list[int], cpu: Cpu) -> Iterator[Offer]:
    width = strip[0].extent
    row_axes, column_axes = [strip[i] for i in rows], [strip[i] for i in columns]
    others = without(strip, [0, *rows, *columns])
    height, breadth = _count(row_axes), _count(column_axes)
    if min(height, breadth) == 1:
        return
    load, store = (_power_of_two(min(n * width, cpu.vector)) for n in (breadth, height))
    # One side works in single lanes, so that no shuffle crosses from one lane to another.
    for kernel in (
        Transpose(width, min(load, LANE), store),
        Transpose(width, load, min(store, LANE)),
    ):
        registers = min(kernel.store, LANE) // width
        each = cycles(
            loads=kernel.rows + kernel.columns,
            shuffles=ceil_div(registers * min(kernel.load, LANE), LANE) * registers.bit_length(),
            stores=kernel.columns,
        )
        count = ceil_div(height, kernel.rows) * ceil_div(breadth, kernel.columns) * _count(others)
        yield Offer(count * each, partial(_block_moves, kernel, row_axes, column_axes, others))


def _block_moves(
    kernel: Transpose, rows: list[Axis], columns: list[Axis], others: list[Axis]
) -> Moves:
    down, along = _groups(offsets(rows), kernel.rows), _groups(offsets(columns), kernel.columns)
    along = (offsets(others)[:, None, None] + along).reshape(-1, kernel.columns, 2)
    setups = np.concatenate([down[:, :1, 1], down[:, :, 0]], axis=1)
    positions = np.concatenate([along[:, :1, 0], along[:, :, 1]], axis=1)
    return Moves(kernel, setups, positions)


def _shuffles(strip: Box, cpu: Cpu, to_beat: float) -> Iterator[Offer]:
    """For axes too short to transpose: builds each vector from the few places its bytes lie in.

    Interleaving three planes of bytes repeats after 96 bytes: three vectors of 32, each with a
    setup of its own and a window on each plane.
    """
    chain = run(strip, "dest")
    length = _count([strip[i] for i in chain])
    if not cpu.shuffles_bytes or length < LANE or strip[0].extent >= LANE:
        return
    size = _power_of_two(min(length, cpu.vector))
    sizes, period = [1] * len(strip), 1
    for index in chain:
        if period < size:
            sizes[index] = min(strip[index].extent, size // int(np.gcd(size, period)))
            period *= sizes[index]
    pieces = prod(ceil_div(axis.extent, n) for axis, n in zip(strip, sizes, strict=True))
    moves = ceil_div(period, size) * pieces / Shuffle.BATCH

    def price(windows: int) -> float:
        loads = Shuffle.BATCH * (2 + windows * size // LANE)
        return moves * cycles(loads=loads, shuffles=Shuffle.BATCH * windows, stores=Shuffle.BATCH)

    affordable = sum(price(windows) < to_beat for windows in range(1, _MAX_WINDOWS + 1))
    if not affordable:
        return
    pattern = offsets(axis._replace(extent=n) for axis, n in zip(strip, sizes, strict=True))
    if covered := cover(_groups(pattern, size), affordable):
        kernel, setups = covered
        yield Offer(
            price(kernel.windows),
            lambda: Moves(kernel, setups, _batched(offsets(strip, sizes), Shuffle.BATCH)),
        )


def _count(axes: Sequence[Axis]) -> int:
    return prod(axis.extent for axis in axes)


def _power_of_two(limit: int) -> int:
    return 1 << (limit.bit_length() - 1)


def _groups(pairs: Table, size: int) -> Table:
    """Consecutive pairs, `size` at a time; the last group overlaps the one before."""
    return pairs[starts(len(pairs), size)[:, None] + np.arange(size)]


def _batched(pairs: Table, batch: int) -> Table:
    """`batch` pairs to a row. The last pair is repeated to fill its row."""
    rows = np.arange(round_up(len(pairs), batch))
    return pairs.take(rows, axis=0, mode="clip").reshape(-1, 2 * batch)
