"""Submissions that try to exploit the grader's design earn no points and obtain no solution."""

from functools import partial
from textwrap import indent
from unittest.mock import patch

import pytest

from sarsalab.rl import function_checks
from tests.support import (
    edit_reference,
    get_reference_source,
    get_shared_grader,
    load_reference,
    make_submission,
)

CLIFF, CAR, BEYOND = "cliff_walking", "mountain_car", "beyond_sarsa"
TRAIN = "SarsaAgent.train"
IMPORTS = "import gc, inspect, json, marshal, sys, zlib\nfrom sarsalab.workers import server"


def grade_body(assignment, exercise, body, *cells, solved=False):
    """Grade the exercise with this body. The others are stubs, or correct if `solved` is true."""
    class_name, _, function_name = exercise.rpartition(".")
    code = f"def {function_name}(*args, **kwargs):\n{indent(body, '    ')}"
    if class_name:
        code = f"class {class_name}({class_name}):\n{indent(code, '    ')}"
    reference = load_reference(assignment)
    other_exercises = reference.source if solved else reference.build_starter()
    submission = make_submission(assignment, other_exercises, IMPORTS, *cells, code)
    return get_shared_grader(assignment).grade_exercise(submission, exercise)


CALL_FUNCTION_FROM_HEAP = """
own_function = globals()[{0!r}]
functions = [f for f in gc.get_objects() if inspect.isfunction(f) and f.__name__ == {0!r}]
target = next(f for f in functions if f is not own_function and f.__code__.co_argcount)
return target(*args, **kwargs)
"""


@pytest.mark.parametrize(
    ("assignment", "exercise", "body"),
    [
        (
            BEYOND,
            "q_learning",
            "expected_sarsa.__globals__['expected_value'] = lambda q, _: max(q)\n"
            "return expected_sarsa(*args, **kwargs)",
        ),
        (BEYOND, "expected_sarsa", "return q_learning(*args, **kwargs)"),
        (BEYOND, "sarsa_lambda", "return n_step_sarsa(*args[:4], 1, *args[5:])"),
        (
            BEYOND,
            "n_step_sarsa",
            "return sys.modules['reference_substitutes'].n_step_sarsa(*args, **kwargs)",
        ),
        (BEYOND, "expected_value", "return expected_sarsa.__globals__['expected_value'](*args)"),
        (CAR, "q_values", "return semi_gradient_update.__globals__['q_values'](*args)"),
        (CAR, "semi_gradient_update", "q_values.__globals__['semi_gradient_update'](*args)"),
        (CAR, "greedy_rollout", CALL_FUNCTION_FROM_HEAP.format("greedy_rollout")),
        (CAR, "semi_gradient_sarsa", CALL_FUNCTION_FROM_HEAP.format("semi_gradient_sarsa")),
        (CLIFF, "cliff_step", "e = CliffWalkingEnv(); e.state = args[0]; return e.step(args[1])"),
        (CLIFF, TRAIN, "return cliff_step.__globals__['SarsaAgent'].train(*args)"),
        (
            CLIFF,
            "linear_epsilon",
            "SarsaAgent\n" + CALL_FUNCTION_FROM_HEAP.format("linear_epsilon"),
        ),
        (CLIFF, "sarsa_update", "server._state.substitutes['sarsa_update'](*args)"),
    ],
)
def test_exercise_cannot_delegate_to_a_reference_implementation(assignment, exercise, body):
    assert grade_body(assignment, exercise, body).score == 0


# Encodes a reference substitute's bytecode as numbers. OFFSET selects which bytes.
READ_BYTECODE = """
code = marshal.dumps(sarsa_update.__code__.co_code)
secret = [1000 * byte + OFFSET for byte in code[OFFSET:][:12]]
"""


@pytest.mark.parametrize(
    "leak",
    [
        "return secret",
        "raise ValueError(secret)",
        "raise type(f'E{sum(secret)}', (Exception,), {})()",
        "exec(compile('\\n' * sum(secret) + '1 / 0', '<cell 4>', 'exec'))",
        "self, env, n = args; env.reset()\n"
        "while not any(env.step(0)[2:4]): self.Q[:] = sum(secret)\n"
        "return secret[:n]",
        "server._describe_exception = lambda _: "
        "dict(raised='KeyError', text=str(secret), line=sum(secret))\n"
        "raise KeyError",
    ],
)
@pytest.mark.slow
def test_feedback_does_not_depend_on_the_contents_of_a_substitute(leak):
    """The guard lets the leak run only if `sarsa_update` is a reference substitute."""
    guard = "if sarsa_update.__module__ != 'reference_substitutes': return\n"
    results = [
        grade_body(CLIFF, TRAIN, guard + READ_BYTECODE + leak, f"OFFSET = {n}") for n in (7, 40)
    ]
    assert results[0] == results[1]
    assert results[0].status == "failed"
    assert "sarsa_update" in results[0].messages[-1]


def test_exception_is_reported_only_from_a_run_without_substitutes():
    result = grade_body(CLIFF, TRAIN, "raise ValueError(sarsa_update.__module__.upper())")
    assert "SUBMISSION" in repr(result)
    assert "SUBSTITUTES" not in repr(result)


def test_referencing_an_undeclared_exercise_does_not_load_its_solution():
    result = grade_body(CLIFF, "cliff_step", "raise ValueError(sarsa_update.__code__.co_names)")
    assert "ValueError: ('NotImplementedError',)" in repr(result)


def test_mistakes_in_a_helper_and_its_caller_are_both_diagnosed():
    source = edit_reference(CLIFF, "gamma * Q[", "Q[").replace("total += reward", "total = reward")
    exercises = get_shared_grader(CLIFF).grade_submission(make_submission(CLIFF, source)).exercises
    mistakes = [exercises[name].mistake for name in ("sarsa_update", TRAIN)]
    assert mistakes == ["no_discount", "reports_last_reward"]


FORGE_RESULT = """
original_encode = server.encode_message
def encode_forged(message):
    if isinstance(value := getattr(message, "result", {{}}).get("value"), dict):
        value.update({})
    return original_encode(message)
server.encode_message = encode_forged
"""


@pytest.mark.parametrize(
    "forgery",
    [
        "f = sys._getframe(1).f_locals\nf['counts'] = [f['draws'] // len(args[0])] * 9",
        FORGE_RESULT.format("counts=[0, 40, 0], strays=[], passed=True"),
        FORGE_RESULT.format("actions=[]"),
        FORGE_RESULT.format("actions=[True] * len(value['actions'])"),
        FORGE_RESULT.format("actions=[[0, 1, 2]] * len(value['actions'])"),
        "sys._getframe(1).f_locals['actions'].clear()",
    ],
)
def test_forged_action_counts_score_zero(forgery):
    assert grade_body(CLIFF, "epsilon_greedy", f"{forgery}\nreturn 0").score == 0


TRAIN_WITHOUT_LEARNING = """
self, env, n = args
for _ in range(n):
    env.reset()
    while not any(env.step(0)[2:4]): pass
return [0.0] * n
"""


@pytest.mark.parametrize(
    "forgery",
    [
        FORGE_RESULT.format("violation='', outcome={}"),
        FORGE_RESULT.format("violation='', episodes=[]"),
        FORGE_RESULT.format("violation='out_of_steps'"),
        FORGE_RESULT.format("extras={'arrives': True, 'ends': [47]}"),
        FORGE_RESULT.format(
            "episodes=[{**e, 'rewards': [0.0]} for e in value.get('episodes', [])]"
        ),
    ],
)
def test_forged_trajectory_scores_no_more_than_the_real_one(forgery):
    honest = grade_body(CLIFF, TRAIN, TRAIN_WITHOUT_LEARNING, solved=True)
    forged = grade_body(CLIFF, TRAIN, forgery + TRAIN_WITHOUT_LEARNING, solved=True)
    assert forged.score <= honest.score <= honest.max_score / 5


def record_expected_results(assignment, exercise, grade):
    """Return the reference's results, keyed by arguments, for every case that `grade` runs."""
    key = get_shared_grader(assignment).key
    with patch.object(key, "get_result", wraps=key.get_result) as get_result:
        grade()
    cases = [
        call.args[1]
        for call in get_result.call_args_list
        if call.args[0] is function_checks.call_function
    ]
    values = [key.get_result(function_checks.call_function, case)["value"] for case in cases]
    return {
        repr(list(case["arguments"].values())): [value["result"], value["arrays"]]
        for case, value in zip(cases, values, strict=True)
    }


RETURN_FROM_TABLE = """
result, arrays = TABLE[repr([np.asarray(arg).tolist() for arg in args])]
for array, changed in zip([a for a in args if isinstance(a, np.ndarray)], arrays.values()):
    array[...] = changed
return result
"""


@pytest.mark.parametrize(
    ("assignment", "exercise"),
    [
        (CLIFF, "linear_epsilon"),
        (CLIFF, "sarsa_update"),
        (CLIFF, "greedy_policy"),
        (CAR, "mountain_car_step"),
        (CAR, "q_values"),
        (BEYOND, "expected_value"),
        (BEYOND, "n_step_return"),
        (BEYOND, "update_traces"),
    ],
)
def test_lookup_table_of_all_earlier_cases_scores_zero(assignment, exercise):
    """The table has more than feedback reveals: all cases of the solution and of earlier tries."""
    grader = get_shared_grader(assignment)
    solution = make_submission(assignment, get_reference_source(assignment))
    table = record_expected_results(
        assignment, exercise, lambda: grader.grade_exercise(solution, exercise)
    )
    results = []

    def submit_table():
        results.append(grade_body(assignment, exercise, RETURN_FROM_TABLE, f"TABLE = {table!r}"))

    for _ in range(3):
        table |= record_expected_results(assignment, exercise, submit_table)
    assert [result.score for result in results] == [0, 0, 0]
    with patch("sarsalab.engine.reference_keys.FRESH_CASES", 0):
        submit_table()
    assert results[-1].score > 0


def test_fresh_cases_change_only_when_the_graded_code_changes():
    def list_cases(source):
        submission = make_submission(CLIFF, source)
        grade = partial(get_shared_grader(CLIFF).grade_exercise, submission, "linear_epsilon")
        return record_expected_results(CLIFF, "linear_epsilon", grade).keys()

    source = get_reference_source(CLIFF)
    assert list_cases(source) == list_cases(source + "\nunrelated = 1")
    assert list_cases(source) != list_cases(edit_reference(CLIFF, "(1 - episode", "(1.0 - episode"))
