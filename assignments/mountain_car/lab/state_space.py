"""A grid of sample states over position and velocity, and their features."""

from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from sarsalab.notebook.dials import as_list, between, integer_between
from sarsalab.notebook.kernel import CellError, words

X_MIN, X_MAX = X_RANGE = (-1.2, 0.5)
V_RANGE = (-0.07, 0.07)
GRID_SIZE = 64  # one sample for each interval that 8 tilings of 8 tiles distinguish
TILING_COUNT_SPEC = integer_between(1, 64)

type State = tuple[float, float]  # position, velocity


class FeatureEncoder(Protocol):
    """The members of the student's `TileCoder` that figures use."""

    n_features: int

    def active_features(self, x: float, v: float) -> ArrayLike:
        """Return the index of the active tile in each tiling."""


def _compute_cell_centers(low: float, high: float) -> np.ndarray:
    edges = np.linspace(low, high, GRID_SIZE + 1)
    return (edges[1:] + edges[:-1]) / 2


GRID_POSITIONS = _compute_cell_centers(*X_RANGE)
GRID_VELOCITIES = _compute_cell_centers(*V_RANGE)


def validate_state(state: object) -> None:
    """Raise `CellError` unless `state` is a position and a velocity within their bounds."""
    match as_list(state):
        case [x, v] if between(*X_RANGE).accepts(x) and between(*V_RANGE).accepts(v):
            return
    raise CellError(
        words(
            "A state is (x, v), with x within [-1.2, 0.5] and v within [-0.07, 0.07].",
            "状态写成 (x, v)：x 要在 [-1.2, 0.5] 内，v 要在 [-0.07, 0.07] 内。",
        )
    )


def compute_features(tile_coder: FeatureEncoder, state: State) -> np.ndarray:
    """Validate `state`, and return its active features as an integer array."""
    validate_state(state)
    return np.array(tile_coder.active_features(*state), dtype=int)


def compute_grid_features(tile_coder: FeatureEncoder, stride: int = 1) -> np.ndarray:
    """Return the features of every `stride`-th sample, indexed by velocity, position and tiling."""
    positions = GRID_POSITIONS[::stride].tolist()
    velocities = GRID_VELOCITIES[::stride].tolist()
    return np.array(
        [
            [np.array(tile_coder.active_features(x, v), dtype=int) for x in positions]
            for v in velocities
        ]
    )


def draw_heat_map(axes: Axes, values: np.ndarray, **options: Any) -> AxesImage:
    """Draw `values`, indexed by velocity and position, passing `options` to `imshow`."""
    image = axes.imshow(
        values,
        extent=(*X_RANGE, *V_RANGE),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        **options,
    )
    axes.set_xlabel(words("position x", "位置 x"))
    if axes is axes.figure.axes[0]:
        axes.set_ylabel(words("velocity v", "速度 v"))
    axes.spines[:].set_visible(True)
    return image
