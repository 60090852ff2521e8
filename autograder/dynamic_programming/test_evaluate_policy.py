"""Checks of `evaluate_policy`."""

from sarsalab.rl import Student, check
from sarsalab.rl.models import STOPS_EARLY, check_sweeps

from .example_models import (
    ALL_TERMINAL_MODEL,
    COARSE_THETA,
    CONTINUING_MODEL,
    CONVERGENCE_MODELS,
    CORRIDOR_MODEL,
    EPISODIC_MODEL,
    FINE_THETA,
    HUGE_REWARD_MODEL,
    UNUSUAL_OUTCOMES_MODEL,
    make_self_loop_model,
)
from .magnitudes import LARGE, TINY


@check(13)
def test_policy_values(student: Student) -> None:
    """It finds the values of the policy that it is given.

    求出所给策略的各个状态价值。
    """
    cases = student.cases(
        {
            "P": CONTINUING_MODEL,
            "policy": [[0.5, 0.5], [0.9, 0.1], [0.2, 0.8]],
            "gamma": 0.8,
            "theta": COARSE_THETA,
        },
        {
            "P": EPISODIC_MODEL,
            "policy": [[0.2, 0.5, 0.3], [0.3, 0.6, 0.1]],
            "gamma": 1.0,
            "theta": COARSE_THETA,
        },
        {
            "P": CORRIDOR_MODEL,
            "policy": [[0, 1], [0, 1], [1, 0]],
            "gamma": 0.9,
            "theta": COARSE_THETA,
        },
        {
            "P": make_self_loop_model(-1.0),
            "policy": [[1.0]] * 3,
            "gamma": 0.7,
            "theta": COARSE_THETA,
        },
        {
            "P": make_self_loop_model(2.0)[:2],
            "policy": [[1.0]] * 2,
            "gamma": 0.5,
            "theta": COARSE_THETA,
        },
    )
    check_sweeps(student, cases)


@check(5, after=test_policy_values)
def test_policy_values_settle(student: Student) -> None:
    """It sweeps for as long as `theta` asks.

    一直扫描到满足 `theta` 的要求为止。
    """
    cases = student.cases(
        {"P": make_self_loop_model(1.0), "policy": [[1.0]] * 3, "gamma": 0.99, "theta": FINE_THETA}
    )
    check_sweeps(student, cases, mismatch_mistake=STOPS_EARLY)


@check(2, after=test_policy_values)
def test_edge_cases(student: Student) -> None:
    """Must handle degenerate models, a discount rate of 0, and extreme values.

    必须能处理退化的模型、折扣率为 0 的情形，以及极端的数值。
    """
    cases = [
        *(
            {"P": model, "policy": [[1.0]] * len(model), "gamma": 0.9}
            for model in CONVERGENCE_MODELS
        ),
        {"P": CONVERGENCE_MODELS[-1], "policy": [[1]] * 6, "gamma": 1},
        {"P": CONTINUING_MODEL, "policy": [[0.25, 0.75]] * 3, "gamma": 0.0},
        {"P": ALL_TERMINAL_MODEL, "policy": [[0.25, 0.75]] * 2, "gamma": 1.0},
        {"P": HUGE_REWARD_MODEL, "policy": [[0.5, 0.5]] * 2, "gamma": 0.5},
        {"P": UNUSUAL_OUTCOMES_MODEL, "policy": [[0.5, 0.25, 0.25]], "gamma": 0.5},
        {
            "P": [[[(1.0, 0, LARGE, True)], [(1.0, 0, 1.0, True)]]],
            "policy": [[TINY, 1 - TINY]],
            "gamma": 0.5,
        },
    ]
    check_sweeps(student, [case | {"theta": COARSE_THETA} for case in cases])
