"""The whole plan for one copy on the CPU.

    for tile in grid:                       shared among threads
        for strip in tile:
            for move in strip:              into the stage, or straight to the destination
                prefetch a few source lines of the next tile
            copy the stage's runs out

All tiles are alike, and so are all strips, so each inner loop is one small table of offsets.
"""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from ...layout.size import ceil_div
from .axes import Axis, Box, Copy, Table, inner_first, offsets, run, simplify, volume, without
from .boxes import cut
from .cpu import LINE, Cpu
from .kernels import Moves, Store
from .moves import choose_moves

T = dict(
    tile=64 << 10,
    strip=8 << 10,
    bias=1,
    stream=12 << 20,
    store=None,
    order="source",
    pf=1 << 19,
    srun=64,
)

_BYTES_PER_THREAD = 256 << 10
_SHORTEST_STREAM = 2 * LINE


class Loop(NamedTuple):
    """An axis of the grid. Tile `i` of `tiles` begins at index `min(i * size, last)`."""

    tiles: int
    size: int
    last: int
    source: int
    dest: int


class Stage(NamedTuple):
    """A buffer that holds one strip as runs of the destination."""

    size: int
    run_length: int
    runs: Table
    """Each run's offset in the buffer and in the destination."""


@dataclass(frozen=True, eq=False)
class Schedule:
    source_start: int
    dest_start: int
    grid: tuple[Loop, ...]
    """Fastest first."""
    strips: Table
    """Each strip's source and destination offsets in its tile."""
    moves: Moves
    store: Store
    stage: Stage
    lines: Table
    """`lines[strip, move]` holds the offsets in the next tile's source to prefetch."""
    useful_threads: int

    @property
    def tiles(self) -> int:
        return prod(loop.tiles for loop in self.grid)


def schedule(copy: Copy, cpu: Cpu) -> Schedule:
    """Plans a copy that is not empty, and whose padding `split_padding` leaves in the one pass."""
    box, source_start, dest_start = simplify(copy)
    size = volume(box)
    store = _choose_store(box, cpu)
    tile = cut(box, T["tile"], bias=T["bias"])
    strip = cut(
        tile,
        max(T["strip"], min(2 * T["strip"], _run_length(tile) * ceil_div(LINE, box[0].extent))),
        source_run=T["srun"],
    )
    strips = _strip_offsets(tile, strip)
    stage = Stage(0, 0, np.zeros((0, 2), np.int64))
    if store is not Store.DIRECT:
        stage, strip = _staged(strip)
    moves = choose_moves(strip, cpu)
    wanted = _source_lines(tile) if size > T["pf"] else np.zeros(0, np.int64)
    lines = _spread(wanted, len(strips), len(moves.setups) * len(moves.positions))
    threads = max(size // _BYTES_PER_THREAD, 1)
    grid = _grid(box, tile)
    return Schedule(source_start, dest_start, grid, strips, moves, store, stage, lines, threads)


def _choose_store(box: Box, cpu: Cpu) -> Store:
    if T["store"]:
        return Store(T["store"])
    if volume(box) > cpu.caches.last * 3 // 8 and _run_length(box) >= _SHORTEST_STREAM:
        return Store.STREAMED
    return Store.STAGED if any(axis.padding for axis in box) else Store.DIRECT


def _run_length(box: Box) -> int:
    return volume(box[index] for index in run(box, "dest", padded=True))


def _grid(box: Box, tile: Box) -> tuple[Loop, ...]:
    loops: list[Loop] = []
    for index in inner_first(box, T["order"]):
        (extent, source, dest, _), size = box[index], tile[index].extent
        if size < extent:
            loops.append(Loop(ceil_div(extent, size), size, extent - size, source, dest))
    return tuple(loops)


def _strip_offsets(tile: Box, strip: Box) -> Table:
    return offsets(tile, [axis.extent for axis in strip])


def _staged(strip: Box) -> tuple[Stage, Box]:
    """The stage for a strip, and the strip with the stage as its destination."""
    chain, length = run(strip, "dest", padded=True), _run_length(strip)
    # Runs lie an odd number of lines apart, which spreads them over the cache's sets.
    size = (ceil_div(length, LINE) | 1) * LINE
    into_stage = list(strip)
    out_of_stage: list[Axis] = []
    for index, axis in enumerate(strip):
        if index not in chain:
            into_stage[index] = axis._replace(dest=size)
            out_of_stage.append(axis._replace(source=size))
            size *= axis.extent
    return Stage(size, length, offsets(out_of_stage)), tuple(into_stage)


def _source_lines(tile: Box) -> Table:
    """An offset in each cache line that a tile reads, in the order they lie in memory."""
    order = [index for index in inner_first(tile, "source") if tile[index].source]
    low, span = 0, 1
    while order and abs(tile[order[0]].source) <= max(span, LINE):
        axis = tile[order.pop(0)]
        low += min(0, (axis.extent - 1) * axis.source)
        span += (axis.extent - 1) * abs(axis.source)
    # Aim at the ends of lines: where a run begins inside one, the tile before has fetched it.
    ends = low + np.arange(LINE, span + LINE, LINE).clip(max=span) - 1
    return (offsets(tile[index] for index in order)[:, :1] + ends).ravel()


def _spread(lines: Table, strips: int, moves: int) -> Table:
    """Deals lines out evenly among a tile's moves, repeating some to give each as many."""
    each = ceil_div(len(lines), strips * moves)
    slots = strips * moves * each
    return lines[np.arange(slots) * len(lines) // max(slots, 1)].reshape(strips, moves, each)
