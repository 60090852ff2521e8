// Formats assessments as the CSV file that `sarsalab grade --marks` imports.

/** @typedef {{header: string, getValue: (assessment: Assessment) => *}} CsvColumn */

const BYTE_ORDER_MARK = "\ufeff"; // Makes Excel read the file as UTF-8.
const DELETE_COMMENT_VALUE = "none"; // An empty cell would leave the gradebook's comment unchanged.
const FORMULA_START = /^\s*[=+\-@＝＋－＠]/;

function formatCsvCell(value) {
  let text = String(value ?? "");
  // The apostrophe keeps a spreadsheet from evaluating the cell.
  if (FORMULA_START.test(text)) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * Create one column for each question, which is empty in the rows of other questions.
 * @param {string} headerSuffix Appended to the question's name.
 * @param {(assessment: Assessment) => *} getValue
 * @returns {CsvColumn[]}
 */
function createQuestionColumns(headerSuffix, getValue) {
  return pageData.questions.map(({ name }) => ({
    header: name + headerSuffix,
    getValue: (assessment) => (assessment.questionName === name ? getValue(assessment) : null),
  }));
}

/** @param {Assessment} assessment */
function getCommentCell({ comment }) {
  if (!comment.isChanged) return null;
  return comment.value || DELETE_COMMENT_VALUE;
}

/**
 * @param {Assessment[]} assessments
 * @returns {string} A header and one row for each assessment. An empty cell changes nothing.
 */
function formatGradesCsv(assessments) {
  const optionalColumns = [
    ...createQuestionColumns(" was", ({ grade }) => grade.replacedValue),
    { header: "version", getValue: ({ submission }) => submission.version || null },
  ];
  const hasValues = (column) =>
    assessments.some((assessment) => column.getValue(assessment) !== null);
  const columns = [
    { header: "id", getValue: ({ submission }) => submission.id },
    ...createQuestionColumns("", ({ grade }) => grade.value),
    { header: "comment", getValue: getCommentCell },
    ...optionalColumns.filter(hasValues),
  ];
  const rows = [
    columns.map((column) => column.header),
    ...assessments.map((assessment) => columns.map((column) => column.getValue(assessment))),
  ];
  const lines = rows.map((row) => `${row.map(formatCsvCell).join(",")}\r\n`);
  return BYTE_ORDER_MARK + lines.join("");
}
