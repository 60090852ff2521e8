"""Generates synthetic students by filling in the solution cells of a released notebook."""

import base64
import random
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice, repeat
from pathlib import Path

from sarsalab.instructor.file_io import read_json
from tests.benchmarks.notebooks import (
    Cell,
    Notebook,
    get_code_by_cell_id,
    get_exercise_name,
    make_code_cell,
    read_toml,
)

# The code for the solution regions of each cell, by cell id.
type Implementations = dict[str, str]

STYLES_DIRECTORY = Path(__file__).with_name("styles")
CORPUS_DIRECTORY = Path(__file__).parents[1] / "corpus"
SOLUTION_REGION = re.compile(
    r"^(?P<indent> *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.MULTILINE | re.DOTALL
)
REGION_SEPARATOR = "---\n"
MAX_SHUFFLE_ATTEMPTS = 100_000
WRITTEN_ANSWER_WORD_COUNT = 120

INFINITE_LOOP = "while True:\n    pass"
SLOW_WRONG_BODY = """import time
end = time.thread_time() + 0.1
while time.thread_time() < end:
    pass
return 0"""
TOP_LEVEL_INFINITE_LOOPS = """def spin():
    while True:
        pass
X = spin()
X += spin()
X -= spin()"""


@dataclass(frozen=True)
class Student:
    notebook: Notebook
    failing_exercises: list[str] = field(default_factory=list)  # exactly these must lose points


def assign_student_ids(students: list[Student]) -> dict[str, Student]:
    return {f"student_{number:04}": student for number, student in enumerate(students, 1)}


class StudentFactory:
    """Creates students for one assignment, using its styles file or else the reference solution."""

    def __init__(self, course: Path, assignment: str) -> None:
        notebook_path = Path(assignment, f"{assignment}.ipynb")
        self._assignment = assignment
        self._released_notebook = read_json(course / "release" / notebook_path)
        self._reference_code = get_code_by_cell_id(read_json(course / "source" / notebook_path))
        styles_path = STYLES_DIRECTORY / f"{assignment}.toml"
        self._styles: dict[str, list[str]] = read_toml(styles_path) if styles_path.exists() else {}

    def create_correct_students(self, count: int, *, is_unique: bool = True) -> list[Student]:
        """Create students with full scores. A smaller class is a prefix of a larger one.

        With `is_unique`, a comment in every function keeps the grader from reusing one student's
        result for another.
        """
        combinations = self._iter_style_combinations() if self._styles else repeat({})
        return [
            Student(self._fill_notebook(implementations, index if is_unique else None))
            for index, implementations in enumerate(islice(combinations, count))
        ]

    def create_students_with_answers(self, count: int, mistakes: Implementations) -> list[Student]:
        """Create students who all make the same mistakes, and have a written answer to grade."""
        students = []
        for index, implementations in enumerate(islice(self._iter_style_combinations(), count)):
            notebook = self._fill_notebook(implementations | mistakes)
            vocabulary = "".join(notebook["cells"][0]["source"]).split()
            answer = " ".join(random.Random(index).choices(vocabulary, k=WRITTEN_ANSWER_WORD_COUNT))
            cells = [
                cell | {"source": answer} if _is_written_answer(cell) else cell
                for cell in notebook["cells"]
            ]
            students.append(Student(notebook | {"cells": cells}, list(mistakes)))
        return students

    def create_slow_students(self) -> dict[str, Student]:
        """Create the students who are the most expensive to grade, keyed by a description."""
        top_level_student = self._create_uniform_student("while True:\n    X")
        top_level_student.notebook["cells"].insert(
            0, make_code_cell("spin", TOP_LEVEL_INFINITE_LOOPS)
        )
        return {
            "an infinite loop in every exercise": self._create_uniform_student(INFINITE_LOOP),
            "infinite loops at top level too": top_level_student,
            "only wrong functions that take 0.1 s": self._create_uniform_student(SLOW_WRONG_BODY),
        }

    def create_mostly_wrong_students(self, count: int) -> list[Student]:
        """Create students of whom 70% make a corpus mistake and 20% have an infinite loop."""
        corpus_directory = CORPUS_DIRECTORY / self._assignment
        base_source = (corpus_directory / "base.py").read_text(encoding="utf-8")
        entries = list(read_toml(corpus_directory / "wrong.toml").values())
        mistakes = cycle(random.Random(0).sample(entries, len(entries)))
        looping_cell_ids = cycle(reversed(self._styles))
        students = []
        for index, implementations in enumerate(islice(self._iter_style_combinations(), count)):
            if index % 10 == 9:
                students.append(Student(self._fill_notebook(implementations, index)))
            elif index % 5 == 1:
                cell_id = next(looping_cell_ids)
                notebook = self._fill_notebook(implementations | {cell_id: INFINITE_LOOP}, index)
                students.append(Student(notebook, [get_exercise_name(cell_id)]))
            else:
                mistake = next(mistakes)
                cell = make_code_cell("rewritten", f"{base_source}\n{mistake['code']}")
                notebook = self._released_notebook | {"cells": [cell]}
                students.append(Student(notebook, [mistake["exercise"]]))
        return students

    def create_student_from_source(self, source: str) -> Student:
        """Create a student whose whole solution is in the first solution cell."""
        first_cell_id, *other_cell_ids = self._styles
        code = {first_cell_id: source} | dict.fromkeys(other_cell_ids, "pass")
        return Student(self._replace_cell_sources(code))

    def create_students_with_outputs(self, count: int, megabytes: int) -> list[Student]:
        """Create correct students with large saved outputs: half an image, half printed lines."""
        half_bytes = megabytes * 500_000
        line = "step 1234: x=-0.512345, v=0.012345\n"
        image = base64.b64encode(random.Random(0).randbytes(half_bytes * 3 // 4)).decode()
        outputs = [
            {"output_type": "display_data", "metadata": {}, "data": {"image/png": image}},
            {"output_type": "stream", "name": "stdout", "text": [line] * (half_bytes // len(line))},
        ]
        output_cell = make_code_cell("experiment", "") | {"outputs": outputs}
        students = self.create_correct_students(count)
        for student in students:
            student.notebook["cells"].append(output_cell)
        return students

    def _create_uniform_student(self, body: str) -> Student:
        """Create a student who writes the same incorrect `body` in every exercise."""
        return Student(self._fill_notebook(dict.fromkeys(self._styles, body)), list(self._styles))

    def _iter_style_combinations(self) -> Iterator[Implementations]:
        """Yield distinct combinations of one style for each cell.

        After the first, they come in groups that use every style once, so that all groups cost
        about the same to grade.
        """
        first_combination = {cell_id: styles[0] for cell_id, styles in self._styles.items()}
        yield first_combination
        rng = random.Random(0)
        used_combinations = {tuple(first_combination.values())}
        for _ in range(MAX_SHUFFLE_ATTEMPTS):
            shuffled_styles = [rng.sample(styles, len(styles)) for styles in self._styles.values()]
            group = list(zip(*shuffled_styles, strict=True))
            if used_combinations.isdisjoint(group):
                used_combinations.update(group)
                for combination in group:
                    yield dict(zip(self._styles, combination, strict=True))
        raise ValueError(
            f"The styles of {self._assignment} give only {len(used_combinations)} distinct "
            "students. Use a smaller class, or add styles."
        )

    def _fill_notebook(
        self, implementations: Implementations, student_index: int | None = None
    ) -> Notebook:
        """Solve the notebook, with the reference solution in cells that have no implementation.

        If `student_index` is given, it is inserted as a comment above every solution region.
        """
        code = dict(self._reference_code)
        if student_index is not None:
            for cell_id, source in code.items():
                code[cell_id] = SOLUTION_REGION.sub(rf"\g<indent># {student_index}\n\g<0>", source)
        for cell_id, implementation in implementations.items():
            code[cell_id] = _replace_solution_regions(code[cell_id], implementation)
        return self._replace_cell_sources(code)

    def _replace_cell_sources(self, code: dict[str, str]) -> Notebook:
        cells = [
            cell | {"source": code[cell["id"]]} if cell["id"] in code else cell
            for cell in self._released_notebook["cells"]
        ]
        return self._released_notebook | {"cells": cells}


def _is_written_answer(cell: Cell) -> bool:
    is_solution = cell["metadata"].get("nbgrader", {}).get("solution")
    return cell["cell_type"] == "markdown" and bool(is_solution)


def _replace_solution_regions(source: str, implementation: str) -> str:
    bodies = cycle(implementation.split(REGION_SEPARATOR))
    return SOLUTION_REGION.sub(
        lambda region: textwrap.indent(next(bodies).rstrip(), region["indent"]), source
    )
