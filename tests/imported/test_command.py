"""From another harness's files to a bundle, a comparison and a site, through the real commands."""

import csv
import io
import json
import re
import subprocess
import sys
import zipfile

import pytest

import benchseal as api
from benchseal.errors import CannotProceed, NeedsUpgrade
from benchseal.format.records import sha256
from benchseal_runners.imported.importer import Choices, import_results
from tests.cli import benchseal
from tests.forgery import KEY as SIGNER
from tests.forgery import PUBLIC, edit_json, sign
from tests.imported.files import KEY, aider_folder, inspect_log, swe_bench_run, write, write_eval


def imported(source, run, **choices):
    import_results([source], run, Choices(**choices))
    return run


def quiz(tmp_path, name, values, stated=None, change=None, **options):
    log = inspect_log(values, values.count("C") / len(values) if stated is None else stated, **options)
    if change:
        change(log)
    return imported(write(tmp_path / "logs" / f"{name}.json", log), tmp_path / name)


def table(tmp_path, name, values):
    rows = "".join(f"q{number},{value}\n" for number, value in enumerate(values))
    return imported(write(tmp_path / f"{name}.csv", f"id,f1\n{rows}"), tmp_path / name, task="essays")


def sealed(run, **options):
    api.seal(run, run.with_suffix(".zip"), key=SIGNER, **options)
    return run.with_suffix(".zip")


def as_json(*arguments, expect=0):
    return json.loads(benchseal(*arguments, "--json", expect=expect).stdout)


def text_of(page):
    return " ".join(re.sub(r"<[^>]+>", " ", page.read_text()).split())


def test_the_originals_are_kept_byte_for_byte_and_nothing_of_the_importer(tmp_path):
    log = write_eval(tmp_path / "a.eval", inspect_log("CICC", 0.75))
    found = as_json("import", log, "--out", tmp_path / "run", "--name", "first")
    [number] = found["numbers"]
    assert [number[key] for key in ("stated", "recomputed", "verdict")] == [0.75, 0.75, "equal"]
    assert (tmp_path / "run/imported/originals/a.eval").read_bytes() == log.read_bytes()
    report = api.verify(sealed(tmp_path / "run"), keys=PUBLIC)
    assert (report.runners["imported"].claim, report.runners["imported"].machines) == ("executed", ())
    manifest = json.loads((tmp_path / "run/run.json").read_bytes())
    assert (manifest["created"], manifest["name"]) == (1741064767000, "first")
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["imported", "run.json"]


def test_importing_loads_only_what_a_plain_install_has(tmp_path):
    script = "import sys; from benchseal.cli import invoke; invoke(sys.argv[1:]); print(*sys.modules)"
    command = ["import", write(tmp_path / "a.csv", "id,score\na,1\n"), "--out", tmp_path / "run"]
    done = subprocess.run(
        [sys.executable, "-c", script, *command], capture_output=True, text=True, check=True
    )
    assert "Grading itself was not checked" in done.stdout
    assert not {"psutil", "httpx", "docker", "numpy", "jinja2", "tqdm", "rich"} & set(done.stdout.split())


def test_a_number_that_differs_exits_1_seals_and_is_shown_wherever_the_score_is(tmp_path):
    log = write(tmp_path / "a.json", inspect_log("CICC", 0.9))
    said = benchseal("import", log, "--out", tmp_path / "run", expect=1).stdout
    assert re.search(r"quiz/match/accuracy +0\.9 +0\.75 +differs", said)
    bundle, other = sealed(tmp_path / "run"), quiz(tmp_path, "other", "CCCC", model="other")
    both = "is stated as 0.9, but its samples give 0.75"
    for command in ("verify", "show", "export"), ("compare", "history", "rank"):
        for name in command:
            arguments = (bundle, other) if "compare" in command else (bundle, "--key", PUBLIC)
            shown = " ".join(benchseal(name, *arguments).stdout.split())
            assert both in shown, name
            assert "forged" not in shown
            assert "every number follows" not in shown
    benchseal("site", bundle, "--key", PUBLIC, "-o", tmp_path / "site")
    [suite] = (tmp_path / "site").glob("runs/*/imported")
    for page in (tmp_path / "site/index.html", suite.parent / "index.html", suite / "index.html"):
        assert both in text_of(page)
    assert "states another value" in (suite.parent / "badge-imported.svg").read_text()
    [sample] = suite.glob("quiz-2-*.html")
    assert re.search(r"match .*failed.* user Question 2\? .*assistant Reply 2\. .*incorrect", text_of(sample))


def test_a_score_that_is_edited_and_signed_again_is_caught(tmp_path):
    run = quiz(tmp_path, "run", "CI")
    original = run / "imported/originals/run.json"
    write(original, inspect_log("CC", 0.5))
    assert [one.code for one in api.verify(sign(run, tmp_path / "a.zip"), keys=PUBLIC).problems] == [
        "changed"
    ]
    digest = sha256(original.read_bytes())
    edit_json(run / "imported/plan.json", lambda plan: plan["spec"]["files"].update({"run.json": digest}))
    assert {one.code for one in api.verify(sign(run, tmp_path / "b.zip"), keys=PUBLIC).problems} == {
        "recomputed"
    }


def test_only_files_on_which_no_number_rests_can_be_withheld(tmp_path):
    run = imported(aider_folder(tmp_path / "aider", {"go/bob": [True], "go/say": [False]}), tmp_path / "run")
    with pytest.raises(CannotProceed, match="a score rests on"):
        sealed(run, withhold=["say/.aider.results.json"])
    hidden = ["imported/originals/go/exercises/practice/say/.aider.results.json"]
    assert not api.verify(sign(run, tmp_path / "cut.zip", withhold=hidden), keys=PUBLIC)
    bundle = sealed(run, withhold=["*.md"])
    assert api.verify(bundle, keys=PUBLIC).runners["imported"].claim == "executed"
    assert "withheld by the publisher" in benchseal("show", bundle, "go/bob").stdout


def test_a_run_of_a_newer_shape_asks_for_an_upgrade(tmp_path):
    run = quiz(tmp_path, "run", "CI")
    digest = sha256(
        write(run / "imported/originals/run.json", inspect_log("CI", 0.5) | {"version": 3}).read_bytes()
    )
    edit_json(run / "imported/plan.json", lambda plan: plan["spec"]["files"].update({"run.json": digest}))
    with pytest.raises(NeedsUpgrade, match="log version 3"):
        api.verify(sign(run, tmp_path / "a.zip"), keys=PUBLIC)


@pytest.mark.parametrize("harness", ["inspect_logs", "lm_eval_logs"])
def test_a_planted_key_is_refused_or_redacted_on_the_record(request, tmp_path, harness):
    folder = request.getfixturevalue(harness) / "key"
    refusal = benchseal("import", folder, "--out", tmp_path / "run", expect=2).stderr
    assert re.search(r"field (eval\.metadata\.api_key|config\.model_args)", refusal)
    assert KEY not in refusal
    assert list(tmp_path.iterdir()) == []

    found = as_json("import", folder, "--out", tmp_path / "run", "--redact")
    assert {number["verdict"] for number in found["numbers"]} == {"equal"}
    [(name, redaction)] = found["redacted"].items()
    assert redaction["original_sha256"] == sha256(next(folder.rglob(name)).read_bytes())
    runner = api.verify(sealed(tmp_path / "run"), keys=PUBLIC).runners["imported"]
    assert ([one.code for one in runner.deviations], runner.claim) == (["redacted"], "smoke")
    contents = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    for archive in (tmp_path / "run").rglob("*.eval"):
        with zipfile.ZipFile(archive) as packed:
            contents += map(packed.read, packed.namelist())
    assert not [data for data in contents if KEY.encode() in data or KEY[::-1].encode() in data]


def test_a_file_that_cannot_be_read_exits_2_and_leaves_nothing(tmp_path):
    cut = write(tmp_path / "a.json", json.dumps(inspect_log("CI", 0.5))[:-40])
    assert "cut short" in benchseal("import", cut, "--out", tmp_path / "run", expect=2).stderr
    assert list(tmp_path.iterdir()) == [cut]
    with pytest.raises(CannotProceed, match="never overwritten"):
        imported(cut, tmp_path)


def test_verdicts_are_paired_by_id_and_content_and_gated(tmp_path):
    before = quiz(tmp_path, "before", "C" * 10)
    after = quiz(
        tmp_path, "after", "I" * 8 + "CC", change=lambda log: log["samples"][0].update(input="Other?")
    )
    found = as_json("compare", before, after, "--fail-on-regression", expect=1)["runners"]["imported"]
    assert (found["shared"], len(found["lost"]), found["p_value"]) == (9, 7, 2 / 2**7)
    assert "quiz/1" not in found["lost"]


def test_fractions_get_a_paired_interval_even_if_one_run_has_only_0_and_1(tmp_path):
    before, after = table(tmp_path, "before", [1, 0, 1, 1]), table(tmp_path, "after", [0.5, 0, 0.75, 0.25])
    found = as_json("compare", before, after)["runners"]["imported"]
    assert not found["is_verdict"]
    assert list(found["interval"].values()) == pytest.approx([-0.88857, 0.13857], abs=1e-4)


def test_undated_runs_are_rounds_of_their_own_and_show_no_date(tmp_path):
    runs = [table(tmp_path, name, values) for name, values in (("a", [1, 1]), ("b", [1, 0]))]
    assert as_json("history", *runs)["suites"][0]["passed"] == [2, 1]
    assert benchseal("history", *runs).stdout.count("undated") >= 2


def test_a_group_is_one_score_over_its_tasks(lm_eval_logs, tmp_path):
    run = imported(lm_eval_logs / "all", tmp_path / "run")
    found = as_json("compare", run, run)["runners"]["imported"]
    assert (found["score"], found["shared"]) == ("by_size/acc", 27)
    rows = list(csv.DictReader(io.StringIO(benchseal("export", run).stdout)))
    assert len(rows) == 7 + 20 + 11 + 5 + 5 + 10
    assert (
        sum(row["acc"] == "true" for row in rows if row["task"] in ("small", "large"))
        == found["passed_before"]
    )


def test_every_public_set_seals_verifies_and_renders(data_folder, tmp_path):
    folders = sorted((data_folder / "logs").glob("*/*/"))
    folders += [
        aider_folder(tmp_path / "aider", {"go/bob": [True]}),
        swe_bench_run(tmp_path / "swe", {"a": []}),
    ]
    bundles = [sealed(imported(folder, tmp_path / f"run-{number}")) for number, folder in enumerate(folders)]
    claims = {api.verify(bundle, keys=PUBLIC).runners["imported"].claim for bundle in bundles}
    assert claims == {"none", "smoke", "executed"}
    benchseal("site", *bundles, "--key", PUBLIC, "-o", tmp_path / "site")
    assert len(list((tmp_path / "site").glob("runs/*/imported/index.html"))) == len(folders) >= 23
    assert not [page for page in (tmp_path / "site").rglob("*.html") if "1970" in text_of(page)[:600]]
