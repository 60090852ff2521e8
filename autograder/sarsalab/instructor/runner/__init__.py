"""Grades submissions in parallel, for `sarsalab grade`, `nbgrader autograde` and Gradescope."""
