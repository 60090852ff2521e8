// DOM helpers.

/** @param {string} id */
function getElement(id) {
  return document.getElementById(id);
}

/**
 * Create an element.
 * @param {string} tagName
 * @param {object} [properties] DOM properties to assign, such as `className` or `onclick`.
 * @param {...(Node|string|number)} children Strings and numbers are inserted as text.
 */
function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

/** Move the focus out of any input or button, so that the single-key shortcuts apply. */
function focusAnswerPanel() {
  getElement("answer-panel").focus({ preventScroll: true });
}
