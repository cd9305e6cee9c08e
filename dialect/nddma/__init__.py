"""The `nddma` dialect: how the cores of an NPU move data through their scratch memory."""

from xdsl.ir import Dialect

from .boxes import BoxOp, Window
from .control import GridOp, ImplementOp, LaunchOp, SplitOp, TilesOp
from .rearrange import RearrangeOp
from .scratch import AllocOp, FillOp, InvalidateOp, RotateOp, WaitOp
from .transfers import LoadOp, StoreOp, TransferOp

__all__ = [
    "AllocOp",
    "BoxOp",
    "FillOp",
    "GridOp",
    "ImplementOp",
    "InvalidateOp",
    "LaunchOp",
    "LoadOp",
    "Nddma",
    "RearrangeOp",
    "RotateOp",
    "SplitOp",
    "StoreOp",
    "TilesOp",
    "TransferOp",
    "WaitOp",
    "Window",
]

Nddma = Dialect(
    "nddma",
    [
        *(ImplementOp, LaunchOp, TilesOp, SplitOp),
        *(AllocOp, FillOp, RotateOp, WaitOp, InvalidateOp),
        *(LoadOp, RearrangeOp, StoreOp),
    ],
)
