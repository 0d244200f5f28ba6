"""One set of damaged bundles, on which `verify` and the check page must agree."""

import io
import stat
import warnings
import zipfile
from unittest import mock

from benchseal.bag import layout
from benchseal.sealing.writer import assemble, member
from tests.forgery import KEY


def damaged_bundles(bundle):
    """Give each case's bytes by its file name. The last four are intact."""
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

    def in_signature(old, new):
        assert old in files[signature]
        return packed({signature: files[signature].replace(old, new, 1)})

    def signed(*names, **layout_changes):
        """A publisher's own key can sign what `seal` would refuse."""
        with mock.patch.multiple(layout, INFO=layout.INFO, **layout_changes):
            bag = assemble(dict.fromkeys(names, member(b"x")), {}, "files", KEY)
        return packed(dict.fromkeys(files) | {name: b"".join(file.chunks()) for name, file in bag.items()})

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
        "other-media-type.zip": in_signature(b"v0.3", b"v0.2"),
        "unknown-field.zip": in_signature(b'"keyid"', b'"keyId"'),
        "field-twice.zip": in_signature(b'"mediaType"', b'"mediaType": 1, "mediaType"'),
        "space-in-base64.zip": in_signature(b'"sig": "', b'"sig": "    '),
        "wrong-oxum.zip": signed("a", oxum_line=lambda _: b"Payload-Oxum: 2.1"),
        "other-bagit.zip": signed("a", DECLARATION_TEXT=b"BagIt-Version: 0.97\n"),
        "names-by-case.zip": signed("Straße/a", "STRASSE/b"),
        "file-and-folder.zip": signed("a", "a/b"),
        "percent-in-name.zip": signed("100%"),
        "decomposed-name.zip": signed("e\u0301"),
        "folder-twice.zip": packed(more=[(f"{top}/data/", b"")] * 2),
        "flipped-byte.zip": stored.replace(files[record], files[record].replace(b"1", b"2", 1)),
        "headers-disagree.zip": whole.replace(b"bagit.txt", b"bagit.exe", 1),
        "bytes-before.zip": b"#!/bin/sh\n" + whole,
        "bytes-after.zip": whole + b"more",
        "cut-off.zip.crdownload": whole[: len(whole) // 2],
        "last-byte-lost.zip": whole[:-1],
        "empty.zip.part": b"",
        "error-page.zip": b"<html>404</html>",
        "own-files.zip": signed("résumé 数据.md"),
        "littered.zip": packed({f"{top}/.DS_Store": b"x", "__MACOSX/._x": b"x"}),
        "repacked.zip": stored,
        "good.zip": whole,
    }
