"""Redirects `mountain_car_reset` and `mountain_car_step` to a check's `World`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

import numpy as np

from sarsalab.rl import TOLERANCE, Episode, World, episode, intercept_calls

type State = Sequence[float]

N_ACTIONS = 3
# States for scripts. A, B and C are too far apart to share a tile, and NEAR_A shares some tiles
# with A. Only FLAG, the goal, lies on the edge of a tile.
A = [-0.5317, 0.0013]
B = [-1.0091, -0.0433]
C = [0.1173, 0.0419]
NEAR_A = [-0.4621, 0.0059]
FLAG = [0.5, 0.0311]
NEAR_FLAG = [0.4873, 0.0297]

_SAMPLE_RNG = np.random.default_rng(0)


def make_car_episode(*states: State) -> Episode:
    """Create an episode that keeps the rules a loop may assume: reward -1, `done` at the goal."""
    end = "terminated" if states[-1][0] >= FLAG[0] else "truncated"
    return episode(states, [-1] * (len(states) - 1), end)


class CarInterceptor:
    """Implements the car's reset and step functions with a `World`.

    A loop may draw start states in advance, or draw one that it never uses. Such a state begins an
    episode only when the loop steps from it.

    Args:
        world: The world that records the episodes.
        sample_start: Returns those additional start states. The default repeats the first start
            state, so all episodes of a script must then start in the same state.

    Attributes:
        generators: The generator passed to each reset.
    """

    def __init__(self, world: World, sample_start: Callable[[], State] | None = None) -> None:
        self.generators: list[np.random.Generator] = []
        self._world = world
        self._sample_start = sample_start or self._get_first_start
        self._unused_starts: list[State] = []

    @contextmanager
    def patch_physics(self, code: ModuleType) -> Iterator[None]:
        """Redirect the module's two physics functions to `reset` and `step`."""
        with (
            intercept_calls(code, "mountain_car_reset", self.reset, sample=[_SAMPLE_RNG]),
            intercept_calls(code, "mountain_car_step", self.step, sample=[*A, 1]),
        ):
            yield

    def reset(self, rng: np.random.Generator) -> tuple[float, float]:
        """Return a start state, and begin an episode there if one is due."""
        self.generators.append(rng)
        world = self._world
        if world.is_over and len(world.episodes) < world.n_episodes:
            x, v = world.reset()
        else:
            x, v = self._sample_start()
            self._unused_starts.append((x, v))
        return x, v

    def step(self, x: float, v: float, action_index: int) -> tuple[float, float, float, bool]:
        """Take a step from the current state or from an unused start state."""
        world = self._world
        if world.is_over or not _is_same_state(world.state, x, v):
            self._start_from_unused_state(x, v)
        (x, v), reward, end = world.step(action_index)
        return x, v, reward, end == "terminated"

    def _get_first_start(self) -> State:
        episodes = self._world.episodes
        start: State = episodes[0]["states"][0] if episodes else A
        return start

    def _start_from_unused_state(self, x: float, v: float) -> None:
        world = self._world
        start = next((state for state in self._unused_starts if _is_same_state(state, x, v)), None)
        if start is None:
            if not world.is_over:
                world.raise_violation("wrong_state")
            return  # `World.step` reports a step outside an episode.
        self._unused_starts.remove(start)
        if world.is_over or world.episodes[-1]["actions"]:
            world.reset()
        world.state = start
        world.episodes[-1]["states"][0] = start


def _is_same_state(state: State, x: float, v: float) -> bool:
    return abs(x - state[0]) <= TOLERANCE and abs(v - state[1]) <= TOLERANCE
