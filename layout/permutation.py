"""Permutations of axes. A perm always means `out.shape[i] = in.shape[perm[i]]`."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from ..errors import ArgumentError

Perm = tuple[int, ...]
_T = TypeVar("_T")


def normalize(entries: Iterable[int], rank: int, name: str = "perm") -> Perm:
    """Wraps negative entries, and checks that each of `rank` axes is named once."""
    written = list(entries)
    if len(written) != rank:
        raise ArgumentError(f"{name} {written} has length {len(written)}, but the rank is {rank}")
    perm: list[int] = []
    for index, entry in enumerate(written):
        if not -rank <= entry < rank:
            raise ArgumentError(
                f"{name}[{index}] = {entry} is out of range for rank {rank}: "
                f"expected {-rank} to {rank - 1}"
            )
        if entry % rank in perm:
            raise ArgumentError(
                f"{name}[{index}] = {entry} repeats axis {entry % rank}, "
                f"which {name}[{perm.index(entry % rank)}] names"
            )
        perm.append(entry % rank)
    return tuple(perm)


def apply(perm: Sequence[int], items: Sequence[_T]) -> tuple[_T, ...]:
    """Reorders one item per input axis into output order."""
    return tuple(items[axis] for axis in perm)


def inverse(perm: Sequence[int]) -> Perm:
    """The output position of each input axis."""
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def compose(first: Sequence[int], then: Sequence[int]) -> Perm:
    """The one perm that does `first`, then `then`."""
    return apply(then, first)


def is_identity(perm: Sequence[int]) -> bool:
    return all(axis == position for position, axis in enumerate(perm))


def moves_only_unit_axes(perm: Sequence[int], shape: Sequence[int | None]) -> bool:
    """Whether the elements keep their row-major order, so that a reshape will do."""
    moved = [axis for axis in perm if shape[axis] != 1]
    return moved == sorted(moved)


def keeps_last_axis(perm: Sequence[int]) -> bool:
    return not perm or perm[-1] == len(perm) - 1
