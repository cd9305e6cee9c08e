"""The code that walks a schedule's tiles and strips.

    copy_tiles(record, source, dest, first, last)    the tiles in range(first, last)
    copy_all(record, source, dest)

`source` and `dest` are NumPy array objects: asking one for its address in Python would take
longer than a small copy does.
"""

from ...planner.host.cpu import Cpu
from ...planner.host.kernels import Store
from ...planner.host.schedule import Loop
from .builder import WORD, Function, Module, Value
from .record import Header, read_header
from .stage import emit_edge_prefetch, emit_flush, emit_padding

_STRIP_BYTES = 2 * WORD


def emit_driver(store: Store, cpu: Cpu) -> str:
    module = Module()
    _copy_tiles(module.define("copy_tiles", 5), store, cpu)
    f = module.define("copy_all", 3)
    f.call("copy_tiles", *f.arguments, 0, read_header(f, f.arguments[0]).tiles)
    return str(module)


def array_data(f: Function, array: Value) -> Value:
    """`PyArray_DATA`: NumPy's ABI puts the address right after the object's header."""
    return f.word(array + object.__basicsize__)


def _copy_tiles(f: Function, store: Store, cpu: Cpu) -> None:
    record, source_array, dest_array, first, last = f.arguments
    cursor = f.allocate(3 * WORD)
    header = read_header(f, record)
    source = array_data(f, source_array) + header.source_start
    dest = array_data(f, dest_array) + header.dest_start
    stage = None if store is Store.DIRECT else f.allocate(header.stage_size)
    if stage is not None:
        emit_padding(f, header, stage)

    with f.loop(first, last) as tile:
        tile_source, tile_dest = _locate(f, header, cursor, tile, source, dest)
        next_tile, _ = _locate(f, header, cursor, tile + 1, source, dest)
        with f.loop(0, (header.setups - header.strips) // _STRIP_BYTES) as strip:
            source_offset, dest_offset = f.words(header.strips + strip * _STRIP_BYTES, 2)
            strip_source, strip_dest = tile_source + source_offset, tile_dest + dest_offset
            lines = header.lines + strip * header.lines_per_strip * WORD
            if store is Store.STREAMED:
                emit_edge_prefetch(f, header, strip_dest)
            f.call(header.kernel, record, strip_source, stage or strip_dest, lines, next_tile)
            if stage is not None:
                emit_flush(f, header, stage, strip_dest, cpu, streaming=store is Store.STREAMED)

    if store is Store.STREAMED and cpu.is_x86:
        f.call("llvm.x86.sse.sfence")  # Nothing else orders streaming stores.


def _locate(
    f: Function, header: Header[Value], cursor: Value, tile: Value, source: Value, dest: Value
) -> list[Value]:
    """A tile's source and destination addresses. `cursor` is room for three words."""
    f.set_words(cursor, source, dest, tile)
    with f.loop(header.grid, header.strips, len(Loop._fields) * WORD) as loop:
        count, size, last, source_stride, dest_stride = f.words(loop, len(Loop._fields))
        source, dest, rest = f.words(cursor, 3)
        index = (rest % count * size).at_most(last)
        f.set_words(
            cursor, source + index * source_stride, dest + index * dest_stride, rest // count
        )
    return f.words(cursor, 2)
