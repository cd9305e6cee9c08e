"""What the command lines share: reporting, and writing files whole or not at all."""

import argparse
import os
import stat
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO

from ..errors import Diagnostic, Error, Position
from ..interop.writing import Output

STDOUT = "-"


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # Slow to import.

        print(f"{parser.prog} {version('tilefwk')}")
        parser.exit()


def new_parser(name: str, description: str, epilog: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        name,
        description=description,
        epilog=epilog,
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    return parser


def report(diagnostic: Diagnostic, tool: str) -> None:
    where = diagnostic.position or tool
    print(f"{where}: {diagnostic.severity}: {diagnostic.message}", file=sys.stderr)


@contextmanager
def collecting(diagnostics: list[Diagnostic]) -> Generator[None]:
    """Appends our warnings, and the error that ends the block if one does."""
    errors: list[Diagnostic] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", category=UserWarning, module="tilefwk")
        try:
            yield
        except Error as error:
            errors.append(error)
        except RecursionError:
            errors.append(Error("the input is nested too deeply"))
        except MemoryError:
            errors.append(Error("out of memory"))
    diagnostics += [found.message for found in caught if isinstance(found.message, Diagnostic)]
    diagnostics += errors


def run_tool(tool: str, body: Callable[[], int | None]) -> int:
    """The exit status of `body`, with its diagnostics printed."""
    diagnostics: list[Diagnostic] = []
    status = 1
    try:
        with collecting(diagnostics):
            status = body() or 0
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    for diagnostic in diagnostics:
        report(diagnostic, tool)
    return status


@contextmanager
def _replacing(path: str) -> Generator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    if path == STDOUT:
        yield sys.stdout.buffer
        return
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe.
        with open(path, "wb") as file:
            yield file
        return
    final = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(final), f".tilefwk-{os.urandom(6).hex()}")
    try:
        with open(temporary, "xb") as file:
            yield file
        if os.path.exists(final):
            os.chmod(temporary, stat.S_IMODE(os.stat(final).st_mode))
        os.replace(temporary, final)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def write_files(outputs: Sequence[Output]) -> None:
    """Writes all of `outputs` before any takes its place."""
    path = ""
    try:
        with ExitStack() as stack:
            for path, write in outputs:
                file = stack.enter_context(_replacing(path))
                write(file)
                file.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write the file: {error.strerror}", Position(path)) from None


def write_text(path: str, pieces: Iterable[str]) -> None:
    write_files([(path, lambda file: file.writelines(piece.encode() for piece in pieces))])
