"""Finds the loads and byte indices from which a `Shuffle` builds its vectors."""

import numpy as np

from .axes import Table
from .cpu import LANE
from .kernels import Shuffle


def cover(vectors: Table, most: int) -> tuple[Shuffle, Table] | None:
    """The kernel and its setups, or `None` if some lane needs over `most` windows.

    `vectors[v, b]` holds the source and destination offsets of byte `b` of vector `v`. A window
    may take in bytes that no lane wants, but none below the lowest wanted or above the highest.
    """
    count, size, _ = vectors.shape
    wanted = vectors[:, :, 0].reshape(-1, LANE)
    end = int(wanted.max()) + 1
    window = min(LANE, 1 << ((end - int(wanted.min())).bit_length() - 1))

    begins: list[Table] = []
    indices: list[Table] = []
    missing = np.ones(wanted.shape, bool)
    while missing.any():
        if len(begins) == most:
            return None
        begin = np.where(missing, wanted, end).min(axis=1).clip(max=end - window)
        index = wanted - begin[:, None]
        taken = missing & (index < window)
        missing &= ~taken
        begins.append(begin.reshape(count, -1))
        indices.append(np.where(taken, index, Shuffle.SKIP).reshape(count, size))

    masks = np.concatenate(indices, axis=1).astype(np.uint8).view(np.int64)
    setups = np.concatenate([vectors[:, :1, 1], *begins, masks], axis=1)
    return Shuffle(size, len(begins), window), setups
