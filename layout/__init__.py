"""Index maths, with no IR: permutations, dim orders, blocked layouts and strided copies."""

from typing import TYPE_CHECKING

from .dim_order import (
    dim_order_to_stride,
    is_channels_last_dim_order,
    is_contiguous_dim_order,
    stride_to_dim_order,
)

if TYPE_CHECKING:
    from .description import TensorDesc

__all__ = [
    "TensorDesc",
    "dim_order_to_stride",
    "is_channels_last_dim_order",
    "is_contiguous_dim_order",
    "stride_to_dim_order",
]


def __getattr__(name: str) -> object:
    """The named layouts load on first use, so that a first `tilefwk.permute` need not wait."""
    if name != "TensorDesc":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .description import TensorDesc

    return TensorDesc


def __dir__() -> list[str]:
    return list(__all__)
