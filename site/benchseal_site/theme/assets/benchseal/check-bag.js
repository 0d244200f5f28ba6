// Are these the bytes that a key signed? The checks follow the chain: seal, tag manifest, manifest, files.
// They are those of benchseal/verifier/checks.py up to the seventh. An entry is {name, size, special, read}.
// Nothing here touches the page or the network.
const { checkBag, bagRoots, LITTER } = (() => {
  const [DECLARATION, INFO, MANIFEST] = ["bagit.txt", "bag-info.txt", "manifest-sha256.txt"];
  const TAG_MANIFEST = "tagmanifest-sha256.txt";
  const WITHHELD = "withheld-sha256.txt";
  const REQUIRED_TAGS = [DECLARATION, INFO, MANIFEST];
  const TAGS = [...REQUIRED_TAGS, WITHHELD, "VERIFY.md", ".gitattributes"];
  const DECLARATION_TEXT = "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n";
  const LITTER = /(^|\/)(\.DS_Store|__MACOSX|Thumbs\.db)(\/|$)/;
  const LEAVES = /^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)/;
  const MISREAD = /[%\\\p{Cc}\u2028\u2029]|[^\S\ufeff]$|^\.{0,2}$/u;
  const [MAX_SIGNERS, MAX_TAG_BYTES] = [100, 2 ** 20];
  // WebCrypto hashes only what is in memory whole.
  const MOST_FILE_BYTES = 2 ** 30;
  const AT_ONCE_BYTES = 2 ** 22;

  // The folders with a bag's files: the outermost first, and of those the one with the most.
  function bagRoots(entries) {
    const marks = new Map();
    for (const { name } of entries) {
      const folder = name.match(/^(|.*\/)(?:bagit|(?:tag)?manifest-sha256)\.txt$/s)?.[1];
      if (folder !== undefined && !LITTER.test(name)) marks.set(folder, (marks.get(folder) ?? 0) + 1);
    }
    const depth = (folder) => folder.split("/").length;
    return [...marks.keys()].sort().sort((one, other) => depth(one) - depth(other) || marks.get(other) - marks.get(one));
  }

  // Zipping and unzipping may drop the bag's folder, or wrap it.
  function filesOf(entries, report) {
    const [root] = bagRoots(entries);
    if (root === undefined) throw new Unreadable("This is no bundle: it holds no bagit.txt and no manifest.");
    const [files, seen] = [new Map(), new Set()];
    for (const entry of entries) {
      if (seen.has(entry.name)) report(entry.name, "is there twice, and tools differ on which they unpack");
      seen.add(entry.name);
      if (LEAVES.test(entry.name)) report(entry.name, "is a path that leaves the bundle");
      else if (entry.special) report(entry.name, "is a link or a special file");
      else if (LITTER.test(entry.name) || (/(^|\/)$/.test(entry.name) && !entry.size)) continue;
      else if (!entry.name.startsWith(root)) report(entry.name, "was added, outside the bundle's folder");
      else files.set(entry.name.slice(root.length), entry);
    }
    return files;
  }

  async function read(entry, limit = Infinity) {
    if (entry.size > limit) throw new Damage(`is larger than the limit of ${limit / 2 ** 20} MiB`);
    if (entry.size <= MOST_FILE_BYTES) return entry.read();
    throw new Unreadable(`${entry.name} is over this page's limit of 1 GiB for a file. Use the command line.`);
  }

  // Another key changes the verdict, but no hash.
  const hashOf = (entry) => (entry.hash ??= read(entry).then(sha256));

  async function sealsOf(files, report) {
    const names = [...files.keys()].filter((name) => /^signatures\/[^/]*\.sigstore\.json$/.test(name)).sort();
    if (names.length > MAX_SIGNERS) throw new Damage(`This holds more than the limit of ${MAX_SIGNERS} signatures.`);
    if (!names.length) report("signatures/", "holds no signature, so anyone could have made this");
    const seals = new Map();
    for (const name of names) {
      try {
        seals.set(name, await readSeal(await read(files.get(name), MAX_TAG_BYTES)));
      } catch (error) {
        if (!(error instanceof Damage)) throw error;
        report(name, error.message);
      }
      files.delete(name);
    }
    return seals;
  }

  // What is parsed is what was hashed. A file that is not as signed says nothing about any other.
  async function signedBytes(files, name, expected, limit) {
    if (!files.has(name)) throw new Damage(`${name} is missing.`);
    const data = await read(files.get(name), limit).catch((error) => {
      throw error instanceof Damage ? new Damage(`${name} ${error.message}.`) : error;
    });
    if ((await sha256(data)) !== expected) throw new Damage(`${name} was changed: it does not have the signed hash.`);
    return data;
  }

  async function listing(files, name, expected, belongs) {
    const data = await signedBytes(files, name, expected, MAX_LISTING_BYTES);
    let lines;
    try {
      lines = utf8(data).split(/\r?\n/);
    } catch {
      throw new Damage(`${name} is not UTF-8 text.`);
    }
    if (lines.pop()) throw new Damage(`${name} lacks its last line end.`);
    if (lines.length > MAX_ENTRIES) throw new Damage(`${name} lists more files than a bundle may.`);
    const hashes = new Map();
    for (const [index, line] of lines.entries()) {
      const [, hash, path] = line.match(/^([0-9a-f]{64}) {2}(.+)$/) ?? [];
      if (!path || hashes.has(path) || !belongs(path)) throw new Damage(`Line ${index + 1} of ${name} is malformed.`);
      hashes.set(path, hash);
    }
    return hashes;
  }

  // As benchseal/bag/names.py: every tool and file system must read the names alike.
  function checkNames(names, report) {
    const folders = new Set();
    for (const name of names) {
      for (let end = name.indexOf("/"); end >= 0; end = name.indexOf("/", end + 1)) folders.add(name.slice(0, end));
    }
    const seen = new Map();
    for (const path of [...folders, ...names]) {
      const part = path.slice(path.lastIndexOf("/") + 1);
      if (MISREAD.test(part) || LITTER.test(part) || part !== part.normalize("NFC")) report(path, "is a name that some tools would misread");
      const folded = path.toLowerCase().toUpperCase();
      if (seen.get(folded) === path) report(path, "is listed twice, or is both a file and a folder");
      else if (seen.has(folded)) report(path, `differs only by case from ${seen.get(folded)}; some systems keep just one`);
      else seen.set(folded, path);
    }
  }

  async function checkDeclarations(files, tags, payload, report) {
    const textOf = async (name) =>
      new TextDecoder("utf-8", { ignoreBOM: true }).decode(await signedBytes(files, name, tags.get(name), MAX_TAG_BYTES));
    if ((await textOf(DECLARATION)) !== DECLARATION_TEXT) report(DECLARATION, "is not the two lines that declare BagIt 1.0 in UTF-8");
    const oxum = `Payload-Oxum: ${[...payload.keys()].reduce((sum, name) => sum + files.get(name).size, 0)}.${payload.size}`;
    if (!(await textOf(INFO)).split(/[\r\n]/).includes(oxum)) report(INFO, `lacks the line "${oxum}"`);
  }

  async function compare(files, signed, report, progress) {
    const pending = [];
    let done = 0;
    for (const [name, hash] of signed) {
      const entry = files.get(name);
      const check = async () => {
        try {
          if (!entry) report(name, "is missing");
          else if ((await hashOf(entry)) !== hash) report(name, "was changed");
        } catch (error) {
          if (!(error instanceof Damage)) throw error;
          report(name, error.message);
        }
      };
      pending.push(check());
      if ((done += 1) % 32 === 0 || entry?.size > AT_ONCE_BYTES) {
        await Promise.all(pending.splice(0));
        progress(done, signed.size);
      }
    }
    await Promise.all(pending);
    for (const name of files.keys()) if (!signed.has(name) && name !== TAG_MANIFEST) report(name, "was added");
  }

  // Throws `Unreadable` if there is no verdict to give, and `Damage` where reading on would mean nothing.
  async function checkBag(entries, trusted, progress) {
    const problems = [];
    const report = (place, message) => problems.push(`${place} ${message}`);
    const files = filesOf(entries, report);
    const seals = await sealsOf(files, report);
    // Anyone can add a signature, so a trusted signer's word decides what the bundle should hold.
    const seal = [...seals.values()].find(({ signer }) => trusted.includes(signer)) ?? [...seals.values()][0];
    if (!seal) return { problems, signers: [] };
    const signers = [];
    for (const [name, other] of seals) {
      if (signers.includes(other.signer)) report(name, `is a second signature of ${other.signer}`);
      else if (["kind", "manifest", "tags"].some((part) => other[part] !== seal[part])) report(name, "seals something else");
      else signers.push(other.signer);
    }

    const inPayload = (path) => path.startsWith("data/") && !LEAVES.test(path);
    const tags = await listing(files, TAG_MANIFEST, seal.tags, (path) => TAGS.includes(path));
    for (const name of REQUIRED_TAGS) if (!tags.has(name)) report(TAG_MANIFEST, `does not list ${name}`);
    const payload = await listing(files, MANIFEST, seal.manifest, inPayload);
    const withheld = tags.has(WITHHELD) ? await listing(files, WITHHELD, tags.get(WITHHELD), inPayload) : new Map();
    checkNames([...payload.keys(), ...withheld.keys()], report);
    // A withheld file that was put back in its place is checked like any other.
    const restored = [...withheld].filter(([name]) => files.has(name));
    await compare(files, new Map([...tags, ...payload, ...restored]), report, progress);
    if (!problems.length) await checkDeclarations(files, tags, payload, report);
    const counts = { files: payload.size + restored.length, withheld: withheld.size - restored.length };
    return { problems: problems.sort(), signers, kind: seal.kind, manifest: seal.manifest, ...counts };
  }

  return { checkBag, bagRoots, LITTER };
})();
