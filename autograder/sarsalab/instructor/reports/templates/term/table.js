// Filters and sorts the table of all students. The page is complete without this script.

const tableBody = document.querySelector("#grades tbody");
const rowsByName = [...tableBody.rows];
const searchInput = document.getElementById("search");
const orderSelect = document.getElementById("order");

function getStanding(row) {
  return Number(row.dataset.standing ?? Number.MAX_VALUE);
}

function updateTable() {
  const query = searchInput.value.trim().toLowerCase();
  const rows = rowsByName.filter((row) => row.cells[0].textContent.toLowerCase().includes(query));
  if (orderSelect.value === "standing") rows.sort((a, b) => getStanding(a) - getStanding(b));
  tableBody.replaceChildren(...rows);
  document.getElementById("row-count").textContent = `${rows.length} of ${rowsByName.length}`;
}

searchInput.oninput = updateTable;
orderSelect.onchange = updateTable;
document.getElementById("table-controls").hidden = false;
