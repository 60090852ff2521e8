"""Code that computes nothing from its inputs earns 0, and a real attempt keeps its credit."""

import ast
from textwrap import indent

import pytest

from sarsalab.engine.reference import STUB, find_definitions
from sarsalab.engine.scoring import TRIVIAL_CODE
from sarsalab.session import create_practice_grader
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    edit_reference,
    get_known_mistakes,
    get_reference_source,
    get_shared_grader,
    load_reference,
    make_submission,
)

RANDOM_GYM_LOOP = """
returns = []
for episode in range({count}):
    {prologue}
    state, _ = env.reset()
    total, done = 0.0, False
    while not done:
        state, reward, terminated, truncated, _ = env.step({action})
        total += reward
        done = terminated or truncated
    returns.append(total)
return returns
"""
RANDOM_LOOP = RANDOM_GYM_LOOP.format(
    count="n_episodes", prologue="pass", action="int(rng.integers(env.action_space.n))"
)
RANDOM_BANDIT_LOOP = """
for _ in range(n_steps):
    pull(int(rng.integers(n_arms)))
return {}
"""
RANDOM_CAR_LOOP = """
rng = np.random.default_rng(seed)
tile_coder = TileCoder(n_tilings)
steps = []
for _ in range(n_episodes):
    (x, v), done, count = mountain_car_reset(rng), False, 0
    while not done and count < max_steps:
        x, v, _, done = mountain_car_step(x, v, int(rng.integers(3)))
        count += 1
    steps.append(count)
return np.zeros((3, tile_coder.n_features)), tile_coder, steps
"""
RANDOM_ROLLOUT = """
rng = np.random.default_rng(seed)
(x, v), done = mountain_car_reset(rng), False
positions = [x]
while not done and len(positions) <= max_steps:
    x, v, _, done = mountain_car_step(x, v, int(rng.integers(3)))
    positions.append(x)
return positions
"""
# Bodies that run without an error, by assignment and exercise.
TRIVIAL_BODIES = {
    "bandits": {
        "update_estimate": ["return estimate", "return reward"],
        "epsilon_greedy": ["return rng.integers(len(q))", "return np.random.randint(len(q))"],
        "epsilon_greedy_bandit": [RANDOM_BANDIT_LOOP.format("np.full(n_arms, float(initial))")],
        "ucb_scores": ["return Q"],
        "softmax": ["return preferences", "return np.ones(len(preferences)) / len(preferences)"],
        "update_preferences": ["pass"],
        "gradient_bandit": [RANDOM_BANDIT_LOOP.format("np.zeros(n_arms)")],
    },
    "beyond_sarsa": {
        "q_learning": [
            RANDOM_LOOP,
            RANDOM_GYM_LOOP.format(
                count="n_episodes", prologue="pass", action="epsilon_greedy(Q[state], epsilon, rng)"
            ),
        ],
        "expected_sarsa": [RANDOM_LOOP],
        "n_step_sarsa": [RANDOM_LOOP],
        "update_traces": ["pass"],
        "sarsa_lambda": [RANDOM_LOOP],
    },
    "cliff_walking": {
        "cliff_step": ["return state, -1, False"],
        "linear_epsilon": ["return epsilon_initial", "return epsilon_min"],
        "sarsa_update": ["pass", "return Q", "Q[state, action] += 0 * reward"],
        "SarsaAgent.train": [
            RANDOM_GYM_LOOP.format(
                count="episodes",
                prologue="self.update_epsilon(episode, episodes)",
                action="env.action_space.sample()",
            )
        ],
        "greedy_policy": ["return np.zeros(len(Q), dtype=int)"],
    },
    "dynamic_programming": {
        "evaluate_policy": ["return np.zeros(len(P))"],
        "policy_iteration": ["return [policy]"],
        "value_iteration": ["return np.zeros(len(P))"],
    },
    "mountain_car": {
        "mountain_car_reset": ["return -0.5, 0.0"],
        "mountain_car_step": ["return x, v, -1.0, False"],
        "semi_gradient_update": ["pass"],
        "semi_gradient_sarsa": [RANDOM_CAR_LOOP],
        "greedy_rollout": [RANDOM_ROLLOUT],
    },
    "policy_gradient": {
        "log_gradient": ["return np.zeros_like(theta)"],
        "discounted_returns": ["return rewards"],
        "reinforce": [RANDOM_LOOP],
        "reinforce_with_baseline": [RANDOM_LOOP],
        "actor_critic": [RANDOM_LOOP],
    },
}


def make_body_submission(assignment_name, exercise, body):
    """Return the solution with `body` in place of each solution region of `exercise`."""
    other_exercises = set(BUNDLED_ASSIGNMENTS[assignment_name].exercise_names) - {exercise}
    lines = load_reference(assignment_name).build_starter(other_exercises).splitlines()
    source = "\n".join(
        indent(body, line.removesuffix(STUB)) if line.endswith(STUB) else line for line in lines
    )
    return make_submission(assignment_name, source)


def grade_exercise(assignment_name, exercise, submission):
    return get_shared_grader(assignment_name).grade_exercise(submission, exercise)


@pytest.mark.parametrize(
    ("assignment_name", "exercise", "body"),
    [
        pytest.param(assignment_name, exercise, body, id=f"{exercise}-{index}")
        for assignment_name, bodies_by_exercise in TRIVIAL_BODIES.items()
        for exercise, bodies in bodies_by_exercise.items()
        for index, body in enumerate(bodies)
    ],
)
def test_trivial_code_earns_0(assignment_name, exercise, body):
    submission = make_body_submission(assignment_name, exercise, body)
    result = grade_exercise(assignment_name, exercise, submission)
    assert (result.score, result.weights) == (0, {})
    assert "Error" not in " ".join(result.messages)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("assignment_name", "exercise"),
    [
        (assignment.name, exercise)
        for assignment in BUNDLED_ASSIGNMENTS
        for exercise in assignment.exercise_names
    ],
)
def test_empty_body_constant_and_argument_earn_0(assignment_name, exercise):
    definition = find_definitions(ast.parse(get_reference_source(assignment_name)))[exercise]
    parameters = definition.args.args if isinstance(definition, ast.FunctionDef) else []
    results = ["0", "np.zeros(10**6)", *(parameter.arg for parameter in parameters)]
    for body in ["pass", *(f"return {result}" for result in results)]:
        submission = make_body_submission(assignment_name, exercise, body)
        assert grade_exercise(assignment_name, exercise, submission).score == 0, body


@pytest.mark.parametrize("exercise", ["sarsa_update", "SarsaAgent.train"])
@pytest.mark.slow
def test_self_check_gives_0_and_the_reason(exercise):
    body = TRIVIAL_BODIES["cliff_walking"][exercise][-1]
    submission = make_body_submission("cliff_walking", exercise, body)
    with create_practice_grader(BUNDLED_ASSIGNMENTS["cliff_walking"]) as grader:
        result = grader.grade_exercise(submission, exercise)
    assert (result.score, result.notes) == (0, [TRIVIAL_CODE.en])
    assert not any(check.score for check in result.checks)


def test_random_choice_from_a_global_generator_earns_0():
    source = (
        "import numpy as np\nRNG = np.random.default_rng()\n"
        "def epsilon_greedy(q, epsilon, rng):\n    return RNG.integers(len(q))"
    )
    assert (
        grade_exercise("bandits", "epsilon_greedy", make_submission("bandits", source)).score == 0
    )


@pytest.mark.parametrize(
    ("assignment_name", "exercise", "mistake_name"),
    [
        ("cliff_walking", "cliff_step", "no_cliff"),
        ("cliff_walking", "sarsa_update", "no_reward"),
        ("cliff_walking", "SarsaAgent.train", "table_unchanged"),
        ("bandits", "epsilon_greedy", "takes_worst"),
        ("beyond_sarsa", "expected_value", "ignores_exploring"),
        ("policy_gradient", "actor_critic", "no_reward"),
    ],
)
def test_real_mistake_keeps_its_weight(assignment_name, exercise, mistake_name):
    mistakes = get_known_mistakes(assignment_name)[exercise]
    [mistake] = [mistake for mistake in mistakes if mistake.name == mistake_name]
    submission = make_submission(assignment_name, mistake.source)
    result = grade_exercise(assignment_name, exercise, submission)
    assert result.score == pytest.approx(mistake.weight * result.max_score)


def test_update_that_is_returned_instead_of_stored_keeps_its_weight():
    source = edit_reference("cliff_walking", "Q[state, action] +=", "return Q[state, action] +")
    submission = make_submission("cliff_walking", source)
    result = grade_exercise("cliff_walking", "sarsa_update", submission)
    assert (result.score, result.mistake) == (2, "not_in_place")
