"""The append-only history of manual grades, comments, overrides, lateness and partners.

sarsalab appends its own changes, with their source, before it writes the new value. In SQLite,
triggers append every other change to nbgrader's tables, such as formgrader's, and reject any update
or deletion of the history.
"""

from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select, text

from sarsalab.instructor.course.gradebook.schema import Change, Entry

# The values of `Change.field` for a cell, and the table and column that hold each in nbgrader.
CELL_FIELDS = {
    "score": ("grade", "manual_score"),
    "extra_credit": ("grade", "extra_credit"),
    "comment": ("comment", "manual_comment"),
}
# The values of `Change.field` for a whole submission. Each is an attribute of `Entry`.
ENTRY_FIELDS = ("comment", "override", "extension", "days_late", "partners")
NBGRADER_SOURCE = "formgrader or another nbgrader client"
MIGRATION_SOURCE = "stored before the history began"

type FieldValue = float | str | list[str] | None

_CELL_JOINS = """
    JOIN submitted_assignment submission ON submission.id = notebook.assignment_id
    JOIN assignment ON assignment.id = submission.assignment_id
    JOIN base_cell cell ON cell.id = {row}.cell_id
"""
_CHANGE_TRIGGER = """
    CREATE TRIGGER IF NOT EXISTS sarsalab_record_{column} AFTER UPDATE OF {column} ON {table}
    WHEN NEW.{column} IS NOT OLD.{column}
    BEGIN
        INSERT INTO sarsalab_history (time, assignment, student_id, grade_id, field, value, source)
        SELECT datetime('now'), assignment.name, submission.student_id, cell.name, '{field}',
            NEW.{column}, '{source}'
        FROM submitted_notebook notebook {joins}
        WHERE notebook.id = NEW.notebook_id AND CAST(NEW.{column} AS TEXT) IS NOT (
            SELECT value FROM sarsalab_history last
            WHERE last.assignment = assignment.name AND last.student_id = submission.student_id
                AND last.grade_id = cell.name AND last.field = '{field}'
            ORDER BY last.id DESC LIMIT 1
        );
    END
"""
_APPEND_ONLY_TRIGGER = """
    CREATE TRIGGER IF NOT EXISTS sarsalab_reject_{operation} BEFORE {operation} ON sarsalab_history
    BEGIN SELECT RAISE(ABORT, 'sarsalab_history is append-only'); END
"""
_CELL_VALUE_QUERY = """
    SELECT assignment.name, submission.student_id, cell.name, stored.{column}
    FROM {table} stored JOIN submitted_notebook notebook ON notebook.id = stored.notebook_id {joins}
    WHERE stored.{column} IS NOT NULL
"""


def create_history_triggers(connection: Connection) -> None:
    """Create the triggers, unless they exist or the database is not SQLite."""
    if connection.dialect.name != "sqlite":
        return
    joins = _CELL_JOINS.format(row="NEW")
    for field, (table, column) in CELL_FIELDS.items():
        statement = _CHANGE_TRIGGER.format(
            table=table, column=column, field=field, source=NBGRADER_SOURCE, joins=joins
        )
        connection.execute(text(statement))
    for operation in ("update", "delete"):
        connection.execute(text(_APPEND_ONLY_TRIGGER.format(operation=operation)))


def append_existing_values(connection: Connection) -> None:
    """Start the history with the values that the gradebook already holds."""
    joins = _CELL_JOINS.format(row="stored")
    for field, (table, column) in CELL_FIELDS.items():
        query = text(_CELL_VALUE_QUERY.format(table=table, column=column, joins=joins))
        for assignment, student_id, grade_id, value in connection.execute(query).all():
            append_change(
                connection, assignment, student_id, grade_id, field, value, MIGRATION_SOURCE
            )
    for field in ENTRY_FIELDS:
        entry_query = select(Entry.assignment, Entry.student_id, getattr(Entry, field))
        for assignment, student_id, value in connection.execute(entry_query).all():
            if value is not None:
                append_change(
                    connection, assignment, student_id, "", field, value, MIGRATION_SOURCE
                )


def append_change(
    connection: Connection,
    assignment: str,
    student_id: str,
    grade_id: str,
    field: str,
    value: FieldValue,
    source: str,
) -> None:
    """Append one change in the connection's transaction. `Change` describes the arguments."""
    connection.execute(
        insert(Change),
        {
            "time": datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S"),
            "assignment": assignment,
            "student_id": student_id,
            "grade_id": grade_id,
            "field": field,
            "value": _format_value(value),
            "source": source.encode(errors="replace").decode(),
        },
    )


def _format_value(value: FieldValue) -> str | None:
    """Format a value as SQLite's `CAST` does, so that the triggers recognize it."""
    if isinstance(value, list):
        return "; ".join(value)
    return value if value is None or isinstance(value, str) else str(float(value))
