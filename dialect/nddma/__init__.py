"""The `nddma` dialect: how the cores of an NPU move data through their scratch memory."""

from xdsl.ir import Dialect

from .control import GridOp, ImplementOp, LaunchOp, SplitOp, TilesOp
from .scratch import SCRATCH, AllocOp, InvalidateOp, RotateOp, WaitOp
from .transfers import LoadOp, StoreOp, TransferOp

__all__ = [
    "SCRATCH", "AllocOp", "GridOp", "ImplementOp", "InvalidateOp", "LaunchOp", "LoadOp", "Nddma",
    "RotateOp", "SplitOp", "StoreOp", "TilesOp", "TransferOp", "WaitOp",
]  # fmt: skip

Nddma = Dialect(
    "nddma",
    [
        *(ImplementOp, LaunchOp, TilesOp, SplitOp),
        *(AllocOp, RotateOp, WaitOp, InvalidateOp),
        *(LoadOp, StoreOp),
    ],
)
