import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchseal.cli import invoke
from benchseal_runners.host import cache
from benchseal_runners.host.cache import fill_once
from benchseal_runners.sandbox.scratch import session_folder


def interrupted(folder):
    folder.mkdir()
    (folder / "half").touch()
    raise KeyboardInterrupt


def whole(folder):
    folder.mkdir(exist_ok=True)
    (folder / "whole").touch()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("in_place", [False, True])
def test_an_entry_is_filled_once_and_never_seen_unfinished(tmp_path, in_place):
    entry, filled = tmp_path / "part/tool-1.5", []
    mark = tmp_path / "part/built" if in_place else None

    def slowly(folder):
        filled.append(folder)
        folder.mkdir()
        time.sleep(0.1)
        whole(folder)

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: names_in(fill_once(entry, slowly, mark=mark)), range(4)))
    assert seen == [["whole"]] * 4
    assert [folder == entry for folder in filled] == [in_place]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("resumes", "left"), [(False, ["whole"]), (True, ["half", "whole"])])
def test_an_interrupted_fill_is_done_again(tmp_path, in_place, resumes, left):
    entry, mark = tmp_path / "entry", tmp_path / "built" if in_place else None
    with pytest.raises(KeyboardInterrupt):
        fill_once(entry, interrupted, mark=mark, resumes=resumes)
    assert names_in(fill_once(entry, whole, mark=mark, resumes=resumes)) == left


OURS = [
    "toolchains/go-e03cdb8aa6aa",
    "aider/a6cb218dfd2b",
    "corpora/0123456789ab",
    "downloads/0570e0832a5465a8/mbpp.jsonl",
    "models/smol-main-1a2b3c4d",
    "conda-packages/bash-5.2.37-h4be8908_0",
]
THE_USERS = [
    "models/my-finetune/model.safetensors",
    "models/checkpoint-20260101/model.safetensors",
    "toolchains/llvm-a1b2c3d4e5f6/bin/clang",
    "corpora/202601011200/task.md",
    "downloads/thesis.pdf",
    "downloads/0570e0832a5465a8/notes.txt",
    "scratch/telegram.session",
    "scratch/poetry.lock",
    "pip-packages/numpy/__init__.py",
    "layers/conv.py",
    "holiday/beach.jpg",
]


def write(path, text="12345"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_only_what_benchseal_put_into_the_cache_is_listed_and_removed(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path))
    layer = f"layers/{'0' * 64}"
    for name in (*THE_USERS, layer, "pip-packages/wheels-v8/x", "scratch/2658c2d952c0.session/x"):
        write(tmp_path / name)
    for name in OURS:
        fill_once(tmp_path / name, write)
    with pytest.raises(KeyboardInterrupt):
        fill_once(tmp_path / "toolchains/rust-8a0fffcab6c6", interrupted)
    assert invoke(["cache", "list", "--json"]) == 0
    sizes = {part["name"]: part["bytes"] for part in json.loads(capsys.readouterr().out)["parts"]}
    assert (sizes["models"], sizes["downloads"], sizes["layers"]) == (5, 5, 5)
    assert invoke(["cache", "clean"]) == 0
    assert files_in(tmp_path) == {*THE_USERS, layer}
    with session_folder():
        assert invoke(["cache", "clean"]) == 2
    assert invoke(["cache", "clean", "layers"]) == 0
    assert files_in(tmp_path) == {*THE_USERS}


def test_the_relocated_toolchains_are_removed_from_outside_the_cache_too(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setattr(cache, "SYSTEM_CACHE", tmp_path / "system")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    write(cache.relocated_folder() / "toolchains-go-e03cdb8aa6aa/bin/go")
    assert files_in(tmp_path / "system")
    assert invoke(["cache", "clean", "relocated"]) == 0
    assert not cache.relocated_folder().exists()
