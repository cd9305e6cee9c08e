"""The passes and patterns that an xDSL host may use."""

from .dialect.folds import FOLDS
from .lowering.lower_permute import LowerPermute
from .lowering.to_upstream import ConvertNddmaToUpstream
from .transforms.canonicalize import Canonicalize
from .transforms.export_permutes import ExportPermutes
from .transforms.import_permutes import ImportPermute, ImportPermutes
from .transforms.limit_rank import LimitPermuteRank
from .transforms.optimize import OptimizePermutes
from .transforms.tile_permute import SplitPermuteIntoTiles, TilePermute

__all__ = [
    "FOLDS",
    "Canonicalize",
    "ConvertNddmaToUpstream",
    "ExportPermutes",
    "ImportPermute",
    "ImportPermutes",
    "LimitPermuteRank",
    "LowerPermute",
    "OptimizePermutes",
    "SplitPermuteIntoTiles",
    "TilePermute",
]
