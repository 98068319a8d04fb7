"use strict";

const FEWEST_TO_FILTER = 8;
const PINNED_SHARE = 0.55;

// A score counts by its mean. What holds no number, such as a failure, goes last in either direction.
function sortKey(text, isNumeric) {
  const number = Number(text.replace(/,/g, "").replace(/^< /, "").replace(/ [±(].*/, "") || NaN);
  if (!Number.isNaN(number)) return { group: 0, number };
  return { group: isNumeric || ["", "–"].includes(text) ? 2 : 1, text };
}

function sortBy(table, heading) {
  const first = heading.classList.contains("number") ? "descending" : "ascending";
  const order = heading.ariaSort === first ? (first === "ascending" ? "descending" : "ascending") : first;
  for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const keyed = [...table.tBodies[0].rows].map(row => ({
    row,
    ...sortKey(row.cells[heading.cellIndex].textContent, heading.classList.contains("number")),
  }));
  keyed.sort((a, b) => a.group - b.group || sign * (a.group ? collator.compare(a.text, b.text) : a.number - b.number));
  table.tBodies[0].replaceChildren(...keyed.map(each => each.row));
}

// Every word must occur in a row. `lr=0.01` asks for that very value in a column whose name ends so.
function matches(row, word, names) {
  const texts = [...row.cells].map(cell => cell.textContent.toLowerCase());
  const [name, value] = word.split(/=(.*)/);
  const columns = value ? names.flatMap((each, index) => (each === name || each.endsWith("." + name) ? [index] : [])) : [];
  if (!columns.length) return texts.some(text => text.includes(word));
  return columns.some(index => texts[index] === value || Number(texts[index] || NaN) === Number(value));
}

function addFilter(table, names) {
  const rows = [...table.tBodies[0].rows];
  const input = Object.assign(document.createElement("input"), {
    type: "search",
    className: "filter",
    placeholder: "Filter by words, or by column=value",
    ariaLabel: "Filter the rows",
  });
  const count = Object.assign(document.createElement("span"), { className: "quiet", textContent: `${rows.length} rows` });
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
    for (const row of rows) row.hidden = !words.every(word => matches(row, word, names));
    count.textContent = `${rows.filter(row => !row.hidden).length} of ${rows.length} rows`;
  });
  table.parentElement.before(input, count);
}

// As many of the columns that name a row as leave room for its numbers stay in view.
function pinLabels(table, sheet) {
  const id = CSS.escape(table.closest("figure").id);
  let left = 0;
  let rules = "";
  for (const heading of [...table.tHead.rows[0].cells].slice(0, Number(table.dataset.labels))) {
    const width = heading.getBoundingClientRect().width;
    if (left + width > PINNED_SHARE * table.parentElement.clientWidth) break;
    const column = `:nth-child(${heading.cellIndex + 1})`;
    rules += `#${id} tr > ${column} { position: sticky; left: ${left}px; z-index: 1 } #${id} tr > th${column} { z-index: 3 }`;
    left += width;
  }
  sheet.textContent = rules;
}

for (const table of document.querySelectorAll("table")) {
  const headings = [...table.tHead.rows[0].cells];
  const names = headings.map(heading => heading.textContent.toLowerCase());
  for (const heading of headings) {
    const button = Object.assign(document.createElement("button"), { title: "Sort" });
    // A dotted name may break after its section, which keeps the columns narrow.
    button.append(...heading.textContent.split(/(?<=[a-z]\.)/).flatMap(part => [part, document.createElement("wbr")]));
    heading.replaceChildren(button);
    heading.addEventListener("click", () => sortBy(table, heading));
  }
  if (table.tBodies[0].rows.length >= FEWEST_TO_FILTER) addFilter(table, names);
  const sheet = document.head.appendChild(document.createElement("style"));
  const observer = new ResizeObserver(() => pinLabels(table, sheet));
  observer.observe(table);
  observer.observe(table.parentElement);
}
