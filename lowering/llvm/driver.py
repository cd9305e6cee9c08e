"""The code that walks a schedule's tiles, strips and steps.

    copy_tiles(record, source, dest, first, last)    the tiles in range(first, last)
    copy_all(record, source, dest)                   all of them, as a built-in Python function

The record and both arrays are NumPy objects: asking one for its address in Python would take
longer than a small copy does.
"""

from ...planner.host.cpu import Cpu
from ...planner.host.grid import Loop
from ...planner.host.kernels import Kernel, Store
from ...planner.host.schedule import Step
from .builder import WORD, Function, Module, Value
from .kernels import emit_moves
from .record import Header, read_header
from .stage import emit_edge_prefetch, emit_edges, emit_padding, emit_pieces

IMPORTS = ("Py_IncRef",)
_STRIP_BYTES = 2 * WORD


def emit_copy(kernel: Kernel, store: Store, cpu: Cpu) -> str:
    module = Module()
    _move_strip(module.define("move_strip", 8), kernel, store, cpu)
    _copy_tiles(module.define("copy_tiles", 5), store, cpu)
    _copy_all(module.define("copy_all", 3))
    return str(module)


def array_data(f: Function, array: Value) -> Value:
    """`PyArray_DATA`: NumPy's ABI puts the address right after the object's header."""
    return f.word(array + object.__basicsize__)


def _copy_all(f: Function) -> None:
    record, source, dest = f.words(f.arguments[1], 3)
    f.call("copy_tiles", record, source, dest, 0, read_header(f, array_data(f, record)).tiles)
    f.call("Py_IncRef", record)
    f.result = record  # Any object will do, and this one is at hand.


def _move_strip(f: Function, kernel: Kernel, store: Store, cpu: Cpu) -> None:
    """Moves a strip to `dest` or the stage `empty`, while the stage `full` goes to `owed`."""
    record, source, dest, lines, next_tile, empty, full, owed = f.arguments
    header = read_header(f, record)
    with f.loop(header.steps, header.end, len(Step._fields) * WORD) as row:
        step = Step(*f.words(row, len(Step._fields)))
        with f.loop(lines + step.first_line, lines + step.end_line, WORD) as line:
            f.prefetch(next_tile + f.word(line))
        emit_moves(f, kernel, cpu, step, source, dest if store is Store.DIRECT else empty)
        if store is not Store.DIRECT:
            step = Step(*f.words(row, len(Step._fields)))  # Cheaper than holding registers.
            length = read_header(f, record).run_length
            emit_edge_prefetch(f, step.first_run, step.end_run, length, dest)
            with f.when(owed.differs(0)):
                emit_pieces(f, step.first_piece, step.end_piece, full, owed, store, cpu)
                emit_edges(f, step.first_run, step.end_run, length, full, owed)


def _copy_tiles(f: Function, store: Store, cpu: Cpu) -> None:
    record_array, source_array, dest_array, first, last = f.arguments
    record = array_data(f, record_array)
    cursor = f.allocate(3 * WORD)
    header = read_header(f, record)
    source = array_data(f, source_array) + header.source_start
    dest = array_data(f, dest_array) + header.dest_start
    stages = None if store is Store.DIRECT else _Stages(f, record, store, cpu)

    with f.loop(first, last) as tile:
        tile_source, tile_dest = _locate(f, header, cursor, tile, source, dest)
        next_tile, _ = _locate(f, header, cursor, tile + 1, source, dest)
        with f.loop(0, (header.setups - header.strips) // _STRIP_BYTES) as strip:
            source_offset, dest_offset = f.words(header.strips + strip * _STRIP_BYTES, 2)
            here, there = tile_source + source_offset, tile_dest + dest_offset
            lines = header.lines + strip * header.line_bytes
            if stages is None:
                f.call("move_strip", record, here, there, lines, next_tile, 0, 0, 0)
            else:
                stages.move_strip(here, there, lines, next_tile)
    if stages is not None:
        stages.finish()


class _Stages:
    """Two stages that take turns: one is filled while the other is emptied."""

    def __init__(self, f: Function, record: Value, store: Store, cpu: Cpu) -> None:
        self._f, self._record, self._store, self._cpu = f, record, store, cpu
        self._header = header = read_header(f, record)
        # The empty stage, the full one, and where the full one belongs.
        self._state = f.allocate(3 * WORD)
        both = f.allocate(header.stage_size * 2)
        f.set_words(self._state, both, both + header.stage_size, 0)
        emit_padding(f, header, both, both + header.stage_size * 2)

    def move_strip(self, source: Value, dest: Value, lines: Value, next_tile: Value) -> None:
        f = self._f
        empty, full, owed = f.words(self._state, 3)
        f.call("move_strip", self._record, source, dest, lines, next_tile, empty, full, owed)
        f.set_words(self._state, full, empty, dest)

    def finish(self) -> None:
        f, header = self._f, self._header
        _, full, owed = f.words(self._state, 3)
        emit_pieces(f, header.pieces, header.padding, full, owed, self._store, self._cpu)
        emit_edges(f, header.runs, header.pieces, header.run_length, full, owed)
        if self._store is Store.STREAMED and self._cpu.is_x86:
            f.call("llvm.x86.sse.sfence")  # Nothing else orders streaming stores.


def _locate(
    f: Function, header: Header[Value], cursor: Value, tile: Value, source: Value, dest: Value
) -> list[Value]:
    """A tile's source and destination addresses. `cursor` is room for three words."""
    f.set_words(cursor, source, dest, tile)
    with f.loop(header.grid, header.strips, len(Loop._fields) * WORD) as loop:
        count, size, shift, last, source_stride, dest_stride = f.words(loop, len(Loop._fields))
        source, dest, rest = f.words(cursor, 3)
        index = (rest % count * size - shift).at_most(last).at_least(0)
        f.set_words(
            cursor, source + index * source_stride, dest + index * dest_stride, rest // count
        )
    return f.words(cursor, 2)
