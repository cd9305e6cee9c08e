"""String literals in linear time, with accents."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

# xDSL's patterns backtrack exponentially on a string with no end, and recurse on whitespace.
_ESCAPED_STRING = re.compile(r'"(?:[^"\\\n]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')
_WHITESPACE = re.compile(r"(?:\s++|//[^\n]*+)*+", re.ASCII)
_BRACKET = re.compile(r'->|>=|//|["<>(){}\[\]]')
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}


class Lexer(MLIRLexer):
    _whitespace_regex = _WHITESPACE

    def string_end(self, start: int) -> int:
        """The offset just past the string literal that opens at `start`."""
        text = self.input.content
        end = text.find('"', start + 1)
        if end > 0 and text.find("\\", start, end) < 0 and text.find("\n", start, end) < 0:
            return end + 1  # Hex weights, at the speed of memchr.
        if (match := _ESCAPED_STRING.match(text, start)) is None:
            raise self._error(start, "this string has no closing quote, or a bad escape")
        return match.end()

    def group_end(self, start: int, has_comments: bool = False) -> int:
        """The offset just past the bracket that closes the one at `start`."""
        text, position = self.input.content, start
        expected: list[str] = []
        while match := _BRACKET.search(text, position):
            mark, position = match[0], match.end()
            if mark == '"':
                position = self.string_end(match.start())
            elif mark == "//":
                position = max(position, text.find("\n", position) if has_comments else 0)
            elif mark in _CLOSERS:
                expected.append(_CLOSERS[mark])
            elif mark == "->" or (mark == ">=" and expected[-1] != ">"):
                continue
            elif mark[0] != (closer := expected.pop()):
                raise self._error(match.start(), f"expected '{closer}'")
            elif not expected:
                return match.start() + 1
        raise self._error(start, f"the file ends before this '{text[start]}' is closed")

    def _error(self, offset: int, message: str) -> ParseError:
        return ParseError(Span(offset, offset + 1, self.input), message)

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        self.pos = self.string_end(start_pos)
        literal = _String(start_pos, self.pos, self.input)
        if self.input.content.find("\\", start_pos, self.pos) > 0:
            try:
                literal.bytes_contents.decode()
            except UnicodeDecodeError:
                return Token(MLIRTokenKind.BYTES_LIT, literal)
        return Token(MLIRTokenKind.STRING_LIT, literal)


class _String(StringLiteral):
    def __post_init__(self) -> None:
        """The quotes are known to be there, and xDSL's check would copy the string twice."""
