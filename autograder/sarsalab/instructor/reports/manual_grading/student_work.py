"""Extracts what an instructor reads in a submission: written answers, figures and functions.

"Provided" text is what the student received from the assignment, as opposed to what they wrote.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path

from sarsalab.instructor.course.gradebook.autograded_notebook import WORD_JOINER, rebuild_notebook
from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_cell_source,
    get_grade_id,
    get_nbgrader_metadata,
)
from sarsalab.instructor.reports.manual_grading.figures import (
    IMAGE_DATA_URL,
    Figure,
    extract_figures,
    join_multiline_string,
)
from sarsalab.instructor.reports.manual_grading.linked_images import read_linked_images
from sarsalab.instructor.reports.manual_grading.markdown import render_markdown, render_preformatted
from sarsalab.instructor.reports.ngrams import (
    Passage,
    build_code_passage,
    build_prose_passage,
    extract_functions,
    extract_ngrams,
    hash_ngrams,
)

MAX_ANSWER_CHARACTERS = 50_000
TRUNCATION_NOTICE = "\n\n[Cut short here. Formgrader shows the rest.]"

# How much of one submission the similarity detection reads.
MAX_FUNCTIONS = 200
MAX_CODE_CHARACTERS = 100_000
MAX_OUTPUT_CELLS = 100
MAX_OUTPUT_CHARACTERS_PER_CELL = 5_000

# Identifies a standalone notebook's setup cell in an exported script, which has no metadata.
_SETUP_FUNCTION_NAME = "_sarsalab_setup"
# An exported script keeps Markdown cells as comments. This skips the exporter's own comments.
_PROSE_COMMENT = re.compile(r"# (?!In ?\[|%%|coding|@title)")
_COMMENT_PREFIX = re.compile(r"^#+ ?")


@dataclass(frozen=True)
class StudentWork:
    """The parts of a submission that the student wrote or produced.

    Attributes:
        answers: Sanitized HTML by question name. Empty for an answer cell that is unchanged.
        other_text_html: Sanitized HTML of the prose outside the answer cells, which may be a
            misplaced answer.
        figures: The linked and pasted images, and the saved output images.
        omitted_figure_count: The number of images that exceeded the limits.
        passages: The functions and answers that similarity detection compares.
        missing_image_links: The targets of the image links that lead to no submitted image.
    """

    answers: dict[str, str]
    other_text_html: str
    figures: list[Figure]
    omitted_figure_count: int
    passages: list[Passage]
    missing_image_links: list[str]


@dataclass(frozen=True)
class ManualGradingItem:
    """A submission, together with its current state in the gradebook.

    Attributes:
        id: The id of the student who submitted it.
        name: That student's name, which may be empty.
        work: Its content, or None if it is unreadable.
        manual_grades: The grades in the gradebook, without extra credit, by question name.
        comments: The comments in the gradebook, by question name.
        partners: The ids of the other students for whom it counts.
        version: An identifier that changes whenever the answers do.
        has_other_documents: Whether it includes other files, such as a PDF, that may hold an
            answer. This is determined only if an answer cell is empty.
        extra_credits: The extra credit that formgrader adds to the grades, by question name.
    """

    id: str
    name: str
    work: StudentWork | None
    manual_grades: dict[str, float] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    partners: tuple[str, ...] = ()
    version: str = ""
    has_other_documents: bool = False
    extra_credits: dict[str, float] = field(default_factory=dict)


def get_question_name(cell: NotebookCell) -> str:
    """Return the question's name if the cell is graded manually, or else an empty string."""
    metadata = get_nbgrader_metadata(cell)
    if metadata.get("task") or (metadata.get("grade") and metadata.get("solution")):
        return get_grade_id(cell).removeprefix("written-")
    return ""


def extract_student_work(
    cells: Sequence[NotebookCell],
    released_cells: list[NotebookCell],
    earlier_prose: Iterable[str] = (),
    submission_path: Path | None = None,
) -> StudentWork:
    """Separate the student's own work from the provided text.

    Args:
        cells: The submitted cells, which are untrusted.
        released_cells: The cells of the released notebook.
        earlier_prose: The Markdown cells of earlier releases, which also count as provided.
        submission_path: The submitted file or directory, which holds the images that cells link to.

    Returns:
        The student's answers, figures and passages.
    """
    cells = [cell for cell in cells if not _is_setup_cell(cell)]
    provided_texts = (*(get_cell_source(cell).strip() for cell in released_cells), *earlier_prose)
    # The released notebook, with the student's text in the matching cells.
    rebuilt_cells = rebuild_notebook(released_cells, [_strip_images(cell) for cell in cells]).cells
    other_text = "\n\n".join(_iter_other_text(rebuilt_cells, provided_texts))
    provided_hashes = _hash_provided_texts(provided_texts)
    quotable_hashes = provided_hashes | _hash_provided_cell_outputs(cells, released_cells)

    answers = {}
    passages = []
    for cell in filter(get_question_name, rebuilt_cells):
        name = get_question_name(cell)
        text = _get_student_text(cell, provided_texts)
        is_code = cell["cell_type"] == "code"
        answers[name] = _render_answer(text, is_code=is_code)
        if not is_code:
            passages.append(build_prose_passage(name, text or other_text, quotable_hashes))
    for name, source in _iter_student_functions(cells, provided_texts):
        passages.append(build_code_passage(name, source, provided_hashes))

    student_prose = "\n".join(
        get_cell_source(_strip_images(cell))
        for cell in cells
        if cell["cell_type"] == "markdown" and not _is_lesson_prose(cell, provided_texts)
    )
    linked_images, missing_image_links = read_linked_images(student_prose, submission_path)
    # An image in the lesson's text is not the student's.
    figures, omitted_figure_count = extract_figures(
        [_strip_images(cell) if _is_lesson_prose(cell, provided_texts) else cell for cell in cells],
        linked_images,
    )
    return StudentWork(
        answers=answers,
        other_text_html=_render_answer(other_text, is_code=False),
        figures=figures,
        omitted_figure_count=omitted_figure_count,
        passages=[passage for passage in passages if passage.ngram_hashes],
        missing_image_links=missing_image_links,
    )


def _is_setup_cell(cell: NotebookCell) -> bool:
    metadata = cell["metadata"].get("sarsalab")
    return isinstance(metadata, dict) and bool(metadata.get("setup"))


def _is_lesson_prose(cell: NotebookCell, provided_texts: tuple[str, ...]) -> bool:
    is_prose = cell["cell_type"] != "code" and not get_question_name(cell)
    return is_prose and get_cell_source(cell).strip() in provided_texts


def _strip_images(cell: NotebookCell) -> NotebookCell:
    return {**cell, "source": IMAGE_DATA_URL.sub("", get_cell_source(cell)), "attachments": {}}


def _get_student_text(cell: NotebookCell, provided_texts: tuple[str, ...]) -> str:
    """Return the text of a rebuilt cell, or an empty string if the student did not change it."""
    text = get_cell_source(cell).replace(WORD_JOINER, "").strip()
    return "" if text in provided_texts else text


def _iter_other_text(
    rebuilt_cells: list[NotebookCell], provided_texts: tuple[str, ...]
) -> Iterator[str]:
    """Yield the student's text outside the answer cells that could be a misplaced answer."""
    provided_lines = {
        line.strip() for text in provided_texts for line in IMAGE_DATA_URL.sub("", text).split("\n")
    }
    answer_indices = {index for index, cell in enumerate(rebuilt_cells) if get_question_name(cell)}
    for index, cell in enumerate(rebuilt_cells):
        if index in answer_indices:
            continue
        lines = _get_student_text(cell, provided_texts).split("\n")
        if cell["cell_type"] == "code":
            # Any line next to an answer cell may be the answer. Elsewhere, only comments may be.
            if answer_indices.isdisjoint({index - 1, index + 1}):
                lines = [line for line in lines if _PROSE_COMMENT.match(line)]
            lines = [
                _COMMENT_PREFIX.sub("", line)
                for line in lines
                if line.strip() not in provided_lines
            ]
        student_lines = [line for line in lines if not line or line.strip() not in provided_lines]
        if text := "\n".join(student_lines).strip():
            yield text


def _iter_student_functions(
    cells: Sequence[NotebookCell], provided_texts: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """Yield the name and source of the functions in new or edited cells, up to the limits."""
    sources = (get_cell_source(cell).strip() for cell in cells if cell["cell_type"] == "code")
    functions = (
        function
        for source in sources
        if source not in provided_texts
        for function in extract_functions(source)
    )
    remaining_characters = MAX_CODE_CHARACTERS
    for name, source in islice(functions, MAX_FUNCTIONS):
        if name != _SETUP_FUNCTION_NAME and len(source) <= remaining_characters:
            remaining_characters -= len(source)
            yield name, source


def _render_answer(text: str, *, is_code: bool) -> str:
    if not text:
        return ""
    if len(text) > MAX_ANSWER_CHARACTERS:
        text = text[:MAX_ANSWER_CHARACTERS] + TRUNCATION_NOTICE
    return render_preformatted(text) if is_code else render_markdown(text)


@lru_cache(maxsize=4)
def _hash_provided_texts(provided_texts: tuple[str, ...]) -> frozenset[int]:
    """Return the n-gram hashes of the provided texts, read both as prose and as code."""
    hashes: set[int] = set()
    for text in provided_texts:
        hashes |= hash_ngrams(text, is_code=False)
        for _, source in extract_functions(text):
            hashes |= hash_ngrams(source, is_code=True)
    return frozenset(hashes)


def _hash_provided_cell_outputs(
    cells: Sequence[NotebookCell], released_cells: list[NotebookCell]
) -> set[int]:
    """Return the n-gram hashes of the text that the lesson's code cells printed for this student.

    Every student sees nearly the same output, and may quote it in an answer.
    """
    provided_cells = [
        cell
        for cell in released_cells
        if cell["cell_type"] == "code" and not get_nbgrader_metadata(cell).get("solution")
    ]
    # A cell's id survives an edit, and its source survives an editor that assigns new ids.
    provided_ids = [cell["id"] for cell in provided_cells if "id" in cell]
    provided_sources = {get_cell_source(cell) for cell in provided_cells}
    output_texts = (
        "\n".join(_iter_output_texts(cell))
        for cell in cells
        if cell.get("outputs")
        and (cell.get("id") in provided_ids or get_cell_source(cell) in provided_sources)
    )
    hashes: set[int] = set()
    for text in islice(output_texts, MAX_OUTPUT_CELLS):
        ngrams = extract_ngrams(text[:MAX_OUTPUT_CHARACTERS_PER_CELL], is_code=False)
        hashes.update(ngram.hash_value for ngram in ngrams)
    return hashes


def _iter_output_texts(cell: NotebookCell) -> Iterator[str]:
    outputs = cell.get("outputs")
    if not isinstance(outputs, list):
        return
    for output in outputs:
        if isinstance(output, dict):
            bundle = output.get("data")
            text = bundle.get("text/plain") if isinstance(bundle, dict) else output.get("text")
            yield join_multiline_string(text)
