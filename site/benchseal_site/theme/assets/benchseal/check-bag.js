// Are these the bytes that a key signed? The checks follow the chain: seal, tag manifest, manifest, files.
// An entry is {name, size, special, read}. Nothing here touches the page or the network.
const { trustedKeys, checkBag } = (() => {
  const MANIFEST = "manifest-sha256.txt";
  const TAG_MANIFEST = "tagmanifest-sha256.txt";
  const WITHHELD = "withheld-sha256.txt";
  const REQUIRED_TAGS = ["bagit.txt", "bag-info.txt", MANIFEST];
  const TAGS = [...REQUIRED_TAGS, WITHHELD, "VERIFY.md", ".gitattributes"];
  const PAYLOAD_TYPE = "application/vnd.in-toto+json";
  const SEAL_TYPE = "urn:benchseal:seal:v1";
  const LITTER = /(^|\/)(\.DS_Store|__MACOSX|Thumbs\.db)(\/|$)/;
  const LEAVES = /^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)/;
  // WebCrypto hashes only what is in memory whole.
  const MOST_FILE_BYTES = 2 ** 30;
  const AT_ONCE_BYTES = 2 ** 22;
  // What precedes the 32 bytes of an Ed25519 key, in PEM and in OpenSSH.
  const PEM_HEAD = atob("MCowBQYDK2VwAyEA");
  const SSH_HEAD = "\0\0\0\x0bssh-ed25519\0\0\0\x20";

  const binary = (base64) => atob(base64.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = (characters) => Uint8Array.from(characters, (character) => character.charCodeAt(0));
  const text = (data) => new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
  const digest = async (data) => new Uint8Array(await crypto.subtle.digest("SHA-256", data));
  const sha256 = async (data) => Array.from(await digest(data), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const fingerprint = async (key) =>
    `SHA256:${btoa(String.fromCharCode(...(await digest(bytes(SSH_HEAD + key))))).replace("=", "")}`;

  function keyIn(base64, head) {
    try {
      const whole = binary(base64);
      return whole.startsWith(head) && whole.length === head.length + 32 ? [whole.slice(head.length)] : [];
    } catch {
      return [];
    }
  }

  const pemKeys = (source) =>
    [...source.matchAll(/-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----/g)].flatMap(([, body]) =>
      keyIn(body, PEM_HEAD),
    );

  // The fingerprints in the forms that `--key` takes.
  async function trustedKeys(source) {
    if (!source.trim()) return [];
    const lines = source.split(/[\r\n]+/).filter((line) => !line.trim().startsWith("#"));
    const keys = pemKeys(lines.join("\n"));
    const stated = [];
    for (const line of lines) {
      // One key a line: what follows it is a comment, even if it looks like another key.
      const openssh = line.match(/(?:^|\s)(?:ssh|ecdsa|sk)-\S+\s+(\S+)/);
      if (openssh) keys.push(...keyIn(openssh[1], SSH_HEAD));
      else stated.push(...(line.match(/(?:^|\s)(SHA256:[A-Za-z0-9+/]{43})=?(?:\s|$)/)?.slice(1) ?? []));
    }
    const found = [...stated, ...(await Promise.all(keys.map(fingerprint)))];
    if (!found.length) throw new Unreadable("The key's text holds no Ed25519 public key or whole fingerprint.");
    return found;
  }

  // The statement carries its signer's key. That says who signed, not whether to believe them.
  async function readSeal(data) {
    const { payload, payloadType, signatures } = JSON.parse(text(data)).dsseEnvelope;
    const signed = binary(payload);
    const statement = JSON.parse(text(bytes(signed)));
    const [key] = pemKeys(statement.predicate.publicKey);
    if (!key || signatures.length !== 1) throw new Damage("is not one signature by an Ed25519 key");
    const verifier = await crypto.subtle.importKey("raw", bytes(key), "Ed25519", false, ["verify"]);
    const message = bytes(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${signed.length} ${signed}`);
    const fits = await crypto.subtle.verify("Ed25519", verifier, bytes(binary(signatures[0].sig)), message);
    if (!fits || payloadType !== PAYLOAD_TYPE) throw new Damage("was changed: its signature does not fit its statement");
    if (statement.predicateType !== SEAL_TYPE && /^urn:benchseal:seal:v\d+$/.test(statement.predicateType)) {
      throw new Unreadable("This bundle has a newer format than this page reads. Use a newer benchseal.");
    }
    const subjects = new Map(statement.subject.map(({ name, digest }) => [name, digest.sha256]));
    const isSeal =
      statement._type === "https://in-toto.io/Statement/v1" &&
      statement.predicateType === SEAL_TYPE &&
      ["run", "files"].includes(statement.predicate.kind) &&
      statement.subject.length === 2 &&
      [MANIFEST, TAG_MANIFEST].every((name) => /^[0-9a-f]{64}$/.test(subjects.get(name)));
    if (!isSeal) throw new Damage("is signed, but is not a seal");
    const [manifest, tags] = [subjects.get(MANIFEST), subjects.get(TAG_MANIFEST)];
    return { signer: await fingerprint(key), kind: statement.predicate.kind, manifest, tags };
  }

  // The bag's folder is the outermost with a bag's files: zipping and unzipping may drop it or wrap it.
  function filesOf(entries, report) {
    const roots = entries
      .filter(({ name }) => !LITTER.test(name))
      .flatMap(({ name }) => name.match(/^(|.*\/)(?:bagit|(?:tag)?manifest-sha256)\.txt$/)?.slice(1) ?? [])
      .sort((one, other) => one.split("/").length - other.split("/").length);
    if (!roots.length) throw new Unreadable("This is no bundle: it holds no bagit.txt and no manifest.");
    const files = new Map();
    for (const entry of entries) {
      const inner = entry.name.slice(roots[0].length);
      if (LEAVES.test(entry.name)) report(entry.name, "is a path that leaves the bundle");
      else if (entry.special) report(entry.name, "is a link or a special file");
      else if (LITTER.test(entry.name) || (/(^|\/)$/.test(entry.name) && !entry.size)) continue;
      else if (!entry.name.startsWith(roots[0])) report(entry.name, "was added, outside the bundle's folder");
      else if (files.has(inner)) report(inner, "is there twice, and tools differ on which they unpack");
      else files.set(inner, entry);
    }
    return files;
  }

  async function read(entry) {
    if (entry.size <= MOST_FILE_BYTES) return entry.read();
    throw new Unreadable(`${entry.name} is over this page's limit of 1 GiB for a file. Use the command line.`);
  }

  // Another key changes the verdict, but no hash.
  const hashOf = (entry) => (entry.hash ??= read(entry).then(sha256));

  async function sealsOf(files, report) {
    const names = [...files.keys()].filter((name) => /^signatures\/[^/]*\.sigstore\.json$/.test(name)).sort();
    if (!names.length) report("signatures/", "holds no signature, so anyone could have made this");
    const seals = new Map();
    for (const name of names) {
      try {
        seals.set(name, await readSeal(await read(files.get(name))));
      } catch (error) {
        if (error instanceof Unreadable || error.name === "NotSupportedError") throw error;
        report(name, error instanceof Damage ? error.message : "was changed: it is not a signature");
      }
      files.delete(name);
    }
    return seals;
  }

  // What is parsed is what was hashed. A listing that is not as signed says nothing about any file.
  async function listing(files, name, expected, belongs) {
    if (!files.has(name)) throw new Damage(`${name} is missing.`);
    const data = await read(files.get(name));
    if ((await sha256(data)) !== expected) throw new Damage(`${name} was changed: it does not have the signed hash.`);
    const hashes = new Map();
    const lines = new TextDecoder("utf-8", { ignoreBOM: true }).decode(data).split(/\r?\n/);
    if (lines.pop()) throw new Damage(`${name} lacks its last line end.`);
    for (const [index, line] of lines.entries()) {
      const [, hash, path] = line.match(/^([0-9a-f]{64}) {2}(.+)$/) ?? [];
      if (!path || hashes.has(path) || !belongs(path)) throw new Damage(`Line ${index + 1} of ${name} is malformed.`);
      hashes.set(path, hash);
    }
    return hashes;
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
          report(name, "was changed inside the zip");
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
    if (trusted.length && !trusted.includes(seal.signer)) report("signatures/", "holds no signature by the key that you gave");

    const inPayload = (path) => path.startsWith("data/") && !LEAVES.test(path);
    const tags = await listing(files, TAG_MANIFEST, seal.tags, (path) => TAGS.includes(path));
    for (const name of REQUIRED_TAGS) if (!tags.has(name)) report(TAG_MANIFEST, `does not list ${name}`);
    const payload = await listing(files, MANIFEST, seal.manifest, inPayload);
    const withheld = tags.has(WITHHELD) ? await listing(files, WITHHELD, tags.get(WITHHELD), inPayload) : new Map();
    for (const name of withheld.keys()) if (payload.has(name)) report(name, "is both sealed and withheld");
    // A withheld file that was put back in its place is checked like any other.
    const restored = [...withheld].filter(([name]) => files.has(name));
    await compare(files, new Map([...tags, ...payload, ...restored]), report, progress);
    const counts = { files: payload.size + restored.length, withheld: withheld.size - restored.length };
    return { problems: problems.sort(), signers, kind: seal.kind, manifest: seal.manifest, ...counts };
  }

  return { trustedKeys, checkBag };
})();
