"""Contract tests: each fails if nbgrader changes an internal that sarsalab depends on."""

import glob
import inspect
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from alembic.script import ScriptDirectory
from jinja2 import Environment, FileSystemLoader
from jsonschema import _format as jsonschema_format
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader import api as gradebook_api
from nbgrader import dbutil, utils
from nbgrader.api import Gradebook
from nbgrader.apps import api as formgrader_api
from nbgrader.apps.api import NbGraderAPI
from nbgrader.converters import (
    Autograde,
    BaseConverter,
    GenerateAssignment,
    GenerateFeedback,
    NbGraderException,
)
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import ClearSolutions, GetGrades, SaveCells, savecells
from nbgrader.server_extensions.formgrader import handlers
from sqlalchemy import event, text
from sqlalchemy.orm import Session
from traitlets.config import Config

from sarsalab.instructor.course import nbgrader_patches
from sarsalab.instructor.course.gradebook import schema
from sarsalab.instructor.course.nbgrader_commands import feedback, formgrader


@pytest.fixture
def db_url(tmp_path):
    """The URL of a gradebook that contains the assignment "hw" and no notebook."""
    db_url = f"sqlite:///{tmp_path}/gradebook.db"
    nbgrader_patches.initialize_gradebook(db_url, "default_course")
    with Gradebook(db_url) as gradebook:
        gradebook.add_assignment("hw")
    return db_url


@pytest.fixture
def course_directory(tmp_path, db_url):
    return CourseDirectory(
        root=str(tmp_path), db_url=db_url, course_id="default_course", assignment_id="hw"
    )


@pytest.fixture(autouse=True)
def unpatched_nbgrader(monkeypatch):
    """Remove the patches that importing `hooks` may have applied, and restore them afterwards."""
    monkeypatch.setattr(formgrader_api, "glob", glob)
    monkeypatch.setattr(formgrader_api, "capture_log", utils.capture_log)
    methods = [(BaseConverter, "init_notebooks")]
    methods += [(NbGraderAPI, "get_notebook_submission_indices")]
    methods += [(NbGraderAPI, method_name) for method_name in formgrader.ROW_UPDATERS]
    for owner, method_name in methods:
        monkeypatch.setattr(owner, method_name, inspect.unwrap(getattr(owner, method_name)))


def save_cells(db_url, cell_count):
    cells = []
    for index in range(cell_count):
        metadata = {"grade_id": f"cell-{index}", "grade": True, "points": 1, "checksum": ""}
        cells.append(new_code_cell("pass", metadata={"nbgrader": metadata}))
    resources = {"nbgrader": {"notebook": "hw", "assignment": "hw", "db_url": db_url}}
    SaveCells().preprocess(new_notebook(cells=cells), resources)


def test_iri_parser_is_optional_and_importing_the_patches_does_not_import_nbgrader():
    assert "from rfc3987_syntax import" in inspect.getsource(jsonschema_format)
    script = """
import sys
from sarsalab.instructor.course.nbgrader_patches import skip_iri_parser_import
assert not {"nbgrader", "sqlalchemy", "alembic"} & set(sys.modules)
skip_iri_parser_import()
import nbgrader.utils
assert "jsonschema" in sys.modules and sys.modules["rfc3987_syntax"] is None
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert process.returncode == 0, process.stderr


def test_initialize_gradebook_stores_the_schema_version_without_a_subprocess(tmp_path, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    db_url = f"sqlite:///{tmp_path}/new.db"
    nbgrader_patches.initialize_gradebook(db_url, "course")
    with Gradebook(db_url, "course") as gradebook:
        version = gradebook.db.scalar(text("SELECT version_num FROM alembic_version"))
    assert version == ScriptDirectory(dbutil.ALEMBIC_DIR).get_current_head()


def test_gradebooks_share_an_engine_only_within_reuse_database_engine(db_url):
    with (
        nbgrader_patches.reuse_database_engine(),
        Gradebook(db_url) as first,
        Gradebook(db_url) as second,
    ):
        assert first.engine is second.engine
    with Gradebook(db_url) as third:
        assert third.engine is not first.engine


def test_temporary_patches_are_removed_after_an_exception(db_url):
    with (
        pytest.raises(KeyError),
        nbgrader_patches.reuse_database_engine(),
        nbgrader_patches.save_cells_atomically(),
    ):
        raise KeyError
    with Gradebook(db_url) as first, Gradebook(db_url) as second:
        assert first.engine is not second.engine
    assert savecells.Gradebook is Gradebook


def test_save_cells_atomically_stores_all_cells_in_one_commit(db_url, request):
    commits = []

    def record_commit(session):
        commits.append(session)

    event.listen(Session, "after_commit", record_commit)
    request.addfinalizer(lambda: event.remove(Session, "after_commit", record_commit))
    with nbgrader_patches.save_cells_atomically():
        save_cells(db_url, cell_count=3)
    assert len(commits) == 2  # nbgrader also commits when it opens a gradebook.
    with Gradebook(db_url) as gradebook:
        assert len(gradebook.find_notebook("hw", "hw").grade_cells) == 3


def test_save_cells_atomically_stores_nothing_after_an_error(db_url, monkeypatch):
    def raise_error(*_, **__):
        raise RuntimeError("injected")

    # nbgrader stores the source cells last.
    monkeypatch.setattr(Gradebook, "update_or_create_source_cell", raise_error)
    with nbgrader_patches.save_cells_atomically(), pytest.raises(RuntimeError, match="injected"):
        save_cells(db_url, cell_count=3)
    with Gradebook(db_url) as gradebook:
        assert gradebook.find_assignment("hw").notebooks == []


@pytest.mark.parametrize("converter_class", [GenerateAssignment, Autograde, GenerateFeedback])
def test_exporter_can_replace_the_conversion_of_its_converter(converter_class, course_directory):
    calls = []
    converter = converter_class(coursedir=course_directory)

    class ReplacingExporter(converter.exporter_class):
        def __init__(self, *, parent, **options):
            super().__init__(parent=parent, **options)
            nbgrader_patches.replace_notebook_conversion(parent, lambda: calls.append(parent))

    converter.exporter_class = ReplacingExporter
    nbgrader_patches.patch_notebook_discovery(lambda _: True)
    converter.start()
    assert calls == [converter]

    nbgrader_patches.run_original_conversion(converter)
    assert calls == [converter]
    # `run_original_conversion` would skip an override.
    assert converter_class.convert_notebooks is BaseConverter.convert_notebooks


def test_notebook_discovery_is_skipped_only_for_selected_converters(course_directory):
    selected = Autograde(coursedir=course_directory)
    nbgrader_patches.patch_notebook_discovery(lambda converter: converter is selected)
    selected.init_notebooks()
    assert (selected.assignments, selected.notebooks) == ({}, [])
    with pytest.raises(NbGraderException, match="No notebooks were matched"):
        Autograde(coursedir=course_directory).init_notebooks()


def test_formgrader_shows_the_error_message_instead_of_a_traceback(course_directory, monkeypatch):
    def fail_with_message(converter):
        nbgrader_patches.set_formgrader_error(converter, "One line.")
        raise NbGraderException("One line.")

    monkeypatch.setattr(Autograde, "start", fail_with_message)
    api = NbGraderAPI(course_directory)
    assert "Traceback" in api.autograde("hw", "student")["error"]
    nbgrader_patches.patch_formgrader_errors()
    assert api.autograde("hw", "student")["error"] == "One line."


def test_formgrader_finds_assignments_under_a_path_with_brackets(tmp_path):
    root = tmp_path / "RL [2027]"
    (root / "source" / "hw").mkdir(parents=True)
    api = NbGraderAPI(CourseDirectory(root=str(root)))
    assert api.get_source_assignments() == set()
    nbgrader_patches.patch_formgrader_glob()
    assert api.get_source_assignments() == {"hw"}
    # The replacement module has no other function.
    assert set(re.findall(r"\bglob\.(\w+)", inspect.getsource(formgrader_api))) == {"glob"}


def test_patched_listings_have_the_expected_parameters():
    parameters = {
        method_name: list(inspect.signature(getattr(NbGraderAPI, method_name)).parameters)[1:]
        for method_name in formgrader.ROW_UPDATERS
    }
    assert parameters == {
        "get_submissions": ["assignment_id"],
        "get_notebook_submissions": ["assignment_id", "notebook_id"],
        "get_student_submissions": ["student_id"],
        "get_student_notebook_submissions": ["student_id", "assignment_id"],
        "get_student": ["student_id", "submitted"],
        "get_students": [],
        "get_assignment": ["assignment_id", "released"],
        "get_notebooks": ["assignment_id"],
    }


def test_patched_listing_returns_the_updated_rows(course_directory, db_url):
    with Gradebook(db_url) as gradebook:
        gradebook.add_student("student")

    def add_one_point(_api, rows):
        for row in rows:
            row["score"] += 1

    nbgrader_patches.patch_formgrader_listing("get_students", add_one_point)
    [row] = NbGraderAPI(course_directory).get_students()
    assert (row["id"], row["score"]) == ("student", 1)


def test_converter_start_has_only_the_steps_that_create_converter_repeats():
    steps = re.findall(r"self\.([\w.]+)(?: =|\()", inspect.getsource(BaseConverter.start))
    assert steps == [
        "init_notebooks",
        "writer",
        "exporter",
        "exporter_class",
        "exporter.register_preprocessor",
        "convert_notebooks",
    ]


def test_converters_use_the_preprocessors_that_the_hooks_replace_or_follow(course_directory):
    assert ClearSolutions in GenerateAssignment(coursedir=course_directory).preprocessors
    assert GetGrades in GenerateFeedback(coursedir=course_directory).preprocessors


def test_feedback_template_has_the_parts_that_are_rewritten(course_directory):
    config = GenerateFeedback(coursedir=course_directory, config=Config()).config.HTMLExporter
    template_path = Path(config.extra_template_basedirs[0], config.template_name, "index.html.j2")
    template = template_path.read_text(encoding="utf-8")
    template_without_expressions = re.sub(r"\{\{.*?\}\}", "0", template)
    assert feedback.TOTAL_SCORE_PATTERN.search(template_without_expressions)
    assert feedback.LATE_PENALTY_PATTERN.search(template_without_expressions)
    assert "cell.metadata.nbgrader.comment | markdown2html" in template


def test_nbgrader_has_every_column_of_the_schema():
    for table_name, table in schema.Model.metadata.tables.items():
        if not table_name.startswith("sarsalab_"):
            nbgrader_table = gradebook_api.Base.metadata.tables[table_name]
            assert set(table.columns.keys()) <= set(nbgrader_table.columns.keys())


def test_submission_indices_equal_nbgraders(tmp_path):
    config = Config({"CourseDirectory": {"root": str(tmp_path), "course_id": "course"}})
    api = NbGraderAPI(CourseDirectory(config=config), config=config)
    nbgrader_patches.initialize_gradebook(api.coursedir.db_url, "course")
    with api.gradebook as gradebook:
        gradebook.add_assignment("hw")
        gradebook.add_notebook("hw", "hw")
        for student_id in ("ann", "bob", "without_files"):
            gradebook.add_student(student_id)
            gradebook.add_submission("hw", student_id)
    for student_id in ("ann", "bob"):
        directory = tmp_path / "autograded" / student_id / "hw"
        directory.mkdir(parents=True)
        (directory / "hw.ipynb").touch()
    expected = api.get_notebook_submission_indices("hw", "hw")
    nbgrader_patches.patch_formgrader_indices()
    assert len(expected) == 2
    assert api.get_notebook_submission_indices("hw", "hw") == expected


def test_formgrader_pages_get_the_script_for_null_scores(monkeypatch):
    for owner, name in (
        (handlers.BaseHandler, "render"),
        (handlers.SubmissionNavigationHandler, "_get_submission_ids"),
    ):
        monkeypatch.setattr(owner, name, inspect.unwrap(getattr(owner, name)))
    nbgrader_patches.patch_formgrader_handlers()
    directory = Path(handlers.__file__).parent
    environment = Environment(loader=FileSystemLoader(directory / "templates"))
    handler = SimpleNamespace(settings={"nbgrader_jinja2_env": environment})
    assert "window.roundToPrecision =" in handlers.BaseHandler.render(
        handler, "manage_students.tpl"
    )
    assert "var roundToPrecision" in (directory / "static/js/utils.js").read_text(encoding="utf-8")
