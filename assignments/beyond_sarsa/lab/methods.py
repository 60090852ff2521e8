"""Selects n-step SARSA or SARSA(λ), by whether an experiment is given `n` or `lam`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sarsalab.notebook.dials import as_list
from sarsalab.notebook.kernel import CellError, words

type OptionalValues = float | Sequence[float] | None


class Method(NamedTuple):
    """A multi-step method: its exercise, and the symbol and requested values of its parameter."""

    exercise: str
    symbol: str
    values: list[float]


def choose_method(n: OptionalValues, lam: OptionalValues) -> Method:
    """Return the method whose parameter is not None, or raise `CellError` unless there is one."""
    if (n is None) == (lam is None):
        raise CellError(words("Give either n or lam.", "请给出 n 或 lam，二者取其一。"))
    if n is None:
        return Method("sarsa_lambda", "λ", as_list(lam))
    return Method("n_step_sarsa", "n", as_list(n))


def get_tabular_features(state: int) -> np.ndarray:
    """Return the state as its only active feature, which makes a linear method tabular."""
    return np.array([state])
