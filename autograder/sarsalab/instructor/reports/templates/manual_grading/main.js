// The user interface, which shows one answer at a time.
//
// All HTML in `pageData` was sanitized by markdown.py. Everything else is inserted as text.

const MAX_PART_COUNT = 20;
const RUBRIC_SHORTCUT_COUNT = 9;
const GRADE_PATTERN = /^(\d+\.?\d{0,2}|\.\d{1,2})$/;
const VIEW_KEY = ["view"];

/**
 * The user's position, kept in `storage`: the index of the question, which part (from 1) of how
 * many parts the class is split into, and the id of the submission.
 */
const view = { question: 0, part: 1, parts: 1, id: null, ...storage.get(VIEW_KEY) };

const gradeInput = getElement("grade");
const commentInput = getElement("comment");
const showNamesCheckbox = getElement("show-names");

/** @type {Map<Submission, HTMLButtonElement>} */
const listButtons = new Map();
/** @type {Submission[]} The submissions in the selected part of the class. */
let assignedSubmissions = [];
/** @type {Question} */
let currentQuestion;
/** @type {Submission} */
let currentSubmission;
/** @type {StoredField} */
let currentGrade;
/** @type {StoredField} */
let currentComment;
/** @type {StoredEntry|null} The grade's entry when its input received the focus. */
let entryBeforeTyping = null;

function roundPoints(points) {
  return Math.round(points * 100) / 100;
}

/** Return the submission's assessment for the current question. */
function getAssessment(submission) {
  return assessmentsBySubmission.get(submission)[view.question];
}

/** An unreadable submission has no answer, so it is listed but does not await a grade. */
function isUngraded(submission) {
  return submission.isReadable && getAssessment(submission).grade.value === null;
}

function countAnswers() {
  return assignedSubmissions.filter(({ isReadable }) => isReadable).length;
}

function getAnonymousLabel(submission) {
  return `Answer ${pageData.submissions.indexOf(submission) + 1}`;
}

// Rendering

/** Show a message below the toolbar. An empty message hides the notice. */
function showNotice(message) {
  getElement("notice").textContent = message;
  getElement("notice").hidden = !message;
}

function fillSelect(id, labels, selectedIndex) {
  getElement(id).replaceChildren(...labels.map((label) => createElement("option", {}, label)));
  getElement(id).selectedIndex = selectedIndex;
}

function listNumbersUpTo(count) {
  return Array.from({ length: count }, (_, index) => index + 1);
}

/** Render the whole page from `view`. */
function renderPage() {
  const { questions, submissions } = pageData;
  // A stored view may come from an earlier page with other questions or more submissions.
  if (!questions[view.question]) view.question = 0;
  view.parts = Math.min(view.parts, submissions.length);
  view.part = Math.min(view.part, view.parts);

  currentQuestion = questions[view.question];
  const getPartEnd = (part) => Math.round((submissions.length * part) / view.parts);
  assignedSubmissions = submissions.slice(getPartEnd(view.part - 1), getPartEnd(view.part));

  const questionNames = questions.map(({ name }) => name);
  const maxPartCount = Math.min(MAX_PART_COUNT, submissions.length);
  fillSelect("question", questionNames, view.question);
  fillSelect("part", listNumbersUpTo(view.parts), view.part - 1);
  fillSelect("part-count", listNumbersUpTo(maxPartCount), view.parts - 1);
  renderQuestion();
  renderAnswerList();
  showSubmission(
    assignedSubmissions.find(({ id }) => id === view.id) ??
      assignedSubmissions.find(isUngraded) ??
      assignedSubmissions[0],
  );
}

function renderQuestion() {
  const hasRubric = currentQuestion.rubric.length > 0;
  getElement("prompt").innerHTML = currentQuestion.prompt_html;
  getElement("model-answer").innerHTML = currentQuestion.model_answer_html;
  getElement("max-points").textContent = currentQuestion.points;
  getElement("rubric-warning").textContent = currentQuestion.rubric_warning;
  getElement("rubric-title").hidden = !hasRubric;
  getElement("rubric-shortcuts").hidden = !hasRubric;
  getElement("rubric").replaceChildren(...currentQuestion.rubric.map(createRubricItem));
}

function createRubricItem({ points, html }, index) {
  const signedPoints = points < 0 ? `−${roundPoints(-points)}` : `+${roundPoints(points)}`;
  return createElement(
    "label",
    {},
    createElement("input", { type: "checkbox", onchange: () => toggleRubricItem(index) }),
    createElement("kbd", { hidden: index >= RUBRIC_SHORTCUT_COUNT }, index + 1),
    createElement("div", { className: "rich-text", innerHTML: html }),
    createElement("b", {}, signedPoints),
  );
}

function renderAnswerList() {
  listButtons.clear();
  for (const submission of assignedSubmissions) {
    const properties = { tabIndex: -1, onclick: () => showSubmission(submission) };
    const button = createElement("button", properties, createElement("span"), createElement("b"));
    listButtons.set(submission, button);
    updateListButton(submission);
  }
  getElement("answer-list").replaceChildren(...listButtons.values());
}

function updateListButton(submission) {
  const button = listButtons.get(submission);
  const [nameLabel, gradeLabel] = button.children;
  const { grade } = getAssessment(submission);
  nameLabel.textContent = showNamesCheckbox.checked
    ? submission.name || submission.id
    : getAnonymousLabel(submission);
  gradeLabel.textContent = grade.value ?? (submission.isReadable ? "" : "n/a");
  button.classList.toggle("unreadable", !submission.isReadable);
  button.classList.toggle("conflict", grade.hasConflict);
}

/** Make `submission` the current one, and render its answer, grade, comment and figures. */
function showSubmission(submission) {
  listButtons.get(currentSubmission)?.setAttribute("aria-current", "false");
  listButtons.get(submission).setAttribute("aria-current", "true");
  listButtons.get(submission).scrollIntoView({ block: "nearest", inline: "nearest" });

  currentSubmission = submission;
  currentGrade = getAssessment(submission).grade;
  currentComment = getAssessment(submission).comment;
  view.id = submission.id;
  storage.set(VIEW_KEY, view);

  const answerHtml = getOwnProperty(submission.answers, currentQuestion.name, "");
  getElement("answer-title").textContent = formatAnswerTitle(submission);
  getElement("answer").innerHTML = answerHtml;
  getElement("answer-warning").textContent = answerHtml ? "" : describeMissingAnswer(submission);
  getElement("other-text").innerHTML = submission.otherTextHtml;
  getElement("other-text-section").hidden = !submission.otherTextHtml;
  getElement("previous").disabled = submission === assignedSubmissions[0];
  getElement("next").disabled = submission === assignedSubmissions.at(-1);
  commentInput.value = currentComment.value;
  getElement("answer-panel").scrollTop = 0;
  focusAnswerPanel();
  renderGrade();
  const extraCredit = getOwnProperty(submission.extraCredits, currentQuestion.name, 0);
  getElement("extra-credit").textContent = `Extra credit from formgrader adds ${extraCredit}.`;
  getElement("extra-credit").hidden = !extraCredit;
  const missingLinks = submission.missingImageLinks.join(", ");
  getElement("missing-images").textContent =
    missingLinks && `Linked, but not among the submitted images: ${missingLinks}`;
  getElement("figures-title").hidden = !submission.isReadable;
  showFiguresUnlessFrozen(submission);
}

function formatAnswerTitle(submission) {
  const label = getAnonymousLabel(submission);
  if (!showNamesCheckbox.checked) return label;
  const author = submission.name ? `${submission.name} (${submission.id})` : submission.id;
  return `${label} · ${[author, ...submission.partners].join(", ")}`;
}

function describeMissingAnswer(submission) {
  if (!submission.isReadable) {
    return (
      "This submission could not be read, so it has no score and needs no mark. Show names, " +
      "and ask the student for a readable file, or give an override."
    );
  }
  const message = "Nothing is written in the answer's cell.";
  if (!submission.hasOtherDocuments) return message;
  return (
    `${message} It may be in another of their files: ` +
    "show names, and look in the course's submitted/."
  );
}

function renderGrade() {
  gradeInput.value = currentGrade.value ?? "";
  renderGradingStatus();
}

/**
 * Render all that depends on the grades, except the grade input, where the user may be typing.
 * @param {string} [validationError] Why the typed grade is invalid.
 */
function renderGradingStatus(validationError = "") {
  const selectedIndices = currentGrade.selectedRubricIndices;
  for (const [index, checkbox] of getElement("rubric").querySelectorAll("input").entries()) {
    checkbox.checked = selectedIndices.includes(index);
  }
  gradeInput.ariaInvalid = Boolean(validationError);
  getElement("grade-status").className = validationError || currentGrade.hasConflict ? "error" : "";
  getElement("grade-status").textContent = validationError || describeGradeStatus();
  updateListButton(currentSubmission);
  renderProgress();
}

function describeGradeStatus() {
  const { value, gradebookValue } = currentGrade;
  if (value === null && currentComment.isChanged) {
    return "Give a mark too: the comment is saved with it.";
  }
  if (gradebookValue === null) return "";
  if (!currentGrade.isChanged) return "This mark is in the gradebook.";
  if (!currentGrade.hasConflict) return `This changes the gradebook's ${gradebookValue}.`;
  return (
    `Meanwhile the gradebook got ${gradebookValue}. ` +
    "Press U to accept that, or mark again to replace it."
  );
}

function renderProgress() {
  const totalCount = countAnswers();
  const gradedCount = totalCount - assignedSubmissions.filter(isUngraded).length;
  getElement("progress").max = totalCount;
  getElement("progress").value = gradedCount;
  getElement("graded-count").textContent = `${gradedCount} of ${totalCount} marked`;

  const unsavedCount = countUnsavedAssessments();
  getElement("save").textContent = unsavedCount ? `Save marks (${unsavedCount} new)` : "Save marks";
  if (storage.hasWriteFailures && unsavedCount) {
    showNotice("This browser cannot keep your marks. Save them before you close the tab.");
  }
}

// Actions

function setGrade(points, rubricIndices = []) {
  currentGrade.setValue(points, rubricIndices);
  renderGrade();
}

function setFullGrade() {
  const { rubric, points } = currentQuestion;
  const positiveIndices = [...rubric.keys()].filter((index) => rubric[index].points > 0);
  setGrade(points, positiveIndices);
}

function resetGrade() {
  currentGrade.resetValue();
  renderGrade();
}

/** Select or deselect a rubric item, and recompute the grade from the selected items. */
function toggleRubricItem(index) {
  const { rubric, points: maxPoints } = currentQuestion;
  if (!rubric[index]) return;
  const selectedIndices = new Set(currentGrade.selectedRubricIndices);
  if (selectedIndices.has(index)) selectedIndices.delete(index);
  else selectedIndices.add(index);
  if (!selectedIndices.size) {
    resetGrade();
    return;
  }
  // A rubric that has only deductions starts from the full grade.
  let total = rubric.some(({ points }) => points > 0) ? 0 : maxPoints;
  for (const selectedIndex of selectedIndices) total += rubric[selectedIndex]?.points ?? 0;
  setGrade(Math.min(Math.max(roundPoints(total), 0), maxPoints), [...selectedIndices]);
}

function handleGradeInput() {
  // Accept full-width digits, a decimal comma, and the full stop of a Chinese input method.
  const text = gradeInput.value.normalize("NFKC").trim().replace(/[,。]/, ".");
  if (!text) {
    currentGrade.resetValue();
    renderGradingStatus();
  } else if (GRADE_PATTERN.test(text) && Number(text) <= currentQuestion.points) {
    currentGrade.setValue(Number(text), entryBeforeTyping?.ticks);
    renderGradingStatus();
  } else {
    // An invalid "15" must not leave behind the valid "1" that was typed first.
    currentGrade.entry = entryBeforeTyping;
    renderGradingStatus(`A mark is a number from 0 to ${currentQuestion.points}.`);
  }
}

/** @param {number} offset -1 for the previous submission, or 1 for the next. */
function showAdjacentSubmission(offset) {
  const submission = assignedSubmissions[assignedSubmissions.indexOf(currentSubmission) + offset];
  if (submission) showSubmission(submission);
}

function showNextUngradedSubmission() {
  const nextIndex = assignedSubmissions.indexOf(currentSubmission) + 1;
  const submission =
    assignedSubmissions.slice(nextIndex).find(isUngraded) ?? assignedSubmissions.find(isUngraded);
  if (submission) {
    showSubmission(submission);
    return;
  }
  focusAnswerPanel(); // Otherwise the S that the notice asks for would be typed into an input.
  showNotice(
    `All ${countAnswers()} answers to “${currentQuestion.name}” are marked. ` +
      "Press S to save the marks.",
  );
}

/** Download a CSV file of every grade and comment that differs from the gradebook's. */
function saveGrades() {
  const assessments = filterGradedAssessments((field) => field.isChanged);
  if (!assessments.length) {
    showNotice("There is nothing to save: no mark differs from the gradebook's.");
    return;
  }
  const partSuffix = view.parts > 1 ? `-part-${view.part}-of-${view.parts}` : "";
  const fileName = `marks-${pageData.assignment}${partSuffix}.csv`;
  const file = new Blob([formatGradesCsv(assessments)], { type: "text/csv" });
  createElement("a", { href: URL.createObjectURL(file), download: fileName }).click();
  for (const { grade, comment } of assessments) {
    grade.recordSave();
    comment.recordSave();
  }
  focusAnswerPanel(); // Otherwise the next Enter would activate the save button again.
  renderGradingStatus();
  const countText = assessments.length === 1 ? "1 mark" : `${assessments.length} marks`;
  showNotice(
    `Saved ${fileName}, with ${countText}. Run sarsalab grade again, with --marks and that file.`,
  );
}

// Keyboard shortcuts, by the lowercase value of `KeyboardEvent.key`

const SHORTCUTS = {
  arrowleft: () => showAdjacentSubmission(-1),
  arrowright: () => showAdjacentSubmission(1),
  k: () => showAdjacentSubmission(-1),
  j: () => showAdjacentSubmission(1),
  enter: showNextUngradedSubmission,
  0: () => setGrade(0),
  f: setFullGrade,
  u: resetGrade,
  m: () => gradeInput.focus(),
  c: () => commentInput.focus(),
  z: () => showZoomedFigure(0),
  s: saveGrades,
};
const ZOOM_SHORTCUTS = {
  arrowleft: () => showZoomedFigure(zoomedFigureIndex - 1),
  arrowright: () => showZoomedFigure(zoomedFigureIndex + 1),
  z: closeZoomDialog,
};

/**
 * @param {KeyboardEvent} event
 * @returns {(() => void)|null} The action to run, or null to let the browser handle the key.
 */
function getKeyAction(event) {
  const { target } = event;
  const key = event.key.toLowerCase();
  if (event.isComposing || event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return key === "s" ? saveGrades : null;
  if (getElement("zoom").open) return ZOOM_SHORTCUTS[key] ?? null;
  if (target === gradeInput || target === commentInput) return getInputKeyAction(event, key);
  if (target.matches("select")) return null;
  if (key === "enter" && target.matches("button, summary")) return null;
  if (/^\d$/.test(key) && !currentQuestion.rubric.length) {
    // Without a rubric, a digit starts a typed grade: the browser inserts it into the input.
    gradeInput.focus();
    return null;
  }
  if (/^[1-9]$/.test(key)) return () => toggleRubricItem(Number(key) - 1);
  return SHORTCUTS[key] ?? null;
}

/** Return the action for a key pressed in the grade input or the comment input, or null. */
function getInputKeyAction(event, key) {
  if (key === "escape") return focusAnswerPanel;
  if (gradeInput.ariaInvalid === "true") return null;
  // A letter cannot be part of a grade, and typing it would invalidate the grade.
  if (key === "s" && event.target === gradeInput) return saveGrades;
  if (key !== "enter" || event.shiftKey) return null;
  return currentGrade.value === null ? focusAnswerPanel : showNextUngradedSubmission;
}

function handleKeyDown(event) {
  const action = getKeyAction(event);
  if (!action) return;
  event.preventDefault();
  showNotice("");
  action();
}

// Start-up

/** Change the question or the part of the class, and go to its first ungraded answer. */
function updateView(changes) {
  Object.assign(view, changes, { id: null });
  renderPage();
}

function registerEventHandlers() {
  addEventListener("keydown", handleKeyDown);
  getElement("question").onchange = ({ target }) => updateView({ question: target.selectedIndex });
  getElement("part").onchange = ({ target }) => updateView({ part: Number(target.value) });
  getElement("part-count").onchange = ({ target }) => updateView({ parts: Number(target.value) });
  showNamesCheckbox.onchange = renderPage;
  getElement("previous").onclick = () => showAdjacentSubmission(-1);
  getElement("next").onclick = () => showAdjacentSubmission(1);
  getElement("next-ungraded").onclick = showNextUngradedSubmission;
  getElement("save").onclick = saveGrades;

  gradeInput.onfocus = () => {
    entryBeforeTyping = currentGrade.entry;
    gradeInput.select();
  };
  gradeInput.oninput = handleGradeInput;
  gradeInput.onblur = renderGrade;
  commentInput.onfocus = () => showNotice(""); // "Press S to save" does not apply in this input.
  commentInput.oninput = () => {
    currentComment.setValue(commentInput.value.trim());
    renderGradingStatus();
  };

  // Another tab has changed localStorage.
  addEventListener("storage", () => {
    assignedSubmissions.forEach(updateListButton);
    commentInput.value = currentComment.value;
    renderGrade();
  });
  // A private window discards localStorage, and a page cannot detect that it is in one.
  addEventListener("beforeunload", (event) => {
    if (countUnsavedAssessments()) event.preventDefault();
  });
}

if (!pageData.submissions.length) {
  showNotice("There are no submissions.");
} else if (!pageData.questions.length) {
  showNotice("This assignment has no written question.");
} else {
  registerEventHandlers();
  showNamesCheckbox.checked = false; // The browser may have restored an earlier state.
  getElement("workspace").hidden = false;
  renderPage();
}
