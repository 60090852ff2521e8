"""The files of a submission other than the graded notebook."""

import os
from pathlib import Path, PurePath

from sarsalab.instructor.digests import hash_bytes
from sarsalab.submission import UnreadableError
from sarsalab.submission.file_listing import list_zip_files
from sarsalab.submission.filesystem import walk_directory

# nbgrader's exchange adds these files to a submission. They are the only submitted files that are
# copied to autograded/, because `nbgrader release_feedback` needs them.
TIMESTAMP_FILE = "timestamp.txt"
SECRET_FILE = "submission_secret.txt"
EXCHANGE_FILES = (TIMESTAMP_FILE, SECRET_FILE)

DOCUMENT_SUFFIXES = {
    *(".ipynb", ".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages", ".wps", ".tex"),
    *(".md", ".txt", ".html", ".png", ".jpg", ".jpeg", ".heic"),
}
MAX_FILE_COUNT = 10_000


def compute_file_signature(directory: str) -> str | None:
    """Hash the names, sizes and times of a directory's files, without reading them.

    Args:
        directory: A submission's directory. It is a string, because a class has thousands.

    Returns:
        A digest that changes with any write or copy, or None if `directory` cannot be listed.
    """
    versions = []
    directories = [directory]
    try:
        while directories:
            with os.scandir(directories.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        directories.append(entry.path)
                        continue
                    status = entry.stat(follow_symlinks=False)
                    name = entry.path[len(directory) :]
                    versions.append((name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return None
    return hash_bytes(ascii(sorted(versions)).encode())


def has_other_documents(submission_directory: Path, release_directory: Path) -> bool:
    """Check whether a written answer could be in a file other than the graded notebook.

    Args:
        submission_directory: The student's files. Zip archives among them are searched too.
        release_directory: The released files, whose names do not count as the student's documents.

    Returns:
        True if there is a document such as a PDF, a photo or a second notebook, or if the files
        cannot be listed.
    """
    try:
        released_files = walk_directory(release_directory, lambda _: False, MAX_FILE_COUNT)
        ignored_names = {*EXCHANGE_FILES, *(file.path.name for file in released_files)}
        submitted_paths = _list_submitted_paths(submission_directory)
    except UnreadableError:
        return True
    suffixes = [
        path.suffix.lower()
        for path in submitted_paths
        if path.suffix.lower() in DOCUMENT_SUFFIXES
        and (path.suffix == ".ipynb" or path.name not in ignored_names)
    ]
    return suffixes not in ([], [".ipynb"])


def _list_submitted_paths(submission_directory: Path) -> list[PurePath]:
    paths: list[PurePath] = []
    for file in walk_directory(submission_directory, lambda _: False, MAX_FILE_COUNT):
        if file.path.suffix.lower() == ".zip":
            paths.extend(member.path for member in list_zip_files(file))
        else:
            paths.append(file.path)
    return paths
