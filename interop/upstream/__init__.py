"""Upstream MLIR's Python bindings, from whichever package the caller has."""

from .builders import IRDL_FILE, load_dialect, permute, relayout

__all__ = ["IRDL_FILE", "load_dialect", "permute", "relayout"]
