"""Chooses how a copy meets the caches: its tiles, its strips and its kind of store."""

from typing import NamedTuple

from ...layout.size import ceil_div
from .axes import Box, Side, offsets, run, run_length, volume, without
from .boxes import cut
from .cost import crowded
from .cpu import LINE, Cpu
from .kernels import Store

_LARGEST_TILE = 128 << 10
_SHORTEST_STAGED_RUN = 2 * LINE
_LONG_RUN = 2048


class Strategy(NamedTuple):
    tile: Box
    strip: Box
    store: Store
    order: Side
    """The side whose memory the tiles follow."""
    step: int
    """Bytes moved between two turns of prefetching and of emptying the stage."""


def choose_strategy(box: Box, cpu: Cpu) -> Strategy:
    # A run of the destination has two partial lines to fetch, so those runs are the longer.
    tile = cut(box, min(cpu.caches.second // 8, _LARGEST_TILE), bias=4)
    strip = _choose_strip(tile, cpu)
    size, length = volume(box), run_length(strip)

    if length >= _SHORTEST_STAGED_RUN:
        # Ordinary stores keep up in long runs, for as long as the cache can hold most of them.
        if size > cpu.caches.last * (0.75 if length >= _LONG_RUN else 0.375):
            return Strategy(tile, strip, Store.STREAMED, "source", step=512)
        if size > cpu.caches.second and _runs_crowd(strip):
            # The source is in the cache, and comes out fastest along whole rows of the tile.
            tile = cut(box, cpu.caches.first, bias=2)
            return Strategy(tile, tile, Store.STAGED, "source", step=1024)
    padded = any(axis.padding for axis in box)
    return Strategy(tile, strip, Store.STAGED if padded else Store.DIRECT, "dest", step=1024)


def _choose_strip(tile: Box, cpu: Cpu) -> Box:
    """A line of the source by the tile's destination run; half a line if that is too much."""
    least, most = cpu.caches.first // 4, cpu.caches.first // 2
    wanted = run_length(tile) * ceil_div(LINE, tile[0].extent)
    source_run = LINE if wanted <= most else max(cpu.vector, LINE // 2)
    return cut(tile, min(max(wanted, least), most), source_run=source_run)


def _runs_crowd(strip: Box) -> bool:
    """Whether the destination's runs lie a power of two apart, or near enough to evict others."""
    return crowded(offsets(without(strip, run(strip, "dest", padded=True)))[:, 1].tolist())
