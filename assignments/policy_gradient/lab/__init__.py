"""The figures and experiments of `policy_gradient`, which the notebook imports as `lab`."""

from ...autograder.environments import ShortCorridor, stripe_features
from .components import nudge, show_returns, show_softmax
from .corridor import corridor_features, show_corridor, try_policies
from .corridor_training import blind_critic, climb, race, show_pushes
from .pole import balance, show_stripes, watch

__all__ = [
    "ShortCorridor",
    "balance",
    "blind_critic",
    "climb",
    "corridor_features",
    "nudge",
    "race",
    "show_corridor",
    "show_pushes",
    "show_returns",
    "show_softmax",
    "show_stripes",
    "stripe_features",
    "try_policies",
    "watch",
]
