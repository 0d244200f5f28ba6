// Read a zip in place. As in `benchseal verify`, every byte must be accounted for and both headers of an entry
// must agree: otherwise another tool could unpack something that was never checked.
class Damage extends Error {}
class Unreadable extends Error {}
// As in benchseal/format/limits.py.
const [MAX_ENTRIES, MAX_LISTING_BYTES, MAX_EXPANSION, EXPANSION_IGNORED_BELOW] = [10 ** 6, 2 ** 28, 200, 2 ** 28];

const readZip = (() => {
  const WIDE = 0xffffffff;
  const [ZIP64_FIELD, NAME_FIELD] = [0x0001, 0x7075];
  const damaged = (cause) => new Damage(`This is a damaged or ambiguous zip: ${cause}.`);
  const BLOCK = 2 ** 22;
  const blocks = new WeakMap();

  // A read costs about a millisecond however small it is, so the last block that was read is kept.
  async function view(file, start, size) {
    let block = blocks.get(file);
    if (!block || start < block.start || start + size > block.end) {
      const end = start + Math.max(size, BLOCK);
      block = { start, end, data: file.slice(start, end).arrayBuffer() };
      blocks.set(file, block);
    }
    return new DataView(await block.data, start - block.start, size);
  }
  const u16 = (data, at) => data.getUint16(at, true);
  const u32 = (data, at) => data.getUint32(at, true);
  const u64 = (data, at) => Number(data.getBigUint64(at, true));
  const bytes = (data, at, size) => new Uint8Array(data.buffer, data.byteOffset + at, size);
  const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
    for (let bit = 0; bit < 8; bit += 1) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
    return crc;
  });

  function crc32(data) {
    let crc = -1;
    for (let at = 0; at < data.length; at += 1) crc = CRC_TABLE[(crc ^ data[at]) & 0xff] ^ (crc >>> 8);
    return ~crc >>> 0;
  }

  // A character for each byte, so that two texts are equal only if their bytes are.
  const text = (raw) => String.fromCharCode(...raw);

  function decoded(name) {
    try {
      return utf8(Uint8Array.from(name, (character) => character.charCodeAt(0)));
    } catch {
      throw new Unreadable("A name in this zip is not UTF-8. Unpack it, and choose the folder.");
    }
  }

  async function findDirectory(file) {
    const from = Math.max(0, file.size - 22 - 0xffff);
    const tail = await view(file, from, file.size - from);
    let at = tail.byteLength - 4;
    while (at >= 0 && u32(tail, at) !== 0x06054b50) at -= 1;
    if (at < 0 && !"PK".startsWith(await file.slice(0, 2).text())) throw new Unreadable("This is not a zip.");
    if (at < 0 || at + 22 > tail.byteLength) throw new Damage("This zip ends before its directory, as a cut-off download does.");
    if (at + 22 + u16(tail, at + 20) !== tail.byteLength) throw damaged("bytes were added or lost at its end");
    let found = [u16(tail, at + 10), u32(tail, at + 12), u32(tail, at + 16)];
    let end = from + at;
    const locator = end >= 20 && (await view(file, end - 20, 20));
    if (locator && u32(locator, 0) === 0x07064b50) {
      const offset = u64(locator, 8);
      const record = await view(file, offset, 56);
      const wide = [32, 40, 48].map((place) => u64(record, place));
      const agree = found.every((value, index) => [wide[index], 0xffff, WIDE].includes(value));
      if (u32(record, 0) !== 0x06064b50 || offset + 12 + u64(record, 4) !== end - 20 || !agree) {
        throw damaged("its two end records disagree");
      }
      [found, end] = [wide, offset];
    }
    const [count, size, start] = found;
    if (start + size !== end) throw damaged("its directory is not where it says");
    if (count > MAX_ENTRIES || size > MAX_LISTING_BYTES) throw new Damage("This zip has more entries than a bundle may.");
    return { count, size, start };
  }

  // Numbers that do not fit in four bytes lie in an extra field, and another field can hold a second name.
  function withExtras(values, name, data, start, size) {
    const fields = new Map();
    for (let at = start; at + 4 <= start + size; at += 4 + u16(data, at + 2)) {
      const kind = u16(data, at);
      if (fields.has(kind) && [ZIP64_FIELD, NAME_FIELD].includes(kind)) throw damaged("an entry gives its size or its name twice");
      fields.set(kind, bytes(data, at + 4, Math.min(u16(data, at + 2), start + size - at - 4)));
    }
    if (fields.has(NAME_FIELD) && text(fields.get(NAME_FIELD).subarray(5)) !== name) throw damaged(`${name} has a second name`);
    if (!values.includes(WIDE)) return values;
    const wide = new DataView(Uint8Array.from(fields.get(ZIP64_FIELD) ?? []).buffer);
    let next = -8;
    return values.map((value) => (value === WIDE ? u64(wide, (next += 8)) : value));
  }

  function list(data, count) {
    const entries = [];
    let at = 0;
    while (entries.length < count) {
      if (u32(data, at) !== 0x02014b50) throw damaged("its directory is broken");
      const [nameSize, extraSize] = [u16(data, at + 28), u16(data, at + 30)];
      const written = text(bytes(data, at + 46, nameSize));
      const stated = [24, 20, 42].map((place) => u32(data, at + place));
      const [size, packed, offset] = withExtras(stated, written, data, at + 46 + nameSize, extraSize);
      const name = decoded(data.getUint8(at + 5) === 0 ? written.replaceAll("\\", "/") : written);
      const type = u16(data, at + 40) & 0o170000;
      const special = type !== 0 && type !== (name.endsWith("/") ? 0o040000 : 0o100000);
      const [flags, method, crc] = [u16(data, at + 8), u16(data, at + 10), u32(data, at + 16)];
      entries.push({ name, written, special, flags, method, crc, size, packed, offset });
      at += 46 + nameSize + extraSize + u16(data, at + 32);
    }
    if (at !== data.byteLength) throw damaged("its directory holds more entries than it says");
    return entries.sort((one, other) => one.offset - other.offset);
  }

  // Returns where the entry's packed bytes begin.
  async function confirm(file, entry, end) {
    const head = await view(file, entry.offset, 30);
    const [flags, nameSize, extraSize] = [u16(head, 6), u16(head, 26), u16(head, 28)];
    const rest = await view(file, entry.offset + 30, nameSize + extraSize);
    const [size, packed] = withExtras([u32(head, 22), u32(head, 18)], entry.written, rest, nameSize, extraSize);
    const described = Boolean(flags & 8);
    const sums = [entry.crc, entry.packed, entry.size];
    const start = entry.offset + 30 + nameSize + extraSize;
    const gap = end - start - entry.packed;
    if (!(described ? [12, 16, 20, 24] : [0]).includes(gap)) throw damaged(`bytes were added or lost in ${entry.name}`);
    let agree =
      u32(head, 0) === 0x04034b50 &&
      flags === entry.flags &&
      u16(head, 8) === entry.method &&
      text(bytes(rest, 0, nameSize)) === entry.written &&
      [u32(head, 14), packed, size].every((value, index) => value === sums[index] || (described && !value));
    if (described) {
      const after = await view(file, end - gap, gap);
      const [at, read, width] = [gap % 8 ? 0 : 4, ...(gap < 20 ? [u32, 4] : [u64, 8])];
      const stated = [u32(after, at), read(after, at + 4), read(after, at + 4 + width)];
      agree &&= (!at || u32(after, 0) === 0x08074b50) && stated.every((value, index) => value === sums[index]);
    }
    if (!agree) throw damaged(`the two headers of ${entry.name} disagree`);
    if (flags & 1 || ![0, 8].includes(entry.method)) {
      throw new Unreadable(`${entry.name} is encrypted, or packed in an unusual way. Unpack it, and choose the folder.`);
    }
    return start;
  }

  async function unpack(file, entry, start) {
    const whole = entry.packed <= BLOCK && bytes(await view(file, start, entry.packed), 0, entry.packed);
    const packed = whole
      ? new ReadableStream({ start: (stream) => (stream.enqueue(whole), stream.close()) })
      : file.slice(start, start + entry.packed).stream();
    const reader = (entry.method ? packed.pipeThrough(new DecompressionStream("deflate-raw")) : packed).getReader();
    const data = new Uint8Array(entry.size);
    let filled = 0;
    try {
      // `set` throws as soon as there is more than the header announced.
      for (let part; !(part = await reader.read()).done; filled += part.value.length) data.set(part.value, filled);
    } catch {
      filled = -1;
    }
    if (filled !== entry.size) throw new Damage("was changed inside the zip: it cannot be unpacked");
    if (crc32(data) !== entry.crc) throw new Damage("was changed inside the zip: its checksum is not what its header says");
    return data;
  }

  return async (file) => {
    try {
      const { count, size, start } = await findDirectory(file);
      const entries = list(await view(file, start, size), count);
      if ((entries[0]?.offset ?? start) !== 0) throw damaged("bytes lie before its first entry");
      if (entries.reduce((sum, entry) => sum + entry.size, 0) > Math.max(EXPANSION_IGNORED_BELOW, MAX_EXPANSION * file.size)) {
        throw new Damage(`This zip unpacks to more than ${MAX_EXPANSION} times its size, as a zip bomb does.`);
      }
      const starts = [];
      for (const [index, entry] of entries.entries()) starts.push(await confirm(file, entry, entries[index + 1]?.offset ?? start));
      blocks.delete(file);
      return entries.map((entry, index) => ({
        name: entry.name.replace(/^\.\//, ""),
        size: entry.size,
        special: entry.special,
        read: () => unpack(file, entry, starts[index]),
      }));
    } catch (error) {
      throw error instanceof RangeError ? damaged("a header is cut short") : error;
    }
  };
})();
