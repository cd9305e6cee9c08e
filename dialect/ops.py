"""The `tilefwk` dialect: what is to be moved, with no word on how."""

from abc import ABC
from collections.abc import Sequence

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    IndexType,
    IntegerType,
    MemRefType,
    TensorType,
)
from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait, Pure

from ..errors import Error
from ..layout import permutation
from ..layout.permutation import Perm
from .builder import array
from .checks import check_copy, check_movable, check_permuted, verifying
from .foreign import constant_of, integers
from .types import HiFloat8Type, shape_of, shaped, tensor_like


class _HasFolds(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from .folds import FOLDS

        return FOLDS


class AnyPermuteOp(IRDLOperation, ABC):
    """Reorders axes: axis `i` of the result is axis `perm[i]` of the source."""

    source = operand_def(TensorType)
    result = result_def(TensorType)
    perm = prop_def(DenseArrayBase[I64])
    traits = traits_def(Pure(), _HasFolds())
    assembly_format = "$source $perm attr-dict `:` type($source) `->` type($result)"

    def __init__(self, source: SSAValue, perm: Sequence[int]) -> None:
        shape = shape_of(source)
        permuted = permutation.apply(permutation.normalize(perm, len(shape)), shape)
        super().__init__(
            operands=[source],
            result_types=[tensor_like(source, permuted)],
            properties={"perm": array(perm)},
        )

    @property
    def axes(self) -> Perm:
        """`perm`, with negative entries wrapped."""
        return permutation.normalize(self.perm.get_values(), len(shape_of(self.source)))

    def verify_(self) -> None:
        with verifying():
            check_movable(self.source.type)
            expected = tensor_like(self.source, permutation.apply(self.axes, shape_of(self.source)))
            if self.result.type != expected:
                raise Error(f"the result type must be {expected}, got {self.result.type}")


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


class AnyCopyOp(IRDLOperation, ABC):
    """Axis `i` of `dest` gets axis `perm[i]` of `source`. No `perm` is the identity."""

    source = operand_def(MemRefType)
    dest = operand_def(MemRefType)
    perm = opt_prop_def(DenseArrayBase[I64])

    @property
    def axes(self) -> Perm:
        rank = len(shape_of(self.source))
        written = range(rank) if self.perm is None else self.perm.get_values()
        return permutation.normalize(written, rank)

    def verify_(self) -> None:
        with verifying():
            check_copy(self.source.type, self.axes, self.dest.type)


@irdl_op_definition
class CopyOp(AnyCopyOp):
    """Copies one strided memref into another, permuting its axes if `perm` is given."""

    name = "tilefwk.copy"
    assembly_format = "$source ($perm^)? `to` $dest attr-dict `:` type($source) `,` type($dest)"

    def __init__(self, source: SSAValue, dest: SSAValue, perm: Sequence[int] = ()) -> None:
        written = None if permutation.is_identity(perm) else array(perm)
        super().__init__(operands=[source, dest], properties={"perm": written})


TileFwk = Dialect("tilefwk", [PermuteOp, PermuteElementOp, TransposeOp, CopyOp], [HiFloat8Type])
