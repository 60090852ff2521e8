"""The declaration of a training loop, and the probes that run it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NotRequired, TypedDict

import gymnasium as gym

from sarsalab.engine.result import ResultFigure
from sarsalab.i18n import Language, Text
from sarsalab.rl.action_selection import ActionPlan, Choice
from sarsalab.rl.episodes import RUN_SHAPE, Episode, Run, count_steps, list_actions
from sarsalab.rl.formatting import format_call
from sarsalab.rl.legacy_gym import needs_legacy_api
from sarsalab.rl.recording_env import GymDynamics, ParameterSnapshots, World
from sarsalab.rl.update_trace import UpdateTrace, build_update_trace
from sarsalab.workers.probe import (
    PROBE_OWNERS,
    Case,
    declare_result_shape,
    declare_step_count,
    patch_attributes,
)
from sarsalab.workers.serialization import encode_json

MIN_TRAINING_STEPS = 100
MAX_PATHS = 2500
MAX_FORCED_PATHS = 30  # In a forced replay, only the actions selected at truncations are unknown.

# `call(code, world, seed, **settings)`, as described under `Loop`.
type LoopCall = Callable[..., dict[str, Any]]


class Trial(TypedDict):
    """A scripted environment, and the settings with which a loop runs in it.

    Attributes:
        script: The episodes that the environment follows, whatever the actions.
        n_actions: The number of actions.
        settings: The keyword arguments of `Loop.call`, except for the seed.
        runs: The number of runs. They use the seeds 0 to `runs - 1`.
    """

    script: list[Episode]
    n_actions: int
    settings: dict[str, Any]
    runs: int


class ExecutionPath(TypedDict):
    """The solution's run of a trial for one possible sequence of action selections.

    Attributes:
        actions: The actions taken, across all episodes.
        outcome: The outputs of `Loop.call`.
        violation: The violated environment rule, which only a known mistake has.
        probability: The probability of this sequence of selections.
        is_last_action_exploratory: Whether the last selected action was not greedy.
        update_trace: The values after each step, if they were requested.
    """

    actions: list[int]
    outcome: dict[str, Any]
    violation: str
    probability: float
    is_last_action_exploratory: bool
    update_trace: NotRequired[UpdateTrace]


class SeedComparison(TypedDict):
    """The result of `Loop.compare_seeds`.

    Attributes:
        actions: The actions of three runs, with the seeds 0, 1 and 0.
        first_outcome: The first run's outputs as JSON, before and after another run.
    """

    actions: list[list[int]]
    first_outcome: tuple[str, str]


def trials(n_actions: int | str = 0, **defaults: Any) -> Callable[..., Trial]:
    """Create a trial factory for `Loop.trial`.

    Args:
        n_actions: The number of actions, or the name of a setting that has one row per action. By
            default, it is the number of columns of the setting `Q`.
        **defaults: The settings of every trial that does not override them.

    Returns:
        A function `trial(script, runs=1, **overrides)` that returns a `Trial`.
    """

    def make_trial(script: list[Episode], runs: int = 1, **overrides: Any) -> Trial:
        settings = defaults | overrides
        action_count = len(settings[n_actions]) if isinstance(n_actions, str) else n_actions
        action_count = action_count or len(settings["Q"][0])
        return Trial(script=script, n_actions=action_count, settings=settings, runs=runs)

    return make_trial


def list_trial_cases(trial: Trial) -> list[Case]:
    """Return one case of `Loop.record_run` for each of the trial's seeds."""
    return [
        {
            "n_actions": trial["n_actions"],
            "script": trial["script"],
            "settings": trial["settings"] | {"seed": seed},
        }
        for seed in range(trial["runs"])
    ]


@dataclass(frozen=True, kw_only=True)
class Training:
    """A full training run, for `suite.curve` and `suite.policy`.

    A build calibrates the thresholds of those checks on the solution.

    Attributes:
        settings: The keyword arguments of `Loop.call`, except for the seed, and "n_episodes".
        n_actions: The number of actions.
        window: The number of final points of the curve whose mean must meet the threshold.
        env: `env(code)` creates the environment. It may use the assignment's given code.
        max_steps: The total number of steps after which a run is abandoned.
        counts_steps: Whether to plot episode lengths instead of returns, so that lower is better.
            Every reward must then be -1.
        smoothing: The number of most recent episodes averaged into each point of the curve.
        curve: `curve(run)` computes a custom curve, in which higher is better.
        axes: The x and y labels of a custom curve.
        arrives: `arrives(run)` returns whether the learned greedy policy succeeds. It runs outside
            the worker.
        plot: `plot(run, language)` returns a figure of the learned policy.
        outputs: The outputs that the replay of the run compares.
        record: `record(code, settings)` makes the run, instead of `Loop.call` in `env`.
        extras: The shape (see `matches_shape`) of the "extras" that `record` adds to the run.
        replay: Replaces `Loop.call` in the replay of such a run, and also receives `extras`.
    """

    settings: dict[str, Any]
    n_actions: int
    window: int
    env: Callable[[ModuleType], gym.Env[Any, Any]] | None = None
    max_steps: int = 100_000
    counts_steps: bool = False
    smoothing: int = 1
    curve: Callable[[Run], list[float]] | None = None
    axes: tuple[Text, Text] | None = None
    arrives: Callable[[Run], bool] | None = None
    plot: Callable[[Run, Language], ResultFigure] | None = None
    outputs: tuple[str, ...] = ("learnt",)
    record: Callable[[ModuleType, Case], Run] | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    replay: LoopCall | None = None


def _map_integer_states_to_rows(episodes: Sequence[Episode]) -> dict[str, int]:
    states = (state for episode in episodes for state in episode["states"])
    return {str(state): state for state in states if isinstance(state, int)}


def _count_scripted_steps(case: Case) -> int:
    run_count: int = case.get("runs", 1)
    return count_steps(case["script"]) * run_count


@dataclass(frozen=True, eq=False)
class Loop:
    """The declaration of a training-loop exercise, from which `suite` creates checks.

    The methods whose first parameter is `code` are probes. Checks use them through `suite` and
    functions such as `check_trials`.

    Attributes:
        name: The exercise's name.
        call: `call(code, world, seed, **settings)` runs the loop in a `World` and returns its
            outputs by name. "learnt" has one row of values per state, and "reported" is the loop's
            return value. "returned" may hold the returned objects themselves; it is used only to
            detect that a later call overwrites them. Other names are free.
        trial: The trial factory, usually from `trials`.
        chooses: The solution's action selector, or None if the loop is deterministic.
        training: The full training run, if a check needs one.
        labels: The heading that feedback gives each output, by name.
        rows: `rows(episodes)` maps `str(state)` to its row in "learnt". By default, an integer
            state is its own row index.
        independent_outputs: The outputs that do not depend on the learned values.
        update_delay: `update_delay(settings)` is the number of steps by which the solution delays
            the update of a step.
        has_traces: Whether feedback should infer eligibility traces from the weights.
        tables: The settings with one row per state that the loop receives as functions.
        violation_hints: Replacements for the hints of environment violations, by mistake name.
    """

    name: str
    call: LoopCall
    trial: Callable[..., Trial]
    chooses: Choice | None
    training: Training | None = None
    labels: Mapping[str, Text] = field(default_factory=dict)
    rows: Callable[[Sequence[Episode]], dict[str, int]] = _map_integer_states_to_rows
    independent_outputs: tuple[str, ...] = ("reported",)
    update_delay: Callable[[Case], int] = lambda settings: 0
    has_traces: bool = False
    tables: Sequence[str] = ()
    violation_hints: Mapping[str, Text] = field(default_factory=dict)

    def __post_init__(self) -> None:
        PROBE_OWNERS[self.name] = self

    def describe_case(self, case: Mapping[str, Any]) -> Text:
        """Format the call of the loop with the settings of a case or trial."""
        return format_call(self.name, case["settings"], self.tables)

    @declare_step_count(_count_scripted_steps)
    @declare_result_shape(RUN_SHAPE)
    def record_run(
        self, code: ModuleType, n_actions: int, script: list[Episode], settings: Case
    ) -> Run:
        """Run the loop once in a scripted world."""
        return _run_loop(self.call, code, World.from_script(script, n_actions), settings)

    @declare_result_shape(dict)
    def trace_updates(
        self, code: ModuleType, n_actions: int, script: list[Episode], settings: Case
    ) -> UpdateTrace:
        """Run the loop once and snapshot its values at every step, for feedback only."""
        world = World.from_script(script, n_actions)
        world.snapshots = ParameterSnapshots()
        _run_loop(self.call, code, world, settings)
        return build_update_trace(world, self.has_traces)

    @declare_step_count(_count_scripted_steps)
    @declare_result_shape([[int]])
    def sample_action_sequences(
        self, code: ModuleType, n_actions: int, script: list[Episode], settings: Case, runs: int
    ) -> list[list[int]]:
        """Return the actions of `runs` runs. A much larger sample uses different seeds."""
        sequences = []
        for seed in range(runs, 2 * runs):
            run = self.record_run(code, n_actions, script, settings | {"seed": seed})
            sequences.append(list_actions(run["episodes"]))
        return sequences

    @declare_step_count(_count_scripted_steps)
    @declare_result_shape({"actions": ([int], [int], [int]), "first_outcome": (str, str)})
    def compare_seeds(
        self, code: ModuleType, n_actions: int, script: list[Episode], settings: Case
    ) -> SeedComparison:
        """Run the loop with equal and different seeds."""

        def run_with_seed(seed: int, episodes: list[Episode]) -> Run:
            world = World.from_script(episodes, n_actions)
            return _run_loop(self.call, code, world, settings | {"seed": seed}, keep_returned=True)

        first_run = run_with_seed(0, script)
        outcome_before = encode_json(first_run["outcome"])
        run_with_seed(3, script[:1])
        outcome_after = encode_json(first_run["outcome"])
        runs = [first_run, run_with_seed(1, script), run_with_seed(0, script)]
        return SeedComparison(
            actions=[list_actions(run["episodes"]) for run in runs],
            first_outcome=(outcome_before, outcome_after),
        )

    @declare_result_shape(bool)
    def needs_legacy_gym(self, code: ModuleType, **case: Any) -> bool:
        """Return whether the loop runs only with the legacy Gym API, for feedback only."""
        return needs_legacy_api(lambda: not self.record_run(code, **case)["violation"])

    @declare_step_count(lambda case: MIN_TRAINING_STEPS)
    @declare_result_shape(RUN_SHAPE)
    def train(self, code: ModuleType, settings: Case) -> Run:
        """Make the full training run that `training` declares. `settings` includes the seed."""
        training = self.training
        assert training
        if training.record:
            return training.record(code, settings)
        assert training.env, f"The Training of {self.name} needs either `env` or `record`."
        env = training.env(code)
        env.reset(seed=settings["seed"])
        world = World(
            GymDynamics(env), training.n_actions, settings["n_episodes"], training.max_steps
        )
        return _run_loop(self.call, code, world, settings)

    def enumerate_paths(
        self,
        code: ModuleType,
        n_actions: int,
        script: list[Episode],
        settings: Case,
        is_forced: bool = False,
        is_traced: bool = False,
        max_paths: int = 0,
    ) -> list[ExecutionPath]:
        """Run the solution once for every sequence of actions that it can select.

        Args:
            code: The solution, possibly with known mistakes applied.
            n_actions: The number of actions.
            script: The episodes that the environment follows.
            settings: The keyword arguments of `call`.
            is_forced: Whether `script` holds a student's actions, which the solution must take
                wherever it can.
            is_traced: Whether to add an update trace to each path.
            max_paths: If positive, the number of paths above which none are returned.

        Returns:
            The paths, up to `MAX_PATHS` or `MAX_FORCED_PATHS` of them.
        """
        path_limit = MAX_FORCED_PATHS if is_forced else MAX_PATHS
        recorded_episodes = script if is_forced else []
        paths: list[ExecutionPath] = []
        pending_plans: list[ActionPlan] = [{}]
        while pending_plans and len(paths) < path_limit:
            world = World.from_script(script, n_actions)
            if is_traced:
                world.snapshots = ParameterSnapshots()
            path, alternative_plans = self._run_path(
                code, world, settings, pending_plans.pop(), recorded_episodes
            )
            if is_traced:
                path["update_trace"] = build_update_trace(world, self.has_traces)
            paths.append(path)
            pending_plans += alternative_plans
            if max_paths and len(paths) + len(pending_plans) > max_paths:
                return []
        return paths

    def _run_path(
        self,
        code: ModuleType,
        world: World,
        settings: Case,
        plan: ActionPlan,
        recorded_episodes: Sequence[Episode],
    ) -> tuple[ExecutionPath, list[ActionPlan]]:
        """Return the path that follows `plan`, and the plans of the paths that branch from it."""
        # A release lacks this module. It never runs the solution, so it never gets here.
        from sarsalab.rl.forced_selection import ForcedActionSelector

        call = self.call
        if self.training and self.training.replay and "extras" in settings:
            call = self.training.replay
        selector = None
        patches = {}
        if self.chooses:
            selector = ForcedActionSelector(self.chooses, world, plan, recorded_episodes)
            patches[self.chooses.function] = selector
        with patch_attributes(code, **patches):
            run = _run_loop(call, code, world, settings)
        path = ExecutionPath(
            actions=list_actions(run["episodes"]),
            outcome=run["outcome"],
            violation=run["violation"],
            probability=selector.path_probability if selector else 1.0,
            is_last_action_exploratory=selector.is_last_action_exploratory if selector else False,
        )
        return path, selector.alternative_plans if selector else []


def _run_loop(
    call: LoopCall, code: ModuleType, world: World, settings: Case, keep_returned: bool = False
) -> Run:
    """Run `call` in `world`, and drop its output "returned" unless `keep_returned` is set."""
    call_settings = {name: value for name, value in settings.items() if name != "n_episodes"}
    run = world.record(lambda: call(code, world, **call_settings))
    if not keep_returned:
        run["outcome"].pop("returned", None)
    return run
