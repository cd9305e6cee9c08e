"""`tilefwk.plan`."""

import operator
import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ArgumentError
from ..layout import permutation
from ..layout.elements import ELEMENTS, unsupported_element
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
    width = element_width(dtype)
    check_size(extents, width)
    copy = StridedCopy.of_permute(guessed_shape(extents), permutation.normalize(axes, len(extents)))
    return plan_copy(copy, width, load_target(target), cores, pinned)


def element_width(dtype: DTypeLike) -> int:
    name = dtype
    if not isinstance(name, str):
        try:
            name = np.dtype(name).name
        except TypeError:
            name = repr(name)
    # Strings never reach NumPy, which reads "i4" as 4 bytes where MLIR means 4 bits.
    for element in ELEMENTS.values():
        if name in (element.name, element.name.removeprefix("!tilefwk."), element.numpy_name):
            return element.width
    raise ArgumentError(unsupported_element(name))
