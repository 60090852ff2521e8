"""Experiments on Gymnasium's Mountain Car: a parameter sweep, and a tuning challenge."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import MountainCarEnv

from sarsalab.notebook import ready
from sarsalab.notebook.dials import COUNT, ParameterSpec, integer_between
from sarsalab.notebook.experiments import experiment, show_table, track_progress
from sarsalab.notebook.figures import (
    BLUE,
    GREEN,
    GREY,
    RED,
    create_panels,
    set_log_scale,
    shown,
    validate_series_count,
)
from sarsalab.notebook.kernel import CellError, words, yours
from sarsalab.notebook.runs import FastGenerator

from ...autograder.tiles import N_FEATURES, tile_features
from .methods import OptionalValues, choose_method

N_ACTIONS = 3
GAMMA = 1.0
TEST_STARTS = np.linspace(-0.599, -0.401, 100)
TEST_MAX_STEPS = 200  # as in MountainCar-v0
GOAL_STEPS = 110  # the mean over TEST_STARTS that solves the challenge
BEST_KNOWN_STEPS = 97.7

type FeatureFunction = Callable[[np.ndarray], np.ndarray]
type TrainingLoop = Callable[..., Sequence[float]]  # `n_step_sarsa` or `sarsa_lambda`


class StepLimitError(Exception):
    """A run has exceeded its total number of steps, so it is unlikely to be learning."""


class TrainingEnv(gym.Wrapper[np.ndarray, int, np.ndarray, int]):
    """Mountain Car with a step limit on the whole run, and none on an episode."""

    def __init__(self, episodes: int, seed: int) -> None:
        super().__init__(MountainCarEnv())
        self.reset(seed=seed)
        self._remaining_steps = 10_000 + 300 * episodes

    def step(self, action: int) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step, or raise `StepLimitError` if none remains."""
        self._remaining_steps -= 1
        if self._remaining_steps < 0:
            raise StepLimitError
        return super().step(action)


class EvaluationEnv(gym.Wrapper[np.ndarray, int, np.ndarray, int]):
    """Mountain Car with a time limit, which gives every agent the same start positions."""

    def __init__(self) -> None:
        super().__init__(gym.wrappers.TimeLimit(MountainCarEnv(), TEST_MAX_STEPS))
        self._starts = iter(TEST_STARTS)

    def reset(self, **_options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode at the next of `TEST_STARTS`."""
        position = next(self._starts)
        return super().reset(options={"low": position, "high": position})


@experiment(n=COUNT)
def sweep(
    *,
    alpha: Sequence[float],
    runs: int = 1,
    episodes: int = 20,
    n: OptionalValues = None,
    lam: OptionalValues = None,
) -> None:
    """Plot the mean steps per episode against `alpha`, for each value of `n` or of `lam`."""
    method = choose_method(n, lam)
    validate_series_count(len(method.values))
    if not ready(method.exercise):
        return
    step_sizes = sorted(alpha)
    jobs = list(product(method.values, step_sizes, range(runs)))
    run_means = [
        compute_mean_steps(yours(method.exercise), episodes, n_or_lam, step_size, seed)
        for n_or_lam, step_size, seed in track_progress(jobs)
    ]
    curves = np.reshape(run_means, (len(method.values), len(step_sizes), runs)).mean(axis=2)
    labels = [f"{method.symbol} = {n_or_lam}" for n_or_lam in method.values]
    alt = words(
        "Mean steps against the step size. The table below has the numbers.",
        "平均步数随步长的变化，数值见下表。",
    )
    with shown(7, 3.6, alt) as figure:
        axes = figure.subplots()
        for label, curve in zip(labels, curves, strict=True):
            axes.plot(step_sizes, curve, marker="o", label=label)
        axes.set_title(
            words(
                f"Mean steps in the first {episodes} episodes: lower is better",
                f"前 {episodes} 个回合的平均步数：越低越好",
            )
        )
        axes.set(xlabel=words("step size α", "步长 α"), ylabel=words("steps", "步数"))
        figure.legend(loc="outside right center")
    rows = [
        [label, *map(_format_steps, curve)] for label, curve in zip(labels, curves, strict=True)
    ]
    show_table(["", *(f"α = {step_size}" for step_size in step_sizes)], rows)


@experiment(
    n=COUNT,
    n_features=integer_between(1, 10_000_000),
    features=ParameterSpec(callable, "a function", "函数"),
)
def challenge(
    *,
    alpha: Sequence[float],
    episodes: int = 200,
    n: OptionalValues = None,
    lam: OptionalValues = None,
    epsilon: float = 0.0,
    seed: int = 0,
    features: FeatureFunction = tile_features,
    n_features: int = N_FEATURES,
) -> None:
    """Train one agent, then compare its greedy policy with the goal and the best known result.

    Args:
        alpha: The step size, or a schedule of step sizes that share the episodes equally.
        episodes: The number of training episodes.
        n: One value selects n-step SARSA.
        lam: One value selects SARSA(λ). Give either `n` or `lam`.
        epsilon: The exploration rate during training.
        seed: The seed of the environment and the agent.
        features: Returns the indices of a state's active features.
        n_features: The total number of features.

    Raises:
        CellError: If `n`, `lam` or `features` is invalid, or training exceeds its step limit.
    """
    method = choose_method(n, lam)
    if len(method.values) > 1:
        raise CellError(words("Give one value of n or lam.", "n 或 lam 只能给一个值。"))
    if not ready(method.exercise):
        return
    if features is not tile_features or n_features < N_FEATURES:
        features = _wrap_with_validation(features, n_features)
    try:
        training_steps, test_steps = train_and_test(
            yours(method.exercise),
            episodes,
            method.values[0],
            alpha=alpha,
            epsilon=epsilon,
            seed=seed,
            features=features,
            n_features=n_features,
        )
    except StepLimitError:
        raise CellError(
            words(
                "Given up: the episodes stayed too long. The car learns quickly with alpha near "
                "0.5, little or no epsilon, and n near 4 or lam near 0.9.",
                "已放弃：回合一直太长。alpha 在 0.5 左右、epsilon 很小或为 0、"
                "n 在 4 左右或 lam 在 0.9 左右时，小车学得较快。",
            )
        ) from None
    _show_challenge_result(training_steps, test_steps)


def compute_mean_steps(
    train: TrainingLoop, episodes: int, n_or_lam: float, alpha: float, seed: int
) -> float:
    """Train from zero weights with epsilon 0, and return the mean steps, or NaN on divergence."""
    env = TrainingEnv(episodes, seed)
    weights = np.zeros((N_ACTIONS, N_FEATURES))
    rng = FastGenerator(seed)
    try:
        returns = train(env, weights, tile_features, episodes, n_or_lam, alpha, GAMMA, 0.0, rng)
    except (StepLimitError, FloatingPointError):
        return np.nan
    return -float(np.mean(returns))


def train_and_test(
    train: TrainingLoop,
    episodes: int,
    n_or_lam: float,
    *,
    alpha: Sequence[float],
    epsilon: float = 0.0,
    seed: int = 0,
    features: FeatureFunction = tile_features,
    n_features: int = N_FEATURES,
) -> tuple[np.ndarray, np.ndarray]:
    """Train with the arguments that `challenge` documents, then evaluate the greedy policy.

    Returns:
        The number of steps in each training episode, and from each of `TEST_STARTS`.
    """
    env = TrainingEnv(episodes, seed)
    weights = np.zeros((N_ACTIONS, n_features))
    rng = FastGenerator(seed)
    training_returns: list[float] = []
    stages = np.array_split(range(episodes), len(alpha))
    for step_size, stage in zip(alpha, stages, strict=True):
        if len(stage):
            training_returns.extend(
                train(env, weights, features, len(stage), n_or_lam, step_size, GAMMA, epsilon, rng)
            )
    # With alpha and epsilon 0, the training loop only follows the greedy policy.
    test_returns = train(
        EvaluationEnv(), weights, features, len(TEST_STARTS), n_or_lam, 0.0, GAMMA, 0.0, rng
    )
    return -np.asarray(training_returns), -np.asarray(test_returns)


def _format_steps(mean_steps: float) -> str:
    return words("gave up", "已放弃") if np.isnan(mean_steps) else f"{mean_steps:.0f}"


def _wrap_with_validation(features: FeatureFunction, n_features: int) -> FeatureFunction:
    """Wrap the student's feature function so that an invalid result raises `CellError`."""

    def get_valid_features(state: np.ndarray) -> np.ndarray:
        indices = np.atleast_1d(features(state))
        if indices.ndim > 1 or indices.dtype.kind not in "iu" or not np.all(indices < n_features):
            raise CellError(
                words(
                    f"features must give a list of integers below n_features, which is "
                    f"{n_features}. For the state {state} it gave {indices}.",
                    f"features 必须返回一列小于 n_features（现为 {n_features}）的整数。"
                    f"对状态 {state}，它返回了 {indices}。",
                )
            )
        return indices

    return get_valid_features


def _show_challenge_result(training_steps: np.ndarray, test_steps: np.ndarray) -> None:
    test_mean = test_steps.mean()
    alt = words(
        "The steps of each episode in training, and from each start in the test.",
        "训练中每个回合的步数，以及测试中从各起点出发的步数。",
    )
    with shown(9, 3.6, alt) as figure:
        left, right = create_panels(figure, 2)
        left.plot(range(1, len(training_steps) + 1), training_steps, ".", color=GREY, ms=4)
        left.set(title=words("Training", "训练"), xlabel=words("episode", "回合"))
        left.set_ylabel(words("steps", "步数"))
        left.locator_params(axis="x", integer=True)
        set_log_scale(left)
        right.plot(TEST_STARTS, test_steps, ".", color=BLUE)
        right.set(title=words("Greedy test", "贪心测试"), xlabel=words("start x", "起点 x"))
        right.set_ylim(75, TEST_MAX_STEPS + 10)
        right.locator_params(axis="x", nbins=5)
        for steps, color, line_style, label in [
            (test_mean, BLUE, "-", words("your mean", "你的平均值")),
            (GOAL_STEPS, RED, "--", words("to beat", "挑战目标")),
            (BEST_KNOWN_STEPS, GREEN, ":", words("best known", "已知最好成绩")),
        ]:
            right.axhline(steps, color=color, ls=line_style, label=f"{label} {steps:.1f}")
        figure.legend(loc="outside lower center", ncols=3)
    if test_mean <= GOAL_STEPS:
        outcome = words("🏁 Solved! Does it hold for other seeds?", "🏁 挑战成功！换个种子还行吗？")
    else:
        outcome = words("Not there yet.", "还差一些。")
    print(words(f"Mean return {-test_mean:.2f}.", f"平均回报 {-test_mean:.2f}。"), outcome)
