"""One set of damaged bundles, on which `verify` and the check page must agree."""

import io
import stat
import warnings
import zipfile


def damaged_bundles(bundle):
    """Give each case's bytes by its file name. The last three are intact."""
    whole = bundle.read_bytes()
    with zipfile.ZipFile(bundle) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    top = next(iter(files)).partition("/")[0]
    record = next(name for name in files if name.endswith("record.json"))
    signature = next(name for name in files if "/signatures/" in name)
    link = zipfile.ZipInfo(f"{top}/data/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16

    def packed(changes=None, more=(), method=zipfile.ZIP_DEFLATED):
        output = io.BytesIO()
        with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(output, "w", method) as archive:
            for name, data in (*(files | (changes or {})).items(), *more):
                if data is not None:
                    archive.writestr(name, data)
        return output.getvalue()

    def changed(name):
        return packed({f"{top}/{name}": files[f"{top}/{name}"] + b"\n"})

    stored = packed(method=zipfile.ZIP_STORED)
    return {
        "changed-record.zip": packed({record: files[record] + b" "}),
        "missing-record.zip": packed({record: None}),
        "added-file.zip": packed({f"{top}/data/more.txt": b"x"}),
        "added-tag-file.zip": packed({f"{top}/README": b"x"}),
        "file-beside-it.zip": packed({"run-me.sh": b"x"}),
        "path-that-leaves.zip": packed({f"{top}/../x": b"x"}),
        "name-twice.zip": packed(more=[(record, files[record])]),
        "link.zip": packed(more=[(link, b"x")]),
        "changed-manifest.zip": changed("manifest-sha256.txt"),
        "changed-tag-manifest.zip": changed("tagmanifest-sha256.txt"),
        "changed-instructions.zip": changed("VERIFY.md"),
        "no-signature.zip": packed({signature: None}),
        "cut-signature.zip": packed({signature: files[signature][:-20]}),
        "signature-twice.zip": packed({f"{top}/signatures/copy.sigstore.json": files[signature]}),
        "flipped-byte.zip": stored.replace(files[record], files[record].replace(b"1", b"2", 1)),
        "headers-disagree.zip": whole.replace(b"bagit.txt", b"bagit.exe", 1),
        "bytes-before.zip": b"#!/bin/sh\n" + whole,
        "bytes-after.zip": whole + b"more",
        "cut-off.zip.crdownload": whole[: len(whole) // 2],
        "last-byte-lost.zip": whole[:-1],
        "empty.zip.part": b"",
        "error-page.zip": b"<html>404</html>",
        "littered.zip": packed({f"{top}/.DS_Store": b"x", "__MACOSX/._x": b"x"}),
        "repacked.zip": stored,
        "good.zip": whole,
    }
