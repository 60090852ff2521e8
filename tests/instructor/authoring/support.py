"""Helpers for tests that edit a course's own assignment."""

from sarsalab.engine.registry import AssignmentRegistry


def load_assignment(course, name):
    return AssignmentRegistry(course)[name]


def append_to_file(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n\n{text}\n")
