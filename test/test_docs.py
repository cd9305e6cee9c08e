"""Runs the manual's examples.

Python blocks run, in one namespace for each page. MLIR blocks verify, and TOML blocks are
targets. In a console block each command runs, and must print the lines shown, where `...`
stands for any text.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, parsed, require, require_program
from tilefwk.layout.named import NAMED
from tilefwk.planner.target import load_target

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- needs: (.*?) -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_console(block):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, shown = entry.partition("\n")
        printed = subprocess.run(
            command,
            shell=True,
            env={**os.environ, "PATH": path},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert (printed.returncode != 0) == ("error:" in shown), printed.stdout
        pattern = ".*?".join(re.escape("".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, "".join(printed.stdout.split())), printed.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    text, namespace = page.read_text(), {}
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for needs, language, block in BLOCK.findall(text):
        for name in needs.split():
            (require_program if name.startswith(("mlir-", "g++")) else require)(name)
        if language == "python":
            exec(block, namespace)
        elif language == "mlir":
            parsed(block)
        elif language == "toml":
            Path("target.toml").write_text(block)
            load_target("target.toml")
        elif language == "console":
            run_console(block)


def test_each_layout_has_a_current_picture():
    drawing = runpy.run_path(str(ROOT / "docs" / "draw_layouts.py"))
    assert drawing["EXAMPLES"].keys() == NAMED.keys()
    for name, text in drawing["pictures"]().items():
        assert (drawing["FOLDER"] / name).read_text() == text
