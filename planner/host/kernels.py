"""The few kinds of code that are ever compiled. No extent or stride is part of one.

A kernel moves one strip as `for setup in setups: for position in positions: move`, reading both
from tables. Each class says what the rows of those tables hold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar, NamedTuple

from .axes import Table
from .cpu import LANE


@dataclass(frozen=True)
class Runs:
    """Moves stretches of `size` bytes unchanged.

    Setup: one unused word. Position: `BATCH` pairs of source and destination offsets.
    """

    size: int
    BATCH: ClassVar[int] = 4


@dataclass(frozen=True)
class Transpose:
    """Loads `load` bytes from each row of a block and stores `store` bytes to each column.

    Setup: a destination offset, then each row's source offset.
    Position: a source offset, then each column's destination offset.
    """

    width: int
    load: int
    store: int

    @property
    def rows(self) -> int:
        return self.store // self.width

    @property
    def columns(self) -> int:
        return self.load // self.width


@dataclass(frozen=True)
class Shuffle:
    """Picks each lane of a vector of `size` bytes out of `windows` loads of `window` bytes.

    Setup: a destination offset, a source offset for each window of each lane, then a vector of
    byte indices for each window. Position: `BATCH` pairs of source and destination offsets.
    """

    size: int
    windows: int
    window: int
    BATCH: ClassVar[int] = 2
    SKIP: ClassVar[int] = 0x80
    """The index of a byte that another window supplies."""

    @property
    def lanes(self) -> int:
        return self.size // LANE


Kernel = Runs | Transpose | Shuffle


class Store(Enum):
    """How a strip reaches the destination."""

    DIRECT = "direct"
    """The kernel writes it there."""
    STAGED = "staged"
    """The kernel writes to a buffer, which is then copied out run by run."""
    STREAMED = "streamed"
    """Likewise, and whole lines bypass the cache, so that they are never read first."""


class Moves(NamedTuple):
    kernel: Kernel
    setups: Table
    positions: Table


class Offer(NamedTuple):
    """One way to move a strip. Only the cheapest has its tables built."""

    cycles: float
    build: Callable[[], Moves]


def cycles(*, loads: int, shuffles: int, stores: int) -> float:
    """A rough price for one move, good only for ranking kernels."""
    return 1 + 0.4 * loads + 0.4 * shuffles + stores
