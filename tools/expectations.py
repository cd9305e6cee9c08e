"""`--verify-diagnostics`: holds diagnostics to the `expected-error` comments of a file."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..dialect.location import Source
from ..errors import Diagnostic, Error, Position

_DESIGNATOR = re.compile(
    r"expected-(error|warning|note|remark)(-re)?\s*(?:@([+-]\d+|above|below|unknown))?\s*\{\{(.*)\}\}"
)


class _Expectation(NamedTuple):
    severity: str
    text: str
    pattern: re.Pattern[str]
    line: int | None
    written_at: Position

    def matches(self, diagnostic: Diagnostic) -> bool:
        line = diagnostic.position.line if diagnostic.position else None
        is_placed = self.line in (None, line) and self.severity == diagnostic.severity
        return is_placed and self.pattern.search(diagnostic.message) is not None


def _expectations(source: Source) -> Iterator[_Expectation]:
    lines = source.text.split("\n")
    matches = [_DESIGNATOR.search(line) for line in lines]
    for index, match in enumerate(matches):
        if match is None:
            continue
        severity, is_regex, place, text = match.groups()
        written_at = Position(source.name, source.first_line + index, match.start() + 1)
        target = index
        if place in ("above", "below"):
            while 0 <= target < len(lines) and matches[target]:
                target += 1 if place == "below" else -1
        elif place and place != "unknown":
            target += int(place)
        parts = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
        try:
            pattern = re.compile(
                "".join(f"(?:{part})" if n % 2 else re.escape(part) for n, part in enumerate(parts))
            )
        except re.error as error:
            raise Error(f"bad regular expression: {error}", written_at) from None
        line = None if place == "unknown" else source.first_line + target
        yield _Expectation(severity, text, pattern, line, written_at)


def mismatches(source: Source, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic that is not expected, and each expected one that is missing."""
    waiting = list(_expectations(source))
    errors: list[Diagnostic] = []
    for diagnostic in diagnostics:
        if met := next((entry for entry in waiting if entry.matches(diagnostic)), None):
            waiting.remove(met)
        else:
            message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
            errors.append(Error(message, diagnostic.position))
    for entry in waiting:
        message = f'expected {entry.severity} "{entry.text}" was not produced'
        errors.append(Error(message, entry.written_at))
    return errors
