"""Rewrites a module's types into ones that upstream MLIR knows.

A tensor with a layout becomes its storage, and `!tilefwk.hif8` becomes `i8`.
"""

from typing import Any, cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    MemRefType,
    ModuleOp,
    SymbolRefAttr,
    TensorType,
    i8,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from ..dialect.builder import INDEX, OpBuilder
from ..dialect.foreign import attribute, name_of, set_attribute
from ..dialect.layout_folds import FoldDimOfView, FoldViews
from ..dialect.location import located
from ..dialect.ops import ViewOp
from ..dialect.rewriting import replace
from ..dialect.symbols import storage_dims
from ..dialect.types import (
    HiFloat8Type,
    encoding_of,
    has_layout,
    is_memref,
    is_tensor,
    layout_of,
    shape_of,
    storage_shape,
    tensor_like,
)
from ..errors import Error
from .driver import apply_patterns

_PASS_THROUGH = {"tilefwk.view", "func.call", "func.return", "scf.for", "scf.if", "scf.yield"}
"""The ops that mean the same on a storage as on the tensor that it holds."""


class ReshapePlainView(RewritePattern):
    """A `view` with no layout on either side -> `tensor.collapse_shape` and `expand_shape`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ViewOp, rewriter: PatternRewriter, /) -> None:
        if not encoding_of(op.source) and not encoding_of(op.result):
            replace(op, [OpBuilder(op, rewriter).reshape(op.source, op.shape)], rewriter)


def erase_layouts(module: ModuleOp) -> None:
    """Does nothing while an op of ours, other than a view, still needs the types."""
    if any(
        op.name.startswith(("tilefwk.", "nddma.")) and op.name != ViewOp.name
        for op in module.walk()
    ):
        return
    callees = {attribute(op, "callee") for op in module.walk() if name_of(op) == "func.call"}
    for op in list(module.walk()):
        if (
            name_of(op) == "func.func"
            and SymbolRefAttr(cast(Any, attribute(op, "sym_name"))) not in callees
        ):
            _pass_extents(op)
    apply_patterns(module, FoldDimOfView(), repeat=True)
    apply_patterns(module, FoldViews(), repeat=True)
    for op in list(module.walk()):
        with located(op):
            _check_and_resize(op)
    for op in module.walk():
        _retype(op)
    apply_patterns(module, ReshapePlainView())


def _pass_extents(function: Operation) -> None:
    """A storage does not tell its logical extents, so each dynamic one becomes an argument."""
    block = function.regions[0].first_block
    if block is None or block.first_op is None:
        return
    for argument in [a for a in block.args if has_layout(a.type) and None in shape_of(a)]:
        shape = [
            n if n is not None else block.insert_arg(INDEX, len(block.args))
            for n in shape_of(argument)
        ]
        view = OpBuilder(block.first_op).insert(ViewOp(argument, shape, encoding_of(argument)))
        argument.replace_uses_with_if(view.result, lambda use, view=view: use.operation is not view)
    type = cast(FunctionType, attribute(function, "function_type"))
    if added := len(block.args) - len(type.inputs):
        set_attribute(
            function, "function_type", FunctionType.from_lists(block.arg_types, type.outputs.data)
        )
        if isinstance(lists := attribute(function, "arg_attrs"), ArrayAttr):
            known = cast(ArrayAttr[Attribute], lists).data
            set_attribute(function, "arg_attrs", ArrayAttr([*known, *[DictionaryAttr({})] * added]))


def _check_and_resize(op: Operation) -> None:
    if isinstance(op, ViewOp):
        sizes = storage_dims(OpBuilder(op), layout_of(op.result), op.shape)
        op.operands = [op.source, *(size for size in sizes if not isinstance(size, int))]
    elif name_of(op) not in _PASS_THROUGH and any(
        map(has_layout, (*op.operand_types, *op.result_types))
    ):
        raise Error(
            f"'{name_of(op)}' works on a tensor with a layout, which upstream cannot express: "
            "relayout the tensor to row-major first, or take its storage with tilefwk.view"
        )


def _retype(op: Operation) -> None:
    values: list[SSAValue] = [*op.results]
    values += [
        argument for region in op.regions for block in region.blocks for argument in block.args
    ]
    for value in values:
        if (type := _upstream_type(value.type)) != value.type:
            Rewriter.replace_value_with_new_type(value, type)
    if isinstance(signature := attribute(op, "function_type"), FunctionType):
        inputs, outputs = (
            list(map(_upstream_type, types)) for types in (signature.inputs, signature.outputs)
        )
        set_attribute(op, "function_type", FunctionType.from_lists(inputs, outputs))


def _upstream_type(type: Attribute) -> Attribute:
    if has_layout(type):
        type = tensor_like(type, storage_shape(layout_of(type), shape_of(type)))
    if is_tensor(type) and isinstance(type.element_type, HiFloat8Type):
        return TensorType(i8, type.shape, type.encoding)
    if is_memref(type) and isinstance(type.element_type, HiFloat8Type):
        return MemRefType(i8, type.shape, type.layout, type.memory_space)
    return i8 if isinstance(type, HiFloat8Type) else type
