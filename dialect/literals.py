"""Attributes that hold input text as it was written, so that it prints back bit for bit.

xDSL's own float and dense attributes pass values through Python floats, and keep
resources in a table shared by the whole process. The reader makes these instead.
"""

from abc import ABC
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeVar

from xdsl.ir import Attribute, BuiltinAttribute, Data, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

_T = TypeVar("_T")


class Opaque(Data[_T], BuiltinAttribute, ABC):
    """Carries a Python value through the IR, and prints itself with no prefix."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> NoReturn:
        parser.raise_error(f"{cls.name} has no syntax of its own")

    def print_parameter(self, printer: Printer) -> None:
        self.print_builtin(printer)


class Verbatim(Opaque[str]):
    """An attribute that tilefwk does not look into."""

    name = "tilefwk.verbatim"

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(self.data, indent=0)


class VerbatimType(Verbatim, TypeAttribute):
    name = "tilefwk.verbatim_type"


@dataclass(eq=False)
class Resource:
    """A `dense_resource` blob. Its text comes at the end of the file, if at all."""

    name: str
    text: str | None = field(default=None, repr=False)
    """`0x`, four bytes of alignment, then the data, in hex."""

    @property
    def has_data(self) -> bool:
        return self.text is not None


class Written(NamedTuple):
    value: str | Resource
    """A number, a whole `dense<...>`, or a resource."""
    type: Attribute


class Literal(Opaque[Written]):
    """A float, or the elements of a tensor."""

    name = "tilefwk.literal"

    def get_type(self) -> Attribute:
        return self.data.type

    def print_without_type(self, printer: Printer) -> None:
        value = self.data.value
        text = value if isinstance(value, str) else f"dense_resource<{value.name}>"
        printer.print_string(text, indent=0)

    def print_builtin(self, printer: Printer) -> None:
        self.print_without_type(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.data.type)
