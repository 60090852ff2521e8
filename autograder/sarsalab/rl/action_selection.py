"""Declares the function with which a solution selects actions, so that a replay can replace it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

# The action that a selector returns, by the index of the call.
type ActionPlan = dict[int, int]


@dataclass(frozen=True)
class Choice:
    """The function from which a solution takes every action, and its distribution.

    Attributes:
        function: The name of a global function of the solution. Its first argument must rank the
            actions, as values, scores or probabilities do.
        probabilities: Takes that function's arguments and returns each action's probability.
            The distributions that would solve an exercise are given by name, and computed in
            `forced_selection`, which students do not receive.
    """

    function: str
    probabilities: Callable[..., Sequence[float]] | Literal["epsilon_greedy", "greedy"]


def epsilon_greedy_by(function: str) -> Choice:
    """Declare an ε-greedy action selector that breaks ties uniformly.

    Args:
        function: The name of the solution's `function(values, epsilon, rng)`.

    Returns:
        The value for `Loop.chooses`.
    """
    return Choice(function, "epsilon_greedy")


def greedy_by(function: str) -> Choice:
    """Declare an action selector that picks uniformly among the actions with the highest score.

    Args:
        function: The name of the solution's `function(scores, rng)`.

    Returns:
        The value for `Loop.chooses`.
    """
    return Choice(function, "greedy")


def sampled_by(function: str) -> Choice:
    """Declare an action selector that samples from the distribution that it receives.

    Args:
        function: The name of the solution's `function(probabilities, rng)`.

    Returns:
        The value for `Loop.chooses`.
    """
    return Choice(function, lambda probabilities, *_, **__: probabilities)
