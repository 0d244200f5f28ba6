"""A resume refuses whatever could make its units another run's."""

import shutil

import pytest

from benchseal import verify
from benchseal.cli import invoke
from tests.anchors.small_run import write_task
from tests.cli import sets
from tests.model_double import Fault, ModelDouble


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_nothing_that_chooses_the_model_may_change_once_it_has_answered(here, capsys):
    def run(double, *settings):
        usual = ("sandbox=bubblewrap", "ipo.problems=samples", "ipo.ids=1", "ipo.answers=2", *double.settings)
        chosen = sets(*usual, "model.before=sh load.sh 1b", *settings)
        code = invoke(["run", "ipo", "--out", "run", "--resume", *chosen])
        return code, capsys.readouterr().err

    def is_refused(double, name, *settings):
        code, said = run(double, *settings)
        return code == 2 and "Cannot resume" in said and name in said

    (here / "load.sh").write_text("true")
    with ModelDouble() as first, ModelDouble() as second:
        first.queue(Fault(401))
        assert run(first, "model.before=true")[0] == 2
        first.queue("ok", Fault(401))
        assert not is_refused(first, "")
        assert is_refused(first, "model.before", "model.before=sh load.sh 70b")
        assert is_refused(
            first, "model.base_url", f"model.base_url={first.base_url}/other", "model.retries=0"
        )
        assert is_refused(first, "request_seconds", "model.request_seconds=1")
        (here / "load.sh").write_text("true; true")
        assert is_refused(first, "load.sh")
        (here / "load.sh").write_text("true")

        shutil.rmtree(here / "run/.work")
        assert is_refused(first, "model.before", "model.before=sh load.sh 70b")
        assert run(second, "model.retries=1", "model.after=true", "model.concurrency=2")[0] == 0
    assert verify(here / "run").runners["ipo"].status == "complete"


@pytest.mark.parametrize("weakened", ["named.sh", "sourced.sh"])
def test_a_check_that_was_weakened_between_the_sittings_is_refused(here, tmp_path_factory, weakened, capsys):
    down = tmp_path_factory.mktemp("agent") / "down"
    write_task(here / "anchors", "a", "true")
    task = write_task(here / "anchors", "b", "true")
    (task / "task.toml").write_text(
        f"command = 'test ! -e {down} || exit 75'\ncheck = 'sh named.sh'\noutage_exit_code = 75\n"
    )
    checks = {"named.sh": ". ./sourced.sh", "sourced.sh": "false"}
    for name, text in checks.items():
        (here / name).write_text(text)
    command = ["run", "anchors", "--out", "run", "--resume", *sets("anchors.dir=anchors")]
    down.touch()
    assert invoke(command) == 2
    down.unlink()

    (here / weakened).write_text("true")
    assert invoke(command) == 2
    assert "Cannot resume" in capsys.readouterr().err
    (here / weakened).write_text(checks[weakened])
    (here / "nohup.out").write_text("a log")
    (here / "benchseal.toml").write_text("jobs = 2")
    assert invoke(command) == 0
    assert verify(here / "run").runners["anchors"].summary["passed"] == 1
