"""Measures the steps from a Canvas download to final grades."""

import csv
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

from tests.benchmarks.baseline_graders import ASSIGNMENT
from tests.benchmarks.measurement import (
    ResourceUsage,
    create_temporary_directory,
    measure_usage,
    run_command,
    verify_equal,
)
from tests.benchmarks.synthetic_class import Student

QUESTION = "policy"
FIRST_STUDENT_ID = 1000


class CanvasDownload:
    """A download of the students' notebooks, with its own copy of a released course."""

    def __init__(self, released_course: Path, students: list[Student]) -> None:
        self._directory = create_temporary_directory()
        self._output_directory = self._directory / "out"
        self._student_ids = range(FIRST_STUDENT_ID, FIRST_STUDENT_ID + len(students))
        shutil.copytree(released_course, self._directory / "course")
        with ZipFile(self._directory / "submissions.zip", "w") as archive:
            for student_id, student in zip(self._student_ids, students, strict=True):
                file_name = f"student_{student_id}_9{student_id}_{ASSIGNMENT}.ipynb"
                archive.writestr(file_name, json.dumps(student.notebook))

    def measure_grading(self, *extra_arguments: object) -> ResourceUsage:
        command = f"sarsalab grade submissions.zip --assignment {ASSIGNMENT} --course course"
        with measure_usage() as usage:
            run_command(*command.split(), "--out", "out", *extra_arguments, cwd=self._directory)
        has_page = (self._output_directory / "marking.html").exists()
        verify_equal(has_page, True, "marking.html exists")
        with ZipFile(self._output_directory / "feedback.zip") as archive:
            verify_equal(len(archive.namelist()), len(self._student_ids), "pages in feedback.zip")
        return usage

    def measure_manual_grade_import(self, manual_grade: float) -> ResourceUsage:
        rows = [f"{student_id},{manual_grade}" for student_id in self._student_ids]
        table = "\n".join([f"id,{QUESTION}", *rows])
        (self._directory / "marks.csv").write_text(table, encoding="utf-8")
        return self.measure_grading("--marks", "marks.csv")

    def measure_weight_change(self, mistake: str, weight: float) -> ResourceUsage:
        config_path = self._directory / "course" / "sarsalab.toml"
        with config_path.open("a", encoding="utf-8") as file:
            file.write(f'\n[weights.{ASSIGNMENT}]\n"{mistake}" = {weight}\n')
        return self.measure_grading()

    def verify_final_grades(self, expected_grade: float) -> None:
        with (self._output_directory / "grades.csv").open(encoding="utf-8-sig") as file:
            grades = {row["final"] for row in csv.DictReader(file)}
        verify_equal(grades, {f"{expected_grade:g}"}, "final grades")
