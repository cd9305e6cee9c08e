"""Extents as a graph's reshapes make them: `tensor<?x8>` split into `?x2x4x8` has `n / 8` first.

Unlike a `Size`, which the planner multiplies, these also divide.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Monomial:
    """`coefficient` times at least one run-time value, each named by a number."""

    symbols: tuple[int, ...]
    coefficient: Fraction = Fraction(1)

    def __mul__(self, other: Extent) -> Extent:
        if other == 0:
            return 0
        symbols, coefficient = parts(other)
        return Monomial(tuple(sorted(self.symbols + symbols)), self.coefficient * coefficient)

    __rmul__ = __mul__


Extent = int | Monomial
Extents = tuple[Extent, ...]


def parts(extent: Extent) -> tuple[tuple[int, ...], Fraction]:
    if isinstance(extent, int):
        return (), Fraction(extent)
    return extent.symbols, extent.coefficient


def volume(extents: Iterable[Extent]) -> Extent:
    total: Extent = 1
    for extent in extents:
        total = total * extent
    return total


def value_at(extent: Extent, unknown: int) -> Fraction | int:
    """The value of `extent` if every run-time value is `unknown`."""
    if isinstance(extent, int):
        return extent
    return extent.coefficient * unknown ** len(extent.symbols)


def quotient(a: Extent, b: Extent) -> Extent | None:
    """`a / b`, unless it is plain that `b` need not divide `a`."""
    if isinstance(a, int):
        return a // b if isinstance(b, int) and b and a % b == 0 else None
    symbols, coefficient = parts(b)
    if not coefficient or Counter(symbols) - Counter(a.symbols):
        return None
    ratio = a.coefficient / coefficient
    if left := Counter(a.symbols) - Counter(symbols):
        return Monomial(tuple(sorted(left.elements())), ratio)
    return ratio.numerator if ratio.denominator == 1 else None


def is_whole(extent: Extent, known: Iterable[Extent] = ()) -> bool:
    """Whether `extent` is sure to be an integer, given that those in `known` are."""
    for factor in known:
        if is_whole(extent):
            break
        if not is_whole(factor):
            extent = quotient(extent, factor) or extent
    return isinstance(extent, int) or extent.coefficient.denominator == 1
