"""Compares the `mountain_car` solution with Gymnasium and with Sutton and Barto."""

import gymnasium as gym
import numpy as np
import pytest

from tests.support import import_solution

solution = import_solution("mountain_car")


def test_step_matches_gymnasium():
    env = gym.make("MountainCar-v0").unwrapped
    rng = np.random.default_rng(0)
    lower_bounds = [solution.X_MIN, solution.V_MIN]
    states = rng.uniform(lower_bounds, [solution.X_MAX, solution.V_MAX], (3000, 2))
    has_hit_wall = False
    has_reached_goal = False
    for (x, v), action in zip(states, rng.integers(3, size=len(states)), strict=True):
        env.state = (x, v)
        _, reward, terminated, _, _ = env.step(int(action))
        gym_x, gym_v = env.state
        # Gymnasium clips the position at 0.6 instead of X_MAX.
        expected = (min(gym_x, solution.X_MAX), gym_v, reward, terminated)
        assert solution.mountain_car_step(x, v, action) == pytest.approx(expected, abs=1e-12)
        has_hit_wall |= gym_x == solution.X_MIN
        has_reached_goal |= terminated
    assert has_hit_wall
    assert has_reached_goal


@pytest.mark.parametrize(("alpha", "published_steps"), [(0.5, 282), (1.0, 237)])
def test_episode_lengths_match_figure_10_4(alpha, published_steps):
    steps = [solution.semi_gradient_sarsa(50, alpha=alpha, seed=seed)[2] for seed in range(5)]
    assert np.mean(steps) == pytest.approx(published_steps, rel=0.06)
