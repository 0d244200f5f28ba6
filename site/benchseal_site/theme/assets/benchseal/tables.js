// Sort, filter and download tables. Their state lives in the address: ?tasks.Language=go&tasks.find=two&tasks.sort=-Seconds
const enhanceTables = (() => {
  const BATCH = 200;
  const collator = new Intl.Collator("en", { numeric: true });
  const make = (name, properties) => Object.assign(document.createElement(name), properties);
  const count = (number) => number.toLocaleString("en");

  // A row is {values, ranks, text, element}. `element` is a function, since a long table draws few of its rows.
  function rowsOnPage(table) {
    return [...table.tBodies[0].rows].map((row) => {
      const cells = [...row.cells];
      const values = cells.map((cell) => cell.dataset.value ?? cell.textContent);
      const ranks = cells.map((cell, column) => cell.dataset.rank ?? values[column]);
      return { values, ranks, text: cells.map((cell) => cell.textContent).join(" "), element: () => row };
    });
  }

  // The form is that of `_packed` in html/tables.py.
  function rowsInData(table, { shapes, cells, rows }) {
    const headers = table.tHead.rows[0].cells;
    const draw = ([value, shape], column) => {
      const cell = make("td", { className: headers[column].className });
      cell.innerHTML = shapes[shape].replace("\u0001", () => make("i", { textContent: value }).innerHTML);
      return cell;
    };
    return rows.map((row) => {
      const own = row.map((index) => cells[index]);
      const values = own.map(([value]) => value);
      const element = () => {
        const drawn = make("tr");
        drawn.append(...own.map(draw));
        return drawn;
      };
      return { values, ranks: own.map(([value, , rank]) => rank ?? value), text: values.join(" "), element };
    });
  }

  function sorted(rows, column, descending) {
    const numeric = rows.every(({ ranks }) => !Number.isNaN(Number(ranks[column])));
    const order = numeric ? (one, other) => one - other : collator.compare;
    return [...rows].sort(({ ranks: { [column]: one } }, { ranks: { [column]: other } }) =>
      // A cell without a value comes last, whichever way the rest goes.
      one === "" || other === "" ? (one === "") - (other === "") : order(one, other) * (descending ? -1 : 1),
    );
  }

  // Every row of a table in its first order, also after a filter took some off the page.
  const known = new WeakMap();
  // The rows that pass a table's filter, in the order on the page.
  const filtered = new WeakMap();
  const dataOf = (table) => table.parentElement.querySelector("script[type='application/json']");
  function rowsOf(table) {
    const data = dataOf(table);
    if (!known.has(table)) known.set(table, data ? rowsInData(table, JSON.parse(data.textContent)) : rowsOnPage(table));
    return known.get(table);
  }

  // As in benchseal/analysis/spreadsheet.py: text that would be read as a formula gets an apostrophe in front.
  function csvField(value) {
    const isNumber = /^-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$/.test(value);
    const inert = isNumber ? value : value.replace(/(^|[;\t\n])(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])/g, "$&'").replace(/^\t/, "'\t");
    return /[",\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
  }

  // A button belongs to the last table before it.
  function tableOf(button) {
    const isBefore = (table) => button.compareDocumentPosition(table) & Node.DOCUMENT_POSITION_PRECEDING;
    return [...document.querySelectorAll(".bs-table")].findLast(isBefore);
  }

  function download(button) {
    const table = tableOf(button);
    const rows = filtered.get(table) ?? rowsOf(table);
    const titles = [...table.tHead.rows[0].cells].map((header) => header.textContent);
    const lines = [titles, ...rows.map(({ values }) => values)].map((row) => `${row.map(csvField).join(",")}\r\n`);
    // Without the byte-order mark, Excel reads UTF-8 as the local code page.
    const file = new Blob(["\ufeff", ...lines], { type: "text/csv" });
    make("a", { href: URL.createObjectURL(file), download: button.value }).click();
  }

  function enhance(table) {
    const name = table.dataset.name;
    const box = table.parentElement;
    const rows = rowsOf(table);
    const headers = [...table.tHead.rows[0].cells];
    const titles = headers.map((header) => header.textContent);
    const read = (key) => new URLSearchParams(location.search).get(`${name}.${key}`) ?? "";
    const buttons = [...document.querySelectorAll(".bs-csv")].filter((button) => tableOf(button) === table);
    let limit;

    function write(key, value) {
      const address = new URL(location);
      if (value) address.searchParams.set(`${name}.${key}`, value);
      else address.searchParams.delete(`${name}.${key}`);
      history.replaceState({ ...history.state, places: undefined }, "", address);
      restore();
    }

    // A browser would refill these fields after Back, without applying them.
    const search = make("input", { type: "search", placeholder: "Filter…", ariaLabel: "Filter the rows", autocomplete: "off" });
    search.oninput = () => write("find", search.value);
    const choices = headers
      .filter((header) => "choose" in header.dataset)
      .map(({ cellIndex: column }) => {
        const title = titles[column];
        const values = new Set([...rows.map((row) => row.values[column]), read(title)]);
        values.delete("");
        const select = make("select", { ariaLabel: title, autocomplete: "off", onchange: () => write(title, select.value) });
        select.append(new Option(`${title}: all`, ""));
        for (const value of [...values].sort(collator.compare)) select.append(new Option(`${title}: ${value}`, value));
        return { select, column };
      });
    const matches = make("output");
    const more = make("button", { type: "button", className: "md-button bs-more" });
    more.onclick = () => {
      limit += 5 * BATCH;
      show();
    };

    function show() {
      const words = read("find").toLowerCase().split(/\s+/).filter(Boolean);
      const chosen = choices.map(({ column }) => [column, read(titles[column])]).filter(([, value]) => value);
      let kept = rows.filter(
        (row) =>
          chosen.every(([column, value]) => row.values[column] === value) &&
          words.every((word) => row.text.toLowerCase().includes(word)),
      );
      const descending = read("sort").startsWith("-");
      const column = titles.indexOf(read("sort").replace(/^-/, ""));
      for (const header of headers) header.removeAttribute("aria-sort");
      if (column >= 0) {
        headers[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
        kept = sorted(kept, column, descending);
      }
      filtered.set(table, kept);
      for (const button of buttons) {
        button.dataset.whole ??= button.textContent;
        const some = `Download the ${kept.length === 1 ? "one row that matches" : `${count(kept.length)} rows that match`} as CSV`;
        button.textContent = kept.length < rows.length ? some : button.dataset.whole;
      }
      table.tBodies[0].replaceChildren(...kept.slice(0, limit).map((row) => row.element()));
      more.hidden = kept.length <= limit;
      more.textContent = `Show more (${count(kept.length - limit)} left)`;
      matches.value = `${count(kept.length)} of ${count(rows.length)}${more.hidden ? "" : `; the first ${count(limit)} are shown`}`;
    }

    function restore() {
      limit = dataOf(table) ? BATCH : Infinity;
      if (search.value !== read("find")) search.value = read("find");
      for (const { select, column } of choices) select.value = read(titles[column]);
      show();
    }

    for (const [column, header] of headers.entries()) {
      const title = titles[column];
      const button = make("button", { type: "button", onclick: () => write("sort", read("sort") === title ? `-${title}` : title) });
      button.append(...header.childNodes);
      header.append(button);
    }
    if ("filter" in table.dataset) {
      const bar = make("div", { className: "bs-filters" });
      bar.append(search, ...choices.map(({ select }) => select), matches);
      box.before(bar);
    }
    box.after(more);
    restore();

    // A browser brings back where the page was, but not how many rows were drawn or how far their box was scrolled.
    const place = history.state?.places?.[name];
    if (place) {
      limit = place.limit;
      show();
      box.scrollTo(place.left, place.top);
    }
    box.addEventListener("click", (event) => {
      if (!event.target.closest("a")) return;
      const places = { ...history.state?.places, [name]: { limit, left: box.scrollLeft, top: box.scrollTop } };
      history.replaceState({ ...history.state, places }, "");
    });
    addEventListener("popstate", restore);
  }

  // Phones hide scroll bars, so words say that there is more.
  function hintAtScrolling(box) {
    const hint = make("div", { className: "bs-scroll-hint", hidden: true });
    box.before(hint);
    const watcher = new ResizeObserver(() =>
      requestAnimationFrame(() => {
        const ways = [box.scrollWidth > box.clientWidth + 1 && "sideways →", box.scrollHeight > box.clientHeight + 1 && "down ↓"];
        hint.textContent = `This table scrolls ${ways.filter(Boolean).join(" and ")}`;
        hint.hidden = !ways.some(Boolean);
      }),
    );
    watcher.observe(box);
    watcher.observe(box.firstElementChild);
  }

  // A browser would break 36.2-66.1% at its hyphen, and any character that prevents it would be copied along.
  function keepIntervalsWhole(parent) {
    const INTERVAL = /(\d{1,3}\.\d-\d{1,3}\.\d%)/;
    const walker = document.createTreeWalker(parent, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) if (INTERVAL.test(walker.currentNode.data)) texts.push(walker.currentNode);
    for (const text of texts.filter(({ parentElement }) => !parentElement.closest("pre, code, script, svg, .bs-unbroken"))) {
      const whole = (part, index) => (index % 2 ? make("span", { className: "bs-unbroken", textContent: part }) : part);
      text.replaceWith(...text.data.split(INTERVAL).map(whole));
    }
  }

  return (parent) => {
    keepIntervalsWhole(parent);
    parent.querySelectorAll("table[data-name]").forEach(enhance);
    parent.querySelectorAll(".bs-scroll").forEach(hintAtScrolling);
    for (const button of parent.querySelectorAll(".bs-csv")) button.onclick = () => download(button);
  };
})();
enhanceTables(document);
