import re

from benchseal import verify
from benchseal.cli import invoke
from benchseal.signing.keys import private_pem
from tests.forgery import OTHER_KEY, OTHER_PUBLIC, PUBLIC, sign
from tests.reproduce.commands import reproduce
from tests.runs import shared_run


def test_the_originals_page_shows_who_reproduced_it_and_every_page_gives_the_command(tmp_path):
    original, out = sign(shared_run("ipo"), tmp_path / "original.zip"), tmp_path / "out"
    (tmp_path / "key").write_bytes(private_pem(OTHER_KEY, None))
    reproduce(original, out, options=("--sign", tmp_path / "key", "--name", "<b>mine"))
    keys = ["--key", PUBLIC, "--key", OTHER_PUBLIC]
    assert invoke(["site", str(original), *keys, "-o", str(out / "site")]) == 0

    theirs, ours = (verify(bundle).manifest_sha256[:12] for bundle in (original, out / "bundle.zip"))
    sections = {}
    for name in (theirs, ours):
        page = (out / f"site/runs/{name}/index.html").read_text()
        sections[name] = re.search('<h2 id="reproductions".*?<h2', page, re.DOTALL)[0]
        assert f"benchseal reproduce bundle-{name}.zip" in sections[name]
    for part in ("identical", OTHER_PUBLIC, f"runs/{ours}/", "&lt;b&gt;mine", "cores"):
        assert part in sections[theirs]
    assert f"runs/{theirs}/" in sections[ours] and "identical" not in sections[ours]
