"""Trains the student's agent under several settings, and compares its learning curves."""

import inspect
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from sarsalab.notebook.dials import BOOLEAN, UNIT_INTERVAL
from sarsalab.notebook.experiments import (
    compute_moving_average,
    expand_settings,
    experiment,
    get_episode_label,
    show_table,
    track_progress,
)
from sarsalab.notebook.figures import GREY, create_panels, shown
from sarsalab.notebook.kernel import given, words, yours
from sarsalab.notebook.runs import FastGenerator, remembered

from .rollouts import N_ACTIONS, N_STATES, OPTIMAL_ROUTE, START, run_greedy_episode

EXERCISES = ("cliff_step", "SarsaAgent.train", "greedy_policy")
MAX_STEPS = 100  # with poor settings, even a correct agent may never reach the goal
SMOOTHING_WINDOW = 20
FINAL_EPISODES = 100  # the episodes that the table's mean return covers
RETURN_THRESHOLD = -30


class TrainingResult(NamedTuple):
    """The measurements of one training run.

    Attributes:
        returns: Each episode's return.
        largest_changes: Each episode's largest absolute change of a Q-value.
        greedy_steps: The length of the final greedy path, or None if it misses the goal.
    """

    returns: np.ndarray
    largest_changes: np.ndarray
    greedy_steps: int | None


class SnapshotEnv(gym.Env[Any, Any]):
    """The student's cliff with a time limit, which copies the agent's Q-table at every reset."""

    def __init__(self, agent: Any) -> None:
        self.observation_space = gym.spaces.Discrete(N_STATES)
        self.action_space = gym.spaces.Discrete(N_ACTIONS)
        self.snapshots: list[np.ndarray] = []
        self._agent = agent
        self._cliff_step = cache(yours("cliff_step"))
        self._state = START
        self._step_count = 0

    def reset(self, **_options: Any) -> tuple[int, dict[str, Any]]:
        """Take a snapshot, and start an episode."""
        self.snapshots.append(self._agent.Q.copy())
        self._state = START
        self._step_count = 0
        return START, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take a step with the student's `cliff_step`."""
        self._state, reward, done = self._cliff_step(self._state, int(action))
        self._step_count += 1
        return self._state, reward, bool(done), self._step_count >= MAX_STEPS, {}


@experiment(
    *EXERCISES,
    alpha=UNIT_INTERVAL,
    gamma=UNIT_INTERVAL,
    epsilon=UNIT_INTERVAL,
    epsilon_min=UNIT_INTERVAL,
    epsilon_decay=BOOLEAN,
)
def compare(*, runs: int = 2, episodes: int = 500, **settings: Any) -> None:
    """Compare the learning curves for several values of one setting.

    Args:
        runs: The number of seeds for each value.
        episodes: The number of episodes in each run.
        **settings: Arguments of `SarsaAgent`. Exactly one must be a list of the values to compare.
    """
    configurations = expand_settings(settings)
    results: dict[str, list[TrainingResult]] = {label: [] for label in configurations}
    for label, seed in track_progress(list(product(configurations, range(runs)))):
        # With explicit defaults, equal runs have equal cache keys in every experiment.
        arguments = _get_agent_defaults() | {"seed": seed} | configurations[label]
        results[label].append(remembered(EXERCISES, _train_agent, episodes, *arguments.items()))
    _show_learning_curves(results, episodes)
    _show_summary_table(results, min(FINAL_EPISODES, episodes))


def _get_agent_defaults() -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in inspect.signature(yours("SarsaAgent")).parameters.items()
        if parameter.default is not parameter.empty
    }


def _train_agent(episodes: int, *argument_items: tuple[str, Any]) -> TrainingResult:
    arguments = dict(argument_items)
    agent = yours("SarsaAgent")(N_STATES, N_ACTIONS, **arguments)
    agent.rng = FastGenerator(arguments["seed"])
    agent.epsilon_min = min(agent.epsilon_min, agent.epsilon)  # decay must not increase epsilon
    env = SnapshotEnv(agent)
    returns = np.array(agent.train(env, episodes), dtype=float)
    largest_changes = np.abs(np.diff([*env.snapshots, agent.Q], axis=0)).max(axis=(1, 2))
    transitions = run_greedy_episode(agent.Q)
    greedy_steps = len(transitions) if transitions[-1].done else None
    return TrainingResult(returns, largest_changes, greedy_steps)


def _compute_smoothed_mean(curves: list[np.ndarray]) -> np.ndarray:
    return compute_moving_average(np.mean(curves, axis=0), SMOOTHING_WINDOW)


def _show_learning_curves(results: dict[str, list[TrainingResult]], episodes: int) -> None:
    episode_numbers = np.arange(1, episodes + 1)
    return_curves = {
        label: _compute_smoothed_mean([run.returns for run in runs])
        for label, runs in results.items()
    }
    # The first returns are so low that an axis which included them would flatten the curves.
    y_min = min(-100, *(1.1 * np.median(curve) for curve in return_curves.values()))
    optimal_return = (len(OPTIMAL_ROUTE) - 1) * given("MOVE_REWARD") + given("GOAL_REWARD")
    alt = words(
        "Learning curves, one for each setting. The table below has the numbers.",
        "每种设置一条学习曲线，数值见下表。",
    )
    with shown(9, 3.5, alt) as figure:
        left, right = create_panels(figure, 2)
        for label, runs in results.items():
            left.plot(episode_numbers, return_curves[label], label=label)
            change_curve = _compute_smoothed_mean([run.largest_changes for run in runs])
            right.plot(episode_numbers, change_curve)
        left.axhline(optimal_return, color=GREY, lw=1, label=words("best possible", "最优回报"))
        left.set(title=words("Return", "回报"), ylim=(y_min, 0))
        right.set_title(words("Largest change in Q per episode", "每回合 Q 值的最大变化量"))
        right.set_yscale("symlog", linthresh=0.01)  # logarithmic, but able to show zero
        right.yaxis.set_major_formatter("{x:g}")
        for axes in (left, right):
            axes.set_xlabel(get_episode_label(SMOOTHING_WINDOW))
        figure.legend(loc="outside upper center", ncols=len(results) + 1)


def _show_summary_table(results: dict[str, list[TrainingResult]], final_episodes: int) -> None:
    header = [
        "",
        words(f"episodes to reach {RETURN_THRESHOLD}", f"回报达到 {RETURN_THRESHOLD} 所需回合数"),
        words(f"mean return, last {final_episodes}", f"最后 {final_episodes} 回合的平均回报"),
        words("greedy test: steps, run by run", "贪心测试：各次运行的步数"),
    ]
    rows = [[label, *_summarize_runs(runs, final_episodes)] for label, runs in results.items()]
    show_table(header, rows)


def _summarize_runs(runs: list[TrainingResult], final_episodes: int) -> list[str]:
    curve = _compute_smoothed_mean([run.returns for run in runs])
    indices_above = np.flatnonzero(curve >= RETURN_THRESHOLD)
    return [
        str(indices_above[0] + 1) if len(indices_above) else words("not reached", "未达到"),
        f"{np.mean([run.returns[-final_episodes:] for run in runs]):.1f}",
        ", ".join(str(run.greedy_steps or "∞") for run in runs),
    ]
