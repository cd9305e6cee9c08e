"""Views other libraries' arrays as NumPy's, without a copy."""

import ctypes
import sys
from typing import Any

import numpy as np

from ...errors import ArgumentError
from .cpython import capsule_address, capsule_name
from .program import Array

_CPU_DEVICES = (1, 3, 11)
"""DLPack's CPU, and host memory pinned by CUDA or ROCm."""
_UNSIGNED = 1
_ML_DTYPES = {
    4: "bfloat16",
    7: "float8_e3m4",
    8: "float8_e4m3",
    9: "float8_e4m3b11fnuz",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
"""The DLPack type codes that NumPy does not take."""
_TYPE_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}
"""Where `dl_tensor.dtype.code` lies in each kind of capsule."""


def as_input(array: Any) -> Array:
    """A view of an array or a tensor; anything else is converted as NumPy converts it."""
    if hasattr(array, "__dlpack__"):
        return as_view(array, "array")
    try:
        return np.asarray(array)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"array cannot be read as an array: {error}") from error


def as_view(array: Any, role: str) -> Array:
    """A plain NumPy array on the same memory. `role` names the argument in errors."""
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(array, masked.MaskedArray):
        raise ArgumentError(f"{role} is a masked array; permute its data and its mask separately")
    if issubclass(array.__class__, np.ndarray):
        return np.asarray(array)
    if not hasattr(array, "__dlpack__"):
        raise ArgumentError(f"{role} must be an array or a CPU tensor, got {type(array).__name__}")
    return _from_dlpack(array, role)


def _from_dlpack(tensor: Any, role: str) -> Array:
    if hasattr(tensor, "is_neg") and tensor.is_neg():  # PyTorch would export the wrong signs.
        raise ArgumentError(f"{role} is negated lazily; call resolve_neg() on it first")
    exporter = _AsUnsigned(tensor)
    try:
        device = int(tensor.__dlpack_device__()[0])
        view = np.from_dlpack(exporter) if device in _CPU_DEVICES else None
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{role} cannot be shared through DLPack: {error}") from error
    if view is None:
        raise ArgumentError(f"{role} is not in CPU memory: its DLPack device type is {device}")
    if exporter.hidden_type is None:
        return view
    import ml_dtypes  # Slow to import, and most tensors never need it.

    return view.view(getattr(ml_dtypes, exporter.hidden_type))


class _AsUnsigned:
    """Exports a tensor, relabelling an element type that NumPy lacks as unsigned integers."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.hidden_type: str | None = None

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        name = capsule_name(capsule)
        address = capsule_address(capsule, name) + _TYPE_CODE_OFFSETS[name]
        code = ctypes.c_uint8.from_address(address)
        self.hidden_type = _ML_DTYPES.get(code.value)
        if self.hidden_type is not None:
            code.value = _UNSIGNED
        return capsule
