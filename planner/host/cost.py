"""Rough prices in cycles, good only for ranking ways to move one strip."""

from collections import Counter
from collections.abc import Iterable

from .cpu import LINE

_PAGE = 4096
"""Addresses this far apart compete for one set of the first-level cache."""
_WAYS = 8
MISS = 2.0
"""What it adds to an access that its line was pushed out to the second-level cache."""


def cycles(*, accesses: int, shuffles: int = 0) -> float:
    """One move: cores make about two loads or stores a cycle, and two shuffles beside them."""
    busiest, other = max(accesses, shuffles), min(accesses, shuffles)
    return 1.5 + busiest / 2 + other / 8


def crowded(addresses: Iterable[int]) -> bool:
    """Whether the first-level cache cannot hold the lines of all these at once."""
    lines = {address // LINE for address in addresses}
    return max(Counter(line % (_PAGE // LINE) for line in lines).values()) > _WAYS
