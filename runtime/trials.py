"""Runs one op apart from its module: a function around it, and sizes to try."""

from collections.abc import Iterator, Sequence
from math import prod

from xdsl.dialects import func
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue

from ..dialect.copy import AnyCopyOp
from ..dialect.foreign import defining_op
from ..dialect.ops import MoveOp
from ..dialect.types import layout_of, shape_of

_TRIAL_EXTENTS = ((1,), (2, 3, 5), (67, 33, 130, 17), (1031, 259, 7, 513), (0, 4))
"""Each trial deals one row out to the run-time extents."""
_TRIAL_ELEMENTS, _FEWEST_TRIAL_ELEMENTS = 2**22, 2**12


def isolate(ops: Sequence[Operation]) -> tuple[func.FuncOp, list[SSAValue]]:
    """A function that runs `ops` alone, and the outer values that its arguments stand for."""
    inner = {value for op in ops for nested in op.walk() for value in _defined_by(nested)}
    used = [value for op in ops for nested in op.walk() for value in nested.operands]
    outer = list(dict.fromkeys(value for value in used if value not in inner))
    constants = [v for v in outer if ops[-1].regions and defining_op(v, "arith.constant")]
    inputs = [value for value in outer if value not in constants]
    block = Block(arg_types=[value.type for value in inputs])
    mapping: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))
    for op in (*(value.op for value in constants if isinstance(value, OpResult)), *ops):
        block.add_op(op.clone(mapping))
    block.add_op(func.ReturnOp(*(mapping[result] for result in ops[-1].results)))
    return func.FuncOp("main", (block.arg_types, ops[-1].result_types), Region(block)), inputs


def _defined_by(op: Operation) -> list[SSAValue]:
    return [*op.results, *(a for r in op.regions for block in r.blocks for a in block.args)]


def trial_shapes(op: MoveOp | AnyCopyOp) -> Iterator[list[int]]:
    if isinstance(op, AnyCopyOp):
        declared, layouts = op.static_extents, op.layouts
        is_square = op.dest is op.source or len(set(op.dynamic_shape)) < len(op.dynamic_shape)
    else:
        declared, is_square = shape_of(op.source), False
        layouts = layout_of(op.source), layout_of(op.result).before(op.axes)
    dynamic = [axis for axis, extent in enumerate(declared) if extent is None]
    # With many run-time axes a tile is short on each, and the interpreter pays by the tile.
    elements = max(_TRIAL_ELEMENTS >> max(0, len(dynamic) - 3), _FEWEST_TRIAL_ELEMENTS)
    for extents in _TRIAL_EXTENTS if dynamic else _TRIAL_EXTENTS[:1]:
        shape = [1 if extent is None else extent for extent in declared]
        for turn, axis in enumerate(dynamic):
            room = max(elements // max(prod(shape), 1), 1 + (turn == 0))
            wish = min(extents[0], 3) if is_square else min(extents[turn % len(extents)], room)
            shape[axis] = min([wish, *filter(None, (side.capacity(axis) for side in layouts))])
        yield shape
