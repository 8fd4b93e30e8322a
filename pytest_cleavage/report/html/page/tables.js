// Each data set's table of every row, to search, sort and save. Names are only ever set as text.
const sets = JSON.parse(document.getElementById("values").textContent);
const setOf = (element) => Number(element.closest("[data-set]").dataset.set);

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function saveAs(link, name, text, type) {
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
}

// "Si (100)", "si 1 0 0" and "Si/1,0,0" all become "si 100".
function plain(name) {
  const words = name.normalize("NFKC").toLowerCase().replace(/[−–]/g, "-").split(/[\s()[\]{}/]+/);
  return words.join(" ").trim().replace(/(?<!\S)(-?\d),? (-?\d),? (-?\d)(?!\S)/, "$1$2$3").replaceAll(",", "");
}

// A table that is too wide takes the whole row, and then smaller type. Only a phone scrolls it.
function fit(listing) {
  const [table, figure] = [listing.firstElementChild, listing.closest("figure")];
  const share = () => listing.clientWidth / listing.scrollWidth;
  table.style.zoom = "";
  figure?.classList.remove("wide");
  if (share() < 1) figure?.classList.add("wide");
  const isPrinting = document.documentElement.classList.contains("printing");
  if (share() < 1 && (isPrinting || (share() > 0.6 && innerWidth > 700))) table.style.zoom = 0.97 * share();
}
const fitTables = (within = document) => within.querySelectorAll(".listing").forEach(fit);
addEventListener("resize", () => fitTables());
addEventListener("toggle", ({ target }) => fitTables(target), true);

for (const card of document.querySelectorAll(".explorer")) {
  const PAGE = 25;
  const set = sets[setOf(card)];
  const parts = ["input", ".filter", "output", "thead", "tbody", ".more"];
  const [search, filter, count, head, body, more] = parts.map((x) => card.querySelector(x));
  const groups = set.groups.flatMap((group) => Array(group[2]).fill(group));
  const columns = [
    { name: set.noun, value: (row) => set.ids[row] },
    { name: "formula", value: (row) => groups[row][1] },
    ...set.columns.map(({ name, values }) => ({ name, value: (row) => values[row] })),
  ];
  for (const { name, values, against, word } of set.columns) {
    const other = set.columns[against]?.values;
    const value = (row) => (values[row] === null || other[row] === null ? null : values[row] - other[row]);
    if (other) columns.push({ name: `${name} ${word}`, value });
  }
  const text = (value) => (typeof value === "number" ? value.toFixed(set.digits) : (value ?? ""));
  const collator = new Intl.Collator("en", { numeric: true });
  let rows, exact, shown, sorted, direction;

  function draw() {
    const line = (row) => {
      const [name, ...cells] = columns.map(({ value }) => text(value(row)) || "-");
      const opener = Object.assign(make("button", name), { className: "row" });
      return make("tr", ...[opener, ...cells].map((cell) => make("td", cell)));
    };
    body.replaceChildren(...rows.slice(0, shown).map(line));
    count.value = `${rows.length.toLocaleString("en")} of ${set.ids.length.toLocaleString("en")} ${set.noun}s`;
    more.hidden = shown >= rows.length;
    fitTables(card);
  }

  // Exact matches stay on top, however the table is sorted.
  function list(chosen) {
    const order = (a, b) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
    };
    rows = chosen.sort((a, b) => exact.has(b) - exact.has(a) || (sorted ? order(sorted.value(a), sorted.value(b)) : 0));
    shown = PAGE;
    draw();
  }

  const where = (test) => [...set.ids.keys()].filter(test);
  let names;
  search.oninput = filter.onclick = () => {
    const wanted = plain(search.value);
    [filter.hidden, exact] = [true, new Set()];
    if (!wanted) return list(where(() => true));
    names ??= set.ids.map((id, row) => [id, groups[row][1] + id.slice(groups[row][0].length)].map(plain));
    const matching = (test) => where((row) => names[row].some(test));
    exact = new Set(matching((name) => `${name} `.startsWith(`${wanted} `)));
    const whole = matching((name) => name.includes(wanted));
    list(whole.length ? whole : where((row) => wanted.split(" ").every((word) => names[row].join().includes(word))));
  };
  set.listWhere = (name, test) => {
    [search.value, filter.textContent, filter.hidden, exact] = ["", name, false, new Set()];
    list(where(test));
    card.scrollIntoView();
  };
  set.listGroup = (name) => set.listWhere(name, (row) => groups[row][0] === name);
  const withUnit = (value) => (value === null ? "-" : `${text(value)} ${set.unit}`);
  set.valuesOf = (id) => columns.slice(2).map(({ name, value }) => [name, withUnit(value(set.ids.indexOf(id)))]);

  head.append(make("tr"));
  for (const column of columns) {
    const heading = make("th", make("button", column.name));
    heading.onclick = () => {
      [sorted, direction] = [column, sorted === column ? -direction : 1];
      head.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      list(rows);
    };
    head.firstChild.append(heading);
  }
  more.onclick = () => {
    shown *= 4;
    draw();
  };
  const link = make("a");
  card.querySelector(".save").onclick = () => {
    // An apostrophe keeps a spreadsheet from taking a name for a formula.
    const guarded = (name) => name.replace(/(^|[;\t\r\n])(?=[\s"]*[-=+@])/g, "$1'");
    const cell = (value) => (typeof value === "string" ? `"${guarded(value).replaceAll('"', '""')}"` : text(value));
    const lines = [columns.map(({ name }) => name), ...rows.map((row) => columns.map(({ value }) => value(row)))];
    saveAs(link, `${set.noun}s.csv`, lines.map((line) => `${line.map(cell).join(",")}\r\n`).join(""), "text/csv");
    link.click();
  };
  search.oninput();
}

for (const button of document.querySelectorAll(".unfold")) {
  button.onclick = () => {
    button.parentElement.querySelectorAll("tr[hidden]").forEach((row) => (row.hidden = false));
    fitTables(button.parentElement);
    button.remove();
  };
}
for (const button of document.querySelectorAll(".material")) {
  button.onclick = () => sets[setOf(button)].listGroup(button.textContent);
}
fitTables();
