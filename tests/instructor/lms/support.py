"""Build LMS downloads and grade sheets. All students in these tests are synthetic."""

import zipfile

from sarsalab.instructor.lms import open_submissions, read_sheet
from tests.support import BUNDLED_ASSIGNMENTS


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def write_directory(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text, encoding="utf-8")
    return path


def make_sheet(directory, text):
    (directory / "sheet.csv").write_text(text, encoding="utf-8")
    return read_sheet(directory / "sheet.csv", BUNDLED_ASSIGNMENTS, "cliff_walking", None)


def read_records(directory, files, sheet_text=None):
    """Return the records of a zipped download by id. Their files are already deleted."""
    download = write_zip(directory / "download.zip", files)
    sheet = make_sheet(directory, sheet_text) if sheet_text else None
    with open_submissions(download, sheet=sheet) as records:
        return {record.id: record for record in records}


def fill_sheet(directory, files, sheet_text):
    """Fill a sheet from files that contain their own grade. Return the grades by the sheet's id."""
    sheet = make_sheet(directory, sheet_text)
    with open_submissions(write_zip(directory / "download.zip", files), sheet=sheet) as records:
        scores = {record: _read_grade(record.path) for record in records}
    filled_sheet = read_sheet(
        sheet.fill_grades(scores, 100, directory).path, BUNDLED_ASSIGNMENTS, "cliff_walking", None
    )
    cells = {
        student_id: filled_sheet.table.rows[row][filled_sheet.column.index]
        for row, student_id in filled_sheet.roster.ids.items()
    }
    return {student_id: float(cell) for student_id, cell in cells.items() if cell}


def _read_grade(path):
    [file] = [path] if path.is_file() else path.iterdir()
    return float(file.read_text(encoding="utf-8"))


CANVAS_SHEET = """\
Student,ID,SIS User ID,SIS Login ID,Section,Cliff Walking (8)
    Points Possible,,,,,100.00
"Lee, Ann",411,2024001,alee,A,
张三,412,2024002,zsan,A,
"Roe, Bob",413,2024003,broe,B,
"""
MOODLE_SHEET = """\
Identifier,Full name,Status,Grade,Maximum Grade,Grade can be changed,Last modified (submission)
Participant 11,Ann Lee,Submitted for grading,,100.00,Yes,"Thursday, 1 October 2026, 12:05 AM"
Participant 12,张三,Submitted for grading - 2 days 3 hours late - ,,100.00,Yes,-
Participant 13,Bob O'Roe,"Submitted - Extension until: 2 October 2026, 8:00 AM",,100.00,Yes,-
"""
MOODLE_TEAM_SHEET = """\
Identifier,Full name,Status,Group,Grade,Maximum Grade,Grade can be changed,Last modified (grade)
Participant 11,Ann Lee,Submitted,Team_A,,100.00,Yes,-
Participant 12,张三,Submitted,Rock & Roll,,100.00,Yes,-
Participant 13,Bob Roe,Submitted,Team_A,,100.00,Yes,-
Participant 14,Cy Dee,Submitted,Default group,,100.00,Yes,-
"""
BRIGHTSPACE_SHEET = """\
OrgDefinedId,Username,Last Name,First Name,Quiz Points Grade <Numeric MaxPoints:5>,\
Cliff Walking Points Grade <Numeric MaxPoints:100 Weight:10>,End-of-Line Indicator
#002024001,#alee,Lee,Ann,4,,#
#002024002,#zsan,张,三,,,#
#002024003,#broe,Roe-Díaz,Bob,,,#
"""
