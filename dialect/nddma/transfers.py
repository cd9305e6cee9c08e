"""Loads and stores. Each is one transfer of the target's engine."""

from abc import ABC
from collections.abc import Sequence
from typing import NamedTuple, Self

from xdsl.dialects.builtin import I64, DenseArrayBase, IndexType, IntegerAttr, MemRefType, UnitAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...errors import Error
from ...planner.engines import Engine
from ..checks import check_movable, padding_bits, verifying
from ..foreign import Index
from ..index_lists import pack_lists, parse_list, print_list, unpack_lists
from ..types import shape_of, shaped, strides_of
from .control import launch_around
from .scratch import bits_attr, check_buffer, is_scratch, parse_bits, scratch_layout


class Window(NamedTuple):
    """A memref, and the index at which a transfer starts in it."""

    memref: SSAValue
    offsets: Sequence[Index]


class TransferOp(IRDLOperation, ABC):
    """Moves a box of `sizes` between a view of global memory and a scratch buffer.

    An `async` transfer takes effect at the next `nddma.wait` for its buffer and direction.
    """

    source = operand_def(MemRefType)
    dest = operand_def(MemRefType)
    dynamic_indices = var_operand_def(IndexType)
    static_source_offsets = prop_def(DenseArrayBase[I64])
    static_dest_offsets = prop_def(DenseArrayBase[I64])
    static_sizes = prop_def(DenseArrayBase[I64])
    static_padding = opt_prop_def(DenseArrayBase[I64])
    padding_value = opt_prop_def(IntegerAttr)
    is_async = opt_prop_def(UnitAttr, prop_name="async")

    def __init__(
        self,
        source: Window,
        dest: Window,
        sizes: Sequence[Index],
        padding: Sequence[Index] = (),
        padding_value: int = 0,
    ) -> None:
        lists = {"source_offsets": source.offsets, "dest_offsets": dest.offsets, "sizes": sizes}
        properties, dynamic = pack_lists(**lists, **({"padding": padding} if padding else {}))
        if padding:
            properties["padding_value"] = bits_attr(padding_value, dest.memref)
        super().__init__(operands=[source.memref, dest.memref, dynamic], properties=properties)

    @property
    def direction(self) -> str:
        return self.name.removeprefix("nddma.")

    def _lists(self) -> list[list[Index]]:
        names = ["source_offsets", "dest_offsets", "sizes"] + ["padding"] * self.is_padded
        return unpack_lists(self, self.dynamic_indices, *names)

    @property
    def is_padded(self) -> bool:
        return self.static_padding is not None

    @property
    def padding(self) -> list[Index]:
        """For each axis, the elements of `padding_value` that a load writes after the data."""
        return self._lists()[3] if self.is_padded else [0] * len(self.sizes)

    @property
    def padding_bits(self) -> int:
        return padding_bits(self.padding_value, self.dest)

    @property
    def windows(self) -> tuple[Window, Window]:
        source_offsets, dest_offsets, *_ = self._lists()
        return Window(self.source, source_offsets), Window(self.dest, dest_offsets)

    @property
    def sizes(self) -> list[Index]:
        return self._lists()[2]

    @property
    def memory(self) -> Window:
        """The side in global memory."""
        return self.windows[self.direction == "store"]

    @property
    def scratch(self) -> Window:
        return self.windows[self.direction == "load"]

    @property
    def engine(self) -> Engine:
        target = launch_around(self).target
        return target.load if self.direction == "load" else target.store

    def hardware_loops(self) -> list[list[int]]:
        """The axes in each of the engine's loops. Loops and axes come innermost first.

        An axis of size 1 needs no loop. An axis joins the loop inside it when the types
        alone show that it carries on where that loop ends, on both sides. A padded axis has
        a loop to itself.
        """
        sizes, (global_strides, _) = self.sizes, strides_of(self.memory.memref)
        _, scratch_strides, _ = scratch_layout(self.scratch.memref)
        padding = self.padding
        loops: list[list[int]] = []
        carries_on_at = None
        for axis in sorted(range(len(sizes)), key=lambda axis: (scratch_strides[axis], -axis)):
            size, stride = sizes[axis], global_strides[axis]
            if padding[axis] != 0:
                loops.append([axis])
                carries_on_at = None
                continue
            if size == 1:
                continue
            if (stride, scratch_strides[axis]) == carries_on_at:
                loops[-1].append(axis)
            else:
                loops.append([axis])
            carries_on_at = None
            if isinstance(size, int) and stride is not None:
                carries_on_at = size * stride, size * scratch_strides[axis]
        return loops

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        is_async = parser.parse_optional_keyword("async")
        source, source_offsets = parser.parse_unresolved_operand(), parse_list(parser)
        parser.parse_keyword("to")
        dest, dest_offsets = parser.parse_unresolved_operand(), parse_list(parser)
        parser.parse_keyword("sizes")
        sizes = parser.expect(lambda: parse_list(parser), "expected a list of sizes")
        padding = parse_list(parser) if parser.parse_optional_keyword("pad") else None
        value = parse_bits(parser) if padding else 0
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source_type: Attribute = parser.parse_type()
        parser.parse_punctuation(",")
        dest_type: Attribute = parser.parse_type()
        op = cls(
            Window(parser.resolve_operand(source, source_type), source_offsets or [0] * len(sizes)),
            Window(parser.resolve_operand(dest, dest_type), dest_offsets or [0] * len(sizes)),
            sizes,
            padding or (),
            value,
        )
        op.is_async = UnitAttr() if is_async else None
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        for word, (memref, offsets) in zip(
            (" async " if self.is_async else " ", " to "), self.windows, strict=True
        ):
            printer.print_string(word)
            printer.print_operand(memref)
            if any(offset != 0 for offset in offsets):
                print_list(printer, offsets)
        printer.print_string(" sizes ")
        print_list(printer, self.sizes)
        if self.is_padded:
            printer.print_string(" pad ")
            print_list(printer, self.padding)
            printer.print_string(f" with {self.padding_bits:#x}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list((self.source.type, self.dest.type), printer.print_attribute)

    def verify_(self) -> None:
        with verifying():
            launch_around(self)
            check_buffer(self.scratch.memref)
            check_movable(self.memory.memref.type)
            if is_scratch(self.memory.memref.type):
                raise Error(f"one side must be in global memory, got {self.memory.memref.type}")
            if shaped(self.source).element_type != shaped(self.dest).element_type:
                raise Error("both sides must have the same element type")
            if self.is_padded and (self.direction, len(self.padding)) != ("load", len(self.sizes)):
                raise Error("only a load can pad, and it needs one amount for each axis")
            padding_bits(self.padding_value, self.dest)
            for memref, offsets in self.windows:
                rank = len(shape_of(memref))
                if not rank == len(offsets) == len(self.sizes):
                    raise Error(
                        f"{memref.type} needs {rank} offsets and sizes, "
                        f"got {len(offsets)} and {len(self.sizes)}"
                    )


@irdl_op_definition
class LoadOp(TransferOp):
    name = "nddma.load"


@irdl_op_definition
class StoreOp(TransferOp):
    name = "nddma.store"
