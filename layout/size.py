"""Extents and strides that may be known only at run time.

A dense tensor's strides are products of its extents, so products are all the
algebra needs: in `tensor<?x3x4>` the first two axes merge because the strides
`12` and `3 * 4` are equal, whatever `?` turns out to be.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod


@dataclass(frozen=True, order=True)
class Unknown:
    """One run-time value. Plans are tuned for `guess`, and right for any value."""

    name: str
    guess: int
    formula: tuple[str, Size, Size] | None = field(default=None, compare=False)
    """An operator and its operands, if the value derives from others."""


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


def numbers(sizes: Iterable[Size]) -> tuple[int, ...]:
    """Sizes that are known to be static."""
    return tuple(map(guess, sizes))


def _derived(operator: str, a: Size, b: Size, likely: int) -> Product:
    def spell(size: Size) -> str:
        if isinstance(size, int):
            return str(size)
        return "*".join([*(factor.name for factor in size.factors), str(size.coefficient)])

    name = f"({spell(a)} {operator} {spell(b)})"
    return Product((Unknown(name, max(likely, 1), (operator, a, b)),))


def add(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    return b if a == 0 else a if b == 0 else _derived("+", a, b, guess(a) + guess(b))


def subtract(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        return a - b
    return 0 if a == b else a if b == 0 else _derived("-", a, b, guess(a) - guess(b))


def divide(a: Size, b: int) -> Size:
    """Rounds down. Like the two below, for an `a` that is not negative."""
    if isinstance(a, int):
        return a // b
    if a.coefficient % b == 0:
        return Product(a.factors, a.coefficient // b)
    return _derived("/", a, b, guess(a) // b)


def remainder(a: Size, b: int) -> Size:
    if isinstance(a, int):
        return a % b
    return 0 if a.coefficient % b == 0 else _derived("%", a, b, b - 1)


def divide_up(a: Size, b: int) -> Size:
    return divide(a if remainder(a, b) == 0 else add(a, b - 1), b)


def dot(index: Sequence[Size], strides: Sequence[Size]) -> Size:
    total: Size = 0
    for steps, stride in zip(index, strides, strict=True):
        total = add(total, steps * stride)
    return total
