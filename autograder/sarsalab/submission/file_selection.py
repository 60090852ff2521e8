"""Select the file of a submission to grade, or report why there is none."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sarsalab.i18n import Text
from sarsalab.submission import errors
from sarsalab.submission.candidates import (
    Assignments,
    Candidate,
    collect_exercises,
    exclude_imported,
    select_most_complete,
)
from sarsalab.submission.errors import UnreadableError
from sarsalab.submission.file_listing import (
    find_module_file,
    is_real_directory,
    iter_submission_files,
    list_module_paths,
    list_zip_files,
)
from sarsalab.submission.filesystem import FileEntry
from sarsalab.submission.formats import Document, is_encoding_problem, read_document
from sarsalab.submission.submission import Submission

MAX_TOTAL_CODE_CHARS = 3_000_000  # in all files of one submission
MAX_LISTED_FILES = 20  # ungraded files to name in feedback
_MIN_CHARS_PER_FILE = 10_000  # A file counts as at least this much, which limits the file count.
_TOTAL_CODE_LIMIT = Text("3 MB of code in total", "代码总计 3 MB")
# Also matches "a.ipynb (1)" and "a.ipynb.json".
_CODE_FILE_NAME = re.compile(r"\.(?:ipynb|py)(?:[-_ ]?\(?\d+\)?)?(?:\.json|\.txt)?$", re.IGNORECASE)
# Files that may be misnamed code, or that explain why there is no code.
_OTHER_EXAMINED_SUFFIXES = ("", ".json", ".txt", ".pdf", ".html", ".htm")
_START_CALL = re.compile(r"""\bstart\(["'](\w+)""")  # A set-up cell names its assignment there.


def read_submission(path: Path, assignment: str, assignments: Assignments) -> Submission:
    """Read a student's work on one assignment.

    Args:
        path: A notebook, a Python file, a directory or a zip archive.
        assignment: The name of the expected assignment.
        assignments: Every known assignment, so that work on another one can be recognized.

    Returns:
        The analyzed code of the selected file, together with its notebook cells.

    Raises:
        UnreadableError: No file can be graded.
    """
    selector = _FileSelector(path, assignments)
    candidate = selector.select_candidate(assignment)
    if not candidate:
        raise selector.explain_failure(assignment)
    return selector.build_submission(candidate, assignment)


def find_submissions(path: Path, assignments: Assignments) -> dict[str, Submission]:
    """Read a student's work without knowing its assignment.

    Args:
        path: A notebook, a Python file, a directory or a zip archive.
        assignments: Every known assignment.

    Returns:
        A submission for every assignment that `path` answers, by assignment name.

    Raises:
        UnreadableError: `path` answers no assignment, or is ambiguous.
    """
    selector = _FileSelector(path, assignments, should_distinguish_copies=True)
    submissions = {}
    ambiguous_path = None
    for assignment in assignments:
        if candidate := selector.select_candidate(assignment):
            if candidate.list_tied_assignments(assignment) == [assignment]:
                submissions[assignment] = selector.build_submission(candidate, assignment)
            else:
                ambiguous_path = candidate.path
    if submissions:
        return submissions
    if ambiguous_path:
        raise UnreadableError(errors.AMBIGUOUS_ASSIGNMENT, str(ambiguous_path))
    raise selector.explain_failure()


class _Rank(NamedTuple):
    """The order in which files are examined, lowest first."""

    is_misnamed: bool  # Its name is not that of a code file, though its content may be code.
    depth: int


class _FileSelector:
    """Reads the files of one submission on demand, most likely first."""

    def __init__(
        self, path: Path, assignments: Assignments, should_distinguish_copies: bool = False
    ) -> None:
        self._path = path
        self._name = path.absolute().name
        self._assignments = assignments
        self._all_exercises = collect_exercises(assignments)
        self._should_distinguish_copies = should_distinguish_copies
        self._files: dict[PurePosixPath, FileEntry] = {}
        self._candidates: dict[PurePosixPath, Candidate] = {}
        self._rejections: dict[PurePosixPath, UnreadableError] = {}
        self._remaining_chars = MAX_TOTAL_CODE_CHARS
        # The first error in something that may contain the student's work.
        self._read_error: UnreadableError | None = None
        self._unreadable_code_paths: list[PurePosixPath] = []
        try:
            for file in iter_submission_files(path):
                self._add_file(file)
        except UnreadableError as error:
            self._read_error = error

    def select_candidate(self, assignment: str) -> Candidate | None:
        """Select a file at the shallowest depth at which one attempts the most exercises."""
        exercises = self._assignments[assignment]
        ranks, unambiguous = self._find_matching_candidates(assignment)
        if ranks and not unambiguous and self._read_error:
            raise self._read_error  # The real work may be in the unreadable file.
        attempted = [candidate for candidate in ranks if candidate.find_attempted(exercises)]
        importers = attempted if unambiguous else self._candidates.values()
        main_files = exclude_imported(attempted, importers) or unambiguous
        if not main_files:  # An untouched stub is graded if there is nothing else.
            return next((candidate for candidate in ranks if candidate not in attempted), None)
        best = max(
            main_files,
            key=lambda file: (file in unambiguous, len(file.find_attempted(exercises))),
        )
        same_rank = [candidate for candidate in main_files if ranks[candidate] == ranks[best]]
        selected = select_most_complete(same_rank, exercises)
        _validate_encoding(selected, exercises)
        return selected

    def explain_failure(self, assignment: str | None = None) -> UnreadableError:
        """Return the most informative reason why no file was selected."""
        if self._read_error:
            return self._read_error
        if assignment and self._candidates:
            other = max(self._candidates.values(), key=lambda file: assignment not in file.matches)
            return UnreadableError(
                errors.OTHER_ASSIGNMENT,
                str(other.path),
                actual=min(other.matches),
                expected=assignment,
            )
        if self._rejections:
            # A PDF explains more than an unrelated script does.
            path = min(self._rejections, key=lambda path: path.suffix in ("", ".py", ".txt"))
            return self._rejections[path]
        template = errors.NO_CODE_FILE if self._files else errors.EMPTY
        return UnreadableError(template, self._name)

    def build_submission(self, selected: Candidate, assignment: str) -> Submission:
        """Analyze the file for `assignment` alone, so that no other one can affect a grade."""
        exercises = self._assignments[assignment]
        submission = Submission(
            selected.document.cells,
            exercises,
            partial(self._find_module, selected.path),
            str(selected.path),
            selected.document.notebook_cells,
        )
        others = [
            candidate
            for candidate in self._candidates.values()
            if candidate is not selected and assignment in candidate.matches
        ]
        ungraded_files = submission.ungraded_files
        for other in exclude_imported(others, [selected])[:MAX_LISTED_FILES]:
            different = other.collect_solutions(exercises) - selected.collect_solutions(exercises)
            for solution in different:
                ungraded_files.setdefault(solution.exercise, []).append(str(other.path))
        for path in self._unreadable_code_paths[:MAX_LISTED_FILES]:
            for exercise in exercises:
                ungraded_files.setdefault(exercise, []).append(str(path))
        return submission

    def _add_file(self, file: FileEntry) -> None:
        try:
            members = list_zip_files(file) if file.path.suffix.lower() == ".zip" else [file]
        except UnreadableError as error:
            self._read_error = self._read_error or error
        else:
            self._files |= {member.path: member for member in members}

    def _rank_files(self) -> list[tuple[_Rank, FileEntry]]:
        ranked_files = []
        for path, file in self._files.items():
            is_code = bool(_CODE_FILE_NAME.search(path.name))
            if is_code or path.suffix.lower() in _OTHER_EXAMINED_SUFFIXES or len(self._files) == 1:
                ranked_files.append((_Rank(not is_code, len(path.parts)), file))
        return sorted(ranked_files, key=lambda pair: pair[0])

    def _find_matching_candidates(
        self, assignment: str
    ) -> tuple[dict[Candidate, _Rank], list[Candidate]]:
        """Return the files that match `assignment`, and those that unambiguously attempt it."""
        exercises = self._assignments[assignment]
        ranks: dict[Candidate, _Rank] = {}
        unambiguous: list[Candidate] = []
        for rank, file in self._rank_files():
            if rank.is_misnamed and unambiguous and not ranks[unambiguous[0]].is_misnamed:
                break
            candidate = self._get_candidate(file)
            if candidate and assignment in candidate.matches:
                ranks[candidate] = rank
                if candidate.find_attempted(exercises) and candidate.is_unambiguous(assignment):
                    unambiguous.append(candidate)
        return ranks, unambiguous

    def _get_candidate(self, file: FileEntry) -> Candidate | None:
        if file.path not in self._candidates and file.path not in self._rejections:
            try:
                self._candidates[file.path] = self._read_candidate(file)
            except UnreadableError as error:
                self._rejections[file.path] = error
        return self._candidates.get(file.path)

    def _read_candidate(self, file: FileEntry) -> Candidate:
        if self._remaining_chars < 0:
            self._read_error = self._read_error or UnreadableError(
                errors.TOO_LARGE, self._name, limit=_TOTAL_CODE_LIMIT
            )
            raise self._read_error
        try:
            document = read_document(file)
            self._remaining_chars -= max(len(document.code), _MIN_CHARS_PER_FILE)
            cells = document.cells if _contains_exercise_name(document, self._all_exercises) else []
            find_module = partial(self._find_module, file.path)
            submission = Submission(cells, self._all_exercises, find_module, str(file.path))
        except UnreadableError as error:
            is_empty_script = file.path.suffix == ".py" and error.template is errors.EMPTY
            if _CODE_FILE_NAME.search(file.path.name) and not is_empty_script:
                self._read_error = self._read_error or error
                self._unreadable_code_paths.append(file.path)
            raise
        self._remaining_chars -= sum(map(len, submission.helper_files.values()))
        candidate = Candidate(file.path, document, submission, self._assignments)
        if not candidate.matches:
            raise UnreadableError(errors.NO_EXERCISE, str(file.path))
        if self._should_distinguish_copies:
            # A copied assignment has the same exercises as its original, so only the set-up cell
            # or a directory name identifies it.
            candidate.prefer_assignments(_START_CALL.findall(document.code))
            candidate.prefer_assignments((self._path.absolute() / file.path).parts)
        return candidate

    def _find_module(self, importer: PurePosixPath, module_name: str) -> FileEntry | None:
        if len(importer.parts) > 1 or is_real_directory(self._path):
            for relative_path in list_module_paths(module_name):
                path = importer.parent / relative_path
                if path in self._files and path != importer:
                    return self._files[path]
            return None
        # The neighbors of a single file may be classmates' work, so reject one with exercises.
        file = find_module_file(self._path.parent, module_name)
        try:
            return file if file and not _has_exercise(file, self._all_exercises) else None
        except UnreadableError:
            return None


def _contains_exercise_name(document: Document, exercises: set[str]) -> bool:
    """Search the text for exercise names, which is much cheaper than analyzing the file."""
    names = {name for exercise in exercises for name in exercise.split(".")}
    return any(name in cell.text for cell in document.cells for name in names)


def _has_exercise(file: FileEntry, exercises: set[str]) -> bool:
    submission = Submission(read_document(file).cells, exercises, file=str(file.path))
    return any(submission.is_defined(exercise) for exercise in exercises)


def _validate_encoding(candidate: Candidate, exercises: Sequence[str]) -> None:
    """Raise `UnreadableError` if undecodable bytes break an exercise or code that it needs."""
    submission = candidate.submission
    if not any("\ufffd" in cell.text or "\\x" in cell.text for cell in submission.cells):
        return
    problems = [submission.find_syntax_error(exercise) for exercise in exercises]
    problems += submission.get_dependencies(exercises).problems
    if any(problem and is_encoding_problem(problem) for problem in problems):
        raise UnreadableError(errors.UNSUPPORTED_ENCODING, str(candidate.path))
