"""The steps of `sarsalab grade` that need a course: imports, manual grades and final grades."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.result import round_points
from sarsalab.errors import UsageError
from sarsalab.instructor.course.gradebook.download_validation import ImportSource, validate_source
from sarsalab.instructor.course.gradebook.enrollment import Person, enroll_people, identify_people
from sarsalab.instructor.course.gradebook.final_grade import (
    FinalGrade,
    read_final_grades,
    store_late_penalties,
)
from sarsalab.instructor.course.gradebook.grade_messages import describe_lateness
from sarsalab.instructor.course.gradebook.manual_grades import ImportConflict, import_manual_grades
from sarsalab.instructor.course.gradebook.manual_grades_file import (
    IdCandidate,
    ManualGradeParser,
    ManualGradeRow,
)
from sarsalab.instructor.course.gradebook.removed_students import copy_shared_submissions
from sarsalab.instructor.course.gradebook.repository import NBGRADER_SYSTEM
from sarsalab.instructor.course.gradebook.result_writer import ResultWriter
from sarsalab.instructor.course.gradebook.roster import (
    append_student_name,
    compute_display_ids,
    find_shared_ids,
    generate_unused_id,
    list_lms_ids,
)
from sarsalab.instructor.course.gradebook.submission_import import (
    find_imported_submissions,
    import_submissions,
)
from sarsalab.instructor.course.gradebook.team_transfer import (
    find_replaced_teams,
    transfer_teams_to_members,
)
from sarsalab.instructor.course.gradebook.teams import find_teams
from sarsalab.instructor.course.gradebook.transactions import refresh_gradebook
from sarsalab.instructor.course.notebook_cells import get_cell_label
from sarsalab.instructor.file_io import read_json
from sarsalab.instructor.lms import GradeSheet, SubmissionRecord, hash_download, open_submissions
from sarsalab.instructor.lms.models import CANVAS, DIRECTORY, MOODLE
from sarsalab.instructor.reports.manual_grading.page import render_manual_grading_page
from sarsalab.instructor.reports.manual_grading.student_work import ManualGradingItem
from sarsalab.instructor.reports.student_rows import StudentRow
from sarsalab.instructor.reports.submission_content import SubmissionContent


class CourseGrading:
    """The course's part of one run: `collect_submissions` before grading, `finalize_grades` after.

    Rows and records have the students' ids in the course, until `to_display_row` converts them.

    Attributes:
        writer: Records the outcomes in the course.
        conflicts: The values in the manual grades files that were not imported.
        absent_submissions: The submissions that are in the course but not in this run's download.
        outdated_submissions: The submissions of which this run's download has an older attempt.
    """

    def __init__(self, writer: ResultWriter, sheet: GradeSheet | None) -> None:
        self.writer = writer
        self.conflicts: list[ImportConflict] = []
        self.absent_submissions: list[SubmissionRecord] = []
        self.outdated_submissions: list[SubmissionRecord] = []
        self._gradebook = writer.gradebook
        self._sheet = sheet
        self._people: list[Person] = []
        self._display_ids: dict[str, str] = {}
        self._manual_grade_rows: list[ManualGradeRow] = []

    def collect_submissions(
        self,
        path: Path,
        ignored_paths: list[Path],
        manual_grade_paths: Sequence[Path],
        before_commit: Callable[[], None],
    ) -> list[SubmissionRecord]:
        """Validate the inputs, enroll their students, and import the download if `path` is one.

        Args:
            path: The course, its `submitted/` directory, or a download.
            ignored_paths: The instructor's own files, in case they are inside the download.
            manual_grade_paths: The manual grades files, which `finalize_grades` imports.
            before_commit: Called once the inputs are known to be valid.

        Returns:
            All the submissions in the course, including those of earlier downloads.

        Raises:
            UsageError: An input is invalid, or there are no submissions. Nothing has changed.
        """
        gradebook = self._gradebook
        if self._is_course_path(path):
            submissions = gradebook.list_submissions()
            if not submissions:
                raise UsageError(
                    f"Nobody has submitted {gradebook.assignment} in {gradebook.course.root}. "
                    f"Run `nbgrader collect {gradebook.assignment}` there, or grade a download."
                )
            self.writer.validate_students(submission.id for submission in submissions)
            self._enroll_students(None, [], manual_grade_paths)
            before_commit()
            gradebook.commit()
            return gradebook.list_submissions()

        digest = hash_download(path, self._sheet)
        outdated_ids = []
        if records := find_imported_submissions(gradebook, digest):
            self._enroll_students(path, records, manual_grade_paths, is_imported=True)
            before_commit()
            gradebook.commit()
        else:
            with open_submissions(path, ignored_paths, self._sheet) as records:
                source = self._enroll_students(path, records, manual_grade_paths)
                before_commit()
                outdated_ids = import_submissions(gradebook, source, digest)
        submissions = gradebook.list_submissions()
        downloaded_ids = {person.student_id for person in self._people if person.record}
        self.absent_submissions = [
            submission for submission in submissions if submission.id not in downloaded_ids
        ]
        self.outdated_submissions = list(map(gradebook.get_submission, outdated_ids))
        return submissions

    def finalize_grades(self, graded_rows: dict[str, StudentRow]) -> list[StudentRow]:
        """Import the manual grades in one transaction, and compute the final grades.

        Args:
            graded_rows: The row of each submission that this run graded, by student id.

        Returns:
            A row with a final grade for each student, including partners who submitted nothing.
        """
        gradebook = self._gradebook
        refresh_gradebook(gradebook)
        self.conflicts = import_manual_grades(self.writer, self._manual_grade_rows)
        final_grades = read_final_grades(gradebook)
        store_late_penalties(gradebook, final_grades)
        copy_shared_submissions(gradebook)
        gradebook.commit()

        self._display_ids = compute_display_ids(gradebook)
        warnings = self._collect_warnings(final_grades)
        return [
            self._build_row(student_id, final_grade, graded_rows).add_causes(*warnings[student_id])
            for student_id, final_grade in final_grades.items()
        ]

    def get_display_id(self, student_id: str) -> str:
        """Return the id that the output shows for the student with this id in the course."""
        return self._display_ids.get(student_id, student_id)

    def to_display_record(self, submission: SubmissionRecord) -> SubmissionRecord:
        """Return `submission` with the id that the output shows."""
        display_id = self.get_display_id(submission.id)
        name = display_id if submission.name == submission.id else submission.name
        return replace(submission, id=display_id, name=name)

    def to_display_row(self, row: StudentRow) -> StudentRow:
        """Return `row` with the ids that the output shows."""
        final = row.final and replace(row.final, author=self.get_display_id(row.final.author))
        return replace(row, submission=self.to_display_record(row.submission), final=final)

    def get_partner_author_name(self, row: StudentRow) -> str:
        """Return the name of the partner who submitted the work of `row`, or "" if none did."""
        # For a team in the LMS, the download does not say which member submitted.
        if not row.final or row.final.author == row.submission.id or row.submission.team:
            return ""
        name = self._gradebook.get_student_name(row.final.author)
        return self.get_display_id(name) if name == row.final.author else name

    def get_lms_record(self, row: StudentRow) -> SubmissionRecord:
        """Return the row's submission with the id and the name that the LMS uses."""
        submission = row.submission
        alias = self._gradebook.aliases.get(submission.id)
        lms_id = alias.value if alias else submission.id
        if self._gradebook.get_entry(submission.id).imported_record:
            name = self._gradebook.get_submission(submission.id).name
        else:
            # A student in a plain directory is matched by name. A partner's id serves as theirs.
            name = lms_id if submission.system == DIRECTORY else submission.name
        return replace(submission, id=lms_id, name=name)

    def get_sheet_rows(self) -> dict[str, int]:
        """Return the index of each student's row in the sheet, by their id in the course."""
        return {person.student_id: person.row for person in self._people if person.row is not None}

    def select_uploadable_rows(self, rows: list[StudentRow]) -> list[StudentRow]:
        """Omit the Moodle students of other sections, whose numbers may be other people's here."""
        listed_ids = {person.student_id for person in self._people}
        lms_ids = list_lms_ids(self._gradebook)
        if not listed_ids:
            shared_ids = find_shared_ids(self._gradebook, lms_ids)
            listed_ids = {
                student_id for student_id in lms_ids if lms_ids[student_id] not in shared_ids
            }
        return [
            row
            for row in rows
            if row.submission.system != MOODLE
            or row.submission.id in listed_ids
            or (row.final and row.final.author in listed_ids and not row.submission.upload)
        ]

    def build_history_table(self) -> list[list[str | float | None]]:
        """Build the header and the rows of `history.csv`, from the oldest change."""
        table: list[list[str | float | None]] = [
            ["time_utc", "id", "name", "cell", "field", "value", "source"]
        ]
        for change in self._gradebook.list_changes():
            table.append(
                [
                    change.time,
                    self.get_display_id(change.student_id),
                    self._gradebook.get_student_name(change.student_id),
                    get_cell_label(change.grade_id),
                    change.field,
                    change.value,
                    change.source,
                ]
            )
        return table

    def build_manual_grading_items(
        self, rows: list[StudentRow], get_content: Callable[[StudentRow], SubmissionContent]
    ) -> list[ManualGradingItem]:
        """Build one item per graded submission, with its stored manual grades and comments."""
        teams = find_teams(self._gradebook.entries)
        items = []
        for row in rows:
            submission = row.submission
            if not row.final or row.final.author != submission.id:
                continue
            if submission.id not in self._gradebook.submitted_notebooks:
                continue
            work = get_content(row).work
            is_answered = work is not None and all(work.answers.values())
            grades = row.final.manual_grades.items()
            partner_ids = teams.get(submission.id, set()) - {submission.id}
            item = ManualGradingItem(
                id=self.get_display_id(submission.id),
                name=self.to_display_record(submission).name,
                work=work,
                manual_grades={
                    question: round_points(grade.score - grade.extra_credit)
                    for question, grade in grades
                    if grade.score is not None
                },
                extra_credits={question: grade.extra_credit for question, grade in grades},
                comments={question: grade.comment for question, grade in grades if grade.comment},
                partners=tuple(sorted(map(self.get_display_id, partner_ids))),
                version=self.writer.get_answers_version(submission.id),
                has_other_documents=not is_answered and self.writer.has_other_documents(submission),
            )
            items.append(item)
        return items

    def render_grading_page(self, assignment: Assignment, items: list[ManualGradingItem]) -> bytes:
        """Render the manual grading page, with the rubrics in `source/` if that exists."""
        source_path = self._gradebook.course.get_notebook_path("source", assignment.name)
        if source_path.exists():
            cells = read_json(source_path)["cells"]
        else:
            cells = self.writer.released_cells
        return render_manual_grading_page(assignment, cells, items)

    def describe_missing_lateness_data(self, rows: list[StudentRow]) -> str:
        """Return a warning if there is a late policy but no data to apply it to, otherwise ""."""
        policy = self.writer.late_policy
        assignment = self._gradebook.assignment
        if not policy.is_enabled or any(row.final and row.final.lateness for row in rows):
            return ""
        submissions = [self._gradebook.get_submission(row.submission.id) for row in rows]
        systems = {submission.system for submission in submissions}
        if systems & {CANVAS, MOODLE}:
            return ""
        if systems <= {NBGRADER_SYSTEM}:
            if self._gradebook.get_due_date(self.writer.calendar):
                return ""
            return f"{assignment} has no due date, so nothing is late."
        has_times = any(submission.submitted for submission in submissions)
        if has_times and self.writer.calendar.get_local_due_date(assignment):
            return ""
        return (
            f"Nothing is known to be late. Set {assignment} under [due] in sarsalab.toml if the "
            "download has submission times, or give days_late in --marks."
        )

    def _is_course_path(self, path: Path) -> bool:
        """Return whether `path` is the course or its `submitted/` directory, not a download."""
        course = self._gradebook.course
        resolved_path = path.resolve()
        if resolved_path == course.root.resolve():
            return True
        student_directories = [
            self._gradebook.get_submission_directory(student_id).resolve().parent
            for student_id in course.list_students("submitted", self._gradebook.assignment)
        ]
        if {directory.parent for directory in student_directories} == {resolved_path}:
            return True
        if any(resolved_path.is_relative_to(directory) for directory in student_directories):
            raise UsageError(f"{path} is in the course already. Grade {course.root} itself.")
        return False

    def _enroll_students(
        self,
        path: Path | None,
        records: list[SubmissionRecord],
        manual_grade_paths: Sequence[Path],
        *,
        is_imported: bool = False,
    ) -> ImportSource:
        """Enroll everyone in the download and the sheet, and parse the marks. Do not commit."""
        gradebook = self._gradebook
        teams = find_replaced_teams(gradebook, records, has_roster=self._sheet is not None)
        self._people = identify_people(gradebook, records, self._sheet, teams)
        source = ImportSource(path, self._sheet, self._people)
        self.writer.validate_students(person.student_id for person in self._people if person.record)
        has_match = any(gradebook.has_submission(person.student_id) for person in self._people)
        if self._sheet and not records and not has_match:
            self._sheet.match_records(gradebook.list_submissions())  # Rejects the wrong sheet.
        if not is_imported and not teams:
            validate_source(gradebook, source)

        previous_ids = compute_display_ids(gradebook) if teams else {}
        new_ids = transfer_teams_to_members(gradebook, teams, self._people)
        if not gradebook.course.config.Autograde.get("create_student", True):
            self._people[:] = [one for one in self._people if one.student_id in gradebook.students]
        enroll_people(gradebook, self._people)
        self._display_ids = compute_display_ids(gradebook)
        if manual_grade_paths:
            team_ids = {previous_ids[team_id]: new_ids[team_id] for team_id in new_ids}
            self._manual_grade_rows = self._create_parser(team_ids).read_files(manual_grade_paths)
        return source

    def _create_parser(self, team_ids: dict[str, str]) -> ManualGradeParser:
        gradebook = self._gradebook
        student_ids = {
            display_id: student_id for student_id, display_id in self._display_ids.items()
        }
        candidates = defaultdict(list)
        page_ids = {}
        lms_ids = list_lms_ids(gradebook)
        shared_ids = find_shared_ids(gradebook, lms_ids)
        for student_id, lms_id in lms_ids.items():
            if lms_id in shared_ids:
                unique_id = self._display_ids[student_id]
                if unique_id == lms_id:
                    # Typed into a file, this id could also mean the other section's student.
                    page_ids[lms_id] = student_ids.pop(lms_id)
                    unique_id = append_student_name(gradebook, student_id, lms_id)
                    unique_id = generate_unused_id(unique_id, student_ids)
                    student_ids[unique_id] = student_id
                candidates[lms_id].append(
                    IdCandidate(
                        student_id,
                        unique_id,
                        gradebook.get_student_name(student_id),
                        self.writer.get_answers_version(student_id),
                    )
                )
        if self._sheet:
            ids_by_row = {row: student_id for student_id, row in self.get_sheet_rows().items()}
            student_ids = self._sheet.map_student_ids(ids_by_row, student_ids, candidates)
        question_points = {
            get_cell_label(grade_id): gradebook.cell_points[grade_id]
            for grade_id in self.writer.question_ids
        }
        return ManualGradeParser(
            question_points,
            gradebook.max_grade,
            student_ids,
            has_roster=self._sheet is not None,
            shared_ids=candidates,
            team_ids=team_ids,
            page_ids=page_ids,
        )

    def _collect_warnings(self, final_grades: dict[str, FinalGrade]) -> dict[str, list[str]]:
        """Return the import conflicts and the overrides that differ within a team, by student."""
        warnings = defaultdict(list)
        for conflict in self.conflicts:
            warnings[conflict.student_id].append(conflict.message)
        for student_id, team in find_teams(self._gradebook.entries).items():
            other_ids = [
                self.get_display_id(member_id)
                for member_id in sorted(team)
                if not final_grades[member_id].is_overridden
            ]
            if final_grades[student_id].is_overridden and other_ids:
                warnings[student_id].append(
                    f"The override does not apply to {', '.join(other_ids)}."
                )
        return warnings

    def _build_row(
        self, student_id: str, final_grade: FinalGrade, graded_rows: dict[str, StudentRow]
    ) -> StudentRow:
        gradebook = self._gradebook
        submission = replace(gradebook.get_submission(student_id), late=bool(final_grade.lateness))
        if (name := gradebook.get_student_name(student_id)) != student_id:
            submission = replace(submission, name=name)

        author_row = graded_rows.get(final_grade.author)
        if author_row is None:
            was_graded = final_grade.author in gradebook.submitted_notebooks
            cause = "Their files are no longer in the course." if was_graded else ""
            return StudentRow(submission, "not handed in", None, {}, cause, final=final_grade)

        # A partner who submitted nothing belongs to the author's LMS, and gets the team's page.
        author_submission = author_row.submission
        if submission.system == NBGRADER_SYSTEM:
            submission = replace(submission, system=author_submission.system)
        if author_submission.team and not submission.upload:
            submission = replace(
                submission, team=author_submission.team, upload=author_submission.upload
            )
        row = replace(author_row, submission=submission, final=final_grade)
        if final_grade.author != student_id:
            row = replace(row, change="")
        lateness = describe_lateness(final_grade)
        return row.add_causes(lateness.en) if lateness else row
