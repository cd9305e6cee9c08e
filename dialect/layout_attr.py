"""`#tilefwk.layout`, the tensor encoding."""

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..errors import Error
from ..layout.named import LayoutSpec, Value


@irdl_attr_definition
class LayoutAttr(Data[LayoutSpec]):
    """`<zN>`, `<zN, c0 = 16>` or `<"(r, c) -> (c / 4, r, c % 4)">`."""

    name = "tilefwk.layout"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> LayoutSpec:
        with parser.in_angle_brackets():
            start, parameters = parser.pos, dict[str, Value]()
            name = parser.parse_identifier_or_str_literal()
            while parser.parse_optional_punctuation(","):
                key = parser.parse_identifier()
                parser.parse_punctuation("=")
                numbers = parser.parse_optional_comma_separated_list(
                    parser.Delimiter.SQUARE, parser.parse_integer
                )
                parameters[key] = parser.parse_integer() if numbers is None else tuple(numbers)
            try:
                return LayoutSpec.of(name, parameters)
            except Error as error:
                parser.raise_error(error.message, start)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")
