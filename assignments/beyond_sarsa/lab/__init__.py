"""The figures and experiments of `beyond_sarsa`, which the notebook imports as `lab`."""

from ...autograder.tiles import tile_features
from .car import challenge, sweep
from .cliff import race, show_cliff, show_expected_sarsa, show_q_learning
from .corridor import show_credit

__all__ = [
    "challenge",
    "race",
    "show_cliff",
    "show_credit",
    "show_expected_sarsa",
    "show_q_learning",
    "sweep",
    "tile_features",
]
