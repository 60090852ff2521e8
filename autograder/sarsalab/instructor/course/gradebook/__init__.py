"""The course's gradebook: submissions, results, manual grades and final grades.

All access starts in `transactions`, which opens a `repository.AssignmentGradebook`. The modules
`submission_import`, `team_transfer`, `result_writer` and `manual_grades` write to it, and
`final_grade` reads from it.
"""
