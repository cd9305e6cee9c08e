"""`tilefwk-translate`."""

import argparse
from collections.abc import Sequence

from ..dialect.location import located
from ..interop.reading import STDIN, read_file
from ..interop.writing import FORMATS, outputs_for
from .common import STDOUT, new_parser, run_tool, write_files

_NAME = "tilefwk-translate"


def main(argv: Sequence[str]) -> int:
    parser = new_parser(_NAME, "Converts MLIR, an ONNX model or MNN's JSON dump to another format.")
    parser.add_argument("file", nargs="?", default=STDIN, help="the input; - is standard input")
    parser.add_argument("--to", required=True, choices=FORMATS, help="the output format")
    parser.add_argument("-o", dest="output", default=STDOUT, metavar="OUT", help="the output file")
    options = parser.parse_args(argv)
    return run_tool(_NAME, lambda: _run(options))


def _run(options: argparse.Namespace) -> None:
    document = read_file(options.file)
    with located(document.module):
        write_files(outputs_for(options.to, document, options.output))
