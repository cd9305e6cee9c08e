"""What each op does. Importing a module here registers its ops with the machine."""

from . import control, memrefs, npu, scalars, tensors

__all__ = ["control", "memrefs", "npu", "scalars", "tensors"]
