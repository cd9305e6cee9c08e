"""The code that moves one strip: `kernel(record, source, dest, lines, next_tile)`."""

from collections.abc import Callable
from typing import NamedTuple

from ...planner.host.cpu import LANE, Cpu
from ...planner.host.kernels import Kernel, Runs, Shuffle, Transpose
from .builder import WORD, Function, Module, Value, size_of
from .record import read_header


class _Strip(NamedTuple):
    """What a kernel's setup and moves share."""

    function: Function
    cpu: Cpu
    source: Value
    dest: Value


_Move = Callable[[Value], None]
"""Writes one move, given the address of its position."""


def emit_kernel(kernel: Kernel, cpu: Cpu) -> str:
    module = Module()
    f = module.define("kernel", 5)
    record, source, dest, lines, next_tile = f.arguments
    header = read_header(f, record)
    strip = _Strip(f, cpu, source, dest)
    setup_bytes, position_bytes = (words * WORD for words in _row_words(kernel))
    line_bytes = header.lines_per_move * WORD

    with f.loop(0, (header.positions - header.setups) // setup_bytes) as index:
        move = _set_up(strip, kernel, header.setups + index * setup_bytes)
        setup_lines = lines + index * header.position_count * line_bytes
        with f.loop(0, header.position_count) as position:
            first_line = setup_lines + position * line_bytes
            with f.loop(first_line, first_line + line_bytes, WORD) as line:
                f.prefetch(next_tile + f.word(line))
            move(header.positions + position * position_bytes)
    return str(module)


def _row_words(kernel: Kernel) -> tuple[int, int]:
    """The words in one setup and in one position."""
    match kernel:
        case Runs():
            return 1, 2 * kernel.BATCH
        case Transpose():
            return 1 + kernel.rows, 1 + kernel.columns
        case Shuffle():
            return 1 + kernel.windows * (kernel.lanes + kernel.size // WORD), 2 * kernel.BATCH


def _set_up(strip: _Strip, kernel: Kernel, setup: Value) -> _Move:
    match kernel:
        case Runs():
            return _runs(strip, kernel)
        case Transpose():
            return _transpose(strip, kernel, setup)
        case Shuffle():
            return _shuffle(strip, kernel, setup)


def _runs(strip: _Strip, kernel: Runs) -> _Move:
    f = strip.function

    def move(position: Value) -> None:
        for pair in range(kernel.BATCH):
            source, dest = f.words(position + 2 * pair * WORD, 2)
            f.store(strip.dest + dest, f.load(strip.source + source, kernel.size))

    return move


def _transpose(strip: _Strip, kernel: Transpose, setup: Value) -> _Move:
    """Transposes within lanes; loads and stores put the lanes in their places.

    With 4-byte elements and 32-byte stores, register `i` holds four elements of row `i` and four
    of row `i + 4`. Two rounds of interleaving leave eight elements of column `i` in it.
    """
    f = strip.function
    dest = strip.dest + f.word(setup)
    rows = [strip.source + offset for offset in f.words(setup + WORD, kernel.rows)]
    piece = min(kernel.store, LANE)
    count = piece // kernel.width

    def move(position: Value) -> None:
        along = f.word(position)
        loaded = [f.load(row + along, kernel.load) for row in rows]
        loaded = [f.slice(vector, 0, max(kernel.load, LANE)) for vector in loaded]
        registers = [f.join(loaded[index::count]) for index in range(count)]
        for _ in range(count.bit_length() - 1):
            registers = _interleave(f, registers, kernel.width)
        for column in range(kernel.columns):
            lane, place = divmod(column, LANE // kernel.width)
            register, begin = divmod(place * piece, LANE)
            vector = f.slice(registers[register], lane * LANE + begin, kernel.store)
            f.store(dest + f.word(position, 1 + column), vector)

    return move


def _interleave(f: Function, registers: list[Value], width: int) -> list[Value]:
    """Zips each register of the first half with its twin in the second, lane by lane."""
    size, half = size_of(registers[0]), len(registers) // 2
    low = [
        twin + lane + element + byte
        for lane in range(0, size, LANE)
        for element in range(0, LANE // 2, width)
        for twin in (0, size)
        for byte in range(width)
    ]
    high = [index + LANE // 2 for index in low]
    pairs = zip(registers[:half], registers[half:], strict=True)
    return [f.pick(first, second, mask) for first, second in pairs for mask in (low, high)]


def _shuffle(strip: _Strip, kernel: Shuffle, setup: Value) -> _Move:
    f = strip.function
    dest = strip.dest + f.word(setup)
    begins = [strip.source + word for word in f.words(setup + WORD, kernel.windows * kernel.lanes)]
    first_mask = setup + (1 + len(begins)) * WORD
    masks = [f.load(first_mask + i * kernel.size, kernel.size) for i in range(kernel.windows)]

    def window(index: int, offset: Value) -> Value:
        own = begins[index * kernel.lanes : (index + 1) * kernel.lanes]
        lanes = [f.slice(f.load(begin + offset, kernel.window), 0, LANE) for begin in own]
        return _look_up(f, strip.cpu, f.join(lanes), masks[index])

    def move(position: Value) -> None:
        for pair in range(kernel.BATCH):
            source_offset, dest_offset = f.words(position + 2 * pair * WORD, 2)
            vector = window(0, source_offset)
            for index in range(1, kernel.windows):
                vector |= window(index, source_offset)
            f.store(dest + dest_offset, vector)

    return move


def _look_up(f: Function, cpu: Cpu, table: Value, indices: Value) -> Value:
    """The bytes that `indices` name within each lane of `table`, and zero for `Shuffle.SKIP`."""
    size = size_of(table)
    if cpu.is_arm and size == LANE:
        intrinsic = "llvm.aarch64.neon.tbl1.v16i8"
    elif size == LANE:
        intrinsic = "llvm.x86.ssse3.pshuf.b.128"
    elif size == 32 and "avx2" in cpu.features:
        intrinsic = "llvm.x86.avx2.pshuf.b"
    elif size == 64 and "avx512bw" in cpu.features:
        intrinsic = "llvm.x86.avx512.pshuf.b.512"
    else:
        half = size // 2
        halves = [(f.slice(table, at, half), f.slice(indices, at, half)) for at in (0, half)]
        return f.join([_look_up(f, cpu, *operands) for operands in halves])
    return f.call(intrinsic, table, indices, result=table.type)
