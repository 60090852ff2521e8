"""Helpers for tests that edit a course's source notebook and release it again."""

from contextlib import contextmanager

from tests.instructor.course.support import ASSIGNMENT, NOTEBOOK, read_json, write_json


def read_file_tree(directory):
    """Return the content of every file under `directory`, by relative path."""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory): path.read_bytes() for path in paths}


@contextmanager
def edit_source_notebook(course):
    path = course / "source" / ASSIGNMENT / NOTEBOOK
    notebook = read_json(path)
    yield notebook
    write_json(path, notebook)
