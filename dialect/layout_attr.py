"""`#tilefwk.layout`, the tensor encoding."""

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError

from ..errors import Error
from ..layout.named import NAMED, LayoutSpec, Value


@irdl_attr_definition
class LayoutAttr(Data[LayoutSpec]):
    """`<zN>`, `<zN, c0 = 16>` or `<"(r, c) -> (c / 4, r, c % 4)">`."""

    name = "tilefwk.layout"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> LayoutSpec:
        with parser.in_angle_brackets():
            start, parameters = parser.pos, dict[str, Value]()
            name = parser.parse_identifier_or_str_literal()
            if "," in name and "->" not in name:
                return cls._parse_quoted(parser, name, start)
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

    @classmethod
    def _parse_quoted(cls, parser: AttrParser, text: str, start: int) -> LayoutSpec:
        try:
            return cls.parse_parameter(Parser(parser.ctx, f"<{text}>"))
        except ParseError as error:
            parser.raise_error(error.msg, start)

    def print_parameter(self, printer: Printer) -> None:
        # Generic form has one string, which is all that upstream's IRDL attributes can read.
        is_quoted = printer.print_generic_format and self.data.name in NAMED
        printer.print_string(f'<"{self.data}">' if is_quoted else f"<{self.data}>")
