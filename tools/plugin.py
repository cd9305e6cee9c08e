"""The `xdsl.universe` entry point, through which stock `xdsl-opt` finds our dialects and passes."""

from importlib import import_module

from xdsl.universe import Universe

from .passes import PASSES

UNIVERSE = Universe(
    all_dialects={
        "tilefwk": lambda: import_module("..dialect", __package__).TileFwk,
        "nddma": lambda: import_module("..dialect", __package__).Nddma,
    },
    # xDSL has a `canonicalize` of its own, which finds our folds through the ops' traits.
    all_passes={name: load for name, load in PASSES.items() if name != "canonicalize"},
)
