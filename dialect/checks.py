"""The rules that the verifiers share. Each names what it expected and what it found."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from ..errors import Error
from ..layout import permutation
from ..layout.limits import check_size
from ..layout.permutation import Perm
from .types import element_of, encoding_of, is_tensor, shape_of, shaped, show_shape, strides_of


@contextmanager
def verifying() -> Generator[None]:
    """Turns our errors into the one that xDSL expects of a verifier."""
    try:
        yield
    except Error as error:
        raise VerifyException(error.message) from None


def check_movable(type: Attribute) -> None:
    """Refuses a tensor or memref that tilefwk cannot move."""
    check_size(shape_of(type), element_of(type).width)
    if not is_tensor(type):
        strides_of(type)
    elif (encoding := encoding_of(type)) is not None:
        raise Error(f"the tensor encoding {encoding} is not supported")


def check_permuted(source: Attribute, perm: Sequence[int], result: Attribute, name: str) -> Perm:
    """Checks that `result` can hold `source` permuted, and returns `perm` with no negatives."""
    shape, found = shape_of(source), shape_of(result)
    perm = permutation.normalize(perm, len(shape))
    if shaped(source).element_type != shaped(result).element_type:
        raise Error(
            f"{name} must have the source's element type {shaped(source).element_type}, "
            f"got {shaped(result).element_type}"
        )
    expected = permutation.apply(perm, shape)
    if len(found) != len(expected) or any(
        a != b and None not in (a, b) for a, b in zip(expected, found, strict=True)
    ):
        raise Error(f"{name} must have shape {show_shape(expected)}, got {show_shape(found)}")
    return perm


def check_copy(source: Attribute, perm: Sequence[int], dest: Attribute) -> None:
    check_movable(source)
    check_movable(dest)
    check_permuted(source, perm, dest, "the destination")
    shape, (strides, _) = shape_of(dest), strides_of(dest)
    moving = [
        (abs(stride), extent, axis)
        for axis, (stride, extent) in enumerate(zip(strides, shape, strict=True))
        if stride is not None and extent is not None and extent > 1 and 0 not in shape
    ]
    for stride, _, axis in moving:
        repeats = stride == 0 or any(
            0 < inner <= stride < inner * extent and stride % inner == 0 and other != axis
            for inner, extent, other in moving
        )
        if repeats:
            raise Error(f"the destination overlaps itself: axis {axis} has stride {stride}")
