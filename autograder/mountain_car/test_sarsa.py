"""Checks of `semi_gradient_sarsa`: scripted episodes first, then full training runs."""

from types import ModuleType
from typing import Any

import numpy as np

from sarsalab.rl import (
    Case,
    Mistake,
    Student,
    Text,
    World,
    check,
    check_defaults,
    check_explores_at_truncation,
    check_exploring,
    check_seeds,
    check_ties,
    check_trials,
    declare_result_shape,
    declare_step_count,
    format_call,
    record_trial,
    suite,
)

from .car_interceptor import (
    FLAG,
    N_ACTIONS,
    NEAR_A,
    NEAR_FLAG,
    A,
    B,
    C,
    CarInterceptor,
    State,
    make_car_episode,
)
from .training import LOOP, make_trial

WARM_UP_EPISODES = 100
SHORTCUT_ACTIONS = [0, 2]
DETOUR_STATES = [[-1.0091, 0.0419], [0.1173, -0.0433], C]

SEVERAL_GENERATORS = Mistake(
    "several_generators",
    Text(
        "Your loop draws from more than one generator. Make one from `seed`, before the first "
        "episode, and use it for the resets and the choices alike.",
        "你的循环用到了不止一个生成器。应在第一个回合之前用 `seed` 创建一个生成器，"
        "重置和选择动作都使用它。",
    ),
)


test_updates = suite.replayed(
    LOOP,
    5,
    make_trial([make_car_episode(A, FLAG)], alpha=0.3, epsilon=1.0),
    make_trial([make_car_episode(A, A, A, FLAG)], alpha=0.3, epsilon=1.0, runs=16),
    make_trial(
        [make_car_episode(NEAR_FLAG, FLAG), make_car_episode(NEAR_FLAG, NEAR_FLAG, FLAG)],
        epsilon=1.0,
        runs=16,
    ),
    make_trial(
        [make_car_episode(A, FLAG), make_car_episode(A, NEAR_A, FLAG)],
        n_tilings=6,
        alpha=0.8,
        epsilon=1.0,
        runs=12,
    ),
    outputs=["sizes", "learnt", "total"],
    title=Text(
        "From zero weights, each step makes the SARSA update, with the action then really taken.",
        "从零权重开始，每一步都做 SARSA 更新，所用的下一动作正是随后真正执行的动作。",
    ),
)

test_choices = suite.choices(
    LOOP,
    2,
    make_trial([make_car_episode(A, B, A, A, FLAG)], runs=16),
    make_trial([make_car_episode(A, FLAG)] * 3, runs=10),
    title=Text(
        "Each action is chosen for the state reached, before the update, from the latest weights.",
        "每个动作都针对刚到达的状态、在更新之前、依据最新的权重来选择。",
    ),
)

test_max_steps = suite.truncation(
    LOOP,
    3,
    make_trial([make_car_episode(A, B, A)], max_steps=2, epsilon=1.0, runs=16),
    make_trial([make_car_episode(A, FLAG)] * 3 + [make_car_episode(A, A)], max_steps=1, runs=4),
    make_trial([make_car_episode(NEAR_FLAG, NEAR_FLAG, FLAG)], max_steps=2, epsilon=1.0, runs=12),
    outputs=["actions", "learnt"],
    title=Text(
        "An episode is cut at `max_steps`, and still bootstraps unless that step reaches the flag.",
        "回合在 `max_steps` 步时被截断；除非这一步恰好到达旗子，否则最后一次更新仍要自举。",
    ),
)


@check(2)
def test_step_counts(student: Student) -> None:
    """`steps` holds each episode's number of steps.

    `steps` 记录每个回合的步数。
    """
    trials = student.cases(
        make_trial([make_car_episode(A, B, FLAG), make_car_episode(A, FLAG)]),
        make_trial([make_car_episode(A, B, C), make_car_episode(A, FLAG)], max_steps=2),
    )
    check_trials(student, LOOP, trials, ["reported"])
    # The loop must have no smaller step limit of its own, and must respect a large `max_steps`.
    # CPython interns no integer above 1024, which exposes a comparison with `is`.
    record_trial(
        student, LOOP, make_trial([make_car_episode(*[A] * 1031)], n_tilings=1, max_steps=1030)
    )


@check(1, after=test_updates)
def test_generator(student: Student) -> None:
    """All randomness comes from one generator, made from `seed`.

    所有随机性都来自同一个由 `seed` 创建的生成器。
    """
    check_seeds(student, LOOP, make_trial([make_car_episode(A, B, FLAG)] * 40, epsilon=0.5))
    case: Case = {"n_episodes": 10, "epsilon": 0.5, "seed": 4}
    [usage] = student.observe(trace_generators, [case], _describe_case)
    # The intercepted resets draw nothing, so only action selection can advance their generator.
    is_advanced = usage["next_draw"] != np.random.default_rng(case["seed"]).random()
    if len(set(usage["ids"])) != 1 or not (is_advanced or usage["child_count"]):
        student.record_mistake(SEVERAL_GENERATORS)
        student.fail(_describe_case(case), SEVERAL_GENERATORS.hint)


@check(3, after=test_generator)
def test_exploration(student: Student) -> None:
    """It explores as often as `epsilon` says, and breaks ties uniformly.

    按 `epsilon` 的比例探索，并在并列最优的动作中等概率选择。
    """

    def sample_trained_actions(multiplier: int) -> list[list[int]]:
        case = {"n_episodes": WARM_UP_EPISODES + 400 * multiplier, "alpha": 1.0, "epsilon": 0.5}
        actions: list[list[int]] = student.observe(train_on_shortcut, [case], _describe_case)[0]
        return actions[WARM_UP_EPISODES:]

    def sample_untrained_actions(multiplier: int) -> list[list[int]]:
        case = {"runs": 80 * multiplier}
        actions: list[list[int]] = student.observe(
            sample_first_episodes, [case], lambda _: _describe_case({})
        )[0]
        return actions

    check_exploring(student, sample_trained_actions, 0.5, best=SHORTCUT_ACTIONS)
    check_ties(student, sample_untrained_actions)
    truncated_trial = make_trial([make_car_episode(A, A, A)], max_steps=2, epsilon=1.0, runs=60)
    check_explores_at_truncation(student, LOOP, truncated_trial)


@check(1, after=test_updates)
def test_defaults(student: Student) -> None:
    """The default values are those of the stub.

    参数的默认值与题目给出的一致。
    """
    check_defaults(student)


test_edge_cases = suite.replayed(
    LOOP,
    1,
    make_trial([make_car_episode(A, A, FLAG)], alpha=0.0, epsilon=1),
    make_trial([]),
    outputs=["sizes", "learnt", "total", "reported"],
    title=suite.EDGE_CASES_TITLE,
    after=test_updates,
)

test_learning_curve = suite.curve(
    LOOP,
    3,
    after=test_updates,
    title=Text(
        "On the hill, the episodes shorten as SARSA's do.",
        "在真实的山坡上，回合像 SARSA 应有的那样越来越短。",
    ),
)

test_reaches_flag = suite.policy(
    LOOP,
    3,
    after=test_learning_curve,
    title=Text(
        "The learnt greedy policy drives the car to the flag.", "学到的贪心策略能把小车开到旗子处。"
    ),
)


class ShortcutDynamics:
    """Dynamics in which `SHORTCUT_ACTIONS` reach the goal in two steps, and all others take longer.

    With alpha 1, SARSA soon learns the exact episode lengths, so its greedy actions are known.
    """

    def start(self) -> State:
        """Begin an episode on the shortcut."""
        self._step_count = 0
        self._next_states = [B, FLAG]
        return A

    def move(self, state: State, action: int) -> tuple[State, float, str]:
        """Advance one state. Any action but the shortcut's leads to the detour."""
        is_on_shortcut = self._step_count < 2 and self._next_states[0] in (B, FLAG)
        if is_on_shortcut and action != SHORTCUT_ACTIONS[self._step_count]:
            self._next_states = [*DETOUR_STATES[2 * self._step_count :], FLAG]
        self._step_count += 1
        next_state = self._next_states.pop(0)
        return next_state, -1.0, "" if self._next_states else "terminated"


@declare_step_count(lambda case: 2 * case["n_episodes"])
@declare_result_shape([[int]])
def train_on_shortcut(code: ModuleType, n_episodes: int, **options: Any) -> list[list[int]]:
    """Return the actions of each episode of one run in `ShortcutDynamics`."""
    world = World(ShortcutDynamics(), N_ACTIONS, n_episodes, max_steps=4 * n_episodes)
    _train_in_world(code, world, **options)
    return [episode["actions"] for episode in world.episodes]


@declare_step_count(lambda case: 2 * case["runs"])
@declare_result_shape([[int]])
def sample_first_episodes(code: ModuleType, runs: int) -> list[list[int]]:
    """Return the actions of many one-episode runs, in which all action values are tied at 0."""
    actions = []
    for seed in range(runs, 2 * runs):
        world = World.from_script([make_car_episode(A, B, FLAG)], N_ACTIONS)
        _train_in_world(code, world, seed=seed)
        actions += [episode["actions"] for episode in world.episodes]
    return actions


@declare_result_shape({"ids": [int], "child_count": int, "next_draw": float})
def trace_generators(code: ModuleType, n_episodes: int, **options: Any) -> Case:
    """Return the ids of the generators passed to the resets, and the final state of the first."""
    world = World.from_script([make_car_episode(A, B, FLAG)] * n_episodes, N_ACTIONS)
    generators = _train_in_world(code, world, **options).generators
    seed_sequence: Any = generators[0].bit_generator.seed_seq
    return {
        "ids": [id(rng) for rng in generators],
        "child_count": seed_sequence.n_children_spawned,
        "next_draw": generators[0].random(),
    }


def _train_in_world(code: ModuleType, world: World, **options: Any) -> CarInterceptor:
    interceptor = CarInterceptor(world)
    with interceptor.patch_physics(code):
        world.record(lambda: code.semi_gradient_sarsa(world.n_episodes, **options))
    return interceptor


def _describe_case(case: Case) -> Text:
    return format_call("semi_gradient_sarsa", case)
