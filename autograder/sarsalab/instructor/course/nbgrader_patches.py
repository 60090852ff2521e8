"""Every patch of nbgrader's internals, for behaviour that nbgrader has no setting for.

Each patch has a contract test in tests/instructor/course/test_nbgrader_patches.py, which fails if
the internals that it depends on change. Importing this module patches nothing, and does not import
nbgrader, which takes about a second.
"""

import glob
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from types import SimpleNamespace
from typing import Any

lazy from alembic.script import ScriptDirectory
lazy from nbgrader import api as gradebook_api
lazy from nbgrader import dbutil
lazy from nbgrader.apps import api as formgrader_api
lazy from nbgrader.converters import BaseConverter
lazy from nbgrader.preprocessors import savecells
lazy from nbgrader.utils import capture_log
lazy from sqlalchemy import Engine, create_engine

from sarsalab.workers.probe import patch_attributes

# One item of a list that `NbGraderAPI` returns to formgrader, such as a student or a submission.
type ListingRow = dict[str, Any]

_ERROR_MESSAGE_ATTRIBUTE = "sarsalab_error_message"
_FORMGRADER_HANDLERS_MODULE = "nbgrader.server_extensions.formgrader.handlers"
# Formgrader's lists format every score with `roundToPrecision`, which turns null into 0. They pass
# "last, first" to jQuery's `text`, although a name from an LMS is stored whole as the last name.
_LISTING_SCRIPT = """<script>
if (window.roundToPrecision) {
  const roundNumber = window.roundToPrecision;
  window.roundToPrecision = (value, digits) =>
    value === null ? "\\u2014" : roundNumber(value, digits);
  const setText = jQuery.fn.text;
  jQuery.fn.text = function (...values) {
    const trimComma = (value) => (typeof value === "string" ? value.replace(/, $/, "") : value);
    return setText.apply(this, values.map(trimComma));
  };
}
</script>"""
_is_inside_listing = ContextVar("is_inside_listing", default=False)


def skip_iri_parser_import() -> None:
    """Halve nbgrader's import time. Call this before nbgrader is imported.

    nbgrader imports jsonschema, which loads an optional IRI parser that nbgrader never uses.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def initialize_gradebook(db_url: str, course_id: str) -> None:
    """Create nbgrader's tables and its record of the course, unless they exist.

    For a new database, nbgrader gets the schema version from the `alembic` command, which takes
    seconds and may not be on the PATH. This patch gets it from the library.
    """
    get_schema_version = ScriptDirectory(dbutil.ALEMBIC_DIR).get_current_head
    with patch_attributes(gradebook_api, get_alembic_version=get_schema_version):
        gradebook_api.Gradebook(db_url, course_id).close()


@contextmanager
def reuse_database_engine() -> Iterator[None]:
    """Make nbgrader's gradebooks share one engine, and with it the cache of compiled SQL.

    Each gradebook still closes its connections.

    Yields:
        None. The patch is removed on exit.
    """
    with patch_attributes(gradebook_api, create_engine=_get_shared_engine):
        yield


@lru_cache(maxsize=1)
def _get_shared_engine(db_url: str, **options: bool) -> Engine:
    return create_engine(db_url, **options)


@contextmanager
def save_cells_atomically() -> Iterator[None]:
    """Make the `SaveCells` preprocessor store all of a notebook's cells or none.

    nbgrader commits after each cell, which also waits for the disk each time.

    Yields:
        None. The patch is removed on exit.
    """
    with patch_attributes(savecells, Gradebook=_create_atomic_gradebook_class()):
        yield


@cache
def _create_atomic_gradebook_class() -> type:
    # A module-level subclass would import nbgrader.
    class AtomicGradebook(gradebook_api.Gradebook):  # type: ignore[misc]
        def __enter__(self) -> AtomicGradebook:
            self._commit = self.db.commit
            self.db.commit = self.db.flush
            return self

        def __exit__(self, exception_type: object, *_: object) -> None:
            try:
                if exception_type is None:
                    self._commit()
            finally:
                self.close()

    return AtomicGradebook


def replace_notebook_conversion(
    converter: BaseConverter, convert_notebooks: Callable[[], None]
) -> None:
    """Make `converter.start` call `convert_notebooks` instead of its own conversion loop."""
    converter.convert_notebooks = convert_notebooks


def run_original_conversion(converter: BaseConverter) -> None:
    """Run nbgrader's own conversion loop, even after `replace_notebook_conversion`."""
    BaseConverter.convert_notebooks(converter)


def patch_notebook_discovery(should_skip: Callable[[BaseConverter], bool]) -> None:
    """Skip nbgrader's search for notebooks in the converters for which `should_skip` is true.

    The search fails when a submission has no .ipynb file, and treats `[` in a path as a pattern.
    """
    original_init_notebooks = BaseConverter.init_notebooks

    @wraps(original_init_notebooks)
    def init_notebooks(converter: BaseConverter) -> None:
        if should_skip(converter):
            converter.assignments = {}
            converter.notebooks = []
        else:
            original_init_notebooks(converter)

    BaseConverter.init_notebooks = init_notebooks


def set_formgrader_error(converter: BaseConverter, message: str) -> None:
    """Set the message that `patch_formgrader_errors` shows if `converter` fails."""
    setattr(converter, _ERROR_MESSAGE_ATTRIBUTE, message)


def patch_formgrader_errors() -> None:
    """Make formgrader show the message from `set_formgrader_error` instead of a traceback."""

    def capture_log_with_message(app: object, *arguments: object) -> dict[str, object]:
        response: dict[str, object] = capture_log(app, *arguments)
        message = getattr(app, _ERROR_MESSAGE_ATTRIBUTE, None)
        if message and not response["success"]:
            response["error"] = message
        return response

    formgrader_api.capture_log = capture_log_with_message


def patch_formgrader_glob() -> None:
    """Let formgrader find directories when the course's path contains `[`.

    Formgrader builds glob patterns from unescaped paths, and uses no character class itself.
    """

    def find_paths(pattern: str) -> list[str]:
        return glob.glob(pattern.replace("[", "[[]"))

    formgrader_api.glob = SimpleNamespace(glob=find_paths)


def patch_formgrader_indices() -> None:
    """Number an assignment's submissions without computing their scores.

    Formgrader does this for every submission's page, with several queries per submission.
    """

    @wraps(formgrader_api.NbGraderAPI.get_notebook_submission_indices)
    def get_indices(api: Any, assignment_id: str, notebook_id: str) -> dict[str, int]:
        with api.gradebook as gradebook:
            rows = (
                gradebook.db.query(
                    gradebook_api.SubmittedNotebook.id, gradebook_api.SubmittedAssignment.student_id
                )
                .join(gradebook_api.SubmittedNotebook.assignment)
                .join(gradebook_api.SubmittedNotebook.notebook)
                .join(gradebook_api.Notebook.assignment)
                .filter(gradebook_api.Notebook.name == notebook_id)
                .filter(gradebook_api.Assignment.name == assignment_id)
                .all()
            )
        directories = api.coursedir
        directory = directories.format_path(directories.autograded_directory, "\0", assignment_id)
        path = os.path.join(directory, f"{notebook_id}.ipynb")
        existing_ids = [
            submission_id
            for submission_id, student_id in rows
            if os.path.exists(path.replace("\0", student_id))
        ]
        return {submission_id: index for index, submission_id in enumerate(sorted(existing_ids))}

    formgrader_api.NbGraderAPI.get_notebook_submission_indices = get_indices


def patch_formgrader_handlers() -> None:
    """Fix the lists' null scores and names, and make Next and Prev use the submissions' indices.

    This does nothing outside formgrader's server, because its handlers are slow to import.
    """
    handlers = sys.modules.get(_FORMGRADER_HANDLERS_MODULE)
    if handlers is None:
        return
    original_render = handlers.BaseHandler.render

    @wraps(original_render)
    def render(handler: object, name: str, **variables: object) -> str:
        html: str = original_render(handler, name, **variables)
        return html.replace("</body>", f"{_LISTING_SCRIPT}</body>", 1)

    @wraps(handlers.SubmissionNavigationHandler._get_submission_ids)
    def get_submission_ids(handler: Any, assignment_id: str, notebook_id: str) -> list[str]:
        return list(handler.api.get_notebook_submission_indices(assignment_id, notebook_id))

    handlers.BaseHandler.render = render
    handlers.SubmissionNavigationHandler._get_submission_ids = get_submission_ids


def patch_formgrader_listing(method_name: str, update_rows: Callable[..., None]) -> None:
    """Post-process the rows that a method of `NbGraderAPI` returns to formgrader.

    Args:
        method_name: A method that returns a list of rows, one row, or None.
        update_rows: Modifies the rows in place. It receives the `NbGraderAPI`, the list of rows,
            and then the method's own arguments.
    """
    original_method = getattr(formgrader_api.NbGraderAPI, method_name)

    @wraps(original_method)
    def get_updated_rows(api: object, *arguments: object, **options: object) -> object:
        if _is_inside_listing.get():
            # One listing calls another only to get names, so those rows need no update.
            return original_method(api, *arguments, **options)
        with _is_inside_listing.set(True):
            listing = original_method(api, *arguments, **options)
        if listing is not None:
            rows = listing if isinstance(listing, list) else [listing]
            update_rows(api, rows, *arguments, **options)
        return listing

    setattr(formgrader_api.NbGraderAPI, method_name, get_updated_rows)
