"""Records grading outcomes in a course: a notebook in `autograded/` and scores in the gradebook.

The gradebook is written last, together with the digest of the graded files, so an interrupted run
never leaves an outdated grade that looks final.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

lazy from nbgrader.utils import parse_utc

from sarsalab.engine.result import Result, round_points
from sarsalab.errors import UsageError
from sarsalab.instructor.course.config import CONFIG_FILE, load_config
from sarsalab.instructor.course.gradebook import submission_files
from sarsalab.instructor.course.gradebook.autograded_notebook import (
    RebuiltNotebook,
    attach_results,
    hash_answer,
    rebuild_notebook,
)
from sarsalab.instructor.course.gradebook.mistakes import list_mistakes
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.scaling import scale_score
from sarsalab.instructor.course.gradebook.submission_files import EXCHANGE_FILES, TIMESTAMP_FILE
from sarsalab.instructor.course.gradebook.transactions import edit_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.lock import lock_course
from sarsalab.instructor.course.nbgrader_patches import skip_iri_parser_import
from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_checked_exercise,
    get_grade_id,
    get_sources_by_grade_id,
    get_stated_points,
    read_cells_or_empty,
)
from sarsalab.instructor.course.release_history import load_earlier_prose
from sarsalab.instructor.digests import hash_json, hash_path
from sarsalab.instructor.file_io import STATE_DIRECTORY, acquire_lock, read_json, write_file
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.instructor.runner.grading_loop import GradingEvent
from sarsalab.instructor.runner.outcome import Graded, Ungraded

type NotebookJson = dict[str, Any]


@contextmanager
def open_result_writer(course: Course, config: GradingConfig) -> Iterator[ResultWriter]:
    """Lock the course, and open an assignment's gradebook for writing.

    A second run on the same assignment is rejected. Any other command that changes the course is
    waited for.

    Args:
        course: The course.
        config: The assignment and its settings, whose points must be those of the release.

    Yields:
        The writer. Pending changes are committed when the block ends without an exception.
    """
    assignment = config.assignment.name
    busy_message = f"Another command is grading {assignment} in {course.root}. Wait for it."
    with (
        acquire_lock(course.root / STATE_DIRECTORY / f"{assignment}.lock", busy_message),
        lock_course(course.root),
    ):
        released_notebook = _read_released_notebook(course, config)
        with edit_gradebook(course, assignment) as gradebook:
            yield ResultWriter(gradebook, config, released_notebook)


class ResultWriter:
    """The `OutcomeRecorder` for one assignment of a course.

    Attributes:
        gradebook: The assignment's gradebook, open for writing.
        course: The course.
        late_policy: The course's late policy.
        calendar: The course's due dates.
        released_cells: The cells of the released notebook.
        earlier_prose: The prose of earlier releases.
        question_ids: The grade ids of the manually graded cells, in notebook order.
    """

    def __init__(
        self, gradebook: AssignmentGradebook, config: GradingConfig, released_notebook: NotebookJson
    ) -> None:
        self.gradebook = gradebook
        self.course = gradebook.course
        # Loaded here so that an invalid policy fails the command before any grading.
        course_config = load_config(self.course.root)
        self.late_policy = course_config.late.merge_nbgrader_policy(self.course)
        self.calendar = course_config.calendar
        self.released_cells: list[NotebookCell] = released_notebook["cells"]
        self.earlier_prose = load_earlier_prose(self.course, gradebook.assignment)
        self.question_ids = [
            get_grade_id(cell)
            for cell in self.released_cells
            if get_grade_id(cell) in gradebook.cell_points and not get_checked_exercise(cell)
        ]
        self._exercises_by_grade_id = {
            get_grade_id(cell): exercise
            for cell in self.released_cells
            if (exercise := get_checked_exercise(cell))
        }
        self._released_notebook = released_notebook
        self._release_digest = hash_json(released_notebook, config.digest)
        self._course_weights = config.settings.weights

    def validate_students(self, student_ids: Iterable[str]) -> None:
        """Raise `UsageError` for unknown students if nbgrader is configured not to add them."""
        unknown_ids = set(student_ids) - self.gradebook.students.keys()
        if unknown_ids and not self.course.config.Autograde.get("create_student", True):
            raise UsageError(
                f"These students are not in the gradebook: {sorted(unknown_ids)}. Add them with "
                "`nbgrader db student add`, or set Autograde.create_student to True."
            )

    def has_current_result(self, submission: SubmissionRecord) -> bool:
        """Return whether these files have a recorded result for the current release and checks."""
        recorded_digest = self.gradebook.get_entry(submission.id).notebook_digest
        return recorded_digest == self._hash_notebook_inputs(submission, None)

    def get_recorded_score(self, submission: SubmissionRecord) -> float | None:
        """Return the sum of the exercises' automatic scores, or None if any is missing."""
        grades = self.gradebook.get_grades(submission.id)
        scores = [
            grades[grade_id].auto_score
            for grade_id in self._exercises_by_grade_id
            if grade_id in grades
        ]
        if not scores or None in scores:
            return None
        return round_points(sum(score or 0 for score in scores))

    def get_answers_version(self, student_id: str) -> str:
        """Return the `version` for manual grades files: a digest of the answers and points."""
        points = [self.gradebook.cell_points[grade_id] for grade_id in self.question_ids]
        digest = hash_json(self.gradebook.get_entry(student_id).answer_digests, points)
        return f"v{digest[:8]}"  # The letter stops spreadsheets from parsing it as a number.

    def has_other_documents(self, submission: SubmissionRecord) -> bool:
        """Return whether a written answer could be in a file other than the graded notebook."""
        release_directory = self.course.get_directory("release", self.gradebook.assignment)
        return submission_files.has_other_documents(submission.path, release_directory)

    def record_outcome(self, event: GradingEvent) -> None:
        """Write the autograded notebook and the scores, preserving manual grades and comments."""
        submission = event.submission
        result = event.outcome.result if isinstance(event.outcome, Graded) else None
        failure = event.outcome if isinstance(event.outcome, Ungraded) else None
        weights = self._get_applied_weights(result)
        previous_score = self.get_recorded_score(submission)
        has_same_inputs = self._has_same_inputs(event)

        notebook = self.gradebook.get_or_create_notebook(submission.id)
        entry = self.gradebook.get_or_create_entry(submission.id)
        has_same_score = previous_score == (result.score if result else None)
        signature = submission_files.compute_file_signature(str(submission.path))
        if has_same_inputs and has_same_score and entry.weights == weights:
            entry.graded_signature = signature  # A copy of the course changes the files' times.
            return
        is_weight_change = has_same_inputs and entry.weights != weights

        if failure or previous_score is None:
            notebook.flagged = bool(failure)
        if not (result and is_weight_change and self._update_weighted_outputs(submission, result)):
            self._rebuild_autograded_notebook(event, result)
        self._record_timestamp(submission)
        self._record_exercise_scores(submission, result)
        entry.graded_digest = hash_path(submission.path)
        entry.graded_signature = signature
        entry.mistakes = list_mistakes(result) if result else {}
        entry.notebook_digest = self._hash_notebook_inputs(submission, failure)
        entry.weights = weights
        entry.failure = [failure.status, failure.cause.en, failure.cause.zh] if failure else None
        # A weight change is cheap to repeat after an interruption, so it is left to the commit at
        # the end of the run.
        if not is_weight_change:
            self.gradebook.commit()

    def _has_same_inputs(self, event: GradingEvent) -> bool:
        """Return whether the recorded outcome can differ from this one only by its weights."""
        submission, outcome = event.submission, event.outcome
        if isinstance(outcome, Graded) and not outcome.is_cached:
            return False
        failure = outcome if isinstance(outcome, Ungraded) else None
        recorded_digest = self.gradebook.get_entry(submission.id).notebook_digest
        return (
            submission.id in self.gradebook.submitted_notebooks
            and recorded_digest == self._hash_notebook_inputs(submission, failure)
            and self._get_notebook_path(submission).exists()
        )

    def _get_applied_weights(self, result: Result | None) -> dict[str, float | None]:
        """Return the course's weight of each mistake in `result`, or None where it sets none."""
        if result is None:
            return {}
        return {
            mistake: self._course_weights.get(mistake)
            for exercise_result in result.exercises.values()
            for mistake in exercise_result.weights
        }

    def _update_weighted_outputs(self, submission: SubmissionRecord, result: Result) -> bool:
        """Update only the outputs that depend on weights. Return False if there is no notebook."""
        cells = read_cells_or_empty(self._get_notebook_path(submission))
        if not cells:
            return False
        exercises = [name for name, exercise in result.exercises.items() if exercise.weights]
        self._write_notebook(submission, attach_results(cells, result, exercises))
        return True

    def _rebuild_autograded_notebook(self, event: GradingEvent, result: Result | None) -> None:
        submission = event.submission
        rebuilt = rebuild_notebook(self.released_cells, event.notebook_cells, self.earlier_prose)
        self._record_answers(submission, rebuilt, is_graded=result is not None)
        self._copy_exchange_files(submission)
        cells = attach_results(rebuilt.cells, result, result.exercises) if result else rebuilt.cells
        self._write_notebook(submission, cells)

    def _record_answers(
        self, submission: SubmissionRecord, rebuilt: RebuiltNotebook, *, is_graded: bool
    ) -> None:
        """Give 0 to blank answers, and invalidate the manual grades of answers that changed."""
        gradebook = self.gradebook
        blank_ids: set[str] = set()
        if is_graded and rebuilt.unanswered and not self.has_other_documents(submission):
            blank_ids = rebuilt.unanswered

        answers = get_sources_by_grade_id(rebuilt.cells)
        stubs = get_sources_by_grade_id(self.released_cells)
        submission_digest = hash_path(submission.path)
        digests = {
            grade_id: hash_answer(answers[grade_id], stubs[grade_id], submission_digest)
            for grade_id in self.question_ids
        }
        entry = gradebook.get_or_create_entry(submission.id)
        previous_digests = entry.answer_digests or {}
        entry.answer_digests = digests

        for grade_id, digest in digests.items():
            if grade_id in previous_digests and previous_digests[grade_id] != digest:
                gradebook.invalidate_manual_grade(submission.id, grade_id)
            score = 0 if grade_id in blank_ids else None
            self._record_score(submission.id, grade_id, score, gradebook.cell_points[grade_id])
        for grade_id, comment in gradebook.get_comments(submission.id).items():
            comment.auto_comment = "No response." if grade_id in blank_ids else None

    def _record_exercise_scores(self, submission: SubmissionRecord, result: Result | None) -> None:
        """Store the automatic scores, and invalidate the manual grades of changed exercises."""
        gradebook = self.gradebook
        grades = gradebook.get_grades(submission.id)
        has_new_files = gradebook.get_entry(submission.id).graded_digest != hash_path(
            submission.path
        )
        for grade_id, exercise in self._exercises_by_grade_id.items():
            previous_score = grades[grade_id].auto_score
            if result:
                exercise_result = result.exercises[exercise]
                self._record_score(
                    submission.id, grade_id, exercise_result.score, exercise_result.max_score
                )
            else:
                self._record_score(submission.id, grade_id, None, 0)
            # Without a score to compare, any change to the files may have changed the exercise.
            if grades[grade_id].auto_score != previous_score or (not result and has_new_files):
                gradebook.invalidate_manual_grade(submission.id, grade_id)

    def _record_score(
        self, student_id: str, grade_id: str, score: float | None, points: float
    ) -> None:
        """Store an automatic score out of `points`, or clear it if `score` is None."""
        entry = self.gradebook.get_or_create_entry(student_id)
        auto_scores = dict(entry.auto_scores or {})
        auto_scores.pop(grade_id, None)
        if score is not None:
            auto_scores[grade_id] = [score, points]
            score = scale_score(score, points, self.gradebook.cell_points[grade_id])
        entry.auto_scores = auto_scores
        self.gradebook.set_auto_score(student_id, grade_id, score)

    def _record_timestamp(self, submission: SubmissionRecord) -> None:
        """Store the exchange's timestamp, and flag the submission if it cannot be parsed."""
        notebook = self.gradebook.get_or_create_notebook(submission.id)
        timestamp_path = submission.path / TIMESTAMP_FILE
        if timestamp_path.is_file():
            timestamp = _read_timestamp(timestamp_path)
            notebook.submitted_assignment.timestamp = timestamp
            notebook.flagged = notebook.flagged or timestamp is None
        elif self.gradebook.get_entry(submission.id).imported_record:
            notebook.submitted_assignment.timestamp = None
        entry = self.gradebook.get_or_create_entry(submission.id)
        entry.timestamp = notebook.submitted_assignment.timestamp

    def _copy_exchange_files(self, submission: SubmissionRecord) -> None:
        autograded_directory = self._get_notebook_path(submission).parent
        for file_name in EXCHANGE_FILES:
            source_path = submission.path / file_name
            if source_path.is_file() and not source_path.is_symlink():
                write_file(autograded_directory / file_name, source_path.read_bytes())
            else:
                (autograded_directory / file_name).unlink(missing_ok=True)

    def _write_notebook(self, submission: SubmissionRecord, cells: list[NotebookCell]) -> None:
        notebook = {**self._released_notebook, "nbformat_minor": 5, "cells": cells}
        content = json.dumps(notebook, ensure_ascii=False).encode(errors="replace")
        write_file(self._get_notebook_path(submission), content)

    def _get_notebook_path(self, submission: SubmissionRecord) -> Path:
        return self.course.get_notebook_path("autograded", self.gradebook.assignment, submission.id)

    def _hash_notebook_inputs(self, submission: SubmissionRecord, failure: Ungraded | None) -> str:
        cause = failure.cause.en if failure else None
        return hash_json(self._release_digest, hash_path(submission.path), cause)


def _read_released_notebook(course: Course, config: GradingConfig) -> NotebookJson:
    path = course.get_notebook_path("release", config.assignment.name)
    remedy = f"Run `sarsalab release {course.root}` first."
    if not path.is_file():
        raise UsageError(f"Grading needs {path}, which is missing. {remedy}")
    notebook: NotebookJson = read_json(path)
    if get_stated_points(notebook["cells"]) != config.exercise_points:
        raise UsageError(f"The points in {CONFIG_FILE} are not those of the release. {remedy}")
    return notebook


def _read_timestamp(path: Path) -> datetime | None:
    skip_iri_parser_import()  # The first use of `parse_utc` imports nbgrader.
    try:
        timestamp: datetime | None = parse_utc(path.read_text(encoding="utf-8-sig").strip())
    except ValueError, OverflowError:
        return None
    return timestamp
