"""An nbgrader course whose assignments sarsalab grades. docs/teaching.md is its manual.

- `config`, `late_policy` and `weights` read the instructor's settings.
- `layout` locates the course's files.
- `release` builds `source/` and `release/` from the assignments.
- `gradebook` stores submissions, results and manual grades, and computes final grades.
- `hooks` connects nbgrader's commands to `release` and `nbgrader_commands`.
- `nbgrader_patches` holds every patch of nbgrader.
- `migrations` upgrades what earlier versions stored.
"""
