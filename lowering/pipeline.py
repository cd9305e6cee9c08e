"""Overlaps the loads and stores of a synchronous launch.

    tiles {                       tiles {
                                    %ub = rotate %ping, %pong
                                    wait store %ub
      load to %ub         ->        load async to %ub
                                    wait load %ub
      store %ub                     store async %ub
    }                             }
                                  wait store %ping, %pong

While one buffer drains, the next tile loads into the other.
"""

from itertools import pairwise
from typing import cast

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from ..dialect import nddma
from ..dialect.builder import OpBuilder


def pipeline(launch: nddma.LaunchOp, buffers: int) -> None:
    """Gives each scratch buffer that a tile fills `buffers` copies, and adds the waits."""
    for alloc in [op for op in launch.body.ops if isinstance(op, nddma.AllocOp)]:
        for tiles in [op for op in launch.body.ops if isinstance(op, nddma.TilesOp)]:
            _rotate(alloc, tiles, buffers)


def _rotate(alloc: nddma.AllocOp, tiles: nddma.TilesOp, count: int) -> None:
    steps = [(op, users) for op in tiles.body.ops if (users := _users(op, alloc.result))]
    ring: list[SSAValue] = [alloc.result]
    if count == 2:
        ring.insert(0, OpBuilder(alloc).result(nddma.AllocOp(alloc.result.type), "ping"))
    alloc.result.name_hint = "pong" if count == 2 else "buffer"

    build = OpBuilder(steps[0][0])
    current = build.result(nddma.RotateOp(ring), "ub")
    if isinstance(steps[-1][1][0], nddma.StoreOp):
        build.insert(nddma.WaitOp("store", current))
        with build.inside(cast(Block, tiles.parent)):
            for buffer in ring:
                build.insert(nddma.WaitOp("store", buffer))
    for (_, earlier), (step, _) in pairwise(steps):
        if isinstance(earlier[0], nddma.LoadOp):
            OpBuilder(step).insert(nddma.WaitOp("load", current))
    for user in (user for _, users in steps for user in users):
        user.operands = [current if value is alloc.result else value for value in user.operands]
        if isinstance(user, nddma.TransferOp):
            user.is_async = UnitAttr()


def _users(step: Operation, buffer: SSAValue) -> list[nddma.BoxOp]:
    return [op for op in step.walk() if isinstance(op, nddma.BoxOp) and buffer in op.operands]
