"""Upgrades a course from format 2 to format 3, which adds the roster and the history.

The first command that edits the gradebook does this. Until then, readers treat the new tables as
empty, and `migrations.gradebook` derives the new columns in memory.
"""

import hmac
import json
from contextlib import closing, suppress

from sqlalchemy import Connection, create_engine, insert, inspect, select, text
from sqlalchemy.schema import CreateColumn

from sarsalab.engine.result import Result
from sarsalab.instructor.course.config import edit_config
from sarsalab.instructor.course.config_schema import FORMAT_VERSION
from sarsalab.instructor.course.gradebook.history import (
    append_existing_values,
    create_history_triggers,
)
from sarsalab.instructor.course.gradebook.repository import (
    AssignmentGradebook,
    NotReleasedError,
    is_missing_file,
    translate_database_errors,
)
from sarsalab.instructor.course.gradebook.schema import Entry, Model, State
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.migrations.gradebook import backfill_entries
from sarsalab.instructor.file_io import STATE_DIRECTORY

FORMAT_KEY = "format_version"
# nbgrader computes each score with a subquery on these columns, and does not index them.
INDEXED_COLUMNS = (
    ("grade", "notebook_id"),
    ("comment", "notebook_id"),
    ("submitted_notebook", "assignment_id"),
    ("submitted_assignment", "student_id"),
)


def upgrade_format_2(course: Course) -> None:
    """Upgrade the course unless that is done. The caller must hold the course's lock.

    Every step is idempotent and the database's version is stored last, so a killed run can be
    repeated.
    """
    engine = create_engine(course.db_url)
    if is_missing_file(engine.url):
        return
    try:
        with translate_database_errors(course), engine.connect() as connection:
            if not inspect(connection).has_table("grade"):
                return
            _create_tables(connection)
            connection.commit()
            if connection.scalar(select(State.value).filter_by(assignment="", key=FORMAT_KEY)):
                return
            # An earlier sarsalab must reject the course before the first new value is stored.
            with edit_config(course.root) as document:
                if FORMAT_KEY in document:
                    document[FORMAT_KEY] = FORMAT_VERSION
            _create_indexes(connection)
            assignments = connection.scalars(select(Entry.assignment).distinct()).all()
            connection.commit()
            for assignment in assignments:
                _store_derived_values(course, assignment)
            create_history_triggers(connection)
            append_existing_values(connection)
            connection.execute(
                insert(State).values(assignment="", key=FORMAT_KEY, value=FORMAT_VERSION)
            )
            connection.commit()
    finally:
        engine.dispose()


def read_cached_result(course: Course, assignment: str, student_id: str) -> Result | None:
    """Return the last result that format 2 cached, which is the only record of its mistakes."""
    state_directory = course.root / STATE_DIRECTORY
    try:
        key = (state_directory / "key").read_bytes()
        name = hmac.digest(key, json.dumps(student_id).encode(), "sha256").hex()[:32]
        content = (state_directory / "cache" / assignment / f"{name}.json").read_bytes()
        return Result.from_json(json.loads(content))
    except OSError, ValueError, KeyError, TypeError:
        return None


def _create_tables(connection: Connection) -> None:
    tables = [
        table for name, table in Model.metadata.tables.items() if name.startswith("sarsalab_")
    ]
    Model.metadata.create_all(connection, tables)
    table = Model.metadata.tables[Entry.__tablename__]
    stored_names = {column["name"] for column in inspect(connection).get_columns(table.name)}
    for column in table.columns:
        if column.name not in stored_names:
            definition = CreateColumn(column).compile(connection)
            connection.execute(text(f"ALTER TABLE {table.name} ADD COLUMN {definition}"))


def _create_indexes(connection: Connection) -> None:
    for table, column in INDEXED_COLUMNS:
        name = f"sarsalab_{table}_by_{column}"
        if not inspect(connection).has_index(table, name):
            connection.execute(text(f"CREATE INDEX {name} ON {table} ({column})"))


def _store_derived_values(course: Course, assignment: str) -> None:
    gradebook = AssignmentGradebook(course, assignment, is_writable=True)
    with closing(gradebook), suppress(NotReleasedError):
        gradebook.load()
        backfill_entries(gradebook)
        gradebook.commit()
