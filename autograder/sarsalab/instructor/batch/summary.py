"""The summary that `sarsalab grade` prints when it finishes. Each function returns lines."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from statistics import fmean

from sarsalab.instructor.course.output_layout import ERROR_LOG_FILE
from sarsalab.instructor.lms import SheetReport
from sarsalab.instructor.reports.output_directory import OutputDirectory
from sarsalab.instructor.reports.student_rows import StudentRow
lazy from sarsalab.instructor.batch.course_grading import CourseGrading

MAX_SECTION_ITEMS = 20
MAX_NAMES_PER_LINE = 3
# Control characters and lone surrogates. A student's file name may contain terminal escape codes.
UNPRINTABLE_CHARACTER = re.compile(r"[\0-\x1f\x7f-\x9f\ud800-\udfff]")


def summarize_grading(rows: list[StudentRow], output: OutputDirectory) -> list[str]:
    """Summarize the autograded scores, and list the students who need attention."""
    # Partners share their author's submission, which is counted once.
    author_rows = [
        row
        for row in rows
        if row.status != "not handed in"
        and (not row.final or row.final.author == row.submission.id)
    ]
    scores = [row.score for row in author_rows if row.score is not None]
    headline = f"Graded {len(scores)} of {len(author_rows)} submissions"
    if cached_count := sum(row.is_cached for row in author_rows):
        headline += f" ({cached_count} unchanged)"
    if scores:
        headline += f", mean {fmean(scores):.1f} of {output.max_score:g}"

    unscored = [_format_cause(row) for row in author_rows if row.score is None]
    warnings = [_format_cause(row) for row in rows if row.score is not None and row.cause]
    changes = [f"{row.submission.display_name}: {row.change}" for row in author_rows if row.change]
    leftovers = output.list_leftover_directories([row.submission for row in rows])
    lines = [
        f"{headline}.",
        *format_section("No score, which is not a zero", unscored),
        *format_section("Needs review", warnings),
        *format_section("Scores that have changed", changes, max_items=None),
        *format_section("Directories left by an earlier run, not counted in this one", leftovers),
    ]
    if error_count := sum(row.status == "grader error" for row in author_rows):
        lines += [
            "",
            f"The grader itself failed on {error_count}. Run the same command to try those again.",
            f"Its traceback, if there was one, is in {output.path / '<id>' / ERROR_LOG_FILE}.",
        ]
    return lines


def summarize_final_grades(rows: list[StudentRow], course_grading: CourseGrading) -> list[str]:
    """Summarize the imports into the course and the final grades, with the causes of blanks."""
    final_grades = [row.final for row in rows if row.final]
    grades = [final.grade for final in final_grades if final.grade is not None]
    headline = f"Final grades: {len(grades)} of {len(final_grades)} students"
    if grades:
        headline += f", mean {fmean(grades):.1f} of {final_grades[0].max_grade:g}"

    absent_names, outdated_names = (
        [course_grading.to_display_record(submission).display_name for submission in submissions]
        for submissions in (course_grading.absent_submissions, course_grading.outdated_submissions)
    )
    conflicts = [
        f"{course_grading.get_display_id(conflict.student_id)}: {conflict.message}"
        for conflict in course_grading.conflicts
    ]
    lines = [
        *format_section("In the course, though not in this download", absent_names),
        *format_section("Not imported, because the course has a later attempt", outdated_names),
        *format_section("Manual grades that were not imported", conflicts, max_items=None),
        "",
        f"{headline}.",
    ]

    names_by_cause = defaultdict(list)
    for row in rows:
        if row.final and row.final.cause:
            names_by_cause[row.final.cause.en].append(row.submission.display_name)
    for cause, names in names_by_cause.items():
        students = (
            "; ".join(names) if len(names) <= MAX_NAMES_PER_LINE else f"{len(names)} students"
        )
        lines.append(_sanitize_line(f"  Blank for {students}: {cause}"))
    if lateness_warning := course_grading.describe_missing_lateness_data(rows):
        lines.append(lateness_warning)
    return lines


def summarize_sheet(report: SheetReport, reported_causes: Collection[str]) -> list[str]:
    """Summarize the filled sheet, omitting notes that repeat one of `reported_causes`."""
    notes = [note for note in report.notes if not any(cause in note for cause in reported_causes)]
    unmatched_names = [submission.display_name for submission in report.without_row]
    # No output file lists these items, so the sections are never truncated.
    return [
        *format_section("Notes on the sheet", notes, max_items=None),
        *format_section("Submitted, but not in the sheet", unmatched_names, max_items=None),
        *format_section(
            "In the sheet, but nothing submitted", report.without_submission, max_items=None
        ),
    ]


def format_paths(paths_by_label: Mapping[str, Path]) -> list[str]:
    """Format labelled paths in two aligned columns."""
    return [f"{label + ':':<11}{path}" for label, path in paths_by_label.items()]


def format_section(
    title: str, items: list[str], max_items: int | None = MAX_SECTION_ITEMS
) -> list[str]:
    """Format a titled list, truncated to `max_items`. An empty list produces no lines."""
    if not items:
        return []
    shown_items = items[:max_items]
    lines = ["", f"{title} ({len(items)}):", *(f"  {_sanitize_line(item)}" for item in shown_items)]
    if len(items) > len(shown_items):
        lines.append(f"  and {len(items) - len(shown_items)} more")
    return lines


def _sanitize_line(text: str) -> str:
    return UNPRINTABLE_CHARACTER.sub(" ", text)


def _format_cause(row: StudentRow) -> str:
    return f"{row.submission.display_name}: {row.cause}"
