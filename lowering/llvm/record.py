"""A schedule as native code reads it: a header of words, followed by the tables it points to."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...planner.host.axes import Table
from ...planner.host.cpu import LINE
from ...planner.host.schedule import Schedule
from .builder import WORD, Function, Value

_Word = TypeVar("_Word")


class Header(NamedTuple, Generic[_Word]):
    """Numbers while it is packed, and loaded values while code is written."""

    kernel: _Word
    source_start: _Word
    dest_start: _Word
    tiles: _Word
    position_count: _Word
    lines_per_move: _Word
    lines_per_strip: _Word
    stage_size: _Word
    run_length: _Word
    # Tables lie end to end, so each ends where the next begins.
    grid: _Word
    strips: _Word
    setups: _Word
    positions: _Word
    runs: _Word
    lines: _Word
    padding: _Word
    end: _Word


def pack(schedule: Schedule, kernel: int, padding: bytes) -> Table:
    """`kernel` is the address of the schedule's kernel; `padding` is one element, or empty."""
    moves, stage, lines = schedule.moves, schedule.stage, schedule.lines
    pattern = np.frombuffer((padding * LINE)[:LINE], np.int64)
    grid = np.array(schedule.grid, np.int64)
    tables = [grid, schedule.strips, moves.setups, moves.positions, stage.runs, lines, pattern]
    header_words = len(Header._fields)
    record = np.concatenate([np.empty(header_words, np.int64), *tables], axis=None)
    bounds = np.cumsum([header_words, *(table.size for table in tables)]) * WORD
    record[:header_words] = Header(
        kernel,
        schedule.source_start,
        schedule.dest_start,
        schedule.tiles,
        len(moves.positions),
        lines.shape[2],
        lines[0].size,
        stage.size,
        stage.run_length,
        *(record.ctypes.data + bounds).tolist(),
    )
    return record


def read_header(function: Function, record: Value) -> Header[Value]:
    return Header(*function.words(record, len(Header._fields)))
