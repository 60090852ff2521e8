"""Grades the submissions of one `sarsalab grade` run, and writes each student's files."""

from dataclasses import dataclass, replace
from functools import partial

from tqdm import tqdm

from sarsalab.i18n import Text
from sarsalab.instructor.course.notebook_cells import read_cells_or_empty
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.reports.feedback_page import render_feedback_page
from sarsalab.instructor.reports.output_directory import OutputDirectory
from sarsalab.instructor.reports.student_rows import StudentRow, build_student_row
from sarsalab.instructor.reports.submission_content import (
    NO_CONTENT,
    SubmissionContent,
    SubmissionContentReader,
)
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.instructor.runner.grading_loop import GradingEvent, grade_and_record
from sarsalab.instructor.runner.outcome import Graded, Outcome, Ungraded
from sarsalab.instructor.runner.result_cache import ResultCache
from sarsalab.rendering.html import render_result_html
lazy from sarsalab.instructor.batch.course_grading import CourseGrading


@dataclass(frozen=True)
class _GradedWork:
    outcome: Outcome
    content: SubmissionContent


class GradingRun:
    """One run of `sarsalab grade`.

    Without a course, the run is its own `OutcomeRecorder`, and writes each student's files as soon
    as the outcome arrives. In a course, the gradebook is the recorder, and the files are written at
    the end, when partners' final grades are known.

    Attributes:
        config: The assignment and its settings.
        output: The locked output directory.
        course_grading: The course's part of the run, or None without a course.
        content_reader: Extracts what the pages show of each submission.
    """

    def __init__(
        self, config: GradingConfig, output: OutputDirectory, course_grading: CourseGrading | None
    ) -> None:
        self.config = config
        self.output = output
        self.course_grading = course_grading
        assignment = config.assignment
        if course_grading:
            writer = course_grading.writer
            cache_root = writer.course.root
            released_cells = writer.released_cells
            earlier_prose = writer.earlier_prose
        else:
            cache_root = output.path
            stub_path = assignment.get_directory("assignments") / f"{assignment.name}.ipynb"
            released_cells = read_cells_or_empty(stub_path)
            earlier_prose = set()
        self._cache = ResultCache(cache_root, assignment.name)
        self.content_reader = SubmissionContentReader(
            config, self._cache, released_cells, earlier_prose
        )
        self._rows: dict[str, StudentRow] = {}
        self._work_by_author: dict[str, _GradedWork] = {}

    def grade_submissions(
        self, submissions: list[SubmissionRecord], job_count: int | None
    ) -> list[StudentRow]:
        """Grade the submissions, and write every student's files.

        Args:
            submissions: The submissions to grade.
            job_count: The maximum number of job processes, or None for one per usable core.

        Returns:
            One row per student. In a course, this includes partners and students with an override,
            under their ids in the course.
        """
        course_grading = self.course_grading
        with tqdm(
            total=len(submissions), desc="Grading", unit=" students", leave=False, disable=None
        ) as progress_bar:

            def update_progress(_: GradingEvent) -> None:
                progress_bar.update()

            grade_and_record(
                submissions,
                self.config,
                self._cache,
                course_grading.writer if course_grading else self,
                job_count=job_count,
                before_record=self._collect_outcome,
                after_record=update_progress,
            )
        if not course_grading:
            return [self._rows[submission.id] for submission in submissions]
        rows = course_grading.finalize_grades(self._rows)
        for row in rows:
            self._write_student_files(row, course_grading.get_partner_author_name(row))
        return rows

    def get_content(self, row: StudentRow) -> SubmissionContent:
        """Return the content of the submission that counts for `row`: their own or a partner's."""
        return self._get_work(row).content

    def get_recorded_score(self, submission: SubmissionRecord) -> float | None:
        """Return the score that an earlier run wrote to the output directory, if any."""
        return self.output.read_score(submission)

    def record_outcome(self, event: GradingEvent) -> None:
        """Write the student's files to the output directory."""
        self._write_student_files(self._rows[event.submission.id], author_name="")

    def _collect_outcome(self, event: GradingEvent) -> None:
        submission = event.submission
        content = self.content_reader.get_content(event)
        # Keeping the cells of a whole class, with their outputs, would take too much memory.
        outcome = replace(event.outcome, notebook_cells=None)
        self._work_by_author[submission.id] = _GradedWork(outcome, content)

        row = replace(build_student_row(submission, outcome), change=event.score_change)
        if not self.course_grading:
            row = row.add_causes(self.content_reader.describe_points_mismatch(content))
        elif event.score_change or not self.course_grading.writer.has_current_result(submission):
            self.output.delete_student_files(self.course_grading.to_display_record(submission))
        self._rows[submission.id] = row

    def _get_work(self, row: StudentRow) -> _GradedWork:
        author_id = row.final.author if row.final else row.submission.id
        if author_id in self._work_by_author:
            return self._work_by_author[author_id]
        cause = row.final.cause if row.final else None
        return _GradedWork(Ungraded("not handed in", cause or Text("")), NO_CONTENT)

    def _write_student_files(self, row: StudentRow, author_name: str) -> None:
        work = self._get_work(row)
        outcome = work.outcome
        result: dict[str, object] | Ungraded
        if isinstance(outcome, Graded):
            result = outcome.result.to_json()
            checks_html = self._cache.get_or_compute(
                row.submission.id, "checks", result, partial(render_result_html, outcome.result)
            )
        else:
            result = outcome
            checks_html = ""
        if self.course_grading:
            row = self.course_grading.to_display_row(row)
        feedback_html = render_feedback_page(
            self.config, row, outcome, checks_html, work.content, author_name
        )
        self.output.write_student_files(row, result, feedback_html)
