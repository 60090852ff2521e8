"""Downloads, grade sheets and feedback uploads of learning management systems (LMSs).

canvas, moodle, blackboard,       each system's file names and sheet layout
    brightspace, directory
systems                           detects the system, and dispatches to its module
listing, attempts                 a download -> each student's latest attempt
teams, replacements               whose attempt it is, using the sheet and added files
extraction, downloads             attempts -> one directory per student
tables, sheet_layout, roster      a grade sheet's cells, columns and students
normalization, matching           which row belongs to which submission
grade_sheet, feedback             the filled sheet, and the zip of feedback pages
"""

from sarsalab.instructor.lms.downloads import hash_download, open_submissions
from sarsalab.instructor.lms.feedback import write_feedback_zip
from sarsalab.instructor.lms.grade_sheet import GradeSheet, SheetReport, read_sheet
from sarsalab.instructor.lms.matching import find_student
from sarsalab.instructor.lms.models import SubmissionRecord
from sarsalab.instructor.lms.normalization import parse_number
from sarsalab.instructor.lms.tables import escape_csv_formula, read_table, write_table

__all__ = [
    "GradeSheet",
    "SheetReport",
    "SubmissionRecord",
    "escape_csv_formula",
    "find_student",
    "hash_download",
    "open_submissions",
    "parse_number",
    "read_sheet",
    "read_table",
    "write_feedback_zip",
    "write_table",
]
