// The checking page's form. A bundle's names reach the page only as text nodes.
(() => {
  const MOST_PROBLEMS = 100;
  const MOST_KEY_BYTES = 2 ** 20;
  const [form, zip, folder, keyFile, key, output] = ["check", "zip", "folder", "key-file", "key", "verdict"].map((name) =>
    document.getElementById(`bs-${name}`),
  );
  const LOOKS = {
    checking: ["plain", "Checking…"],
    intact: ["good", "Intact, and signed by the key that you gave."],
    untrusted: ["warn", "Intact, but anyone could have signed it."],
    failed: ["bad", "Failed."],
    unchecked: ["absent", "Not checked."],
  };
  let bundle = null;
  let latest = 0;

  const visible = (text) =>
    text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);

  function make(name, className, ...content) {
    const element = Object.assign(document.createElement(name), { className });
    element.append(...content.map((part) => (typeof part === "string" ? visible(part) : part)));
    return element;
  }

  function show(verdict, ...content) {
    const [tone, title] = LOOKS[verdict];
    output.dataset.verdict = verdict;
    output.replaceChildren(make("div", `bs-notice bs-${tone}`, make("strong", "", title), " ", ...content));
    if (verdict !== "checking") output.scrollIntoView({ block: "nearest" });
  }

  function details(found, trusted) {
    const pairs = [
      ["Checked", bundle.name],
      ...found.signers.map((signer) => ["Signer", `${signer}${trusted.includes(signer) ? "" : " (not a key that you gave)"}`]),
      ["Manifest SHA-256", found.manifest],
      ["Files", found.files?.toLocaleString("en")],
      ["Withheld by the publisher", found.withheld ? found.withheld.toLocaleString("en") : undefined],
      ["Content", found.kind === "files" ? "the publisher's own files, not a benchseal run" : undefined],
    ].filter(([, value]) => value !== undefined);
    return make("dl", "bs-facts", ...pairs.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]));
  }

  function conclude(found, trusted) {
    const { problems } = found;
    if (problems.length) {
      const listed = make("ul", "", ...problems.slice(0, MOST_PROBLEMS).map((problem) => make("li", "", problem)));
      const cut = problems.length > MOST_PROBLEMS ? `; the first ${MOST_PROBLEMS} are` : "";
      show("failed", `${problems.length} problem${problems.length > 1 ? "s" : ""}${cut}:`, listed, details(found, trusted));
    } else if (trusted.length) {
      show("intact", "No number was checked: the command line does that.", details(found, trusted));
    } else {
      show("untrusted", "Give the publisher's key.", details(found, trusted));
    }
  }

  // A slow check must not overwrite the verdict on what was chosen after it.
  async function check() {
    const turn = (latest += 1);
    if (!bundle) return;
    show("checking");
    try {
      if (!crypto.subtle) throw new Unreadable("Browsers check signatures only on HTTPS, on localhost and from disk.");
      const entries = bundle.entries;
      const trusted = await trustedKeys(key.value);
      const found = await checkBag(await entries(), trusted, (done, total) => {
        if (turn !== latest) throw new Unreadable();
        show("checking", `${done.toLocaleString("en")} of ${total.toLocaleString("en")} files`);
      });
      if (turn === latest) conclude(found, trusted);
    } catch (error) {
      const cause = error.name === "NotSupportedError" ? "This browser lacks Ed25519: use a newer one." : error.message;
      if (turn === latest) show(error instanceof Damage ? "failed" : "unchecked", cause);
    }
  }

  function choose(name, entries) {
    bundle = { name, entries };
    // Otherwise, choosing the same file again after it has changed would go unnoticed.
    zip.value = folder.value = "";
    check();
  }

  async function chooseKey(file) {
    key.value = await file.slice(0, MOST_KEY_BYTES).text();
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

  zip.onchange = ({ target: { files: [file] } }) => file && choose(file.name, () => readZip(file));
  keyFile.onchange = ({ target: { files: [file] } }) => file && chooseKey(file);
  key.oninput = check;
  folder.onchange = () => {
    const entries = [...folder.files].map((file) => entryOf(file.webkitRelativePath, file));
    choose(entries[0]?.name.split("/")[0] ?? "an empty folder", () => entries);
  };

  // A drop counts anywhere on the page, since beside the form the browser would open the file.
  document.addEventListener("dragleave", () => form.classList.remove("bs-dragging"));
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    form.classList.add("bs-dragging");
  });
  document.addEventListener("drop", (event) => {
    form.classList.remove("bs-dragging");
    for (const item of [...event.dataTransfer.items].filter(({ kind }) => kind === "file")) {
      event.preventDefault();
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      if (entry?.isDirectory) choose(entry.name, () => walk(entry));
      else if (/\.zip$/i.test(file.name) || file.size > MOST_KEY_BYTES) choose(file.name, () => readZip(file));
      else chooseKey(file);
    }
  });
})();
