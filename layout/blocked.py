"""Layouts: where each element of a logical shape lies in a row-major array of storage.

A layout writes each logical index in digits, and gives each digit an axis of the storage:

    (r, c) -> (c / 4, r, c % 4)

stores a `[2, 6]` matrix as `[2, 2, 4]`, with element `(1, 5)` at `(1, 1, 1)`. The last two
columns of the second block hold no element, and are padding. A `%` on an axis's top digit
pads it to that extent, and `0 % 3` is an axis of which only index 0 holds data.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ..errors import ArgumentError
from . import permutation, size
from .limits import MAX_RANK
from .size import Size

_FORMULA = re.compile(r"\s*\(([^()]*)\)\s*->\s*\(([^()]*)\)\s*")
_TERM = re.compile(r"(\w+)(?:\s*(?://?|floordiv\b)\s*(\w+))?(?:\s*(?:%|mod\b)\s*(\w+))?")
_MAX_BLOCK = 2**40


class Digit(NamedTuple):
    """The storage axis whose index is `i[axis] // unit % radix`."""

    axis: int | None
    """`None` stands for an index that is always 0."""
    unit: int = 1
    radix: int | None = None
    """`None` for a top digit that is just as long as the shape needs."""


@dataclass(frozen=True)
class Layout:
    rank: int
    digits: tuple[Digit, ...]
    """One for each storage axis, outermost first."""

    def __post_init__(self) -> None:
        if len(self.digits) > MAX_RANK:
            raise ArgumentError(f"the storage has rank {len(self.digits)}, over {MAX_RANK}")
        for axis in range(self.rank):
            digits = [self.digits[position] for position in self.positions(axis)]
            is_whole = all(a.unit * (a.radix or 0) == b.unit for a, b in pairwise(digits))
            if not digits or digits[0].unit != 1 or not is_whole:
                raise ArgumentError(
                    f"the layout must hold each digit of axis {axis} exactly once, "
                    "as in 'i' or 'i / 4, i % 4'"
                )

    @staticmethod
    def plain(rank: int) -> Layout:
        return Layout(rank, tuple(map(Digit, range(rank))))

    def positions(self, axis: int) -> list[int]:
        """The storage axes of a logical axis, least significant first."""
        found = [position for position, digit in enumerate(self.digits) if digit.axis == axis]
        return sorted(found, key=lambda p: (self.digits[p].unit, self.digits[p].radix != 1))

    def groups(self) -> list[list[int]]:
        """The storage axes of each logical axis, most significant first; then those of none."""
        spare = [position for position, digit in enumerate(self.digits) if digit.axis is None]
        return [*(self.positions(axis)[::-1] for axis in range(self.rank)), spare]

    def capacity(self, axis: int) -> int | None:
        """The largest extent that `axis` may have, if the layout sets one."""
        _, unit, radix = self.digits[self.positions(axis)[-1]]
        return radix and unit * radix

    def storage_shape(self, shape: Sequence[Size]) -> tuple[Size, ...]:
        for axis, extent in enumerate(shape):
            if isinstance(extent, int) and extent > (room := self.capacity(axis) or extent):
                raise ArgumentError(
                    f"axis {axis} has extent {extent}, but the layout has room for {room}"
                )
        return tuple(
            radix or size.divide_up(1 if axis is None else shape[axis], unit)
            for axis, unit, radix in self.digits
        )

    def storage_index(self, index: Sequence[Size]) -> tuple[Size, ...]:
        found: list[Size] = []
        for axis, unit, radix in self.digits:
            digit = 0 if axis is None else size.divide(index[axis], unit)
            found.append(size.remainder(digit, radix) if radix else digit)
        return tuple(found)

    def before(self, perm: Sequence[int]) -> Layout:
        """This layout of a permute's result, in the axes of its source."""
        digits = (d if d.axis is None else d._replace(axis=perm[d.axis]) for d in self.digits)
        return Layout(self.rank, tuple(digits))

    def with_storage_permuted(self, perm: Sequence[int]) -> Layout:
        return Layout(self.rank, permutation.apply(perm, self.digits))

    def __str__(self) -> str:
        terms = [
            ("0" if axis is None else f"d{axis}")
            + (f" / {unit}" if unit > 1 else "")
            + (f" % {radix}" if radix else "")
            for axis, unit, radix in self.digits
        ]
        return f"({', '.join(f'd{axis}' for axis in range(self.rank))}) -> ({', '.join(terms)})"


def _lists(formula: str) -> list[list[str]]:
    if (match := _FORMULA.fullmatch(formula)) is None:
        raise ArgumentError(f"layout '{formula}' must look like '(r, c) -> (c / 4, r, c % 4)'")
    return [[item.strip() for item in part.split(",") if part.strip()] for part in match.groups()]


def fits_rank(formula: str, rank: int) -> bool:
    names = _lists(formula)[0]
    return rank >= len(names) - 1 if "..." in names else rank == len(names)


def parse_formula(formula: str, rank: int, constants: Mapping[str, int | None]) -> Layout:
    """`...` stands for any number of axes. A constant that is `None` drops its `%`."""
    names, terms = _lists(formula)
    batch = [f"_{axis}" for axis in range(rank - len(names) + 1)]
    names, terms = (
        [word for item in items for word in (batch if item == "..." else [item])]
        for items in (names, terms)
    )

    def number(word: str) -> int | None:
        value = int(word) if word.isdecimal() and len(word) < 20 else constants.get(word, 0)
        if value is not None and not 1 <= value <= _MAX_BLOCK:
            raise ArgumentError(f"'{word}' in layout '{formula}' must be a number from 1 to 2^40")
        return value

    digits: list[Digit] = []
    for term in terms:
        match = _TERM.fullmatch(term)
        if match is None or match[1] not in (*names, "0"):
            raise ArgumentError(
                f"'{term}' in layout '{formula}' must be an axis, then '/ block', '% block' or both"
            )
        axis = None if match[1] == "0" else names.index(match[1])
        radix = number(match[3]) if match[3] else None
        digits.append(Digit(axis, number(match[2] or "1") or 1, radix))
    return Layout(rank, tuple(digits))
