"""Reads the generic text that upstream prints, and traces its ops back to the user's file."""

import re
from typing import Any, cast

from ...dialect.location import Source, SourceLoc
from ...errors import Error, Position
from ..text import Document, parse

_FILE_LOCATION = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):(\d+)|(#[\w$.-]+)')
_STANDARD_INPUT = ("-", "<stdin>")


def read_generic(text: str, name: str, first_line: int | None = None) -> Document:
    """With `first_line`, upstream has just parsed the user's text from standard input."""
    try:
        document = parse(Source(name, text))
    except Error as error:
        raise Error(error.message, Position(name)) from None
    known: dict[str, Position | None] = {}

    def position_in(written: str) -> Position | None:
        for file, line, column, alias in _FILE_LOCATION.findall(written):
            if found := known.get(alias) if alias else Position(file, int(line), int(column)):
                return found
        return None

    for alias, definition in document.aliases.items():
        known[alias] = position_in(definition.partition("=")[2])
    for op in document.module.walk():
        for holder in (
            op,
            *(a for region in op.regions for block in region.blocks for a in block.args),
        ):
            if isinstance(location := cast(object, holder.location), SourceLoc):
                origin = location.data
                position = position_in(origin.written or "") or Position(name)
                if first_line is not None and position.file in _STANDARD_INPUT:
                    position = Position(name, position.line + first_line - 1, position.column)
                    origin = origin._replace(written=None)  # The user wrote none.
                holder.location = cast(Any, SourceLoc(origin._replace(elsewhere=position)))
    return document
