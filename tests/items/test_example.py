"""The example runner, from its own wheel, through every command. Only `run` has it installed."""

import json
import subprocess

from benchseal import verify
from tests.cli import BENCHSEAL, benchseal
from tests.forgery import PUBLIC, sign
from tests.items.small_run import answer, arguments, with_example
from tests.model_double import HANG, ModelDouble, reply
from tests.runs import shared_run
from tests.waiting import until


def test_it_is_killed_resumed_sealed_compared_and_rendered(tmp_path):
    run = tmp_path / "run"
    with ModelDouble(answer) as double:
        double.queue("I would rather not.", HANG)
        command = arguments(run, double, "model.test_double=false")
        with subprocess.Popen([*BENCHSEAL, *command], env=with_example()) as process:
            until(lambda: len(double.requests) == 2)
            process.kill()
        assert verify(run).runners["katas"].status == "incomplete"
        refused = benchseal(*command, "--resume", "--set", "katas.max_tokens=9", env=with_example(), expect=2)
        assert "katas.max_tokens changed from 128 to 9" in refused.stderr
        benchseal(*command, "--resume", env=with_example())
        assert len(double.requests) == 7

    benchseal("keygen", key := tmp_path / "key")
    benchseal("seal", run, "--key", key, "-o", bundle := tmp_path / "b.zip")
    said = benchseal("verify", bundle, "--key", f"{key}.pub", "--require", "katas=executed").stdout
    assert "6 items: passed 3/6" in said
    benchseal("verify", bundle, "--require", "katas=real-data", expect=1)

    before = sign(shared_run("items"), tmp_path / "before.zip")
    found = json.loads(benchseal("compare", before, bundle, "--json").stdout)["runners"]["katas"]
    assert (found["lost"], found["passed_before"], found["passed_after"]) == (["double"], 4, 3)
    assert (found["other_scores"][0]["score"], found["other_scores"][0]["shared"]) == ("characters", 3)
    assert benchseal("export", bundle).stdout.splitlines()[1].startswith("double,false,,")

    benchseal("site", before, bundle, "--key", PUBLIC, "--key", f"{key}.pub", "-o", tmp_path / "site")
    pages = [path.read_text() for path in tmp_path.glob("site/runs/*/katas/last-*.html")]
    assert ["return xs[-1]" in page and "Easy." in page for page in pages] == [True, True]
    # Only the first run is marked as a test double's, so the site keeps the two apart.
    assert (tmp_path / "site/index.html").read_text().count('class="bs-leaderboard"') == 2
    assert not (tmp_path / "site/compare").exists()
    assert "never run" in benchseal("replay", bundle, expect=2).stdout


def test_a_test_double_earns_only_smoke_and_a_refusal_is_counted_apart(tmp_path):
    with ModelDouble(answer) as double:
        double.queue(reply(None, "content_filter"))
        benchseal(*arguments(tmp_path / "run", double), env=with_example())
    summary = verify(tmp_path / "run").runners["katas"].summary
    assert (summary["claim"], summary["refused"]) == ("smoke", 1)
    assert summary["scores"] == {
        "passed": {"scored": 6, "passed": 3},
        "characters": {"scored": 3, "passed": None},
    }
