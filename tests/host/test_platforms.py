"""A platform without locks, served by a channel that is a folder."""

import json
from functools import partial

import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal.errors import CannotProceed
from benchseal.format.records import sha256
from benchseal_runners.api import Planned
from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.host import conda
from benchseal_runners.host.conda import Environment, write_lock
from benchseal_runners.host.platforms import supported_platform
from tests.cli import sets
from tests.model_double import ModelDouble
from tests.polyglot.replies import References


def pretend(monkeypatch, system, machine):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)


def offer(channel, subdir, *packages):
    rows = {}
    for name, version in map(str.split, packages):
        facts = {"build": "0", "build_number": 0, "depends": [], "size": 1, "subdir": subdir}
        rows[f"{name}-{version}-0.conda"] = facts | {"name": name, "version": version, "sha256": sha256(b"")}
    (channel / subdir).mkdir(parents=True, exist_ok=True)
    (channel / subdir / "repodata.json").write_text(json.dumps({"packages.conda": rows}))


@pytest.fixture
def on_arm(tmp_path, monkeypatch):
    """Gives an environment that is locked for x86-64, on an Arm machine whose channel has these packages."""
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path / "cache"))
    channel, lock = tmp_path / "channel", tmp_path / "tools.lock.json"
    offer(channel, "noarch")
    offer(channel, "linux-64", "python 3.10.12", "bash 5.2", "sysroot_linux-64 2.34")
    specs = ("python=3.10.12", "bash", "sysroot_linux-64=2.34")
    write_lock(lock, conda.solve(specs, channel=channel.as_uri()))
    monkeypatch.setattr(conda, "solve_alike", partial(conda.solve_alike, channel=channel.as_uri()))
    pretend(monkeypatch, "Linux", "aarch64")

    def environment(*packages):
        offer(channel, "linux-aarch64", "sysroot_linux-aarch64 2.34", *packages)
        return Environment(lock)

    return environment


def versions(environment):
    return [environment.version(name) for name in ("python", "bash", "sysroot_linux-aarch64")]


def test_the_locked_versions_are_solved_once_and_sealed(on_arm):
    environment = on_arm("python 3.10.12", "python 3.10.20", "bash 5.2", "bash 5.3")
    assert versions(environment) == versions(on_arm()) == ["3.10.12", "5.2", "2.34"]
    planned = Planned(environment.lock, (), ()).with_locks([environment])
    [(name, sealed)], [deviation] = planned.carried.items(), planned.deviations
    assert {package["subdir"] for package in json.loads(sealed)["packages"]} == {"linux-aarch64"}
    assert (deviation.code, deviation.effect, name in deviation.actual) == ("solved-locks", "noted", True)


def test_a_version_that_is_missing_gives_way_to_the_nearest(on_arm):
    assert versions(on_arm("python 3.10.20", "python 3.11.1", "bash 5.3")) == ["3.10.20", "5.3", "2.34"]


def test_a_package_that_is_missing_is_named(on_arm):
    with pytest.raises(CannotProceed, match=r"aarch64 from conda-forge: .*bash"):
        versions(on_arm("python 3.10.12"))


def test_a_lock_that_holds_adds_nothing_to_a_plan(on_arm, monkeypatch):
    pretend(monkeypatch, "Linux", "x86_64")
    environment = on_arm()
    planned = Planned(environment.lock, (), ())
    assert planned.with_locks([environment]) == planned


@pytest.mark.parametrize(
    ("system", "machine", "way"),
    [("Darwin", "arm64", "container"), ("Windows", "AMD64", "WSL 2"), ("Linux", "riscv64", "such a machine")],
)
def test_another_system_is_told_the_way_that_works(monkeypatch, system, machine, way):
    pretend(monkeypatch, system, machine)
    with pytest.raises(CannotProceed) as refusal:
        supported_platform()
    assert way in refusal.value.next_step


@pytest.mark.parametrize(
    ("runner", "settings", "locks"),
    [
        ("ipo", ["ipo.problems=samples", "ipo.ids=1"], {"python", "sandbox-root"}),
        (
            "polyglot",
            ["polyglot.corpus=samples", "polyglot.tasks=python/bus-fare", "selfcheck.fresh=true"],
            {"python", "sandbox-root", "aider-python"},
        ),
    ],
)
def test_a_run_with_solved_locks_holds_them_and_verifies(tmp_path, monkeypatch, runner, settings, locks):
    monkeypatch.setattr(Environment, "solved_lock", property(lambda environment: environment.lock_path))
    monkeypatch.setattr("benchseal_runners.selfcheck.earlier.remember", lambda *_: None)
    with ModelDouble(References(load_corpus("samples").select().values()), context=32768) as double:
        model = double.settings if runner == "polyglot" else ()
        assert invoke(["run", runner, "--out", str(tmp_path), *sets(*settings, *model)]) == 0
    report = verify(tmp_path)
    assert not report.problems
    for name, outcome in report.runners.items():
        assert {path.name.partition(".")[0] for path in tmp_path.glob(f"{name}/inputs/*.lock.json")} == locks
        assert ("solved-locks", "noted") in {(one.code, one.effect) for one in outcome.deviations}
