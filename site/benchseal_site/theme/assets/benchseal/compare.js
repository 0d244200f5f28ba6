// The page that compares two runs: ?before=RUN&after=RUN. Each run's script adds its results here.
const resultsOf = {};

addEventListener("DOMContentLoaded", () => {
  const [before, after, output, listed] = ["before", "after", "comparison", "runs"].map((name) => document.getElementById(`bs-${name}`));
  const runs = JSON.parse(listed.textContent);
  const named = (name) => runs.find((run) => run.name === name);
  const alike = (one, other) => one !== other && one.works.some((work) => other.works.includes(work));
  const short = (number) => String(Number(number.toPrecision(4)));
  const loading = {};
  let latest = 0;

  // Text goes in only as text nodes. `innerHTML` takes only what the site's builder escaped.
  function make(name, properties, ...content) {
    const element = Object.assign(document.createElement(name), properties);
    element.append(...content);
    return element;
  }
  const link = (path, text) => make("a", { href: `../${path}` }, text);
  const notice = (text) => make("div", { className: "bs-notice bs-warn" }, make("strong", {}, "Not compared."), ` ${text}`);

  function table(columns, rows, name, choose = []) {
    const head = columns.map((title) => make("th", { scope: "col" }, title));
    const body = rows.map((row) => make("tr", {}, ...row.map((cell) => make("td", {}, cell))));
    const made = make("table", { className: "bs-table" }, make("thead", {}, make("tr", {}, ...head)), make("tbody", {}, ...body));
    if (name) made.dataset.name = made.dataset.filter = name;
    for (const header of head) if (choose.includes(header.textContent)) header.dataset.choose = "";
    return make("div", { className: `bs-scroll${name ? " bs-long" : ""}`, tabIndex: 0 }, made);
  }

  // A page opened from disk may load a script, but may not fetch.
  const load = ({ name }) =>
    (loading[name] ??= new Promise((onload, onerror) => document.head.append(make("script", { src: `${name}.js`, onload, onerror }))));

  const totalsOf = (score, found) => found.totals.map((total) => (score.isVerdict ? `${total}/${found.shared}` : `mean ${short(total / found.shared)}`));

  function scoreRow(score, found) {
    const ends = found.interval?.map((end) => `${end > 0 ? "+" : ""}${score.isVerdict ? (100 * end).toFixed(1) : short(end)}`);
    const change = ends ? `${ends.join(" to ")}${score.isVerdict ? " points" : ""}` : "";
    const p = `${Number(found.p.toPrecision(3))}${found.significant ? " (significant)" : ""}`;
    return [score.name, ...totalsOf(score, found), found.gained.length, found.lost.length, p, change];
  }

  function flipRows(sides, scores, found) {
    const shown = (score, task) => (score.isVerdict ? (score.values[task] ? "passed" : "failed") : short(score.values[task]));
    return ["lost", "gained"].flatMap((flip) =>
      found[flip].map((task) => [task, scores[0].name, flip, ...sides.map((side, at) => link(side.pages[task], shown(scores[at], task)))]),
    );
  }

  function settingRows([old, now]) {
    const names = [...new Set([...Object.keys(old.settings), ...Object.keys(now.settings)])];
    return names
      .filter((name) => old.settings[name]?.[1] !== now.settings[name]?.[1])
      .map((name) => [name.replace(/^(\w+)\.\1\./, "$1."), ...[old, now].map(({ settings }) => settings[name]?.[0] ?? "not set")]);
  }

  function section(pair, sides) {
    const [old, now] = sides;
    const compared = old.scores.map((score, at) => [[score, now.scores[at]], paired(score, now.scores[at])]).filter(([, found]) => found);
    if (!compared.length) return [make("h2", {}, now.title), notice("No task has a score in both runs.")];
    const [[[main], first]] = compared;
    const [was, is] = totalsOf(main, first);
    const lead = `${main.name}: ${was} before, ${is} after. The difference is ${first.significant ? "" : "not "}significant.`;
    const flips = compared.flatMap(([scores, found]) => flipRows(sides, scores, found));
    const settings = settingRows(sides);
    const report = now.reports[pair[0].name];
    const who = (side, at) => make("p", {}, `${["Before", "After"][at]}: `, link(side.page, pair[at].label), " ", make("span", { innerHTML: side.line }));
    return [
      make("h2", {}, now.title),
      make("p", { className: "bs-lead" }, lead[0].toUpperCase() + lead.slice(1)),
      ...sides.map(who),
      table(["Score", "Before", "After", "Gained", "Lost", "p", "Change, 95%"], compared.map(([[score], found]) => scoreRow(score, found))),
      make("h3", {}, "What differs"),
      settings.length ? table(["Setting", "Before", "After"], settings) : make("p", {}, "Nothing that the runs record."),
      make("h3", {}, "Tasks that flipped"),
      flips.length ? table(["Task", "Score", "Flip", "Before", "After"], flips, `flips-${now.work}`, ["Score", "Flip"]) : make("p", {}, "None."),
      report ? make("details", { className: "bs-fold" }, make("summary", {}, "The full report"), make("div", { innerHTML: report })) : "",
    ];
  }

  async function content(pair) {
    if (pair.includes(undefined)) return [notice("This site has no such run, or no other run did the same work.")];
    if (pair[0] === pair[1]) return [notice("Choose two different runs.")];
    if (!alike(...pair)) return [notice("These runs did not do the same tasks, scored in the same way.")];
    try {
      await Promise.all(pair.map(load));
    } catch {
      return [notice("A run's scores could not be loaded. Reload the page.")];
    }
    const [old, now] = pair.map(({ name }) => resultsOf[name]);
    const shared = now.map((result) => [old.find(({ work }) => work === result.work), result]).filter(([found]) => found);
    const command = make("code", {}, `benchseal compare ${pair.map(({ name }) => `bundle-${name}.zip`).join(" ")}`);
    return [...shared.flatMap((sides) => section(pair, sides)), make("p", {}, "For the gate's verdict, download both bundles and run ", command)];
  }

  function fill(select, choices, chosen) {
    select.replaceChildren(...choices.map((run) => new Option(`${run.label} (${run.date})`, run.name)));
    select.value = chosen?.name ?? "";
  }

  // Without a choice, the latest run stands beside the last like one before it.
  async function show(oldName, newName) {
    const turn = (latest += 1);
    const choices = runs.filter(({ works }) => works.length);
    const now = newName ? named(newName) : choices.findLast((run) => !named(oldName) || alike(run, named(oldName)));
    const like = now ? choices.filter((run) => alike(run, now)) : [];
    const closest = like.filter(({ works }) => works.includes(now.works[0]));
    const old = oldName ? named(oldName) : (closest.findLast((run) => runs.indexOf(run) < runs.indexOf(now)) ?? closest[0]);
    fill(after, choices, now);
    fill(before, like, old);
    if (old && now) {
      const address = new URL(location);
      address.searchParams.set("before", old.name);
      address.searchParams.set("after", now.name);
      history.replaceState(history.state, "", address);
    }
    const parts = await content([old, now]);
    if (turn !== latest) return;
    output.replaceChildren(...parts);
    enhanceTables(output);
  }

  before.onchange = () => show(before.value, after.value);
  after.onchange = () => {
    // Choosing the other side's run swaps the two.
    const kept = before.value === after.value ? new URLSearchParams(location.search).get("after") : before.value;
    show(named(kept) && alike(named(kept), named(after.value)) ? kept : null, after.value);
  };
  const asked = new URLSearchParams(location.search);
  show(asked.get("before"), asked.get("after"));
});
