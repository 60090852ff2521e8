"""Grades a submission against an assignment and an answer key. Nothing here is specific to RL.

`grader` is the entry point. For each exercise, `exercise_runner` loads the code into a worker,
`check_runner` calls each check with a `check_context.Student`, and `scoring` computes the score.
"""
