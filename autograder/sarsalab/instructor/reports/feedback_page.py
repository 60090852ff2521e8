"""`feedback.html`: one student's final grade, comments, check results and submitted code.

The template reads only plain values and the dataclasses of this module. All access to grading
results is here, where it is type-checked.
"""

from dataclasses import dataclass

from markupsafe import Markup

from sarsalab.engine.result import Result
from sarsalab.i18n import Language, Text
from sarsalab.instructor.reports.student_rows import StudentRow
from sarsalab.instructor.reports.submission_content import SubmissionContent
from sarsalab.instructor.reports.template_environment import get_template_environment
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.instructor.runner.outcome import Graded, Outcome

# The gradebook is slow to import, and is needed only in a course.
lazy from sarsalab.instructor.course.gradebook.final_grade import FinalGrade
lazy from sarsalab.instructor.course.gradebook.grade_messages import explain_grade, format_headline

_RECIPIENT_LINE = Text("Feedback for {student}", "{student} 的作业反馈")
_LABELS = {
    "not_graded": Text("This submission could not be graded", "这份作业未能评分"),
    "not_a_zero": Text(
        "That is not a zero. Please contact your instructor.", "这不代表零分，请联系任课教师。"
    ),
    "exercises": Text("Exercises", "编程练习"),
    "check_results": Text("What the checks found", "自动检查结果"),
    "manually_adjusted": Text("with the instructor's marks", "含老师给出的分数"),
    "written_answer": Text("Written answer", "文字题"),
    "not_graded_yet": Text("not marked yet", "尚未评阅"),
    "comments": Text("Comments", "评语"),
    "code": Text("Your code", "你提交的代码"),
    "cell": Text("cell", "单元格"),
}


@dataclass(frozen=True)
class QuestionFeedback:
    """A written question, with the student's answer and its manual grade."""

    name: str
    answer: str | None  # None if the student wrote none
    score: float | None  # None until the answer is graded
    max_score: float
    comment: str


@dataclass(frozen=True)
class GradeSummary:
    """A final grade and its parts, in the student's language."""

    headline: str
    explanation: list[str]
    exercise_score: float | None  # None if the exercises have no score
    max_exercise_score: float
    is_exercise_score_adjusted: bool  # whether a manual grade changed the autograded score
    comments: tuple[str, ...]  # those that do not belong to a question
    questions: list[QuestionFeedback]


def render_feedback_page(
    config: GradingConfig,
    row: StudentRow,
    outcome: Outcome,
    checks_html: str,
    content: SubmissionContent,
    partner_name: str,
) -> str:
    """Render one student's feedback page.

    Args:
        config: The assignment and its settings, including the language.
        row: The student, with their final grade if there is a course.
        outcome: The autograder's result, or the reason why there is none.
        checks_html: The result, already rendered as trusted HTML. Empty if there is none.
        content: The student's code and written answers.
        partner_name: The partner who submitted the work. Empty if the student did.

    Returns:
        A self-contained HTML document.
    """
    language = config.settings.language
    submission = row.submission
    recipient = submission.team or submission.name or submission.id
    result = outcome.result if isinstance(outcome, Graded) else None
    grade_summary = None
    if row.final:
        grade_summary = _summarize_grade(row.final, result, content, partner_name, language)
    template = get_template_environment().get_template("feedback.html.j2")
    return template.render(
        language=language,
        labels={key: text[language] for key, text in _LABELS.items()},
        title=config.assignment.title[language],
        recipient_line=_RECIPIENT_LINE.format(student=recipient)[language],
        grade=grade_summary,
        is_autograded=result is not None,
        ungraded_reason="" if isinstance(outcome, Graded) else outcome.cause[language],
        checks_html=Markup(checks_html),
        code_cells=content.code,
    )


def _summarize_grade(
    final: FinalGrade,
    result: Result | None,
    content: SubmissionContent,
    partner_name: str,
    language: Language,
) -> GradeSummary:
    questions = [
        QuestionFeedback(
            name=name,
            answer=content.answers.get(name),
            score=manual_grade.score,
            max_score=manual_grade.points,
            comment=manual_grade.comment,
        )
        for name, manual_grade in final.manual_grades.items()
    ]
    return GradeSummary(
        headline=format_headline(final)[language],
        explanation=[sentence[language] for sentence in explain_grade(final, partner_name)],
        exercise_score=final.exercises,
        max_exercise_score=final.max_grade - sum(question.max_score for question in questions),
        is_exercise_score_adjusted=result is None or final.exercises != round(result.score, 2),
        comments=final.comments,
        questions=questions,
    )
