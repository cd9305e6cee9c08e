"""Other libraries' permutes, each writing to memory that is already there."""

import os
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from timing import Call

Peer = Callable[[np.ndarray, np.ndarray, list[int], int], Call]
"""Takes the output, the input, the perm and the number of threads."""


def _numpy(out, array, perm, threads):
    return lambda: np.copyto(out, array.transpose(perm))


def _torch(out, array, perm, threads):
    import torch

    torch.set_num_threads(threads)
    dest, source = torch.from_numpy(out), torch.from_numpy(array)
    return lambda: dest.copy_(source.permute(perm))


def _onnx_runtime(out, array, perm, threads):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnx import helper

    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    graph = helper.make_graph(
        [helper.make_node("Transpose", ["x"], ["y"], perm=perm)],
        "permute",
        [helper.make_tensor_value_info("x", element, array.shape)],
        [helper.make_tensor_value_info("y", element, out.shape)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    runner = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    binding = runner.io_binding()
    binding.bind_input("x", "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    binding.bind_output("y", "cpu", 0, out.dtype, out.shape, out.ctypes.data)
    return lambda: runner.run_with_iobinding(binding)


def _xla(out, array, perm, threads):
    """XLA takes no output, so each call donates the last result. Its threads follow the CPUs."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    jax.config.update("jax_enable_x64", True)
    permute = jax.jit(lambda x, _: x.transpose(perm), donate_argnums=1, keep_unused=True)
    source, result = jax.device_put(array), jax.numpy.zeros(out.shape, out.dtype)

    def call():
        nonlocal result
        result = permute(source, result).block_until_ready()

    return call


_PEERS: dict[str, tuple[Peer, list[str]]] = {
    "NumPy": (_numpy, []),
    "PyTorch": (_torch, ["torch"]),
    "ONNX Runtime": (_onnx_runtime, ["onnx", "onnxruntime"]),
    "XLA": (_xla, ["jax"]),
}


def installed_peers() -> dict[str, Peer]:
    return {name: peer for name, (peer, needs) in _PEERS.items() if all(map(find_spec, needs))}
