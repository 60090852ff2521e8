"""Tile features for Mountain Car.

They come from a lookup table, because computing them is an exercise of another assignment. The
edges of all tilings divide the state space into a grid of cells, each with one set of active tiles.
"""

from bisect import bisect
from collections.abc import Sequence
from pathlib import Path

import numpy as np

CELLS_PER_SIDE = 64
N_FEATURES = 648
X_EDGES = np.linspace(-1.2, 0.5, CELLS_PER_SIDE + 1).tolist()
V_EDGES = np.linspace(-0.07, 0.07, CELLS_PER_SIDE + 1).tolist()
with np.load(Path(__file__).with_name("tiles.npz")) as archive:
    TILES_BY_CELL: np.ndarray = archive["tiles"].astype(int)


def find_cell(state: Sequence[float]) -> int:
    """Return the index of a state's cell. A state outside the grid gets the nearest cell."""
    column = bisect(X_EDGES, float(state[0]), 1, CELLS_PER_SIDE) - 1
    row = bisect(V_EDGES, float(state[1]), 1, CELLS_PER_SIDE) - 1
    return row * CELLS_PER_SIDE + column


def get_cell_corner(cell: int) -> np.ndarray:
    """Return the state with the lowest position and velocity in a cell."""
    row, column = divmod(cell, CELLS_PER_SIDE)
    return np.array([X_EDGES[column], V_EDGES[row]])


def tile_features(state: Sequence[float]) -> np.ndarray:
    """Return the indices of the 8 active tiles, out of 648, for a state (position, velocity)."""
    return np.array(TILES_BY_CELL[find_cell(state)])
