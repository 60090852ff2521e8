"""Loops run on the student's own helpers, and early termination changes no score."""

import pytest

from sarsalab.engine.settings import Settings
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.workers.client import WorkerClient
from sarsalab.workers.limits import Limits
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    edit_reference,
    get_known_mistakes,
    get_shared_grader,
    grade_source,
    list_failed_exercises,
    make_submission,
)

CAR = "mountain_car"
LOOP = "semi_gradient_sarsa"
CONSUME_CPU_SOURCE = """
def consume_cpu(seconds):
    import time
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""


@pytest.fixture
def probe_names(monkeypatch):
    """The probe name of every case that is sent to a worker."""
    names = []
    run_probe = WorkerClient.run_probe

    def record_probe_names(worker, probe, cases, *arguments, **keyword_arguments):
        names.extend([probe.__name__] * len(cases))
        return run_probe(worker, probe, cases, *arguments, **keyword_arguments)

    monkeypatch.setattr(WorkerClient, "run_probe", record_probe_names)
    return names


def grade_exercise(source, exercise):
    return get_shared_grader(CAR).grade_exercise(make_submission(CAR, source), exercise)


def test_loop_may_bind_a_helper_as_a_default_argument():
    source = edit_reference(
        CAR, "= 10_000,\n", "= 10_000,\n    mountain_car_step=mountain_car_step,\n"
    )
    assert grade_exercise(source, LOOP).is_passed


def test_helper_that_raises_only_in_a_long_run_costs_points():
    source = edit_reference(
        "cliff_walking",
        "def sarsa_update(",
        """CALL_COUNTS = [0]

def sarsa_update(*arguments):
    CALL_COUNTS[0] += 1
    if CALL_COUNTS[0] == 3000:
        raise RuntimeError("call 3,000")
    correct_update(*arguments)

def correct_update(""",
    )
    result = grade_source("cliff_walking", source)
    assert list_failed_exercises(result) == ["SarsaAgent.train"]
    assert "call 3,000" in "".join(result.exercises["SarsaAgent.train"].messages)


def test_slow_code_with_an_unknown_mistake_skips_most_cases(probe_names):
    incorrect_source = (
        edit_reference(CAR, "x, v, -1.0, x >= X_MAX", "x + 7, v, consume_cpu(CPU_SECONDS), 0")
        + CONSUME_CPU_SOURCE
    )
    fast_result = grade_exercise(f"{incorrect_source}CPU_SECONDS = 0", "mountain_car_step")
    total_case_count = probe_names.count("call_function")
    probe_names.clear()
    slow_result = grade_exercise(f"{incorrect_source}CPU_SECONDS = 0.04", "mountain_car_step")
    assert slow_result.score == fast_result.score == 0
    assert probe_names.count("call_function") < total_case_count / 4


def test_slow_code_with_a_known_mistake_earns_its_weight():
    mistakes = get_known_mistakes(CAR)["q_values"]
    [mistake] = (mistake for mistake in mistakes if mistake.name == "mean_of_weights")
    source = (
        mistake.source.replace("    return w[:", "    consume_cpu(0.02)\n    return w[:")
        + CONSUME_CPU_SOURCE
    )
    result = grade_exercise(source, "q_values")
    assert (result.mistake, result.score) == (mistake.name, 5 * mistake.weight)


@pytest.mark.slow
def test_failed_code_is_stopped_when_it_cannot_finish_in_time():
    source = edit_reference(
        CAR, "    if rng.random() <", "    consume_cpu(0.02); return 0\n    if rng.random() <"
    )
    with create_final_grader(BUNDLED_ASSIGNMENTS[CAR], Settings(limits=Limits(0.3, 40))) as grader:
        result = grader.grade_exercise(
            make_submission(CAR, source + CONSUME_CPU_SOURCE), "epsilon_greedy"
        )
    assert (result.score, result.stopped) == (0, "slow")
