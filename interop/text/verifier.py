"""Verifies our ops, functions and the order of values. Other ops are not ours to judge.

xDSL's verifiers refuse some valid ones, such as a dynamic `tensor.reshape`.
"""

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from ...dialect.foreign import name_of
from ...dialect.location import position_of
from ...errors import Error


def verify(module: ModuleOp) -> None:
    _verify(module, set(), in_function=False)


def _error(op: Operation, message: str) -> Error:
    return Error(f"'{name_of(op)}' op {message}", position_of(op))


def _verify(op: Operation, defined: set[SSAValue], in_function: bool) -> None:
    is_ours = op.name.startswith(("tilefwk.", "nddma."))
    if in_function or is_ours:
        for index, operand in enumerate(op.operands):
            if operand not in defined:
                raise _error(op, f"uses operand {index} where it is not yet defined")
    if isinstance(op, func.FuncOp):
        defined, in_function = set(), True
        for block in op.body.blocks:
            if block.last_op is None or not block.last_op.has_trait(IsTerminator):
                raise _error(op, "must end each block with a terminator, such as func.return")
    is_return = isinstance(op, func.ReturnOp) and isinstance(op.parent_op(), func.FuncOp)
    if is_ours or is_return or isinstance(op, func.FuncOp | ModuleOp):
        try:
            op.verify_()
        except VerifyException as error:
            raise _error(op, " ".join(str(error).split())) from None
    for region in op.regions:
        blocks = list(region.blocks)
        local = [value for block in blocks for value in _values_of(block)]
        if len(blocks) > 1:
            defined.update(local)  # Which block dominates which is left to upstream.
        for block in blocks:
            defined.difference_update(_values_of(block))
            defined.update(block.args)
            for inner in block.ops:
                _verify(inner, defined, in_function)
                defined.update(inner.results)
        defined.difference_update(local)


def _values_of(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]
