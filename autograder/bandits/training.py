"""Declares the three bandit loops. A bandit run is treated as one episode without states."""

from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from sarsalab.rl import (
    Check,
    Choice,
    Episode,
    Loop,
    Run,
    Text,
    Training,
    Trial,
    World,
    episode,
    suite,
)

ARM_MEANS = (0.2, -0.8, 1.5, 0.4)
TRAINING_STEPS = 200
# The loop's generator gets the same seed as the bandit, and the two must not draw the same numbers.
BANDIT_SEED_OFFSET = 10**6

CURVE_TITLE = Text(
    "On a real bandit, the mean reward rises as it should.",
    "在真实的赌博机上，平均奖励像应有的那样上升。",
)
TOO_FEW_PULLS = Text(
    "Your loop pulls fewer than `n_steps` times.", "你的循环拉动的次数少于 `n_steps`。"
)
TOO_MANY_PULLS = Text(
    "Your loop pulls more than `n_steps` times.", "你的循环拉动的次数多于 `n_steps`。"
)
VIOLATION_HINTS = {
    "no_steps": TOO_FEW_PULLS,
    "leaves_early": TOO_FEW_PULLS,
    "too_few_episodes": TOO_FEW_PULLS,
    "steps_after_end": TOO_MANY_PULLS,
    "no_reset": TOO_MANY_PULLS,
    "not_an_action": Text(
        "What you pass to `pull` is not an arm: an integer from 0 to `n_arms - 1`.",
        "你传给 `pull` 的不是一个臂：臂是 0 到 `n_arms - 1` 的整数。",
    ),
}


class GaussianBandit(gym.Env[None, int]):
    """A bandit whose rewards have the means `ARM_MEANS` and unit variance."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[None, dict[str, Any]]:
        """Begin a run of `TRAINING_STEPS` pulls."""
        super().reset(seed=None if seed is None else seed + BANDIT_SEED_OFFSET)
        self._pull_count = 0
        return None, {}

    def step(self, action: int) -> tuple[None, float, bool, bool, dict[str, Any]]:
        """Pull one arm."""
        self._pull_count += 1
        reward = self.np_random.normal(ARM_MEANS[action])
        return None, reward, self._pull_count == TRAINING_STEPS, False, {}


def make_script(*rewards: float) -> list[Episode]:
    """Create the script of a bandit that returns `rewards` in order, whichever arms are pulled."""
    return [episode([None] * (len(rewards) + 1), rewards)] if rewards else []


def make_bandit_loop(
    name: str,
    chooses: Choice | None,
    trial_settings: dict[str, float],
    training_settings: dict[str, float],
) -> Loop:
    """Declare a bandit exercise.

    Args:
        name: The exercise's name.
        chooses: Its action selector, or None if it takes no `rng`.
        trial_settings: The default arguments in scripted trials.
        training_settings: The arguments in the full run on `GaussianBandit`.

    Returns:
        The loop.
    """

    def call_loop(code: ModuleType, world: World, seed: int, **settings: Any) -> dict[str, Any]:
        def pull_arm(arm: int) -> float:
            _, reward, _ = world.step(arm)
            return reward

        if chooses:
            settings["rng"] = np.random.default_rng(seed)
        if world.n_episodes:
            world.reset()
        return {"reported": getattr(code, name)(pull_arm, **settings)}

    def make_trial(script: list[Episode], runs: int = 1, **overrides: Any) -> Trial:
        settings = {
            "n_arms": 2,
            "n_steps": len(script[0]["rewards"]) if script else 0,
            **trial_settings,
            **overrides,
        }
        return Trial(script=script, n_actions=settings["n_arms"], settings=settings, runs=runs)

    training = Training(
        settings={
            "n_arms": len(ARM_MEANS),
            "n_steps": TRAINING_STEPS,
            **training_settings,
            "n_episodes": 1,
        },
        env=lambda code: GaussianBandit(),
        n_actions=len(ARM_MEANS),
        window=20,
        curve=_compute_running_mean_reward,
        axes=(Text("step", "步数"), Text("mean reward so far", "至今的平均奖励")),
        outputs=("reported",),
    )
    return Loop(
        name,
        call_loop,
        make_trial,
        chooses,
        training,
        independent_outputs=(),
        violation_hints=VIOLATION_HINTS,
    )


def make_replay_check(
    loop: Loop, weight: float, title: Text, *trials: Trial, after: Check | None = None
) -> Check:
    """Create a check that the solution could have pulled the same arms, with the same result."""
    outputs = ["actions", "reported"]
    return suite.replayed(loop, weight, *trials, outputs=outputs, title=title, after=after)


def _compute_running_mean_reward(run: Run) -> list[float]:
    rewards = run["episodes"][0]["rewards"]
    means: list[float] = (np.cumsum(rewards) / np.arange(1, len(rewards) + 1)).tolist()
    return means
