"""What the planner is asked: one simplified copy, on one target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..layout.size import guess
from ..layout.strided import StridedCopy
from .target import Target

Tiles = NDArray[np.int64]
"""Tile shapes, one to a row."""


@dataclass(frozen=True)
class Problem:
    copy: StridedCopy
    width: int
    target: Target
    cores: int
    padding: tuple[int, ...] = ()
    """For each axis, how much of its extent the load is to pad; empty if none is."""

    @property
    def padded_axes(self) -> list[int]:
        return [axis for axis, amount in enumerate(self.padding) if amount]

    @cached_property
    def extents(self) -> NDArray[np.int64]:
        """The shape, with a guess for each run-time extent."""
        return np.array([guess(extent) for extent in self.copy.shape], dtype=np.int64)

    @property
    def is_static(self) -> bool:
        return all(isinstance(extent, int) for extent in self.copy.shape)

    @cached_property
    def row_axes(self) -> tuple[int, ...]:
        """The axes that are contiguous in the destination, innermost first.

        A tile's row takes them up to and including the first one that the tile cuts.
        """
        axes: list[int] = []
        run = 1
        for index in reversed(self.copy.dest_order):
            extent, _, stride = self.copy.axes[index]
            if stride != run:
                break
            axes.append(index)
            if not isinstance(extent, int):
                break
            run *= extent
        return tuple(axes)

    def in_row(self, tiles: Tiles) -> NDArray[np.bool_]:
        """For each tile and axis, whether the axis lies within the tile's row."""
        inside = np.zeros(tiles.shape, dtype=np.bool_)
        whole_so_far = np.ones(len(tiles), dtype=np.bool_)
        for axis in self.row_axes:
            inside[:, axis] = whole_so_far
            whole_so_far &= tiles[:, axis] == self.extents[axis]
        return inside

    def row_bytes(self, tiles: Tiles) -> NDArray[np.int64]:
        return np.where(self.in_row(tiles), tiles, 1).prod(axis=1) * self.width

    def buffer_bytes(self, tiles: Tiles) -> NDArray[np.float64]:
        """The scratch that each tile takes, its rows padded to whole blocks."""
        row, block = self.row_bytes(tiles), self.target.block_bytes
        rows = tiles.prod(axis=1, dtype=np.float64) * self.width / row
        return rows * (-(-row // block) * block)

    def tile_counts(self, tiles: Tiles) -> Tiles:
        """How many tiles lie along each axis."""
        return -(-self.extents // tiles)

    def buffers_wanted(self, tiles: Tiles) -> NDArray[np.int64]:
        """Two wherever a core may get more than one tile, so that loads and stores overlap."""
        crowded = self.tile_counts(tiles).prod(axis=1) > self.cores
        return np.where(crowded | (not self.is_static), 2, 1)
