"""The figures and experiments of `cliff_walking`, which the notebook imports as `lab`."""

from .components import count_choices, repeat_one_path, show_schedule, show_step
from .grid import show_grid, show_policy, walk
from .learning import compare

__all__ = [
    "compare",
    "count_choices",
    "repeat_one_path",
    "show_grid",
    "show_policy",
    "show_schedule",
    "show_step",
    "walk",
]
