"""In every arrangement of cells, the exercise returns 42 and no experiment is included.

The notebooks are in cases/. A case starts at `=== name` and has `---` between its cells.
The word SLOW marks statements that the program must not include.
"""

import math
import traceback
from contextlib import suppress
from pathlib import Path

import pytest

from sarsalab.submission import Submission
from tests.submission.support import (
    CORRECT,
    EXERCISES,
    INCORRECT,
    STUB,
    USES_K,
    call_cliff_step,
    run_program,
)

CASES = {
    f"{path.stem}: {name}": code
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt"))
    for case in path.read_text(encoding="utf-8").split("=== ")[1:]
    for name, code in [case.split("\n", 1)]
}


def parse_case(text):
    return Submission.from_cells(text.split("\n---\n"), EXERCISES)


def get_program_source(submission, name="cliff_step", replaced=()):
    return "\n".join(statement.source for statement in submission.get_program([name], replaced))


@pytest.mark.parametrize("case", CASES)
def test_program_includes_only_the_dependencies_of_the_exercise(case):
    name = "SarsaAgent.train" if case.startswith("agents") else "cliff_step"
    submission = parse_case(CASES[case])
    assert submission.is_attempted(name)
    for snapshot in submission.get_snapshots(name):  # Grading stops at the first passing one.
        assert "SLOW" not in get_program_source(snapshot, name)
        module = run_program(snapshot, name)
        if call_exercise(module, name) == 42:
            assert module.failures == []
            return
    pytest.fail("No snapshot returns 42.")


def call_exercise(module, name):
    with suppress(Exception):
        return module.SarsaAgent().train(None, 1) if "." in name else module.cliff_step(0, 0)


def call_snapshots(text):
    return [call_cliff_step(snapshot) for snapshot in parse_case(text).get_snapshots("cliff_step")]


CHECK = 'check("cliff_step")'


@pytest.mark.parametrize(
    ("cell_sources", "expected"),
    [
        (["K = 1", USES_K, CHECK, "K = 2"], [1, 2]),
        (["K = 1", USES_K, "K = 2", CHECK, "K = 3", "K = 4"], [2, 4]),
        (["K = 1", USES_K, "K = 2", "K = 3"], [1, 3]),
        ([CORRECT, CHECK, INCORRECT], [42, 0]),
        ([CORRECT, CHECK, INCORRECT, CHECK], [42, 0]),
        ([CORRECT, 'check("q_values")', INCORRECT], [0]),
        ([CORRECT, INCORRECT, CHECK], [0]),
        ([CORRECT, "cliff_step = lambda s, a: 0"], [0]),
        ([CORRECT, "def mine(s, a): return 0", "cliff_step = mine"], [0]),
        ([STUB, CHECK, "K = 1", USES_K, "K = 2"], [1, 2]),
        ([USES_K, CHECK, "K = 1", "K = 2"], [1, 2]),
        (["K = 1", "K = q_values()", "def q_values(): return 2", USES_K], [2]),
        # The same program is one snapshot.
        (["K = 1", USES_K, CHECK, "J = 2", USES_K, STUB, "K = 1"], [1, 1]),
        (["K = 1", USES_K, CHECK, "J = 2", USES_K, STUB], [1]),
        ([USES_K, CHECK, "K = 1"], [1]),
        (["from math import e as K", USES_K, CHECK, "from math import e as K"], [math.e]),
    ],
)
def test_snapshots_end_at_checks_and_at_end_of_file(cell_sources, expected):
    assert call_snapshots("\n---\n".join(cell_sources)) == expected


def test_later_incorrect_attempt_overrides_earlier_one():
    assert call_cliff_step(parse_case(f"{CORRECT}\n---\n{INCORRECT}")) == 0


def test_failed_import_keeps_the_earlier_binding():
    code = "import math as m\nimport absent as m\ndef cliff_step(s, a):\n    return m.floor(42.5)"
    assert call_cliff_step(parse_case(code)) == 42


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("cliff_step", ""),
        ("cliff_step", STUB),
        ("cliff_step", "def cliff_step(s, a):\n    ...\n    pass"),
        ("q_values", "q_values = np.zeros(3)"),
        (
            "SarsaAgent.train",
            "class SarsaAgent:\n    def __init__(self): 1 / 1\n    def train(self): pass",
        ),
        ("TileCoder", "class TileCoder:\n    'Doc.'\n    def __init__(self):\n        pass"),
    ],
)
def test_stub_or_data_is_not_an_attempt(name, code):
    assert not parse_case(code).is_attempted(name)
    assert parse_case(code).find_syntax_error(name) is None


def test_replaced_exercise_is_omitted_with_its_exclusive_dependencies():
    submission = parse_case(
        "A = 1\nB = 2\ndef q_values(): return A + B\ndef via(): return q_values()\n"
        "def greedy_rollout(): return via() + B"
    )
    assert get_program_source(submission, "greedy_rollout", ["q_values"]) == (
        "B = 2\ndef via(): return q_values()\ndef greedy_rollout(): return via() + B"
    )
    assert submission.find_called_exercises("greedy_rollout", ["TileCoder", "q_values"]) == [
        "q_values"
    ]
    assert submission.find_called_exercises("q_values", ["q_values", "greedy_rollout"]) == []


def test_syntax_error_has_the_original_cell_and_line():
    submission = parse_case(
        f"{STUB}\n---\n%pwd\nx = 1\ndef cliff_step(s, a):\n    if s:\n    return 1"
    )
    problem = submission.find_syntax_error("cliff_step")
    assert (problem.origin, problem.line, problem.text) == ("cell 2", 5, "    return 1")
    assert problem.message.endswith("on line 4")
    assert submission.find_syntax_error("q_values") is None


def test_unparsable_helper_raises_syntax_error_in_the_worker():
    code = "x = 1\ndef helper()\n    return 1\n---\ndef cliff_step(s, a): return helper()"
    (failure,) = run_program(parse_case(code)).failures
    assert (type(failure), failure.filename, failure.lineno) == (SyntaxError, "cell 1", 2)


@pytest.mark.parametrize(
    "code",
    [
        "x = 1\n---\n%%time\n!ls \\\n -l\n\ndef cliff_step(s, a):\n    %pwd\n    return 1 / 0",
        "x = 1\nif __name__ == '__main__':\n    def cliff_step(s, a):\n        return 1 / 0",
        "def cliff_step(s, a):\n    x = 1\n---\n    x = 2\n    return 1 / 0",
    ],
)
def test_traceback_refers_to_the_original_line(code):
    submission = parse_case(code)
    with pytest.raises(ZeroDivisionError) as exception_info:
        call_cliff_step(submission)
    frame = traceback.extract_tb(exception_info.tb)[-1]
    assert submission.get_source_line(frame.filename, frame.lineno).strip() == "return 1 / 0"


def test_function_level_import_runs_early_and_binds_no_name():
    submission = parse_case("def cliff_step(s, a):\n    import absent, colorsys\n    return 42")
    module = run_program(submission)
    assert "__import__('colorsys')" in get_program_source(submission)
    assert module.failures == []
    assert not hasattr(module, "colorsys")


PATHOLOGICAL_CELLS = {
    "brackets": "x = " + "(" * 50_000,
    "sum": "x = " + "1+" * 50_000 + "1",
    "minus": "x = " + "-" * 50_000 + "1",
    "attributes": "x" + ".a()" * 400,
    "lambdas": "x = " + "lambda: " * 400 + "0",
    "elif": "if x: pass\n" + "elif x: pass\n" * 900,
    "list": "x = [" + "1," * 60_000 + "]",
    "f-string": "x = f'" + "{a}" * 100_000 + "'",
    "number": "x = " + "9" * 50_000,
    "quotes": "x = = '" + "\\'" * 20_000 + '\n"""' + '\\"""' * 20_000,
}


@pytest.mark.parametrize("case", PATHOLOGICAL_CELLS)
def test_pathological_cell_does_not_affect_the_exercise(case):
    assert (
        call_cliff_step(Submission.from_cells([PATHOLOGICAL_CELLS[case], CORRECT], EXERCISES)) == 42
    )


def test_null_byte_and_lone_surrogate_in_a_comment_are_ignored():
    assert call_cliff_step(parse_case("def cliff_step(s, a):\n    return 42  # \0 \ud83d")) == 42


def test_long_chain_of_constants_is_reordered():
    chain = [f"K{n} = K{n + 1}" for n in range(1500)]
    assert (
        call_cliff_step(Submission.from_cells([USES_K, "K = K0", *chain, "K1500 = 42"], EXERCISES))
        == 42
    )


def test_repeated_import_is_included_once():
    history = ["import math"] * 3 + ["def cliff_step(s, a): return math.e"]
    assert get_program_source(Submission.from_cells(history, EXERCISES)).count("import") == 1
