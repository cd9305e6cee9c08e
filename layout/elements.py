"""The element types that tilefwk moves, by their MLIR names."""

from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import ArgumentError

if TYPE_CHECKING:
    import numpy as np


class Element(NamedTuple):
    name: str
    width: int
    """Bytes in memory. An `i1` takes a whole byte."""
    numpy_name: str

    @property
    def dtype(self) -> "np.dtype[Any]":
        import ml_dtypes  # Slow to import, and lowering never needs it.
        import numpy as np

        return np.dtype(getattr(ml_dtypes, self.numpy_name, self.numpy_name))

    @property
    def bits(self) -> str:
        """The NumPy type that carries an element without reading it as a number."""
        return f"u{self.width}" if self.width <= 8 else f"V{self.width}"


ELEMENTS = {
    element.name: element
    for element in (
        Element("i1", 1, "bool"),
        *(
            Element(f"{prefix}{8 * width}", width, f"{kind}{8 * width}")
            for prefix, kind in (("i", "int"), ("si", "int"), ("ui", "uint"))
            for width in (1, 2, 4, 8)
        ),
        Element("f16", 2, "float16"),
        Element("bf16", 2, "bfloat16"),
        Element("f32", 4, "float32"),
        Element("f64", 8, "float64"),
        Element("complex<f16>", 4, "V4"),
        Element("complex<f32>", 8, "complex64"),
        Element("complex<f64>", 16, "complex128"),
        Element("f8E4M3FN", 1, "float8_e4m3fn"),
        Element("f8E5M2", 1, "float8_e5m2"),
        Element("f8E8M0FNU", 1, "float8_e8m0fnu"),
        Element("!tilefwk.hif8", 1, "uint8"),
    )
}


_CATLASS_NAMES = {
    "U8": "ui8", "Int8": "i8", "Int32": "i32", "Fp16": "f16", "Bf16": "bf16", "Fp32": "f32",
}  # fmt: skip


def element_called(name: str) -> Element:
    """By its MLIR, NumPy or CATLASS name."""
    wanted = _CATLASS_NAMES.get(name, name)
    for element in ELEMENTS.values():
        if wanted in (element.name, element.name.removeprefix("!tilefwk."), element.numpy_name):
            return element
    raise ArgumentError(f"{unsupported_element(name)}; CATLASS's are {', '.join(_CATLASS_NAMES)}")


def unsupported_element(name: str) -> str:
    return (
        f"element type {name} is not supported; expected i1, an integer of 8 to 64 bits, "
        "f16, bf16, f32, f64, a complex of f16, f32 or f64, f8E4M3FN, f8E5M2, f8E8M0FNU "
        "or !tilefwk.hif8"
    )
