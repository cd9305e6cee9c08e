"""Chooses how a copy meets the caches: its tiles, its strips and its kind of store."""

from typing import NamedTuple

from ...layout.size import ceil_div
from .axes import SIDES, Box, Side, offsets, run, run_length, volume, without
from .boxes import cut
from .cost import crowding
from .cpu import LANE, LINE, Cpu
from .kernels import Store

_LARGEST_TILE = 64 << 10
_SHORTEST_STAGED_RUN = 2 * LINE
_LONG_RUN = 2048
_SAMPLED_RUNS = 64
_CROWD = 12
"""More runs than this in one set of the cache make a copy slow, unless it is planned for."""


class Strategy(NamedTuple):
    tile: Box
    strip: Box
    store: Store
    order: Side
    """The side whose memory the tiles follow. Streamed lines may be written in any order."""
    step: int
    """Bytes moved between two turns of prefetching and of emptying the stage."""


class _Tuning(NamedTuple):
    """The choices on which CPUs were measured to differ."""

    most_cached: float
    """The largest share of the last cache that an output may fill without being streamed."""
    direct_order: Side
    streamed_step: int
    narrows_streamed_tiles: bool


_NARROW_VECTORS = _Tuning(0.75, "dest", 512, narrows_streamed_tiles=True)
"""Fitted on Zen 3."""
_LINE_VECTORS = _Tuning(0.5, "source", 1024, narrows_streamed_tiles=False)
"""Fitted on Zen 5."""


def choose_strategy(box: Box, cpu: Cpu) -> Strategy:
    tuning = _LINE_VECTORS if cpu.vector == LINE else _NARROW_VECTORS
    # A run of the destination has two partial lines to fetch, so those runs are the longer.
    tile = cut(box, min(cpu.caches.second // 8, _LARGEST_TILE), bias=4)
    size, padded = volume(box), any(axis.padding for axis in box)
    if size > min(cpu.caches.second, cpu.caches.last // 4):
        strip = _strip_of(tile, cpu)
        length = run_length(strip, "dest")
        cached = size <= cpu.caches.last * _cached_share(strip, tuning.most_cached)
        if length >= _SHORTEST_STAGED_RUN and not cached:
            if tuning.narrows_streamed_tiles and _is_better_narrow(tile):
                tile = cut(box, cpu.caches.first, bias=16)
                strip = _strip_of(tile, cpu)
            return Strategy(tile, strip, Store.STREAMED, "source", tuning.streamed_step)
        if length >= _SHORTEST_STAGED_RUN and _runs_crowd(strip, "dest"):
            # The source is in the cache, and comes out fastest along whole rows of the tile.
            tile = cut(box, cpu.caches.first, bias=2)
            return Strategy(tile, _whole_if_wide(tile, cpu), Store.STAGED, "source", step=1024)
    if padded:
        return Strategy(tile, _strip_of(tile, cpu), Store.STAGED, "dest", step=1024)
    return Strategy(tile, _direct_strip(tile, cpu), Store.DIRECT, tuning.direct_order, step=1024)


def _cached_share(strip: Box, most: float) -> float:
    """How much of the last cache an output may fill: ordinary stores keep up best in long runs."""
    if strip[0].extent >= _LONG_RUN:
        return most
    return min(0.625 if run_length(strip, "dest") >= _LONG_RUN else 0.375, most)


def _is_better_narrow(tile: Box) -> bool:
    """Where runs are short on both sides, a narrow tile is read while still in the nearest cache.

    It has more rows, though, and those must not evict each other.
    """
    short_runs = max(run_length(tile, side) for side in SIDES) < _LONG_RUN
    return short_runs and not _runs_crowd(tile, "source")


def _direct_strip(tile: Box, cpu: Cpu) -> Box:
    """Takes less of the source at once, until the runs it feeds no longer evict each other."""
    strip = _whole_if_wide(tile, cpu)
    for source_run in (4 * LINE, 2 * LINE, LINE):
        if tile[0].extent >= LINE or not _runs_crowd(strip, "dest"):
            break
        strip = cut(tile, cpu.caches.first // 4, source_run=source_run)
    return strip


def _strip_of(tile: Box, cpu: Cpu) -> Box:
    """A line of the source by the tile's destination run; half a line if that is too much."""
    least, most = cpu.caches.first // 8, cpu.caches.first // 2
    wanted = run_length(tile, "dest") * ceil_div(LINE, tile[0].extent)
    source_run = LINE if wanted <= most else max(cpu.vector, LINE // 2)
    return cut(tile, min(max(wanted, least), most), source_run=source_run)


def _whole_if_wide(tile: Box, cpu: Cpu) -> Box:
    """The tile as one strip, unless its moves would be so narrow as to need a huge table."""
    kept = tile[0].extent
    runs = (run_length(tile, side) for side in SIDES)
    wide = kept >= LANE or (kept.bit_count() == 1 and min(runs) >= LANE)
    return tile if wide else _strip_of(tile, cpu)


def _runs_crowd(box: Box, side: Side) -> bool:
    """Whether one side's runs lie a large power of two apart."""
    begins = offsets(without(box, run(box, side, padded=True)))[:_SAMPLED_RUNS]
    return crowding(begins[:, 0 if side == "source" else 1].tolist()) > _CROWD
