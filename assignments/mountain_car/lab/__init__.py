"""The figures and experiments of `mountain_car`, which the notebook imports as `lab`."""

from .explorer import explore_tiles
from .learning import compare
from .tilings import show_offsets, show_tilings
from .valley import drive, show_valley
from .values import show_cost_to_go, show_optimism, show_policy, update_once, watch

__all__ = [
    "compare",
    "drive",
    "explore_tiles",
    "show_cost_to_go",
    "show_offsets",
    "show_optimism",
    "show_policy",
    "show_tilings",
    "show_valley",
    "update_once",
    "watch",
]
