"""Derives the scores for the current points from those that were recorded at grading time.

This runs whenever a gradebook is loaded, so a change of points takes effect with the single commit
in which nbgrader stores the cells. `Entry.auto_scores` is never rewritten. nbgrader's own score
column is a copy for formgrader and for plugins, which a writer updates.
"""

from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook


def scale_score(score: float, graded_points: float, points: float) -> float | None:
    """Convert a score out of `graded_points` to `points`. A score out of 0 gives None."""
    if graded_points == points:
        return score
    return round(score / graded_points * points, 6) if graded_points else None


def apply_current_points(gradebook: AssignmentGradebook) -> None:
    """Scale the automatic scores, and invalidate the manual grades, of cells with new points."""
    for student_id in gradebook.submitted_notebooks:
        entry = gradebook.get_or_create_entry(student_id)
        if entry.cell_points == gradebook.cell_points:
            continue
        for grade_id in gradebook.get_grades(student_id):
            points = gradebook.cell_points[grade_id]
            if (entry.cell_points or {}).get(grade_id) == points:
                continue
            if recorded := (entry.auto_scores or {}).get(grade_id):
                score, graded_points = recorded
                gradebook.set_auto_score(
                    student_id, grade_id, scale_score(score, graded_points, points)
                )
            gradebook.invalidate_manual_grade(student_id, grade_id)
        entry.cell_points = dict(gradebook.cell_points)
