"""No record holds a user name, a host name or a private folder."""

import json
import platform
import sys

from benchseal_runners.config.own_output import OwnOutput
from tests import model_double
from tests.anchors.small_run import write_task
from tests.cli import sets
from tests.forgery import edit_json, rederive
from tests.model_double import ModelDouble, reply
from tests.secrets.keys import files_holding
from tests.secrets.test_planted import User


def test_the_models_commands_and_their_output(tmp_path):
    user = User(tmp_path)
    (weights := tmp_path / "acme-corp/m.gguf").parent.mkdir()
    weights.touch()
    user(
        "run",
        "echo",
        "--out",
        user.run,
        *sets(
            "model.name=m",
            f"model.command=set -x; {sys.executable} {model_double.__file__} {{port}} --lora {weights}",
            "model.before=set -x; true ssh ada@gpu7.acme.internal /srv/acme-corp/up; echo gpu7.acme.internal",
            "model.after=set -x; true ssh -p 22 acme-box curl https://acme-8000.proxy.runpod.net/ 10.9.8.7",
            f"layers.weights={weights}",
        ),
    )
    user.seal()
    assert files_holding(user.bag, "acme", "ada@", "10.9.8.7", str(tmp_path)) == []
    assert (
        "--lora m.gguf" in json.loads((user.run / "echo/plan.json").read_text())["spec"]["model"]["command"]
    )


def test_a_model_that_is_named_by_its_path(tmp_path):
    names = []
    for name in ("/data/acme/a/final", "/data/acme/b/final"):
        user = User(tmp_path / name.replace("/", "-"))
        with ModelDouble(lambda body: reply("ok") | {"model": body["model"]}) as double:
            double.warm_up = reply("ready") | {"model": name}
            double.pages["/v1/models"]["data"][0]["id"] = name
            user("run", "echo", "--out", user.run, *sets(*double.settings, f"model.name={name}"))
            assert double.requests[0]["model"] == name
        user.seal()
        assert files_holding(user.bag, "acme") == []
        names.append(json.loads((user.run / "echo/plan.json").read_text())["spec"]["model"]["name"])
    assert names[0] != names[1]
    assert names[0].endswith("/final")


def test_an_anchors_command_and_a_run_that_an_earlier_release_began(tmp_path):
    user = User(tmp_path)
    command = "echo ssh ada@gpu7.acme.internal /srv/acme/agent /usr/bin/env"
    write_task(user.project / "anchors", "remote", command)
    arguments = ("run", "anchors", "--out", user.run, *sets("anchors.dir=anchors"))
    user(*arguments)
    assert files_holding(user.run / "anchors", "acme", "ada@") == []
    assert files_holding(user.run / "anchors", "/agent /usr/bin/env") == ["command.log", "plan.json"]

    plan = user.run / "anchors/plan.json"
    edit_json(plan, lambda plan: plan["spec"]["tasks"]["remote"].update(command=command))
    rederive(user.run)
    user(*arguments, "--resume")


def test_this_machines_names_in_a_log(monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "node", lambda: "lab-7")
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.chdir(tmp_path)
    log = f"ada@lab-7 on lab-7, not collab-7; adam; /scratch/ada/x; {tmp_path}/train.py"
    start, _, end = OwnOutput([]).text(log).partition("[folder-")
    assert (start, end[4:]) == (
        "[user]@[host] on [host], not collab-7; adam; /scratch/[user]/x; ",
        "]/train.py",
    )
