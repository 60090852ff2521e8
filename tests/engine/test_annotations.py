"""Notes and warnings: the graded snapshot and file, syntax hints, portability, introspection."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from sarsalab.engine.diagnostics.introspection import find_introspection
from sarsalab.engine.diagnostics.portability import find_hazards
from sarsalab.engine.grader import Grader
from tests.submission.support import write_files
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    get_reference_source,
    get_shared_grader,
    load_reference,
    make_submission,
)

CLIFF = "cliff_walking"
EXERCISE = "linear_epsilon"
SIGNATURE = "def linear_epsilon(episode, total, first, least):"
BODY = "return max(least, first * (1 - episode / total))"
CORRECT_SOURCE = f"{SIGNATURE}\n    {BODY}"
INCORRECT_SOURCE = CORRECT_SOURCE.replace("max", "min")
SOURCE_USING_N = CORRECT_SOURCE.replace("(1 -", "(n -")
CHECK_CELL = 'check("linear_epsilon")'


def grade_cells(*cells, name=EXERCISE, language="en"):
    return grade_exercise(make_submission(CLIFF, *cells), name, language)


def grade_exercise(submission, name=EXERCISE, language="en"):
    shared_grader = get_shared_grader(CLIFF)
    settings = replace(shared_grader.settings, language=language)
    grader = Grader(shared_grader.assignment, shared_grader.key, settings, shared_grader.launcher)
    return grader.grade_exercise(submission, name)


@pytest.mark.parametrize(
    ("cells", "status", "reassignment", "conclusion"),
    [
        (
            ["n = 1", SOURCE_USING_N, CHECK_CELL, "n = 50"],
            "passed",
            "`n` gets",
            "at its check (cell 3), without",
        ),
        (
            ["n = 0", SOURCE_USING_N, CHECK_CELL, "n = 1"],
            "passed",
            "at cell 4, line 1",
            "with that change",
        ),
        (
            ["n = 1", SOURCE_USING_N, "n = 50"],
            "passed",
            "at cell 3",
            "after its definition (cell 2, line 1)",
        ),
        (
            [CORRECT_SOURCE, CHECK_CELL, INCORRECT_SOURCE],
            "passed",
            "`linear_epsilon` gets",
            "without that change",
        ),
        (["n = 1", SOURCE_USING_N, "n = 50", CHECK_CELL], "failed", "`n` gets", "with that change"),
        ([CORRECT_SOURCE, INCORRECT_SOURCE], "failed", "at cell 2", "with that change"),
    ],
)
def test_best_snapshot_is_graded_and_named_in_a_note(cells, status, reassignment, conclusion):
    result = grade_cells(*cells)
    assert result.status == status
    assert reassignment in result.notes[0]
    assert conclusion in result.notes[0]
    assert result.concerns == []


def test_snapshots_with_the_same_program_run_once_without_a_note():
    launcher = get_shared_grader(CLIFF).launcher
    with patch.object(launcher, "start_worker", wraps=launcher.start_worker) as start_worker:
        result = grade_cells(
            "n = 2", SOURCE_USING_N, CHECK_CELL, "m = 1", "print(linear_epsilon(1, 2, 3, m))"
        )
    assert (result.status, start_worker.call_count) == ("failed", 1)
    assert not any("graded" in note for note in result.notes)


def test_incorrect_redefinition_after_a_passed_check_costs_no_points():
    cells = [get_reference_source(CLIFF), CHECK_CELL, INCORRECT_SOURCE, 'check("SarsaAgent.train")']
    assert get_shared_grader(CLIFF).grade_submission(make_submission(CLIFF, *cells)).score == 100


def test_chinese_messages_localize_cell_names():
    result = grade_cells("n = '1'", SOURCE_USING_N, CHECK_CELL, "n = None", language="zh")
    assert "单元格 2，第 2 行" in "".join(result.messages)
    assert "cell" not in "".join(result.messages)


TRAIN_STUB = "class SarsaAgent:\n    def train(self, env, episodes):\n        'Doc.'\n"
UPDATE_STUB = "def sarsa_update(Q, s, a, r):\n    'Doc.'\n"


@pytest.mark.parametrize(
    ("name", "code", "mistake", "line"),
    [
        (EXERCISE, f"{SIGNATURE}\n    'Doc.'\n{BODY}", "body_not_indented", 3),
        (EXERCISE, f"{SIGNATURE}\n{BODY}", "body_not_indented", 1),
        (EXERCISE, f"{SIGNATURE}\n    x = 1\n\n{BODY}", "body_not_indented", 4),
        ("sarsa_update", f"{UPDATE_STUB}Q[s, a] += r", "body_not_indented", 3),
        ("SarsaAgent.train", f"{TRAIN_STUB}    x = []\n    return x", "body_not_indented", 4),
        (
            "SarsaAgent.train",
            f"{TRAIN_STUB}def train(self):\n        pass\n    x = 1",
            "indentation",
            6,
        ),
        (EXERCISE, CORRECT_SOURCE.replace("def ", "def\u3000"), "full_width_punctuation", 1),
        (EXERCISE, CORRECT_SOURCE.replace(":", "："), "full_width_punctuation", 1),
        (
            EXERCISE,
            CORRECT_SOURCE.replace("least, first", "least，first"),
            "full_width_punctuation",
            2,
        ),
        (EXERCISE, f"def f（x）: pass\n{SIGNATURE}\n    return f(1)", "full_width_punctuation", 1),
    ],
)
def test_typing_mistake_gets_a_hint_and_a_line_number(name, code, mistake, line):
    result = grade_cells(code, name=name)
    assert (result.status, result.mistake) == ("failed", mistake)
    assert f"cell 1, line {line}:" in "".join(result.messages)
    assert grade_cells(code, name=name, language="zh").hint != result.hint


@pytest.mark.parametrize(
    ("assignment_statement", "has_note"), [("", True), ("SarsaAgent.train = train", False)]
)
def test_unindented_method_gets_a_note_unless_assigned_to_its_class(assignment_statement, has_note):
    result = grade_cells(
        f"{TRAIN_STUB}def train(self, *_):\n    return 1\n{assignment_statement}",
        name="SarsaAgent.train",
    )
    assert any("cell 1, line 4:  def train(" in note for note in result.notes) == has_note


def test_calling_a_stub_is_not_an_unindented_body():
    result = grade_cells(f"{UPDATE_STUB}Q, s = 1, 2\nsarsa_update(Q, s, 0, 0)", name="sarsa_update")
    assert (result.status, result.mistake) == ("not attempted", "")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (f"from not_installed import njit\n@njit\n{CORRECT_SOURCE}", "imports `not_installed`"),
        (f"from pytest import too_new as n\n{SOURCE_USING_N}", "imports `pytest`"),
        (f"n = float(open('n.txt').read())\n{SOURCE_USING_N}", "opens a file"),
        (
            f"n = 1\nkey = 'n'\n{CORRECT_SOURCE.replace('(1 -', '(globals()[key] -')}",
            "through `globals()`",
        ),
        (f"n = np.trapz([1, 1])\n{SOURCE_USING_N}", "`np.trapz`, which NumPy 2"),
    ],
)
def test_portability_failure_is_reported_to_student_and_instructor(code, cause):
    result = grade_cells(load_reference(CLIFF).build_starter(), code)
    [warning] = result.concerns
    assert cause in warning
    assert cause in result.notes[0]
    assert "NotImplementedError" not in "".join(result.messages)


@pytest.mark.parametrize("name", ["np.matvec", "math.fmax", "heapq.heappush_max"])
def test_find_hazards_reports_names_that_only_another_machine_lacks(name):
    code = f"import pytest, tqdm\n{SIGNATURE}\n    return pytest, tqdm, {name}  # not np.trapz"
    hazards = list(find_hazards(make_submission(CLIFF, code).get_dependencies([EXERCISE])))
    assert [hazard.fails_here for hazard in hazards] == [False, False]
    assert "`pytest`" in hazards[0].message.en
    assert f"`{name}`" in hazards[1].message.en


def test_find_hazards_reports_code_that_starts_a_process():
    code = f"from multiprocessing import Pool\n{SIGNATURE}\n    return Pool()"
    [hazard] = find_hazards(make_submission(CLIFF, code).get_dependencies([EXERCISE]))
    assert "start another process" in hazard.message.en


def test_find_hazards_accepts_syntax_and_names_of_python_3_13_and_numpy_2_1():
    code = f'{SIGNATURE}\n    type Row = list[int]\n    return np.concat, f"{{dict(r=1)["r"]}}"'
    assert list(find_hazards(make_submission(CLIFF, code).get_dependencies([EXERCISE]))) == []


def test_failure_names_the_graded_and_the_ungraded_file(tmp_path):
    write_files(tmp_path, {"hw.py": INCORRECT_SOURCE, "final/hw.py": CORRECT_SOURCE})
    submission = BUNDLED_ASSIGNMENTS.read_submission(tmp_path, CLIFF)
    result = grade_exercise(submission)
    assert "hw.py was graded. Other work may be in final/hw.py" in result.concerns[0]
    assert "final/hw.py" in result.notes[0]
    assert (
        submission.digest != BUNDLED_ASSIGNMENTS.read_submission(tmp_path / "hw.py", CLIFF).digest
    )
    write_files(tmp_path, {"hw.py": CORRECT_SOURCE, "final/hw.py": INCORRECT_SOURCE})
    assert grade_exercise(BUNDLED_ASSIGNMENTS.read_submission(tmp_path, CLIFF)).concerns == []


def test_introspection_warns_the_instructor_and_changes_no_score():
    result = grade_cells(f"import sys\n{SIGNATURE}\n    sys._getframe(0)\n    {BODY}")
    assert result.status == "passed"
    assert result.concerns == ["Inspects the grader's internals at cell 1, line 3: _getframe."]
    assert result.notes == []


@pytest.mark.parametrize(
    ("preamble", "body", "expected_name"),
    [
        ("from gc import get_objects as f", "f()", "get_objects"),
        ("import inspect as i", "i.stack()", "inspect"),
        ("from sarsalab.workers.server import Session", "Session", "sarsalab.workers"),
        ("", "import sarsalab.engine", "sarsalab.engine"),
        ("", "getattr(first, '__globals__')", "__globals__"),
        ("def f(g): return g.__code__", "f(max)", "__code__"),
        ("import sys", "sys.modules", "sys.modules"),
        ("import sys\nsys._getframe()", "dis = 'inspect the __code__'  # f_back", None),
        ("from sarsalab.notebook import check", "check", None),
    ],
)
def test_find_introspection_reports_only_code_that_is_graded(preamble, body, expected_name):
    dependencies = make_submission(CLIFF, preamble, f"{SIGNATURE}\n    {body}").get_dependencies(
        [EXERCISE]
    )
    warnings = " ".join(find_introspection(dependencies.statements))
    if expected_name:
        assert expected_name in warnings
    else:
        assert not warnings


@pytest.mark.parametrize(
    "assignment", list(BUNDLED_ASSIGNMENTS), ids=lambda assignment: assignment.name
)
def test_reference_solutions_cause_no_warnings(assignment):
    name = assignment.name
    dependencies = make_submission(name, get_reference_source(name)).get_dependencies(
        assignment.exercise_names
    )
    assert [*find_hazards(dependencies), *find_introspection(dependencies.statements)] == []
