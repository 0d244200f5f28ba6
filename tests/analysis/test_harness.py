"""`compare` and `history` on runs of anchors."""

import json
import os
import shutil

import markdown
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from benchseal.analysis.markdown import _escaped
from tests.analysis.conftest import compared, without
from tests.cli import benchseal
from tests.forgery import OTHER_PUBLIC, PUBLIC, edit_json, sign
from tests.host.test_provenance import git


def test_a_lost_anchor_is_traced_to_its_layer_and_diff(harness, tmp_path):
    before, after = harness.round("a b"), harness.round("b c d")
    found = compared(before, after, "--fail-on-regression", expect=1)
    assert (found["changed_layers"], found["warnings"]) == (["prompt"], [])
    assert [change["factor"] for change in found["changes"]] == ["layers.prompt"]
    assert found["layer_files"][0]["diff"].endswith("-a b\n+b c d")
    anchors = found["runners"]["anchors"]
    assert (anchors["gained"], anchors["lost"], anchors["p_value"]) == (["c", "d"], ["a"], 1)
    assert "Lost: a" in benchseal("compare", before, after).stdout
    assert not compared(before, before, "--fail-on-regression")["changes"]
    elsewhere = os.environ | {"BENCHSEAL_CACHE": str(tmp_path / "empty")}
    assert "No diff of prompt" in benchseal("compare", before, after, env=elsewhere).stdout


def test_two_changes_at_once_leave_the_cause_unknown(harness):
    before = harness.round("a")
    (harness.tree / "tools").write_text("a shell\n")
    (harness.tree / "anchors/b/hint").touch()
    found = compared(before, harness.round("a b"), "--fail-on-regression", "--accept", "b")
    assert "(inputs, layers.prompt, layers.tools), so the cause" in found["warnings"][0]


def test_other_task_sets_are_compared_on_what_they_share(harness):
    before, after = harness.round("a b c", "anchors.tasks=a,b"), harness.round("a b c", "anchors.tasks=b,c")
    found = compared(before, after)
    assert not found["changes"]
    assert [found["runners"]["anchors"][key] for key in ("shared", "only_before", "only_after")] == [
        1,
        ["a"],
        ["c"],
    ]
    assert "on the 1 that they share" in benchseal("compare", before, after).stdout
    assert "not a subset" in benchseal("compare", before, after, "--combine", expect=2).stderr
    assert (
        "share no finished task"
        in benchseal("compare", before, harness.round("", "anchors.tasks=d"), expect=2).stderr
    )


def test_an_unfinished_run_does_not_pass_the_gate(harness, tmp_path):
    before = harness.round("a b")
    after = without(shutil.copytree(before, tmp_path / "cut"), "anchors", "a/1")
    assert compared(before, after, "--fail-on-regression", expect=2)["not_judged"][0]["cause"] == "unfinished"
    assert "not finished" in benchseal("compare", before, after, "--combine", expect=2).stderr


def test_only_sound_evidence_is_compared(harness, tmp_path):
    bundle = sign(run := harness.round("a"), tmp_path / "b.zip")
    assert compared(bundle, bundle, "--key", PUBLIC)["before"]["trust"] == "verified"
    found = compared(bundle, run)
    assert (found["before"]["trust"], found["after"]["trust"]) == ("untrusted", "unsealed")
    assert "another signer" in benchseal("compare", bundle, run, "--key", OTHER_PUBLIC, expect=1).stderr
    edit_json(run / "anchors/summary.json", lambda summary: summary.update(passed=4))
    assert "does not verify" in benchseal("compare", bundle, run, expect=1).stderr


def test_a_prompt_cannot_leave_its_fence_in_markdown(harness):
    text = benchseal("compare", harness.round("a"), harness.round("\n```\n<b>x</b>"), "--markdown").stdout
    assert "````diff\n" in text
    page = markdown.markdown(text, extensions=["fenced_code", "tables"])
    assert "<td>layers.prompt</td>" in page
    assert "<b>" not in page


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|~&#!-+=.@1 \na", "https://", "www."])).map("".join))
@example("1.")
def test_any_text_stays_text_in_markdown(text):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(_escaped(text))
    assert [token.type for token in tokens] in ([], ["paragraph_open", "inline", "paragraph_close"])
    shown = "".join(
        child.content for token in tokens for child in token.children or () if child.type == "text"
    )
    assert shown.replace("\u200b", "") == text.replace("\n", "\\n").strip()
    assert "@a" not in shown


def test_history_gives_the_fall_and_each_flip(harness):
    (harness.tree / "prompt").touch()
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(harness.tree, *arguments)
    rounds = [harness.round(prompt, "anchors.tasks=a,b,c") for prompt in ("a", "a b", "b")]
    rounds.append(harness.round("d", "anchors.tasks=d"))
    found = json.loads(benchseal("history", *rounds, "--json").stdout)
    first, second = found["suites"]
    assert (first["passed"], second["passed"]) == ([1, 2, 1, None], [None, None, None, 1])
    assert (first["best_round"], round(first["fall_points"], 1), first["fall_percent"]) == (2, 33.3, 50)
    diffs = [source["repository"]["diff_sha256"] for source in found["rounds"]]
    assert len(set(diffs)) == 4
    assert [(f["task"], f["round"], f["passed"], f["diff_sha256"], f["changed"]) for f in first["flips"]] == [
        ("b", 2, True, diffs[1], ["layers.prompt"]),
        ("a", 3, False, diffs[2], ["layers.prompt"]),
    ]
    assert "33.3 points, or 50.0%, from its best in round 2" in benchseal("history", *rounds).stdout
    assert "Are the rounds in order?" in benchseal("history", *reversed(rounds)).stdout


def test_untracked_files_are_not_passed_off_as_a_diff(harness):
    harness.round("a")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(harness.tree, *arguments)
    (harness.tree / "notes").touch()
    first, second = benchseal("history", harness.round("a"), harness.round("a b")).stdout.splitlines()[1:3]
    assert "with untracked files" in first
    assert "with diff " in second


def test_a_layers_diff_comes_from_git_when_the_cache_lacks_it(harness, tmp_path):
    (harness.tree / "prompt").write_text("a b\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(harness.tree, *arguments)
    before, after = harness.round("a b", "anchors.tasks=a"), harness.round("a c", "anchors.tasks=a")
    elsewhere = {"env": os.environ | {"BENCHSEAL_CACHE": str(tmp_path / "empty")}, "cwd": harness.tree}
    assert "-a b\n    +a c" in benchseal("compare", before, after, **elsewhere).stdout
    git(harness.tree, "commit", "-am", "second")
    (harness.tree / "prompt").write_text("later\n")
    assert "-a b\n    +a c" in benchseal("compare", before, after, **elsewhere).stdout
