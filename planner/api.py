"""`tilefwk.plan`."""

import operator
import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ArgumentError
from ..layout import permutation
from ..layout.elements import Element, element_called
from ..layout.limits import check_size
from ..layout.strided import StridedCopy
from .guess import guessed_shape
from .plan import Plan, plan_copy
from .target import DEFAULT_TARGET, load_target


def plan(
    shape: Iterable[int | None],
    perm: Iterable[int],
    dtype: DTypeLike,
    target: str | os.PathLike[str] = DEFAULT_TARGET,
    *,
    cores: int | None = None,
    tile: Iterable[int] | None = None,
) -> Plan:
    """The plan that `--lower-permute` follows for this permute.

    `None` in `shape` is a run-time extent. `dtype` is an MLIR name or a NumPy dtype.
    `cores` and `tile`, in the input's axis order, pin the plan.
    """
    try:
        extents = [None if extent is None else operator.index(extent) for extent in shape]
        axes = [operator.index(axis) for axis in perm]
        cores = None if cores is None else operator.index(cores)
        pinned = None if tile is None else tuple(map(operator.index, tile))
    except TypeError as error:
        raise ArgumentError(f"shape, perm, cores and tile take integers: {error}") from None
    element, machine = element_for(dtype), load_target(target)
    machine.check_element(element)
    check_size(extents, element.width)
    copy = StridedCopy.of_permute(guessed_shape(extents), permutation.normalize(axes, len(extents)))
    return plan_copy(copy, element.width, machine, cores, pinned)


def element_for(dtype: DTypeLike) -> Element:
    # Strings never reach NumPy, which reads "i4" as 4 bytes where MLIR means 4 bits.
    try:
        return element_called(dtype if isinstance(dtype, str) else np.dtype(dtype).name)
    except TypeError:
        return element_called(repr(dtype))
