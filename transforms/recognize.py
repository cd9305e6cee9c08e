"""Finds the permutes among other dialects' ops."""

from collections.abc import Callable
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ..dialect.foreign import constant_of, integer_list, integers, name_of
from ..errors import Error


class ForeignPermute(NamedTuple):
    source: SSAValue
    perm: tuple[int, ...] | SSAValue
    """A value if it is computed at run time."""
    dest: SSAValue
    """The op's result, or the memref that it writes."""


def recognize(op: Operation) -> ForeignPermute | None:
    reader = _READERS.get(name_of(op))
    return reader(op) if reader else None


def check_arity(op: Operation, operands: tuple[int, ...], results: tuple[int, ...]) -> None:
    """Ops in generic form reach us with no verifier having seen them."""
    for noun, found, allowed in (
        ("operands", len(op.operands), operands),
        ("results", len(op.results), results),
    ):
        if found not in allowed:
            expected = " or ".join(map(str, allowed))
            raise Error(f"'{name_of(op)}' must have {expected} {noun}, got {found}")


def _linalg_transpose(op: Operation) -> ForeignPermute:
    check_arity(op, (2,), (0, 1))
    source, init = op.operands
    return ForeignPermute(source, integer_list(op, "permutation"), (*op.results, init)[0])


def _tosa_transpose(op: Operation) -> ForeignPermute:
    check_arity(op, (1, 2), (1,))
    if len(op.operands) == 1:
        return ForeignPermute(op.operands[0], integer_list(op, "perms"), op.results[0])
    source, perms = op.operands
    constant = integers(constant_of(perms))
    return ForeignPermute(source, perms if constant is None else constant, op.results[0])


def _stablehlo_transpose(op: Operation) -> ForeignPermute:
    check_arity(op, (1,), (1,))
    return ForeignPermute(op.operands[0], integer_list(op, "permutation"), op.results[0])


_READERS: dict[str, Callable[[Operation], ForeignPermute | None]] = {
    "linalg.transpose": _linalg_transpose,
    "stablehlo.transpose": _stablehlo_transpose,
    "tosa.transpose": _tosa_transpose,
}
