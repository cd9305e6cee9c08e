"""ExecuTorch's dim order: the logical axes from outermost to innermost in memory."""

import operator
from collections.abc import Iterable

from ..errors import ArgumentError
from .permutation import Perm, is_identity, normalize

_MAX_RANK = 16
"""ExecuTorch's own limit."""


def _integers(values: Iterable[int], name: str) -> list[int]:
    try:
        numbers = list(map(operator.index, values))
    except TypeError:
        raise ArgumentError(f"{name} must be a list of integers, got {values!r}") from None
    if len(numbers) > _MAX_RANK:
        raise ArgumentError(f"{name} has rank {len(numbers)}, over the limit of {_MAX_RANK}")
    if any(number < 0 for number in numbers):
        raise ArgumentError(f"{name} {numbers} may not have a negative entry")
    return numbers


def _order(dim_order: Iterable[int], rank: int | None = None) -> Perm:
    axes = _integers(dim_order, "dim_order")
    return normalize(axes, len(axes) if rank is None else rank, "dim_order")


def dim_order_to_stride(sizes: Iterable[int], dim_order: Iterable[int]) -> list[int]:
    """The strides, in elements, of a dense tensor. A size of 0 counts as 1."""
    extents = _integers(sizes, "sizes")
    strides, stride = [0] * len(extents), 1
    for axis in reversed(_order(dim_order, len(extents))):
        strides[axis] = stride
        stride *= max(extents[axis], 1)
    return strides


def stride_to_dim_order(strides: Iterable[int]) -> list[int]:
    """The axes by falling stride. Of two equal strides, the lower axis comes first."""
    steps = _integers(strides, "strides")
    return sorted(range(len(steps)), key=lambda axis: -steps[axis])


def is_contiguous_dim_order(dim_order: Iterable[int]) -> bool:
    return is_identity(_order(dim_order))


def is_channels_last_dim_order(dim_order: Iterable[int]) -> bool:
    return _order(dim_order) in ((0, 2, 3, 1), (0, 2, 3, 4, 1))
