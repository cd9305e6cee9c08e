"""The `tilefwk` and `nddma` dialects, and what it takes to read and build the ops around them."""

from .copy import CopyOp
from .layout_attr import LayoutAttr
from .nddma import Nddma
from .ops import PermuteOp, RelayoutOp, TileFwk, TransposeOp, ViewOp
from .types import HiFloat8Type

__all__ = [
    "CopyOp",
    "HiFloat8Type",
    "LayoutAttr",
    "Nddma",
    "PermuteOp",
    "RelayoutOp",
    "TileFwk",
    "TransposeOp",
    "ViewOp",
]
