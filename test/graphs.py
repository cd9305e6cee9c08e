"""Seeded random graphs with broadcasts, branches and repeated uses, written in four dialects.

Elements are small whole numbers, so every order of summation gives the same bits. In a dynamic
graph, an extent is known only at run time if 7 or 11 divides it.
"""

import random
from math import prod
from typing import NamedTuple

import numpy as np

from support import tensor

RUN_TIME = (7, 11)


class Step(NamedTuple):
    kind: str
    inputs: tuple
    shape: tuple
    detail: object = None


class Graph:
    def __init__(self, seed, dynamic=False, length=24):
        self.random, self.dynamic, self.steps = random.Random(seed), dynamic, []
        extents = [self.random.choice([1, 2, 2, 3, 4, 6]) for _ in range(self.random.randint(1, 2))]
        extents += RUN_TIME if dynamic else self.random.choices([2, 3, 4], k=2)
        self.add("input", (), self.random.sample(extents, len(extents)))
        moves = [self.permute] * 5 + [self.undo, self.binary] * 4 + [self.reshape, self.unary] * 3
        moves += [self.slice, self.concat, self.pad, self.reduce, self.matmul]
        while len(self.steps) < length:
            index = max(self.random.choices(range(len(self.steps)), k=6))
            if prod(self.shape(index)) < 3000 and self.steps[index].kind != "constant":
                self.random.choice(moves)(index)
            else:
                self.add("input", (), self.shape(0))
        used = {index for step in self.steps for index in step.inputs}
        self.inputs = [index for index, step in enumerate(self.steps) if step.kind == "input"]
        self.outputs = [
            index
            for index, step in enumerate(self.steps)
            if step.inputs and (index not in used or self.random.random() < 0.04)
        ]

    def arrays(self):
        return [self.numbers(self.shape(index), index) for index in self.inputs]

    def numbers(self, shape, seed):
        return np.random.default_rng(seed).integers(1, 20, shape).astype(np.float32)

    def shape(self, index):
        return self.steps[index].shape

    def is_static(self, extent):
        return not self.dynamic or all(extent % prime for prime in RUN_TIME)

    def typed(self, shape):
        return [extent if self.is_static(extent) else None for extent in shape]

    def add(self, kind, inputs, shape, detail=None):
        self.steps.append(Step(kind, tuple(inputs), tuple(shape), detail))
        return len(self.steps) - 1

    def other(self, shape):
        """An old or new value of `shape`, often behind a permute."""
        old = [index for index, step in enumerate(self.steps) if step.shape == tuple(shape)]
        if old and self.random.random() < 0.6:
            return self.random.choice(old)
        perm = self.random.sample(range(len(shape)), len(shape))
        is_permuted = self.random.random() < 0.5
        stored = [shape[perm.index(axis)] for axis in range(len(shape))] if is_permuted else shape
        is_constant = all(map(self.is_static, shape)) and self.random.random() < 0.6
        data = self.numbers(stored, len(self.steps))
        data[...] = 3 if self.random.random() < 0.2 else data
        made = self.add("constant" if is_constant else "input", (), stored, data)
        return self.permute(made, perm) if is_permuted else made

    def static_axis(self, index):
        axes = [axis for axis, extent in enumerate(self.shape(index)) if self.is_static(extent)]
        return self.random.choice(axes) if axes else None

    def resized(self, index, axis, extent):
        return [extent if at == axis else old for at, old in enumerate(self.shape(index))]

    def permute(self, index, perm=None):
        shape = self.shape(index)
        perm = perm or self.random.sample(range(len(shape)), len(shape))
        return self.add("permute", [index], [shape[axis] for axis in perm], perm)

    def undo(self, index):
        for step in reversed(self.steps):
            if step.kind == "permute" and prod(step.shape) == prod(self.shape(index)):
                if step.shape != self.shape(index):
                    index = self.add("reshape", [index], step.shape)
                self.permute(index, np.argsort(step.detail).tolist())
                return

    def reshape(self, index):
        primes = []
        for extent in self.shape(index):
            for prime in self.random.sample([2, 3, 5, 7, 11, 13], 6):
                while extent % prime == 0:
                    primes.append(prime)
                    extent //= prime
            primes += [extent] * (extent > 1)
        if self.random.random() < 0.2:
            self.random.shuffle(primes)
        cuts = sorted(self.random.choices(range(len(primes) + 1), k=self.random.randint(1, 4)))
        bounds = zip([0, *cuts], [*cuts, len(primes)], strict=True)
        self.add("reshape", [index], [prod(primes[start:end]) for start, end in bounds])

    def unary(self, index):
        self.add("negate", [index], self.shape(index))

    def binary(self, index):
        shape = self.shape(index)
        if self.random.random() < 0.5:
            kept = [extent if self.random.random() < 0.5 else 1 for extent in shape]
            other = self.other(kept[self.random.randrange(len(shape)) :])
        elif 1 in shape and self.random.random() < 0.5:
            other = self.other(shape := self.resized(index, shape.index(1), 3))
        else:
            other = self.other(shape)
        self.add("subtract", self.random.sample([index, other], 2), shape)

    def slice(self, index):
        if (axis := self.static_axis(index)) is not None and self.shape(index)[axis] > 1:
            size = self.random.randint(1, min(self.shape(index)[axis] - 1, 6))
            self.add("slice", [index], self.resized(index, axis, size), axis)

    def concat(self, index):
        if (axis := self.static_axis(index)) is not None:
            extent = self.shape(index)[axis]
            other = self.other(self.shape(index))
            self.add("concat", [index, other], self.resized(index, axis, 2 * extent), axis)

    def pad(self, index):
        axis = self.static_axis(index)
        if axis is not None and self.is_static(extent := self.shape(index)[axis] + 3):
            self.add("pad", [index], self.resized(index, axis, extent), axis)

    def reduce(self, index):
        shape = self.shape(index)
        axis = self.random.randrange(len(shape))
        dropped = len(shape) > 1 and self.random.random() < 0.5
        result = [*shape[:axis], *[1] * (not dropped), *shape[axis + 1 :]]
        self.add("max", [index], result, axis)

    def matmul(self, index):
        *rest, depth = self.shape(index)
        if rest and sum(step.kind == "matmul" for step in self.steps) < 2 and depth < 30:
            self.add("matmul", [index, self.other([depth, 3])], [*rest, 3])


def integers(entries, type="i64"):
    return f"array<{type}: {', '.join(map(str, entries))}>" if len(entries) else f"array<{type}>"


class Text:
    """Writes a graph as MLIR. A subclass has a method for each kind of step."""

    def __init__(self, graph):
        self.graph, self.lines, self.types, self.shapes = graph, [], {}, {}
        names = {index: f"%arg{index}" for index in graph.inputs}
        for index, name in names.items():
            self.types[name], self.shapes[name] = self.type(graph.shape(index)), graph.shape(index)
        arguments = ", ".join(f"{name}: {self.types[name]}" for name in names.values())
        for index, step in enumerate(graph.steps):
            if step.kind != "input":
                names[index] = getattr(self, step.kind)(step, *(names[i] for i in step.inputs))
        results = [names[index] for index in graph.outputs]
        types = ", ".join(self.types[name] for name in results)
        self.lines.append(f"return {', '.join(results)} : {types}")
        self.text = "\n".join([f"func.func @main({arguments}) -> ({types}) {{", *self.lines, "}"])

    def type(self, shape):
        return tensor(self.graph.typed(shape))

    def op(self, name, operands, result, properties="", region=""):
        value = f"%v{len(self.lines)}"
        self.types[value] = result if isinstance(result, str) else self.type(result)
        self.shapes[value] = result
        types = ", ".join(self.types[operand] for operand in operands)
        self.lines.append(
            f'{value} = "{name}"({", ".join(operands)}) {properties and f"<{{{properties}}}>"} '
            f"{region and f'({{{region}}})'} : ({types}) -> {self.types[value]}"
        )
        return value

    def dense(self, data):
        is_splat = (data == data.flat[0]).all()
        spelled = data.flat[0] if is_splat else data.tolist()
        spelled = f'"0x{data.tobytes().hex()}"' if data.size % 3 == 0 and not is_splat else spelled
        return f"dense<{spelled}> : {tensor(data.shape)}"

    def at(self, step, value, otherwise=0):
        return [value if axis == step.detail else otherwise for axis in range(len(step.shape))]


class StableHlo(Text):
    def constant(self, step):
        return self.op("stablehlo.constant", [], step.shape, f"value = {self.dense(step.detail)}")

    def scalar(self, number):
        return self.op("stablehlo.constant", [], (), f"value = dense<{number}> : tensor<f32>")

    def permute(self, step, x):
        perm = f"permutation = {integers(step.detail)}"
        return self.op("stablehlo.transpose", [x], step.shape, perm)

    def reshape(self, step, x):
        return self.op("stablehlo.reshape", [x], step.shape)

    def negate(self, step, x):
        return self.op("stablehlo.negate", [x], step.shape)

    def subtract(self, step, *operands):
        def spread(x):
            axes = range(len(step.shape) - len(self.shapes[x]), len(step.shape))
            dims = f"broadcast_dimensions = {integers(axes)}"
            is_whole = self.shapes[x] == step.shape
            return x if is_whole else self.op("stablehlo.broadcast_in_dim", [x], step.shape, dims)

        return self.op("stablehlo.subtract", [*map(spread, operands)], step.shape)

    def slice(self, step, x):
        starts = self.at(step, 1)
        lists = (
            f"start_indices = {integers(starts)}, strides = {integers(self.at(step, 1, 1))}, "
            f"limit_indices = {integers(np.add(starts, step.shape))}"
        )
        return self.op("stablehlo.slice", [x], step.shape, lists)

    def concat(self, step, *operands):
        return self.op("stablehlo.concatenate", operands, step.shape, f"dimension = {step.detail}")

    def pad(self, step, x):
        names = {"edge_padding_low": 1, "edge_padding_high": 2, "interior_padding": 0}
        lists = ", ".join(f"{name} = {integers(self.at(step, n))}" for name, n in names.items())
        return self.op("stablehlo.pad", [x, self.scalar(5.0)], step.shape, lists)

    def max(self, step, x):
        body = """^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %c = "stablehlo.maximum"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
            "stablehlo.return"(%c) : (tensor<f32>) -> ()"""
        shape, axes = np.delete(self.shapes[x], step.detail), integers([step.detail])
        least = self.scalar("0xFF800000")
        reduced = self.op("stablehlo.reduce", [x, least], shape, f"dimensions = {axes}", body)
        return self.reshape(step, reduced)

    def matmul(self, step, a, b):
        numbers = (
            f"lhs_contracting_dimensions = [{len(step.shape) - 1}], "
            "rhs_contracting_dimensions = [0]"
        )
        properties = f"dot_dimension_numbers = #stablehlo.dot<{numbers}>"
        return self.op("stablehlo.dot_general", [a, b], step.shape, properties)


class Tosa(Text):
    def constant(self, step):
        return self.op("tosa.const", [], step.shape, f"values = {self.dense(step.detail)}")

    def one(self, number, element="f32"):
        type = f"tensor<1x{element}>"
        return self.op("tosa.const", [], type, f"values = dense<{number}> : {type}")

    def listed(self, entries):
        values = f"values = dense<{list(entries)}> : tensor<{len(entries)}xindex>"
        return self.op("tosa.const_shape", [], f"!tosa.shape<{len(entries)}>", values)

    def shaped(self, x, shape):
        same = tuple(shape) == self.shapes[x]
        return x if same else self.op("tosa.reshape", [x, self.listed(shape)], tuple(shape))

    def permute(self, step, x):
        return self.op("tosa.transpose", [x], step.shape, f"perms = {integers(step.detail, 'i32')}")

    def reshape(self, step, x):
        return self.shaped(x, step.shape)

    def negate(self, step, x):
        return self.op("tosa.negate", [x, self.one(0.0), self.one(0.0)], step.shape)

    def subtract(self, step, *operands):
        rank = len(step.shape)
        operands = [self.shaped(x, ((1,) * rank + self.shapes[x])[-rank:]) for x in operands]
        return self.op("tosa.sub", operands, step.shape)

    def slice(self, step, x):
        lists = self.listed(self.at(step, 1)), self.listed(step.shape)
        return self.op("tosa.slice", [x, *lists], step.shape)

    def concat(self, step, *operands):
        return self.op("tosa.concat", operands, step.shape, f"axis = {step.detail} : i32")

    def pad(self, step, x):
        padding = [n for pair in self.at(step, (1, 2), (0, 0)) for n in pair]
        return self.op("tosa.pad", [x, self.listed(padding), self.one(5.0)], step.shape)

    def max(self, step, x):
        kept = tuple(1 if axis == step.detail else n for axis, n in enumerate(self.shapes[x]))
        reduced = self.op("tosa.reduce_max", [x], kept, f"axis = {step.detail} : i32")
        return self.shaped(reduced, step.shape)

    def matmul(self, step, a, b):
        rows, zero = prod(step.shape[:-1]), self.one(0.0)
        a, b = self.shaped(a, (1, rows, self.shapes[b][0])), self.shaped(b, (1, *self.shapes[b]))
        return self.shaped(self.op("tosa.matmul", [a, b, zero, zero], (1, rows, 3)), step.shape)


class Linalg(Text):
    def index(self, number):
        return self.op("arith.constant", [], "index", f"value = {number} : index")

    def size(self, extent):
        """From the extents of the first argument."""
        factors = []
        for prime in RUN_TIME:
            while extent % prime == 0:
                axis = self.index(self.graph.shape(0).index(prime))
                factors.append(self.op("tensor.dim", ["%arg0", axis], "index"))
                extent //= prime
        size = self.index(extent)
        for factor in factors:
            size = self.op("arith.muli", [size, factor], "index")
        return size

    def sizes(self, shape):
        return [self.size(extent) for extent in shape if not self.graph.is_static(extent)]

    def mixed(self, shape):
        return integers([-(2**63) if n is None else n for n in self.graph.typed(shape)])

    def empty(self, shape):
        return self.op("tensor.empty", self.sizes(shape), shape)

    def generic(self, operands, maps, body, reduced=None):
        loops = 1 + max(axis for axes in maps for axis in axes if axis is not None)
        dims = ", ".join(f"d{loop}" for loop in range(loops))
        spelled = [", ".join("0" if axis is None else f"d{axis}" for axis in of) for of in maps]
        kinds = ["reduction" if loop == reduced else "parallel" for loop in range(loops)]
        properties = (
            f"indexing_maps = [{', '.join(f'affine_map<({dims}) -> ({of})>' for of in spelled)}], "
            f"iterator_types = [{', '.join(f'#linalg.iterator_type<{kind}>' for kind in kinds)}], "
            f"operandSegmentSizes = array<i32: {len(operands) - 1}, 1>"
        )
        arguments = ", ".join(f"%{name}: f32" for name in "abc"[: len(operands)])
        region = f'^bb0({arguments}):\n{body}\n"linalg.yield"(%r) : (f32) -> ()'
        return self.op("linalg.generic", operands, self.shapes[operands[-1]], properties, region)

    def filled(self, shape, number):
        value = self.op("arith.constant", [], "f32", f"value = {number} : f32")
        body = '^bb0(%a: f32, %b: f32):\n"linalg.yield"(%a) : (f32) -> ()'
        segments = "operandSegmentSizes = array<i32: 1, 1>"
        return self.op("linalg.fill", [value, self.empty(shape)], shape, segments, body)

    def constant(self, step):
        return self.op("arith.constant", [], step.shape, f"value = {self.dense(step.detail)}")

    def permute(self, step, x):
        body = '^bb0(%a: f32, %b: f32):\n"linalg.yield"(%a) : (f32) -> ()'
        perm = f"permutation = {integers(step.detail)}"
        return self.op("linalg.transpose", [x, self.empty(step.shape)], step.shape, perm, body)

    def reshape(self, step, x):
        flat = (prod(step.shape),)
        if len(self.shapes[x]) > 1:
            groups = f"reassociation = [{list(range(len(self.shapes[x])))}]"
            x = self.op("tensor.collapse_shape", [x], flat, groups)
        properties = (
            f"reassociation = [{list(range(len(step.shape)))}], "
            f"static_output_shape = {self.mixed(step.shape)}"
        )
        return self.op("tensor.expand_shape", [x, *self.sizes(step.shape)], step.shape, properties)

    def negate(self, step, x):
        """Every other one also adds its position along the first axis."""
        body = "%r = arith.negf %a : f32"
        if len(self.lines) % 2:
            body = """%i = "linalg.index"() <{dim = 0 : i64}> : () -> index
                %j = arith.index_cast %i : index to i32
                %k = arith.sitofp %j : i32 to f32
                %r = arith.subf %k, %a : f32"""
        return self.generic([x, self.empty(step.shape)], [range(len(step.shape))] * 2, body)

    def subtract(self, step, a, b):
        def axes(shape):
            pairs = enumerate(shape, len(step.shape) - len(shape))
            return [axis if extent == step.shape[axis] else None for axis, extent in pairs]

        maps = [axes(self.shapes[a]), axes(self.shapes[b]), axes(step.shape)]
        return self.generic([a, b, self.empty(step.shape)], maps, "%r = arith.subf %a, %b : f32")

    def slice(self, step, x):
        sizes = self.sizes(step.shape)
        properties = (
            f"static_offsets = {integers(self.at(step, 1))}, "
            f"static_sizes = {self.mixed(step.shape)}, "
            f"static_strides = {integers(self.at(step, 1, 1))}, "
            f"operandSegmentSizes = array<i32: 1, 0, {len(sizes)}, 0>"
        )
        return self.op("tensor.extract_slice", [x, *sizes], step.shape, properties)

    def concat(self, step, *operands):
        return self.op("tensor.concat", operands, step.shape, f"dim = {step.detail}")

    def pad(self, step, x):
        value = self.op("arith.constant", [], "f32", "value = 5.0 : f32")
        arguments = ", ".join(f"%i{axis}: index" for axis in range(len(step.shape)))
        properties = (
            f"static_low = {integers(self.at(step, 1))}, "
            f"static_high = {integers(self.at(step, 2))}, operandSegmentSizes = array<i32: 1, 0, 0>"
        )
        body = f'^bb0({arguments}):\n"tensor.yield"({value}) : (f32) -> ()'
        return self.op("tensor.pad", [x], step.shape, properties, body)

    def max(self, step, x):
        axes = range(len(self.shapes[x]))
        kept = [None if axis == step.detail else axis for axis in axes]
        kept = kept if len(step.shape) == len(axes) else [a for a in kept if a is not None]
        operands = [x, self.filled(step.shape, "0xFF800000")]
        return self.generic(operands, [axes, kept], "%r = arith.maximumf %a, %b : f32", step.detail)

    def matmul(self, step, a, b):
        *rows, n, k = range(len(step.shape) + 1)
        body = "%p = arith.mulf %a, %b : f32\n%r = arith.addf %c, %p : f32"
        maps = [(*rows, k), (k, n), (*rows, n)]
        return self.generic([a, b, self.filled(step.shape, 0.0)], maps, body, k)


def onnx_model(graph, onnx):
    helper, nodes, initializers = onnx.helper, [], []

    def stored(array):
        initializers.append(
            onnx.numpy_helper.from_array(np.asarray(array), f"c{len(initializers)}")
        )
        return initializers[-1].name

    def node(op_type, *inputs, **attributes):
        nodes.append(helper.make_node(op_type, inputs, [f"v{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def size(extent):
        for prime in RUN_TIME:
            if not graph.is_static(extent) and extent % prime == 0:
                dim = node("Gather", node("Shape", "x0"), stored([graph.shape(0).index(prime)]))
                return node("Mul", dim, size(extent // prime))
        return stored([extent])

    def write(step, x=None, y=None):
        rank = len(step.shape)
        match step.kind:
            case "constant":
                return stored(step.detail)
            case "permute":
                is_reversal = step.detail == list(range(rank))[::-1]
                return node("Transpose", x, **({} if is_reversal else {"perm": step.detail}))
            case "reshape" if (typed := graph.typed(step.shape)).count(None) < 2:
                return node("Reshape", x, stored([extent or -1 for extent in typed]))
            case "reshape":
                return node("Reshape", x, node("Concat", *map(size, step.shape), axis=0))
            case "negate":
                return node("Neg", x)
            case "subtract":
                return node("Sub", x, y)
            case "slice":
                lists = [1], [1 + step.shape[step.detail]], [step.detail - rank]
                return node("Slice", x, *map(stored, lists[: 3 if step.detail else 2]))
            case "concat":
                return node("Concat", x, y, axis=step.detail)
            case "pad":
                pads = [n * (axis == step.detail) for n in (1, 2) for axis in range(rank)]
                return node("Pad", x, stored(pads), stored(np.float32(5)))
            case "max":
                keepdims = int(rank == len(graph.shape(step.inputs[0])))
                return node("ReduceMax", x, stored([step.detail]), keepdims=keepdims)
            case "matmul":
                return node("Gemm" if rank == 2 else "MatMul", x, y)

    names = []
    for index, step in enumerate(graph.steps):
        inputs = (names[source] for source in step.inputs)
        names.append(f"x{index}" if step.kind == "input" else write(step, *inputs))
    inputs, outputs = (
        [helper.make_tensor_value_info(names[i], 1, graph.typed(graph.shape(i))) for i in indices]
        for indices in (graph.inputs, graph.outputs)
    )
    return helper.make_model(
        helper.make_graph(nodes, "random", inputs, outputs, initializers),
        opset_imports=[helper.make_opsetid("", 18)],
        ir_version=10,
    )
