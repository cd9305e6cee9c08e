"""Lists like `[%i, 0, 16]`: numbers in a `static_` property, values in one run of operands."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from .builder import INDEX, split_mixed
from .foreign import Index, integer_list, mixed


def pack_lists(**lists: Sequence[Index]) -> tuple[dict[str, Attribute], list[SSAValue]]:
    properties: dict[str, Attribute] = {}
    operands: list[SSAValue] = []
    for name, indices in lists.items():
        properties[f"static_{name}"], dynamic = split_mixed(indices)
        operands += dynamic
    return properties, operands


def unpack_lists(op: Operation, operands: Sequence[SSAValue], *names: str) -> list[list[Index]]:
    statics = [integer_list(op, f"static_{name}") for name in names]
    indices = iter(mixed([entry for static in statics for entry in static], operands))
    return [[next(indices) for _ in static] for static in statics]


def parse_list(parser: Parser) -> list[Index] | None:
    def parse_index() -> Index:
        if (value := parser.parse_optional_operand(INDEX)) is not None:
            return value
        number = parser.parse_integer(allow_boolean=False)
        if not DYNAMIC_INDEX < number < 2**63:
            parser.raise_error(f"{number} does not fit an index")
        return number

    return parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parse_index)


def print_list(printer: Printer, indices: Sequence[Index]) -> None:
    def print_index(index: Index) -> None:
        if isinstance(index, int):
            printer.print_string(str(index))
        else:
            printer.print_operand(index)

    with printer.in_square_brackets():
        printer.print_list(indices, print_index)
