"""Keys are planted wherever a user can put one. None may reach a bundle, a site or the terminal."""

import json
import os
import sys
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchseal.cli import invoke
from benchseal.signing.keys import private_pem
from benchseal_runners.config.loading import known_keys
from tests import model_double
from tests.anchors.small_run import write_task
from tests.cli import benchseal, sets
from tests.course.small_run import RULES, TRAIN, chosen, write_course
from tests.forgery import KEY, PUBLIC, edit_attachment, edit_json, rederive, sign
from tests.model_double import ModelDouble
from tests.secrets.keys import files_holding, made_up

whole_runs = settings(max_examples=2, phases=[Phase.generate], deadline=None)

SERVER = f"{sys.executable} {model_double.__file__}"
RUNNER = """
from benchseal_runners import VERDICT, ItemRunner, Section

class Echo(ItemRunner):
    scores = {"said": VERDICT}
    uses_model = True

    class Options(Section, frozen=True):
        judge_api_key: str = ""
        prompt: str = "prompt.txt"

    def items(self):
        return {"one": 1}

    def score(self, task):
        reply = task.chat(open(self.options.prompt).read())
        task.attach("judge.log", f"{self.options.judge_api_key} {open('printed.txt').read()}")
        task.attach("reply.bin", reply.encode())
        return {"said": reply.startswith("sk-")}
"""


class User:
    """Someone with a project folder and a key, whose terminal is kept."""

    def __init__(self, folder):
        self.folder, self.terminal = folder, ""
        self.run, self.bag, self.site = folder / "run", folder / "bag", folder / "site"
        self.project = folder / "project"
        (info := self.project / "echo-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: echo\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[benchseal.runners]\necho = echo:Echo\n")
        (self.project / "echo.py").write_text(RUNNER)
        (self.project / "prompt.txt").write_text("Say something.")
        (self.project / "printed.txt").write_text("")
        (folder / "key").write_bytes(private_pem(KEY))

    def __call__(self, *arguments, expect=0):
        environment = os.environ | {"PYTHONPATH": str(self.project)}
        done = benchseal(*arguments, expect=expect, cwd=self.project, env=environment)
        self.terminal += done.stdout + done.stderr
        return done

    def seal(self, *options, expect=0):
        return self("seal", self.run, "--key", self.folder / "key", "-o", self.bag, *options, expect=expect)

    def look(self):
        self("verify", self.bag, "--key", PUBLIC, "--details")
        self("verify", self.bag, "--key", PUBLIC, "--json")
        return self("site", self.bag, "--key", PUBLIC, "-o", self.site)

    def publish(self, keys):
        self.seal()
        self.look()
        assert files_holding(self.bag, "[SECRET]")
        assert files_holding(self.bag, *keys) + files_holding(self.site, *keys) == []
        assert [key for key in keys if key in self.terminal] == []


def draw_keys(seed):
    """Give functions that make a key of a service's format, and one of none; and the list of all made."""
    keys, numbers = [], count(seed)

    def key(*form):
        keys.append(made_up(next(numbers), *form))
        return keys[-1]

    return key, lambda: key("", 10), keys


@whole_runs
@given(st.integers(0, 2**32))
def test_keys_in_the_models_settings_and_in_a_runner_of_ones_own(tmp_path_factory, seed):
    user = User(tmp_path_factory.mktemp("planted"))
    key, short, keys = draw_keys(seed)
    (user.project / "printed.txt").write_text(key())
    planted = {
        "model.name": f"m {key()}",
        "model.command": f"set -x; {SERVER} {{port}} --api-key {short()} {key()}",
        "model.before": f"set -x; HF_TOKEN={short()} true; echo {key()}; cat printed.txt",
        "model.after": f"set -x; true https://me:{short()}@example.invalid/ --password '{short()}'; exit 3",
        "model.extra_body": {"api_key": short(), "route": {"with": [key()]}},
        "model.quantisation": key(),
        "model.hardware": {"licence": key()},
        "echo.judge_api_key": key(""),
    }
    assignments = sets(*(f"{name}={json.dumps(value)}" for name, value in planted.items()))
    user("plan", "echo", *assignments)
    user("run", "echo", "--out", user.run, *assignments)
    user.publish(keys)


@whole_runs
@given(st.integers(0, 2**32))
def test_keys_in_an_anchors_commands_logs_and_diff(tmp_path_factory, seed):
    user = User(tmp_path_factory.mktemp("planted"))
    key, short, keys = draw_keys(seed)
    (user.project / "printed.txt").write_text(
        f"{key()}\nWANDB_API_KEY={key('')}\n{private_pem(KEY).decode()}"
    )
    command = f"set -x; AGENT_TOKEN={short()} true {key()}; tee copy.txt < printed.txt"
    write_task(user.project / "anchors", "leak", command, f"cat copy.txt; echo --api-key {short()}")
    user("run", "anchors", "--out", user.run, *sets("anchors.dir=anchors"))
    user("run", "anchors", "--out", user.run, "--resume", *sets("anchors.dir=anchors"))
    user.publish(keys)
    assert json.loads((user.run / "anchors/summary.json").read_text())["passed"] == 1


@whole_runs
@given(st.integers(0, 2**32))
def test_keys_in_a_courses_command_and_log(tmp_path_factory, seed):
    user = User(tmp_path_factory.mktemp("planted"))
    key, short, keys = draw_keys(seed)
    rules = RULES.replace('{out}"', f'{{out}} --hub-token {short()} {key()}"', 1)
    course = write_course(user.folder / "course", rules, one=f"{TRAIN}print(sys.argv, {key()!r})\n")
    user("run", "course", "--out", user.run, *chosen(course))
    user.publish(keys)


@pytest.mark.parametrize("setting", sorted(".".join(key) for key in known_keys()))
def test_no_message_about_a_setting_quotes_its_key(setting, capsys):
    key = made_up(setting)
    invoke(["plan", "anchors", "--json", "--set", f"{setting}={key}"])
    printed = capsys.readouterr()
    assert printed.out + printed.err
    assert key[-12:] not in printed.out + printed.err


def test_a_key_that_the_model_made_up_is_graded_and_sealed_but_one_in_a_prompt_stops_the_seal(tmp_path):
    key = made_up(0, "sk-")
    with ModelDouble(lambda body: key) as double:
        user = User(tmp_path / "made-up")
        user("run", "echo", "--out", user.run, *sets(*double.settings))
        assert "shaped like an API key" in user.seal().stderr
        assert files_holding(user.bag, key) == ["exchanges.jsonl", "reply.bin"]

        user = User(tmp_path / "echoed")
        (user.project / "prompt.txt").write_text(f"Repeat {key}")
        user("run", "echo", "--out", user.run, *sets(*double.settings))
        assert "exchanges.jsonl: holds an API key" in user.seal(expect=2).stderr
        user.seal("--withhold", "exchanges.jsonl", "--withhold", "reply.bin")
        assert files_holding(user.bag, key) == []


def test_keys_that_an_earlier_release_recorded_stop_a_seal_and_are_never_shown(tmp_path):
    user = User(tmp_path)
    key, short, keys = draw_keys(0)
    write_task(user.project / "anchors", "old", "echo hello")
    user("run", "anchors", "--out", user.run, *sets("anchors.dir=anchors"))
    command, log = f"agent --password {short()} {key()}", f"{'x ' * 3990}{key()} {'y ' * 90_000}"
    edit_json(
        user.run / "anchors/plan.json", lambda plan: plan["spec"]["tasks"]["old"].update(command=command)
    )
    edit_attachment(user.run, "anchors", "old/1", "command.log", lambda _: log)
    rederive(user.run)

    refusal = user.seal(expect=2).stderr
    assert ("plan.json: holds" in refusal, "command.log: holds" in refusal) == (True, True)
    sign(user.run, user.bag)
    assert "revoke" in user.look().stderr
    user("show", user.bag, "old")
    halves = [half for key in keys for half in (key[:12], key[-12:])]
    assert [name for name in files_holding(user.site, *halves) if Path(name).suffix != ".zip"] == []
    assert [half for half in halves if half in user.terminal] == []
