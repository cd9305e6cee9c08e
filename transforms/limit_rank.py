"""`--limit-permute-rank`."""

import warnings
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from ..dialect.builder import OpBuilder
from ..dialect.foreign import name_of
from ..dialect.location import position_of
from ..dialect.types import is_shaped, shape_of
from ..errors import ArgumentError, SkippedOpWarning
from ..layout.permutation import Perm
from ..layout.rank_steps import MIN_RANK, steps_of
from ..layout.shuffle import Shuffle
from .extents import ExtentAnalysis
from .spelling import spelling_of
from .views import blocks_with_permutes, erase_unused, parameter, permute_of


def limit_rank(module: ModuleOp, max_rank: int) -> None:
    for block in blocks_with_permutes(module):
        _Limiter(block, max_rank).run()
    for op in module.walk():
        if name_of(op).lower().endswith(".transpose") and op.operands and not permute_of(op):
            type = op.operands[0].type
            rank = len(shape_of(type)) if is_shaped(type) else len(parameter(op, "perm") or ())
            if rank > max_rank:
                message = (
                    f"'{name_of(op)}' of {type} keeps rank {rank}: only a tensor with no encoding, "
                    "a supported element type and a constant perm can be split"
                )
                warnings.warn(SkippedOpWarning(message, position_of(op)), stacklevel=1)


class _Limiter:
    """`reshape(permute(reshape(x)))` -> `reshape(permute(reshape(... permute(reshape(x)))))`.

    The reshapes on either side are taken in, since a device that refuses a permute for its rank
    refuses their tensors too.
    """

    def __init__(self, block: Block, max_rank: int) -> None:
        self._max_rank = max_rank
        self._extents = ExtentAnalysis()
        self._views = {
            op: perm for op in block.ops if (perm := self._extents.visit(op)) is not None
        }
        self._replaced: list[SSAValue] = []

    def run(self) -> None:
        for op, perm in self._views.items():
            if len(perm) > self._max_rank:
                self._split(op, perm)
        erase_unused(self._replaced)

    def _is_reshape(self, op: object) -> bool:
        return isinstance(op, Operation) and self._views.get(op) == ()

    def _split(self, op: Operation, perm: Perm) -> None:
        build, spelling, value = OpBuilder(op), spelling_of(op), op.operands[0]
        shape = self._extents.of(value)
        while isinstance(value.owner, Operation) and self._is_reshape(value.owner):
            value = value.owner.operands[0]
        if 0 not in shape:
            for digits, step in steps_of(Shuffle.of(shape, perm), self._max_rank):
                value = self._extents.reshape(build, spelling, value, digits)
                value = self._extents.permute(build, spelling, value, step)
        waiting = [op.results[0]]
        while waiting:
            old = waiting.pop()
            uses = list(old.uses)
            onward = [use for use in uses if use.index == 0 and self._is_reshape(use.operation)]
            waiting += [use.operation.results[0] for use in onward]
            self._replaced.append(old)
            if len(onward) < len(uses):
                self._replace(old, value, op)

    def _replace(self, old: SSAValue, value: SSAValue, permute: Operation) -> None:
        assert isinstance(old.owner, Operation)
        build, spelling, shape = OpBuilder(old.owner), spelling_of(permute), self._extents.of(old)
        new = spelling.cast(
            build, self._extents.reshape(build, spelling, value, shape), shape_of(old)
        )
        self._extents.replace(old, new, tuple(range(len(shape))))
        old.replace_all_uses_with(new)


@dataclass(frozen=True)
class LimitPermuteRank(ModulePass):
    """Rewrite each permute of higher rank as reshapes and permutes of at most max-rank axes."""

    name = "limit-permute-rank"

    max_rank: int = 4

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.max_rank < MIN_RANK:
            raise ArgumentError(
                f"max-rank must be at least {MIN_RANK}, got {self.max_rank}: "
                "permutes of rank 2 only rotate the axes"
            )
        limit_rank(op, self.max_rank)
