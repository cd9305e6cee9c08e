"""Extents and strides that may be known only at run time.

A dense tensor's strides are products of its extents, so products are all the
algebra needs: in `tensor<?x3x4>` the first two axes merge because the strides
`12` and `3 * 4` are equal, whatever `?` turns out to be.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod


@dataclass(frozen=True, order=True)
class Unknown:
    """One run-time value. Plans are tuned for `guess`, and right for any value."""

    name: str
    guess: int


@dataclass(frozen=True)
class Product:
    """`coefficient` times at least one run-time value."""

    factors: tuple[Unknown, ...]
    coefficient: int = 1

    def __mul__(self, other: Size) -> Size:
        if isinstance(other, int):
            return Product(self.factors, self.coefficient * other) if other else 0
        factors = tuple(sorted(self.factors + other.factors))
        return Product(factors, self.coefficient * other.coefficient)

    __rmul__ = __mul__

    def __str__(self) -> str:
        return "?"


Size = int | Product


def unknown(name: str, guess: int) -> Product:
    return Product((Unknown(name, guess),))


def guess(size: Size) -> int:
    """The value of `size` if every run-time value is as guessed."""
    if isinstance(size, int):
        return size
    return size.coefficient * prod(factor.guess for factor in size.factors)


def static(size: Size) -> int | None:
    return size if isinstance(size, int) else None


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def dense_strides(shape: Sequence[Size]) -> tuple[Size, ...]:
    """Row-major strides, in elements."""
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple
