/**
 * Replace the explorer's image with its inline SVG, and add sliders that move the two states.
 *
 * @param {HTMLImageElement} image The static figure, whose source is a base64 data URL.
 * @param {object} options
 * @param {Record<string, [number, number]>} options.gridIndices Each state's column and row.
 * @param {{x: number[], v: number[]}} options.axes Each column's position and each row's velocity.
 * @param {{left: number, top: number, width: number, height: number}} options.plotArea In pixels.
 */
function initializeExplorer(image, { gridIndices, axes, plotArea }) {
  const container = image.parentNode;

  function inlineSvg() {
    const base64 = image.src.split(",")[1];
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    container.innerHTML = new TextDecoder().decode(bytes);
    container.firstChild.setAttribute("role", "img");
    container.firstChild.setAttribute("aria-label", image.alt);
  }

  function containsSample(tile, column, row) {
    const [x, y, width, height] = ["x", "y", "width", "height"].map((attribute) =>
      Number(tile.getAttribute(attribute)),
    );
    return x <= column && column < x + width && y <= row && row < y + height;
  }

  // A state's name is also the CSS class that makes its tiles visible.
  function drawState(name) {
    const [column, row] = gridIndices[name];
    for (const tile of container.querySelectorAll(".tiles rect")) {
      tile.classList.toggle(name, containsSample(tile, column, row));
    }
    const x = plotArea.left + ((column + 0.5) * plotArea.width) / axes.x.length;
    const y = plotArea.top + plotArea.height - ((row + 0.5) * plotArea.height) / axes.v.length;
    const marker = container.querySelector(`[data-name=${name}]`);
    marker.setAttribute("transform", `translate(${x} ${y})`);
    const sharedTiles = container.querySelectorAll(".tiles .a.b");
    container.querySelector(".shared").textContent = sharedTiles.length;
  }

  function createSlider(name, axisName, axisIndex) {
    const values = axes[axisName];
    const label = document.createElement("label");
    label.style.cssText = "display:flex;flex:1 1 240px;gap:8px;white-space:nowrap";
    label.innerHTML = `${name.toUpperCase()}: ${axisName}
      <input type="range" max="${values.length - 1}" value="${gridIndices[name][axisIndex]}"
        style="flex:1;min-width:80px"><span style="width:4.5em"></span>`;
    const [slider, readout] = label.children;

    function handleInput() {
      gridIndices[name][axisIndex] = slider.valueAsNumber;
      readout.textContent = values[slider.valueAsNumber];
      drawState(name);
    }

    slider.addEventListener("input", handleInput);
    handleInput();
    return label;
  }

  inlineSvg();
  const controls = document.createElement("div");
  controls.style.cssText = "display:flex;flex-wrap:wrap;gap:4px 24px;max-width:660px";
  for (const name of Object.keys(gridIndices)) {
    controls.append(createSlider(name, "x", 0), createSlider(name, "v", 1));
  }
  container.prepend(controls);
}
