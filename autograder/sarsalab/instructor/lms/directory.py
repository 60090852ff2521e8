"""Classes without an LMS: one file or subdirectory per student, and the instructor's roster."""

from collections.abc import Collection
from pathlib import PurePosixPath

from sarsalab.instructor.lms.models import DIRECTORY, UploadInfo
from sarsalab.instructor.lms.sheet_layout import GradeColumn, SheetLayout, SheetView
from sarsalab.submission.filesystem import FileEntry


def parse_upload_names(files: Collection[FileEntry]) -> dict[str, UploadInfo]:
    """Treat every top-level name as a student, whose id is a file's stem or a directory's name."""
    top_level_files = get_top_level_files(files)
    uploads = {}
    for name in sorted({file.path.parts[0] for file in files}):
        student_id = PurePosixPath(name).stem if name in top_level_files else name
        uploads[name] = UploadInfo(DIRECTORY, student_id, student_id, original_name=name)
    return uploads


def get_top_level_files(files: Collection[FileEntry]) -> dict[str, FileEntry]:
    """Return the files that are not in a subdirectory, by name."""
    return {
        str(file.path): file
        for file in files
        if len(file.path.parts) == 1 and not file.is_directory
    }


def parse_sheet(view: SheetView) -> SheetLayout | None:
    """Accept any table with an id column. Any other titled column, except names, takes grades."""
    if not view.id_columns:
        return None
    identity_columns = view.id_columns + view.full_name_columns
    grade_columns = [
        GradeColumn(index, header)
        for index, header in enumerate(view.headers)
        if header and index not in identity_columns
    ]
    roster = view.build_roster(DIRECTORY, view.read_fullest_id_column())
    return SheetLayout(view.header_row, roster, grade_columns)
