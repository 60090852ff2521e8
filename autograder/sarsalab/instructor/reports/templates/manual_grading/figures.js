// Displays a student's figures. They are shown only in <img> elements, where an SVG can neither run
// scripts nor load resources.

// A crafted SVG can freeze the browser. This entry holds the submission's id while its figures are
// being rendered, so an entry that remains when the page opens identifies the cause of a freeze.
const RENDERING_KEY = ["drawing"];
const frozenSubmissionId = storage.get(RENDERING_KEY);

const FRAMES_IN_FLIGHT = 4; // A browser starts further frames while it is still painting one.
const FIRST_IMAGE_DELAY_MS = 60; // Avoids decoding images while the user skips through answers.

const documentParsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
let zoomedFigureIndex = 0;

/**
 * Decompress a figure's image.
 * @param {Figure} figure
 * @returns {Promise<string>} A data URL. A blob URL would share this page's origin if the user
 *   opened the image in its own tab.
 */
async function loadImageUrl({ imageIndex, mimeType }) {
  const elementId = `image-${imageIndex}`;
  // An element is completely parsed once it has a next sibling.
  if (!getElement(elementId)?.nextSibling) await documentParsed;
  const binaryString = atob(getElement(elementId).textContent);
  const gzippedData = Uint8Array.from(binaryString, (character) => character.charCodeAt(0));
  const stream = new Blob([gzippedData]).stream().pipeThrough(new DecompressionStream("gzip"));
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([await new Response(stream).blob()], { type: mimeType }));
  await new Promise((resolve) => reader.addEventListener("loadend", resolve));
  return reader.result;
}

/**
 * Show a submission's figures, or ask first if they froze the page when it was last open.
 * @param {Submission} submission
 */
function showFiguresUnlessFrozen(submission) {
  if (submission.id !== frozenSubmissionId || !submission.figures.length) {
    showFigures(submission);
    return;
  }
  getElement("figures-title").textContent =
    "The figures are held back: they may have frozen this page before.";
  const button = createElement("button", { onclick: () => showFigures(submission) }, "Show them");
  getElement("figures").replaceChildren(button);
}

/** @param {Submission} submission */
async function showFigures(submission) {
  storage.set(RENDERING_KEY, submission.id);
  const thumbnails = submission.figures.map(createThumbnail);
  const images = thumbnails.map((thumbnail) => thumbnail.querySelector("img"));
  getElement("figures").replaceChildren(...thumbnails);
  getElement("figures-title").textContent = formatFiguresTitle(submission);

  // Load one image at a time, so that a key press never waits for all of them.
  for (const [index, image] of images.entries()) {
    await new Promise((resolve) => setTimeout(resolve, index === 0 ? FIRST_IMAGE_DELAY_MS : 0));
    if (!image.isConnected) return; // The user has moved to another answer.
    image.src = await loadImageUrl(submission.figures[index]);
  }
  await Promise.allSettled(images.map((image) => image.decode()));
  for (let frame = 0; frame < FRAMES_IN_FLIGHT; frame++) await new Promise(requestAnimationFrame);
  if (storage.get(RENDERING_KEY) === submission.id) storage.set(RENDERING_KEY, null);
}

/**
 * Create a button that holds a caption and an image without a source.
 * @param {Figure} figure
 * @param {number} index
 */
function createThumbnail(figure, index) {
  const image = createElement("img", { alt: figure.caption });
  const caption = createElement("span", {}, figure.caption || `Figure ${index + 1}`);
  image.onerror = () => {
    caption.textContent = "This picture is damaged.";
  };
  const properties = {
    className: figure.isPasted ? "pasted" : "",
    title: figure.caption,
    onclick: () => showZoomedFigure(index),
  };
  return createElement("button", properties, image, caption);
}

/** @param {Submission} submission */
function formatFiguresTitle({ figures, omittedFigureCount }) {
  if (omittedFigureCount) {
    return `Figures (${figures.length}; ${omittedFigureCount} more did not fit on this page)`;
  }
  return figures.length ? `Figures (${figures.length})` : "No figure was saved with this work.";
}

/**
 * Show a figure in the zoom dialog.
 * @param {number} index Wraps around at both ends.
 */
function showZoomedFigure(index) {
  const thumbnails = getElement("figures").querySelectorAll("button:has(img)");
  if (!thumbnails.length) return;
  zoomedFigureIndex = (index + thumbnails.length) % thumbnails.length;
  const [image, caption] = thumbnails[zoomedFigureIndex].children;
  getElement("zoom-image").src = image.src;
  getElement("zoom-image").alt = image.alt;
  getElement("zoom-caption").textContent =
    `${zoomedFigureIndex + 1} of ${thumbnails.length} · ${caption.textContent}`;
  if (!getElement("zoom").open) getElement("zoom").showModal();
}

function closeZoomDialog() {
  getElement("zoom").close();
}

getElement("zoom").onclick = closeZoomDialog;
getElement("zoom").onclose = focusAnswerPanel;
