import json
import shutil
import subprocess

import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.corpus import pinned_tasks
from benchseal_runners.exercism.corpus import PINNED, load_corpus
from benchseal_runners.exercism.corpus.sources import SAMPLES_FOLDER
from benchseal_runners.exercism.corpus.task import CONFIG, MAX_BYTES

TASK = "python/bus-fare"


@pytest.fixture
def own(tmp_path):
    shutil.copytree(SAMPLES_FOLDER / "python", tmp_path / "my tâsks/python")
    return tmp_path / "my tâsks"


@pytest.fixture
def folder(own):
    return own / "python/exercises/practice/bus-fare"


def test_there_are_two_samples_of_each_of_six_languages_and_225_pins():
    samples = load_corpus("samples")
    assert (samples.kind, len(samples.select()), len(pinned_tasks())) == ("samples", 12, 225)
    assert len({task.language for task in samples.select().values()}) == 6


def test_a_corpus_is_known_by_its_content_not_by_its_place_or_litter(own, folder):
    (folder / ".DS_Store").write_text("x")
    (folder / "build").mkdir()
    (folder / "build/left").write_text("x")
    assert load_corpus(str(own)).kind == "samples"
    (folder / "bus_fare_test.py").write_text("")
    assert load_corpus(str(own)).kind == "own"


def test_a_git_url_gives_the_same_tasks_as_its_folder(own, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path / "cache"))
    script = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm t"
    subprocess.run(script, shell=True, cwd=own, check=True)
    assert load_corpus(own.as_uri()).hashes == load_corpus(str(own)).hashes
    with pytest.raises(CannotProceed, match="git could not fetch absent"):
        load_corpus(f"{own.as_uri()}#absent")


def test_another_corpus_under_the_pinned_name_is_refused(own, tmp_path, monkeypatch):
    own.rename(tmp_path / "polyglot-benchmark")
    monkeypatch.setenv("BENCHSEAL_DATA", str(tmp_path))
    with pytest.raises(CannotProceed, match="is not the pinned corpus"):
        load_corpus(PINNED)


def test_a_task_saved_on_windows_reads_the_same(own, folder):
    clean = load_corpus(str(own)).task(TASK)
    for path in (folder / CONFIG, folder / ".docs/instructions.md"):
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    saved = load_corpus(str(own)).task(TASK)
    assert (saved.instructions, saved.solution, saved.tests) == (
        clean.instructions,
        clean.solution,
        clean.tests,
    )


def listing(**files):
    whole = {"solution": ["bus_fare.py"], "test": ["bus_fare_test.py"], "example": [".meta/example.py"]}
    return lambda folder: (folder / CONFIG).write_text(json.dumps({"files": whole | files}))


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: (folder / CONFIG).unlink(), "config.json is missing"),
        (lambda folder: (folder / CONFIG).write_text("{"), "config.json is not a task's configuration"),
        (listing(test=["../other.py"]), "config.json lists '../other.py' in files.test"),
        (listing(example=[]), "config.json lists no usable file in files.example"),
        (listing(test=[".meta/example.py"]), "hidden from tests"),
        (
            lambda folder: (folder / ".docs/instructions.md").write_bytes(b"\xe9"),
            "instructions.md is not UTF-8",
        ),
        (lambda folder: (folder / "link").symlink_to(folder / CONFIG), "link is a link"),
        (lambda folder: (folder / "big").write_bytes(bytes(MAX_BYTES)), "takes its task past"),
    ],
)
def test_a_malformed_task_is_named_by_its_file(own, folder, damage, said):
    damage(folder)
    with pytest.raises(CannotProceed) as refusal:
        load_corpus(str(own)).select()
    assert said in str(refusal.value)


def test_a_wrong_selection_gets_the_nearest_name():
    with pytest.raises(CannotProceed, match="Did you mean python"):
        load_corpus("samples").select(["Pyhton"])
    with pytest.raises(CannotProceed, match="No task is selected"):
        load_corpus("samples").select(["go"], [TASK])
