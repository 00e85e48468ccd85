// A click on a heading sorts a table, and a long one gets a filter.

const FILTER_FROM_ROWS = 9;
const PREFIXES = { p: 1e-12, n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12,
  Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 };
const QUANTITY = /^(at least |at most |under |over )?([-+]?\d[\d,]*\.?\d*(?:e[-+]?\d+)?)(?: (\w{1,2}?)(?:s|J|W|B|Hz)\b)?/;
const alphabet = new Intl.Collator("en", { numeric: true });

// In base units, so that 900 us comes before 1.2 ms. Words come after all numbers.
function amount(text) {
  const found = QUANTITY.exec(text);
  return found ? found[2].replaceAll(",", "") * (PREFIXES[found[3]] ?? 1) : Number.MAX_VALUE;
}

function sort(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = table.tBodies[0];
  const keyed = [...body.rows].map(row => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, value: amount(text), isBlank: text === "" || text === "-" };
  });
  keyed.sort((a, b) =>
    a.isBlank - b.isBlank || sign * (a.value - b.value || alphabet.compare(a.text, b.text)));
  body.replaceChildren(...keyed.map(each => each.row));
}

function addFilter(table) {
  const rows = [...table.tBodies[0].rows];
  const input = Object.assign(document.createElement("input"),
    { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
  const count = document.createElement("output");
  input.oninput = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
    }
    const shown = rows.filter(row => !row.hidden).length;
    count.value = input.value && `${shown} of ${rows.length} rows have "${input.value}"`;
  };
  const filter = Object.assign(document.createElement("div"), { className: "filter" });
  filter.append(input, count);
  table.parentElement.before(filter);
}

for (const table of document.querySelectorAll(":is(section, footer) .wide table")) {
  const rows = table.tBodies[0].rows.length;
  if (rows >= FILTER_FROM_ROWS) addFilter(table);
  for (const heading of table.tHead.rows[0].cells) {
    if (rows < 2 || !heading.textContent) continue;
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.onclick = () => sort(table, heading);
    heading.append(button);
  }
}
