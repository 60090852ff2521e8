"""The sets of states on which a tile coder is checked. A `Point` is measured in tile widths."""

from itertools import product

from .state_space import get_state_at

EDGE_MARGIN = 1e-5  # Much larger than a rounding error.
NEIGHBORHOOD_SIDE = 9
POINTS_PER_EDGE_GROUP = 5

type Point = tuple[float, float]
type Layout = str | list[list[float]]  # A key of `POINT_GENERATORS`, or the states themselves.


def list_grid_points(n_tilings: int, n_tiles: int) -> list[Point]:
    """Return points that cover every tile of every tiling. The last point repeats the first."""
    coordinates = [EDGE_MARGIN, *_list_tile_centers(n_tilings, n_tiles), n_tiles - EDGE_MARGIN]
    return [*product(coordinates, coordinates), (EDGE_MARGIN, EDGE_MARGIN)]


def list_patch_points(n_tilings: int, n_tiles: int) -> list[Point]:
    """Return points on both sides of each edge within one tile width, in x, v and diagonally."""
    edge_spacing = 1 / n_tilings  # Every edge lies on a multiple of this.
    near_edges = [
        n_tiles // 3 + index * edge_spacing + offset
        for index in range(n_tilings)
        for offset in (EDGE_MARGIN, edge_spacing - EDGE_MARGIN)
    ]
    fixed_coordinate = n_tiles - 1 + 0.3 * edge_spacing
    return [
        *((x, fixed_coordinate) for x in near_edges),
        *((fixed_coordinate, v) for v in near_edges),
        *zip(near_edges, near_edges[::-1], strict=True),
    ]


def list_neighborhood_points(n_tilings: int, n_tiles: int) -> list[Point]:
    """Return a square of points around one state, in row-major order from the top, for plotting."""
    coordinates = [
        n_tiles / 2 + 0.03 + (index - NEIGHBORHOOD_SIDE // 2) / 4
        for index in range(NEIGHBORHOOD_SIDE)
    ]
    return [(x, v) for v in coordinates[::-1] for x in coordinates]


def list_edge_groups(n_tilings: int, n_tiles: int) -> list[Point]:
    """Return each edge point followed by its four diagonal neighbors, and then the grid points."""

    def list_sides(coordinate: float) -> list[float]:
        return [
            min(max(coordinate + offset, EDGE_MARGIN), n_tiles - EDGE_MARGIN)
            for offset in (-EDGE_MARGIN, EDGE_MARGIN)
        ]

    points: list[Point] = []
    for x, v in list_edge_points(n_tilings, n_tiles):
        points += [(x, v), *product(list_sides(x), list_sides(v))]
    return points + list_grid_points(n_tilings, n_tiles)


def list_edge_points(n_tilings: int, n_tiles: int) -> list[Point]:
    """Return points that lie exactly on an edge: on the state space's boundary, and at v = 0."""
    bounds = (0, n_tiles)
    centers = _list_tile_centers(n_tilings, n_tiles)
    zero_velocity_points = product([*bounds, centers[n_tiles // 2]], [n_tiles / 2])
    return [
        *product(bounds, bounds),
        *product(bounds, centers),
        *product(centers, bounds),
        *zero_velocity_points,
    ]


POINT_GENERATORS = {
    "grid": list_grid_points,
    "patch": list_patch_points,
    "neighborhood": list_neighborhood_points,
    "edges": list_edge_groups,
}


def list_states(layout: Layout, n_tilings: int = 8, n_tiles: int = 8) -> list[list[float]]:
    """Return the states `[x, v]` of a layout, for a coder of this size."""
    if not isinstance(layout, str):
        return layout
    points = POINT_GENERATORS[layout](n_tilings, n_tiles)
    return [get_state_at(x / n_tiles, v / n_tiles) for x, v in points]


def _list_tile_centers(n_tilings: int, n_tiles: int) -> list[float]:
    # The offset keeps them off the edges of all shifted tilings.
    return [index + 0.5 + 1 / (7 * n_tilings) for index in range(n_tiles)]
