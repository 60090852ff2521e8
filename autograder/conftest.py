"""Loads the plugin that turns `pytest autograder/` into grading."""

pytest_plugins = ["sarsalab.instructor.pytest_plugin"]
