"""The texts that describe a final grade, shared by both feedback pages and by formgrader."""

from sarsalab.i18n import Text
from sarsalab.instructor.course.gradebook.final_grade import FinalGrade

FINAL_GRADE = Text("Final grade: {grade:g} / {maximum:g}", "最终成绩：{grade:g} / {maximum:g}")
NOT_FINAL = Text("No final grade yet", "尚无最终成绩")
NOT_A_ZERO = Text("That is not a zero.", "这不代表零分。")
LATE_PENALTY = Text(
    "{lateness} That costs {penalty:g} of the {earned:g} points earned.",
    "{lateness}在所得的 {earned:g} 分中扣除 {penalty:g} 分。",
)
OVERRIDDEN = Text(
    "The instructor has set this grade, in place of the sum of its parts.",
    "这一成绩由老师直接给定，不按各部分相加。",
)
SUBMITTED_BY_PARTNER = Text(
    "This is the work that {author} handed in for the team.", "这是 {author} 代表小组提交的作业。"
)


def format_headline(final_grade: FinalGrade) -> Text:
    """Return the heading that states the final grade, or that there is none yet."""
    if final_grade.grade is None:
        return NOT_FINAL
    return FINAL_GRADE.format(grade=final_grade.grade, maximum=final_grade.max_grade)


def explain_grade(final_grade: FinalGrade, author: str = "") -> list[Text]:
    """Explain a final grade to the student.

    Args:
        final_grade: The student's grade.
        author: The name of the partner who submitted the work, or "" if it is the student's own.

    Returns:
        The sentences to show under the headline. There are none for an ordinary grade.
    """
    sentences = []
    if author:
        sentences.append(SUBMITTED_BY_PARTNER.format(author=author))
    if final_grade.cause:
        sentences += [final_grade.cause, NOT_A_ZERO]
    if final_grade.is_overridden:
        sentences.append(OVERRIDDEN)
    elif lateness := describe_lateness(final_grade):
        sentences.append(lateness)
    return sentences


def describe_lateness(final_grade: FinalGrade) -> Text | None:
    """Return how late the work is and what that costs, or None if it is not late."""
    if final_grade.penalty and not final_grade.is_overridden:
        return LATE_PENALTY.format(
            lateness=final_grade.lateness, penalty=final_grade.penalty, earned=final_grade.earned
        )
    return final_grade.lateness
