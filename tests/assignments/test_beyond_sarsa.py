"""Compares the `beyond_sarsa` solution with Sutton and Barto, and verifies the lesson's claims."""

import numpy as np
import pytest
from gymnasium.envs.toy_text import CliffWalkingEnv

from sarsalab.rl import World, episode
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    edit_reference,
    grade_source,
    import_solution,
    list_failed_exercises,
)

ASSIGNMENT = BUNDLED_ASSIGNMENTS["beyond_sarsa"]
solution = import_solution(ASSIGNMENT.name)
tiles = ASSIGNMENT.import_module("autograder", "tiles.py")
lab = ASSIGNMENT.import_module("assignments", "lab")


def run_tabular_sarsa(env, Q, n_episodes, *args):
    return solution.n_step_sarsa(env, Q.T, lab.methods.get_tabular_features, n_episodes, 1, *args)


def measure_cliff_return(algorithm, runs):
    """Return the mean return of episodes 101 to 500, with the settings of Example 6.6."""
    curves = [
        algorithm(CliffWalkingEnv(), np.zeros((48, 4)), 500, 0.5, 1.0, 0.1, rng)
        for rng in map(np.random.default_rng, range(runs))
    ]
    return np.mean(curves, axis=0)[100:].mean()


def measure_car_steps(algorithm, n_or_lambda, alpha, runs=3):
    """Return the mean length of the first 50 Mountain Car episodes."""
    return np.mean(
        [
            lab.car.compute_mean_steps(algorithm, 50, n_or_lambda, alpha, seed)
            for seed in range(runs)
        ]
    )


def test_cliff_returns_match_example_6_6():
    sarsa_return = measure_cliff_return(run_tabular_sarsa, runs=4)
    assert sarsa_return == pytest.approx(-26, abs=3)
    assert measure_cliff_return(solution.q_learning, runs=4) == pytest.approx(-50, abs=5)
    assert measure_cliff_return(solution.expected_sarsa, runs=2) > sarsa_return + 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alpha", "published_steps"), [(0.5, 282), (0.75, 251), (1, 237), (1.25, 232)]
)
def test_one_step_sarsa_matches_figure_10_4(alpha, published_steps):
    steps = measure_car_steps(solution.n_step_sarsa, 1, alpha, runs=2)
    assert steps == pytest.approx(published_steps, rel=0.06)


def test_sarsa_lambda_matches_figure_12_10():
    assert measure_car_steps(solution.sarsa_lambda, 0.95, 0.9) == pytest.approx(180, rel=0.06)


@pytest.mark.slow
def test_challenge_goal_is_attainable():
    _, test_steps = lab.car.train_and_test(solution.sarsa_lambda, 600, 0.95, alpha=[0.2, 0.05])
    assert lab.car.BEST_KNOWN_STEPS < test_steps.mean() <= lab.car.GOAL_STEPS


def test_best_known_steps_equal_the_optimum_over_plans_with_two_reversals():
    grids = np.meshgrid(range(50), range(62), [-1, 1])
    reversal_step, reversal_length, initial_force = (grid.ravel() for grid in grids)

    def find_minimum_steps(start):
        x = np.full(reversal_step.shape, start)
        v = np.zeros(reversal_step.shape)
        step = 0
        while x.max() < 0.5:
            is_reversed = (reversal_step <= step) & (step < reversal_step + reversal_length)
            force = np.where(is_reversed, -initial_force, initial_force)
            v = np.clip(v + 0.001 * force - 0.0025 * np.cos(3 * x), -0.07, 0.07)
            x = np.maximum(x + v, -1.2)
            v[x == -1.2] = 0
            step += 1
        return step

    mean_steps = np.mean([find_minimum_steps(x) for x in lab.car.TEST_STARTS])
    assert round(mean_steps, 1) == lab.car.BEST_KNOWN_STEPS


def test_stored_tiles_match_the_mountain_car_tile_coder():
    """To regenerate tiles.npz, save the features of each cell's center as the array `tiles`."""
    cell_size = np.array([tiles.X_EDGES[1] - tiles.X_EDGES[0], tiles.V_EDGES[1] - tiles.V_EDGES[0]])
    cell_count = tiles.CELLS_PER_SIDE**2
    coder = import_solution("mountain_car").TileCoder()
    for cell in range(cell_count):
        corner = tiles.get_cell_corner(cell)
        center = corner + cell_size / 2
        assert tiles.find_cell(corner) == cell
        assert tiles.tile_features(center).tolist() == coder.active_features(*center).tolist()
    assert tiles.find_cell([-1.3, -0.08]) == 0
    assert tiles.find_cell([0.6, 0.07]) == cell_count - 1


def test_sarsa_with_lambda_0_equals_one_step_sarsa():
    script = [episode([0, 1, 1, 2], [3, -1, 2], "truncated"), episode([2, 0, 3], [1, -4])]
    linear = ASSIGNMENT.import_module("autograder", "linear.py")
    settings = linear.make_linear_trial(script, epsilon=0.0, seed=0, n=1, lam=0.0)["settings"]

    def train_weights(exercise):
        loop = ASSIGNMENT.import_module("autograder", f"test_{exercise}.py").LOOP
        return loop.call(solution, World.from_script(script, 2), **settings)["w"]

    one_step_weights = train_weights("n_step_sarsa")
    assert one_step_weights == pytest.approx(train_weights("sarsa_lambda"))
    assert one_step_weights != pytest.approx(np.array(settings["w"]))


@pytest.mark.parametrize(
    ("old", "new", "exercise"),
    [
        ("rng.choice(best)", "best[0]", "epsilon_greedy"),
        ("(1 - epsilon) * q.max()", "q.max()", "expected_value"),
        ("reversed(rewards)", "rewards", "n_step_return"),
        ("z[action, active] = 1.0", "z[action, active] += 1.0", "update_traces"),
    ],
)
def test_mistake_in_a_helper_does_not_fail_the_loops(old, new, exercise):
    result = grade_source(ASSIGNMENT.name, edit_reference(ASSIGNMENT.name, old, new))
    assert list_failed_exercises(result) == [exercise]


def test_legacy_gym_api_is_diagnosed_in_every_loop():
    source = edit_reference(ASSIGNMENT.name, "state, _ = env.reset()", "state = env.reset()")
    result = grade_source(ASSIGNMENT.name, source)
    mistakes = [result.exercises[name].mistake for name in list_failed_exercises(result)]
    assert mistakes == ["old_gym_interface"] * 4


def test_loop_that_assumes_hashable_states_fails():
    source = edit_reference(
        ASSIGNMENT.name, "next_active = features(state)", "next_active = memo(state)"
    )
    source = source.replace("        z = np", "        memo = cache(features)\n        z = np")
    result = grade_source(ASSIGNMENT.name, f"from functools import cache\n{source}")
    assert list_failed_exercises(result) == ["sarsa_lambda"]
