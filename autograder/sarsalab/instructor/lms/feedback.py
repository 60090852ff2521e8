"""Pack the feedback pages into one zip, named as the system's bulk upload requires.

A page takes the name of the upload that it answers, so the system delivers it to whoever made that
upload: one student, or every member of a team.
"""

import io
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.lms import moodle
from sarsalab.instructor.lms.models import BLACKBOARD, BRIGHTSPACE, SubmissionRecord
from sarsalab.instructor.lms.roster import Roster
from sarsalab.instructor.lms.systems import FEEDBACK_INSTRUCTIONS

_NO_UPLOAD = "has no upload through which a page would reach only them"
_DIFFERS_WITHIN_TEAM = "has a page that differs from a teammate's, and the whole team would see it"


def write_feedback_zip(
    path: Path, pages: Mapping[SubmissionRecord, Path], roster: Roster | None = None
) -> list[str]:
    """Write the zip for the system's bulk feedback upload.

    Args:
        path: The zip file to write.
        pages: The path of every student's feedback page.
        roster: The sheet's students. It lets Moodle deliver pages to students without an upload.

    Returns:
        Messages for the instructor: how to upload the zip, and which pages were left out.
    """
    moodle_prefixes = moodle.derive_feedback_prefixes(pages, roster)
    recipients = defaultdict(list)
    omissions = {}
    for record in pages:
        prefix = record.upload or moodle_prefixes.get(record, "")
        if member_name := _get_member_name(record, prefix):
            recipients[member_name].append(record)
        else:
            omissions[record] = _NO_UPLOAD

    systems = set()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member_name, records in recipients.items():
            contents = {pages[record].read_bytes() for record in records}
            if len(contents) > 1:
                omissions |= dict.fromkeys(records, _DIFFERS_WITHIN_TEAM)
                continue
            member = zipfile.ZipInfo(member_name)  # has a fixed date, so the zip is reproducible
            member.external_attr = 0o644 << 16
            archive.writestr(member, contents.pop(), zipfile.ZIP_DEFLATED, compresslevel=1)
            systems.add(records[0].system)
    write_file(path, buffer.getvalue())

    messages = [
        instructions.format(zip=path.name)
        for system, instructions in FEEDBACK_INSTRUCTIONS.items()
        if system in systems
    ]
    for record, reason in omissions.items():
        messages.append(f"{record.display_name} {reason}. Send them {pages[record]}.")
    return messages


def _get_member_name(record: SubmissionRecord, prefix: str) -> str | None:
    if record.system == BLACKBOARD:
        return f"{record.id}.html"
    separator = " - " if record.system == BRIGHTSPACE else "_"
    return f"{prefix}{separator}feedback.html" if prefix else None
