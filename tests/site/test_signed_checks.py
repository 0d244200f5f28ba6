from pathlib import Path

from msgspec import structs

from benchseal.cli import invoke
from benchseal.format.authorship import AuthorshipOutcome, UnitAuthorship
from benchseal.signing.statements import read_replay, sign_authorship
from benchseal.verifier.checks import open_evidence
from tests.forgery import OTHER_KEY
from tests.timestamp_authority import Authority

FROZEN = Path(__file__).parents[1] / "frozen/v1"


def test_authorship_and_a_timestamp_are_shown_and_must_be_about_a_run(tmp_path, capsys):
    replayed = read_replay(FROZEN / "replay.json").outcome
    finding = UnitAuthorship("polyglot", "python/bus-fare", True, "contradicted", "", 1, 9, 20.0)
    outcome = AuthorshipOutcome(
        *("contradicted", replayed.replayed, replayed.machine, "1", "their-weights", {}, "cpu", "float32"),
        *(None, None, replayed.manifest_sha256, (finding,)),
    )
    authority = Authority(tmp_path / "authority")
    with open_evidence(FROZEN / "bundle.zip", []) as found:
        stamped = found.stamped_bytes()

    def build(outcome, stamped):
        (tmp_path / "check.json").write_bytes(sign_authorship(outcome, OTHER_KEY))
        (tmp_path / "stamp.tsr").write_bytes(authority.stamp(stamped))
        checks = ("--authorship", tmp_path / "check.json", "--timestamp", tmp_path / "stamp.tsr")
        words = (FROZEN / "bundle.zip", *checks, "--authority-cert", authority.root, "-o", tmp_path / "site")
        return invoke(["site", *map(str, words)])

    assert build(structs.replace(outcome, manifest_sha256="0" * 64), stamped) == 1
    assert build(outcome, b"other") == 1
    said = capsys.readouterr().err
    assert "about another bundle" in said and "stamp.tsr is the timestamp of something other" in said
    assert build(outcome, stamped) == 0
    (run,) = tmp_path.glob("site/runs/*")
    for page in (tmp_path / "site/index.html", run / "polyglot/index.html", run / "badge-polyglot.svg"):
        assert "authorship contradicted" in page.read_text()
    for text in ("1 contradicted", "their-weights", "It existed by", "Timestamps for the tests"):
        assert text in (run / "index.html").read_text()
