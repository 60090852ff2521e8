"""Analyzes a tile coder's output independently of how it numbers its tiles."""

import math
from collections import defaultdict
from itertools import combinations
from types import ModuleType
from typing import Any

from sarsalab.rl import (
    Case,
    Mistake,
    Progress,
    Text,
    declare_result_shape,
    declare_step_count,
    is_integer,
    to_json_compatible,
)

from .layouts import (
    EDGE_MARGIN,
    POINTS_PER_EDGE_GROUP,
    Layout,
    list_edge_groups,
    list_edge_points,
    list_states,
)

type Features = list[list[int]]  # The active features of each state of a layout.

SNAPSHOT_COUNT = 10

NOT_INDICES = Mistake(
    "features_not_indices",
    Text(
        "Your features are not a flat sequence of integers. Each active tile is one integer index, "
        "so that it can pick a column of `w`.",
        "你的特征不是一维的整数序列。每个激活的瓦片对应一个整数下标，用来选取 `w` 的一列。",
    ),
)
WRONG_COUNT = Mistake(
    "not_one_feature_per_tiling",
    Text(
        "Your coder does not give one index per tiling. Return the indices of the active tiles, "
        "`n_tilings` of them, and not a vector of zeros and ones.",
        "你的编码器没有为每层瓦片恰好给出一个下标。应返回 `n_tilings` 个激活瓦片的下标，"
        "而不是由 0 和 1 组成的向量。",
    ),
)
REPEATED_INDEX = Mistake(
    "tilings_share_indices",
    Text(
        "Two of your tilings give the same index. Each tiling needs a block of indices of its own.",
        "你的两层瓦片给出了同一个下标。每层瓦片都需要属于自己的一段下标。",
    ),
)


@declare_step_count(lambda case: len(list_states(case["layout"], *case["sizes"])) - 1)
@declare_result_shape(
    {"n_tilings": object, "n_features": object, "features": list, "first_snapshots": list}
)
def encode_states(code: ModuleType, sizes: list[int], layout: Layout) -> Case:
    """Encode a layout's states with `TileCoder(*sizes)`. This is a probe.

    Returns:
        The coder's "n_tilings"; its "n_features" before and after the calls; the "features" of
        each state; and "first_snapshots", copies of the first result taken after each early call.
    """
    coder = code.TileCoder(*sizes)
    initial_n_features = to_json_compatible(coder.n_features)
    # A second coder of another size must not affect the first.
    code.TileCoder(2, 3).active_features(0.0, 0.01)
    first_state, *other_states = list_states(layout, *sizes)
    features = [coder.active_features(*first_state)]
    first_snapshots = [to_json_compatible(features[0])]
    for index, (x, v) in enumerate(other_states):
        Progress.steps += 1
        features.append(coder.active_features(x, v))
        if index < SNAPSHOT_COUNT:
            first_snapshots.append(to_json_compatible(features[0]))
    return {
        "n_tilings": coder.n_tilings,
        "n_features": [initial_n_features, coder.n_features],
        "features": features,
        "first_snapshots": first_snapshots,
    }


def find_malformed_features(features: list[Any], n_tilings: int) -> tuple[int, Mistake] | None:
    """Return the first state index without `n_tilings` distinct integers, and the mistake."""
    for state_index, indices in enumerate(features):
        if not isinstance(indices, list):
            return state_index, NOT_INDICES
        if len(indices) != n_tilings:
            return state_index, WRONG_COUNT
        if not all(map(is_integer, indices)):
            return state_index, NOT_INDICES
        if len(set(indices)) != n_tilings:
            return state_index, REPEATED_INDEX
    return None


def group_states_by_tile(features: list[Any]) -> list[list[int]]:
    """Return the state indices in each tile, sorted so that the tile numbering has no effect."""
    states_by_tile = defaultdict(list)
    for state_index, indices in enumerate(features):
        if isinstance(indices, list):
            for index in indices:
                states_by_tile[index if type(index) is int else None].append(state_index)
    return sorted(states_by_tile.values())


def count_shared_tiles(features: Features, first_state: int, second_state: int) -> int:
    """Return the number of features that the states at two indices have in common."""
    return len(set(features[first_state]) & set(features[second_state]))


def find_largest_overlap_error(expected: Features, actual: Features) -> tuple[int, int]:
    """Return the indices of the two states whose number of shared tiles has the largest error."""
    expected_sets = [set(indices) for indices in expected]
    actual_sets = [set(indices) for indices in actual]

    def compute_error(pair: tuple[int, int]) -> int:
        first, second = pair
        expected_count = len(expected_sets[first] & expected_sets[second])
        return abs(expected_count - len(actual_sets[first] & actual_sets[second]))

    return max(combinations(range(len(expected)), 2), key=compute_error)


def find_edge_error(features: Features, n_tilings: int, n_tiles: int) -> tuple[int, int] | None:
    """Find a state on an edge whose tiles are those of neither side of that edge.

    On the boundary of the state space, the outer side is a tile that no other state has.

    Args:
        features: The features of the layout "edges".
        n_tilings: The coder's number of tilings.
        n_tiles: The coder's number of tiles per range.

    Returns:
        The indices of that state and of one with which it shares too many or too few tiles, or
        None if there is no error.
    """
    points = list_edge_groups(n_tilings, n_tiles)
    tile_sets = [set(indices) for indices in features]
    for group_index, (x, v) in enumerate(list_edge_points(n_tilings, n_tiles)):
        state_index = POINTS_PER_EDGE_GROUP * group_index
        tiles, *neighbor_tiles = tile_sets[state_index : state_index + POINTS_PER_EDGE_GROUP]
        missing_tiles = set.intersection(*neighbor_tiles) - tiles
        unexpected_tiles = tiles - set.union(*neighbor_tiles)
        max_difference = _count_boundary_tilings(x, v, n_tilings, n_tiles)
        if max(len(missing_tiles), len(unexpected_tiles)) > max_difference:
            return state_index, state_index + 1
        for other_index, other_tiles in enumerate(tile_sets):
            if not tiles.isdisjoint(other_tiles):
                other_x, other_v = points[other_index]
                if max(abs(x - other_x), abs(v - other_v)) > 1 + 3 * EDGE_MARGIN:
                    return state_index, other_index
    return None


def _count_boundary_tilings(x: float, v: float, n_tilings: int, n_tiles: int) -> int:
    """Return the number of tilings that have an edge on the boundary at the point (x, v)."""
    if v in (0, n_tiles):
        return math.gcd(3, n_tilings)
    return 1 if x in (0, n_tiles) else 0
