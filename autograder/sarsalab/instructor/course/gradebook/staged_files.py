"""Changes `submitted/` together with the gradebook, so that an import applies whole or not at all.

New files are first copied to a staging directory. The transaction that stores their metadata also
stores which directories to replace, and whichever command next edits the gradebook completes the
moves if this one is killed. Until then, the grades of those students are not final.
"""

import shutil
from pathlib import Path

from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.digests import hash_path
from sarsalab.instructor.file_io import STATE_DIRECTORY, remove_directory


def get_import_directory(gradebook: AssignmentGradebook) -> Path:
    """Return the directory for the course's staged files and import manifests."""
    return gradebook.course.root / STATE_DIRECTORY / "intake"


def stage_files(gradebook: AssignmentGradebook, student_id: str, source: Path) -> Path:
    """Copy a file or directory that becomes the student's submission on the next commit.

    Args:
        gradebook: The assignment's gradebook, open for writing.
        student_id: The student's id in the course.
        source: The files to copy.

    Returns:
        The directory that holds the copy.
    """
    directory = _get_staging_directory(gradebook) / student_id
    if source.is_dir():
        shutil.copytree(source, directory, symlinks=True)
    else:
        directory.mkdir(parents=True)
        shutil.copyfile(source, directory / source.name)
    gradebook.staged_changes[student_id] = "install"
    return directory


def apply_staged_changes(gradebook: AssignmentGradebook) -> None:
    """Commit, then carry out the staged changes. Staged files of a failed import are deleted."""
    gradebook.commit()
    staging_directory = _get_staging_directory(gradebook)
    for student_id, change in gradebook.staged_changes.items():
        if change == "remove":
            _archive_submission(gradebook, student_id)
            directory = gradebook.course.get_directory(
                "autograded", gradebook.assignment, student_id
            )
            shutil.rmtree(directory, ignore_errors=True)
        elif (staging_directory / student_id).is_dir():
            _archive_submission(gradebook, student_id)
            directory = gradebook.get_submission_directory(student_id)
            directory.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging_directory / student_id, directory)
    gradebook.staged_changes.clear()
    gradebook.commit()
    if staging_directory.exists():
        remove_directory(staging_directory)


def _get_staging_directory(gradebook: AssignmentGradebook) -> Path:
    return get_import_directory(gradebook) / gradebook.assignment


def _archive_submission(gradebook: AssignmentGradebook, student_id: str) -> None:
    """Move the student's submitted files, if any, to `.sarsalab/replaced/`."""
    directory = gradebook.get_submission_directory(student_id)
    if not directory.exists():
        return
    archive_root = gradebook.course.root / STATE_DIRECTORY / "replaced" / gradebook.assignment
    archive_directory = archive_root / student_id / hash_path(directory)[:12]
    archive_directory.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(archive_directory, ignore_errors=True)
    shutil.move(directory, archive_directory)
