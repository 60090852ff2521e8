"""An environment that records a training loop's steps and enforces the environment protocol."""

import copy
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Protocol, Self

import gymnasium as gym

from sarsalab.rl.episodes import Episode, Run, count_steps
from sarsalab.rl.violations import ProtocolViolation
from sarsalab.workers.probe import Progress

# `read_value(parameters, state, action)` returns the value of a state-action pair.
type ValueReader = Callable[[Any, Any, int], Any]


class Dynamics(Protocol):
    """The transition function behind a `World`."""

    def start(self) -> Any:
        """Begin an episode and return its initial state."""

    def move(self, state: Any, action: int) -> tuple[Any, float, str]:
        """Return the next state, the reward and the episode's `end`, which is "" until it ends."""


class ScriptedDynamics:
    """Dynamics that follow given episodes and ignore the actions."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._remaining_episodes = iter(episodes)

    def start(self) -> Any:
        """Advance to the next scripted episode and return its initial state."""
        self._episode = next(self._remaining_episodes)
        self._step_count = 0
        return self._episode["states"][0]

    def move(self, state: Any, action: int) -> tuple[Any, float, str]:
        """Return the next scripted state, reward and end."""
        episode = self._episode
        reward = episode["rewards"][self._step_count]
        self._step_count += 1
        end = episode["end"] if self._step_count == len(episode["rewards"]) else ""
        return episode["states"][self._step_count], reward, end


class GymDynamics:
    """Dynamics that delegate to a Gymnasium environment."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env = env

    def start(self) -> Any:
        """Reset the environment and return its observation."""
        return self._env.reset()[0]

    def move(self, state: Any, action: int) -> tuple[Any, float, str]:
        """Step the environment. Termination takes precedence over truncation."""
        next_state, reward, terminated, truncated, _ = self._env.step(action)
        if terminated:
            return next_state, float(reward), "terminated"
        return next_state, float(reward), "truncated" if truncated else ""


class ParameterSnapshots:
    """Copies of a loop's learned parameters, one from before each step."""

    def __init__(self) -> None:
        self.get_parameters: Callable[[], Any] = lambda: None
        self.read_value: ValueReader = lambda table, state, action: table[state][action]
        self.history: list[Any] = []

    def take_snapshot(self) -> None:
        """Append a copy of the current parameters to `history`."""
        self.history.append(copy.deepcopy(self.get_parameters()))


class World:
    """The environment in which a check runs a training loop.

    It records every reset and step, and stops a loop that violates the environment protocol.

    Args:
        dynamics: An object with the methods `start()`, which returns an initial state, and
            `move(state, action)`, which returns the next state, the reward and the `Episode` end.
        n_actions: The number of actions.
        n_episodes: The number of episodes that the loop must run.
        max_steps: The limit on steps over all episodes. Exceeding it is the violation
            "out_of_steps".

    Attributes:
        episodes: The episodes recorded so far, including one that is in progress.
        state: The current state.
        is_over: Whether no episode is in progress.
        violation: The name of the first rule that the loop violated, or "".
        snapshots: The parameter history, if this run is made for an update trace.
    """

    def __init__(self, dynamics: Dynamics, n_actions: int, n_episodes: int, max_steps: int) -> None:
        self.n_actions = n_actions
        self.n_episodes = n_episodes
        self.episodes: list[Episode] = []
        self.state: Any = None
        self.is_over = True
        self.violation = ""
        self.snapshots: ParameterSnapshots | None = None
        self._dynamics = dynamics
        self._remaining_steps = max_steps
        self._extra_reset_count = 0
        self._is_reset_after_last_episode = False

    @classmethod
    def from_script(cls, script: Sequence[Episode], n_actions: int) -> Self:
        """Create a world that follows the episodes in `script`, whatever the actions."""
        return cls(ScriptedDynamics(script), n_actions, len(script), count_steps(script))

    def env(self, states: int | gym.Space[Any]) -> "WorldEnv":
        """Wrap this world in the Gymnasium interface.

        Args:
            states: The observation space, or the number of states of a discrete space.

        Returns:
            An environment whose `reset` and `step` call those of this world.
        """
        return WorldEnv(self, gym.spaces.Discrete(states) if isinstance(states, int) else states)

    def show(
        self, get_parameters: Callable[[], Any], read_value: ValueReader | None = None
    ) -> None:
        """Register the loop's parameters, so that feedback can show the first incorrect update.

        Args:
            get_parameters: Returns the array that the loop is updating.
            read_value: `read_value(parameters, state, action)` returns the value of a state-action
                pair. The default is `parameters[state][action]`.
        """
        if self.snapshots:
            self.snapshots.get_parameters = get_parameters
            if read_value:
                self.snapshots.read_value = read_value

    def reset(self) -> Any:
        """Begin the next episode and return its initial state."""
        if self._has_unfinished_episode():
            self.raise_violation("leaves_early")
        if not self.is_over or len(self.episodes) == self.n_episodes:
            # A redundant reset is harmless unless a step follows the last episode, so the run
            # continues. The limit stops a loop that resets forever.
            self._extra_reset_count += 1
            self._is_reset_after_last_episode = self.is_over
            if self._extra_reset_count > self.n_episodes + 2:
                self.raise_violation("extra_reset")
            return self.episodes[-1]["states"][0]
        self.state = self._dynamics.start()
        self.is_over = False
        self.episodes.append({"states": [self.state], "actions": [], "rewards": [], "end": ""})
        return self.state

    def step(self, action: Any) -> tuple[Any, float, str]:
        """Take and record one step.

        Args:
            action: An integer in `range(n_actions)`. Any other value is a violation.

        Returns:
            The next state, the reward, and the `Episode` end, which is "" until the episode ends.
        """
        if self.is_over:
            self.raise_violation(self._classify_step_outside_episode())
        try:
            action = operator.index(action)
        except TypeError:
            self.raise_violation("not_an_action")
        if not 0 <= action < self.n_actions:
            self.raise_violation("not_an_action")
        if not self._remaining_steps:
            self.raise_violation("out_of_steps")
        self._remaining_steps -= 1
        if self.snapshots:
            self.snapshots.take_snapshot()
        Progress.steps += 1
        self.state, reward, end = self._dynamics.move(self.state, action)
        episode = self.episodes[-1]
        episode["states"].append(self.state)
        episode["actions"].append(action)
        episode["rewards"].append(reward)
        if end:
            episode["end"] = end
            self.is_over = True
        return self.state, reward, end

    def raise_violation(self, violation: str) -> NoReturn:
        """Record a violation of the environment protocol and stop the loop.

        Args:
            violation: The name of the rule, such as "wrong_state". Only the first is recorded.

        Raises:
            ProtocolViolation: Always. `record` catches it.
        """
        self.violation = self.violation or violation
        raise ProtocolViolation

    def record(self, run_loop: Callable[[], dict[str, Any]]) -> Run:
        """Run a training loop and verify that it completes every episode.

        Args:
            run_loop: Runs the loop in this world and returns its outputs by name.

        Returns:
            The outputs, the recorded episodes and any violation.
        """
        try:
            outcome = run_loop()
            # A loop that skips its only episode may just be off by one, which is diagnosed below.
            is_step_expected = bool(self.episodes) or self.n_episodes > 1
            if is_step_expected and not count_steps(self.episodes):
                self.raise_violation("no_steps")
            if self._has_unfinished_episode():
                self.raise_violation("leaves_early")
            if len(self.episodes) < self.n_episodes:
                self.raise_violation("too_few_episodes")
        except ProtocolViolation:
            outcome = {}
        return Run(
            outcome=outcome,
            episodes=self.episodes,
            violation=self.violation,
            extra_reset_count=self._extra_reset_count,
            extras={},
        )

    def run_policy(self, policy: Callable[[Any], int]) -> Episode:
        """Run one episode under a fixed policy.

        Args:
            policy: Maps a state to an action.

        Returns:
            The episode. Its "end" is empty if `max_steps` was reached first.
        """
        self.reset()
        while self._remaining_steps and not self.is_over:
            self.step(policy(self.state))
        return self.episodes[-1]

    def _has_unfinished_episode(self) -> bool:
        return not self.is_over and bool(self.episodes[-1]["actions"])

    def _classify_step_outside_episode(self) -> str:
        if not self.episodes:
            return "no_reset"
        if self._is_reset_after_last_episode:
            return "extra_reset"
        return "steps_after_cut" if self.episodes[-1]["end"] == "truncated" else "steps_after_end"


class WorldEnv(gym.Env[Any, Any]):
    """Adapts a `World` to the Gymnasium interface."""

    def __init__(self, world: World, observation_space: gym.Space[Any]) -> None:
        self._world = world
        self.observation_space = observation_space
        self.action_space = gym.spaces.Discrete(world.n_actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin the next episode. `seed` and `options` are ignored."""
        return self._world.reset(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step and return Gymnasium's five values."""
        state, reward, end = self._world.step(action)
        return state, reward, end in ("terminated", "both"), end in ("truncated", "both"), {}
