"""Transposes and bytes left in real architectures, beside ONNX Runtime and onnxslim.

    pip install -e '.[bench-models]'
    python bench/models.py FOLDER

Models are exported into FOLDER once, with both of PyTorch's exporters. Sizes are those that ONNX
Runtime sees when it runs each result, so no tool's shape inference has a say.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort
import onnxslim
from models_export import MODELS, export

import tilefwk

Level = ort.GraphOptimizationLevel


def session(model, level, saved_to=""):
    options = ort.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, saved_to
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def ort_basic(model):
    with tempfile.TemporaryDirectory() as folder:
        session(model, Level.ORT_ENABLE_BASIC, path := f"{folder}/model.onnx")
        return onnx.load(path)


def copy_of(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def measure(model):
    """The first output on seeded inputs, the number of Transposes, and their bytes."""
    model = copy_of(model)
    names = [node.output[0] for node in model.graph.node if node.op_type == "Transpose"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    runner, random = session(model, Level.ORT_DISABLE_ALL), np.random.default_rng(0)
    feeds = {
        entry.name: random.integers(30000, size=entry.shape)
        if "int64" in entry.type
        else random.standard_normal(entry.shape, np.float32)
        for entry in runner.get_inputs()
    }
    result, *transposed = runner.run([model.graph.output[0].name, *names], feeds)
    return result, len(names), sum(array.nbytes for array in transposed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="where the exported models are kept")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    tools = {
        f"ONNX Runtime {ort.__version__}": ort_basic,
        f"onnxslim {onnxslim.__version__}": lambda model: onnxslim.slim(copy_of(model)),
        "tilefwk": tilefwk.optimize,
    }
    print(f"| Model | Exporter | As exported | {' | '.join(tools)} | Error |")
    print("| --- " * 7 + "|")
    has_lost = False
    for name in MODELS:
        for exporter in ("script", "dynamo"):
            if not (path := folder / f"{name}.{exporter}.onnx").exists():
                export(name, path, dynamo=exporter == "dynamo")
            model = onnx.load(path)
            rows = [measure(model), *(measure(optimize(model)) for optimize in tools.values())]
            error = np.abs(rows[-1][0] - rows[0][0]).max() / np.abs(rows[0][0]).max()
            cells = " | ".join(f"{count} / {size:,}" for _, count, size in rows)
            print(f"| {name} | {exporter} | {cells} | {error:.1g} |", flush=True)
            has_lost |= rows[-1][2] > min(size for *_, size in rows) or not error < 1e-4
    return has_lost


if __name__ == "__main__":
    sys.exit(main())
