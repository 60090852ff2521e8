"""Experiments on Gymnasium's Cliff Walking: each method's route, and its returns in training."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from sarsalab.notebook.dials import UNIT_INTERVAL
from sarsalab.notebook.experiments import (
    compute_moving_average,
    experiment,
    get_episode_label,
    show_table,
    track_progress,
)
from sarsalab.notebook.figures import GREY, RED, TEXT_COLOR, create_panels, shown
from sarsalab.notebook.kernel import words, yours
from sarsalab.notebook.runs import FastGenerator

from .methods import get_tabular_features

N_ROWS, N_COLUMNS = 4, 12
N_STATES = N_ROWS * N_COLUMNS
N_ACTIONS = 4
START, GOAL = 36, 47
CLIFF_REWARD = -100
OPTIMAL_RETURN = -13
GAMMA = 1.0
MAX_STEPS = 1000  # with poor settings, even a correct agent may never reach the goal
FINAL_EPISODES = 100  # the episodes that summary statistics cover
SMOOTHING_WINDOW = 10
GYMNASIUM_CLIFF = CliffWalkingEnv()


class RecordingCliffEnv(gym.Env[int, int]):
    """Cliff Walking with a time limit. It reads the model, which is faster than Gymnasium's `step`.

    Attributes:
        paths: The states of each episode.
        fall_counts: The number of falls off the cliff in each episode.
    """

    def __init__(self) -> None:
        self.observation_space = GYMNASIUM_CLIFF.observation_space
        self.action_space = GYMNASIUM_CLIFF.action_space
        self.paths: list[list[int]] = []
        self.fall_counts: list[int] = []

    def reset(self, **_options: Any) -> tuple[int, dict[str, Any]]:
        """Start recording a new episode."""
        self.paths.append([START])
        self.fall_counts.append(0)
        return START, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take a step, and record it."""
        path = self.paths[-1]
        [(_, next_state, reward, terminated)] = GYMNASIUM_CLIFF.P[path[-1]][action]
        path.append(int(next_state))
        if reward == CLIFF_REWARD:
            self.fall_counts[-1] += 1
        return path[-1], reward, terminated, len(path) > MAX_STEPS, {}


class Agent:
    """One of the student's training loops, with its own environment and action values."""

    def __init__(self, exercise: str, seed: int) -> None:
        self.env = RecordingCliffEnv()
        self._rng = FastGenerator(seed)
        self._training_loop = yours(exercise)
        self._is_linear = exercise == "n_step_sarsa"
        shape = (N_ACTIONS, N_STATES) if self._is_linear else (N_STATES, N_ACTIONS)
        self._values = np.zeros(shape)

    def train(self, episodes: int, alpha: float, epsilon: float) -> np.ndarray:
        """Continue training, and return each episode's return."""
        settings = (alpha, GAMMA, epsilon, self._rng)
        if self._is_linear:  # with n = 1 and tabular features, this is SARSA
            returns = self._training_loop(
                self.env, self._values, get_tabular_features, episodes, 1, *settings
            )
        else:
            returns = self._training_loop(self.env, self._values, episodes, *settings)
        return np.asarray(returns, dtype=float)

    def run_greedy_episode(self) -> list[int] | None:
        """Follow the greedy policy, and return its states, or None if it misses the goal."""
        self.train(1, alpha=0.0, epsilon=0.0)
        path = self.env.paths[-1]
        return path if path[-1] == GOAL else None


def show_cliff() -> None:
    """Draw the grid."""
    alt = words(
        "A grid of 4 by 12. The bottom row holds the start, the cliff and the goal.",
        "4 行 12 列的网格，最下一行依次是起点、悬崖和终点。",
    )
    with shown(6, 2.2, alt) as figure:
        _draw_cliff(figure.subplots(), np.zeros(N_STATES))


@experiment("q_learning", alpha=UNIT_INTERVAL)
def show_q_learning(
    *, epsilon: Sequence[float], episodes: int = 500, alpha: float = 0.5, seed: int = 0
) -> None:
    """Draw the states that Q-learning visits and its greedy route, for each `epsilon`."""
    _show_routes("q_learning", episodes, epsilon, alpha, seed)


@experiment("expected_sarsa", alpha=UNIT_INTERVAL)
def show_expected_sarsa(
    *, epsilon: Sequence[float], episodes: int = 500, alpha: float = 0.5, seed: int = 0
) -> None:
    """Draw the states that Expected SARSA visits and its greedy route, for each `epsilon`."""
    _show_routes("expected_sarsa", episodes, epsilon, alpha, seed)


@experiment("q_learning", "expected_sarsa", "n_step_sarsa", alpha=UNIT_INTERVAL)
def race(*, runs: int = 3, episodes: int = 300, alpha: float = 0.5, epsilon: float = 0.1) -> None:
    """Compare the training returns of SARSA, Q-learning and Expected SARSA."""
    exercises = {
        "SARSA": "n_step_sarsa",
        "Q-learning": "q_learning",
        words("Expected SARSA", "期望 SARSA"): "expected_sarsa",
    }
    agents_by_label = {
        label: [Agent(exercise, seed) for seed in range(runs)]
        for label, exercise in exercises.items()
    }
    all_agents = [agent for agents in agents_by_label.values() for agent in agents]
    returns = [agent.train(episodes, alpha, epsilon) for agent in track_progress(all_agents)]
    curves = np.reshape(returns, (len(exercises), runs, episodes)).mean(axis=1)
    _show_learning_curves(list(exercises), curves)
    _show_summary_table(agents_by_label, curves, min(FINAL_EPISODES, episodes))


def _show_learning_curves(labels: Sequence[str], curves: np.ndarray) -> None:
    alt = words(
        "The three methods' learning curves. The table below has the numbers.",
        "三种方法的学习曲线，数值见下表。",
    )
    with shown(8, 3.6, alt) as figure:
        axes = figure.subplots()
        for label, curve in zip(labels, curves, strict=True):
            smoothed_curve = compute_moving_average(curve, SMOOTHING_WINDOW)
            axes.plot(range(1, len(curve) + 1), smoothed_curve, label=label)
        axes.axhline(OPTIMAL_RETURN, color=GREY, lw=1, label=words("best possible", "最优回报"))
        axes.set_ylim(min(-100, 1.2 * np.median(curves, axis=1).min()), 0)
        axes.set_xlabel(get_episode_label(SMOOTHING_WINDOW))
        axes.set_ylabel(words("return while learning", "学习过程中的回报"))
        figure.legend(loc="outside upper center", ncols=len(labels) + 1)


def _show_summary_table(
    agents_by_label: dict[str, list[Agent]], curves: np.ndarray, final_episodes: int
) -> None:
    header = [
        "",
        words(f"mean return, last {final_episodes}", f"最后 {final_episodes} 回合的平均回报"),
        words(f"falls, last {final_episodes}", f"最后 {final_episodes} 回合的坠崖次数"),
        words("greedy test: steps, run by run", "贪心测试：各次运行的步数"),
    ]
    rows = []
    for (label, agents), curve in zip(agents_by_label.items(), curves, strict=True):
        mean_return = curve[-final_episodes:].mean()
        mean_falls = np.mean([sum(agent.env.fall_counts[-final_episodes:]) for agent in agents])
        paths = [agent.run_greedy_episode() for agent in agents]
        greedy_steps = ", ".join(str(len(path) - 1) if path else "∞" for path in paths)
        rows.append([label, f"{mean_return:.1f}", f"{mean_falls:.1f}", greedy_steps])
    show_table(header, rows)


def _show_routes(
    exercise: str, episodes: int, epsilons: Sequence[float], alpha: float, seed: int
) -> None:
    final_episodes = min(FINAL_EPISODES, episodes)
    alt = words(
        "The cells that the agent visits, and its greedy route, for each ε.",
        "每个 ε 下智能体经过的格子及其贪心路线。",
    )
    with shown(9, 2.3, alt) as figure:
        for axes, epsilon in zip(create_panels(figure, len(epsilons)), epsilons, strict=True):
            agent = Agent(exercise, seed)
            mean_return = agent.train(episodes, alpha, epsilon)[-final_episodes:].mean()
            falls = sum(agent.env.fall_counts[-final_episodes:])
            _draw_cliff(axes, _compute_visit_rates(agent.env.paths[-final_episodes:]))
            axes.set_xlabel(
                words(
                    f"last {final_episodes} episodes: mean return {mean_return:.0f}, falls {falls}",
                    f"最后 {final_episodes} 回合：平均回报 {mean_return:.0f}，坠崖 {falls} 次",
                )
            )
            if path := agent.run_greedy_episode():
                rows, columns = np.divmod(path, N_COLUMNS)
                axes.plot(columns, rows, "-", color=RED, lw=2.5)
                steps = len(path) - 1
                outcome = words(f"greedy walk of {steps} steps", f"贪心路线 {steps} 步")
            else:
                outcome = words("the greedy walk never arrives", "贪心路线到不了终点")
            axes.set_title(f"ε = {epsilon}: {outcome}")


def _compute_visit_rates(paths: Sequence[Sequence[int]]) -> np.ndarray:
    """Return the fraction of `paths` that visit each state."""
    visited_states = np.concatenate([np.unique(path) for path in paths])
    return np.bincount(visited_states, minlength=N_STATES) / len(paths)


def _draw_cliff(axes: Axes, visit_rates: np.ndarray) -> None:
    x_edges = np.arange(N_COLUMNS + 1) - 0.5
    y_edges = np.arange(N_ROWS + 1) - 0.5
    grid = visit_rates.reshape(N_ROWS, N_COLUMNS)
    axes.pcolormesh(
        x_edges, y_edges, grid, cmap="Blues", vmin=0, vmax=2, edgecolors="#cccccc", lw=0.5
    )
    axes.add_patch(Rectangle((0.5, N_ROWS - 1.5), N_COLUMNS - 2, 1, color=TEXT_COLOR))
    style: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold"}
    axes.text(5.5, N_ROWS - 1, words("the cliff: −100", "悬崖：−100"), color="white", **style)
    axes.text(0, N_ROWS - 0.9, "S", **style)
    axes.text(N_COLUMNS - 1, N_ROWS - 0.9, "G", **style)
    axes.set(aspect="equal", xticks=[], yticks=[], ylim=(N_ROWS - 0.5, -0.5), frame_on=False)
