"""The kinds of copy engine, and what each can do in one transfer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..layout.size import round_up


class Loop(NamedTuple):
    """One loop of a transfer. Strides count elements, from start to start."""

    trips: int
    global_stride: int | None
    """`None` if it is known only at run time, and checked then."""
    scratch_stride: int
    padding: int = 0
    """Trips past the data, which write a constant to scratch."""


def _outside(what: str, value: int, key: str, limit: int) -> str | None:
    if value < 0:
        return f"{what} is {value}, and may not be negative"
    return f"{what} is {value}, over {key} = {limit}" if value > limit else None


@dataclass(frozen=True)
class NdEngine:
    """Nested loops over single elements, with a free stride on each side, as NDDMA has."""

    kind: ClassVar[str] = "nd"

    loops: int
    max_count: int
    max_global_stride: int
    max_scratch_stride: int
    max_span_bytes: int
    word_bytes: int
    """A wider element moves as several words, and the stride limits count words."""
    max_element_bytes: int
    """A wider element takes one of the loops for its parts."""
    max_padding: int = 0
    cached: bool = False

    def max_loops(self, width: int) -> int:
        return self.loops - (width > self.max_element_bytes)

    def scratch_alignment(self, block_bytes: int) -> int:
        return 1

    def can_pad_with(self, bits: int, width: int) -> bool:
        """The constant is one word, so a wider element can only be padded with zero."""
        return self.max_padding > 0 and (bits == 0 or width <= self.word_bytes)

    def broken_limit(self, loops: Sequence[Loop], width: int, block_bytes: int) -> str | None:
        """Why `loops`, innermost first, are no single transfer; `None` if they are one."""
        if len(loops) > self.max_loops(width):
            needed = len(loops) + self.loops - self.max_loops(width)
            return f"it needs {needed} loops, over loops = {self.loops}"
        words = max(1, width // self.word_bytes)
        global_span = scratch_span = 1
        for index, (trips, global_stride, scratch_stride, padding) in enumerate(loops):
            if trips < 1:
                return f"the count of loop {index} is {trips}, and must be at least 1"
            if trips == 1 and not padding:
                continue
            global_stride = global_stride or 0
            for what, value, key in (
                ("count", trips, "max_count"),
                ("padding", padding, "max_padding"),
                ("global stride", global_stride * words, "max_global_stride"),
                ("scratch stride", scratch_stride * words, "max_scratch_stride"),
            ):
                if not 0 <= value <= getattr(self, key):
                    return _outside(f"the {what} of loop {index}", value, key, getattr(self, key))
            if scratch_stride < scratch_span:
                return f"loop {index} overlaps the loops inside it in scratch"
            global_span += (trips + padding - 1) * global_stride
            scratch_span += (trips + padding - 1) * scratch_stride
        span = max(global_span, scratch_span) * width
        return _outside("the span in bytes", span, "max_span_bytes", self.max_span_bytes)


@dataclass(frozen=True)
class BurstEngine:
    """Contiguous rows that start on scratch blocks, as `DataCopyPad` moves, in outer loops."""

    kind: ClassVar[str] = "burst"

    max_row_bytes: int
    max_rows: int
    max_global_gap_bytes: int
    max_scratch_gap_blocks: int
    outer_loops: int = 0
    max_outer_count: int = 0
    max_outer_global_stride_bytes: int = 0
    max_outer_scratch_stride_bytes: int = 0
    cached: bool = False

    def max_loops(self, width: int) -> int:
        return 2 + self.outer_loops

    def scratch_alignment(self, block_bytes: int) -> int:
        return block_bytes

    def can_pad_with(self, bits: int, width: int) -> bool:
        return False

    @staticmethod
    def split_row(loops: Sequence[Loop]) -> tuple[int, Sequence[Loop]]:
        """The elements in a row, and the loops around it. With no unit strides it has one."""
        if loops and loops[0].global_stride == 1 == loops[0].scratch_stride:
            return loops[0].trips, loops[1:]
        return 1, loops

    def broken_limit(self, loops: Sequence[Loop], width: int, block_bytes: int) -> str | None:
        """Why `loops`, innermost first, are no single transfer; `None` if they are one."""
        if any(loop.padding for loop in loops):
            return "a burst cannot pad"
        row, around = self.split_row(loops)
        row_bytes = row * width
        if len(around) > 1 + self.outer_loops:
            return f"it needs {len(around) - 1} outer loops, over outer_loops = {self.outer_loops}"
        fields = [("the row length in bytes", row_bytes, "max_row_bytes")]
        for index, (trips, global_stride, scratch_stride, _) in enumerate(around):
            if trips <= 1:
                continue
            pitch = scratch_stride * width
            if pitch % block_bytes:
                return f"rows {pitch} bytes apart are misaligned for block_bytes = {block_bytes}"
            step = row_bytes if global_stride is None else global_stride * width
            if index == 0:
                gap_blocks = (pitch - round_up(row_bytes, block_bytes)) // block_bytes
                fields += [
                    ("the number of rows", trips, "max_rows"),
                    ("the global gap in bytes", step - row_bytes, "max_global_gap_bytes"),
                    ("the scratch gap in blocks", gap_blocks, "max_scratch_gap_blocks"),
                ]
            else:
                fields += [
                    ("an outer count", trips, "max_outer_count"),
                    ("an outer global stride in bytes", step, "max_outer_global_stride_bytes"),
                    ("an outer scratch stride in bytes", pitch, "max_outer_scratch_stride_bytes"),
                ]
        for what, value, key in fields:
            if broken := _outside(what, value, key, getattr(self, key)):
                return broken
        return None


Engine = NdEngine | BurstEngine
