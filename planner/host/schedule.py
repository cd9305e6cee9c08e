"""The whole plan for one copy on the CPU.

    for tile in grid:                   shared among threads
        for strip in tile:
            for step in strip:
                prefetch some of the next tile's source
                move some of this strip into a stage, or straight to the destination
                copy some of the last strip's stage to the destination

Steps are short, so that reading, reordering and writing overlap. All tiles are alike, and so are
all strips, so each inner loop runs over one small table of offsets.
"""

from dataclasses import dataclass
from math import prod
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...layout.size import ceil_div, round_up
from .axes import Box, Copy, Side, Table, inner_first, offsets, run, run_length, simplify, volume, without
from .boxes import cut
from .cost import crowded
from .cpu import LINE, Cpu
from .grid import Loop, grid
from .kernels import Moves, Store
from .moves import cheapest_moves
from .stage import Stage, staged

from .transposes import T

_BYTES_PER_THREAD = 256 << 10
_SHORTEST_STREAM = 2 * LINE
_LONG_RUN = 2048

_Word = TypeVar("_Word")


class Step(NamedTuple, Generic[_Word]):
    """The rows of the other tables that one step works on."""

    setup: _Word
    first_position: _Word
    end_position: _Word
    first_line: _Word
    end_line: _Word
    first_piece: _Word
    end_piece: _Word
    first_run: _Word
    end_run: _Word


@dataclass(frozen=True, eq=False)
class Schedule:
    source_start: int
    dest_start: int
    grid: tuple[Loop, ...]
    """Fastest first."""
    strips: Table
    """Each strip's source and destination offsets in its tile."""
    steps: Step[Table]
    moves: Moves
    lines: Table
    """For each strip, the offsets in the next tile's source to prefetch."""
    store: Store
    stage: Stage
    pieces: Table
    useful_threads: int

    @property
    def tiles(self) -> int:
        return prod(loop.tiles for loop in self.grid)


def schedule(copy: Copy, cpu: Cpu) -> Schedule:
    """Plans a copy that is not empty, and whose padding `split_padding` leaves in the one pass."""
    box, source_start, dest_start = simplify(copy)
    tile = cut(box, T["tile"], bias=T["bias"])
    strip = _choose_strip(tile, cpu)
    strips = offsets(tile, [axis.extent for axis in strip])
    store = Store(T["store"]) if T["store"] else _choose_store(box, strip, cpu)
    stage, strip = (Stage(), strip) if store is Store.DIRECT else staged(strip)
    moves = cheapest_moves(strip, cpu).build()

    from_memory = 2 * volume(box) > cpu.caches.last if T["pf"] is None else T["pf"]
    lines = _source_lines(tile) if from_memory else np.zeros(0, np.int64)
    if T.get("pfd"):
        lines = _source_lines(tuple(a._replace(source=a.dest) for a in tile))
    lines = np.resize(lines, (len(strips), ceil_div(len(lines), len(strips))))
    step = T["step"]
    pieces = stage.pieces(step)
    steps = ceil_div(volume(strip), step) if lines.size or stage.size else 1
    phases: dict[Side, int] = {
        "source": (copy.phases[0] + source_start) % LINE,
        "dest": (copy.phases[1] + dest_start) % LINE,
    }
    return Schedule(
        source_start=source_start,
        dest_start=dest_start,
        # Streamed lines may go anywhere; all others must first be fetched, best in order.
        grid=grid(box, tile, T["order"] or ("source" if store is Store.STREAMED else "dest"), phases),
        strips=strips,
        steps=_steps(moves, steps, lines.shape[1], len(pieces), len(stage.runs)),
        moves=moves,
        lines=lines,
        store=store,
        stage=stage,
        pieces=pieces,
        useful_threads=max(volume(box) // _BYTES_PER_THREAD, 1),
    )


def _choose_strip(tile: Box, cpu: Cpu) -> Box:
    """A line of the source by the tile's whole destination run, if two such fit the cache."""
    least, most = T["strip"], T["smax"]
    whole_runs = run_length(tile) * ceil_div(LINE, tile[0].extent)
    source_run = LINE if whole_runs <= most or not T["half"] else max(cpu.vector, LINE // 2)
    return cut(tile, min(max(whole_runs, least), most), source_run=source_run)


def _choose_store(box: Box, strip: Box, cpu: Cpu) -> Store:
    size, length = volume(box), run_length(strip)
    padded = any(axis.padding for axis in box)
    if length >= _SHORTEST_STREAM:
        # Long runs are written well through the cache, for as long as it can hold most of them.
        if size > cpu.caches.last * (0.75 if length >= _LONG_RUN else 0.375):
            return Store.STREAMED
        runs = offsets(without(strip, run(strip, "dest", padded=True)))
        if size > cpu.caches.second and crowded(runs[:, 1].tolist()):
            return Store.STAGED
    return Store.STAGED if padded else Store.DIRECT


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


def _steps(moves: Moves, wanted: int, lines: int, pieces: int, runs: int) -> Step[Table]:
    """About `wanted` steps: each part of the positions in turn, under every setup."""
    setups, positions = len(moves.setups), len(moves.positions)
    parts = min(max(wanted // setups, 1), positions)
    step = np.arange(parts * setups)
    part, setup = np.divmod(step, setups)

    def shares(rows: int, index: Table, count: int) -> tuple[Table, Table]:
        return index * rows // count, (index + 1) * rows // count

    return Step(
        setup,
        *shares(positions, part, parts),
        *shares(lines, step, len(step)),
        *shares(pieces, step, len(step)),
        *shares(runs, step, len(step)),
    )
