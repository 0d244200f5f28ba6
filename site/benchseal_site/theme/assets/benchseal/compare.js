// The page that compares two sides: ?before=SIDE&after=SIDE&work=BENCHMARK. Each side's script adds its results here.
const resultsOf = {};

addEventListener("DOMContentLoaded", () => {
  const byId = (name) => document.getElementById(`bs-${name}`);
  const [benchmark, before, after, output] = ["benchmark", "before", "after", "comparison"].map(byId);
  const benchmarks = JSON.parse(byId("benchmarks").textContent);
  const short = (number) => String(Number(number.toPrecision(4)));
  const own = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);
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

  function scoreRow({ scores, test }) {
    const ends = test.interval?.map((end) => `${end > 0 ? "+" : ""}${test.isVerdict ? (100 * end).toFixed(1) : short(end)}`);
    const change = ends && scores[0].isSample ? `${ends.join(" to ")}${test.isVerdict ? " points" : ""}` : "";
    const p = `${Number(test.p.toPrecision(3))}${test.significant ? " (significant)" : ""}`;
    const figures = scores[0].isPart ? [] : [test.gained.length, test.lost.length, p];
    return [scores[0].name, ...scores.map(({ text }) => text), test.shared, ...figures, change];
  }

  function flipRows(sides, { scores, test }) {
    function cell(side, score, task) {
      const value = score.values[task];
      const isWhole = score.isVerdict && Number.isInteger(+value);
      return link(side.pages[task], isWhole ? (own(side.grades, task) ?? (value ? "passed" : "failed")) : short(+value));
    }
    return ["lost", "gained"].flatMap((flip) =>
      test[flip].map((task) => [task, scores[0].name, flip, ...sides.map((side, at) => cell(side, scores[at], task))]),
    );
  }

  function settingRows([old, now]) {
    const names = [...new Set([...Object.keys(old.settings), ...Object.keys(now.settings)])];
    return names
      .filter((name) => old.settings[name]?.[1] !== now.settings[name]?.[1])
      .map((name) => [name.replace(/^(\w+)\.\1\./, "$1."), ...[old, now].map(({ settings }) => settings[name]?.[0] ?? "not set")]);
  }

  function identical([old, now]) {
    const tasks = Object.keys(old.hashes).filter((task) => own(now.hashes, task));
    const same = tasks.filter((task) => old.hashes[task] === now.hashes[task]);
    return tasks.length ? make("p", {}, `The ${now.outputs} are identical in ${same.length} of ${tasks.length} tasks.`) : "";
  }

  // As `speedup` in benchseal/analysis/pace.py: the paired test on the logarithms of the tasks' times.
  function speed([old, now]) {
    const rows = Object.keys(old.pace).map((title) => [title, old.pace[title], now.pace[title]]).filter(([, was, is]) => was || is);
    const test = paired({ values: now.logTimes }, { values: old.logTimes });
    const mark = Math.max(old.jobs, now.jobs) > 1 ? "*" : "";
    let lead = "";
    if (test) {
      const sign = test.change < 0 ? -1 : 1;
      const times = (log) => Math.exp(Math.min(50, sign * log)).toFixed(Math.exp(sign * test.change) < 1.5 ? 2 : 1);
      const ends = test.interval ? ` (${(sign < 0 ? test.interval.toReversed() : test.interval).map(times).join(" to ")})` : "";
      lead = make("p", {}, `After, a task is ${times(test.change)} times ${sign < 0 ? "slower" : "faster"}${ends}${mark}, paired over ${test.shared} tasks.`);
    }
    const note = mark && make("p", { className: "bs-aside" }, `* ${output.dataset.overlapped}`);
    return rows.length ? [make("h3", {}, "Speed"), lead, table(["Measure", "Before", "After"], rows), note] : [];
  }

  function section(chosen, pair, sides) {
    const [old, now] = sides;
    const counterpart = (score) => now.scores.find((other) => other.name === score.name && other.lowerIsBetter === score.lowerIsBetter);
    const compared = old.scores
      .filter(counterpart)
      .map((score) => ({ scores: [score, counterpart(score)], test: paired(score, counterpart(score)) }))
      .filter(({ test }) => test);
    if (!compared.length) return [notice("No task has a score in both runs.")];
    const [wholes, parts] = [false, true].map((isPart) => compared.filter(({ scores }) => scores[0].isPart === isPart));
    const [{ scores, test }] = compared;
    const lead = `${scores[0].name}: ${scores[0].text} before; ${scores[1].text} after. The difference is ${test.significant ? "" : "not "}significant.`;
    const flips = wholes.flatMap((each) => flipRows(sides, each));
    const settings = settingRows(sides);
    const who = (side, at) => make("p", {}, `${["Before", "After"][at]}: `, link(side.page, pair[at].label), " ", make("span", { innerHTML: side.line }));
    const csv = make("button", { type: "button", className: "bs-csv", value: `flips-${chosen.work}.csv` }, "Download as CSV");
    const bundles = sides.map((side) => side.bundles.join(" ")).join(pair.some(({ isPooled }) => isPooled) ? " vs " : " ");
    return [
      make("h2", {}, chosen.title),
      make("p", { className: "bs-lead" }, lead[0].toUpperCase() + lead.slice(1)),
      ...sides.map(who),
      table(["Score", "Before", "After", "Tasks in both", "Gained", "Lost", "p", "Change, 95%"], wholes.map(scoreRow)),
      identical(sides),
      parts.length ? table(["Part", "Before", "After", "Tasks in both", "Change, 95%"], parts.map(scoreRow)) : "",
      ...speed(sides),
      make("h3", {}, "What differs"),
      settings.length ? table(["Setting", "Before", "After"], settings) : make("p", {}, "No setting that the runs record."),
      make("h3", {}, "Tasks that flipped"),
      flips.length ? table(["Task", "Score", "Flip", "Before", "After"], flips, `flips-${chosen.work}`, ["Score", "Flip"]) : "",
      make("p", { className: "bs-aside" }, flips.length ? csv : "None."),
      make("p", {}, "For the gate's verdict, download the bundles and run ", make("code", {}, `benchseal compare ${bundles}`)),
    ];
  }

  async function content(chosen, pair) {
    if (pair[0] === pair[1]) return [notice("Choose two different runs.")];
    try {
      await Promise.all(pair.map(load));
    } catch {
      return [notice("A run's scores could not be loaded. Reload the page.")];
    }
    return section(chosen, pair, pair.map(({ name }) => resultsOf[name][chosen.work]));
  }

  function fill(select, options, value) {
    select.replaceChildren(...options.map((option) => new Option(option.title ?? option.label, option.work ?? option.name)));
    select.value = value ?? "";
  }

  // Without a choice, the latest run stands beside the last one before it.
  async function show(work, oldName, newName) {
    const turn = (latest += 1);
    const sideIn = ({ sides }, name) => sides.find((side) => side.name === name);
    const names = [oldName, newName].filter(Boolean);
    const fitting = benchmarks.filter((each) => names.every((name) => sideIn(each, name)));
    const chosen = fitting.find((each) => each.work === work) ?? fitting[0];
    const offered = chosen ?? benchmarks.find((each) => sideIn(each, newName)) ?? benchmarks[0];
    const runs = offered.sides.filter(({ isPooled }) => !isPooled);
    const now = newName ? sideIn(offered, newName) : runs.findLast(({ name }) => name !== oldName);
    const old = oldName ? sideIn(offered, oldName) : (runs[runs.indexOf(now) - 1] ?? runs.find((run) => run !== now));
    fill(benchmark, benchmarks, offered.work);
    fill(before, offered.sides, old?.name);
    fill(after, offered.sides, now?.name);
    if (!chosen) {
      const areKnown = names.every((name) => benchmarks.some((each) => sideIn(each, name)));
      const cause = "This site has no such run, or none to compare it with: it may be refuted, retracted or alone in its work.";
      return output.replaceChildren(notice(areKnown ? "These runs did not do the same tasks, scored in the same way." : cause));
    }
    const address = new URL(location);
    for (const [key, value] of Object.entries({ before: old.name, after: now.name, work: chosen.work })) address.searchParams.set(key, value);
    history.replaceState(history.state, "", address);
    const parts = await content(chosen, [old, now]);
    if (turn !== latest) return;
    output.replaceChildren(...parts);
    enhanceTables(output);
  }

  // Choosing the other side's run swaps the two.
  const asked = (key) => new URLSearchParams(location.search).get(key);
  benchmark.onchange = () => show(benchmark.value);
  before.onchange = () => show(benchmark.value, before.value, before.value === after.value ? asked("before") : after.value);
  after.onchange = () => show(benchmark.value, before.value === after.value ? asked("after") : before.value, after.value);
  show(asked("work"), asked("before"), asked("after"));
});
