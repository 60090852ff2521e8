"""The parts of each submission that the feedback page and the manual grading page show."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sarsalab.errors import UsageError
from sarsalab.instructor.course.gradebook.autograded_notebook import (
    INLINE_IMAGE,
    WORD_JOINER,
    rebuild_notebook,
)
from sarsalab.instructor.course.notebook_cells import (
    QUESTION_PREFIX,
    NotebookCell,
    get_cell_source,
    get_grade_id,
    get_nbgrader_metadata,
    get_stated_points,
)
from sarsalab.instructor.digests import hash_json, hash_path
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.reports.manual_grading.student_work import (
    StudentWork,
    extract_student_work,
)
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.instructor.runner.grading_loop import GradingEvent, read_notebook_cells
from sarsalab.instructor.runner.result_cache import ResultCache

POINTS_SAMPLE_SIZE = 15  # The number of notebooks that `validate_stated_points` aims to read.


@dataclass(frozen=True)
class SubmissionContent:
    """What the pages show of one submission.

    Attributes:
        code: The number and source of each code cell that the student wrote or changed.
        answers: The written answers without their images, by question name.
        stated_points: The exercises' points according to the student's notebook.
        work: The content for the manual grading page, or None if the submission is unreadable.
    """

    code: list[tuple[int, str]]
    answers: dict[str, str]
    stated_points: dict[str, object]
    work: StudentWork | None


NO_CONTENT = SubmissionContent(code=[], answers={}, stated_points={}, work=None)


class SubmissionContentReader:
    """Extracts the content of submissions and caches it, since that is slower than rendering.

    Args:
        config: The assignment and its settings.
        cache: Keeps the content between runs.
        released_cells: The cells of the released notebook.
        earlier_prose: The prose of earlier releases.
    """

    def __init__(
        self,
        config: GradingConfig,
        cache: ResultCache,
        released_cells: list[NotebookCell],
        earlier_prose: set[str],
    ) -> None:
        self._config = config
        self._cache = cache
        self._released_cells = released_cells
        self._earlier_prose = earlier_prose
        self._release_digest = hash_json(config.digest, released_cells, sorted(earlier_prose))
        self._content_by_path: dict[Path, SubmissionContent] = {}

    def get_content(self, event: GradingEvent) -> SubmissionContent:
        """Return the content of a graded submission, or `NO_CONTENT` if it is unreadable."""
        return self._load_content(event.submission, lambda: event.notebook_cells)

    def validate_stated_points(self, submissions: list[SubmissionRecord]) -> None:
        """Check, before grading without a course, that the class was given the default points.

        This reads a sample. A majority decides, because a single notebook may have been edited.

        Args:
            submissions: All the submissions of the class.

        Raises:
            UsageError: Most of the sampled notebooks that state points state different ones.
        """
        sample = submissions[:: max(len(submissions) // POINTS_SAMPLE_SIZE, 1)]
        contents = [
            self._load_content(submission, partial(read_notebook_cells, self._config, submission))
            for submission in sample
        ]
        contents = [content for content in contents if content.stated_points]
        mismatches = Counter(filter(None, map(self._find_points_mismatch, contents)))
        if 2 * mismatches.total() > len(contents):
            [(mismatch, _)] = mismatches.most_common(1)
            raise UsageError(
                f"These notebooks come from a course with its own points: {mismatch}. "
                "Name that course with --course."
            )

    def describe_points_mismatch(self, content: SubmissionContent) -> str:
        """Return a warning if the notebook states other points than those in use, otherwise ""."""
        mismatch = self._find_points_mismatch(content)
        return f"Their notebook states other points: {mismatch}." if mismatch else ""

    def _find_points_mismatch(self, content: SubmissionContent) -> str:
        for exercise, expected_points in self._config.exercise_points.items():
            stated_points = content.stated_points.get(exercise)
            if isinstance(stated_points, int | float) and stated_points != expected_points:
                return f"{exercise} has {stated_points!s:.20}, not {expected_points:g}"
        return ""

    def _load_content(
        self, submission: SubmissionRecord, get_cells: Callable[[], Sequence[NotebookCell]]
    ) -> SubmissionContent:
        def compute_content() -> SubmissionContent | None:
            cells = [] if submission.reason else get_cells()
            return self._extract_content(cells, submission.path) if cells else None

        if submission.path not in self._content_by_path:  # The members of a team share a path.
            inputs = [self._release_digest, hash_path(submission.path)]
            content = self._cache.get_or_compute(submission.id, "content", inputs, compute_content)
            self._content_by_path[submission.path] = content or NO_CONTENT
        return self._content_by_path[submission.path]

    def _extract_content(self, cells: Sequence[NotebookCell], path: Path) -> SubmissionContent:
        released_sources = {get_cell_source(cell).strip() for cell in self._released_cells}
        code = []
        for number, cell in enumerate(cells, start=1):
            source = get_cell_source(cell)
            is_edited = source.strip() and source.strip() not in released_sources
            if cell["cell_type"] == "code" and is_edited:
                code.append((number, source))

        answers = {}
        for cell in rebuild_notebook(self._released_cells, cells, self._earlier_prose).cells:
            metadata = get_nbgrader_metadata(cell)
            source = get_cell_source(cell)
            is_question = metadata.get("solution") and metadata.get("grade")
            if is_question and source.strip() not in released_sources:
                question = get_grade_id(cell).removeprefix(QUESTION_PREFIX)
                answers[question] = _convert_to_plain_text(source)

        work = extract_student_work(cells, self._released_cells, tuple(self._earlier_prose), path)
        return SubmissionContent(code, answers, get_stated_points(cells), work)


def _convert_to_plain_text(sanitized_markdown: str) -> str:
    """Remove the image data and the word joiners that `rebuild_notebook` inserted."""
    return re.sub(INLINE_IMAGE, "…)", sanitized_markdown).replace(WORD_JOINER, "")
