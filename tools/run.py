"""`tilefwk-run`."""

import argparse
from collections.abc import Sequence
from functools import partial
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialect.location import located
from ..errors import Error, Position
from ..interop.reading import read_file
from ..lowering.lower_permute import LowerPermute
from ..planner.target import DEFAULT_TARGET, load_target
from ..runtime.calling import call
from ..runtime.check import check
from ..runtime.engines import ENGINES
from ..runtime.memory import Array
from ..runtime.proof import prove
from .common import new_parser, run_tool, write_files

_NAME = "tilefwk-run"


def main(argv: Sequence[str]) -> int:
    parser = new_parser(_NAME, "Runs a function of an MLIR file, or checks or proves its permutes.")
    parser.add_argument("file", help="the input; - is standard input")
    parser.add_argument(
        "--entry", metavar="F", help="the function; by default the only one, or main"
    )
    for flag, help in (("--input", "the arguments"), ("--output", "files for the results")):
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], metavar="A.npy", help=help
        )
    parser.add_argument("--engine", choices=ENGINES, default="interpreter")
    parser.add_argument(
        "--check",
        action="store_true",
        help="lower each permute, run it on random bits and compare with NumPy",
    )
    parser.add_argument(
        "--prove", action="store_true", help="prove lowered IR right without running it"
    )
    parser.add_argument("--target", metavar="T", help="for --check: a built-in name or a file")
    options = parser.parse_args(argv)
    if options.check + options.prove + bool(options.input or options.output or options.entry) > 1:
        parser.error("--check and --prove go alone, with no --input, --output or --entry")
    if options.target and not options.check:
        parser.error("--target needs --check; lowered IR names its own target")
    return run_tool(_NAME, lambda: _run(options))


def _run(options: argparse.Namespace) -> None:
    module = read_file(options.file).module
    with located(module):
        (_check if options.check else _prove if options.prove else _call)(module, options)


def _check(module: ModuleOp, options: argparse.Namespace) -> None:
    target = options.target or DEFAULT_TARGET
    load_target(target)
    found = check(module, LowerPermute(target))
    verdict = f" in {_count(found.runs, 'run')}: all match NumPy" if found.permutes else ""
    print(f"checked {_count(found.permutes, 'permute')}{verdict}")


def _prove(module: ModuleOp, options: argparse.Namespace) -> None:
    verdict = prove(module)
    print(verdict.answer)
    if verdict.cause is not None:
        raise verdict.cause


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _call(module: ModuleOp, options: argparse.Namespace) -> None:
    results = call(module, list(map(_load, options.input)), options.entry, options.engine)
    if not options.output:
        for result in results:
            print(result)
    elif len(options.output) != len(results):
        raise Error(
            f"the function gives {_count(len(results), 'result')}, "
            f"but --output names {_count(len(options.output), 'file')}"
        )
    write_files(
        [(path, partial(_save, a)) for path, a in zip(options.output, results, strict=False)]
    )


def _load(path: str) -> Array:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file)
    except OSError as error:
        raise Error(f"cannot read the file: {error.strerror}", Position(path)) from None
    except (ValueError, SyntaxError, TokenError) as error:
        raise Error(f"this is not a readable .npy file: {error}", Position(path)) from None


def _save(array: Array, file: BinaryIO) -> None:
    # The format has no name for bf16 or the 8-bit floats, so they go as raw bytes.
    is_standard = array.dtype.type.__module__ == "numpy"
    np.save(file, array if is_standard else array.view(f"V{array.itemsize}"))
