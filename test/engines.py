"""Runs StableHLO, TOSA and ONNX on engines that share no code with tilefwk."""

import subprocess

import numpy as np

from support import require, require_program
from upstream import execute

_TOSA_TO_LINALG = (
    "builtin.module(func.func(tosa-to-linalg-named, tosa-to-linalg, tosa-to-tensor, tosa-to-arith,"
    " canonicalize))"
)


def run_stablehlo(text, *arrays):
    jax, extend = require("jax"), require("jax.extend.backend")
    backend = extend.get_backend("cpu")
    executable = backend.compile_and_load(text, backend.local_devices()[:1])
    return [np.asarray(result) for result in executable.execute([*map(jax.device_put, arrays)])]


def run_tosa(text, *arrays):
    command = [require_program("mlir-opt-22"), f"--pass-pipeline={_TOSA_TO_LINALG}"]
    lowered = subprocess.run(command, input=text, capture_output=True, text=True)
    assert lowered.returncode == 0, lowered.stderr
    return execute(lowered.stdout, *arrays)


def run_onnx(model, *arrays):
    """With ONNX Runtime's optimizer off. `model` is a proto or a path."""
    ort = require("onnxruntime")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    source = model.SerializeToString() if hasattr(model, "graph") else str(model)
    session = ort.InferenceSession(source, options, ["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]
    return session.run(None, dict(zip(names, arrays, strict=True)))


def transposed_bytes(model, *arrays):
    """What the Transposes of a model move when it runs."""
    onnx = require("onnx")
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    names = [node.output[0] for node in model.graph.node if node.op_type == "Transpose"]
    probe.graph.ClearField("output")
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return sum(array.nbytes for array in run_onnx(probe, *arrays)) if names else 0
