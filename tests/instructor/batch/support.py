"""Synthetic classes, and helpers that run `sarsalab grade` and read its output."""

import csv
import json

from sarsalab.engine.reference import SOLUTION_REGION
from sarsalab.instructor.cli import main
from tests.support import get_known_mistakes, get_reference_source

ASSIGNMENT = "cliff_walking"
CORRECT_SOURCE = get_reference_source(ASSIGNMENT)
STUB_SOURCE = SOLUTION_REGION.sub("raise NotImplementedError()", CORRECT_SOURCE)
MISTAKE = get_known_mistakes(ASSIGNMENT)["sarsa_update"][0]


def make_class(directory, sources_by_student):
    """Write one script per student, and return `directory`."""
    directory.mkdir(exist_ok=True)
    for student_id, source in sources_by_student.items():
        (directory / f"{student_id}.py").write_text(source, encoding="utf-8")
    return directory


def build_arguments(submissions, output_directory, *flags):
    options = ["--assignment", ASSIGNMENT, "--out", output_directory, "--jobs", 1, *flags]
    return [str(argument) for argument in ("grade", submissions, *options)]


def run_grade(submissions, output_directory, *flags):
    return main(build_arguments(submissions, output_directory, *flags))


def read_grades(output_directory):
    """Return the rows of `grades.csv`, by student id."""
    with (output_directory / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def read_results(output_directory, student_id):
    return json.loads((output_directory / student_id / "results.json").read_text(encoding="utf-8"))


def read_feedback(output_directory, student_id):
    return (output_directory / student_id / "feedback.html").read_text(encoding="utf-8")
