// The checking page's form. A bundle's names reach the page only as text nodes.
(() => {
  const MOST_PROBLEMS = 100;
  const MOST_KEY_BYTES = 2 ** 20;
  const PRIVATE_KEY = /PRIVATE KEY-----|^PuTTY-User-Key-File/;
  const PUBLIC_KEY = /-----BEGIN |(^|\s)(ssh|ecdsa|sk)-\S+\s+AAAA|SHA256:\S/;
  const FIELDS = ["check", "zip", "folder", "key-file", "key", "key-warning", "verdict"];
  const [form, zip, folder, keyFile, key, keyWarning, output] = FIELDS.map((name) => document.getElementById(`bs-${name}`));
  // From worst to best. Several bundles together have the worst of their verdicts.
  const LOOKS = {
    checking: ["plain", "Checking…"],
    failed: ["bad", "Failed."],
    unchecked: ["absent", "Not checked."],
    untrusted: ["warn", "Intact, but anyone could have signed it."],
    intact: ["good", "Intact, and signed by the key that you gave."],
  };
  let bundles = [];
  let latest = 0;

  const visible = (text) =>
    text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);

  function make(name, className, ...content) {
    const element = Object.assign(document.createElement(name), { className });
    element.append(...content.map((part) => (typeof part === "string" ? visible(part) : part)));
    return element;
  }

  function show(bundle, verdict, ...content) {
    const [tone, title] = LOOKS[verdict];
    bundle.notice.className = `bs-notice bs-${tone}`;
    bundle.notice.dataset.verdict = verdict;
    bundle.notice.replaceChildren(make("code", "", bundle.name), " ", make("strong", "", title), " ", make("span", "", ...content));
  }

  function sumUp() {
    const verdicts = bundles.map(({ notice }) => notice.dataset.verdict);
    const worst = Object.keys(LOOKS).find((verdict) => verdicts.includes(verdict));
    const intact = verdicts.filter((verdict) => ["intact", "untrusted"].includes(verdict)).length;
    const total = make("div", `bs-notice bs-${LOOKS[worst][0]}`, make("strong", "", `${intact} of ${verdicts.length} bundles are intact.`));
    output.dataset.verdict = worst;
    output.replaceChildren(...(verdicts.length > 1 && worst !== "checking" ? [total] : []), ...bundles.map(({ notice }) => notice));
    if (worst !== "checking") output.firstChild.scrollIntoView({ block: "nearest" });
  }

  function details(found, trusted) {
    const pairs = [
      ...found.signers.map((signer) => ["Signer", `${signer}${trusted.includes(signer) ? "" : " (not a key that you gave)"}`]),
      ["Manifest SHA-256", found.manifest],
      ["Files", found.files?.toLocaleString("en")],
      ["Withheld by the publisher", found.withheld ? found.withheld.toLocaleString("en") : undefined],
      ["Content", found.kind === "files" ? "the publisher's own files, not a benchseal run" : undefined],
    ].filter(([, value]) => value !== undefined);
    return make("dl", "bs-facts", ...pairs.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]));
  }

  function conclude(bundle, found, trusted) {
    const { problems } = found;
    if (problems.length) {
      const listed = make("ul", "", ...problems.slice(0, MOST_PROBLEMS).map((problem) => make("li", "", problem)));
      const cut = problems.length > MOST_PROBLEMS ? `; the first ${MOST_PROBLEMS} are` : "";
      show(bundle, "failed", `${problems.length} problem${problems.length > 1 ? "s" : ""}${cut}:`, listed, details(found, trusted));
    } else if (trusted.length) {
      show(bundle, "intact", "No number was checked: the command line does that.", details(found, trusted));
    } else {
      show(bundle, "untrusted", "Give the publisher's key.", details(found, trusted));
    }
  }

  // A slow check must not overwrite the verdict on what was chosen after it.
  async function checkOne(bundle, turn) {
    try {
      if (!crypto.subtle) throw new Unreadable("Browsers check signatures only on HTTPS, on localhost and from disk.");
      const trusted = await trustedKeys(key.value);
      bundle.entries ??= bundle.open();
      const found = await checkBag(await bundle.entries, trusted, (done, total) => {
        if (turn !== latest) throw new Unreadable();
        show(bundle, "checking", `${done.toLocaleString("en")} of ${total.toLocaleString("en")} files`);
      });
      if (turn === latest) conclude(bundle, found, trusted);
    } catch (error) {
      const cause = error.name === "NotSupportedError" ? "This browser lacks Ed25519: use a newer one." : error.message;
      if (turn === latest) show(bundle, error instanceof Damage ? "failed" : "unchecked", cause);
    }
  }

  async function check() {
    const turn = (latest += 1);
    if (!bundles.length) return;
    for (const bundle of bundles) show(bundle, "checking");
    sumUp();
    for (const bundle of bundles) if (turn === latest) await checkOne(bundle, turn);
    if (turn === latest) sumUp();
  }

  // A private key is never left on the screen.
  function takeKeys(texts) {
    const usable = texts.filter((text) => !PRIVATE_KEY.test(text));
    keyWarning.hidden = usable.length === texts.length;
    if (usable.length) key.value = usable.join("\n");
  }

  // PowerShell's > writes UTF-16.
  async function textOf(file) {
    const data = new Uint8Array(await file.slice(0, MOST_KEY_BYTES).arrayBuffer());
    return new TextDecoder(data[0] === 0xff && data[1] === 0xfe ? "utf-16le" : "utf-8").decode(data);
  }

  // Content decides what a file is, not its name: a cut-off download is a bundle, and must fail as one.
  async function take(files, folders = []) {
    const [keys, chosen] = [[], [...folders]];
    for (const file of files) {
      const text = file.size <= MOST_KEY_BYTES ? await textOf(file) : "";
      const isText = !text.startsWith("PK") && !text.includes("\0");
      if (isText && (PUBLIC_KEY.test(text) || PRIVATE_KEY.test(text))) keys.push(text);
      else chosen.push({ name: file.name, open: () => readZip(file) });
    }
    if (keys.length) takeKeys(keys);
    if (chosen.length) bundles = chosen.map((bundle) => ({ ...bundle, notice: make("div", "") }));
    // Otherwise, choosing the same file again after it has changed would go unnoticed.
    zip.value = folder.value = keyFile.value = "";
    check();
  }

  const entryOf = (name, file) => ({ name, size: file.size, read: async () => new Uint8Array(await file.arrayBuffer()) });

  async function walk(entry) {
    if (entry.isFile) return [entryOf(entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends)))];
    const reader = entry.createReader();
    const children = [];
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) children.push(...some);
    return (await Promise.all(children.map(walk))).flat();
  }

  zip.onchange = () => take([...zip.files]);
  keyFile.onchange = () => take([...keyFile.files]);
  key.oninput = () => {
    const isPrivate = PRIVATE_KEY.test(key.value);
    if (key.value.trim()) keyWarning.hidden = !isPrivate;
    if (isPrivate) key.value = "";
    check();
  };
  folder.onchange = () => {
    const entries = [...folder.files].map((file) => entryOf(file.webkitRelativePath, file));
    take([], [{ name: entries[0]?.name.split("/")[0] ?? "an empty folder", open: () => entries }]);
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
      if (entry?.isDirectory) folders.push({ name: entry.name, open: () => walk(entry) });
      else files.push(item.getAsFile());
    }
    if (!files.length && !folders.length) return;
    event.preventDefault();
    take(files, folders);
  });
})();
