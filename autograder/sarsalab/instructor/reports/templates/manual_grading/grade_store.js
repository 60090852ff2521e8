// The grades and comments entered in this browser, layered over those that the gradebook held when
// the page was generated.
//
// The localStorage keys and values are a stored format: a newer page must read an older page's.

/**
 * `Question` in rubric.py.
 * @typedef {object} Question
 * @property {string} name
 * @property {number} points
 * @property {string} prompt_html
 * @property {string} model_answer_html
 * @property {{points: number, html: string}[]} rubric
 * @property {string} rubric_warning
 */

/**
 * `_FigureJson` in page.py.
 * @typedef {{imageIndex: number, mimeType: string, caption: string, isPasted: boolean}} Figure
 */

/**
 * `_SubmissionJson` in page.py.
 * @typedef {object} Submission
 * @property {string} id
 * @property {string} name
 * @property {string[]} partners
 * @property {string} version Changes whenever the answers do.
 * @property {Object<string, number>} gradebookGrades By question name.
 * @property {Object<string, string>} gradebookComments By question name.
 * @property {Object<string, number>} extraCredits By question name. Grades exclude it.
 * @property {boolean} isReadable
 * @property {boolean} hasOtherDocuments
 * @property {Object<string, string>} answers Sanitized HTML, by question name.
 * @property {string} otherTextHtml
 * @property {Figure[]} figures
 * @property {number} omittedFigureCount
 * @property {string[]} missingImageLinks
 */

/**
 * What localStorage holds for one grade or one comment.
 * @typedef {object} StoredEntry
 * @property {number|string|null} value The value entered in this browser, or null after an undo.
 * @property {number[]} ticks The indices of the selected rubric items.
 * @property {number|string|null} was The gradebook's value when `value` was entered.
 * @property {number|string} [saved] The value most recently saved to a CSV file.
 * @property {number|string} [replaces] A value saved earlier, which `value` supersedes.
 */

/**
 * The grade and the comment for one student's answer to one question.
 * @typedef {object} Assessment
 * @property {Submission} submission
 * @property {string} questionName
 * @property {StoredField} grade
 * @property {StoredField} comment
 */

// Chromium silently gives a temporary localStorage to a page that accesses it before the browser
// process has registered that page. Waiting for any other request to that process prevents this.
try {
  await indexedDB.databases();
} catch {
  // A rejection is also a response.
}

/** @type {{assignment: string, questions: Question[], submissions: Submission[]}} */
const pageData = JSON.parse(document.getElementById("page-data").textContent);

/** JSON values in localStorage. Each entry has its own key, so tabs never overwrite each other. */
class BrowserStorage {
  /** The values that localStorage failed to store, which last only as long as this page. */
  #fallbackValues = new Map();

  get hasWriteFailures() {
    return this.#fallbackValues.size > 0;
  }

  /**
   * @param {string[]} keyParts
   * @returns {*} The stored value, or null if there is none or it is unreadable.
   */
  get(keyParts) {
    const key = this.#buildKey(keyParts);
    if (this.#fallbackValues.has(key)) return this.#fallbackValues.get(key);
    try {
      return JSON.parse(localStorage.getItem(key));
    } catch {
      return null;
    }
  }

  /**
   * @param {string[]} keyParts
   * @param {*} value The value to store, or null to remove the entry.
   */
  set(keyParts, value) {
    const key = this.#buildKey(keyParts);
    try {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(value));
      this.#fallbackValues.delete(key);
    } catch {
      this.#fallbackValues.set(key, value);
    }
  }

  #buildKey(keyParts) {
    return JSON.stringify(["sarsalab", pageData.assignment, ...keyParts]);
  }
}

const storage = new BrowserStorage();

/** A grade or a comment: the value entered in this browser, or else the gradebook's value. */
class StoredField {
  #keyParts;

  /**
   * @param {string[]} keyParts The field's key in `storage`.
   * @param {number|string|null} gradebookValue Null for a missing grade, "" for a missing comment.
   */
  constructor(keyParts, gradebookValue) {
    this.#keyParts = keyParts;
    this.gradebookValue = gradebookValue;
    // If the gradebook has imported a value from this browser, that value is not a conflict.
    const entry = this.entry;
    const isImported = entry && [entry.value, entry.replaces].includes(gradebookValue);
    if (isImported && entry.was !== gradebookValue) this.entry = { ...entry, was: gradebookValue };
  }

  /**
   * The stored entry. It is ignored once the gradebook has imported it and then changed again.
   * @type {StoredEntry|null}
   */
  get entry() {
    const entry = storage.get(this.#keyParts);
    const isSuperseded = entry && entry.value === entry.was && entry.value !== this.gradebookValue;
    return isSuperseded ? null : entry;
  }

  set entry(entry) {
    storage.set(this.#keyParts, entry);
  }

  get value() {
    return this.entry?.value ?? this.gradebookValue;
  }

  get selectedRubricIndices() {
    return this.entry?.ticks ?? [];
  }

  /** Whether the value differs from the gradebook's. */
  get isChanged() {
    return this.value !== this.gradebookValue;
  }

  /** Whether the value differs from the gradebook's, and has not been saved to a CSV file. */
  get isUnsaved() {
    return this.isChanged && this.entry.saved !== this.value;
  }

  /** Whether the gradebook received someone else's value after this one was entered. */
  get hasConflict() {
    return this.isChanged && this.gradebookValue !== null && this.entry.was !== this.gradebookValue;
  }

  /** The value that the user means to overwrite in the gradebook, or null. */
  get replacedValue() {
    if (!this.isChanged) return null;
    return this.entry.was ?? this.entry.replaces ?? null;
  }

  /**
   * @param {number|string|null} value
   * @param {number[]} [rubricIndices] The rubric items that are selected.
   */
  setValue(value, rubricIndices = []) {
    const { saved, replaces } = this.entry ?? {};
    const supersededValue = [saved, replaces].find(
      (earlierValue) => earlierValue !== undefined && earlierValue !== value,
    );
    this.entry = {
      value,
      ticks: rubricIndices,
      was: this.gradebookValue,
      saved,
      replaces: supersededValue,
    };
  }

  /** Return to the gradebook's value. */
  resetValue() {
    this.setValue(null);
  }

  /** Record that the current value has been saved to a CSV file. */
  recordSave() {
    if (this.isChanged) this.entry = { ...this.entry, saved: this.value };
  }
}

/** Look up a key that may be the name of an inherited property, such as "constructor". */
function getOwnProperty(object, key, defaultValue) {
  return Object.hasOwn(object, key) ? object[key] : defaultValue;
}

/**
 * @param {Submission} submission
 * @returns {Assessment[]} One for each question, in order.
 */
function createAssessments(submission) {
  return pageData.questions.map(({ name }) => {
    const keyPrefix = [submission.id, submission.version, name];
    const gradebookGrade = getOwnProperty(submission.gradebookGrades, name, null);
    const gradebookComment = getOwnProperty(submission.gradebookComments, name, "");
    return {
      submission,
      questionName: name,
      grade: new StoredField([...keyPrefix, "mark"], gradebookGrade),
      comment: new StoredField([...keyPrefix, "comment"], gradebookComment),
    };
  });
}

/** @type {Map<Submission, Assessment[]>} */
const assessmentsBySubmission = new Map(
  pageData.submissions.map((submission) => [submission, createAssessments(submission)]),
);

/**
 * List the graded assessments whose grade or comment satisfies `predicate`. A comment without a
 * grade cannot be exported, because the grade's column tells which question a row is about.
 * @param {(field: StoredField) => boolean} predicate
 * @returns {Assessment[]}
 */
function filterGradedAssessments(predicate) {
  const assessments = [...assessmentsBySubmission.values()].flat();
  return assessments.filter(
    ({ grade, comment }) => (predicate(grade) || predicate(comment)) && grade.value !== null,
  );
}

function countUnsavedAssessments() {
  return filterGradedAssessments((field) => field.isUnsaved).length;
}
