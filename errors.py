"""The errors and warnings that tilefwk raises on purpose."""

from typing import ClassVar, NamedTuple


class Position(NamedTuple):
    """A place in a file. Lines and columns count from 1; line 0 means the whole file."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


class Diagnostic(Exception):
    """A message for the user, shown as `file:line:col: severity: message`."""

    severity: ClassVar[str]

    def __init__(self, message: str, position: Position | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.position = position

    def __str__(self) -> str:
        if self.position is None:
            return self.message
        return f"{self.position}: {self.severity}: {self.message}"


class Error(Diagnostic):
    """The base of every error raised on purpose."""

    severity = "error"


class ArgumentError(Error, ValueError):
    """A bad argument to a Python function."""


class SkippedOpWarning(Diagnostic, UserWarning):
    """Another dialect's op that tilefwk cannot take was left as it is."""

    severity = "warning"
