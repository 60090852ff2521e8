"""The final grade, which is never stored: every output computes it here from the gradebook."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import ceil

from sarsalab.engine.result import round_points
from sarsalab.i18n import Text
from sarsalab.instructor.course.config import CourseConfig, load_config
from sarsalab.instructor.course.gradebook.lateness import Lateness, compute_lateness
from sarsalab.instructor.course.gradebook.submission_files import compute_file_signature
from sarsalab.instructor.course.gradebook.teams import find_team_authors
from sarsalab.instructor.course.late_policy import SECONDS_PER_DAY, LatePolicy
from sarsalab.instructor.course.notebook_cells import get_cell_label, is_check_grade_id
from sarsalab.instructor.digests import hash_path
from sarsalab.instructor.lms.models import MOODLE
lazy from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
lazy from sarsalab.instructor.course.gradebook.roster import compute_display_ids

# The causes of a grade that is not final.
NOT_GRADED = Text("Not autograded yet.", "尚未自动评分。")
RESUBMITTED = Text("Handed in again, and not autograded since.", "已重新提交，尚未重新自动评分。")
POINTS_CHANGED = Text("Not autograded since the points changed.", "分值修改后尚未重新自动评分。")
MANUAL_GRADE_MISSING = Text("Not marked yet: {cells}.", "尚未评阅：{cells}。")
MANUAL_GRADE_INVALIDATED = Text(
    "Marked before the work or its points changed, so to be marked again: {cells}.",
    "评阅之后作业或分值有改动，需要重新评阅：{cells}。",
)
MANUAL_GRADE_TOO_HIGH = Text(
    "Marked above its points: {cells}.", "所给分数超过了该题分值：{cells}。"
)
DAYS_LATE_UNKNOWN = Text(
    "Late, but the number of days (days_late) is not known yet.", "迟交，但迟交天数尚未确定。"
)
INVALID_TIMESTAMP = Text(
    "The time of handing in cannot be read, so days_late is not known yet.",
    "无法读取提交时间，是否迟交尚未确定。",
)
WORKSHEET_MISSING = Text(
    "It is not known whether the work is late. That needs Moodle's worksheet, or days_late.",
    "是否迟交尚未确定，需要 Moodle 评分表或迟交天数。",
)
OVERRIDE_TOO_HIGH = Text(
    "The override is above the assignment's points, so it must be set again.",
    "老师给定的成绩超过了作业总分，需要重新给定。",
)
NO_SUBMISSION = Text("Nothing handed in.", "没有提交作业。")
MULTIPLE_SUBMISSIONS = Text(
    "Several partners have handed in: {students}.", "多位合作者各自提交了作业：{students}。"
)

LATE = Text("Late.", "迟交。")
LATE_BY = Text("Late by {days}.", "迟交 {days}。")
ONE_DAY = Text("1 day", "1 天")
MULTIPLE_DAYS = Text("{count} days", "{count} 天")


@dataclass(frozen=True)
class ManualGrade:
    """The grade of one written question.

    Attributes:
        score: The score, or None until the current answer has a valid grade.
        points: The maximum score.
        comment: The instructor's comment on the answer, or "".
        extra_credit: The part of `score` that was given as extra credit in formgrader.
    """

    score: float | None
    points: float
    comment: str
    extra_credit: float = 0


@dataclass(frozen=True)
class FinalGrade:
    """One student's grade for one assignment, with its components.

    Attributes:
        grade: The final grade, or None if it is not final yet.
        max_grade: The total points of the exercises and the written questions.
        cause: Why `grade` is None.
        author: The id of the student whose submission counts: this student, or a partner.
        earned: The sum of the cells' scores, before the late penalty and any override.
        exercises: The exercises' part of `earned`, including manual grades on check cells.
        manual_grades: The grades of the written questions, by question name.
        penalty: The points deducted for lateness.
        lateness: A description such as "Late by 2 days.", or None unless the work is late.
        is_overridden: Whether the instructor has set `grade` directly.
        comments: The instructor's comments, other than those in `manual_grades`.
    """

    grade: float | None
    max_grade: float
    cause: Text | None
    author: str
    earned: float | None = None
    exercises: float | None = None
    manual_grades: dict[str, ManualGrade] = field(default_factory=dict)
    penalty: float = 0
    lateness: Text | None = None
    is_overridden: bool = False
    comments: tuple[str, ...] = ()

    @property
    def written(self) -> float | None:
        """The written questions' part of `earned`, or None while one of them has no grade."""
        return _sum_scores(manual_grade.score for manual_grade in self.manual_grades.values())


def read_final_grades(
    gradebook: AssignmentGradebook, config: CourseConfig | None = None
) -> dict[str, FinalGrade]:
    """Compute the final grades under the course's current settings, without writing anything.

    Args:
        gradebook: The assignment's gradebook.
        config: The course's settings, if the caller has already loaded them.

    Returns:
        The final grade of every student who has submitted, is in a team or has an override, in
        order of student id.
    """
    course = gradebook.course
    config = config or load_config(course.root)
    policy = config.late.merge_nbgrader_policy(course)

    # A graded submission counts even if its files have been archived.
    submitter_ids = gradebook.list_submitter_ids() | gradebook.submitted_notebooks.keys()
    overridden_ids = {
        student_id for student_id, entry in gradebook.entries.items() if entry.override is not None
    }
    team_authors = find_team_authors(gradebook)
    members_by_author = defaultdict(list)
    for student_id, author_ids in team_authors.items():
        if len(author_ids) == 1:
            members_by_author[author_ids[0]].append(student_id)

    has_ambiguous_team = any(len(author_ids) > 1 for author_ids in team_authors.values())
    display_ids = compute_display_ids(gradebook) if has_ambiguous_team else {}

    final_grades = {}
    for student_id in sorted(submitter_ids | overridden_ids | team_authors.keys()):
        author_ids = team_authors.get(student_id, [student_id])
        if len(author_ids) > 1:
            cause = MULTIPLE_SUBMISSIONS.format(
                students=", ".join(display_ids[author_id] for author_id in author_ids)
            )
            final_grade = FinalGrade(None, gradebook.max_grade, cause, student_id)
        elif author_ids and author_ids[0] in submitter_ids:
            [author_id] = author_ids
            member_ids = members_by_author.get(author_id, [author_id])
            final_grade = _compute_submission_grade(
                gradebook, config, policy, author_id, member_ids
            )
        else:
            final_grade = FinalGrade(None, gradebook.max_grade, NO_SUBMISSION, student_id)
        final_grades[student_id] = _apply_individual_changes(gradebook, student_id, final_grade)
    return final_grades


def store_late_penalties(
    gradebook: AssignmentGradebook, final_grades: Mapping[str, FinalGrade]
) -> None:
    """Copy the late penalties to nbgrader's column, for instructors' own plugins and templates.

    sarsalab never reads that column. Every command that changes grades calls this function.
    """
    for student_id, final_grade in final_grades.items():
        gradebook.set_late_penalty(student_id, final_grade.penalty)


def _apply_individual_changes(
    gradebook: AssignmentGradebook, student_id: str, final_grade: FinalGrade
) -> FinalGrade:
    """Add the student's general comment and override, which their team does not share."""
    entry = gradebook.get_entry(student_id)
    if entry.comment:
        final_grade = replace(final_grade, comments=(*final_grade.comments, entry.comment))
    if entry.override is not None and entry.override > final_grade.max_grade:
        final_grade = replace(final_grade, grade=None, cause=OVERRIDE_TOO_HIGH)
    elif entry.override is not None:
        grade = round_points(entry.override)
        final_grade = replace(final_grade, grade=grade, cause=None, is_overridden=True)
    return final_grade


def _compute_submission_grade(
    gradebook: AssignmentGradebook,
    config: CourseConfig,
    policy: LatePolicy,
    author_id: str,
    member_ids: list[str],
) -> FinalGrade:
    """Compute the grade of `author_id`'s submission, which all of `member_ids` share."""
    scores: dict[str, float | None] = dict.fromkeys(gradebook.cell_points)
    cause = _find_regrade_cause(gradebook, config.settings[gradebook.assignment].weights, author_id)
    if cause is None:
        valid_scores, cause = _collect_valid_scores(gradebook, author_id)
        scores.update(valid_scores)
    earned = None if cause else _sum_scores(scores.values())

    lateness = compute_lateness(gradebook, policy, config.calendar, author_id, member_ids)
    penalty, lateness_cause = _compute_penalty(policy, author_id, earned or 0, lateness)
    if lateness_cause == INVALID_TIMESTAMP and gradebook.get_submission(author_id).system == MOODLE:
        lateness_cause = WORKSHEET_MISSING
    cause = cause or lateness_cause

    comments = {
        grade_id: comment.manual_comment
        for grade_id, comment in gradebook.get_comments(author_id).items()
        if comment.manual_comment
    }
    check_ids = [grade_id for grade_id in scores if is_check_grade_id(grade_id)]
    question_ids = [grade_id for grade_id in scores if not is_check_grade_id(grade_id)]
    return FinalGrade(
        grade=None if cause or earned is None else _round_score(earned - penalty),
        max_grade=gradebook.max_grade,
        cause=cause,
        author=author_id,
        earned=earned,
        exercises=_sum_scores(scores[grade_id] for grade_id in check_ids),
        manual_grades={
            get_cell_label(grade_id): ManualGrade(
                scores[grade_id],
                gradebook.cell_points[grade_id],
                comments.get(grade_id, ""),
                _get_extra_credit(gradebook, author_id, grade_id),
            )
            for grade_id in question_ids
        },
        penalty=penalty,
        lateness=_format_lateness(lateness),
        comments=tuple(
            f"{get_cell_label(grade_id)}: {comment}"
            for grade_id, comment in comments.items()
            if grade_id not in question_ids
        ),
    )


def _get_extra_credit(gradebook: AssignmentGradebook, student_id: str, grade_id: str) -> float:
    grade = gradebook.get_grades(student_id).get(grade_id)
    return (grade and grade.extra_credit) or 0


def _find_regrade_cause(
    gradebook: AssignmentGradebook, weights: Mapping[str, float], student_id: str
) -> Text | None:
    """Return why the whole submission must be autograded, or None if its scores are current."""
    if student_id not in gradebook.submitted_notebooks:
        return NOT_GRADED
    entry = gradebook.get_entry(student_id)
    if _has_ungraded_files(gradebook, student_id):
        return RESUBMITTED
    applied_weights = entry.weights or {}
    if any(weights.get(mistake) != weight for mistake, weight in applied_weights.items()):
        return POINTS_CHANGED
    return None


def _has_ungraded_files(gradebook: AssignmentGradebook, student_id: str) -> bool:
    """Return whether the student's files, if any, differ from those that were graded."""
    if student_id in gradebook.staged_changes:
        return True
    entry = gradebook.get_entry(student_id)
    path = gradebook.course.format_directory("submitted", gradebook.assignment, student_id)
    if entry.graded_signature and entry.graded_signature == compute_file_signature(path):
        return False
    directory = gradebook.get_submission_directory(student_id)
    return directory.is_dir() and entry.graded_digest != hash_path(directory)


def _collect_valid_scores(
    gradebook: AssignmentGradebook, student_id: str
) -> tuple[dict[str, float], Text | None]:
    """Return the scores that count, by grade id, and why the other cells have none."""
    grades = gradebook.get_grades(student_id)
    valid_scores = {}
    has_unscored_check = False
    labels_by_cause: dict[Text, list[str]] = defaultdict(list)
    for grade_id, grade in grades.items():
        points = gradebook.cell_points[grade_id]
        score = grade.auto_score if grade.manual_score is None else grade.manual_score
        if score is None and points:
            if is_check_grade_id(grade_id):
                has_unscored_check = True
            else:
                labels_by_cause[MANUAL_GRADE_MISSING].append(get_cell_label(grade_id))
        elif grade.manual_score is not None and grade.manual_score > points:
            labels_by_cause[MANUAL_GRADE_TOO_HIGH].append(get_cell_label(grade_id))
        elif gradebook.is_invalidated(student_id, grade):
            labels_by_cause[MANUAL_GRADE_INVALIDATED].append(get_cell_label(grade_id))
        else:
            valid_scores[grade_id] = round_points((score or 0) + (grade.extra_credit or 0))

    if has_unscored_check:
        if failure_cause := gradebook.get_entry(student_id).failure_cause:
            return valid_scores, failure_cause
        was_graded = any(grade.auto_score is not None for grade in grades.values())
        return valid_scores, POINTS_CHANGED if was_graded else NOT_GRADED
    if labels_by_cause:
        first_cause, labels = next(iter(labels_by_cause.items()))
        return valid_scores, first_cause.format(cells=", ".join(labels))
    return valid_scores, None


def _compute_penalty(
    policy: LatePolicy, author_id: str, earned: float, lateness: Lateness
) -> tuple[float, Text | None]:
    """Return the late penalty, and a cause if unknown lateness keeps the grade from being final."""
    if lateness.seconds == 0:
        return 0, None
    if lateness.may_be_on_time:
        return 0, INVALID_TIMESTAMP if policy.is_enabled else None
    penalty = policy.compute_penalty(author_id, earned, lateness.seconds)
    is_unknown = penalty is None or (policy.is_enabled and lateness.has_extension)
    cause = DAYS_LATE_UNKNOWN if is_unknown else None
    return _round_score(penalty or 0), cause


def _format_lateness(lateness: Lateness) -> Text | None:
    if lateness.seconds == 0 or lateness.may_be_on_time:
        return None
    if lateness.seconds is None:
        return LATE
    day_count = ceil(lateness.seconds / SECONDS_PER_DAY)
    return LATE_BY.format(days=ONE_DAY if day_count == 1 else MULTIPLE_DAYS.format(count=day_count))


def _sum_scores(scores: Iterable[float | None]) -> float | None:
    """Return the rounded sum, or None if any score is None."""
    all_scores = list(scores)
    known_scores = [score for score in all_scores if score is not None]
    return _round_score(sum(known_scores)) if len(known_scores) == len(all_scores) else None


def _round_score(score: float) -> float:
    return round_points(round(score, 2))
