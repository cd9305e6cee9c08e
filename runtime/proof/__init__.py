"""`tilefwk-run --prove`: lowered IR against its `nddma.implement`, with no tensor allocated.

Each launch is summed up as one strided copy, in exact polynomials of the run-time extents
(`launches.py`), and those copies must be the specification's (`matching.py`). Any step that
does not go through ends in "unknown". Only then is a concrete wrong element looked for, by
tracing addresses through a sample of tiles (`refutation.py`).
"""

from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ...dialect import nddma
from ...dialect.copy import CopyOp
from ...dialect.foreign import name_of
from ...dialect.location import located, position_of
from ...dialect.ops import MoveOp, TransposeOp
from ...errors import Error
from ...transforms.import_packs import PACKS, UNPACKS
from ...transforms.recognize import recognize
from .launches import Summary, summarize
from .matching import match_specification
from .polynomial import Unproved
from .refutation import refute


class Verdict(NamedTuple):
    answer: str
    """Starts with "proved", "refuted" or "unknown"."""
    cause: Error | None = None


def _launches_once(module: ModuleOp) -> bool:
    """Whether no launch can follow another, so that none meets a stale cache."""
    launches = [op for op in module.walk() if isinstance(op, nddma.LaunchOp)]
    if len(launches) != 1 or any(name_of(op).startswith("func.call") for op in module.walk()):
        return False
    copy = launches[0].parent_op()
    function = copy and copy.parent_op()
    return bool(
        function and name_of(function) == "func.func" and len(function.regions[0].blocks) == 1
    )


def prove(module: ModuleOp) -> Verdict:
    doubts: list[Error] = []
    copies = 0
    launches_once = _launches_once(module)
    for op in module.walk():
        if isinstance(op, nddma.ImplementOp):
            copies += 1
            summaries: list[Summary] | None = None
            try:
                with located(op):
                    summaries = summarize(op, launches_once)
                    match_specification(op, summaries)
            except Unproved as doubt:
                if (counterexample := refute(op, summaries)) is not None:
                    return Verdict("refuted", counterexample)
                doubts.append(doubt)
        elif isinstance(op, nddma.LaunchOp) and not isinstance(op.parent_op(), nddma.ImplementOp):
            doubts.append(Error("no nddma.implement says what this launch is for", position_of(op)))
        elif (
            isinstance(op, MoveOp | TransposeOp | CopyOp)
            or name_of(op) in PACKS + UNPACKS
            or recognize(op)
        ):
            doubts.append(Error("this is not lowered: run --lower-permute first", position_of(op)))
    if doubts:
        return Verdict("unknown", doubts[0])
    if not copies:
        return Verdict("proved: no data moves")
    return Verdict(
        f"proved: in {copies} {'copy' if copies == 1 else 'copies'}, each output element is "
        "written once, from the right input, within bounds and the target's limits"
    )
