"""`import --into`: a folder of logs becomes one bundle for each evaluation, once."""

import json
import shutil

import pytest

import benchseal as api
from benchseal.signing.keys import private_pem
from tests.cli import benchseal
from tests.forgery import KEY, PUBLIC, edit_json
from tests.imported.files import (
    aider_folder,
    evalplus_file,
    harbor_job,
    harbor_trial,
    inspect_log,
    swe_bench_run,
    write,
    write_eval,
)


@pytest.fixture
def into(tmp_path):
    key = write(tmp_path / "key", private_pem(KEY))
    key.chmod(0o600)

    def run(*arguments, expect=0):
        done = benchseal(
            "import", *arguments, "--into", tmp_path / "results", "--key", key, "--json", expect=expect
        )
        return json.loads(done.stdout)["evaluations"]

    return run


def statuses(evaluations):
    return [evaluation["status"] for evaluation in evaluations]


def test_each_evaluation_is_sealed_once(tmp_path, into, lm_eval_logs):
    logs = tmp_path / "logs"
    write(logs / "inspect/a.json", inspect_log("CI", 0.5, model="acme/small"))
    write_eval(logs / "inspect/b.eval", inspect_log("CC", 1.0, model="acme/large"))
    for case in ("seed-1", "seed-2"):
        shutil.copytree(next((lm_eval_logs / case).iterdir()), logs / "lm-eval", dirs_exist_ok=True)
    for name in ("one", "two"):
        aider_folder(logs / "aider" / name, {"go/bob": [name == "one"], "rust/bob": [True]})
    write(logs / "aider/one/stats.txt", "- dirname: one\n  test_cases: 2\n  pass_rate_1: 100.0\n")
    swe_bench_run(logs / "swe", {"a": []})
    evalplus_file(logs / "evalplus/a.json", {"Made/0": [("pass", "pass")]})
    write(logs / "tables/gsm8k.csv", "id,correct\n1,true\n")

    added = into(logs)
    assert statuses(added) == ["added"] * 9
    bundles = {path: path.read_bytes() for path in (tmp_path / "results").iterdir()}
    assert {str(path) for path in bundles} == {evaluation["bundle"] for evaluation in added}
    summaries = [api.verify(path, keys=PUBLIC).runners["imported"].summary for path in bundles]
    assert {summary["status"] for summary in summaries} == {"complete"}

    (logs / "inspect/a.json").rename(logs / "inspect/renamed.json")
    write(logs / "inspect/c.json", inspect_log("II", 0.0))
    assert sorted(statuses(into(logs))) == ["added"] + ["present"] * 9
    assert all(path.read_bytes() == data for path, data in bundles.items())


def test_a_bundle_is_known_by_its_content_and_added_again_only_to_say_more(tmp_path, into):
    table = write(tmp_path / "gsm8k.csv", "id,correct\n1,true\n")
    [added] = into(table, "--model", "small")
    shutil.unpack_archive(added["bundle"], tmp_path / "results/2026")
    (tmp_path / added["bundle"]).unlink()
    assert statuses(into(table) + into(table, "--model", "small")) == ["present"] * 2
    assert statuses(into(table, "--model", "large")) == ["added"]


def test_a_log_that_fails_does_not_stop_the_others(tmp_path, into):
    write(tmp_path / "logs/a.json", json.dumps(inspect_log("CI", 0.5))[:-40])
    write(tmp_path / "logs/b.json", inspect_log("CI", 0.5))
    assert statuses(into(tmp_path / "logs", expect=2)) == ["failed", "added"]
    [wrong] = into(write(tmp_path / "c.json", inspect_log("CI", 0.9)), expect=1)
    assert (wrong["status"], wrong["differs"]) == ("added", True)


def test_a_harbor_job_gives_a_run_for_each_agent(tmp_path, into):
    job = harbor_job(tmp_path / "job", {"chess": [1]}, {"metrics": [{"mean": 1.0}]}, n_total_trials=2)
    write(tmp_path / "job/chess__other/result.json", harbor_trial("chess", 0, model="large"))
    other = {"terminus-2__large__terminal-bench": {"metrics": [{"mean": 0.0}]}}
    edit_json(job, lambda fields: fields["stats"]["evals"].update(other))
    summaries = [api.verify(added["bundle"], keys=PUBLIC).runners["imported"].summary for added in into(job)]
    means = {
        summary["model_name"]: (summary["numbers"][0]["recomputed"], summary["claim"])
        for summary in summaries
    }
    assert means == {"acme/large": (0, "executed"), "acme/tiny": (1, "executed")}


def test_it_takes_either_a_run_folder_or_a_collection_with_a_key(tmp_path):
    table = write(tmp_path / "a.csv", "id,correct\n1,true\n")
    benchseal("import", table, expect=2)
    benchseal("import", table, "--into", tmp_path / "results", expect=2)
    assert list(tmp_path.iterdir()) == [table]
