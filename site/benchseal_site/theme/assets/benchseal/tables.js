// Sorting and filtering. Without this script every table is still whole, in the order of its records.
(() => {
  const collator = new Intl.Collator("en", { numeric: true });
  const valueOf = (cell) => cell.dataset.value ?? cell.textContent.trim();
  const rankOf = (cell) => cell.dataset.rank ?? valueOf(cell);
  const make = (name, properties) => Object.assign(document.createElement(name), properties);

  function sortBy(table, header) {
    const descending = header.getAttribute("aria-sort") === "ascending";
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const keyed = [...table.tBodies[0].rows].map((row) => [rankOf(row.cells[header.cellIndex]), row]);
    const numeric = keyed.every(([value]) => !Number.isNaN(Number(value)));
    const order = numeric ? (one, other) => one - other : collator.compare;
    // A cell without a value comes last, whichever way the rest goes.
    keyed.sort(([one], [other]) =>
      one === "" || other === "" ? (one === "") - (other === "") : order(one, other) * (descending ? -1 : 1),
    );
    const sorted = document.createDocumentFragment();
    for (const [, row] of keyed) sorted.append(row);
    table.tBodies[0].append(sorted);
  }

  function addSorting(table) {
    for (const header of table.tHead.rows[0].cells) {
      const button = make("button", { type: "button", onclick: () => sortBy(table, header) });
      button.append(...header.childNodes);
      header.append(button);
    }
  }

  // A link such as ?Language=go#tasks chooses the filters of the table that it points to.
  function addFilters(table) {
    const asked = new URLSearchParams(location.hash === `#${table.dataset.filter}` ? location.search : "");
    const rows = [...table.tBodies[0].rows].map((row) => ({
      row,
      text: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
    }));
    const search = make("input", { type: "search", placeholder: "Filter…", ariaLabel: "Filter the rows" });
    const count = make("output");
    const choices = [...table.querySelectorAll("th[data-choose]")].map((header) => {
      const name = header.textContent;
      const wanted = asked.getAll(name);
      const values = new Set([...rows.map(({ row }) => valueOf(row.cells[header.cellIndex])), ...wanted]);
      values.delete("");
      const select = make("select", { ariaLabel: name });
      select.append(new Option(`${name}: all`, ""));
      for (const value of [...values].sort(collator.compare)) select.append(new Option(value, value));
      select.value = wanted[0] ?? "";
      return { select, column: header.cellIndex };
    });
    const apply = () => {
      const words = search.value.toLowerCase().split(/\s+/);
      for (const { row, text } of rows) {
        row.hidden = !(
          words.every((word) => text.includes(word)) &&
          choices.every(({ select, column }) => ["", valueOf(row.cells[column])].includes(select.value))
        );
      }
      count.value = `${rows.filter(({ row }) => !row.hidden).length} of ${rows.length}`;
    };
    const bar = make("div", { className: "bs-filters", oninput: apply });
    bar.append(search, ...choices.map(({ select }) => select), count);
    table.parentElement.before(bar);
    apply();
  }

  document.querySelectorAll("table[data-filter]").forEach(addFilters);
  document.querySelectorAll("table[data-sort]").forEach(addSorting);
})();
