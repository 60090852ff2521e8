"""Similarity detection, on the corpus's solutions and the benchmark's synthetic classes."""

import ast
import builtins
import random
import re
from dataclasses import replace
from functools import cache

import pytest

from sarsalab.engine.result import CheckResult, ExerciseResult
from sarsalab.i18n import LANGUAGES
from sarsalab.instructor.reports.manual_grading.student_work import (
    ManualGradingItem,
    extract_student_work,
    get_question_name,
)
from sarsalab.instructor.reports.ngrams import extract_functions
from sarsalab.instructor.reports.similarity import find_similar_pairs
from tests.benchmarks.synthetic_class import StudentFactory
from tests.corpus.support import load_entries
from tests.instructor.course.support import get_released_course
from tests.instructor.reports.support import (
    ASSIGNMENT,
    build_source_cells,
    load_released_cells,
    make_answered_cells,
    make_code_cell,
    make_item,
    make_markdown_cell,
)
from tests.support import BUNDLED_ASSIGNMENTS, ROOT, get_reference_source

UNUSUAL_FUNCTION = """
def epsilon_greedy(q, epsilon, rng):
    ballot = sorted(zip(-np.asarray(q), rng.permutation(len(q)), range(len(q))))
    tickets = [ballot[0][2]] * 1000
    for spot in range(int(round(1000 * epsilon))):
        tickets[spot] = ballot[spot % len(ballot)][2]
    return tickets[int(rng.bytes(4).hex(), 16) % 1000]
"""
UNUSUAL_MISTAKE = """
def greedy_policy(Q):
    return np.argmax(np.round(Q[:, ::-1] * 7) % 5, axis=1)
"""
UNUSUAL_ANSWERS = {
    "en": (
        "Like a tipsy hiker on a ledge, my agent lurches sideways now and then, and so it wisely "
        "gives the drop a wide berth, which cost it about six points in each of my runs."
    ),
    "zh": (
        "我的智能体就像喝醉的登山者，时不时往旁边晃一下，"
        "所以它很聪明地离悬崖远远的，每次大约少得六分。"
    ),
}
TYPICAL_ANSWERS = [
    "With epsilon above zero the agent keeps taking random actions, and some fall off the cliff.",
    "The agent keeps taking random actions while epsilon is above zero, so SARSA learns a safe "
    "path of 17 steps. It is optimal only if epsilon goes to zero.",
    "It explores.",
    "It explores.",
    "只要 ε 大于 0，智能体就会随机探索，有时掉下悬崖，所以 SARSA 学到更安全的路径。",
    "因为 ε 大于 0 时智能体会随机行动，可能掉下悬崖，SARSA 于是学到更长但更安全的路径。",
]
Q_VALUE_TABLE = """
→ → → → → → → → → → → ↓
↑ C C C C C C C C C C G

state        ↑        →        ↓        ←
   36    -8.31   -91.72    -9.12    -9.07
   24    -8.05    -8.64    -9.35    -8.49
   30    -6.18    -6.73   -57.26    -6.52
   35    -1.96    -0.98     0.00    -2.21
    6    -5.61    -5.27    -5.66    -5.83
"""
TEXT_TABLE = """
setting              mean return   falls per episode   length of the greedy path
constant epsilon     -24.1         0.05                17
decaying epsilon     -17.3         0.01                15
no exploration       -12.0         0.00                13
optimistic start     -12.0         0.00                13
"""
TEX_SYMBOLS = {r"\varepsilon": "ε", r"\hat v": "v̂", " ": ""}
# What the clipboard holds for a formula, given its TeX and its rendered characters.
FORMULA_COPY_STYLES = {
    "characters": lambda tex, text: text,
    "math-italic-lines": lambda tex, text: "\n".join(text.replace("ε", "𝜀").replace("v", "𝑣")),
    "with-hidden-source": lambda tex, text: f"{text}{tex}{text}",
    "omitted": lambda tex, text: "",
}


@cache
def load_independent_solutions(assignment=ASSIGNMENT):
    """Return the corpus's correct solutions, except those that repeat 4 lines of an earlier one."""
    base_source = (ROOT / "tests/corpus" / assignment / "base.py").read_text(encoding="utf-8")
    sources = []
    used_windows = set()
    for entry in load_entries("right"):
        if entry.assignment != assignment:
            continue
        windows = set()
        for _, function_source in extract_functions(entry.source.removeprefix(base_source)):
            lines = function_source.split("\n")
            windows.update(tuple(lines[start : start + 4]) for start in range(len(lines) - 3))
        if used_windows.isdisjoint(windows):
            sources.append(entry.source)
            used_windows |= windows
    return sources


def make_code_item(student_id, source, assignment=ASSIGNMENT):
    return make_item(student_id, [make_code_cell(source)], assignment)


def make_classmates(count=None, assignment=ASSIGNMENT):
    sources = load_independent_solutions(assignment)[:count]
    return [make_code_item(f"s{index}", source, assignment) for index, source in enumerate(sources)]


def obfuscate_source(source):
    """Rename the variables, reorder the definitions, and change the layout and comments."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id not in dir(builtins):
            node.id = f"my_{node.id[::-1]}"
    tree.body.reverse()
    return ast.unparse(tree).replace(":\n", ":  # my own idea\n\n")


def copy_rendered_markdown(markdown, copy_style):
    """Return the text that a browser copies from a rendered Markdown cell."""

    def copy_formula(match):
        text = match[1]
        for tex, character in TEX_SYMBOLS.items():
            text = text.replace(tex, character)
        return FORMULA_COPY_STYLES[copy_style](match[1], text)

    return re.sub(r"[*`#]", "", re.sub(r"\$([^$]+)\$", copy_formula, markdown))


def find_reasons_by_pair(items, results=None):
    pairs = find_similar_pairs(items, results)
    return {tuple(item.id for item in pair.items): pair.reasons for pair in pairs}


def assert_no_pairs_at_any_class_size(items):
    rng = random.Random(0)
    for class_size in [*range(2, 21), 30, len(items)]:
        for _ in range(3):
            assert find_reasons_by_pair(rng.sample(items, min(class_size, len(items)))) == {}


@pytest.mark.parametrize("assignment", ["cliff_walking", "mountain_car", "beyond_sarsa"])
def test_independent_correct_solutions_are_not_reported(assignment):
    assert_no_pairs_at_any_class_size(make_classmates(assignment=assignment))


def test_class_that_shares_a_few_common_styles_is_not_reported():
    students = StudentFactory(get_released_course(), ASSIGNMENT).create_correct_students(60)
    items = [
        make_item(f"s{index}", student.notebook["cells"]) for index, student in enumerate(students)
    ]
    assert_no_pairs_at_any_class_size(items)


def test_provided_code_and_setup_cell_are_ignored():
    setup_cell = {**make_code_cell(UNUSUAL_FUNCTION), "metadata": {"sarsalab": {"setup": True}}}
    stubs = [cell["source"] for cell in load_released_cells() if cell["cell_type"] == "code"]
    setup_function = UNUSUAL_FUNCTION.replace("epsilon_greedy", "_sarsalab_setup")
    exported_script = make_code_cell(setup_function + obfuscate_source("\n".join(stubs)))
    for cells in [setup_cell, *load_released_cells()], [exported_script]:
        items = [make_item("ann", cells), make_item("bob", cells), *make_classmates(4)]
        assert find_reasons_by_pair(items) == {}


@pytest.mark.parametrize("classmate_count", [0, 4, None])
def test_obfuscated_copy_is_reported_unless_students_are_partners(classmate_count):
    source = get_reference_source(ASSIGNMENT)
    ann = make_code_item("ann", source)
    bob = make_code_item("bob", obfuscate_source(source))
    classmates = make_classmates(classmate_count)
    assert find_reasons_by_pair([ann, bob, *classmates]) == {("ann", "bob"): ["unusual code"]}
    assert find_reasons_by_pair([ann, replace(bob, partners=("ann",)), *classmates]) == {}


def test_one_unusual_function_links_three_students_even_if_a_copy_does_not_parse():
    sources = load_independent_solutions()
    items = [
        make_code_item("a", sources[9] + UNUSUAL_FUNCTION),
        make_code_item("b", sources[10] + obfuscate_source(UNUSUAL_FUNCTION)),
        make_code_item("c", f"%time (\n{UNUSUAL_FUNCTION}{sources[11]}"),
        *make_classmates(9),
    ]
    assert set(find_reasons_by_pair(items)) == {("a", "b"), ("a", "c"), ("b", "c")}
    assert find_similar_pairs(items)[0].matches[0].passages[0].name == "epsilon_greedy"


@pytest.mark.parametrize("language", UNUSUAL_ANSWERS)
def test_lightly_edited_answer_is_reported_but_quoted_question_is_not(language):
    released_cells = load_released_cells()
    prompt = next(
        cell["source"] for cell in released_cells if cell["id"].startswith("before-written")
    )
    answers = [f"> {prompt}\n\n{answer}" for answer in TYPICAL_ANSWERS[:2]] + TYPICAL_ANSWERS[2:]
    items = [
        make_item(f"s{index}", make_answered_cells(answer)) for index, answer in enumerate(answers)
    ]
    assert find_reasons_by_pair(items) == {}

    original = UNUSUAL_ANSWERS[language]
    edited = re.sub("six|六", "5", f"I think: {original.upper()}", flags=re.IGNORECASE)
    items += [
        make_item("ann", make_answered_cells(original)),
        make_item("bob", [*released_cells, make_markdown_cell(edited)]),
    ]
    assert find_reasons_by_pair(items) == {("ann", "bob"): ["a written answer"]}


@pytest.mark.parametrize("copy_style", FORMULA_COPY_STYLES)
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("assignment", BUNDLED_ASSIGNMENTS.names)
def test_question_pasted_as_rendered_is_not_reported(assignment, language, copy_style):
    cells = build_source_cells(assignment, language)
    index = next(index for index, cell in enumerate(cells) if get_question_name(cell))
    question_section = cells[index - 1]["source"].rpartition("\n## ")[2]
    pasted_question = copy_rendered_markdown(question_section, copy_style)

    def make_quoting_item(student_id, answer):
        answer_cell = {**cells[index], "source": f"{pasted_question}\n\n{answer}"}
        work = extract_student_work([*cells[:index], answer_cell], cells)
        return ManualGradingItem(student_id, "", work)

    independent = [make_quoting_item("ann", "It explores."), make_quoting_item("bob", "It falls.")]
    assert find_reasons_by_pair(independent) == {}
    copied = [make_quoting_item(name, UNUSUAL_ANSWERS[language]) for name in ("ann", "bob")]
    assert find_reasons_by_pair(copied) == {("ann", "bob"): ["a written answer"]}


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(Q_VALUE_TABLE, id="numeric"),
        pytest.param(re.sub(" {2,}", "\t", TEXT_TABLE), id="copied-html"),
        pytest.param(re.sub(" {2,}", " | ", TEXT_TABLE), id="markdown"),
    ],
)
def test_pasted_table_is_not_reported_even_if_outputs_are_cleared(table):
    items = [
        make_item("ann", make_answered_cells(f"It explores.\n{table}")),
        make_item("bob", make_answered_cells(f"See the values:\n{table}")),
    ]
    assert find_reasons_by_pair(items) == {}


def test_copied_paragraph_with_a_vertical_bar_is_not_mistaken_for_a_table():
    cells = make_answered_cells(f"Consider $p(s' | s, a)$. {UNUSUAL_ANSWERS['en']}")
    items = [make_item("ann", cells), make_item("bob", cells)]
    assert find_reasons_by_pair(items) == {("ann", "bob"): ["a written answer"]}


@pytest.mark.parametrize(
    "output",
    [
        pytest.param({"output_type": "stream", "text": TEXT_TABLE.splitlines(True)}, id="stream"),
        pytest.param(
            {"output_type": "display_data", "data": {"text/plain": TEXT_TABLE}}, id="data"
        ),
    ],
)
def test_pasted_output_is_ignored_only_if_a_provided_cell_printed_it(output):
    cells = make_answered_cells(TEXT_TABLE)
    provided_cell = next(cell for cell in cells if cell["id"] == "gymnasium")
    other_cells = [cell for cell in cells if cell is not provided_cell]

    def find_reasons_with(output_cell):
        submitted_cells = [*other_cells, {**output_cell, "outputs": [output]}]
        return find_reasons_by_pair([make_item(name, submitted_cells) for name in ("ann", "bob")])

    assert find_reasons_with({**provided_cell, "id": "new-id"}) == {}
    assert find_reasons_with({**provided_cell, "source": "edited = True"}) == {}
    assert find_reasons_with(make_code_cell("print(text)")) == {
        ("ann", "bob"): ["a written answer"]
    }


def test_short_shared_mistake_is_reported_unless_it_is_a_known_mistake():
    sources = load_independent_solutions()
    items = [
        make_code_item("ann", sources[8] + UNUSUAL_MISTAKE),
        make_code_item("bob", sources[9] + obfuscate_source(UNUSUAL_MISTAKE)),
        *make_classmates(8),
    ]
    failure = ExerciseResult("failed", 0, 10, [CheckResult("best", "Is best", "failed", 0, 10)])

    def make_results(result):
        return {student_id: {"greedy_policy": result} for student_id in ("ann", "bob", "s0")}

    assert find_reasons_by_pair(items) == {}
    assert find_reasons_by_pair(items, make_results(replace(failure, mistake="argmin"))) == {}
    assert find_reasons_by_pair(items, make_results(failure)) == {
        ("ann", "bob"): ["an odd mistake in greedy_policy"]
    }
