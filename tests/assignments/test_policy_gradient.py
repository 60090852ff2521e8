"""Compares the `policy_gradient` solution with numerical gradients and with Sutton and Barto."""

import inspect

import numpy as np
import pytest

from tests.support import (
    BUNDLED_ASSIGNMENTS,
    edit_reference,
    get_shared_grader,
    import_solution,
    make_submission,
)

ASSIGNMENT = BUNDLED_ASSIGNMENTS["policy_gradient"]
solution = import_solution(ASSIGNMENT.name)
environments = ASSIGNMENT.import_module("autograder", "environments.py")


def compute_start_value(right_probability):
    """Solve the corridor's Bellman equations, with transitions observed from the environment."""
    transition_matrix = np.zeros((4, 4))
    for state, actions_to_state in enumerate([[], [1], [1, 0]]):
        for action, probability in enumerate([1 - right_probability, right_probability]):
            env = environments.ShortCorridor()
            env.reset()
            for earlier_action in actions_to_state:
                env.step(earlier_action)
            next_state, *_ = env.step(action)
            transition_matrix[state, next_state] += probability
    return np.linalg.solve(np.eye(3) - transition_matrix[:3, :3], -np.ones(3))[0]


def train_in_corridor(algorithm, episodes, *step_sizes, seed=0, right_probability=0.05):
    """Return the probability of going right after training. The default start is the book's."""
    weights = [environments.make_corridor_theta(right_probability), np.zeros(1)][: len(step_sizes)]
    env = environments.ShortCorridor()
    rng = np.random.default_rng(seed)
    algorithm(env, *weights, lambda state: np.array([0]), episodes, *step_sizes, 1.0, rng)
    return solution.action_chances(weights[0], np.array([0]))[environments.RIGHT]


def test_corridor_values_match_example_13_1():
    right_probabilities = np.linspace(0.01, 0.99, 99)
    values = [compute_start_value(right_probability) for right_probability in right_probabilities]
    assert right_probabilities[np.argmax(values)] == pytest.approx(0.59)
    assert max(values) == pytest.approx(-11.6, abs=0.1)
    assert (compute_start_value(0.95), compute_start_value(0.05)) == pytest.approx(
        (-44, -82), abs=0.3
    )
    lab = ASSIGNMENT.import_module("assignments", "lab")
    assert lab.corridor.compute_start_value(right_probabilities) == pytest.approx(values)


def test_log_gradient_matches_finite_differences():
    theta = np.random.default_rng(0).normal(size=(3, 4))
    active = np.array([3, 1])
    deltas = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    for action in range(3):
        upper, lower = (
            np.log(
                [solution.action_chances(theta + sign * delta, active)[action] for delta in deltas]
            )
            for sign in (1, -1)
        )
        numerical_gradient = (upper - lower) / 2e-6
        assert solution.log_gradient(theta, active, action).ravel() == pytest.approx(
            numerical_gradient, abs=1e-8
        )


@pytest.mark.slow
def test_reinforce_follows_the_true_gradient_on_average():
    alpha = 1e-9
    episodes = 2000
    start = 0.3
    change = train_in_corridor(solution.reinforce, episodes, alpha, right_probability=start) - start
    derivative = (compute_start_value(start + 1e-6) - compute_start_value(start - 1e-6)) / 2e-6
    # Two preferences change, and the probability's derivative in each has the magnitude p (1 - p).
    expected = episodes * alpha * 2 * (start * (1 - start)) ** 2 * derivative
    assert change == pytest.approx(expected, rel=0.25)


def test_reinforce_converges_as_in_figure_13_1():
    assert compute_start_value(
        train_in_corridor(solution.reinforce, 1000, 2**-13)
    ) == pytest.approx(-12, abs=1)


def test_baseline_speeds_up_learning_as_in_figure_13_2():
    for seed in range(3):
        without_baseline = train_in_corridor(solution.reinforce, 150, 2**-13, seed=seed)
        with_baseline = train_in_corridor(
            solution.reinforce_with_baseline, 150, 2**-9, 2**-6, seed=seed
        )
        assert compute_start_value(without_baseline) < -18
        assert compute_start_value(with_baseline) > -14


def test_critic_with_aliased_states_overshoots_as_the_written_question_states():
    assert train_in_corridor(solution.actor_critic, 200, 2**-8, 2**-6) > 0.9


def test_actor_critic_learns_cart_pole():
    env = environments.make_cart_pole(200)
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    weights = np.zeros((2, environments.N_FEATURES)), np.zeros(environments.N_FEATURES)
    steps = solution.actor_critic(
        env, *weights, environments.stripe_features, 50, 0.3, 0.5, 0.99, rng
    )
    assert steps[0] < 50
    assert np.mean(steps[-20:]) > 150


@pytest.mark.parametrize(
    ("exercise", "old", "new", "expected_text"),
    [
        # The second step has a return of 5, and gamma is 0.8.
        (
            "reinforce",
            "gamma**t * returns",
            "returns",
            "size: expected 4.0, yours implies 5.0",
        ),
        # The reward is -1, from a state with the value 1 to a terminal state with the weight 3.
        ("actor_critic", "0.0 if terminated else ", "", "δ: expected -2.0, yours implies 1.0"),
    ],
)
def test_feedback_shows_the_error_implied_by_an_incorrect_update(exercise, old, new, expected_text):
    submission = make_submission(ASSIGNMENT.name, edit_reference(ASSIGNMENT.name, old, new))
    result = get_shared_grader(ASSIGNMENT.name).grade_exercise(submission, exercise)
    message = next(check.message for check in result.checks if check.status == "failed")
    assert expected_text in message
    assert "features=lambda state: np.array([[0], [1], [2], [3]][state])" in message


def test_all_solutions_define_the_same_softmax():
    """Every solution must be a complete submission, so every one contains a copy."""
    modules = [
        import_solution(assignment.name)
        for assignment in BUNDLED_ASSIGNMENTS
        if "softmax" in assignment.exercise_names
    ]
    assert len({inspect.getsource(module.softmax) for module in modules}) == 1
