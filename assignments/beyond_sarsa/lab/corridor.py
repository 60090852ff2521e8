"""A corridor with one reward at its end, which shows how far back a method assigns credit."""

import numpy as np

from sarsalab.notebook import ready
from sarsalab.notebook.dials import COUNT
from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import BLUE, ORANGE, create_panels, shown
from sarsalab.notebook.kernel import words, yours
from sarsalab.rl import World, episode

from .methods import OptionalValues, choose_method, get_tabular_features

LENGTH = 12
STATE_COUNT = LENGTH + 1  # including the terminal state
SCRIPTED_EPISODE = episode(range(STATE_COUNT), [0] * (LENGTH - 1) + [1])


@experiment(n=COUNT)
def show_credit(
    *, n: OptionalValues = None, lam: OptionalValues = None, alpha: float = 0.5, episodes: int = 1
) -> None:
    """Plot each cell's learned value after `episodes`, for each value of `n` or of `lam`."""
    method = choose_method(n, lam)
    if not ready(method.exercise):
        return
    alt = words(
        "Bars of what each cell of the corridor has learnt.", "走廊中每个格子学到的价值的柱状图。"
    )
    with shown(9, 2.6, alt) as figure:
        panels = create_panels(figure, len(method.values), sharey=True)
        for axes, n_or_lam in zip(panels, method.values, strict=True):
            values = _learn_values(method.exercise, n_or_lam, alpha, episodes)
            axes.bar(range(1, LENGTH + 1), values, color=BLUE)
            axes.plot(LENGTH + 1, 1, "*", color=ORANGE, ms=14)
            axes.set(title=f"{method.symbol} = {n_or_lam}", xticks=[1, 4, 8, LENGTH])
            axes.set_xlabel(words("cell", "格子"))
            axes.margins(y=0.1)
        panels[0].set_ylabel(words("learnt value", "学到的价值"))


def _learn_values(exercise: str, n_or_lam: float, alpha: float, episodes: int) -> np.ndarray:
    """Train with one action, gamma 1 and epsilon 0, and return the nonterminal states' values."""
    env = World.from_script([SCRIPTED_EPISODE] * episodes, 1).env(STATE_COUNT)
    weights = np.zeros((1, STATE_COUNT))
    rng = np.random.default_rng(0)
    yours(exercise)(env, weights, get_tabular_features, episodes, n_or_lam, alpha, 1.0, 0.0, rng)
    return weights[0, :LENGTH]
