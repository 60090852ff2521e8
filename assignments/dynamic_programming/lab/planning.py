"""Runs the student's planning algorithms on whole gridworlds.

In each experiment, `world` is a key of `GRIDWORLD_FACTORIES`, `gamma` is the discount rate, and
`theta` is the threshold at which sweeps stop.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from sarsalab.notebook.dials import UNIT_INTERVAL, ParameterSpec, between, integer_between
from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import RED, TEXT_COLOR, create_panels, shown, validate_series_count
from sarsalab.notebook.kernel import CellError, words, yours
from sarsalab.rl.models import as_model

from .grid_plots import draw_gridworld, draw_outlines, make_shared_norm, show_grid_panels
from .worlds import CLIFF_START, GRIDWORLD_FACTORIES, Gridworld, make_cliff, make_lake

DEFAULT_THETA = 1e-6
MAX_LOOKUPS = 2_500_000  # enough for inefficient code on the cliff; takes a few seconds
MAX_POLICIES_SHOWN = 6
MIN_IMPROVEMENT = 1e-3  # a new action that improves a value by less is treated as a tie
MAX_STEPS = 1000  # per episode on the lake, where a policy may never reach a terminal state
WORLD_NAMES = list(GRIDWORLD_FACTORIES)  # a list, so that `in` accepts an unhashable argument
QUOTED_NAMES = ", ".join(f'"{name}"' for name in WORLD_NAMES)
PLANNING_SPECS = {
    "world": ParameterSpec(
        lambda name: name in WORLD_NAMES, f"one of {QUOTED_NAMES}", f"{QUOTED_NAMES} 之一"
    ),
    "theta": between(1e-10, 1000),
}


class Plan(NamedTuple):
    """The result of value iteration, and its greedy policy."""

    values: np.ndarray
    policy: np.ndarray


@experiment("evaluate_policy", **PLANNING_SPECS)
def evaluate(world: str, gamma: float, theta: Sequence[float] = (1e-4,)) -> None:
    """Draw the values of the random policy, for each `theta`."""
    gridworld = _make_gridworld(world, gamma)
    validate_series_count(len(theta))
    value_functions = [
        _evaluate_policy(gridworld, _make_random_policy(gridworld), gamma, threshold)
        for threshold in theta
    ]
    alt = words("The values of the random policy.", "随机策略的价值。")
    norm = make_shared_norm(gridworld, value_functions)
    with show_grid_panels(gridworld, len(theta), alt) as panels:
        for axes, threshold, values in zip(panels, theta, value_functions, strict=True):
            title = words(f"Random policy, θ = {threshold:g}", f"随机策略，θ = {threshold:g}")
            draw_gridworld(axes, gridworld, title, values, norm=norm)


@experiment("evaluate_policy", "improve_policy", **PLANNING_SPECS)
def improve(world: str, gamma: float) -> None:
    """Draw the values of the random policy, and of the policy that is greedy for those values."""
    gridworld = _make_gridworld(world, gamma)
    random_values = _evaluate_policy(gridworld, _make_random_policy(gridworld), gamma)
    policy = _call_exercise("improve_policy", gridworld, random_values, gamma)
    improved_values = _evaluate_policy(gridworld, policy, gamma)
    alt = words("Values before and after one improvement.", "一次改进前后的价值。")
    norm = make_shared_norm(gridworld, [random_values, improved_values])
    with show_grid_panels(gridworld, 2, alt) as (left, right):
        title = words("The random policy", "随机策略")
        draw_gridworld(left, gridworld, title, random_values, norm=norm)
        title = words("Improved once", "改进一次之后")
        draw_gridworld(right, gridworld, title, improved_values, policy, norm)


@experiment("policy_iteration", **PLANNING_SPECS)
def iterate_policy(world: str, gamma: float) -> None:
    """Draw the first policies of policy iteration and its last, outlining the improved states."""
    gridworld = _make_gridworld(world, gamma)
    policies = _call_exercise(
        "policy_iteration", gridworld, _make_random_policy(gridworld), gamma, DEFAULT_THETA
    )
    last_index = len(policies) - 1
    indices = [*range(min(last_index, MAX_POLICIES_SHOWN - 1)), last_index]
    values = {index: _evaluate_policy(gridworld, policies[index], gamma) for index in indices}
    alt = words("The policy and its values, round by round.", "每一轮的策略及其价值。")
    # The random policy's values can be so low that the others would all get the same color.
    norm = make_shared_norm(gridworld, [values[index] for index in indices[1:] or indices])
    with show_grid_panels(gridworld, len(indices), alt) as panels:
        title = words("The random policy", "随机策略")
        draw_gridworld(panels[0], gridworld, title, values[0], norm=norm)
        for axes, (previous, index) in zip(panels[1:], pairwise(indices), strict=True):
            title = words(f"Policy {index}", f"策略 {index}")
            if skipped := index - previous - 1:
                title += words(f" (after {skipped} not shown)", f"（此前略去 {skipped} 个）")
            draw_gridworld(axes, gridworld, title, values[index], policies[index], norm)
            if previous > 0:
                is_changed = (policies[index] != policies[previous]).any(axis=1)
                is_improved = values[index] - values[previous] > MIN_IMPROVEMENT
                improved_states = np.flatnonzero(is_changed & is_improved).tolist()
                draw_outlines(axes, gridworld, improved_states, RED)


@experiment("value_iteration", "improve_policy", **PLANNING_SPECS)
def iterate_values(world: str, gamma: float, theta: Sequence[float] = (1e-4,)) -> None:
    """Draw the result of value iteration and its greedy policy, for each `theta`."""
    gridworld = _make_gridworld(world, gamma)
    validate_series_count(len(theta))
    plans = [_compute_plan(gridworld, gamma, threshold) for threshold in theta]
    alt = words("Optimal values, and the greedy policy.", "最优价值及其贪心策略。")
    norm = make_shared_norm(gridworld, [plan.values for plan in plans])
    with show_grid_panels(gridworld, len(theta), alt) as panels:
        for axes, threshold, plan in zip(panels, theta, plans, strict=True):
            title = words(f"Value iteration, θ = {threshold:g}", f"价值迭代，θ = {threshold:g}")
            draw_gridworld(axes, gridworld, title, plan.values, plan.policy, norm)


@experiment(
    "episode_return", "value_iteration", "improve_policy", episodes=integer_between(1, 20_000)
)
def skate(gamma: float, episodes: int = 500, seed: int = 0) -> None:
    """Plan on the lake's model, then compare the planned value with returns in the environment."""
    lake = make_lake()
    plan = _compute_plan(lake, gamma)
    env = gym.make("FrozenLake-v1", max_episode_steps=MAX_STEPS)
    env.reset(seed=int(seed))
    actions = plan.policy.argmax(axis=1).tolist()
    episode_rewards = [_run_episode(env, actions) for _ in range(episodes)]
    returns = [yours("episode_return")(np.array(rewards), gamma) for rewards in episode_rewards]
    success_rate = np.mean([rewards[-1] for rewards in episode_rewards])  # only the goal gives 1
    episode_numbers = np.arange(1, episodes + 1)
    alt = words("The plan, and the returns that it really earns.", "规划的结果及其实际回报。")
    with shown(8.5, 3.3, alt) as figure:
        left, right = create_panels(figure, 2, width_ratios=(2, 3))
        draw_gridworld(left, lake, words("Your plan", "你的规划"), plan.values, plan.policy)
        label = words("mean return so far", "至今的平均回报")
        right.plot(episode_numbers, np.cumsum(returns) / episode_numbers, label=label)
        label = words("the start's planned value", "规划得到的起点价值")
        right.axhline(plan.values[0], color=TEXT_COLOR, lw=1, ls="--", label=label)
        right.set_title(
            words(f"{success_rate:.0%} reach the goal", f"{success_rate:.0%} 的回合到达终点")
        )
        right.set_xlabel(words("episodes", "回合数"))
        right.legend()


@experiment("value_iteration", "improve_policy", slip=UNIT_INTERVAL)
def plan_cliff(slip: Sequence[float], gamma: float) -> None:
    """Draw the optimal values, policy and route on the cliff.

    Args:
        slip: The probabilities to compare, of a random action replacing the selected one.
        gamma: The discount rate.
    """
    validate_series_count(len(slip))
    plans = [_compute_plan(make_cliff(probability), gamma) for probability in slip]
    gridworld = make_cliff()
    norm = make_shared_norm(gridworld, [plan.values for plan in plans])
    alt = words("The cliff's optimal values and route.", "悬崖环境的最优价值和路线。")
    with show_grid_panels(gridworld, len(plans), alt) as panels:
        for axes, probability, plan in zip(panels, slip, plans, strict=True):
            start_value = f"{plan.values[CLIFF_START]:.1f}".replace("-", "−")
            title = words(
                f"slip = {probability:g}: the start is worth {start_value}",
                f"slip = {probability:g}：起点的价值为 {start_value}",
            )
            draw_gridworld(axes, gridworld, title, plan.values, plan.policy, norm)
            draw_outlines(axes, gridworld, _trace_route(gridworld, plan.policy), RED)


def _make_gridworld(name: str, gamma: float) -> Gridworld:
    if name not in WORLD_NAMES:  # a list of valid names passes the parameter specification
        raise CellError(words("Give one world at a time.", "一次只能给一个环境。"))
    if name == "jumps" and gamma == 1:
        raise CellError(
            words(
                "No episode ends in this world, so gamma must be below 1.",
                "这个环境的回合永远不会结束，所以 gamma 必须小于 1。",
            )
        )
    return GRIDWORLD_FACTORIES[name]()


def _make_random_policy(gridworld: Gridworld) -> np.ndarray:
    action_count = len(gridworld.arrows)
    return np.full((gridworld.state_count, action_count), 1 / action_count)


def _evaluate_policy(
    gridworld: Gridworld, policy: np.ndarray, gamma: float, theta: float = DEFAULT_THETA
) -> np.ndarray:
    return _call_exercise("evaluate_policy", gridworld, policy, gamma, theta)


def _compute_plan(gridworld: Gridworld, gamma: float, theta: float = DEFAULT_THETA) -> Plan:
    values = _call_exercise("value_iteration", gridworld, gamma, theta)
    return Plan(values, _call_exercise("improve_policy", gridworld, values, gamma))


def _call_exercise(exercise: str, gridworld: Gridworld, *arguments: object) -> np.ndarray:
    """Call the student's function on the model, raising `CellError` after `MAX_LOOKUPS`."""
    model = as_model(gridworld.outcomes)
    model.lookup_limit = MAX_LOOKUPS
    try:
        return np.array(yours(exercise)(model, *arguments), dtype=float)
    except TimeoutError:
        message = words(
            "These values take too many sweeps to settle. Try a smaller gamma.",
            "这些价值需要扫描太多遍才能稳定。请试试更小的 gamma。",
        )
        if exercise == "policy_iteration":
            message += words(
                " Or else tied actions keep taking turns: always break a tie the same way.",
                "也可能是并列的动作在不停地轮换：遇到并列时应总按同一种方式来选。",
            )
        raise CellError(message) from None


def _run_episode(env: gym.Env[int, int], actions: Sequence[int]) -> list[float]:
    """Take `actions[state]` in each state until the episode ends, and return the rewards."""
    state, _ = env.reset()
    rewards = []
    while True:
        state, reward, terminated, truncated, _ = env.step(actions[state])
        rewards.append(float(reward))
        if terminated or truncated:
            return rewards


def _trace_route(gridworld: Gridworld, policy: np.ndarray) -> list[int]:
    """List the states that `policy` visits on the deterministic cliff, up to the first repeat."""
    route: list[int] = []
    state = CLIFF_START
    while state not in route and not gridworld.is_terminal(state):
        route.append(state)
        [(_, state, _, _)] = gridworld.outcomes[state][policy[state].argmax()]
    return route
