import json
import os
import subprocess
from collections import Counter
from math import prod

import pytest

import tilefwk
from support import CORPUS, move_ir, permute_ir, require_program, tool


def explained(*arguments, **options):
    return json.loads(tool("explain", *arguments, "--json", **options).stdout)["plans"]


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
def test_the_figures_are_those_of_the_plans_tiles(target):
    (report,) = explained(
        "--shape=31,640,561", "--perm", "-1,0,1", "--dtype=f16", "--target", target
    )
    plan, tiles, moved = (
        tilefwk.plan([31, 640, 561], [2, 0, 1], "f16", target),
        Counter(),
        Counter(),
    )
    for core, _, sizes in plan.tiles():
        tiles[core] += 1
        moved[core] += 2 * 2 * prod(sizes)
    assert (report["shape"], report["tile"]) == ([19840, 561], list(plan.tile))
    assert report["cores"]["tiles"] == list(tiles.values())
    assert report["cores"]["bytes"] == list(moved.values())
    assert report["traffic"]["floor_bytes"] == moved.total() <= report["traffic"]["sector_bytes"]
    assert report["buffers"] * sum(b["bytes"] for b in report["scratch"]) == plan.scratch_bytes
    assert min(other["cost_ratio"] for other in report["runners_up"]) >= 1


def test_a_file_has_a_plan_for_each_launch():
    text = move_ir([None, 75], [0, 1], "f16", None, "#tilefwk.layout<zN>")
    assert len(explained("-", stdin=text)) == tilefwk.lower(text).count("nddma.launch")
    printed = tool("explain", CORPUS / "mlir22_transpose_dyn.mlir").stdout
    assert "mlir22_transpose_dyn.mlir:6:19: f16 [?, 3, 4], perm [2, 0, 1]" in printed


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--shape", "2,3", "--perm", "0,0"], 1, "perm[1] = 0 repeats"),
        (["--shape", "2,x"], 2, "invalid extents value"),
        (["--shape", "2,0"], 0, "No data moves"),
        ([], 2, "give either a file"),
    ],
)
def test_edges(arguments, status, message):
    result = tool("explain", *arguments)
    assert result.returncode == status
    assert message in result.stdout + result.stderr


def test_the_page_stays_small_and_a_file_name_stays_text(tmp_path):
    folder = tmp_path / "<"
    folder.mkdir()
    (model := folder / "script><img src=x>.mlir").write_text(permute_ir([60000, 50000], [1, 0]))
    (report,) = explained(model, "--html", page := tmp_path / "plan.html")
    assert prod(report["grid"]) > 90_000
    assert page.stat().st_size < 20_000
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [require_program("chromium"), *flags.split(), f"--user-data-dir={tmp_path}/profile"]
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, text=True).stdout
    assert "&lt;/script&gt;&lt;img src=x&gt;.mlir:2:12: f32" in shown
    assert "<img" not in shown.replace("\\u003cimg", "")
    assert ">tile 7</text>" in shown  # The last thing that the script draws.
