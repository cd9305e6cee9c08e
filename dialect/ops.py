"""The `tilefwk` dialect: what is to be moved, with no word on how."""

from abc import ABC
from collections.abc import Sequence

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    IndexType,
    IntegerType,
    TensorType,
)
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait, Pure

from ..errors import Error
from ..layout import permutation
from ..layout.permutation import Perm
from ..layout.size import Size, product
from .builder import array, split_mixed
from .checks import check_movable, check_permuted, padding_bits, verifying
from .copy import CopyOp
from .foreign import Index, constant_of, integers, known, mixed
from .layout_attr import LayoutAttr
from .types import HiFloat8Type, encoding_of, layout_of, shape_of, shaped, symbolic, tensor_like


class _HasFolds(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from .folds import FOLDS

        return FOLDS


class MoveOp(IRDLOperation, ABC):
    """Gives a tensor's elements another axis order, another layout, or both."""

    source = operand_def(TensorType)
    result = result_def(TensorType)
    padding = opt_prop_def()
    """What the result's storage holds where it has no element; by default zero."""
    traits = traits_def(Pure(), _HasFolds())
    irdl_options = (ParsePropInAttrDict(),)

    @property
    def axes(self) -> Perm:
        """The perm, with negative entries wrapped."""
        return tuple(range(len(shape_of(self.source))))

    @property
    def has_layout(self) -> bool:
        return bool(encoding_of(self.source) or encoding_of(self.result))

    @property
    def padding_bits(self) -> int:
        return padding_bits(self.padding, self.result)

    def verify_(self) -> None:
        with verifying():
            check_movable(self.source.type)
            shape = permutation.apply(self.axes, shape_of(self.source))
            expected = tensor_like(self.source, shape, encoding_of(self.result))
            if self.result.type != expected:
                raise Error(f"the result type must be {expected}, got {self.result.type}")
            check_movable(self.result.type)
            padding_bits(self.padding, self.result)


@irdl_op_definition
class RelayoutOp(MoveOp):
    """The same logical tensor in the layout of the result type."""

    name = "tilefwk.relayout"
    assembly_format = "$source attr-dict `:` type($source) `->` type($result)"

    def __init__(
        self, source: SSAValue, layout: Attribute | None = None, padding: Attribute | None = None
    ) -> None:
        super().__init__(
            operands=[source],
            result_types=[tensor_like(source, shape_of(source), layout)],
            properties={"padding": padding},
        )


class AnyPermuteOp(MoveOp, ABC):
    perm = prop_def(DenseArrayBase[I64])
    assembly_format = "$source $perm attr-dict `:` type($source) `->` type($result)"

    def __init__(
        self,
        source: SSAValue,
        perm: Sequence[int],
        layout: Attribute | None = None,
        padding: Attribute | None = None,
    ) -> None:
        shape = shape_of(source)
        permuted = permutation.apply(permutation.normalize(perm, len(shape)), shape)
        super().__init__(
            operands=[source],
            result_types=[tensor_like(source, permuted, layout)],
            properties={"perm": array(perm), "padding": padding},
        )

    @property
    def axes(self) -> Perm:
        return permutation.normalize(self.perm.get_values(), len(shape_of(self.source)))


@irdl_op_definition
class PermuteOp(AnyPermuteOp):
    """Reorders axes: axis `i` of the result is axis `perm[i]` of the source."""

    name = "tilefwk.permute"


@irdl_op_definition
class PermuteElementOp(AnyPermuteOp):
    """A permute that moves the last axis, so that no row stays in one piece."""

    name = "tilefwk.permute_element"

    def verify_(self) -> None:
        super().verify_()
        with verifying():
            if permutation.keeps_last_axis(self.axes):
                raise Error(f"perm {list(self.axes)} must move the last axis; use tilefwk.permute")


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """A permute whose perm is a tensor of integers."""

    name = "tilefwk.transpose"
    source = operand_def(TensorType)
    perm = operand_def(TensorType)
    result = result_def(TensorType)
    traits = traits_def(Pure(), _HasFolds())
    assembly_format = (
        "$source `,` $perm attr-dict `:` type($source) `,` type($perm) `->` type($result)"
    )

    def verify_(self) -> None:
        with verifying():
            check_movable(self.source.type)
            check_movable(self.result.type)
            rank = len(shape_of(self.source))
            is_integer = isinstance(shaped(self.perm).element_type, IntegerType | IndexType)
            if not is_integer or shape_of(self.perm) not in ((rank,), (None,)):
                raise Error(f"perm must be a tensor of {rank} integers, got {self.perm.type}")
            if (perm := integers(constant_of(self.perm))) is not None:
                check_permuted(self.source.type, perm, self.result.type, "the result")
            else:
                any_shape = tensor_like(self.source, [None] * rank)
                check_permuted(any_shape, range(rank), self.result.type, "the result")


@irdl_op_definition
class ViewOp(IRDLOperation):
    """The storage of a tensor, read as another shape and layout. It moves no data."""

    name = "tilefwk.view"
    source = operand_def(TensorType)
    dynamic_shape = var_operand_def(IndexType)
    result = result_def(TensorType)
    traits = traits_def(Pure(), _HasFolds())
    assembly_format = (
        "$source (`(` $dynamic_shape^ `)`)? attr-dict `:` type($source) `->` type($result)"
    )

    def __init__(self, source: SSAValue, shape: Sequence[Index], layout: Attribute | None) -> None:
        super().__init__(
            operands=[source, split_mixed(shape)[1]],
            result_types=[tensor_like(source, known(shape), layout)],
        )

    @property
    def shape(self) -> list[Index]:
        return mixed(shaped(self.result).get_shape(), self.dynamic_shape)

    def verify_(self) -> None:
        with verifying():
            counts: list[Size] = []
            for side in (self.source, self.result):
                check_movable(side.type)
                counts.append(product(layout_of(side).storage_shape(symbolic(shape_of(side)))))
            if shaped(self.source).element_type != shaped(self.result).element_type:
                raise Error("the result must have the source's element type")
            if shape_of(self.result).count(None) != len(self.dynamic_shape):
                raise Error("needs one operand for each dynamic extent of the result")
            if all(isinstance(count, int) for count in counts) and counts[0] != counts[1]:
                raise Error(f"the source stores {counts[0]} elements, and the result {counts[1]}")


def move(
    source: SSAValue, perm: Sequence[int], layout: Attribute | None, padding: Attribute | None
) -> MoveOp:
    """A permute or, if no axis moves, a relayout."""
    if permutation.is_identity(perm):
        return RelayoutOp(source, layout, padding)
    return PermuteOp(source, perm, layout, padding)


TileFwk = Dialect(
    "tilefwk",
    [PermuteOp, PermuteElementOp, TransposeOp, RelayoutOp, ViewOp, CopyOp],
    [HiFloat8Type, LayoutAttr],
)
