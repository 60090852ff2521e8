"""Loads rows for reading several times faster than the ORM, also from an earlier format."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import cast

from sqlalchemy import ColumnElement, Connection, inspect, null, select

from sarsalab.instructor.course.gradebook.schema import Model


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable the cyclic collector, which would repeatedly scan the rows of a large class."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def load_untracked_rows[Row: Model](
    connection: Connection, model: type[Row], *conditions: ColumnElement[bool]
) -> list[Row]:
    """Load plain objects with the columns and properties of `model`, but no relationships.

    Args:
        connection: The database.
        model: The table. If it does not exist there are no rows, and a missing column is None.
        *conditions: The `WHERE` clause.

    Returns:
        The rows. Changes to them are never stored.
    """
    inspector = inspect(connection)
    if not inspector.has_table(model.__tablename__):
        return []
    stored_names = {column["name"] for column in inspector.get_columns(model.__tablename__)}
    columns = inspect(model).columns
    attributes = columns.keys()
    query = select(*(column if column.name in stored_names else null() for column in columns))
    row_class = _create_row_class(model)
    rows = connection.execute(query.where(*conditions)).all()
    return cast(list[Row], [row_class(zip(attributes, row, strict=True)) for row in rows])


@cache
def _create_row_class(model: type[Model]) -> type[SimpleNamespace]:
    properties = {name: value for name, value in vars(model).items() if isinstance(value, property)}
    return type(model.__name__, (SimpleNamespace,), properties)
