"""The console scripts. Each imports its tool with the collector off, to start sooner."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import cast


def _launch(tool: str) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # No tool multiplies matrices.
    for stream in (sys.stdout, sys.stderr):  # A name with an accent prints in any locale.
        cast(TextIOWrapper, stream).reconfigure(errors="backslashreplace")
    gc.disable()
    main = import_module(f".{tool}", __package__).main
    gc.freeze()
    # IR is many small objects that live to the end, so full collections find little.
    gc.set_threshold(100_000, 50, 50)
    gc.enable()
    sys.exit(main(sys.argv[1:]))


def opt() -> None:
    _launch("opt")


def run() -> None:
    _launch("run")


def translate() -> None:
    _launch("translate")


def explain() -> None:
    _launch("explain")
