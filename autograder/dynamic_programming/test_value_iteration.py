"""Checks of `value_iteration`."""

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


@check(13)
def test_optimal_values(student: Student) -> None:
    """It finds the optimal values.

    求出各个状态的最优价值。
    """
    cases = student.cases(
        {"P": CONTINUING_MODEL, "gamma": 0.8, "theta": COARSE_THETA},
        {"P": EPISODIC_MODEL, "gamma": 1.0, "theta": COARSE_THETA},
        {"P": CORRIDOR_MODEL, "gamma": 0.9, "theta": COARSE_THETA},
        {"P": make_self_loop_model(-1.0), "gamma": 0.7, "theta": COARSE_THETA},
        {"P": make_self_loop_model(2.0)[:2], "gamma": 0.5, "theta": COARSE_THETA},
    )
    check_sweeps(student, cases)


@check(5, after=test_optimal_values)
def test_optimal_values_settle(student: Student) -> None:
    """It sweeps for as long as `theta` asks.

    一直扫描到满足 `theta` 的要求为止。
    """
    check_sweeps(
        student,
        student.cases({"P": make_self_loop_model(1.0), "gamma": 0.99, "theta": FINE_THETA}),
        mismatch_mistake=STOPS_EARLY,
    )


@check(2, after=test_optimal_values)
def test_edge_cases(student: Student) -> None:
    """Must handle degenerate models, a discount rate of 0, and extreme values.

    必须能处理退化的模型、折扣率为 0 的情形，以及极端的数值。
    """
    cases = [
        *({"P": model, "gamma": 0.9} for model in CONVERGENCE_MODELS),
        {"P": CONVERGENCE_MODELS[-1], "gamma": 1},
        {"P": CONTINUING_MODEL, "gamma": 0.0},
        {"P": ALL_TERMINAL_MODEL, "gamma": 1.0},
        {"P": HUGE_REWARD_MODEL, "gamma": 0.5},
        {"P": UNUSUAL_OUTCOMES_MODEL, "gamma": 0.5},
    ]
    check_sweeps(student, [case | {"theta": COARSE_THETA} for case in cases])
