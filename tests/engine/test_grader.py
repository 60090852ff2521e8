"""Reference substitutes, result caching and the content of feedback."""

from unittest.mock import patch

import pytest

from sarsalab.engine.exercise_runner import ExerciseRunner
from sarsalab.engine.result import Result
from sarsalab.engine.settings import Settings
from sarsalab.errors import GraderError
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.session import create_practice_grader
from sarsalab.workers import launcher
from sarsalab.workers.comparison import format_value, values_match
from sarsalab.workers.serialization import to_json_compatible
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    edit_reference,
    get_reference_source,
    get_shared_grader,
    grade_source,
    import_solution,
    list_failed_exercises,
    load_reference,
    make_submission,
)

CAR = "mountain_car"
CLIFF = "cliff_walking"


def solve_exercise(assignment, exercise):
    """Return the starter code with only `exercise` solved."""
    source = get_reference_source(assignment)
    start = source.index(f"def {exercise}(")
    return (
        load_reference(assignment).build_starter() + source[start : source.index("### END", start)]
    )


@pytest.mark.parametrize(
    "assignment", list(BUNDLED_ASSIGNMENTS), ids=lambda assignment: assignment.name
)
def test_reference_scores_100_and_stubs_0(assignment):
    assert grade_source(assignment.name, get_reference_source(assignment.name)).score == 100
    stub_result = grade_source(assignment.name, load_reference(assignment.name).build_starter())
    assert (stub_result.score, stub_result.max_score) == (0, 100)
    assert {exercise.status for exercise in stub_result.exercises.values()} == {"not attempted"}


def test_correct_loop_earns_its_points_without_its_dependencies():
    result = grade_source(CAR, solve_exercise(CAR, "semi_gradient_sarsa"))
    assert result.score == result.exercises["semi_gradient_sarsa"].max_score == 24


def test_self_check_names_the_blocking_dependency():
    submission = make_submission(CAR, solve_exercise(CAR, "semi_gradient_update"))
    with create_practice_grader(BUNDLED_ASSIGNMENTS[CAR]) as grader:
        result = grader.grade_exercise(submission, "semi_gradient_update")
    assert result.status == "blocked"
    assert "q_values" in result.summary


def test_failed_optional_dependency_is_substituted():
    policy = "return [epsilon_greedy(q, 0, np.random.default_rng()) for q in Q]"
    source = edit_reference(CLIFF, "return np.argmax(Q, axis=1)", policy).replace(
        "np.max(q)", "np.min(q)"
    )
    assert list_failed_exercises(grade_source(CLIFF, source)) == ["epsilon_greedy"]


@pytest.mark.parametrize(
    "assignment", list(BUNDLED_ASSIGNMENTS), ids=lambda assignment: assignment.name
)
def test_substitute_source_excludes_the_dependent_exercise(assignment):
    for exercise in assignment.exercises:
        source = load_reference(assignment.name).get_substitute_source(exercise.uses)
        assert f"def {exercise.name.split('.')[-1]}(" not in source


def test_list_from_a_dependency_is_converted_to_an_array():
    source = edit_reference(CAR, ".sum(axis=1)", ".sum(axis=1).tolist()")
    source_needing_array = source.replace("np.max(q)", "q.max()")
    assert source_needing_array != source and grade_source(CAR, source_needing_array).score == 100


def test_loop_may_use_extra_features_of_its_own_step_function():
    source = edit_reference(
        CAR, "return x, v, -1.0, x >= X_MAX", "return Move(x, v, -1.0, x >= X_MAX)"
    )
    source = source.replace("action_index", "push").replace(
        "x, v, reward, done = mountain_car_step(x, v, action)",
        "move = advance(push=action, x=x, v=v); x, v, reward, done = *move[:3], move.done",
    )
    source += "from collections import namedtuple\nMove = namedtuple('Move', 'x v reward done')\n"
    assert grade_source(CAR, source + "advance = mountain_car_step").score == 100


def test_feedback_gives_the_input_and_both_results():
    result = grade_source(
        CLIFF, edit_reference(CLIFF, "START, CLIFF_REWARD, False", "START, CLIFF_REWARD, True")
    )
    step_result = result.exercises["cliff_step"]
    assert (step_result.score, step_result.mistake) == (12, "cliff_ends_episode")
    assert step_result.messages[1].splitlines()[1:] == [
        "cliff_step(state=29, action=2)",
        "expected: [36, -100.0, False]",
        "yours:    [36, -100.0, True]",
    ]


def test_feedback_quotes_the_students_line_and_no_traceback():
    source = "def linear_epsilon(a, b, c, d):\n    return c / a\n"
    exercise = grade_source(CLIFF, source).exercises["linear_epsilon"]
    message = exercise.messages[1]
    assert (exercise.mistake, exercise.weights) == ("divides_by_zero", {})
    assert "ZeroDivisionError" in message
    assert "cell 1, line 2:  return c / a" in message
    assert "Traceback" not in message


def test_unknown_combination_of_mistakes_gets_no_diagnosis():
    source = edit_reference(CLIFF, "gamma * Q[next_state, next_action]", "Q[next_state].max()")
    update_result = grade_source(CLIFF, source).exercises["sarsa_update"]
    assert (update_result.status, update_result.mistake) == ("failed", "")


def test_points_and_language_follow_the_settings_and_survive_json():
    with create_final_grader(
        BUNDLED_ASSIGNMENTS[CLIFF], Settings("zh", {"cliff_step": 7.5})
    ) as grader:
        result = grader.grade_submission(
            make_submission(CLIFF, edit_reference(CLIFF, "row + down", "row - down"))
        )
    assert result.max_score == 92.5
    assert result.exercises["cliff_step"].hint.startswith("你把上和下弄反了")
    assert Result.from_json(to_json_compatible(result.to_json())) == result


@pytest.mark.parametrize(
    ("assignment", "exercise", "last_line", "values", "bound"),
    [
        (CAR, "semi_gradient_sarsa", "features, action = next_features", "w", 100),
        (CLIFF, "SarsaAgent.train", "state, action = next_state", "self.Q", 1e4),
        ("beyond_sarsa", "q_learning", "state, over = next_state", "Q", 1e4),
        ("beyond_sarsa", "n_step_sarsa", "rewards.pop(0)", "w", 1e4),
        ("beyond_sarsa", "sarsa_lambda", "active, action, over = next_active", "w", 1e4),
    ],
)
def test_loop_that_clips_its_values_fails(assignment, exercise, last_line, values, bound):
    clip = f"np.clip({values}, -{bound}, {bound}, out={values})"
    submission = make_submission(
        assignment, edit_reference(assignment, last_line, f"{clip}; {last_line}")
    )
    assert get_shared_grader(assignment).grade_exercise(submission, exercise).status == "failed"


def test_run_in_the_real_environment_is_replayed():
    """No scripted environment has enough nonzero weights to trigger this bug."""
    line = "features, action = next_features"
    source = edit_reference(CAR, line, f"w *= 0.999 if np.count_nonzero(w) > 500 else 1; {line}")
    checks = grade_source(CAR, source).exercises["semi_gradient_sarsa"].checks
    [failed] = [check for check in checks if check.status == "failed"]
    assert failed.name == "test_learning_curve"
    assert failed.message.startswith("semi_gradient_sarsa(n_episodes=20, alpha=1.0, seed=0)\n")


def test_dependency_result_is_cached_by_its_code():
    correct_source = get_reference_source(CAR)
    incorrect_source = edit_reference(CAR, ".sum(axis=1)", ".mean(axis=1)")
    outcomes = []
    with create_practice_grader(BUNDLED_ASSIGNMENTS[CAR]) as grader:
        for source in (correct_source, incorrect_source, correct_source):
            with patch.object(
                grader.launcher, "start_worker", wraps=grader.launcher.start_worker
            ) as start_worker:
                result = grader.grade_exercise(make_submission(CAR, source), "semi_gradient_update")
            outcomes.append((result.status, start_worker.call_count))
    # Code with partial credit takes two more workers, which show that it is not trivial.
    assert outcomes == [("passed", 2), ("blocked", 3), ("passed", 1)]


def test_grading_works_where_processes_cannot_fork(monkeypatch):
    monkeypatch.setattr(launcher, "CAN_FORK", False)
    source = edit_reference(CLIFF, "return np.argmax(Q, axis=1)", "while True: pass")
    with create_practice_grader(BUNDLED_ASSIGNMENTS[CLIFF]) as grader:
        result = grader.grade_submission(make_submission(CLIFF, source))
    assert list_failed_exercises(result) == ["greedy_policy"]
    assert "while True" in result.exercises["greedy_policy"].messages[1]


def test_killed_fork_server_raises_instead_of_scoring_zero():
    grader = get_shared_grader(CLIFF)
    with pytest.raises((GraderError, OSError)), grader.launcher.start_worker():
        grader.launcher._fork_server.process.kill()
        grader.launcher._fork_server.process.wait()
    assert grade_source(CLIFF, get_reference_source(CLIFF)).score == 100


@pytest.mark.parametrize("n_tilings", [1, 2, 3, 4, 5, 6, 8, 16])
def test_scripted_car_states_lie_on_no_tile_edge(n_tilings):
    features = import_solution(CAR).TileCoder(n_tilings).active_features
    car = BUNDLED_ASSIGNMENTS[CAR].import_module("autograder", "car_interceptor.py")
    for x, v in (car.A, car.B, car.C, car.NEAR_A, car.NEAR_FLAG):
        assert list(features(x - 1e-6, v - 1e-7)) == list(features(x + 1e-6, v + 1e-7))


@pytest.mark.parametrize(
    ("expected", "actual", "is_match"),
    [
        (-1.0, -1, True),
        (1.0, 1 + 2e-9, False),
        (1.0, float("nan"), False),
        (1.0, 10**400, False),
        (36, 36.0, False),
        (1, True, False),
        (True, 1, True),
        (False, None, True),
        (True, "<Anything>", False),
        ([1.0], [1.0, 2.0], False),
    ],
)
def test_values_are_compared_by_the_contracts_rules(expected, actual, is_match):
    assert values_match(expected, actual) == is_match


def test_format_value_truncates_arrays():
    assert format_value([[2**62] * 50] * 50).count("e+18") == 12


def test_class_grading_reuses_only_passing_results_of_identical_code(monkeypatch):
    graded_exercises = []
    run_checks = ExerciseRunner.run_checks

    def record_exercise(runner, **keyword_arguments):
        graded_exercises.append(runner.exercise)
        return run_checks(runner, **keyword_arguments)

    monkeypatch.setattr(ExerciseRunner, "run_checks", record_exercise)
    attempted = ["cliff_step", "linear_epsilon", "greedy_policy"]
    source = load_reference(CLIFF).build_starter(attempted).replace("np.argmax(Q", "np.argmin(Q")
    with create_final_grader(BUNDLED_ASSIGNMENTS[CLIFF]) as grader:
        first_result = grader.grade_class_submission(make_submission(CLIFF, source))
        graded_exercises.clear()
        other_source = source.replace("-1.0, -100.0", "-1.0, -50.0")  # Only cliff_step reads it.
        second_result = grader.grade_class_submission(make_submission(CLIFF, other_source))
    assert graded_exercises == ["cliff_step", "greedy_policy"]
    assert [name for name in attempted if first_result.exercises[name].is_passed] == attempted[:2]
    assert [name for name in attempted if second_result.exercises[name].is_passed] == [
        "linear_epsilon"
    ]


def test_class_grading_runs_identical_failing_code_again():
    submission = make_submission(CLIFF, "def greedy_policy(Q):\n    return np.argmin(Q, axis=1)")
    grader = get_shared_grader(CLIFF)
    first_result = grader.grade_class_submission(submission)
    with patch.object(
        grader.launcher, "start_worker", wraps=grader.launcher.start_worker
    ) as start_worker:
        assert grader.grade_class_submission(submission) == first_result
    assert start_worker.call_count == 3  # The checks, and two workers that test for trivial code.


def test_cached_failure_is_not_reused_after_its_code_moves():
    source = "def linear_epsilon(a, b, c, d):\n    return c / a\n"
    grader = get_shared_grader(CLIFF)
    for cells, location in [([source], "cell 1, line 2"), (["", source], "cell 2, line 2")]:
        result = grader.grade_exercise_cached(make_submission(CLIFF, *cells), "linear_epsilon")
        assert location in result.messages[1]
