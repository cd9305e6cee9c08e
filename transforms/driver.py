"""Applies rewrite patterns, and lets their errors out with a position."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from ..dialect.location import position_of
from ..errors import Diagnostic


class _Escape(BaseException):
    """Gets past xDSL's walker, which would print the whole module into the error."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


@dataclass
class _FirstMatch(RewritePattern):
    """Unlike xDSL's greedy applier, this leaves other dialects' dead ops in place."""

    patterns: Sequence[RewritePattern]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        try:
            for pattern in self.patterns:
                pattern.match_and_rewrite(op, rewriter)
                if rewriter.has_done_action:
                    return
        except Diagnostic as diagnostic:
            diagnostic.position = diagnostic.position or position_of(op)
            raise _Escape(diagnostic) from None


def apply_patterns(module: ModuleOp, *patterns: RewritePattern, repeat: bool = False) -> None:
    """Offers each op to `patterns` in order, once or until nothing changes."""
    try:
        PatternRewriteWalker(_FirstMatch(patterns), apply_recursively=repeat).rewrite_module(module)
    except _Escape as escape:
        raise escape.diagnostic from None
