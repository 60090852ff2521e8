"""Checks of `greedy_rollout`, in scripted episodes whose action values the case sets."""

from types import ModuleType

import numpy as np

from sarsalab.rl import (
    CHANGES_ARGUMENT,
    Case,
    Episode,
    Mistake,
    Student,
    Text,
    World,
    check,
    check_defaults,
    declare_result_shape,
    declare_step_count,
    format_contrast,
    format_value,
    get_violation_mistake,
    join_lines,
    list_actions,
    values_match,
)

from .car_interceptor import FLAG, N_ACTIONS, A, B, C, CarInterceptor, make_car_episode

STATES = [A, B, C]
DEFAULT_VALUES = [
    [-3.0, -2.0, -4.0],
    [-7.0, -9.0, -6.5],
    [-1.0, -1.5, -2.0],
]  # By state and action.

ROLLOUT_DESCRIPTION = Text(
    "greedy_rollout(w, TileCoder({n_tilings}, 6){options}) in a scripted episode, where the car "
    "visits x = {path}, with the action values {values}",
    "greedy_rollout(w, TileCoder({n_tilings}, 6){options})，在一个预设的回合中：小车依次经过 "
    "x = {path}，各处的动作价值为 {values}",
)
NOT_GREEDY = Mistake(
    "rollout_not_greedy",
    Text(
        "Your car does not always take the best action by the `w` and the `tile_coder` that it is "
        "given. A rollout never explores.",
        "你的小车并不总是执行由传入的 `w` 和 `tile_coder` 给出的最优动作。贪心试驾不做任何探索。",
    ),
)
OUTPUT_HEADINGS = {
    "values": Text("The value of each action taken:", "所执行的各个动作的价值："),
    "positions": Text("The returned positions:", "返回的位置："),
    "draw": Text(
        "The first number from the generator given to the reset:",
        "传给重置函数的生成器产生的第一个随机数：",
    ),
    "changes": Text("The changes to `w`:", "`w` 的改变量："),
}


@check(2.5)
def test_greedy_drive(student: Student) -> None:
    """It takes a best action at each step up to the flag, and returns every position.

    每一步都执行最优动作，直到到达旗子，并返回经过的每个位置。
    """
    tied_values = [[-2.0, -1.0, -1.0], [0.0, 0.0, 0.0], [5.0, 4.0, 5.0]]
    _check_rollouts(
        student,
        make_rollout_case([0, 1, 2], reaches_goal=True),
        make_rollout_case([2, 0, 1, 0], reaches_goal=True, values=tied_values, seed=5),
    )


@check(2)
def test_step_limit(student: Student) -> None:
    """It stops after `max_steps` steps: k steps give k + 1 positions.

    走满 `max_steps` 步就停下：k 步对应 k + 1 个位置。
    """
    _check_rollouts(
        student,
        make_rollout_case([0, 1, 2], reaches_goal=False, max_steps=2),
        make_rollout_case([1, 0], reaches_goal=True, max_steps=2),
    )


@check(1, after=test_greedy_drive)
def test_rollout_defaults(student: Student) -> None:
    """The default values are those of the stub.

    参数的默认值与题目给出的一致。
    """
    check_defaults(student)


@check(0.5, after=test_greedy_drive)
def test_edge_cases(student: Student) -> None:
    """Must handle a step limit of 0, and extreme values.

    必须能处理步数上限为 0 的情形，以及极端的数值。
    """
    extreme_values = [[-3e300, -2e300, -4e300], [0.0, 0.0, 2e-9], [0.0, 0.0, 0.0]]
    _check_rollouts(
        student,
        make_rollout_case([1], reaches_goal=False, max_steps=0),
        make_rollout_case([0, 1], reaches_goal=True, values=extreme_values, n_tilings=1),
    )


def make_rollout_case(
    route: list[int],
    reaches_goal: bool,
    values: list[list[float]] = DEFAULT_VALUES,
    n_tilings: int = 4,
    **options: int,
) -> Case:
    """Create a case of `record_rollout`.

    Args:
        route: The indices in `STATES` of the states that the car visits.
        reaches_goal: Whether the goal follows the route.
        values: The action values in each of `STATES`.
        n_tilings: The tile coder's number of tilings.
        **options: Keyword arguments of `greedy_rollout`.
    """
    return {
        "route": route,
        "reaches_goal": reaches_goal,
        "values": values,
        "n_tilings": n_tilings,
        "options": options,
    }


@declare_step_count(lambda case: len(case["route"]) - 1)
@declare_result_shape({"violation": str})
def record_rollout(
    code: ModuleType,
    route: list[int],
    reaches_goal: bool,
    values: list[list[float]],
    n_tilings: int,
    options: dict[str, int],
) -> Case:
    """Run `greedy_rollout`, and return any violation and the outputs in `OUTPUT_HEADINGS`."""
    coder = code.TileCoder(n_tilings, 6)
    w = np.zeros((N_ACTIONS, int(coder.n_features)))
    # Integers that sum to exactly 0 for each action, so that no single weight reveals the best one.
    noise = np.outer([3, -5, 1], np.arange(n_tilings) * 2 - n_tilings + 1)
    for state, row in zip(STATES, values, strict=True):
        w[:, list(coder.active_features(*state))] = noise + np.outer(row, np.eye(n_tilings)[0])
    original_w = w.copy()
    world = World.from_script([_make_route_episode(route, reaches_goal)], N_ACTIONS)
    reset_draws = []

    class DrawRecordingCar(CarInterceptor):
        def reset(self, rng: np.random.Generator) -> tuple[float, float]:
            reset_draws.append(rng.random())
            return super().reset(rng)

    outputs = {}

    def run_rollout() -> Case:
        outputs["positions"] = code.greedy_rollout(w, coder, **options)
        return outputs

    with DrawRecordingCar(world).patch_physics(code):
        violation = world.record(run_rollout)["violation"]
    if options.get("max_steps") == 0:  # `World` expects every episode to have a step.
        violation = {"no_steps": "", "out_of_steps": "steps_after_cut"}.get(violation, violation)
    steps = zip(route, list_actions(world.episodes), strict=False)
    return {
        "violation": violation,
        "values": [values[state_index][action] for state_index, action in steps],
        "positions": None if violation else outputs["positions"],
        "draw": reset_draws[-1:],
        "changes": (w - original_w)[w != original_w],
    }


def _make_route_episode(route: list[int], reaches_goal: bool) -> Episode:
    states = [STATES[index] for index in route]
    if reaches_goal:
        states.append(FLAG)
    return make_car_episode(*states)


def _describe_case(case: Case) -> Text:
    states = _make_route_episode(case["route"], case["reaches_goal"])["states"]
    return ROLLOUT_DESCRIPTION.format(
        n_tilings=case["n_tilings"],
        options="".join(f", {name}={value}" for name, value in case["options"].items()),
        path=format_value([x for x, _ in states]),
        values=format_value([case["values"][index] for index in case["route"][:4]]),
    )


def _check_rollouts(student: Student, *cases: Case) -> None:
    def explain_mismatch(case: Case, expected: Case, actual: Case) -> Text:
        if actual["violation"]:
            mistake = get_violation_mistake(actual["violation"])
            student.record_mistake(mistake)
            return mistake.hint
        if actual.get("changes"):
            student.record_mistake(CHANGES_ARGUMENT)
        output = next(
            name
            for name in OUTPUT_HEADINGS
            if not values_match(expected[name], actual.get(name, ""))
        )
        if output == "values":
            student.record_mistake(NOT_GREEDY)
        contrast = format_contrast(expected[output], actual.get(output))
        return join_lines(OUTPUT_HEADINGS[output], contrast)

    student.compare(
        record_rollout, student.cases(*cases), _describe_case, values_match, explain_mismatch
    )
