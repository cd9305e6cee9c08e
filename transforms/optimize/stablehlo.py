"""The rules for those StableHLO ops that say themselves where their axes are."""

import re

from xdsl.dialects.builtin import UnregisteredAttr
from xdsl.ir import Operation

from ...dialect.foreign import attribute, integer_list, set_attribute
from ...dialect.literals import Verbatim
from .axes import Axes, Labels, Order
from .rules import labels_of, pinned, without, wrapped, write

_LIST = re.compile(r"\[([^\]]*)\]")
_NAMED_LIST = re.compile(r"([lr])hs_(batching|contracting)_dimensions\s*=\s*\[([^\]]*)\]")


def broadcast_in_dim(op: Operation) -> Axes:
    labels = labels_of(op.results[0])
    source = wrapped(integer_list(op, "broadcast_dimensions"), labels)

    def update(order: Order) -> None:
        write(op, "broadcast_dimensions", [*map(order.results[0].index, order.operands[0])])

    return Axes([source], [labels], update=update, spreads=True)


def dynamic_broadcast_in_dim(op: Operation) -> Axes:
    """Its shape is computed, so nothing moves. We learn only that a spread scalar is uniform."""
    labels = labels_of(op.results[0])
    source = wrapped(integer_list(op, "broadcast_dimensions"), labels)
    return pinned([source], [labels], labels, labels, spreads=True)


def _text(op: Operation, name: str) -> str:
    """A host that has its own class for the attribute could not use ours, so there it is empty."""
    found = attribute(op, name)
    return str(found) if isinstance(found, Verbatim | UnregisteredAttr) else ""


def dot_general(op: Operation) -> Axes | None:
    """The result has the batch axes, then the other free axes of each operand."""
    if not (text := _text(op, "dot_dimension_numbers")).startswith("#stablehlo.dot<"):
        return None
    lists = {
        (side, kind): tuple(map(int, re.findall(r"\d+", entries)))
        for side, kind, entries in _NAMED_LIST.findall(text)
    }
    batch, summed = (lists.get(("l", kind), ()) for kind in ("batching", "contracting"))
    paired = (*lists.get(("r", "batching"), ()), *lists.get(("r", "contracting"), ()))
    shared = dict(zip(paired, (*batch, *summed), strict=True))
    lhs = labels_of(op.operands[0])
    rhs = tuple(shared.get(axis, len(lhs) + axis) for axis in labels_of(op.operands[1]))

    def free(*operands: Labels) -> Labels:
        return tuple(label for labels in operands for label in without(labels, batch + summed))

    def update(order: Order) -> None:
        kinds = {"batching": order.results[0][: len(batch)], "contracting": summed}
        fields = (
            f"{side}_{kind}_dimensions = {[*map(labels.index, axes)]}"
            for kind, axes in kinds.items()
            for side, labels in zip(("lhs", "rhs"), order.operands, strict=True)
            if axes
        )
        set_attribute(op, "dot_dimension_numbers", Verbatim(f"#stablehlo.dot<{', '.join(fields)}>"))

    def allows(order: Order) -> bool:
        return order.results[0][len(batch) :] == free(*order.operands)

    return Axes([lhs, rhs], [batch + free(lhs, rhs)], (), allows, update, absorbs=(0, 1))


def convolution(op: Operation) -> Axes | None:
    """`[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]` can name the axes of each tensor in any order."""
    text = _text(op, "dimension_numbers")
    lists = [entries.replace(" ", "").split(",") for entries in _LIST.findall(text)]
    if len(lists) != 3 or "raw" in text:
        return None
    names = [name for entries in lists for name in entries]
    rank = len(lists[0])
    image, kernel, result = (tuple(range(start, start + rank)) for start in (0, rank, 2 * rank))

    def update(order: Order) -> None:
        spelled = (
            f"[{', '.join(names[label] for label in labels)}]"
            for labels in (*order.operands, *order.results)
        )
        set_attribute(op, "dimension_numbers", Verbatim(_LIST.sub(lambda _: next(spelled), text)))

    return Axes([image, kernel], [result], range(len(names)), update=update)
