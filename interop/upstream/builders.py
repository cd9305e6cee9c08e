"""Creates `tilefwk` ops with upstream's bindings."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from ...errors import ArgumentError
from ...layout import permutation
from ...layout.named import LayoutSpec

IRDL_FILE = Path(__file__).parents[2] / "dialect" / "tilefwk.irdl.mlir"


def sibling(of: object, name: str) -> Any:
    """The module `name` of the bindings package that `of` comes from."""
    homes = (base.__module__ for base in type(of).__mro__)
    if (home := next((home for home in homes if "._mlir_libs" in home), None)) is None:
        raise ArgumentError(
            f"expected an object of MLIR's Python bindings, got {type(of).__name__}"
        )
    return import_module(f"{home.partition('._mlir_libs')[0]}.{name}")


def load_dialect(context: Any) -> None:
    """Teaches `context` our ops by IRDL or, if its package cannot, allows unregistered ones."""
    if context.is_registered_operation("tilefwk.permute"):
        return
    try:
        irdl = sibling(context, "dialects.irdl")
        irdl.load_dialects(sibling(context, "ir").Module.parse(IRDL_FILE.read_text(), context))
    except (ImportError, AttributeError):
        context.allow_unregistered_dialects = True


def permute(source: Any, perm: Iterable[int], *, loc: Any = None, ip: Any = None) -> Any:
    """The result of a new `tilefwk.permute` of `source`, a value of ranked tensor type."""
    ir = sibling(source, "ir")
    axes = permutation.normalize(perm, _tensor_type(source).rank)
    attributes = {"perm": ir.DenseI64ArrayAttr.get(list(axes), source.type.context)}
    return _create("permute", source, axes, None, attributes, loc, ip)


def relayout(
    source: Any,
    layout: str | None,
    *,
    padding: Any = None,
    loc: Any = None,
    ip: Any = None,
    **parameters: Any,
) -> Any:
    """The result of a new `tilefwk.relayout`. `None` is row-major; `padding` is an attribute."""
    text = layout and str(LayoutSpec.of(layout, parameters)).strip('"')
    attributes = {} if padding is None else {"padding": padding}
    return _create("relayout", source, range(_tensor_type(source).rank), text, attributes, loc, ip)


def _tensor_type(value: Any) -> Any:
    try:
        return sibling(value, "ir").RankedTensorType(value.type)
    except (AttributeError, ValueError):
        raise ArgumentError(f"expected a value of ranked tensor type, got {value}") from None


def _create(
    name: str,
    source: Any,
    perm: Iterable[int],
    layout: str | None,
    attributes: dict[str, Any],
    loc: Any,
    ip: Any,
) -> Any:
    ir, type = sibling(source, "ir"), _tensor_type(source)
    load_dialect(source.type.context)
    encoding = (
        ir.Attribute.parse(f'#tilefwk.layout<"{layout}">', source.type.context) if layout else None
    )
    shape = [type.shape[axis] for axis in perm]
    result = ir.RankedTensorType.get(shape, type.element_type, encoding, loc=loc)
    op = ir.Operation.create(f"tilefwk.{name}", [result], [source], attributes, loc=loc, ip=ip)
    return op.result
