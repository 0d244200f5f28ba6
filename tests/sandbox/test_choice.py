import os
from types import SimpleNamespace

import docker
import pytest

from benchseal.errors import CannotProceed
from benchseal_runners.engine.readiness import diagnose
from benchseal_runners.sandbox import (
    bubblewrap,
    prepare_sandbox,
    sandbox_checks,
    sandbox_downloads,
    sandbox_record,
)
from tests.sandboxes import require


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


def test_auto_prefers_docker():
    require("docker")
    assert sandbox_record("auto").backend == "docker"


def test_an_image_that_the_engine_has_is_no_download(monkeypatch, tmp_path):
    prepare_sandbox(require("docker"))
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path))
    assert sandbox_downloads("docker") == []
    monkeypatch.setattr("benchseal_runners.sandbox.docker.Docker._image", "benchseal:absent")
    assert [download.what for download in sandbox_downloads("docker")] == ["sandbox-root, from conda-forge"]


def test_auto_takes_bubblewrap_where_no_engine_answers(no_engine):
    require("bubblewrap")
    assert sandbox_record("auto").backend == "bubblewrap"


def test_docker_by_name_is_never_replaced(no_engine):
    with pytest.raises(CannotProceed, match="No Docker engine answers"):
        sandbox_record("docker")


@pytest.fixture
def no_namespaces(no_engine, monkeypatch, tmp_path):
    refusing = tmp_path / "bwrap"
    refusing.write_text("#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n")
    refusing.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")


def test_auto_takes_landlock_last(no_namespaces):
    require("landlock")
    assert sandbox_record("auto").backend == "landlock"
    assert "files and network are closed" in str(diagnose(sandbox_checks("auto"))[0])


def test_with_none_of_them_it_says_how_to_get_one(no_namespaces, monkeypatch):
    monkeypatch.setattr("landlockpy.abi_version", lambda: 0)
    with pytest.raises(CannotProceed) as refusal:
        sandbox_record("auto")
    for advice in (
        "apt install docker.io",
        "Permission denied",
        "Ubuntu 24.04",
        "5.13",
        "rented GPU container",
    ):
        assert advice in str(refusal.value)


@pytest.fixture
def chosen_anew(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}")


def test_auto_goes_on_if_an_engine_answers_but_starts_no_container(chosen_anew, monkeypatch):
    require("docker")

    def start(*_):
        raise docker.errors.APIError("exec /usr/bin/bash: operation not permitted")

    monkeypatch.setattr(docker.APIClient, "start", start)
    assert sandbox_record("auto").backend == "bubblewrap"
    assert "operation not permitted" in str(diagnose(sandbox_checks("auto"))[0])


def test_docker_desktop_is_passed_over(chosen_anew, monkeypatch):
    require("docker")
    info = docker.DockerClient.info
    desktop = {"OperatingSystem": "Docker Desktop"}
    monkeypatch.setattr(docker.DockerClient, "info", lambda client: info(client) | desktop)
    assert sandbox_record("auto").backend == "bubblewrap"


@pytest.fixture
def bubblewrap_to_fetch(no_engine, chosen_anew, monkeypatch, tmp_path):
    """No bwrap is installed, and the one that would be fetched may make no namespace."""

    def install():
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho 'uid map: Permission denied'; exit 1")
        (tmp_path / "bin/bwrap").chmod(0o755)
        environment.installed = True

    environment = SimpleNamespace(folder=tmp_path, installed=False, install=install)
    monkeypatch.setattr(bubblewrap, "FROM_CONDA", environment)
    monkeypatch.setattr(bubblewrap, "shutil", SimpleNamespace(which=lambda _: None))
    return environment


def test_a_bubblewrap_that_fails_once_it_is_fetched_gives_way_in_the_same_run(bubblewrap_to_fetch):
    require("landlock")
    assert diagnose(sandbox_checks("auto"))[0].ok
    assert not bubblewrap_to_fetch.installed
    assert sandbox_record("auto").backend == "landlock"


def test_a_failed_download_chooses_no_other_sandbox(bubblewrap_to_fetch):
    def install():
        raise CannotProceed("no network")

    bubblewrap_to_fetch.install = install
    with pytest.raises(CannotProceed, match=r"^no network"):
        sandbox_record("auto")


@pytest.fixture
def selinux_mode(monkeypatch, tmp_path):
    """The real engine, reporting SELinux as one started with --selinux-enabled does."""
    require("docker")
    info = docker.DockerClient.info
    options = {"SecurityOptions": ["name=seccomp,profile=builtin", "name=selinux"]}
    monkeypatch.setattr(docker.DockerClient, "info", lambda client: info(client) | options)
    monkeypatch.setattr("benchseal_runners.sandbox.docker.SELINUX_MODE", tmp_path / "enforce")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}")  # The back end is chosen anew.
    return tmp_path / "enforce"


@pytest.mark.parametrize(
    ("mode", "label", "usable"),
    [("1", "cache_home_t", False), ("1", "container_file_t", True), ("0", "cache_home_t", True)],
)
def test_an_selinux_engine_is_used_only_if_it_can_reach_the_cache(
    selinux_mode, monkeypatch, mode, label, usable
):
    selinux_mode.write_text(mode)
    monkeypatch.setattr(os, "getxattr", lambda *_: f"unconfined_u:object_r:{label}:s0\0".encode())
    by_name, auto = (diagnose(sandbox_checks(choice))[0] for choice in ("docker", "auto"))
    assert (by_name.ok, auto.ok) == (usable, True)
    assert sandbox_record("auto").backend == ("docker" if usable else "bubblewrap")
    for found in (by_name, auto):
        assert ("chcon -R -t container_file_t" in str(found)) != usable
