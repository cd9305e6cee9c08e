"""How each op treats axes. An op that is not in the table is a barrier."""

from collections import Counter

from xdsl.dialects.builtin import IndexType, NoneType, StringAttr, SymbolRefAttr
from xdsl.ir import Operation, SSAValue

from ...dialect.foreign import attribute, name_of
from ...dialect.types import element_named, is_tensor, shape_of
from ...errors import Error
from ..views import is_plain
from . import linalg, onnx, stablehlo
from .axes import Axes, Labels
from .constants import blob_of, holds_elements, is_uniform
from .rules import Rule, along, elementwise, labels_of, per_axis, pinned, query, window

_SLICE = "static_offsets", "static_sizes", "static_strides"

_TABLE: dict[str, dict[str, Rule]] = {
    "tensor": {
        "cast bitcast": elementwise,
        "dim": query(1),
        "concat": along("dim", data=None),
        "extract_slice": window(*_SLICE),
        "insert_slice": window(*_SLICE, data=2),
        "pad": window("static_low", "static_high"),
    },
    "linalg": {
        """abs add ceil copy div div_unsigned erf exp fill floor log map max min mul negf powf
        reciprocal round rsqrt select sqrt square sub tanh""": linalg.named_elementwise,
        "generic": linalg.generic,
        "broadcast": linalg.broadcast,
        "reduce": along("dimensions", data=None, keeps_order=True),
        "softmax": along("dimension", data=None),
    },
    "tosa": {
        """abs add arithmetic_right_shift bitwise_and bitwise_not bitwise_or bitwise_xor cast ceil
        clamp clz cos equal erf exp floor greater greater_equal identity int_div intdiv log
        logical_and logical_left_shift logical_not logical_or logical_right_shift logical_xor
        maximum minimum mul negate pow reciprocal rsqrt select sigmoid sin sub tanh""": elementwise,
        """reduce_all reduce_any reduce_max reduce_min reduce_prod reduce_product
        reduce_sum""": along("axis", reduces=True),
        "argmax reverse": along("axis"),
        "concat": along("axis", data=None),
        "slice": per_axis("start", "size", 1, 2),
        "pad": per_axis(1, fill=0, interleaved=True),
        "tile": per_axis("multiples", 1, fill=1),
    },
    "stablehlo": {
        """abs add and atan2 cbrt ceil clamp compare complex convert cosine count_leading_zeros
        divide exponential exponential_minus_one floor imag is_finite log log_plus_one logistic
        maximum minimum multiply negate not or popcnt power real reduce_precision remainder
        round_nearest_afz round_nearest_even rsqrt select shift_left shift_right_arithmetic
        shift_right_logical sign sine sqrt subtract tan tanh xor""": elementwise,
        "get_dimension_size": query("dimension"),
        "broadcast_in_dim": stablehlo.broadcast_in_dim,
        "dynamic_broadcast_in_dim": stablehlo.dynamic_broadcast_in_dim,
        "reduce": along("dimensions", data=None, keeps_order=True),
        "reverse": along("dimensions"),
        "concatenate": along("dimension", data=None),
        "slice": per_axis("start_indices", "limit_indices", "strides"),
        "pad": per_axis("edge_padding_low", "edge_padding_high", "interior_padding", fill=0),
        "dot_general": stablehlo.dot_general,
        "convolution": stablehlo.convolution,
    },
    "chlo": {
        "acos acosh asin asinh atan atanh cosh erf erf_inv erfc sinh square tan": elementwise,
    },
    "onnx": {
        """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Clip Cos Cosh Elu Erf Exp
        Floor Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu
        Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh
        ThresholdedRelu""": elementwise,
        """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less
        LessOrEqual Max Mean Min Mod Mul Or PRelu Pow Sub Sum Where Xor""": onnx.broadcasting,
        """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
        ReduceSum ReduceSumSquare""": along("axes", 1, reduces=True),
        "ArgMax ArgMin Split": along("axis", default=0),
        "LpNormalization TopK": along("axis", default=-1),
        "CumSum": along(1),
        "Concat": along("axis", data=None),
        "Softmax LogSoftmax Hardmax": onnx.softmax,
        "QuantizeLinear DequantizeLinear": onnx.quantize,
        "Tile": per_axis(1, fill=1),
        "Slice": onnx.slice_,
        "Pad": onnx.pad,
        "Gather": onnx.gather,
        "Shape": onnx.shape,
        "MatMul": onnx.matmul,
        "Gemm": onnx.gemm,
        "Conv": onnx.conv,
        "LayerNormalization": onnx.layer_normalization,
        "BatchNormalization": onnx.batch_normalization,
    },
}
RULES = {
    f"{dialect}.{name}": rule
    for dialect, rows in _TABLE.items()
    for names, rule in rows.items()
    for name in names.split()
}
_ELEMENTWISE_DIALECTS = ("arith.", "math.")
_MAX_CALLEE_OPS = 64


class Table:
    """The rules, with what they need to know of one module's functions and weights."""

    def __init__(self, module: Operation) -> None:
        self._functions = {
            (op.parent, name.data): op
            for op in module.walk()
            if name_of(op) == "func.func"
            and isinstance(name := attribute(op, "sym_name"), StringAttr)
        }
        self._is_elementwise: dict[Operation, bool] = {}
        self._blob_uses = Counter(blob_of(value) for op in module.walk() for value in op.results)

    def can_rearrange(self, value: SSAValue) -> bool:
        """Whether `value` is a constant whose data no other constant shares."""
        blob = blob_of(value)
        return holds_elements(value) and (blob is None or self._blob_uses[blob] < 2)

    def axes_of(self, op: Operation) -> Axes | None:
        name = name_of(op)
        rule = self._call if name == "func.call" else RULES.get(name)
        if name.startswith(_ELEMENTWISE_DIALECTS) and op.operands:
            rule = elementwise
        if rule is None or not op.results or not any(is_tensor(of.type) for of in op.operands):
            return None
        try:
            axes = rule(op)
        except (Error, LookupError, ValueError):  # No verifier has seen the op.
            return None
        return axes if axes and _fits(axes, op) else None

    def _call(self, op: Operation) -> Axes | None:
        """The callee's types stay, so elements move and axes do not."""
        symbol, caller = attribute(op, "callee"), op.parent_op()
        while caller is not None and name_of(caller) != "func.func":
            caller = caller.parent_op()
        if caller is None or not isinstance(symbol, SymbolRefAttr):
            return None
        if (callee := self._functions.get((caller.parent, symbol.string_value()))) is None:
            return None
        if callee not in self._is_elementwise:
            self._is_elementwise[callee] = False  # What a recursive call finds.
            self._is_elementwise[callee] = self._has_elementwise_body(callee, op.results[0])
        if not self._is_elementwise[callee]:
            return None
        labels = labels_of(op.results[0])
        operands = [labels if labels_of(operand) else () for operand in op.operands]
        return pinned(operands, [labels] * len(op.results), labels, (), spreads=True)

    def _has_elementwise_body(self, callee: Operation, like: SSAValue) -> bool:
        """Whether all it returns is uniform, or computed place by place from its arguments."""
        blocks = [block for region in callee.regions for block in region.blocks]
        if len(blocks) != 1 or len(ops := list(blocks[0].ops)) > _MAX_CALLEE_OPS:
            return False
        data: set[SSAValue] = {argument for argument in blocks[0].args if labels_of(argument)}
        uniform: set[SSAValue] = set()

        def is_known(value: SSAValue) -> bool:
            return value in data or value in uniform or is_uniform(value)

        for op in ops[:-1]:
            axes = self.axes_of(op)
            read = [value for inner in op.walk() for value in inner.operands if value in data]
            inputs = list(zip(op.operands, axes.operands, strict=False)) if axes else []
            is_from_known = all(is_known(value) for value, labels in inputs if labels)
            if not read:
                uniform.update(op.results if axes and axes.spreads and is_from_known else ())
                continue
            in_step = [labels for value, labels in inputs if value in data]
            if axes is None or axes.whole or not is_from_known or len(in_step) != len(read):
                return False
            if len({*in_step, *axes.results}) > 1:
                return False
            data.update(op.results)
        returned = ops[-1].operands
        return all(map(is_known, returned)) and all(
            is_tensor(value.type) and shape_of(value) == shape_of(like)
            for value in (*data, *returned)
        )


def _fits(axes: Axes, op: Operation) -> bool:
    """Whether the labels suit the op's types, and those are tensors that can be permuted."""
    if len(axes.operands) > len(op.operands) or len(axes.results) != len(op.results):
        return False
    operands = zip(op.operands, axes.operands, strict=False)
    results = list(zip(op.results, axes.results, strict=True))
    return all(
        _can_move(value, labels) if labels else _is_scalar(value) for value, labels in operands
    ) and all(
        _can_move(value, labels) and len(labels) == len(shape_of(value))
        if labels
        else _is_scalar(value) or name_of(op) == "onnx.Shape"
        for value, labels in results
    )


def _can_move(value: SSAValue, labels: Labels) -> bool:
    if not is_plain(value) or 0 in shape_of(value):
        return False
    return len(set(labels)) == len(labels) >= len(shape_of(value))


def _is_scalar(value: SSAValue) -> bool:
    """A tensor of unknown rank or type is not, and would be left behind by the others."""
    if is_tensor(type := value.type):
        return not shape_of(type)
    return isinstance(type, IndexType | NoneType) or element_named(type) is not None
