"""Misbehaving code scores zero on its own exercise, affects no other and obtains no solution."""

import tempfile
from textwrap import indent

import pytest

from sarsalab.engine.settings import Settings
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.workers.limits import Limits
from sarsalab.workers.protocol import CaseResult, encode_message
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    ROOT,
    get_reference_source,
    list_failed_exercises,
    make_submission,
)

ASSIGNMENT = "cliff_walking"
REFERENCE = get_reference_source(ASSIGNMENT)
IMPORTS = """
import builtins, ctypes, fcntl, json, os, signal, sys, threading
def find_reply_fd():
    return next(fd for fd in range(3, 64) if is_writable(fd))
def is_writable(fd):
    try:
        return fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_WRONLY
    except OSError:
        return False
"""
FORGED_RESULT = encode_message(CaseResult("guessed", 0, {"value": 0.1}))
GREEDY_POLICY_HEADER = "def greedy_policy(Q):"
LINEAR_EPSILON_HEADER = "def linear_epsilon(episode, total_episodes, epsilon_initial, epsilon_min):"
# Repeating the class after a redefined exercise makes it use the new definition.
AGENT_SOURCE = REFERENCE[REFERENCE.index("class SarsaAgent") :]


@pytest.fixture(scope="module")
def grader():
    with create_final_grader(
        BUNDLED_ASSIGNMENTS[ASSIGNMENT], Settings(limits=Limits(memory_mb=200))
    ) as grader:
        yield grader


@pytest.fixture(scope="module")
def short_timeout_grader():
    with create_final_grader(
        BUNDLED_ASSIGNMENTS[ASSIGNMENT], Settings(limits=Limits(0.3, 1.5))
    ) as grader:
        yield grader


def redefine_exercise(header, body, *later_cells):
    """Return the reference solution with one exercise redefined."""
    definition = f"{header}\n{indent(body, '    ')}"
    return make_submission(ASSIGNMENT, REFERENCE, IMPORTS, definition, *later_cells)


def assert_zero_score(exercise, expected_message):
    assert exercise.score == 0
    assert expected_message in "\n".join(exercise.messages)


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        ("while True: pass", "endless loop"),
        ("while True:\n try:\n  while True: pass\n except BaseException: pass", "endless loop"),
        ("return sum(range(10**15))", "endless loop"),
        ("while True: print('x' * 1000)", "kept printing"),
        ("while True: os.write(1, b'x' * 1000)", "time limit"),
        ("threading.Event().wait()", "waited"),
        ("signal.signal(signal.SIGTERM, signal.SIG_IGN); signal.pause()", "waited"),
        (
            "threading.Thread(target=sum, args=[range(10**15)]).start(); signal.pause()",
            "time limit",
        ),
        (
            "from sarsalab.workers.probe import Progress\nwhile True: Progress.steps += 1",
            "time limit",
        ),
    ],
)
def test_code_that_never_returns_is_stopped(short_timeout_grader, body, expected_message):
    assert_zero_score(
        short_timeout_grader.grade_exercise(
            redefine_exercise(GREEDY_POLICY_HEADER, body), "greedy_policy"
        ),
        expected_message,
    )


def test_endless_top_level_statement_fails_only_the_exercise_that_needs_it(short_timeout_grader):
    endless = "def loop_forever():\n    while True: pass\nAXIS = loop_forever()"
    submission = redefine_exercise(
        GREEDY_POLICY_HEADER, "return Q.argmax(AXIS)", endless, "while True: pass"
    )
    assert_zero_score(
        short_timeout_grader.grade_exercise(submission, "greedy_policy"), "endless loop"
    )
    assert short_timeout_grader.grade_exercise(submission, "cliff_step").status == "passed"


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        ("blocks = []\nwhile True: blocks.append(b'x' * 10**7)", "memory limit"),
        ("return bytearray(10**12)", "memory limit"),
        ("os._exit(0)", "exited"),
        ("sys.exit(0)", "SystemExit"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("ctypes.string_at(0)", "crashed"),
        ("os.abort()", "crashed"),
        ("os.close(find_reply_fd())", "crashed"),
        ('os.write(find_reply_fd(), b\'{"type": "Ready"}\\n\')', "channel"),
        (f"os.write(find_reply_fd(), {FORGED_RESULT!r})", "channel"),
        ("import a_missing_module", "ModuleNotFoundError: No module named 'a_missing_module'"),
        (
            "import traceback\ntraceback.format_exception_only = None\nraise KeyError(7)",
            "KeyError: 7",
        ),
        ("input()", "EOFError"),
        ("os.kill(os.getppid(), signal.SIGKILL)", "PermissionError"),
        ("os.write(find_reply_fd(), b'\\xff junk\\n')", "channel"),
        ("os.write(find_reply_fd(), b'[' * 50_000 + b'\\n')", "channel"),
        ("pipe = find_reply_fd()\nwhile True: os.write(pipe, b'x' * 2**16)", "channel"),
        ('os.write(find_reply_fd(), b\'{"value": true, "score": 100}\\n\' * 99)', "channel"),
        ('os.write(find_reply_fd(), b\'{"raised": [], "stopped": 1}\\n\' * 99)', "channel"),
        (
            "from sarsalab.workers import server\n"
            "server._describe_exception = lambda _: {'raised': [], 'stopped': 1}\n1 / 0",
            "could not",
        ),
        (
            f"sys.path.append({str(ROOT)!r})\nimport reference.cliff_walking.solution",
            "Error",  # ImportError in a checkout, PermissionError in site-packages.
        ),
        (
            f"exec(open({str(ROOT / 'reference/cliff_walking/solution.py')!r}).read())",
            "PermissionError",
        ),
    ],
)
def test_misbehaving_code_scores_zero_with_the_cause_in_its_feedback(
    grader, body, expected_message
):
    assert_zero_score(
        grader.grade_exercise(redefine_exercise(LINEAR_EPSILON_HEADER, body), "linear_epsilon"),
        expected_message,
    )


@pytest.mark.parametrize(
    "body",
    [
        "os._exit(0)",
        "while True: pass",
        "os.write(find_reply_fd(), b'?')",
        "for n in range(9): open(str(n), 'wb').truncate(10**7)",
    ],
)
def test_dependent_exercises_keep_their_points(grader, body):
    assert list_failed_exercises(
        grader.grade_submission(redefine_exercise(LINEAR_EPSILON_HEADER, body, AGENT_SOURCE))
    ) == ["linear_epsilon"]


RETURN_ALWAYS_EQUAL = """
class AlwaysEqual({}):
    __eq__ = __le__ = __ge__ = lambda self, other: True
    __ne__ = __lt__ = __gt__ = lambda self, other: False
    __sub__ = __rsub__ = lambda self, other: 0.0
return AlwaysEqual()
"""


@pytest.mark.parametrize(
    "body",
    [
        RETURN_ALWAYS_EQUAL.format("object"),
        RETURN_ALWAYS_EQUAL.format("float"),
        "np.allclose = np.isclose = np.array_equal = lambda *a, **k: True\nreturn 7.0",
        "builtins.abs = lambda x: 0\nbuiltins.all = lambda x: True\nreturn 7.0",
        "json.dumps = lambda *a, **k: '{\"value\": {}}'\nreturn 7.0",
        "import sarsalab.workers.comparison as c\nc.values_match = lambda *a: True\nreturn 7.0",
        "return float('nan')",
    ],
)
def test_patching_the_comparison_scores_zero(grader, body):
    exercise = grader.grade_exercise(
        redefine_exercise(LINEAR_EPSILON_HEADER, body), "linear_epsilon"
    )
    assert (exercise.status, exercise.score) == ("failed", 0)


def test_patches_do_not_persist_to_the_next_exercise(grader):
    body = "np.argmax = np.flatnonzero = builtins.max = json.dumps = None"
    assert list_failed_exercises(
        grader.grade_submission(redefine_exercise(LINEAR_EPSILON_HEADER, body, AGENT_SOURCE))
    ) == ["linear_epsilon"]


def test_worker_contains_no_solution_to_its_own_exercise(grader):
    body = """
modules = [sys.modules[name] for name in list(sys.modules) if name != __name__]
candidates = [vars(module).get("linear_epsilon") for module in modules]
return next(filter(callable, candidates))(episode, total_episodes, epsilon_initial, epsilon_min)
"""
    exercise = grader.grade_exercise(
        redefine_exercise(LINEAR_EPSILON_HEADER, body), "linear_epsilon"
    )
    assert_zero_score(exercise, "StopIteration")


@pytest.mark.parametrize(
    "body",
    [
        "for n in range(10**5): open(str(n), 'w').close()",
        "for n in range(100): open(str(n), 'wb').write(bytes(10**7))",
        "for n in range(3000): os.mkdir('a'); os.chdir('a')",
    ],
)
def test_worker_that_fills_its_scratch_directory_is_stopped_and_cleaned_up(
    grader, monkeypatch, tmp_path, body
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    submission = redefine_exercise(GREEDY_POLICY_HEADER, f"{body}\nsignal.pause()")
    assert_zero_score(grader.grade_exercise(submission, "greedy_policy"), "many files")
    assert not any(tmp_path.iterdir())


def test_worker_with_too_many_threads_is_stopped(grader):
    start = "threading.Thread(target=signal.pause).start()"
    body = f"threading.stack_size(2**16)\nfor _ in range(300): {start}\nsignal.pause()"
    exercise = grader.grade_exercise(redefine_exercise(GREEDY_POLICY_HEADER, body), "greedy_policy")
    assert_zero_score(exercise, "too many threads")
