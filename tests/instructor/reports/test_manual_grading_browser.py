"""The manual grading page in Chromium, opened as a local file."""

import csv
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from sarsalab.instructor.reports.manual_grading.page import render_manual_grading_page
from sarsalab.instructor.reports.manual_grading.student_work import ManualGradingItem
from tests.browser_support import require_chromium
from tests.instructor.batch.support import read_feedback, read_grades, run_grade
from tests.instructor.course.support import (
    copy_released_course,
    find_written_cell,
    make_solved_notebook,
    open_nbgrader_gradebook,
    submit_notebook,
)
from tests.instructor.course.term_support import (
    FIRST,
    QUESTION_CELL_ID,
    copy_small_course,
    grade_download,
    write_answered_notebook,
)
from tests.instructor.reports.support import (
    ASSIGNMENT,
    QUESTION,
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

RUBRIC = "It explores.\n\n- 3: steps\n- 4: values\n- 2: figures\n- 1: decay\n- -2: an error"
SOURCE_CELLS = [
    make_markdown_cell("Why?"),
    make_question_cell(QUESTION, 10, RUBRIC),
    make_markdown_cell("How?"),
    make_question_cell("how", 5, "So."),
]


class BrowserSession:
    """One grader's offline browser context. `page` is the tab that receives key presses."""

    def __init__(self, create_context, directory):
        self.page_path = directory / "marking.html"
        self.requested_urls = []
        self._script_errors = []
        self._create_context = create_context
        self.start_context()

    def start_context(self):
        self.context = self._create_context(offline=True)
        self.context.on("weberror", lambda error: self._script_errors.append(error.error))
        self.context.on("request", lambda request: self.requested_urls.append(request.url))

    def close_context(self):
        self.context.close()
        assert not self._script_errors

    def open_page(self, items=None):
        """Open the page in a new tab. If `items` is given, generate the page first."""
        if items:
            assignment = BUNDLED_ASSIGNMENTS[ASSIGNMENT]
            self.page_path.write_bytes(render_manual_grading_page(assignment, SOURCE_CELLS, items))
        self.page = self.context.new_page()
        self.page.goto(self.page_path.as_uri())
        expect(self.page.locator("#workspace")).to_be_visible()
        return self.page

    def press_keys(self, keys):
        """Press the space-separated keys in order."""
        for key in keys.split():
            self.page.keyboard.press(key)

    def get_current_student_id(self):
        return re.search(r"I am (\S+)", self.page.inner_text("#answer"))[1]

    def download_csv(self, key=None):
        """Save by pressing `key`, or else the button, and return the downloaded file's path."""
        with self.page.expect_download() as download:
            if key:
                self.press_keys(key)
            else:
                self.page.get_by_role("button", name="Save marks").click()
        return download.value.path()

    def download_rows(self, key=None):
        """Save, and return the CSV rows by student id."""
        with self.download_csv(key).open(encoding="utf-8-sig", newline="") as file:
            return {row.pop("id"): row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def chromium():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium


@pytest.fixture(scope="module")
def browser(chromium):
    browser = chromium.launch(executable_path=require_chromium())
    yield browser
    browser.close()


@pytest.fixture
def session(browser, tmp_path):
    """A session in a private window."""
    session = BrowserSession(browser.new_context, tmp_path)
    yield session
    session.close_context()


def make_class(size, **item_fields):
    return [
        make_item(f"s{index}", make_answered_cells(f"I am s{index}"), **item_fields)
        for index in range(size)
    ]


@contextmanager
def throttle_browser(browser):
    """Keep the browser's main process suspended most of the time, as on a busy machine."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    main_process = next(
        psutil.Process(process["id"]) for process in processes if process["type"] == "browser"
    )
    finished = threading.Event()

    def suspend_repeatedly():
        while not finished.wait(0.004):
            main_process.suspend()
            finished.wait(0.03)
            main_process.resume()

    thread = threading.Thread(target=suspend_repeatedly)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def test_keyboard_grades_persist_across_tabs_and_restarts_and_are_exported(chromium, tmp_path):
    launch = partial(chromium.launch_persistent_context, executable_path=require_chromium())
    session = BrowserSession(partial(launch, tmp_path / "profile"), tmp_path)
    page = session.open_page(make_class(4, version="v1"))
    assert "Name of" not in page.inner_text("body")
    expect(page.locator("#model-answer")).to_have_text("It explores.")
    first_id = session.get_current_student_id()
    session.press_keys("1 2 3 3 5 c")
    page.keyboard.type('=1+1, "好"')
    session.press_keys("Shift+Enter f Enter")
    second_id = session.get_current_student_id()
    session.press_keys("m 1 5 Enter")
    expect(page.locator("#grade-status")).to_contain_text("from 0 to 10")
    expect(page.locator("#graded-count")).to_have_text("1 of 4 marked")
    session.press_keys("Backspace Backspace 7 , 5 Enter")
    third_id = session.get_current_student_id()
    session.press_keys("0 ArrowRight f u")
    page.close()
    expect(session.open_page().locator("#graded-count")).to_have_text("3 of 4 marked")
    session.close_context()
    session.start_context()

    page = session.open_page()
    expect(page.locator("#graded-count")).to_have_text("3 of 4 marked")
    session.press_keys("k k k")
    expect(page.locator("#rubric :checked")).to_have_count(3)
    page.check("#show-names")
    expect(page.locator("#answer-title")).to_contain_text(f"Name of {first_id}")
    assert session.download_rows() == {
        first_id: {QUESTION: "5", "how": "", "comment": '\'=1+1, "好"\nf', "version": "v1"},
        second_id: {QUESTION: "7.5", "how": "", "comment": "", "version": "v1"},
        third_id: {QUESTION: "0", "how": "", "comment": "", "version": "v1"},
    }
    expect(page.locator("#save")).to_have_text("Save marks")
    session.close_context()


@pytest.mark.parametrize(
    ("keys", "expected_comment"),
    [
        pytest.param("m 9 . 5 Enter", "", id="from-grade-input"),
        pytest.param("m 9 . 5 Escape c O K Enter", "OK", id="from-comment-input"),
    ],
)
def test_pressing_s_after_the_last_answer_saves_grade_and_comment(session, keys, expected_comment):
    page = session.open_page(make_class(1))
    session.press_keys(keys)
    expect(page.locator("#notice")).to_contain_text("Press S to save")
    rows = session.download_rows(key="s")
    assert rows == {"s0": {QUESTION: "9.5", "how": "", "comment": expected_comment}}
    expect(page.locator("#grade")).to_have_value("9.5")
    expect(page.locator("#comment")).to_have_value(expected_comment)


def test_s_saves_in_the_grade_input_but_is_text_in_the_comment_input(session):
    page = session.open_page(make_class(1))
    session.press_keys("f Enter")
    page.click("#comment")
    expect(page.locator("#notice")).to_be_hidden()
    session.press_keys("s Escape m 9 . 5")
    assert session.download_rows(key="s") == {"s0": {QUESTION: "9.5", "how": "", "comment": "s"}}


def test_page_reads_the_storage_format_of_earlier_releases(session):
    key_prefix = ["sarsalab", ASSIGNMENT]
    entries = [
        ([*key_prefix, "view"], {"question": 0, "part": 1, "parts": 1, "id": "s1"}),
        (
            [*key_prefix, "s1", "v1", QUESTION, "mark"],
            {"value": 7, "ticks": [0, 1], "was": None, "saved": 3, "replaces": 3},
        ),
        ([*key_prefix, "s1", "v1", QUESTION, "comment"], {"value": "Good", "ticks": [], "was": ""}),
    ]
    session.context.add_init_script(
        "indexedDB.databases = ((listDatabases) => async () => {"
        "  await listDatabases();"
        f" for (const [key, value] of {json.dumps(entries)})"
        "    localStorage.setItem(JSON.stringify(key), JSON.stringify(value));"
        "})(indexedDB.databases.bind(indexedDB))"
    )
    page = session.open_page(make_class(2, version="v1"))
    assert session.get_current_student_id() == "s1"
    expect(page.locator("#rubric :checked")).to_have_count(2)
    assert session.download_rows() == {
        "s1": {QUESTION: "7", "how": "", "comment": "Good", f"{QUESTION} was": "3", "version": "v1"}
    }


def test_closing_asks_for_confirmation_only_with_unsaved_grades(session):
    page = session.open_page(make_class(1))
    # The real dialog occasionally crashes Chromium when the test then closes its window.
    is_unload_cancelled = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    session.press_keys("f")
    assert page.evaluate(is_unload_cancelled)
    session.download_csv()
    assert not page.evaluate(is_unload_cancelled)


def test_questions_have_separate_grades_and_comments_and_need_no_rubric(session):
    page = session.open_page(make_class(1, manual_grades={QUESTION: 6}, comments={QUESTION: "Old"}))
    session.press_keys("c End ! Escape")
    page.select_option("#question", "how")
    session.press_keys("c B Escape 4")
    assert session.download_csv().read_text(encoding="utf-8-sig").splitlines() == [
        "id,exploration,how,comment",
        "s0,6,,Old!",
        "s0,,4,B",
    ]


@pytest.mark.slow
def test_exported_grades_and_later_corrections_become_final_grades(session, tmp_path):
    course = copy_released_course(tmp_path)
    output_directory = tmp_path / "out"
    notebook = make_solved_notebook()
    find_written_cell(notebook)["source"] = "It explores."
    submit_notebook(course, "-ann", notebook)
    assert run_grade(course, output_directory) == 0
    session.page_path = output_directory / "marking.html"
    page = session.open_page()
    # The tab stays open, so the page does not know that its first grade has been imported.
    for keys, comment, expected_grade in [("m 7", "=Good, 好", "107"), ("m 4", "Hmm", "104")]:
        page.fill("#comment", comment)
        session.press_keys(f"Escape {keys}")
        assert run_grade(course, output_directory, "--marks", session.download_csv()) == 0
        assert read_grades(output_directory)["'-ann"]["final"] == expected_grade
        feedback = read_feedback(output_directory, "-ann")
        assert comment in feedback
        assert f"&#x27;{comment}" not in feedback
    page.reload()
    expect(page.locator("#grade-status")).to_have_text("This mark is in the gradebook.")
    expect(page.locator("#comment")).to_have_value("Hmm")


def test_parts_partition_the_class_and_two_tabs_share_their_grades(session):
    first_tab = session.open_page(make_class(7))
    second_tab = session.open_page()
    graded_ids = []
    for tab, part, part_size in [(first_tab, "1", 4), (second_tab, "2", 3)]:
        session.page = tab
        tab.select_option("#part-count", "2")
        tab.select_option("#part", part)
        for _ in range(part_size):
            graded_ids.append(session.get_current_student_id())
            session.press_keys(f"{part} Enter")
        expect(tab.locator("#notice")).to_contain_text(f"All {part_size} answers")
    assert sorted(graded_ids) == [f"s{index}" for index in range(7)]
    expect(second_tab.locator("#save")).to_contain_text("7 new")
    rows = session.download_rows()
    assert [rows[student_id][QUESTION] for student_id in graded_ids] == list("3333444")


@pytest.mark.slow
def test_tab_opened_in_a_busy_browser_sees_stored_grades(session, browser):
    session.open_page(make_class(2))
    session.press_keys("f")
    for _ in range(12):
        page = session.context.new_page()
        with throttle_browser(browser):
            page.goto(session.page_path.as_uri())
        expect(page.locator("#graded-count")).to_have_text("1 of 2 marked")
        page.close()


def test_regenerated_page_distinguishes_imported_conflicting_and_outdated_grades(session):
    items = make_class(4, version="v1")
    session.open_page(items)
    session.press_keys("1 Enter 1 Enter 1 Enter 1")
    session.page.close()
    page = session.open_page(
        [
            replace(items[0], manual_grades={QUESTION: 3}),  # Imported.
            replace(items[1], manual_grades={QUESTION: 8}),  # Graded differently by someone else.
            replace(items[2], version="v2"),  # Resubmitted.
            items[3],
        ]
    )
    # Without a `was` column, the import reports the conflict between 3 and 8.
    expected_row = {QUESTION: "3", "how": "", "comment": "", "version": "v1"}
    assert session.download_rows() == {"s1": expected_row, "s3": expected_row}
    page.click("nav .conflict")
    expect(page.locator("#grade-status")).to_contain_text("the gradebook got 8")
    session.press_keys("f")
    assert session.download_rows()["s1"] == expected_row | {QUESTION: "10", f"{QUESTION} was": "8"}
    page.close()

    # A grade that has been imported does not override a later change in the gradebook.
    session.open_page([replace(items[0], manual_grades={QUESTION: 9}), items[3]])
    assert list(session.download_rows()) == ["s3"]


def test_figures_render_and_student_content_runs_no_script_and_fetches_nothing(session):
    html_payload = "</script><img src=x onerror=\"document.title='owned'\"><!--"
    svg_payload = "<script>top.document.title='owned'</script><image href='other.png'/>"
    attachments = {"a": {"image/png": encode_base64(encode_image())}}
    cells = [
        *make_answered_cells(html_payload, attachments=attachments),
        make_markdown_cell(f"# {html_payload}"),
        make_code_cell("", {"image/png": "broken"}, make_figure_bundle(svg_payload)),
    ]
    item = make_item("=cmd()", cells, comments={QUESTION: html_payload})
    page = session.open_page([replace(item, name=html_payload)])
    page.check("#show-names")
    expect(page.locator("#answer")).to_have_text(html_payload)
    expect(page.locator("#figures button").last).to_have_text("This picture is damaged.")
    for image, width in zip(page.locator("#figures img").all(), [30, 40, 0], strict=True):
        expect(image).to_have_js_property("naturalWidth", width)
    session.press_keys("z ArrowRight")
    expect(page.locator("#zoom")).to_have_text("2 of 3 · Returns & falls")
    session.press_keys("Escape f")
    assert list(session.download_rows()) == ["'=cmd()"]
    assert page.title().startswith("Marking")
    fetched_urls = {url for url in session.requested_urls if not url.startswith("data:")}
    assert fetched_urls == {session.page_path.as_uri()}


def test_figures_that_froze_the_page_are_shown_only_on_request(session):
    cells = [*load_released_cells(), make_code_cell("", make_figure_bundle())]
    page = session.open_page([make_item("ann", cells)])
    page.wait_for_function("() => !Object.keys(localStorage).join().includes('drawing')")
    page.add_init_script("requestAnimationFrame = () => {}")  # No frame finishes, as in a freeze.
    page.reload()
    expect(page.locator("#figures img")).to_have_count(1)
    page.reload()
    expect(page.locator("#figures-title")).to_contain_text("held back")
    expect(page.locator("#figures img")).to_have_count(0)
    page.get_by_text("Show them").click()
    expect(page.locator("#figures img")).to_have_count(1)


def test_unreadable_submission_can_be_graded_without_browser_storage(session):
    session.context.add_init_script(
        "Storage.prototype.setItem = IDBFactory.prototype.databases = () => { throw Error('no') }"
    )
    page = session.open_page([ManualGradingItem("ann", "", None)])
    expect(page.locator("#answer-warning")).to_contain_text("could not be read")
    session.press_keys("2")
    expect(page.locator("#notice")).to_contain_text("cannot keep your marks")
    assert session.download_rows()["ann"][QUESTION] == "4"


def test_extra_credit_linked_image_and_unreadable_file_in_a_course(session, tmp_path):
    course, download = copy_small_course(tmp_path), tmp_path / "download"
    answer = "See ![](drift.png) and ![](absent.png)."
    write_answered_notebook(course, FIRST, download / "ann" / "work.ipynb", answer)
    (download / "ann" / "drift.png").write_bytes(encode_image())
    (download / "bob.ipynb").write_bytes(b"\x00 not a notebook")
    grade_download(course, FIRST, download)
    with open_nbgrader_gradebook(course) as gradebook:
        grade = gradebook.find_grade(QUESTION_CELL_ID, FIRST, FIRST, "ann")
        grade.manual_score, grade.extra_credit, grade.needs_manual_grade = 4, 2, False
        gradebook.db.commit()
    session.page_path = grade_download(course, FIRST, download) / "marking.html"

    page = session.open_page()
    expect(page.locator("#graded-count")).to_have_text("1 of 1 marked")
    expect(page.locator("#answer-list")).to_contain_text("n/a")
    page.locator("#answer-list button", has_not_text="n/a").click()
    expect(page.locator("#figures img")).to_have_js_property("naturalWidth", 30)
    expect(page.locator("#missing-images")).to_contain_text("absent.png")
    expect(page.locator("#grade")).to_have_value("4")
    expect(page.locator("#extra-credit")).to_contain_text("adds 2")
    session.press_keys("m 3 Escape")
    marks_path = session.download_csv("s")

    output_directory = grade_download(course, FIRST, download, "--marks", marks_path)
    assert read_grades(output_directory)["ann"]["final"] == "105"
