"""The `tilefwk` and `nddma` dialects, and what it takes to read and build the ops around them."""

from .nddma import Nddma
from .ops import CopyOp, PermuteOp, TileFwk, TransposeOp
from .types import HiFloat8Type

__all__ = ["CopyOp", "HiFloat8Type", "Nddma", "PermuteOp", "TileFwk", "TransposeOp"]
