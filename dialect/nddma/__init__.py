"""The `nddma` dialect: how the cores of an NPU move data through their scratch memory."""

from xdsl.ir import Dialect

from .control import GridOp, ImplementOp, LaunchOp, SplitOp, TilesOp
from .scratch import SCRATCH, AllocOp, FillOp, InvalidateOp, RotateOp, WaitOp
from .transfers import LoadOp, StoreOp, TransferOp

__all__ = [
    "SCRATCH",
    "AllocOp",
    "FillOp",
    "GridOp",
    "ImplementOp",
    "InvalidateOp",
    "LaunchOp",
    "LoadOp",
    "Nddma",
    "RotateOp",
    "SplitOp",
    "StoreOp",
    "TilesOp",
    "TransferOp",
    "WaitOp",
]

Nddma = Dialect(
    "nddma",
    [
        *(ImplementOp, LaunchOp, TilesOp, SplitOp),
        *(AllocOp, FillOp, RotateOp, WaitOp, InvalidateOp),
        *(LoadOp, StoreOp),
    ],
)
