"""Packs a release directory into one notebook for Colab. Its first cell holds the other files."""

import base64
import io
import json
import zipfile
from pathlib import Path

from sarsalab.engine.assignment import list_files
from sarsalab.i18n import Language, Text
from sarsalab.instructor.authoring.student_files import get_project_name, list_student_requirements

MAX_ARCHIVE_MB = 2  # Editors and upload forms fail on much larger notebooks.
EXCLUDED_FILES = ("README.md", "pytest.ini", "requirements.txt")
EXCLUDED_LIBRARIES = ("jupyterlab", "pytest")
SETUP_METADATA = {
    "sarsalab": {"setup": True},
    "cellView": "form",
    "jupyter": {"source_hidden": True},
}
SETUP_TITLE = Text("run this cell first", "请先运行这个单元格")
PYTHON_VERSION_MESSAGE = Text(
    "This notebook needs Python 3.13 or newer.", "这个笔记本需要 Python 3.13 或更新的版本。"
)
INSTALL_FAILED_MESSAGE = Text(
    "Install these, then run this cell again: ", "请安装下面这些库，再重新运行这个单元格："
)
# Grading recognizes this cell by its first line, since Colab and exports may lose its metadata.
SETUP_TEMPLATE = '''\
# @title sarsalab set-up: {title}
def _sarsalab_setup(encoded_archive):
    """Unpack the lesson's figures and self-checks, and install any missing library."""
    import atexit, base64, io, os, re, shutil, subprocess, sys, tempfile, zipfile
    from importlib import invalidate_caches, metadata

    def is_installed(requirement):
        name, minimum = requirement.split(">=")
        versions = [library.version for library in metadata.distributions(name=name)]
        return bool(versions) and parse_version(versions[0]) >= parse_version(minimum)

    def parse_version(version):
        return [int(number) for number in re.findall(r"\\d+", version)]

    if sys.version_info < (3, 13):
        raise RuntimeError("{python_version_message}")
    missing = [name for name in {requirements} if not is_installed(name)]
    if missing and subprocess.call([sys.executable, "-m", "pip", "install", "-q", *missing]):
        raise RuntimeError("{install_failed_message}" + ", ".join(missing))

    directory = tempfile.mkdtemp(prefix="sarsalab-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded_archive))) as archive:
        for name in archive.namelist():
            if name.startswith(("assignments/", "autograder/")):
                archive.extract(name, directory)
            elif not os.path.exists(name):  # The instructor's files go beside the notebook.
                archive.extract(name)
    sys.path.insert(0, os.path.join(directory, "autograder"))
    invalidate_caches()
    import sarsalab


_sarsalab_setup("{encoded_archive}")'''


def build_standalone_notebook(release: Path, name: str, language: Language) -> bytes | None:
    """Build a notebook that needs no other file.

    Args:
        release: The directory that students would otherwise receive.
        name: The assignment's name, which is also the stem of its notebook.
        language: The language of the setup cell's messages.

    Returns:
        The notebook's JSON, or None if the other files compress to more than `MAX_ARCHIVE_MB`.
    """
    notebook_name = f"{name}.ipynb"
    archive = _build_archive(release, excluded_files=(notebook_name, *EXCLUDED_FILES))
    if len(archive) > MAX_ARCHIVE_MB * 2**20:
        return None
    source = SETUP_TEMPLATE.format(
        title=SETUP_TITLE[language],
        python_version_message=PYTHON_VERSION_MESSAGE[language],
        install_failed_message=INSTALL_FAILED_MESSAGE[language],
        requirements=[
            requirement
            for requirement in list_student_requirements()
            if get_project_name(requirement) not in EXCLUDED_LIBRARIES
        ],
        encoded_archive=base64.b64encode(archive).decode(),
    )
    setup_cell = {
        "cell_type": "code",
        "execution_count": None,
        "id": "standalone-setup",
        "metadata": SETUP_METADATA,
        "outputs": [],
        "source": source.splitlines(keepends=True),
    }
    notebook = json.loads((release / notebook_name).read_bytes())
    notebook["cells"].insert(0, setup_cell)
    return f"{json.dumps(notebook, indent=1, ensure_ascii=False)}\n".encode()


def _build_archive(directory: Path, excluded_files: tuple[str, ...]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, path in list_files(directory).items():
            if name not in excluded_files:
                # A bare ZipInfo has a fixed timestamp, which makes the archive reproducible.
                archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
