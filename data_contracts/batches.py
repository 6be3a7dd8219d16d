"""Cuts rows into batches, so that no step holds all of them at once."""

import numpy as np


def slices(count: int, size: int) -> list[slice]:
    """Of `size` rows each, or of one if that is less."""
    size = max(size, 1)
    return [slice(first, first + size) for first in range(0, count, size)]


def even_parts(count: int, cells: int, most: int) -> list[np.ndarray]:
    """`count` rows that hold so many `cells` in all, in equal parts of about `most` cells or fewer."""
    return np.array_split(np.arange(count), min(cells // most + 1, count))


def by_position(positions: np.ndarray, size: int) -> list[np.ndarray]:
    """The rows whose ascending positions lie in the same stretch of `size`."""
    return np.split(np.arange(len(positions)), np.flatnonzero(np.diff(positions // size)) + 1)
