"""MNN's JSON dump."""

from pathlib import Path

import numpy as np
import pytest

from support import assert_same_bits, random_array, tool

SAMPLE = (Path(__file__).parent / "data" / "two_permutes.json").read_text()


@pytest.mark.parametrize("is_from_windows", [False, True])
def test_permute_and_transpose(tmp_path, is_from_windows):
    text = "\ufeff" + SAMPLE.replace("\n", "\r\n").replace("image", "donnée 1")
    (path := tmp_path / "mon réseau.json").write_bytes(
        (text if is_from_windows else SAMPLE).encode()
    )
    np.save(tmp_path / "x.npy", array := random_array((2, 3, 4, 5)))
    run = tool("run", path, "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy")
    assert run.returncode == 0, run.stderr
    assert_same_bits(np.load(tmp_path / "y.npy"), array.transpose(0, 2, 3, 1).transpose(1, 2, 0, 3))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"oplists": [', '"oplists" [', ":2:13: error: this is not valid JSON"),
        ("oplists", "nodes", "it has no 'oplists'"),
        ("[0, 2, 3, 1]", "[0, 2, 2, 1]", "error: op 'to_nhwc': perm[2] = 2 repeats axis 2"),
        ("[0, 2, 3, 1]", "[0, 2, 3.5, 1]", "'dims' must be an integer, got 3.5"),
        ("[1, 2, 0, 3]", "[1, 2, 0]", "'int32s' does not hold the elements of a tensor<4xi32>"),
        ("[1, 2],", "[1, 9],", "no earlier op makes its input, tensor 9"),
        ('["scores"]', '["score"]', "no op makes the output 'score'"),
        ('"type": "Permute"', '"type": "ReLU"', "warning: op 'scores' is left as it is"),
    ],
)
def test_diagnostics(tmp_path, old, new, message):
    (path := tmp_path / "net.json").write_text(SAMPLE.replace(old, new))
    run = tool("opt", path)
    assert run.stderr.startswith(str(path))
    assert message in run.stderr
    assert run.returncode == ("warning" not in message)
