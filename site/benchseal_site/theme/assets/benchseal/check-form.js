// The checking page's form. Files add up, and their names and texts reach the page only as text nodes.
(() => {
  const MOST_PROBLEMS = 100;
  const MOST_KEY_BYTES = 2 ** 20;
  const MOST_FINDING_BYTES = 2 ** 26;
  const PRIVATE_KEY = /PRIVATE KEY-----|^PuTTY-User-Key-File/;
  const PUBLIC_KEY = /-----BEGIN |(^|\s)(ssh|ecdsa|sk)-\S+\s+AAAA|SHA256:\S/;
  const SIGNED_FILE = /^\s*\{[^]*("dsseEnvelope"|vnd\.dev\.sigstore)/;
  const FIELDS = ["check", "zip", "folder", "key-file", "key", "key-warning", "clear", "verdict"];
  const [form, zip, folder, keyFile, key, keyWarning, clear, output] = FIELDS.map((name) => document.getElementById(`bs-${name}`));
  // From worst to best. Several files together have the worst of their verdicts. None is green: no number is checked.
  const LOOKS = {
    checking: ["plain", "Checking…"],
    failed: ["bad", "Failed."],
    refuted: ["bad", "Intact, but refuted by a key that you gave."],
    retracted: ["bad", "Intact, but retracted by its publisher."],
    "other-key": ["bad", "Intact, but not signed by any key that you gave."],
    unchecked: ["absent", "Not checked."],
    untrusted: ["warn", "Intact, but anyone could have signed it."],
    intact: ["plain", "Intact, and signed by a key that you gave. Its numbers are not checked."],
  };
  const KINDS = { replay: "Replay", authorship: "Check of authorship", retraction: "Retraction" };
  const DISPUTES = ["disagreed", "contradicted"];
  let [bundles, findings, unusedKeys] = [[], [], []];
  let latest = 0;

  const visible = (text) =>
    text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);

  function make(name, className, ...content) {
    const element = Object.assign(document.createElement(name), { className });
    element.append(...content.map((part) => (typeof part === "string" ? visible(part) : part)));
    return element;
  }

  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

  function show(given, verdict, ...content) {
    const [tone, title] = LOOKS[verdict];
    given.verdict = given.notice.dataset.verdict = verdict;
    given.notice.className = `bs-notice bs-${tone}`;
    given.notice.replaceChildren(make("code", "", given.name), " ", make("strong", "", title), " ", make("span", "", ...content));
  }

  function totals() {
    const having = (...verdicts) => bundles.filter(({ verdict }) => verdicts.includes(verdict)).length;
    const intact = bundles.length - having("failed", "unchecked");
    const apart = { "other-key": "Signed by no key that you gave", refuted: "Refuted", retracted: "Retracted" };
    const remarks = Object.entries(apart).flatMap(([verdict, words]) => (having(verdict) ? [` ${words}: ${having(verdict)}.`] : []));
    return make("strong", "", `${intact} of ${bundles.length} bundles are intact.`, ...remarks);
  }

  // A finding that belongs to a bundle is shown with it.
  function sumUp() {
    const shown = [...bundles, ...findings.filter(({ verdict }) => verdict)];
    const worst = Object.keys(LOOKS).find((verdict) => shown.some((given) => given.verdict === verdict));
    const total = bundles.length > 1 && worst !== "checking" ? [make("div", `bs-notice bs-${LOOKS[worst][0]}`, totals())] : [];
    output.dataset.verdict = worst ?? "";
    output.replaceChildren(...unusedKeys, ...total, ...shown.map(({ notice }) => notice));
    clear.hidden = !output.firstChild;
    if (worst !== "checking") output.firstChild?.scrollIntoView({ block: "nearest" });
  }

  const whose = (signer, trusted) => `${signer}${trusted.includes(signer) ? "" : " (not a key that you gave)"}`;

  function findingWords({ kind, signer, outcome }, bag, trusted) {
    if (kind === "retraction") {
      const replacement = outcome.replaced_by ? ` Its replacement has the manifest ${outcome.replaced_by}.` : "";
      const outsider = bag.signers.includes(signer) ? "" : ", who has not signed the bundle";
      return `"${outcome.reason}", by ${whose(signer, trusted)}${outsider}.${replacement}`;
    }
    const counts = new Map();
    for (const { verdict } of outcome.findings) counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
    const tally = [...counts].map(([verdict, count]) => `${count.toLocaleString("en")} ${verdict.replace("-", " ")}`);
    return `${tally.join(", ") || "no task"}, by ${whose(signer, trusted)}`;
  }

  function details(bag, signed, trusted) {
    const pairs = [
      ...signed.map((finding) => [KINDS[finding.kind], findingWords(finding, bag, trusted)]),
      ...bag.signers.map((signer) => ["Signer", whose(signer, trusted)]),
      ["Manifest SHA-256", bag.manifest],
      ["Files", bag.files?.toLocaleString("en")],
      ["Withheld by the publisher", bag.withheld ? bag.withheld.toLocaleString("en") : undefined],
      ["Content", bag.kind === "files" ? "the publisher's own files, not a benchseal run" : undefined],
    ].filter(([, value]) => value !== undefined);
    return make("dl", "bs-facts", ...pairs.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]));
  }

  // As benchseal/verifier/standing.py: only the keys that the reader gave refute or retract.
  function verdictOn(bag, signed, trusted) {
    const { problems, signers } = bag;
    if (problems.length) {
      const listed = make("ul", "", ...problems.slice(0, MOST_PROBLEMS).map((problem) => make("li", "", problem)));
      const cut = problems.length > MOST_PROBLEMS ? `; the first ${MOST_PROBLEMS} are` : "";
      return ["failed", `${counted(problems.length, "problem")}${cut}:`, listed];
    }
    if (!trusted.length) return ["untrusted", "Give the publisher's key."];
    if (!signers.some((signer) => trusted.includes(signer))) return ["other-key"];
    const counting = signed.filter(({ signer }) => trusted.includes(signer));
    const [dispute] = counting.flatMap(({ outcome }) => outcome.findings ?? []).filter(({ verdict }) => DISPUTES.includes(verdict));
    if (dispute) return ["refuted", `${dispute.runner}, ${dispute.unit}: ${dispute.detail}`];
    if (counting.some(({ kind, signer }) => kind === "retraction" && signers.includes(signer))) return ["retracted"];
    return ["intact", "benchseal verify recomputes them from the raw records."];
  }

  // A slow check must not overwrite the verdict on what was chosen after it.
  async function attempt(given, turn, work, subject = "") {
    try {
      if (!crypto.subtle) throw new Unreadable("Browsers check signatures only on HTTPS, on localhost and from disk.");
      await work();
    } catch (error) {
      const isDamage = error instanceof Damage;
      if (turn === latest) show(given, isDamage ? "failed" : "unchecked", isDamage ? subject : "", error.message);
    }
  }

  async function checkBundle(bundle, turn) {
    const trusted = await trustedKeys(key.value);
    bundle.entries ??= bundle.open();
    const bag = await checkBag(await bundle.entries, trusted, (done, total) => {
      if (turn !== latest) throw new Unreadable();
      show(bundle, "checking", `${done.toLocaleString("en")} of ${counted(total, "file")}`);
    });
    if (turn !== latest) return;
    const own = findings.filter(({ signed }) => signed && signed.manifest === bag.manifest);
    for (const finding of own) finding.verdict = undefined;
    const signed = own.map((finding) => finding.signed);
    show(bundle, ...verdictOn(bag, signed, trusted), details(bag, signed, trusted));
  }

  async function checkFinding(finding, turn) {
    if (finding.entry.size > MOST_FINDING_BYTES) throw new Damage("is larger than the limit of 64 MiB");
    finding.signed ??= await readFinding(await finding.entry.read());
    const { kind, manifest } = finding.signed;
    if (turn === latest) show(finding, "unchecked", `${KINDS[kind]} of the bundle with the manifest ${manifest}. Give that too.`);
  }

  async function check() {
    const turn = (latest += 1);
    for (const given of [...bundles, ...findings]) show(given, "checking");
    sumUp();
    for (const finding of findings) await attempt(finding, turn, () => checkFinding(finding, turn), "It ");
    for (const bundle of bundles) if (turn === latest) await attempt(bundle, turn, () => checkBundle(bundle, turn));
    if (turn === latest) sumUp();
  }

  // A private key is never left on the screen, and a file that holds no key spoils none that was given.
  async function takeKey(name, text) {
    if (PRIVATE_KEY.test(text)) {
      keyWarning.hidden = false;
    } else if (!(await trustedKeys(text).catch(() => [])).length) {
      const words = make("strong", "", "Not used: it holds no Ed25519 public key.");
      unusedKeys.push(make("div", "bs-notice bs-warn", make("code", "", name), " ", words));
    } else if (!key.value.includes(text.trim())) {
      key.value = `${key.value.trim()}\n${text.trim()}`.trim();
    }
  }

  // PowerShell's > writes UTF-16.
  async function startOf(file) {
    const data = new Uint8Array(await file.slice(0, MOST_KEY_BYTES).arrayBuffer());
    return new TextDecoder(data[0] === 0xff && data[1] === 0xfe ? "utf-16le" : "utf-8").decode(data);
  }

  // The same file, given again, takes its own place.
  function adding(list, name, entries, content) {
    const identity = JSON.stringify(entries.map(({ name, file }) => [name, file.size, file.lastModified]));
    return [...list.filter((given) => given.identity !== identity), { name, identity, notice: make("div", ""), ...content }];
  }

  const addZip = (entry) => (bundles = adding(bundles, entry.name, [entry], { open: () => readZip(entry.file) }));
  const addFinding = (entry) => (findings = adding(findings, entry.name, [entry], { entry }));

  // Content decides what a file is, not its name: a cut-off download is a bundle, and must fail as one.
  async function takeFile(file, isMeantAsKey) {
    const text = await startOf(file);
    const isZip = text.startsWith("PK");
    const looksLikeKey = file.size <= MOST_KEY_BYTES && !text.includes("\0") && (PUBLIC_KEY.test(text) || PRIVATE_KEY.test(text));
    if (SIGNED_FILE.test(text)) addFinding(entryOf(file.name, file));
    else if (!isZip && (isMeantAsKey || looksLikeKey)) await takeKey(file.name, text);
    else addZip(entryOf(file.name, file));
  }

  // A folder is one bundle, perhaps wrapped once, or else a collection. A key in it earns no trust.
  async function takeFolder(entries) {
    const top = entries[0]?.name.split("/")[0] ?? "an empty folder";
    const roots = bagRoots(entries).filter((root, _, all) => !all.some((outer) => outer !== root && root.startsWith(outer)));
    const isIn = (root) => (entry) => entry.name.startsWith(root);
    const loose = entries.filter((entry) => !LITTER.test(entry.name) && !roots.some((root) => isIn(root)(entry)));
    const zips = loose.filter(({ name }) => /\.zip$/i.test(name));
    for (const root of roots.length || zips.length ? roots : [`${top}/`]) {
      const own = entries.filter(isIn(root));
      bundles = adding(bundles, root.slice(0, -1), own, { open: () => own });
    }
    zips.forEach(addZip);
    for (const entry of loose) {
      if (SIGNED_FILE.test(await entry.file.slice(0, 1000).text())) addFinding(entry);
    }
  }

  async function take(files, folders, isMeantAsKey = false) {
    output.dataset.verdict = "checking";
    [keyWarning.hidden, unusedKeys] = [true, []];
    for (const file of files) await takeFile(file, isMeantAsKey);
    for (const entries of folders) await takeFolder(await entries);
    // Otherwise, choosing the same file again after it has changed would go unnoticed.
    zip.value = folder.value = keyFile.value = "";
    check();
  }

  const entryOf = (name, file) => ({ name, file, size: file.size, read: async () => new Uint8Array(await file.arrayBuffer()) });

  async function walk(entry) {
    if (entry.isFile) return [entryOf(entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends)))];
    const reader = entry.createReader();
    const children = [];
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) children.push(...some);
    return (await Promise.all(children.map(walk))).flat();
  }

  zip.onchange = () => take([...zip.files], []);
  keyFile.onchange = () => take([...keyFile.files], [], true);
  key.oninput = () => {
    const isPrivate = PRIVATE_KEY.test(key.value);
    if (key.value.trim()) keyWarning.hidden = !isPrivate;
    if (isPrivate) key.value = "";
    check();
  };
  folder.onchange = () => take([], [[...folder.files].map((file) => entryOf(file.webkitRelativePath, file))]);
  clear.onclick = () => {
    [bundles, findings, unusedKeys] = [[], [], []];
    check();
  };

  // A drop counts anywhere on the page, since beside the form the browser would open the file.
  document.addEventListener("dragleave", () => form.classList.remove("bs-dragging"));
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    form.classList.add("bs-dragging");
  });
  document.addEventListener("drop", (event) => {
    form.classList.remove("bs-dragging");
    const [files, folders] = [[], []];
    for (const item of [...event.dataTransfer.items].filter(({ kind }) => kind === "file")) {
      const entry = item.webkitGetAsEntry();
      if (entry?.isDirectory) folders.push(walk(entry));
      else files.push(item.getAsFile());
    }
    if (!files.length && !folders.length) return;
    event.preventDefault();
    take(files, folders);
  });
})();
