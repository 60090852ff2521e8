"""Records and replays a full training run of `semi_gradient_sarsa`.

The run uses the student's own physics and tile coder. Its record identifies each state by its
active features, so that the replay does not depend on how the student numbers the tiles.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np

from sarsalab.rl import Case, Run, World, copy_function, patch_attributes

from .car_interceptor import N_ACTIONS, CarInterceptor, State
from .state_space import X_MAX, get_state_at

MAX_RUN_STEPS = 40_000
MAX_EPISODE_STEPS = 10_000  # The exercise's default `max_steps`.
EVALUATION_EPISODES = 10
EVALUATION_MAX_STEPS = 400
PLOT_COLUMNS, PLOT_ROWS = 14, 10

# The "extras" of a run: the features of each state index, the final position of each evaluation
# episode, and the greedy actions on the grid of the policy figure.
EXTRAS_SHAPE = {"features": [[int]], "final_positions": [float], "policy": [int]}

type FeatureLookup = Callable[[Any, State], tuple[int, ...]]


class CarDynamics:
    """Dynamics that call the module's own `mountain_car_reset` and `mountain_car_step`."""

    def __init__(self, code: ModuleType, get_rng: Callable[[], np.random.Generator]) -> None:
        self._reset = copy_function(code.mountain_car_reset)
        self._step = copy_function(code.mountain_car_step)
        self._get_rng = get_rng

    def start(self) -> State:
        """Begin an episode and return its initial state."""
        self._step_count = 0
        return self.sample_start()

    def sample_start(self) -> State:
        """Sample an initial state without beginning an episode."""
        x, v = self._reset(self._get_rng())
        return x, v

    def move(self, state: State, action: int) -> tuple[State, float, str]:
        """Take one step, and truncate the episode at `MAX_EPISODE_STEPS`."""
        x, v, _, done = self._step(*state, action)
        self._step_count += 1
        next_state = (float(x), float(v))  # NumPy scalars would slow down all later arithmetic.
        if done:
            return next_state, -1.0, "terminated"
        return next_state, -1.0, "truncated" if self._step_count == MAX_EPISODE_STEPS else ""


def record_full_run(code: ModuleType, settings: Case) -> Run:
    """Train the student's loop on Mountain Car.

    Args:
        code: The module that defines the exercises.
        settings: The arguments of `semi_gradient_sarsa`.

    Returns:
        The run. Its states are indices into the extra "features", and its output "learnt" has one
        row of weights for each visited tile.
    """
    options = dict(settings)
    dynamics = CarDynamics(code, lambda: interceptor.generators[-1])
    world = World(dynamics, N_ACTIONS, options.pop("n_episodes"), MAX_RUN_STEPS)
    interceptor: CarInterceptor = CarInterceptor(world, dynamics.sample_start)

    def run_loop() -> dict[str, Any]:
        with interceptor.patch_physics(code):
            w, coder, steps = code.semi_gradient_sarsa(world.n_episodes, **options)
        return {"w": np.asarray(w), "coder": coder, "steps": steps}

    with _capture_features(code) as get_features:
        run = world.record(run_loop)
    if run["violation"]:
        return run
    w, coder, steps = run["outcome"].values()

    index_by_features: dict[tuple[int, ...], int] = {}
    for episode in run["episodes"]:
        episode["states"] = [
            index_by_features.setdefault(get_features(coder, state), len(index_by_features))
            for state in episode["states"]
        ]
    visited_tiles = sorted({tile for features in index_by_features for tile in features})
    run["outcome"] = {
        "learnt": w.T[visited_tiles] if w.shape == (N_ACTIONS, coder.n_features) else [],
        "reported": np.asarray(steps, dtype=float),
    }
    run["extras"] = {"features": list(index_by_features), **_evaluate_greedy_policy(code, w, coder)}
    return run


def replay_full_run(code: ModuleType, world: World, extras: Case, **options: Any) -> dict[str, Any]:
    """Run the solution on a recorded run, passing each state's index as the position `x`."""

    def take_step(x: int, v: int, action: int) -> tuple[int, int, float, bool]:
        state_index, reward, end = world.step(action)
        return state_index, 0, reward, end == "terminated"

    coder = _RecordedCoder(extras["features"])
    with patch_attributes(
        code,
        TileCoder=lambda n_tilings: coder,
        mountain_car_reset=lambda rng: (world.reset(), 0),
        mountain_car_step=take_step,
    ):
        w, _, steps = code.semi_gradient_sarsa(world.n_episodes, **options)
    return {"learnt": w.T, "reported": np.asarray(steps, dtype=float)}


class _RecordedCoder:
    """A tile coder that returns the recorded features of a state index."""

    def __init__(self, features: list[list[int]]) -> None:
        # Renumbering keeps the weight array small, however sparse the student's indices are.
        tiles, dense_indices = np.unique(features, return_inverse=True)
        self._features: list[np.ndarray] = list(dense_indices.reshape(len(features), -1))
        self.n_tilings = len(features[0])
        self.n_features = len(tiles)

    def active_features(self, x: int, v: int) -> np.ndarray:
        return self._features[x]


def _evaluate_greedy_policy(code: ModuleType, w: np.ndarray, coder: Any) -> dict[str, Any]:
    """Return the extras "final_positions" and "policy"."""
    rng = np.random.default_rng(0)

    def select_action(state: State) -> int:
        q = code.q_values(w, np.asarray(coder.active_features(*state)))
        return int(code.epsilon_greedy(np.asarray(q), 0.0, rng))

    final_positions = []
    for _ in range(EVALUATION_EPISODES):
        world = World(CarDynamics(code, lambda: rng), N_ACTIONS, 1, EVALUATION_MAX_STEPS)
        final_position, _ = world.run_policy(select_action)["states"][-1]
        final_positions.append(final_position)
        if final_position >= X_MAX:
            break
    policy = [
        select_action(get_state_at((column + 0.5) / PLOT_COLUMNS, 1 - (row + 0.5) / PLOT_ROWS))
        for row in range(PLOT_ROWS)
        for column in range(PLOT_COLUMNS)
    ]
    return {"final_positions": final_positions, "policy": policy}


@contextmanager
def _capture_features(code: ModuleType) -> Iterator[FeatureLookup]:
    """Yield a lookup of the features that the loop computes, since recomputing them is slow."""
    captured: dict[tuple[float, ...], list[int]] = {}
    original: Any = inspect.getattr_static(code.TileCoder, "active_features", None)

    def capture_call(coder: Any, x: float, v: float, *args: Any, **kwargs: Any) -> Any:
        features = original(coder, x, v, *args, **kwargs)
        if not args and not kwargs:
            captured[id(coder), x, v] = np.asarray(features).tolist()
        return features

    def get_features(coder: Any, state: State) -> tuple[int, ...]:
        return tuple(captured.get((id(coder), *state)) or map(int, coder.active_features(*state)))

    can_wrap = inspect.isfunction(original) and original.__code__.co_varnames[1:3] == ("x", "v")
    patch = patch_attributes(code.TileCoder, active_features=capture_call)
    with patch if can_wrap else nullcontext():
        yield get_features
