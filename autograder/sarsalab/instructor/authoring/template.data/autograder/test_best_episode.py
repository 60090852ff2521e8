"""A check can also call the student's function, and assert what must hold."""

import numpy as np

from sarsalab.rl import Student


def test_best(student: Student) -> None:
    """It picks the episode with the highest return, which depends on gamma."""
    for case in student.cases(
        {"episodes": [[5.0, 0.0], [0.0, 8.0]], "gamma": 0.5, "best": 0},
        {"episodes": [[5.0, 0.0], [0.0, 8.0]], "gamma": 0.9, "best": 1},
    ):
        assert student.call(np.array(case["episodes"]), case["gamma"]) == case["best"]
