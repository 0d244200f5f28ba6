"""The site shows the verifier's standing, and the command on a run's page reaches the same verdict."""

import html
import json
import re
import shlex
from pathlib import Path

import pytest

from benchseal.cli import invoke
from benchseal.verifier.checks import open_evidence
from tests.findings import authorship_file, replay_file, retraction_file
from tests.forgery import OTHER_PUBLIC, PUBLIC, sign
from tests.runs import shared_run
from tests.timestamp_authority import Authority

FROZEN = Path(__file__).parents[1] / "frozen/v1"


def build(bundle, site, *options):
    return invoke(["site", *map(str, (bundle, "-o", site, *options))])


def test_a_finding_and_a_timestamp_are_shown_and_must_be_about_a_run(tmp_path, capsys):
    bundle, site, authority = FROZEN / "bundle.zip", tmp_path / "site", Authority(tmp_path / "authority")
    with open_evidence(bundle) as found:
        (tmp_path / "stamp.tsr").write_bytes(authority.stamp(found.stamped_bytes()))
    (tmp_path / "other.tsr").write_bytes(authority.stamp(b"other"))
    check = authorship_file(bundle, tmp_path / "check.json", "contradicted")
    stamp = ("--authority-cert", authority.root, "--timestamp")

    assert (
        build(bundle, site, "--retraction", retraction_file(FROZEN / "course.zip", tmp_path / "r.json")) == 1
    )
    assert build(bundle, site, *stamp, tmp_path / "other.tsr") == 1
    said = capsys.readouterr().err
    assert "about another bundle" in said and "other.tsr is the timestamp of something other" in said
    assert build(bundle, site, "--authorship", check, *stamp, tmp_path / "stamp.tsr") == 0
    (run,) = site.glob("runs/*")
    for text in ("contradicted", "their-weights", "It existed by", "Timestamps for the tests"):
        assert text in (run / "index.html").read_text()


@pytest.mark.parametrize(
    ("level", "keys"),
    [("checked", 2), ("refuted", 2), ("retracted", 1), ("declared", 1)],
)
def test_the_page_the_badge_and_the_pages_command_agree(level, keys, tmp_path, capsys, monkeypatch):
    bundle = sign(shared_run("polyglot"), tmp_path / "bundle.zip")
    authorship = "consistent" if level in ("checked", "retracted") else "contradicted"
    options = ["--replay", replay_file(bundle, tmp_path / "replay.json")]
    options += ["--authorship", authorship_file(bundle, tmp_path / "authorship.json", authorship)]
    if level == "retracted":
        options += ["--retraction", retraction_file(bundle, tmp_path / "retraction.json")]
    options += [f"--key={key}" for key in (PUBLIC, OTHER_PUBLIC)[:keys]]
    assert build(bundle, tmp_path / "site", *options) == 0
    (run,) = tmp_path.glob("site/runs/*")
    page, badge = (run / "index.html").read_text(), (run / "badge-polyglot.svg").read_text()
    counts = level in ("checked", "declared")
    assert level in badge and ("#c21f12" not in badge, "#00694d" in badge) == (counts, level == "checked")
    assert (f"This run is {level}" not in page, "bs-checked" in page) == (counts, level == "checked")
    assert ("disputed by an unknown key" in page) == (level == "declared")

    command = html.unescape(re.search(r"benchseal (verify bundle-[^<\n]*)", page)[1])
    monkeypatch.chdir(run)
    capsys.readouterr()
    assert invoke([*shlex.split(command), "--json"]) == (0 if counts else 1)
    assert json.loads(capsys.readouterr().out)["runners"]["polyglot"]["standing"]["level"] == level
