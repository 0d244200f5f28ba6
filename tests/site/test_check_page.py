import base64
import re
import zipfile

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import benchseal
from tests.forgery import KEY, OTHER_PUBLIC, PUBLIC
from tests.site.damaged import damaged_bundles
from tests.site.reading import expect

DONE = re.compile("intact|untrusted|failed|unchecked")
DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, data] of Object.entries(files)) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(data), (sign) => sign.charCodeAt(0))], name));
  }
  document.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


def drop(page, files):
    page.evaluate(DROP, {name: base64.b64encode(data).decode() for name, data in files.items()})


def verdict(page, site, bundle, key=PUBLIC):
    page.goto(f"{site.as_uri()}/check.html")
    page.fill("#bs-key", key)
    page.set_input_files("#bs-folder" if bundle.is_dir() else "#bs-zip", bundle)
    shown = page.locator("#bs-verdict")
    expect(shown).to_have_attribute("data-verdict", re.compile("intact|untrusted|failed|unchecked"))
    return shown.get_attribute("data-verdict"), shown.inner_text()


@pytest.mark.parametrize(("key", "due"), [(PUBLIC, "intact"), ("", "untrusted"), (OTHER_PUBLIC, "failed")])
def test_the_checking_page_trusts_only_the_key_that_it_is_given(page, site, bundles, key, due):
    assert verdict(page, site, bundles["mnist"], key)[0] == due


@pytest.mark.parametrize("name", ["data/ipo/summary.json", "data/added.txt", "manifest-sha256.txt"])
def test_the_checking_page_names_a_change(page, site, bundles, tmp_path, name):
    with zipfile.ZipFile(bundles["ipo"]) as archive:
        archive.extractall(tmp_path)
    (bag,) = tmp_path.iterdir()
    assert verdict(page, site, bag)[0] == "intact"
    with (bag / name).open("a") as file:
        file.write(" ")
    with zipfile.ZipFile(tmp_path / "changed.zip", "w") as archive:
        for path in bag.rglob("*"):
            archive.write(path, path.relative_to(tmp_path))
    for changed in (bag, tmp_path / "changed.zip"):
        found, said = verdict(page, site, changed)
        assert found == "failed"
        assert name.removeprefix("data/") in said


def test_each_dropped_zip_gets_the_verdict_that_verify_gives(page, root, bundles, tmp_path):
    cases = damaged_bundles(bundles["anchors"])
    due = {}
    for name, data in cases.items():
        (tmp_path / name).write_bytes(data)
        try:
            due[name] = "intact" if benchseal.verify(tmp_path / name, keys=PUBLIC) else "failed"
        except benchseal.CannotProceed:
            due[name] = "unchecked"
    assert [name for name in due if due[name] == "intact"] == ["littered.zip", "repacked.zip", "good.zip"]
    page.goto(f"{root}/check.html")
    page.fill("#bs-key", PUBLIC)
    drop(page, cases)
    expect(page.locator("#bs-verdict")).to_have_attribute("data-verdict", "failed")
    found = page.locator("#bs-verdict [data-verdict]").evaluate_all(
        "all => all.map((one) => [one.firstChild.textContent, one.dataset.verdict])"
    )
    assert dict(found) == due
    expect(page.locator("#bs-verdict")).to_contain_text(f"3 of {len(cases)} bundles are intact")
    expect(page.locator("#bs-key")).to_have_value(PUBLIC)


def test_a_key_is_known_by_its_content_and_another_key_hashes_no_file_again(page, root, bundles):
    page.goto(f"{root}/check.html")
    page.evaluate("""() => {
      const digest = crypto.subtle.digest.bind(crypto.subtle);
      window.hashed = 0;
      crypto.subtle.digest = (...given) => (window.hashed++, digest(...given));
    }""")
    drop(page, {"bundle": bundles["mnist"].read_bytes()})
    expect(page.locator("#bs-verdict")).to_have_attribute("data-verdict", "untrusted")
    first = page.evaluate("hashed")
    drop(page, {"key.zip": PUBLIC.encode("utf-16")})
    expect(page.locator("#bs-verdict")).to_have_attribute("data-verdict", "intact")
    # The signer's fingerprint and the two manifests.
    assert page.evaluate("hashed") - first == 3 < first / 3


def test_the_keyboard_focus_is_seen_and_a_private_key_is_warned_of(page, root):
    secret = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    page.goto(f"{root}/check.html")
    page.focus("#bs-zip")
    for field in ("#bs-folder", "#bs-key-file", "#bs-key"):
        page.keyboard.press("Tab")
        expect(page.locator(field)).to_have_css("outline-style", "solid")
    for give in (lambda: drop(page, {"key": secret}), lambda: page.fill("#bs-key", secret.decode())):
        page.fill("#bs-key", PUBLIC)
        expect(page.get_by_text("That is a private key")).to_be_hidden()
        give()
        expect(page.get_by_text("That is a private key")).to_be_visible()
        assert "PRIVATE" not in page.input_value("#bs-key")
