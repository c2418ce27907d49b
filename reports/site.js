// Searches, filters and sorts the overview, sets picked models side by side, and keeps every
// choice in the address. The page is complete without this file.

/**
 * @typedef {{head: HTMLElement, device: string, accelerator: string, label: string, words: string}} Column
 * @typedef {{link: HTMLElement, column: Column, data: DOMStringMap}} Result
 * @typedef {{id: string, head: Element, data: DOMStringMap, words: string, results: Result[]}} Model
 * @typedef {{model: Model, results: Result[]}} Row
 * @typedef {{heading: string, rows: Row[]}} Section
 * @typedef {Record<string, string>} Choices The value of each control, by its name.
 */

const MOST_IN_A_CELL = 4;
const MOST_WIDE_COLUMNS = 4;
const LIMITS = ["latency", "rate", "memory", "size"];

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
function all(selector, type, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((found) =>
    found instanceof type ? [found] : [],
  );
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
function one(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`The page has no ${selector}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} properties
 * @param {(Node | string)[]} children
 */
function make(tag, properties, children = []) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * Text as the search compares it: in lower case, without hyphens, underscores, dots or spaces.
 * @param {string} text
 */
function searchable(text) {
  return text.toLowerCase().replace(/[\p{Pd}_. ]/gu, "");
}

const form = one(".controls", HTMLFormElement);
const matrix = one(".matrix", HTMLElement);
const sideBySide = one(".side-by-side", HTMLElement);
const pickBar = one(".pick-bar", HTMLElement);
const order = one("[name=sort]", HTMLSelectElement);
const fields = [...all("select", HTMLSelectElement, form), ...all("input", HTMLInputElement, form)];

/** @type {Column[]} */
const columns = all("th[data-accelerator]", HTMLElement).map((head) => {
  const { device = "", accelerator = "", label = "" } = head.dataset;
  return { head, device, accelerator, label, words: searchable(`${device}\n${label}`) };
});

/** @type {Model[]} */
const models = all("tbody tr", HTMLTableRowElement, matrix).map((row) => ({
  id: row.dataset.id ?? "",
  head: one("th", HTMLElement, row),
  data: row.dataset,
  words: searchable(row.dataset.words ?? ""),
  results: columns.flatMap((column, index) =>
    all(".result", HTMLElement, row.cells[index + 1]).map((link) => ({
      link,
      column,
      data: link.dataset,
    })),
  ),
}));

/** @type {Set<Model>} */
const picked = new Set();
let showsPicked = false;

/** @returns {Choices} */
function choices() {
  return Object.fromEntries(fields.map((field) => [field.name, field.value]));
}

/**
 * @param {Column} column
 * @param {Choices} choices
 */
function isChosen(column, { device, accelerator }) {
  return (
    (!device || column.device === device) && (!accelerator || column.accelerator === accelerator)
  );
}

/**
 * Whether a result keeps the limits. It is "unknown" if a limited figure was not measured.
 * @param {Result} result
 * @param {Choices} choices
 * @returns {"yes" | "no" | "unknown"}
 */
function keepsLimits({ data }, choices) {
  const limits = LIMITS.filter((name) => choices[name]);
  if (limits.length === 0) return "yes";
  // A result has a token rate or a latency, so a limit on one of them leaves out those with the other.
  const [speed, otherSpeed] = data.speed === "rate" ? ["rate", "latency"] : ["latency", "rate"];
  if (choices[otherSpeed] && !choices[speed]) return "no";
  // A model that fails has a file size, but keeps no limit on how it runs.
  const works = data.verdicts?.split(" ").includes("works");
  if (!works && limits.some((name) => name !== "size")) return "no";
  const own = limits.filter((name) => name !== otherSpeed);
  const excess = own.map(
    (name) => (Number(data[name]) - Number(choices[name])) * (name === "rate" ? -1 : 1),
  );
  if (excess.some((amount) => amount > 0)) return "no";
  return excess.some(Number.isNaN) ? "unknown" : "yes";
}

/**
 * The rows that match the choices, and those that would if a missing figure kept its limit.
 * @param {Choices} choices
 */
function filter(choices) {
  const { q = "", kind, verdict } = choices;
  const words = q.split(/\s+/).map(searchable);
  const asksOfResults = ["device", "accelerator", "kind", "verdict", ...LIMITS].some(
    (name) => choices[name],
  );
  /** @type {Record<"yes" | "unknown", Row[]>} */
  const rows = { yes: [], unknown: [] };
  for (const model of models) {
    const otherWords = words.filter((word) => !model.words.includes(word));
    const matching = model.results.filter(
      ({ column, data }) =>
        isChosen(column, choices) &&
        otherWords.every((word) => column.words.includes(word)) &&
        (!kind || data.kind === kind) &&
        (!verdict || data.verdicts?.split(" ").includes(verdict)),
    );
    for (const answer of /** @type {const} */ (["yes", "unknown"])) {
      const results = matching.filter((result) => keepsLimits(result, choices) === answer);
      if (results.length > 0) rows[answer].push({ model, results });
    }
    if (model.results.length === 0 && otherWords.length === 0 && !asksOfResults) {
      rows.yes.push({ model, results: [] });
    }
  }
  return rows;
}

/**
 * Ranks every result of a column, each under a heading that names the conditions it shares.
 * @param {Row[]} rows
 * @param {Column} column
 * @returns {Section[]}
 */
function bySpeed(rows, column) {
  /** @type {Map<string, {heading: string, rows: (Row & {place: number})[]}>} */
  const rankings = new Map();
  /** @type {Row[]} */
  const unranked = [];
  for (const { model, results } of rows) {
    const elsewhere = results.filter((result) => result.column !== column);
    const here = results.filter((result) => result.column === column);
    for (const result of here) {
      const { ranking, heading = "", place } = result.data;
      if (!ranking) continue;
      const section = rankings.get(ranking) ?? { heading, rows: [] };
      section.rows.push({ model, results: [result, ...elsewhere], place: Number(place) });
      rankings.set(ranking, section);
    }
    const rest = here.filter((result) => !result.data.ranking);
    if (rest.length > 0 || here.length === 0)
      unranked.push({ model, results: [...rest, ...elsewhere] });
  }
  const ranked = [...rankings.values()];
  for (const section of ranked) section.rows.sort((a, b) => a.place - b.place);
  ranked.sort(
    (a, b) =>
      b.rows.length - a.rows.length || a.heading.localeCompare(b.heading, "en", { numeric: true }),
  );
  const isHere = (/** @type {Row} */ row) => Number(row.results[0]?.column === column);
  unranked.sort((a, b) => isHere(b) - isHere(a));
  return [
    ...ranked,
    { heading: `Not ranked: no speed on ${column.label}, or no prompt length`, rows: unranked },
  ];
}

/**
 * The column to rank by. If the filters hide the chosen one, the order moves to one that they show.
 * @param {Choices} choices
 */
function rankedColumn(choices) {
  const nameOf = (/** @type {Column} */ column) => `${column.device}/${column.accelerator}`;
  const shown = columns.filter((column) => isChosen(column, choices));
  for (const option of all("optgroup option", HTMLOptionElement, order)) {
    option.hidden = option.disabled = !shown.some((column) => nameOf(column) === option.value);
  }
  const before = columns.find((column) => nameOf(column) === order.value);
  if (!before || shown.includes(before)) return before;
  const after =
    shown.find(
      ({ device, accelerator }) => device === before.device || accelerator === before.accelerator,
    ) ?? shown[0];
  order.value = after ? nameOf(after) : "";
  return after;
}

/**
 * @param {string} label What the cell is, for a screen too narrow for column heads.
 * @param {Result[]} results
 */
function resultCell(label, results) {
  const links = results.map(({ link }) => Object.assign(link.cloneNode(true), { hidden: false }));
  const cell = make("td", {}, links);
  cell.dataset.label = label;
  return cell;
}

/**
 * @param {Row} row
 * @param {Column[]} shown
 */
function matrixRow({ model, results }, shown) {
  const box = make("input", { type: "checkbox", value: model.id, checked: picked.has(model) });
  box.ariaLabel = `Pick ${model.id}`;
  const head = make("th", { scope: "row" }, [box, ...model.head.cloneNode(true).childNodes]);
  const cells = shown.map((column, index) => {
    const own = results.filter((result) => result.column === column);
    const cell = resultCell(column.label, own.slice(0, MOST_IN_A_CELL));
    cell.classList.toggle("first", column.device !== shown[index - 1]?.device);
    if (own.length > MOST_IN_A_CELL) {
      const { href } = one("a", HTMLAnchorElement, model.head);
      cell.append(make("a", { className: "more", href }, [`${own.length - MOST_IN_A_CELL} more`]));
    }
    return cell;
  });
  return make("tr", {}, [head, ...cells]);
}

/** @param {Column[]} shown */
function showColumns(shown) {
  for (const column of columns) column.head.hidden = !shown.includes(column);
  for (const head of all("th[scope=colgroup]", HTMLTableCellElement)) {
    const count = shown.filter(({ device }) => device === head.dataset.device).length;
    head.hidden = count === 0;
    head.colSpan = count || 1;
  }
}

/** @param {Choices} choices */
function renderMatrix(choices) {
  const { yes, unknown } = filter(choices);
  const ranked = rankedColumn(choices);
  // The other orders are named after a number that each row carries, and put the highest first.
  const weight = (/** @type {Row} */ row) => Number(row.model.data[order.value] ?? 0);
  const sections = ranked
    ? bySpeed(yes, ranked)
    : [{ heading: "", rows: yes.sort((a, b) => weight(b) - weight(a)) }];
  sections.push({
    heading: "Not measured: these lack a figure that you set a limit on",
    rows: unknown,
  });

  const filled = new Set(
    [...yes, ...unknown].flatMap((row) => row.results.map((result) => result.column)),
  );
  const shown = columns.filter((column) => filled.has(column));
  showColumns(shown);
  matrix.classList.toggle("airy", shown.length <= MOST_WIDE_COLUMNS);
  for (const column of columns) column.head.classList.toggle("sorted", column === ranked);
  for (const name of LIMITS) matrix.classList.toggle(`limits-${name}`, Boolean(choices[name]));
  const headingRow = (/** @type {string} */ text) =>
    make("tr", { className: "like" }, [
      make("th", { colSpan: shown.length + 1 }, [make("span", {}, [text])]),
    ]);
  const rows = sections.flatMap(({ heading, rows }) => [
    ...(heading && rows.length > 0 ? [headingRow(heading)] : []),
    ...rows.map((row) => matrixRow(row, shown)),
  ]);
  if (rows.length === 0) rows.push(headingRow("No model matches. Clear the search or a filter."));
  one("tbody", HTMLElement, matrix).replaceChildren(...rows);
  const unmeasured = unknown.length > 0 ? `, and ${unknown.length} with a figure not measured` : "";
  return `${yes.length} of ${models.length} models${unmeasured}`;
}

/** @param {Choices} choices */
function renderSideBySide(choices) {
  const heads = [...picked].map(({ head }) =>
    make("th", { scope: "col" }, [...head.cloneNode(true).childNodes]),
  );
  const rows = columns.flatMap((column) => {
    const cells = [...picked].map(({ id, results }) =>
      resultCell(
        id,
        results.filter((one) => one.column === column),
      ),
    );
    if (!isChosen(column, choices) || !cells.some((cell) => cell.hasChildNodes())) return [];
    for (const cell of cells)
      if (!cell.hasChildNodes()) cell.append(make("small", {}, ["not measured"]));
    return [make("tr", {}, [make("th", { scope: "row" }, [column.label]), ...cells])];
  });
  one("table", HTMLElement, sideBySide).replaceChildren(
    make("thead", {}, [make("tr", {}, [make("th", { scope: "col" }, ["Device"]), ...heads])]),
    make("tbody", {}, rows),
  );
  for (const link of all(".result", HTMLElement, sideBySide))
    link.append(make("small", { className: "terms" }, [link.title]));
  return rows.length > 0
    ? "Compare speeds only where the conditions agree"
    : "The picked models have no result here";
}

function renderPickBar() {
  pickBar.hidden = picked.size === 0;
  one("span", HTMLElement, pickBar).textContent = `${picked.size} picked`;
  one("[name=view]", HTMLElement, pickBar).textContent = showsPicked
    ? "Back to all models"
    : "Show side by side";
}

function render() {
  showsPicked &&= picked.size > 0;
  matrix.hidden = showsPicked;
  sideBySide.hidden = !showsPicked;
  form.classList.toggle("for-picked", showsPicked);
  one("output", HTMLOutputElement, form).value = (showsPicked ? renderSideBySide : renderMatrix)(
    choices(),
  );
  renderPickBar();
}

/** The address that stands for the current choices. */
function address() {
  const query = new URLSearchParams(Object.entries(choices()).filter(([, value]) => value));
  for (const { id } of picked) query.append("pick", id);
  if (showsPicked) query.set("view", "side-by-side");
  const url = new URL(location.href);
  url.search = query.toString();
  return url;
}

/** Notes the scroll positions in the browser's history. It does not restore those of the table. */
function savePosition() {
  history.replaceState({ page: scrollY, top: matrix.scrollTop, left: matrix.scrollLeft }, "");
}

/**
 * Shows the current choices from their first row.
 * @param {boolean} isStep Whether Back should return to the view that this one replaces.
 */
function showNewView(isStep) {
  if (isStep) savePosition();
  render();
  history[isStep ? "pushState" : "replaceState"](null, "", address());
  matrix.scrollTo(0, 0);
  matrix.querySelector(".sorted")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (form.getBoundingClientRect().bottom < 0) form.scrollIntoView();
}

/** Shows the view that the address names, where the reader left it. */
function showAddress() {
  const asked = new URLSearchParams(location.search);
  for (const field of fields) {
    field.value = asked.get(field.name) ?? "";
    if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.selectedIndex = 0;
  }
  picked.clear();
  for (const id of asked.getAll("pick")) {
    for (const model of models.filter((model) => model.id === id)) picked.add(model);
  }
  showsPicked = asked.get("view") === "side-by-side";
  one("details", HTMLDetailsElement, form).open = LIMITS.some((name) => choices()[name]);
  render();
  if (history.state) {
    const { page, top, left } = history.state;
    matrix.scrollTo(left, top);
    scrollTo(0, page);
  }
}

form.addEventListener("submit", (event) => event.preventDefault());
// A choice from a list is a step of the history. A key that is typed is not.
form.addEventListener("input", ({ target }) => showNewView(target instanceof HTMLSelectElement));
addEventListener("popstate", showAddress);
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")) savePosition();
});
matrix.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  for (const model of models.filter(({ id }) => id === target.value))
    picked[target.checked ? "add" : "delete"](model);
  // A ranking may list a model under several headings.
  for (const box of all("input", HTMLInputElement, matrix))
    if (box.value === target.value) box.checked = target.checked;
  renderPickBar();
  history.replaceState(history.state, "", address());
});
pickBar.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  if (target.name === "clear") picked.clear();
  showsPicked = !showsPicked;
  showNewView(true);
  (showsPicked ? sideBySide : matrix).focus({ preventScroll: true });
  form.scrollIntoView();
});
// Browsers leave a partly covered link where it is. The style sheet's scroll margins keep it clear of
// the sticky head, whose height depends on the columns shown.
matrix.addEventListener("focusin", () => {
  matrix.querySelector(":focus-visible")?.scrollIntoView({ block: "nearest", inline: "nearest" });
});
const tableHead = one("thead", HTMLElement, matrix);
new ResizeObserver(() => matrix.style.setProperty("--head", `${tableHead.offsetHeight}px`)).observe(
  tableHead,
);

form.hidden = false;
showAddress();
if (location.search && !location.hash && !history.state) form.scrollIntoView();
