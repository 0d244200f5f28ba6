"""Sealing a project folder publishes its results, and none of what its tools keep there."""

import gzip
import json
import zipfile

import pytest

import benchseal
from tests.bundle.conftest import write_files
from tests.bundle.test_sealing import refusal
from tests.cli import benchseal as cli
from tests.forgery import KEY
from tests.imported.files import inspect_log, write_eval
from tests.secrets.keys import made_up

TOKEN = made_up(0, "ghp_")


@pytest.fixture
def project(tmp_path):
    files = {
        "train.py": "print(1)\n",
        ".gitignore": "results/\n",
        ".env.example": "OPENAI_API_KEY=\n",
        "results/scores.csv": "id,score\n",
        "env/cartpole.py": "",
        ".git/config": f"url = https://me:{TOKEN}@git.example.org/a.git\n",
        "lib/.git": "gitdir: /somewhere\n",
        "lib/__pycache__/a.pyc": "",
        "py311/pyvenv.cfg": "",
    }
    write_files(tmp_path / "project", {name: text.encode() for name, text in files.items()})
    (tmp_path / "project/py311/lib64").symlink_to("lib")
    return tmp_path / "project"


SEALED = [".env.example", ".gitignore", "env/cartpole.py", "results/scores.csv", "train.py"]
LEFT_OUT = [".git", "lib/.git", "lib/__pycache__", "py311"]


def sealed_names(bag):
    return sorted(
        path.relative_to(bag / "data").as_posix() for path in bag.glob("data/**/*") if path.is_file()
    )


def test_git_environments_and_caches_are_left_out_and_ignored_results_are_not(project, tmp_path):
    sealed = benchseal.seal(project, tmp_path / "bag", key=KEY)
    assert (sealed_names(tmp_path / "bag"), list(sealed.left_out)) == (SEALED, LEFT_OUT)


def test_a_dry_run_needs_no_key_and_lists_the_same(project):
    listed = json.loads(cli("seal", project, "--dry-run", "--json").stdout)
    assert (list(listed["files"]), list(listed["left_out"])) == (SEALED, LEFT_OUT)
    (project / ".env").write_text("PASSWORD=x\n")
    done = cli("seal", project, "--dry-run", expect=2)
    assert ("train.py" in done.stdout, ".env" in done.stderr) == (True, True)
    cli("seal", project, expect=2)


@pytest.mark.parametrize("name", [".env", "deploy/prod.env", ".env.local", ".netrc", ".aws/credentials"])
def test_a_store_of_secrets_stops_the_seal_until_the_user_decides(project, tmp_path, name):
    write_files(project, {name: b"PASSWORD=x\n"})
    assert f"{name}: is named like a store of secrets" in refusal(project)
    for option, is_sealed in (("exclude", False), ("withhold", False), ("allow", True)):
        benchseal.seal(project, tmp_path / option, key=KEY, **{option: name})
        assert (name in sealed_names(tmp_path / option)) == is_sealed


def test_allow_never_publishes_a_secret_variable(project, monkeypatch):
    (project / "notes.txt").write_text(TOKEN)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    assert "GITHUB_TOKEN" in refusal(project, allow="*")


def test_links_go_with_their_folder(project, tmp_path):
    write_files(project, {"wandb/run-1/log": b"x"})
    (project / "wandb/latest-run").symlink_to("run-1")
    assert "--exclude" in refusal(project)
    excluded = benchseal.seal(project, tmp_path / "excluded", key=KEY, exclude="wandb")
    withheld = benchseal.seal(project, tmp_path / "withheld", key=KEY, withhold=["wandb", "py311"])
    assert (excluded.withheld, withheld.withheld) == ((), ("wandb/run-1/log",))
    assert "wandb/latest-run" in withheld.left_out
    assert "matches no file" in refusal(project, exclude=["wandb", "wnadb"])


def test_a_key_is_found_inside_compressed_files(project):
    (project / "a.jsonl.gz").write_bytes(gzip.compress(f"{TOKEN} ".encode() * 9))
    with zipfile.ZipFile(project / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config", f"{TOKEN} " * 9)
    write_eval(project / "c.eval", inspect_log("CI", 0.5) | {"metadata": {"note": f"{TOKEN} " * 9}})
    (project / "damaged.zip").write_bytes(b"PK\3\4 and no more")
    said = refusal(project)
    assert [line.split(":")[0].strip() for line in said.splitlines()[1:-1]] == [
        "a.jsonl.gz",
        "b.zip",
        "c.eval",
    ]
