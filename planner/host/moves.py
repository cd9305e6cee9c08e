"""Chooses the kernel for a strip, and lays out the tables that drive it."""

from .axes import Box
from .batches import offer_runs, offer_shuffles
from .cpu import Cpu
from .kernels import Offer
from .transposes import offer_transposes
from .weaves import offer_weaves

_FEW_CYCLES = 64
"""A strip this cheap is not worth compiling another kernel for."""


def cheapest_moves(strip: Box, cpu: Cpu, *, in_stage: bool) -> Offer:
    best = offer_runs(strip, cpu)
    if best.cycles > _FEW_CYCLES:
        offers = [best, *offer_transposes(strip, cpu, in_stage), *offer_weaves(strip, cpu)]
        best = min(offers, key=lambda offer: offer.cycles)
        best = min([best, *offer_shuffles(strip, cpu, best.cycles)], key=lambda offer: offer.cycles)
    return best
