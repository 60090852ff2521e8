"""Records that describe submissions independently of the system that they come from."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self, TypedDict, Unpack

from sarsalab.i18n import Text
from sarsalab.submission.filesystem import FileEntry

# The values of `SubmissionRecord.system`, which gradebooks store.
DIRECTORY = "folder"
CANVAS = "canvas"
MOODLE = "moodle"
BLACKBOARD = "blackboard"
BRIGHTSPACE = "brightspace"
LMS_SYSTEMS = (CANVAS, MOODLE, BLACKBOARD, BRIGHTSPACE)

_CODE_SUFFIXES = (".ipynb", ".py", ".zip")


@dataclass(frozen=True)
class SubmissionRecord:
    """One student's submission. A team's submission has one record per member.

    Gradebooks store these fields by name, so renaming one requires a migration.

    Attributes:
        id: The system's id for the student. It is a safe directory name, and is unique even when
            case is ignored.
        name: The student's name.
        path: A file, or a directory with the student's files under their original names.
        late: Whether the system reports the submission as late.
        system: Where it comes from, such as `CANVAS` or `DIRECTORY`.
        reason: Why it cannot be graded.
        submitted: The time of submission on the system's clock, without a time zone.
        seconds_late: The lateness, if the system reports its amount.
        team: The name of the student's team.
        replaced: Whether the instructor replaced its files. The times remain the original's.
        upload: The system's name for the upload, which must also prefix its feedback file.
        note: Information for the instructor.
        is_in_sheet: Whether Moodle's worksheet has supplied `late` and the times.
    """

    id: str
    name: str
    path: Path
    late: bool
    system: str
    reason: Text | None = None
    submitted: datetime | None = None
    seconds_late: float | None = None
    team: str = ""
    replaced: bool = False
    upload: str = ""
    note: str = ""
    is_in_sheet: bool = False

    @property
    def display_name(self) -> str:
        """The name followed by the id, or only the id if there is no separate name."""
        return self.id if self.name in ("", self.id) else f"{self.name} ({self.id})"


@dataclass(frozen=True)
class UploadInfo:
    """The information in the name of a top-level file or directory of a download."""

    system: str
    student_id: str
    student_name: str
    original_name: str  # the student's own file name; "" for something that the system generated
    is_late: bool = False
    submitted_at: datetime | None = None
    feedback_prefix: str = ""  # becomes `SubmissionRecord.upload`
    sequence_number: int = 0  # Canvas's id for the upload, which increases over time


class RecordChanges(TypedDict, total=False):
    """The fields of `SubmissionRecord` that may change between listing and extraction."""

    id: str
    name: str
    late: bool
    reason: Text | None
    submitted: datetime | None
    seconds_late: float | None
    team: str
    replaced: bool
    upload: str
    is_in_sheet: bool


@dataclass(frozen=True)
class Attempt:
    """A submission whose files are not extracted yet, so `record.path` is a placeholder."""

    record: SubmissionRecord
    files: tuple[FileEntry, ...]  # under the student's own file names

    def replace_record(self, note: str = "", **changes: Unpack[RecordChanges]) -> Self:
        """Return a copy with `changes` applied to the record, and `note` appended to its note."""
        note = f"{self.record.note} {note}".strip()
        return replace(self, record=replace(self.record, note=note, **changes))


def has_code_suffix(file_name: str) -> bool:
    """Return whether a file of this name may contain code: a notebook, a script or a zip."""
    return file_name.lower().endswith(_CODE_SUFFIXES)
