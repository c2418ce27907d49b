// Searches, filters and sorts the overview, and keeps the choices in the address.
// The page is complete without this file.
"use strict";

const form = document.querySelector(".controls");
const body = document.querySelector(".matrix tbody");
const columns = [...document.querySelectorAll(".matrix th[data-accelerator]")];
const deviceHeads = [...document.querySelectorAll(".matrix th[scope=colgroup]")];
const fields = [...form.elements].filter((field) => field.name);
const rows = [...body.rows].map((element) => ({
  element,
  ...element.dataset,
  cells: [...element.cells].slice(1),
}));

const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

function filter({ q, device, accelerator, verdict }) {
  const words = q.toLowerCase().split(/\s+/);
  const chosen = columns.map(
    ({ dataset }) =>
      (!device || dataset.device === device) && (!accelerator || dataset.accelerator === accelerator),
  );
  const isFilled = (cell, index) => chosen[index] && cell.dataset.verdicts;
  const isWanted = (cell, index) =>
    isFilled(cell, index) && (!verdict || cell.dataset.verdicts.split(" ").includes(verdict));
  const kept = rows.filter(
    (row) =>
      words.every((word) => row.words.includes(word)) &&
      (!(device || accelerator || verdict) || row.cells.some(isWanted)),
  );
  showColumns(columns.map((_, index) => kept.some((row) => isFilled(row.cells[index], index))));
  return kept;
}

function showColumns(shown) {
  columns.forEach((column, index) => {
    if (column.hidden === !shown[index]) return;
    column.hidden = !shown[index];
    for (const row of rows) row.cells[index].hidden = column.hidden;
  });
  for (const head of deviceHeads) {
    const own = columns.filter(({ hidden, dataset }) => !hidden && dataset.device === head.dataset.device);
    head.hidden = own.length === 0;
    head.colSpan = own.length || 1;
  }
}

function heading(text) {
  const row = document.createElement("tr");
  const cell = row.appendChild(document.createElement("th"));
  row.className = "like";
  cell.colSpan = 1 + columns.filter((column) => !column.hidden).length;
  cell.textContent = text;
  return row;
}

// Speeds are ranked only under a heading that names the conditions they share.
function bySpeed(kept, column) {
  const groups = new Map();
  const unranked = [];
  for (const row of kept) {
    const { like } = row.cells[column].dataset;
    if (!like) unranked.push(row);
    else if (groups.has(like)) groups.get(like).push(row);
    else groups.set(like, [row]);
  }
  const rank = (row) => Number(row.cells[column].dataset.rank);
  const isEmpty = (row) => !row.cells[column].dataset.verdicts;
  const sections = [...groups].sort((a, b) => b[1].length - a[1].length);
  for (const [, group] of sections) group.sort((a, b) => rank(a) - rank(b));
  unranked.sort((a, b) => isEmpty(a) - isEmpty(b));
  if (unranked.length) sections.push(["Not ranked: no speed here, or conditions not stated", unranked]);
  return sections.flatMap(([like, group]) => [heading(like), ...group.map((row) => row.element)]);
}

function arrange(kept, sort) {
  const column = columns.findIndex(({ dataset }) => sort === `${dataset.device}/${dataset.accelerator}`);
  columns.forEach((head, index) => head.classList.toggle("sorted", index === column));
  if (column >= 0) return bySpeed(kept, column);
  if (sort === "newest") kept.sort((a, b) => order(b.date, a.date));
  if (sort === "failures") kept.sort((a, b) => b.failures - a.failures);
  if (sort === "results") kept.sort((a, b) => b.results - a.results);
  return kept.map((row) => row.element);
}

function render() {
  const choices = Object.fromEntries(fields.map((field) => [field.name, field.value]));
  const kept = filter(choices);
  const arranged = document.createDocumentFragment();
  for (const element of arrange(kept, choices.sort)) arranged.append(element);
  body.replaceChildren(kept.length ? arranged : heading("No model matches. Clear the search or a filter."));
  form.querySelector("output").value = `${kept.length} of ${rows.length} models`;
}

const asked = new URLSearchParams(location.search);
for (const field of fields) {
  field.value = asked.get(field.name) ?? "";
  if (field.selectedIndex < 0) field.selectedIndex = 0;
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  render();
  const address = new URL(location);
  address.search = new URLSearchParams(fields.filter(({ value }) => value).map(({ name, value }) => [name, value]));
  history.replaceState(null, "", address);
});
form.hidden = false;
render();
