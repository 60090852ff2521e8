"""Writes the output files that cover the whole class, at the end of `sarsalab grade`."""

from pathlib import Path

from sarsalab.instructor.batch import summary
from sarsalab.instructor.batch.grades_table import build_grades_table
from sarsalab.instructor.batch.grading_run import GradingRun
from sarsalab.instructor.course.output_layout import (
    FEEDBACK_FILE,
    FEEDBACK_ZIP,
    GRADES_FILE,
    HISTORY_FILE,
    MANUAL_GRADING_FILE,
    REPORT_FILE,
    SHEET_STEM,
    store_output_directory,
)
from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.lms import GradeSheet, SubmissionRecord, write_feedback_zip, write_table
from sarsalab.instructor.lms.matching import RowMatches
from sarsalab.instructor.lms.models import LMS_SYSTEMS
from sarsalab.instructor.reports.class_report import render_class_report
from sarsalab.instructor.reports.manual_grading.student_work import ManualGradingItem
from sarsalab.instructor.reports.output_directory import OutputDirectory
from sarsalab.instructor.reports.student_rows import StudentRow


def write_class_files(
    run: GradingRun, rows: list[StudentRow], sheet: GradeSheet | None, *, autograded_only: bool
) -> list[str]:
    """Write the grades table, the report, and whichever of the other class files apply.

    Args:
        run: The completed run.
        rows: One row per student.
        sheet: The LMS's grade sheet, if there is one to fill.
        autograded_only: Whether to fill the sheet with autograded scores instead of final grades.

    Returns:
        The lines of the summary to print.
    """
    output = run.output
    assignment = run.config.assignment
    course_grading = run.course_grading
    items = _build_manual_grading_items(run, rows)
    course_rows = rows
    if course_grading:
        rows = list(map(course_grading.to_display_row, course_rows))

    write_table(output.path / GRADES_FILE, build_grades_table(assignment, rows, output.max_score))
    report_html = render_class_report(assignment, rows, output.max_score, items)
    output.write_class_file(REPORT_FILE, report_html)
    lines = summary.summarize_grading(rows, output)
    paths_by_label = {
        "Grades": output.path / GRADES_FILE,
        "Report": output.path / REPORT_FILE,
        "Feedback": output.path / "<id>" / FEEDBACK_FILE,
    }

    if course_grading:
        page = course_grading.render_grading_page(assignment, items)
        write_file(output.path / MANUAL_GRADING_FILE, page)
        store_output_directory(course_grading.writer.course, assignment.name, output.path)
        lines += summary.summarize_final_grades(rows, course_grading)
        paths_by_label["Marking"] = output.path / MANUAL_GRADING_FILE
        write_table(output.path / HISTORY_FILE, course_grading.build_history_table())
        paths_by_label["History"] = output.path / HISTORY_FILE
        feedback_rows = {
            course_grading.get_lms_record(row): course_grading.to_display_row(row)
            for row in course_grading.select_uploadable_rows(course_rows)
        }
        sheet_rows = course_grading.get_sheet_rows()
        matches = {
            row.submission: sheet_rows[course_row.submission.id]
            for row, course_row in zip(rows, course_rows, strict=True)
            if course_row.submission.id in sheet_rows
        }
    else:
        feedback_rows = {row.submission: row for row in rows}
        matches = None

    if any(submission.system in LMS_SYSTEMS for submission in feedback_rows):
        lines += _write_feedback_zip(output, feedback_rows, sheet)
        paths_by_label["To upload"] = output.path / FEEDBACK_ZIP

    if sheet:
        sheet_path, sheet_lines = _fill_sheet(
            output, rows, sheet, matches, autograded_only=autograded_only
        )
        lines += sheet_lines
        paths_by_label["To import"] = sheet_path
    return [*lines, "", *summary.format_paths(paths_by_label)]


def _build_manual_grading_items(run: GradingRun, rows: list[StudentRow]) -> list[ManualGradingItem]:
    """Build one item per submission. A team's work is listed under one member."""
    if run.course_grading:
        return run.course_grading.build_manual_grading_items(rows, run.get_content)
    items_by_path: dict[Path, ManualGradingItem] = {}
    for row in rows:
        submission = row.submission
        item = ManualGradingItem(submission.id, submission.name, run.get_content(row).work)
        items_by_path.setdefault(submission.path, item)
    return list(items_by_path.values())


def _write_feedback_zip(
    output: OutputDirectory, rows: dict[SubmissionRecord, StudentRow], sheet: GradeSheet | None
) -> list[str]:
    """Write the zip of feedback pages, and return its section of the summary."""
    page_paths = {
        submission: output.get_student_directory(row.submission) / FEEDBACK_FILE
        for submission, row in rows.items()
    }
    roster = sheet.roster if sheet else None
    notes = write_feedback_zip(output.path / FEEDBACK_ZIP, page_paths, roster)
    return summary.format_section("Notes on the feedback zip", notes, max_items=None)


def _fill_sheet(
    output: OutputDirectory,
    rows: list[StudentRow],
    sheet: GradeSheet,
    matches: RowMatches | None,
    *,
    autograded_only: bool,
) -> tuple[Path, list[str]]:
    """Write a filled copy of `sheet`, and return its path and its sections of the summary."""
    final_grades = {row.submission: row.final for row in rows if row.final}
    if final_grades and not autograded_only:
        scores = {submission: final.grade for submission, final in final_grades.items()}
        causes = {
            submission: final.cause.en for submission, final in final_grades.items() if final.cause
        }
        max_score = next(iter(final_grades.values())).max_grade
    else:
        scores = {row.submission: row.score for row in rows}
        causes = {}
        max_score = output.max_score
    report = sheet.fill_grades(scores, max_score, output.staging_directory, causes, matches)
    path = report.path.replace(output.path / f"{SHEET_STEM}{report.path.suffix}")
    return path, summary.summarize_sheet(report, set(causes.values()))
