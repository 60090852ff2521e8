"""The extraction of questions, answers and figures for the manual grading page."""

import gzip
import io
import random
import zipfile

import pytest
from bs4 import BeautifulSoup
from PIL import ExifTags, Image

from sarsalab.i18n import LANGUAGES
from sarsalab.instructor.reports.manual_grading.figures import (
    DOWNSCALE_THRESHOLD_BYTES,
    MAX_FIGURES,
    MAX_TOTAL_BYTES,
)
from sarsalab.instructor.reports.manual_grading.markdown import render_markdown
from sarsalab.instructor.reports.manual_grading.page import render_manual_grading_page
from sarsalab.instructor.reports.manual_grading.rubric import extract_questions
from sarsalab.instructor.reports.manual_grading.student_work import (
    MAX_ANSWER_CHARACTERS,
    extract_student_work,
)
from tests.instructor.reports.support import (
    ANSWER_CELL_ID,
    ASSIGNMENT,
    QUESTION,
    SVG_TEMPLATE,
    build_source_cells,
    encode_base64,
    encode_image,
    load_released_cells,
    make_answered_cells,
    make_code_cell,
    make_figure_bundle,
    make_item,
    make_markdown_cell,
    make_question_cell,
)
from tests.support import BUNDLED_ASSIGNMENTS


def get_visible_text(html):
    return BeautifulSoup(html, "html.parser").text.strip()


def extract_work(cells):
    return extract_student_work(cells, load_released_cells())


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("assignment", BUNDLED_ASSIGNMENTS.names)
def test_bundled_questions_have_prompt_model_answer_and_complete_rubric(assignment, language):
    questions = extract_questions(build_source_cells(assignment, language))
    assert questions
    for question in questions:
        model_answer = get_visible_text(question.model_answer_html)
        assert sum(item.points for item in question.rubric) == question.points
        assert len(get_visible_text(question.prompt_html)) > 30
        assert "YOUR ANSWER" not in question.prompt_html
        assert len(model_answer) > 100
        assert get_visible_text(question.rubric[0].html) not in model_answer


@pytest.mark.parametrize(
    ("text", "expected_points", "expected_warning"),
    [
        pytest.param("Because.\n\n- it explores\n- 3 of them fall", [], "", id="no-rubric"),
        pytest.param(
            "* 2.5 pts: one\n  and more\n+ **2,5**: two\n- -1: error",
            [2.5, 2.5, -1],
            "",
            id="list-styles",
        ),
        pytest.param(
            "**评分标准（10 分）。**\n- 6 分：甲\n- 4分:乙", [3, 2], "scaled", id="stated-total"
        ),
        pytest.param(
            "Rubric\n- 5: all of it\n- 3: most of it",
            [5, 3],
            "no mark goes above 5",
            id="alternative-grades",
        ),
    ],
)
def test_extract_questions_parses_custom_rubric(text, expected_points, expected_warning):
    answer_cell = make_question_cell("why", 5, f"### BEGIN SOLUTION\n{text}\n### END SOLUTION")
    [question] = extract_questions([make_markdown_cell("Old.\n## Now\nWhy?"), answer_cell])
    assert question.name == "why"
    assert get_visible_text(question.prompt_html) == "Why?"
    assert [item.points for item in question.rubric] == expected_points
    assert expected_warning in question.rubric_warning
    assert bool(question.rubric_warning) == bool(expected_warning)
    assert "SOLUTION" not in question.model_answer_html
    assert "and more" not in question.model_answer_html


def test_answer_is_found_without_cell_metadata():
    cells = [
        {"cell_type": cell["cell_type"], "source": cell["source"], "metadata": {}}
        for cell in make_answered_cells("It **falls**.")
    ]
    assert extract_work(cells).answers[QUESTION].strip() == "<p>It <strong>falls</strong>.</p>"


def test_unchanged_notebook_contains_no_student_work():
    work = extract_work(load_released_cells())
    assert work.answers == {QUESTION: ""}
    assert work.other_text_html == ""
    assert work.passages == []


@pytest.mark.parametrize("location", ["new-cell", "prompt-cell", "code-comment", "exported-script"])
def test_misplaced_answer_is_extracted_as_other_text(location):
    cells = list(load_released_cells())
    answer_index = [cell["id"] for cell in cells].index(ANSWER_CELL_ID)
    prompt_cell = cells[answer_index - 1]
    match location:
        case "new-cell":
            cells.append(make_markdown_cell("It falls."))
        case "prompt-cell":
            source = f"{prompt_cell['source']}\nIt falls."
            cells[answer_index - 1] = {**prompt_cell, "source": source}
        case "code-comment":
            cells.insert(answer_index + 1, make_code_cell("# It falls."))
        case "exported-script":
            comments = "\n".join(f"# {line}" for line in prompt_cell["source"].split("\n"))
            script = f"# coding: utf-8\n# In[1]:\nx = 1  # one\n{comments}\n# It falls."
            cells = [make_code_cell(script)]
    assert get_visible_text(extract_work(cells).other_text_html) == "It falls."


def test_prose_of_earlier_release_is_not_student_work():
    earlier_prose = "This is worth 80 points."
    cells = [make_markdown_cell(earlier_prose), *load_released_cells()]
    assert extract_student_work(cells, load_released_cells(), [earlier_prose]).other_text_html == ""


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("<script>alert(1)</script> <img src=x onerror=alert(1)>", id="html"),
        pytest.param(
            "[a](javascript:alert(1)) <http://a.invalid> ![b](http://a.invalid/b.png)", id="links"
        ),
        pytest.param('[a][b]\n\n[b]: http://a.invalid "<i>"', id="link-definition"),
        pytest.param(
            r"$\href{javascript:alert(1)}{a} \text{<img/src=x>} \style{position:fixed}{b}$",
            id="tex-attributes",
        ),
        pytest.param(r"$\def\a{\a\a}\a$ $\frac{<b>$ $$\color{white}{hidden}$$", id="tex-macros"),
        pytest.param("<!-- " + "> " * 4000, id="unclosed-comment"),
    ],
)
def test_render_markdown_emits_no_untrusted_tag_or_attribute(text):
    tags = BeautifulSoup(render_markdown(text), "html.parser").find_all()
    non_mathml_names = {tag.name for tag in tags if not tag.name.startswith("m")}
    assert non_mathml_names <= {"p", "em", "code", "pre"}
    assert {attribute for tag in tags for attribute in tag.attrs} <= {"display", "stretchy"}


def test_render_markdown_converts_tex_to_mathml():
    assert "<mfrac><mrow><mi>α</mi>" in render_markdown(r"$\frac{\alpha}{4}$")


def test_long_answer_is_truncated_with_a_notice():
    answer = extract_work(make_answered_cells("word " * MAX_ANSWER_CHARACTERS)).answers[QUESTION]
    assert len(answer) < MAX_ANSWER_CHARACTERS + 100
    assert "Cut short" in answer


def test_attachments_data_urls_and_outputs_yield_one_figure_per_image():
    png = encode_image()
    svg = SVG_TEMPLATE.format("")
    cells = make_answered_cells(
        f"![](attachment:a.png) ![](data:image/png;base64,{encode_base64(png)})",
        attachments={"a.png": {"image/png": encode_base64(png)}},
    )
    two_format_bundle = {
        "image/png": encode_base64(png) + "\n",
        "text/html": make_figure_bundle()["text/html"],
    }
    cells += [
        make_markdown_cell("## My `plots`"),
        make_code_cell("", make_figure_bundle(), two_format_bundle, {"image/svg+xml": [svg]}),
    ]
    work = extract_work(cells)
    assert [(gzip.decompress(figure.gzipped_data), figure.caption) for figure in work.figures] == [
        (png, "Pasted by the student"),
        (png, "Pasted by the student"),
        (svg.encode(), "My plots"),
        (png, "My plots"),
        (svg.encode(), "Returns & falls"),
    ]
    assert get_visible_text(work.answers[QUESTION]) == "[figure: a.png] [figure]"


@pytest.mark.parametrize(
    "malformed", [None, 3, "x", [None, [], {"data": 3}, {"text": 3}], {"a": 1}, {"a": {"b": 1}}]
)
def test_malformed_outputs_and_attachments_are_ignored(malformed):
    cells = [*make_answered_cells("Yes.", attachments=malformed), make_code_cell("1")]
    work = extract_work([{**cell, "outputs": malformed} for cell in cells])
    assert get_visible_text(work.answers[QUESTION]) == "Yes."
    assert work.figures == []


def test_large_photo_is_downscaled_and_rotated_upright():
    noise = Image.frombytes("L", (2400, 600), random.Random(0).randbytes(2400 * 600))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # Rotated by 90 degrees.
    photo = encode_image(noise, "JPEG", exif=exif)
    assert len(photo) > DOWNSCALE_THRESHOLD_BYTES
    cells = make_answered_cells("Mine.", attachments={"a": {"image/jpeg": encode_base64(photo)}})
    [figure] = extract_work(cells).figures
    assert Image.open(io.BytesIO(gzip.decompress(figure.gzipped_data))).size == (400, 1600)


def test_figures_beyond_the_count_limit_are_counted_as_omitted():
    bundles = [make_figure_bundle() for _ in range(MAX_FIGURES + 5)]
    work = extract_work([make_code_cell("", *bundles)])
    assert len(work.figures) == MAX_FIGURES
    assert work.omitted_figure_count == 5


def test_figures_beyond_the_size_limit_are_counted_as_omitted():
    oversized_bundle = make_figure_bundle(" " * MAX_TOTAL_BYTES)
    work = extract_work([make_code_cell("", make_figure_bundle(), oversized_bundle)])
    assert len(work.figures) == 1
    assert work.omitted_figure_count == 1


def test_page_stores_identical_images_once():
    common_bundle = make_figure_bundle()
    items = [
        make_item(f"s{index}", [make_code_cell("", common_bundle, make_figure_bundle(f"{index}"))])
        for index in range(4)
    ]
    page = render_manual_grading_page(BUNDLED_ASSIGNMENTS[ASSIGNMENT], build_source_cells(), items)
    assert page.count(b'id="image-') == 1 + len(items)


@pytest.mark.parametrize(
    ("answer", "file_name"),
    [
        ("![](drift.png)", "drift.png"),
        ('![The drift](./plots/My%20Drift.PNG "title")', "hw/plots/my drift.png"),
        ("![](C:\\Users\\ann\\drift.png)", "drift.png"),
        ("![](plots/drift.png)", "drift-2.png"),
        ('<img width="300" src="drift (1).png">', "drift (1).png"),
        ("![The drift][1]\n\n[1]: drift.png", "drift.png"),
    ],
)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_linked_image_is_read_from_the_submission(answer, file_name, is_zipped, tmp_path):
    png = encode_image()
    with zipfile.ZipFile(tmp_path / "work.zip", "w") as archive:
        archive.writestr(file_name, png)
        archive.writestr("unlinked.png", b"other")
        if not is_zipped:
            archive.extractall(tmp_path / "work")
    path = tmp_path / ("work.zip" if is_zipped else "work")
    work = extract_student_work(make_answered_cells(answer), load_released_cells(), (), path)
    assert [gzip.decompress(figure.gzipped_data) for figure in work.figures] == [png]
    assert work.missing_image_links == []


def test_link_to_a_file_outside_the_submission_is_reported_and_not_read(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "other.png").write_bytes(encode_image())
    (tmp_path / "work" / "link.png").symlink_to(tmp_path / "other.png")
    links = ["../other.png", str(tmp_path / "other.png"), "link.png"]
    cells = make_answered_cells(" ".join(f"![]({link})" for link in links))
    work = extract_student_work(cells, load_released_cells(), (), tmp_path / "work")
    assert (work.figures, work.missing_image_links) == ([], links)
