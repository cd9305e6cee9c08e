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

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ..dialect import nddma
from ..dialect.builder import OpBuilder


def pipeline(launch: nddma.LaunchOp, buffers: int) -> None:
    """Gives each scratch buffer that a tile fills `buffers` copies, and adds the waits."""
    for alloc in [op for op in launch.body.ops if isinstance(op, nddma.AllocOp)]:
        for tiles in [op for op in launch.body.ops if isinstance(op, nddma.TilesOp)]:
            _rotate(alloc, tiles, buffers)


def _rotate(alloc: nddma.AllocOp, tiles: nddma.TilesOp, count: int) -> None:
    steps = [op for op in tiles.body.ops if _transfers(op, alloc.result)]
    ring: list[SSAValue] = [alloc.result]
    if count == 2:
        ring.insert(0, OpBuilder(alloc).result(nddma.AllocOp(alloc.result.type), "ping"))
    alloc.result.name_hint = "pong" if count == 2 else "buffer"

    build = OpBuilder(steps[0])
    current = build.result(nddma.RotateOp(ring), "ub")
    build.insert(nddma.WaitOp("store", current))
    is_loading = False
    for step in steps:
        transfers = _transfers(step, alloc.result)
        if is_loading and not isinstance(transfers[0], nddma.LoadOp):
            OpBuilder(step).insert(nddma.WaitOp("load", current))
        is_loading = isinstance(transfers[0], nddma.LoadOp)
        for transfer in transfers:
            transfer.operands = [current if v is alloc.result else v for v in transfer.operands]
            transfer.is_async = UnitAttr()

    with build.inside(tiles.parent_block() or tiles.body.block):
        for buffer in ring:
            build.insert(nddma.WaitOp("store", buffer))


def _transfers(step: Operation, buffer: SSAValue) -> list[nddma.TransferOp]:
    return [op for op in step.walk() if isinstance(op, nddma.TransferOp) and buffer in op.operands]
