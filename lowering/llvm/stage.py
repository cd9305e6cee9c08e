"""The code that prepares a stage and copies its runs to the destination."""

from ...planner.host.cpu import LINE, Cpu
from .builder import WORD, Function, Value
from .record import Header

_RUN_BYTES = 2 * WORD


def emit_padding(f: Function, header: Header[Value], stage: Value) -> None:
    """Fills the stage with the padding. Every strip then overwrites the same places with data."""
    with f.when(header.padding < header.end):
        pattern = f.load(header.padding, LINE)
        with f.loop(stage, stage + header.stage_size, LINE) as line:
            f.store(line, pattern)


def emit_edge_prefetch(f: Function, header: Header[Value], dest: Value) -> None:
    """Fetches the lines that runs cover only in part: those must be read to be written."""
    with f.loop(header.runs, header.lines, _RUN_BYTES) as run:
        begin = dest + f.word(run, 1)
        for edge in (begin, begin + header.run_length):
            with f.when((edge & LINE - 1).differs(0)):
                f.prefetch(edge, to_write=True)


def emit_flush(
    f: Function, header: Header[Value], stage: Value, dest: Value, cpu: Cpu, *, streaming: bool
) -> None:
    """Copies each run as a partial line, whole lines and another partial line."""
    length, store = header.run_length, f.stream if streaming else f.store
    with f.loop(header.runs, header.lines, _RUN_BYTES) as run:
        source, begin = stage + f.word(run), dest + f.word(run, 1)
        head = (begin * -1 & LINE - 1).at_most(length)
        tail = head + (length - head & -LINE)
        _copy_short(f, source, begin, head)
        with f.loop(head, tail, LINE) as line:
            for part in range(0, LINE, cpu.vector):
                store(begin + line + part, f.load(source + line + part, cpu.vector))
        _copy_short(f, source + tail, begin + tail, length - tail)


def _copy_short(f: Function, source: Value, dest: Value, length: Value) -> None:
    """Copies under a line as two pieces that may overlap: 21 bytes are 0 to 16 and 5 to 21."""
    with f.when(length.differs(0)):
        for size in (32, 16, 8, 4, 2, 1):
            with f.when((length & -size).equals(size)):
                for offset in (0, length - size):
                    f.store(dest + offset, f.load(source + offset, size))
