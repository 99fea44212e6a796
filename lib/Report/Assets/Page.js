// Adds sorting and filtering to a page that is complete without them.
"use strict";

const FEWEST_ROWS_FILTERED = 8;
const UNITS = new Map(Object.entries({
  kB: 1e3, KB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40,
  ns: 1e-9, µs: 1e-6, ms: 1e-3,
}));
const collator = new Intl.Collator("en", { numeric: true });

// The first number in a text such as "1.5 GB" or "under 0.1%", or else NaN.
function parseQuantity(text) {
  const match = /(under |over )?(-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?) ?(\p{L}*)/u.exec(text);
  if (!match) return NaN;
  const [, bound, digits, unit] = match;
  const nudge = { "under ": 1 - 1e-9, "over ": 1 + 1e-9 }[bound] ?? 1;
  return Number(digits.replaceAll(",", "")) * (UNITS.get(unit) ?? 1) * nudge;
}

// In a numeric column, cells without a number come last in either direction.
function compareCells(a, b, isNumeric, sign) {
  if (!isNumeric) return sign * collator.compare(a, b);
  const [x, y] = [a, b].map(parseQuantity);
  return Number.isNaN(x) - Number.isNaN(y) || sign * (x - y) || 0;
}

// A column goes through both directions, and then back to the report's order.
function addSorting(table, rows) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    const isNumeric = header.classList.contains("number");
    const cycle = isNumeric ? ["descending", "ascending"] : ["ascending", "descending"];
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const order = cycle[cycle.indexOf(header.getAttribute("aria-sort")) + 1];
      const sorted = [...rows];
      for (const other of headers) other.removeAttribute("aria-sort");
      if (order) {
        header.setAttribute("aria-sort", order);
        const text = (row) => row.cells[column].textContent;
        sorted.sort((a, b) => compareCells(text(a), text(b), isNumeric, order === "ascending" ? 1 : -1));
      }
      for (const row of sorted) table.tBodies[0].append(row);
    });
  });
}

// Keeps the rows that hold every word, and none of those that start with a minus.
function addFilter(table, rows) {
  const bar = document.createElement("div");
  const input = document.createElement("input");
  const count = document.createElement("output");
  bar.className = "filter";
  input.type = "search";
  input.placeholder = "Filter rows; -word leaves out";
  input.setAttribute("aria-label", "Filter rows");
  bar.append(input, count);
  table.parentElement.before(bar);

  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter((word) => word && word !== "-");
    const matches = (text) => words.every((word) => (word[0] === "-" ? !text.includes(word.slice(1)) : text.includes(word)));
    rows.forEach((row, index) => (row.hidden = !matches(texts[index])));
    count.value = words.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : "";
  });
}

for (const table of document.querySelectorAll("table")) {
  const rows = [...table.tBodies[0].rows];
  if (rows.length > 1) addSorting(table, rows);
  if (rows.length >= FEWEST_ROWS_FILTERED) addFilter(table, rows);
}

// All figures show the same run.
const switches = [...document.querySelectorAll("figure input")];
for (const chosen of switches)
  chosen.addEventListener("change", () => {
    for (const other of switches) if (other.name !== chosen.name && other.value === chosen.value) other.checked = true;
  });
