"""Index maths, with no IR: permutations, dim orders, blocked layouts and strided copies."""

from .description import TensorDesc
from .dim_order import (
    dim_order_to_stride,
    is_channels_last_dim_order,
    is_contiguous_dim_order,
    stride_to_dim_order,
)

__all__ = [
    "TensorDesc",
    "dim_order_to_stride",
    "is_channels_last_dim_order",
    "is_contiguous_dim_order",
    "stride_to_dim_order",
]
