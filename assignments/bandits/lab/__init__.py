"""The figures and experiments of `bandits`, which the notebook imports as `lab`."""

from .comparisons import compare_epsilon_greedy, compare_gradient, compare_ucb, study
from .components import follow_one_arm, play, show_bounds, show_push, watch

__all__ = [
    "compare_epsilon_greedy",
    "compare_gradient",
    "compare_ucb",
    "follow_one_arm",
    "play",
    "show_bounds",
    "show_push",
    "study",
    "watch",
]
