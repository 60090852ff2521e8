"""The figures and experiments of `dynamic_programming`, which the notebook imports as `lab`."""

from .components import compare_returns, look_ahead, show_outcomes
from .planning import evaluate, improve, iterate_policy, iterate_values, plan_cliff, skate

__all__ = [
    "compare_returns",
    "evaluate",
    "improve",
    "iterate_policy",
    "iterate_values",
    "look_ahead",
    "plan_cliff",
    "show_outcomes",
    "skate",
]
