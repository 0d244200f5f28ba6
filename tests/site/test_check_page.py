"""The check page, in Chromium and in Firefox. It passes nothing that `verify` fails."""

import base64
import io
import random
import shutil
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import benchseal
from benchseal.signing.keys import private_pem, public_pem
from benchseal_site.build.builder import build_site
from benchseal_site.build.style import Style
from tests.bundle.conftest import write_files
from tests.findings import replay_file, retraction_file
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC
from tests.runs import shared_run
from tests.site.damaged import damaged_bundles
from tests.site.firefox import firefox_page

DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, data] of Object.entries(files)) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(data), (sign) => sign.charCodeAt(0))], name));
  }
  document.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""
TYPE = """text => {
  Object.assign(document.querySelector("#bs-key"), { value: text }).dispatchEvent(new Event("input"));
}"""
SETTLED = """async (isDue) => {
  const shown = document.querySelector("#bs-verdict");
  const isBusy = () => shown.dataset.verdict === "checking" || (isDue && !shown.dataset.verdict);
  for (let waited = 0; isBusy() && waited < 20000; waited++) await new Promise((end) => setTimeout(end, 10));
  const each = [...shown.querySelectorAll("[data-verdict]")];
  const verdicts = Object.fromEntries(each.map((one) => [one.firstChild.textContent, one.dataset.verdict]));
  return [shown.dataset.verdict, verdicts, shown.innerText];
}"""


class Reader:
    """After each step, `verdict` is that of all files, `verdicts` has each file's, and `said` is the text."""

    def __init__(self, page, address):
        self.page, self.address = page, address
        self.reload()

    def reload(self):
        self.page.goto(f"{self.address}/check.html")
        return self.type("")

    def _settled(self, is_due=False):
        self.verdict, self.verdicts, self.said = self.page.evaluate(SETTLED, is_due)
        return self

    def type(self, key):
        self.page.evaluate(TYPE, key)
        return self._settled()

    def drop(self, files):
        self.page.evaluate(DROP, {name: base64.b64encode(data).decode() for name, data in files.items()})
        return self._settled()

    def choose(self, path):
        self.page.set_input_files("#bs-folder" if path.is_dir() else "#bs-zip", path)
        return self._settled(is_due=True)

    def ask(self, selector, expression):
        return self.page.evaluate(f"() => (element => {expression})(document.querySelector({selector!r}))")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "run.zip"
    benchseal.seal(shared_run("anchors"), path, key=KEY)
    return path


@pytest.fixture(scope="module")
def site(bundle):
    build_site([bundle], [PUBLIC], [], Style(), bundle.with_name("site"))
    return bundle.with_name("site")


@pytest.fixture(scope="module")
def served(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox")
    with firefox_page(program, tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.fixture(params=["Chromium from disk", "Firefox over HTTP"])
def reader(request, site, served):
    if request.param == "Chromium from disk":
        yield Reader(request.getfixturevalue("page"), site.as_uri())
    else:
        page = request.getfixturevalue("firefox")
        page.set_viewport_size({"width": 375, "height": 700})
        yield Reader(page, served)
        assert not page.errors


def due(path, keys=PUBLIC, **findings):
    """The page's word for what `verify` says."""
    try:
        return benchseal.verify(path, keys=keys, **findings).verdict.replace("verified", "intact")
    except benchseal.CannotProceed:
        return "unchecked"


def due_for(cases, folder):
    return {name: due(write_files(folder, {name: data}) / name) for name, data in cases.items()}


def test_only_the_keys_that_are_given_are_trusted_and_no_verdict_is_green(reader, bundle):
    assert reader.choose(bundle).verdict == "untrusted"
    assert reader.type(OTHER_PUBLIC).verdict == "other-key"
    assert "2 of 2 bundles are intact" in reader.drop({"again.zip": bundle.read_bytes()}).said
    assert reader.type(PUBLIC).verdict == "intact"
    assert reader.ask("#bs-verdict", "element.querySelector('.bs-good, .bs-checked')") is None


@pytest.mark.parametrize("name", ["data/anchors/summary.json", "data/added.txt", "manifest-sha256.txt"])
def test_a_change_in_a_folder_is_named(reader, bundle, tmp_path, name):
    shutil.unpack_archive(bundle, tmp_path)
    (bag,) = tmp_path.iterdir()
    assert reader.type(PUBLIC).choose(bag).verdict == "intact"
    with (bag / name).open("a") as file:
        file.write(" ")
    assert reader.reload().choose(tmp_path).verdict == "failed"
    assert name in reader.said


def test_each_dropped_zip_gets_the_verdict_that_verify_gives(reader, bundle, tmp_path):
    cases = damaged_bundles(bundle)
    verdicts = due_for(cases, tmp_path)
    assert [name for name in cases if verdicts[name] == "intact"] == list(cases)[-4:]
    assert reader.type(PUBLIC).drop(cases).verdicts == verdicts
    assert f"4 of {len(cases)} bundles are intact" in reader.said


@pytest.fixture(scope="module")
def flipped(tmp_path_factory):
    """One bit of a small zip is flipped, or one of its signature file, which is then packed properly."""
    folder = tmp_path_factory.mktemp("flipped")
    benchseal.seal(write_files(folder / "own", {"a.txt": b"one two " * 9}), folder / "small.zip", key=KEY)
    whole, draw = (folder / "small.zip").read_bytes(), random.Random(0)

    def flip(data, bit):
        return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]

    cases = {f"zip-{bit}": flip(whole, bit) for bit in draw.sample(range(8 * len(whole)), 500)}
    with zipfile.ZipFile(folder / "small.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
        # Both headers' checksums, since one alone only makes the two disagree.
        for info in archive.infolist():
            crc = info.CRC.to_bytes(4, "little")
            cases[f"crc-{info.header_offset}"] = whole.replace(crc, flip(crc, draw.randrange(32)))
    signature = next(name for name in files if "/signatures/" in name)
    for bit in draw.sample(range(8 * len(files[signature])), 150):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, data in (files | {signature: flip(files[signature], bit)}).items():
                archive.writestr(name, data)
        cases[f"signature-{bit}"] = packed.getvalue()
    return cases, due_for(cases, folder)


def test_no_flipped_bit_passes_that_verify_fails(reader, flipped):
    cases, verdicts = flipped
    shown, pairs = {}, list(cases.items())
    for start in range(0, len(pairs), 50):
        reader.ask("#bs-clear", "element.click()")
        shown |= reader.type(PUBLIC).drop(dict(pairs[start : start + 50])).verdicts
    harmless = [name for name in cases if verdicts[name] == "intact"]
    assert 0 < len(harmless) < len(cases) / 4
    assert [name for name in cases if shown.get(name) not in ("failed", "unchecked")] == harmless


def test_files_add_up_and_a_bad_key_file_spoils_nothing(reader, bundle, tmp_path):
    benchseal.seal(shared_run("anchors"), tmp_path / "theirs.zip", key=OTHER_KEY)
    reader.drop({"ours.zip": bundle.read_bytes(), "ours.pub": public_pem(KEY).encode()})
    reader.drop({"theirs.zip": (tmp_path / "theirs.zip").read_bytes()})
    assert reader.verdicts == {"ours.zip": "intact", "theirs.zip": "other-key"}
    reader.drop({"theirs.pub": public_pem(OTHER_KEY).encode("utf-16")})
    reader.drop({"rsa.pub": b"ssh-rsa AAAAB3NzaC1yc2E me"})
    assert reader.verdicts == {"ours.zip": "intact", "theirs.zip": "intact"}
    assert "rsa.pub" in reader.said
    reader.ask("#bs-clear", "element.click()")
    assert reader.type(PUBLIC).verdicts == {}


@pytest.mark.parametrize("keys", [[PUBLIC], [PUBLIC, OTHER_PUBLIC]], ids=["publisher", "and checker"])
def test_findings_and_retractions_count_as_for_verify(reader, bundle, tmp_path, keys):
    replays = {"agreed": "agreed", "disagreed": "disagreed"}
    given = [
        {"replays": [replay_file(bundle, tmp_path / name, verdict)]} for name, verdict in replays.items()
    ]
    for name, key in (("by the publisher", KEY), ("by another", OTHER_KEY)):
        given.append({"retractions": [retraction_file(bundle, tmp_path / name, key=key)]})
    shown = []
    for findings in given:
        ((path,),) = findings.values()
        # Its file names the signer's key, which must not make that a key to trust.
        reader.reload().type("\n".join(keys)).drop({"finding": path.read_bytes()})
        assert reader.verdicts == {"finding": "unchecked"}
        assert reader.drop({"run": bundle.read_bytes()}).verdicts == {"run": due(bundle, keys, **findings)}
        shown.append(reader.verdict)
    assert shown == ["intact", "refuted" if keys[1:] else "intact", "retracted", "intact"]
    forged = path.read_bytes().replace(b'"sig": "', b'"sig": "AAAA')
    assert reader.drop({"forged": forged}).verdicts == {"run": "intact", "forged": "failed"}


def test_a_collection_is_read_but_its_keys_are_not_trusted(reader, bundle, tmp_path):
    folder = write_files(tmp_path / "results", {"keys/me.pub": public_pem(KEY).encode()})
    shutil.copy(bundle, folder)
    shutil.unpack_archive(bundle, folder / "unpacked")
    retraction_file(bundle, folder / "oops")
    assert list(reader.choose(folder).verdicts.values()) == ["untrusted"] * 2
    assert list(reader.type(PUBLIC).verdicts.values()) == ["retracted"] * 2


def test_another_key_hashes_no_payload_again(reader, bundle):
    reader.page.evaluate("""() => {
      const digest = crypto.subtle.digest.bind(crypto.subtle);
      window.hashed = 0;
      crypto.subtle.digest = (...given) => (window.hashed++, digest(...given));
    }""")
    assert reader.drop({"bundle": bundle.read_bytes()}).verdict == "untrusted"
    first = reader.page.evaluate("() => hashed")
    assert reader.type(PUBLIC).verdict == "intact"
    # The signer's fingerprint, the two manifests and BagIt's two declarations.
    assert reader.page.evaluate("() => hashed") - first == 5 < first / 3


def test_the_keyboard_focus_is_seen_and_a_private_key_is_warned_of(reader):
    reader.page.focus("#bs-zip")
    for field in ("#bs-folder", "#bs-key-file", "#bs-key"):
        reader.page.keyboard.press("Tab")
        assert reader.ask(field, "getComputedStyle(element).outlineStyle") == "solid"
    secret = private_pem(KEY)
    for give in (lambda: reader.drop({"key": secret}), lambda: reader.type(secret.decode())):
        assert reader.type(PUBLIC).ask("#bs-key-warning", "element.hidden")
        assert not give().ask("#bs-key-warning", "element.hidden")
        assert "PRIVATE" not in reader.ask("#bs-key", "element.value")
