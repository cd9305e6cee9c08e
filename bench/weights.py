"""A model with 200 MB of `dense_resource` weights, through tilefwk-opt and through mlir-opt."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LAYERS, ROWS, COLUMNS = 50, 1000, 1000


def write_model(path):
    weight, turned = f"tensor<{ROWS}x{COLUMNS}xf32>", f"tensor<{COLUMNS}x{ROWS}xf32>"
    with path.open("w") as file:
        for layer in range(LAYERS):
            file.write(f"""func.func @layer{layer}() -> {turned} {{
              %w = arith.constant dense_resource<w{layer}> : {weight}
              %e = tensor.empty() : {turned}
              %t = linalg.transpose ins(%w : {weight}) outs(%e : {turned}) permutation = [1, 0]
              return %t : {turned}
            }}\n""")
        file.write("{-# dialect_resources: { builtin: {\n")
        for layer in range(LAYERS):
            blob = os.urandom(4 * ROWS * COLUMNS).hex().upper()
            file.write(f'{"," * bool(layer)} w{layer}: "0x04000000{blob}"\n')
        file.write("} } #-}\n")


def measure(*command):
    """Seconds, and the peak resident bytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main():
    upstream = shutil.which("mlir-opt-22") or shutil.which("mlir-opt") or sys.exit("needs mlir-opt")
    ours = Path(sys.executable).parent / "tilefwk-opt"
    with tempfile.TemporaryDirectory() as folder:
        model, out = Path(folder, "model.mlir"), Path(folder, "out.mlir")
        write_model(model)
        size = model.stat().st_size
        runs = [
            (
                measure(upstream, model, "-o", out),
                measure(ours, "--lower-permute", model, "-o", out),
            )
            for _ in range(3)
        ]
        assert out.stat().st_size > size
    (peer, _), (seconds, memory) = map(min, zip(*runs, strict=True))
    print(f"{size / 1e6:.0f} MB of text: {seconds / peer:.2f}x mlir-opt's time ({peer:.1f} s)")
    print(f"peak memory: {memory / size:.2f}x the file")


if __name__ == "__main__":
    main()
