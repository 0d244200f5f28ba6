// Public keys, and the files that they sign: a bundle's seal, and the findings and retractions beside it.
// It follows benchseal/signing/, and reads every field: `verify` does, and fails on one that is out of place.
const { trustedKeys, readSeal, readFinding, sha256, utf8 } = (() => {
  const PAYLOAD_TYPE = "application/vnd.in-toto+json";
  const MANIFEST = "manifest-sha256.txt";
  const MAX_NESTING = 100;
  // What precedes the 32 bytes of an Ed25519 key, in PEM and in OpenSSH.
  const PEM_HEAD = atob("MCowBQYDK2VwAyEA");
  const SSH_HEAD = "\0\0\0\x0bssh-ed25519\0\0\0\x20";
  const PEM = /-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----/g;
  const ONLY_PEM = /^-----BEGIN PUBLIC KEY-----\r?\n[A-Za-z0-9+/]{59}=\r?\n-----END PUBLIC KEY-----\s*$/;

  // A shape is a function that says whether a value fits it. `name?` is a field that may be absent.
  const text = (value) => typeof value === "string";
  const hash = (value) => text(value) && /^[0-9a-f]{64}$/.test(value);
  const oneOf = (...allowed) => (value) => allowed.includes(value);
  const orNull = (shape) => (value) => value === null || shape(value);
  const list = (shape, count) => (value) => Array.isArray(value) && value.length === (count ?? value.length) && value.every(shape);
  const having = (fields) => (value) =>
    value?.constructor === Object &&
    Object.entries(fields).every(([field, shape]) => {
      const name = field.replace("?", "");
      return Object.hasOwn(value, name) ? shape(value[name]) : name !== field;
    });
  const exactly = (fields) => (value) =>
    having(fields)(value) && Object.keys(value).every((name) => Object.keys(fields).some((field) => field.replace("?", "") === name));

  const SIGNED_FILE = exactly({
    mediaType: oneOf("application/vnd.dev.sigstore.bundle.v0.3+json"),
    verificationMaterial: exactly({
      publicKey: exactly({ "hint?": text }),
      "tlogEntries?": list(text, 0),
      "timestampVerificationData?": orNull(exactly({ "rfc3161Timestamps?": list(exactly({ signedTimestamp: text })) })),
    }),
    dsseEnvelope: exactly({ payload: text, payloadType: text, signatures: list(exactly({ sig: text, "keyid?": text }), 1) }),
  });
  const STATEMENT = having({
    _type: oneOf("https://in-toto.io/Statement/v1"),
    subject: list(having({ name: text, digest: having({ sha256: hash }) })),
    predicateType: text,
    predicate: having({ publicKey: (value) => text(value) && ONLY_PEM.test(value) }),
  });
  const units = (...verdicts) => list(having({ runner: text, unit: text, detail: text, verdict: oneOf(...verdicts) }));
  const OUTCOMES = new Map([
    ["replay", having({ manifest_sha256: hash, findings: units("agreed", "disagreed", "not-replayed") })],
    ["authorship", having({ manifest_sha256: hash, findings: units("consistent", "contradicted", "inconclusive") })],
    ["retraction", exactly({ manifest_sha256: hash, retracted: Number.isInteger, reason: text, replaced_by: orNull(hash) })],
  ]);

  const bytes = (characters) => Uint8Array.from(characters, (character) => character.charCodeAt(0));
  const utf8 = (data) => new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
  const digest = async (data) => new Uint8Array(await crypto.subtle.digest("SHA-256", data));
  const sha256 = async (data) => Array.from(await digest(data), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const fingerprint = async (key) =>
    `SHA256:${btoa(String.fromCharCode(...(await digest(bytes(SSH_HEAD + key))))).replace("=", "")}`;

  // `atob` would pass over white space.
  function binary(base64) {
    if (/[^\w+/=-]/.test(base64)) throw new Damage("was changed: it holds text that is not base64");
    return atob(base64.replaceAll("-", "+").replaceAll("_", "/").padEnd(4 * Math.ceil(base64.length / 4), "="));
  }

  // `JSON.parse` would drop the first of two fields with one name unread, and take half a surrogate pair.
  function parse(data) {
    const source = utf8(data);
    const open = [];
    for (const [token, string, colon] of source.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")\s*(:?)|[[\]{}]/g)) {
      const value = string && JSON.parse(string);
      if (!string) "[{".includes(token) ? open.push(new Set()) : open.pop();
      if (open.length > MAX_NESTING || value?.isWellFormed() === false || (colon && open.at(-1).has(value))) throw new SyntaxError();
      if (colon) open.at(-1).add(value);
    }
    return JSON.parse(source);
  }

  function keyIn(base64, head) {
    try {
      const whole = binary(base64.replace(/\s/g, ""));
      return whole.startsWith(head) && whole.length === head.length + 32 ? [whole.slice(head.length)] : [];
    } catch {
      return [];
    }
  }

  const pemKeys = (source) => [...source.matchAll(PEM)].flatMap(([, body]) => keyIn(body, PEM_HEAD));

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
    const fingerprints = [...stated, ...(await Promise.all(keys.map(fingerprint)))];
    if (!fingerprints.length) throw new Unreadable("The key's text holds no Ed25519 public key or whole fingerprint.");
    return fingerprints;
  }

  function opened(data) {
    try {
      const file = parse(data);
      if (!SIGNED_FILE(file)) throw new SyntaxError();
      const { payload, payloadType, signatures } = file.dsseEnvelope;
      const signed = binary(payload);
      const statement = parse(bytes(signed));
      if (!STATEMENT(statement) || payloadType !== PAYLOAD_TYPE) throw new SyntaxError();
      return { signed, statement, signature: bytes(binary(signatures[0].sig)) };
    } catch (error) {
      throw error instanceof Damage ? error : new Damage("was changed: it is not a signed statement");
    }
  }

  // The statement carries its signer's key. That says who signed, not whether to believe them.
  async function readStatement(data) {
    const { signed, statement, signature } = opened(data);
    const [key] = pemKeys(statement.predicate.publicKey);
    if (!key) throw new Damage("was changed: its statement names no Ed25519 key");
    const message = bytes(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${signed.length} ${signed}`);
    const fits = await crypto.subtle
      .importKey("raw", bytes(key), "Ed25519", false, ["verify"])
      .then((verifier) => crypto.subtle.verify("Ed25519", verifier, signature, message))
      .catch((error) => {
        if (error.name === "NotSupportedError") throw new Unreadable("This browser lacks Ed25519: use a newer one.");
      });
    if (!fits) throw new Damage("was changed: its signature does not fit its statement");
    const [, kind, version] = statement.predicateType.match(/^urn:benchseal:(\w+):v(\d+)$/) ?? [];
    if (version && version !== "1") throw new Unreadable("This has a newer format than this page reads. Use a newer benchseal.");
    const subjects = new Map(statement.subject.map(({ name, digest }) => [name, digest.sha256]));
    if (subjects.size < statement.subject.length) throw new Damage("names one subject twice");
    return { signer: await fingerprint(key), kind, subjects, predicate: statement.predicate };
  }

  async function readSeal(data) {
    const { signer, kind, subjects, predicate } = await readStatement(data);
    const [manifest, tags] = [subjects.get(MANIFEST), subjects.get(`tag${MANIFEST}`)];
    if (kind !== "seal" || !["run", "files"].includes(predicate.kind) || subjects.size !== 2 || !manifest || !tags) {
      throw new Damage("is signed, but is not a seal");
    }
    return { signer, kind: predicate.kind, manifest, tags };
  }

  // A replay, a check of authorship or a retraction.
  async function readFinding(data) {
    const { signer, kind, subjects, predicate } = await readStatement(data);
    if (kind === "seal") throw new Unreadable("This is a bundle's signature. Give the whole bundle.");
    if (!OUTCOMES.get(kind)?.(predicate.outcome)) throw new Damage("is signed, but is no replay, check of authorship or retraction");
    const manifest = predicate.outcome.manifest_sha256;
    if (subjects.size !== 1 || subjects.get(MANIFEST) !== manifest) throw new Damage("signs another manifest than the one that it names");
    return { signer, kind, manifest, outcome: predicate.outcome };
  }

  return { trustedKeys, readSeal, readFinding, sha256, utf8 };
})();
