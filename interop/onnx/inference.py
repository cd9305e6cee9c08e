"""The types of a model's tensors, and the values of the small ones that no input affects.

ONNX's own inference stops at a shape that is computed with a Div or a Where, as exporters often
do. So it runs once on the whole model, and again on each node whose inputs we know more of.
A graph's `value_info` is used only where inference has nothing: edits often leave it stale.
"""

import warnings
from collections import ChainMap, Counter
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, cast

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, TypeProto, helper

from .model import ELEMENT_NAMES, all_of, is_standard, opset_of, shape_in, subgraphs

_MAX_SHAPE_ELEMENTS = 64
_MAX_FOLDED_ELEMENTS = 2**18
_EXACT_OPS = """Add And Cast Concat ConstantOfShape Div Equal Expand Flatten Gather Greater
    GreaterOrEqual Identity Less LessOrEqual Mod Mul Neg Not Or Range Reshape ScatterND Slice
    Squeeze Sub Tile Transpose Unsqueeze Where"""
"""Every runtime gives the same bits for these."""


@dataclass
class Fact:
    type: TypeProto
    load: Callable[[], NDArray[Any]] | None = None
    """Gives the value, if it is known."""
    is_weight: bool = False
    """Whether it holds, or comes from, learned numbers; a copy of those would be a burden."""

    def is_known(self, max_elements: int) -> bool:
        return self.load is not None and _count(self.type) <= max_elements


def constant_fact(tensor: TensorProto, load: Callable[[], NDArray[Any]] | None) -> Fact:
    type = helper.make_tensor_type_proto(tensor.data_type, list(tensor.dims))
    is_index = tensor.data_type in (TensorProto.INT64, TensorProto.BOOL)
    is_plain = tensor.data_type in ELEMENT_NAMES
    return Fact(type, load if is_plain else None, prod(tensor.dims) > 1 and not is_index)


def _count(type: TypeProto) -> float:
    shape = shape_in(type)
    return float("inf") if shape is None or None in shape else prod(cast(tuple[int], shape))


def inferred_graph(proto: onnx.ModelProto) -> GraphProto:
    """The main graph with ONNX's inferred types, and without its weights."""
    graph = GraphProto(node=proto.graph.node, input=proto.graph.input)
    inputs = {entry.name for entry in graph.input}
    for tensor in proto.graph.initializer:
        is_small = prod(tensor.dims) <= _MAX_SHAPE_ELEMENTS and not tensor.external_data
        if is_small and (tensor.name not in inputs or proto.ir_version < 4):
            graph.initializer.append(tensor)
        elif tensor.name not in inputs:
            graph.input.add(name=tensor.name, type=constant_fact(tensor, None).type)
    foreign = {name for node in graph.node if not is_standard(node) for name in node.output}
    graph.value_info.extend(entry for entry in proto.graph.value_info if entry.name in foreign)
    skeleton = onnx.ModelProto(
        ir_version=proto.ir_version,
        opset_import=proto.opset_import,
        functions=proto.functions,
        graph=graph,
    )
    try:
        return onnx.shape_inference.infer_shapes(skeleton, data_prop=True).graph
    except Exception:  # It is the runtime's place to refuse a model for its other nodes.
        return graph


class Inference:
    """Takes the nodes of one graph in order."""

    def __init__(
        self,
        proto: onnx.ModelProto,
        graph: GraphProto,
        inferred: GraphProto,
        outer: MutableMapping[str, Fact],
    ) -> None:
        self.facts = ChainMap({}, outer)
        self._proto, self._opset = proto, opset_of(proto)
        self._declared, self._inferred = (
            {entry.name: entry.type for entry in (*of.output, *of.value_info)}
            for of in (graph, inferred)
        )
        self._uses = Counter(name for node in all_of(NodeProto, graph) for name in node.input)
        self._uses.update(entry.name for entry in graph.output)

    def visit(self, node: NodeProto, yielded: Sequence[Sequence[TypeProto]]) -> None:
        """`yielded` has the types of the outputs of each of the node's subgraphs."""
        types = {name: self._inferred.get(name, TypeProto()) for name in node.output if name}
        if any(_count(type) == float("inf") for type in types.values()):
            found = self._infer(node, yielded)
            for name, type in types.items():
                type = _merged(type, found.get(name, TypeProto()))
                has_shape = shape_in(type) is not None
                types[name] = type if has_shape else _merged(type, self._declared.get(name, type))
        self.facts.update({name: Fact(type) for name, type in types.items()})
        if len(types) == 1 == len(node.output) and is_standard(node):
            self._fold(node, self.facts[node.output[0]])

    def _infer(
        self, node: NodeProto, yielded: Sequence[Sequence[TypeProto]]
    ) -> dict[str, TypeProto]:
        if is_standard(node, "If"):
            common = map(_common, zip(*yielded, strict=False))
            return dict(zip(node.output, common, strict=False))
        if not is_standard(node) or subgraphs(node):
            return {}
        inputs = {name: self.facts[name] for name in node.input if name}
        types = {name: fact.type for name, fact in inputs.items()}
        data = {
            name: onnx.numpy_helper.from_array(fact.load())
            for name, fact in inputs.items()
            if fact.load and fact.is_known(_MAX_SHAPE_ELEMENTS)
        }
        try:
            schema = onnx.defs.get_schema(node.op_type, self._opset)
            opsets = list(self._proto.opset_import)
            return onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
        except Exception:  # As above.
            return {}

    def _fold(self, node: NodeProto, fact: Fact) -> None:
        inputs = {name: self.facts[name] for name in node.input if name}
        weights = [name for name, of in inputs.items() if of.is_weight]
        if node.op_type == "Shape" and inputs:
            bounds = {entry.name: entry.i for entry in node.attribute}
            shape = shape_in(inputs[node.input[0]].type) or (None,)
            if None not in (wanted := shape[bounds.get("start") : bounds.get("end")]) and wanted:
                fact.load = lambda: np.array(wanted, np.int64)
        elif (
            node.op_type in _EXACT_OPS.split()
            and fact.type.tensor_type.elem_type in ELEMENT_NAMES
            and (node.op_type != "Range" or fact.type.tensor_type.elem_type == TensorProto.INT64)
            and _count(fact.type) <= _MAX_FOLDED_ELEMENTS
            and all(of.is_known(_MAX_FOLDED_ELEMENTS) for of in inputs.values())
            and all(self._uses[name] == 1 and node.op_type != "Cast" for name in weights)
        ):
            feeds = {name: of.load() for name, of in inputs.items() if of.load}
            if (value := self._evaluate(node, feeds, fact.type)) is not None:
                fact.load, fact.is_weight = lambda: value, bool(weights)

    def _evaluate(
        self, node: NodeProto, feeds: dict[str, NDArray[Any]], type: TypeProto
    ) -> NDArray[Any] | None:
        from onnx.reference import ReferenceEvaluator  # Slow to import.

        try:
            with warnings.catch_warnings(action="error"):
                evaluator: Any = ReferenceEvaluator(node, opsets={"": self._opset})
                value = np.asarray(evaluator.run(None, feeds)[0])
        except Exception:  # Then it is left to the runtime.
            return None
        dtype = helper.tensor_dtype_to_np_dtype(type.tensor_type.elem_type)
        return value if (value.shape, value.dtype) == (shape_in(type), dtype) else None


def _common(types: Sequence[TypeProto]) -> TypeProto:
    """What holds of a value that has any one of `types`."""
    shapes = [shape for type in types if (shape := shape_in(type)) is not None]
    if len(shapes) < len(types) or len({*map(len, shapes)}) > 1:
        return TypeProto()
    shape = [sizes[0] if len({*sizes}) == 1 else None for sizes in zip(*shapes, strict=True)]
    return helper.make_tensor_type_proto(types[0].tensor_type.elem_type, shape)


def _merged(a: TypeProto, b: TypeProto) -> TypeProto:
    """All that two accounts of a type know."""
    first, second = shape_in(a), shape_in(b)
    if first is None or second is None or len(first) != len(second):
        return b if a.WhichOneof("value") is None or (first is None and second is not None) else a
    shape = [y if x is None else x for x, y in zip(first, second, strict=True)]
    return helper.make_tensor_type_proto(a.tensor_type.elem_type or b.tensor_type.elem_type, shape)
