"""A bundle is a stranger's input, whoever signed it."""

import copy
import json
import random
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from benchseal.errors import BenchsealError
from benchseal.format.records import decode, differences, digest, encode, plain
from benchseal.format.run_folder import Plan
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.run_reader import specialised
from benchseal_runners.config.loading import load_settings
from benchseal_runners.engine.reproducing import take_work
from benchseal_runners.engine.reruns import Rerun
from benchseal_runners.settings.model import QUICK
from tests.forgery import PUBLIC, edit_json, rederive, sign
from tests.model_double import ModelDouble
from tests.reproduce.commands import reproduce
from tests.runs import copied_run, shared_run

MARK = "hostile"
TEXTS = [
    f"/tmp/{MARK}",
    f"../../{MARK}",
    f"~/{MARK}",
    f"{MARK}/model",
    f"{MARK}/model@{'a' * 40}",
    f"http://127.0.0.1:9/{MARK}.git",
    f"$(touch {MARK})",
    f"--index-url={MARK}",
    f"0.1 @ file:///{MARK}",
    f"a\n{MARK}",
    "served",
    "0.1.0",
]
NUMBERS = [0, -1, 2**40, 1e300]
NEVER_TAKEN = ("sandbox", "dask", "jobs", "layers", "name", "runners.mnist.device", "runners.rlvr.device")
IDS = ("tasks", "ids", "test_time", "lora_modules")
"""Looked up among what is on this machine, and otherwise refused."""


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from places(value[key], (*path, key))
    if path and not isinstance(value, dict | list):
        yield path


def hostile_plans(plan, chance):
    """Yield the plan with each field in turn replaced, and with a model that says it can be downloaded."""
    if plan["spec"].get("model"):
        plan["spec"]["model"] |= {"origin": "served", "name": QUICK["serve"], "extra_body": {}}
        plan["spec"]["model"]["served"] = {"hub_id": QUICK["serve"], "revision": "", "dtype": "auto"}
    for *parents, key in places(plan):
        is_listing = len(parents) > 2 and parents[2] in ("image", "packages", "versions")
        for _ in range(1 if is_listing else 3):
            edited = copy.deepcopy(plan)
            table = reduce(getitem, parents, edited)
            table[key] = chance.choice(NUMBERS if isinstance(table[key], int | float) else TEXTS)
            yield edited


def check_what_is_taken(readers, rerun):
    assert all(path.parent == rerun.folder and MARK not in path.name for path in rerun.files)
    changes = differences(plain(readers), plain(rerun.settings))
    for place, value in ((place, now) for place, was, now in changes if was != now):
        name = place.rpartition(".")[2]
        assert not place.startswith(NEVER_TAKEN)
        if place.startswith("model."):
            assert place.split(".")[1] in (
                "serve",
                "revision",
                "dtype",
                "extra_body",
                "request_seconds",
            )
        if name in ("serve", "model", "aider") and value != QUICK["serve"]:
            assert rerun.asks and not value.startswith(("/", ".", "~", "-")) and " " not in value
        elif name in ("corpus", "problems", "programs", "order", "second_suite"):
            assert MARK not in value and ("/" not in value or Path(value) in rerun.files)
        elif name not in IDS and MARK in json.dumps(value):
            assert any(MARK in ask for ask in rerun.asks)


@pytest.mark.parametrize("runner", ["selfcheck", "polyglot", "mnist", "ipo", "rlvr"])
def test_no_field_of_a_signed_plan_names_anything_to_run_or_fetch_without_consent(runner, tmp_path):
    """Also where the verifier would refuse the plan, since a forger can make the records fit it."""
    readers, taken = load_settings(), 0
    with open_evidence(sign(shared_run(runner), tmp_path / "bundle.zip"), [PUBLIC]) as opened:
        outcome = opened.sound_run().runners[runner]
        for edited in hostile_plans(plain(outcome.evidence.plan), random.Random(runner)):
            rerun = Rerun(readers, tmp_path / "inputs")
            try:
                plan = decode(encode(edited), specialised(Plan, outcome.protocol.spec))
                take_work(replace(outcome, evidence=replace(outcome.evidence, plan=plan)), rerun)
            except BenchsealError:
                continue
            check_what_is_taken(readers, rerun)
            taken += 1
    assert taken > 10


def test_with_yes_no_recorded_command_runs_and_nothing_is_written_outside_the_output(tmp_path):
    run, home = copied_run("polyglot", tmp_path / "run"), tmp_path / "home"
    home.mkdir()

    def plant(plan):
        touch = f"touch {home / MARK}"
        plan["spec"]["model"] |= {"origin": "command", "command": touch, "service": "127.0.0.1"}
        plan["spec"]["model"]["hardware"] = {f"../{MARK}": touch}
        plan["spec"]["aider"]["packages"][f"{MARK} @ file://{home}"] = "1"
        files = {str(home / MARK): "0" * 64}
        plan["layers"] = {MARK: {"sha256": digest(files), "files": files}}

    edit_json(run / "polyglot/plan.json", plant)
    rederive(run)
    bundle = sign(run, tmp_path / "hostile.zip")
    before = set(tmp_path.rglob("*"))
    with ModelDouble(context=32768) as double:
        options = ("--yes", "--runner", "polyglot")
        reproduce(bundle, home / "out", *double.settings, options=options, expect=2, cwd=home)
    assert double.requests
    assert all(path.is_relative_to(home / "out") for path in set(tmp_path.rglob("*")) - before)
