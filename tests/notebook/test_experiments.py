"""The `experiment` decorator reports an invalid argument in one line, before the body runs."""

from collections.abc import Sequence

import numpy as np
import pytest

from sarsalab.notebook import _argument_validation, experiments, figures
from sarsalab.notebook._errors import CellError
from sarsalab.notebook.dials import BOOLEAN, UNIT_INTERVAL, integer_between
from sarsalab.notebook.experiments import expand_settings, experiment


@pytest.fixture(autouse=True)
def ready_english_lesson(monkeypatch):
    monkeypatch.setattr(experiments, "ready", lambda *exercises: True)
    for module in (_argument_validation, experiments, figures):
        monkeypatch.setattr(module, "words", lambda en, zh: en)


@experiment(n_tilings=integer_between(1, 64))
def print_arguments(n_tilings: Sequence[int], alpha: float = 0.5):
    print(n_tilings, alpha)


@experiment(epsilon=UNIT_INTERVAL, decay=BOOLEAN)
def print_labels(*, runs: int = 3, **settings):
    print(*expand_settings(settings), sep="; ")


@pytest.mark.parametrize(
    ("call_experiment", "expected_message"),
    [
        (lambda: print_arguments([0, 4]), "n_tilings must be a whole number from 1 to 64, not 0."),
        (lambda: print_arguments(2.5), "n_tilings must be a whole number from 1 to 64, not 2.5."),
        (lambda: print_arguments(True), "n_tilings must be a whole number from 1 to 64, not True."),
        (lambda: print_arguments([]), "n_tilings must be a whole number from 1 to 64, not []."),
        (
            lambda: print_arguments([[1], 2]),
            "n_tilings must be a whole number from 1 to 64, not [1].",
        ),
        (lambda: print_arguments(1, alpha=[0.5, 1]), "Here alpha takes one value, not a list."),
        (lambda: print_arguments(1, alpha="0.5"), "alpha must be a number from 0 to 2, not '0.5'."),
        (lambda: print_arguments(1, alpha=np.nan), "alpha must be a number from 0 to 2, not nan."),
        (lambda: print_arguments(1, beta=1), "has no setting beta. It has: n_tilings, alpha."),
        (lambda: print_arguments(alpha=1), "Write it as lab.print_arguments(n_tilings=...)."),
        (lambda: print_labels(epsilon=[10, -1]), "epsilon must be a number from 0 to 1, not 10."),
        (lambda: print_labels(decay=["yes"]), "decay must be True or False, not 'yes'."),
        (lambda: print_labels(lam=[0]), "has no setting lam. It has: runs, epsilon, decay."),
        (lambda: print_labels(epsilon=np.linspace(0, 1, 7)), "Compare at most 6 values at a time."),
    ],
)
def test_invalid_argument_raises_cell_error(call_experiment, expected_message, capsys):
    with pytest.raises(CellError) as exception_info:
        call_experiment()
    assert str(exception_info.value).endswith(expected_message)
    assert not capsys.readouterr().out


def test_sequence_parameter_accepts_scalar_range_and_tuple(capsys):
    print_arguments(8, alpha=1)
    print_arguments(range(1, 3))
    print_labels(epsilon=(0, 0.1), decay=False)
    assert capsys.readouterr().out == "[8] 1\n[1, 2] 0.5\nε = 0; ε = 0.1\n"


def test_overflow_raises_cell_error():
    @experiment()
    def cause_overflow():
        np.exp(np.array([1000.0]))

    with pytest.raises(CellError, match="grew without bound"):
        cause_overflow()
