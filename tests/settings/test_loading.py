import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.errors import CannotProceed
from benchseal_runners.config.loading import known_keys, load_settings
from benchseal_runners.settings import Settings
from tests.cli import benchseal

FILE = (
    'jobs = 2\n\n[model]\nname = "模型"\nbase_url = "http://127.0.0.1:1/v1"\n\n[quick.mnist]\nseeds = [7]\n'
)


def saved(tmp_path, text, **options):
    (path := tmp_path / "my séttings.toml").write_text(text, **{"encoding": "utf-8", **options})
    return path


def test_a_later_source_wins(tmp_path):
    path = saved(tmp_path, FILE)
    full, quick = load_settings("full", path), load_settings("quick", path, ["jobs=3"])
    assert (full.jobs, full.runners["mnist"].seeds, full.runners["mnist"].dataset) == (2, None, "mnist")
    assert (quick.jobs, quick.runners["mnist"].seeds, quick.runners["mnist"].dataset) == (3, (7,), "fake")


def test_quick_serves_its_own_model_only_if_the_user_names_none(tmp_path):
    assert load_settings("quick").model.serve == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert load_settings("quick", saved(tmp_path, FILE)).model.serve is None


def test_a_file_from_windows_reads_the_same(tmp_path):
    clean = load_settings("quick", saved(tmp_path, FILE))
    assert clean.model.name == "模型"
    assert (
        load_settings("quick", saved(tmp_path, f"\n{FILE}\n \n", encoding="utf-8-sig", newline="\r\n"))
        == clean
    )


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (FILE, "utf-16", "is not UTF-8"),
        ("[model]\nname = \u201cx\u201d", "utf-8", "straight quotes"),
        ('[anchors]\ndir = "C:\\Users"', "utf-8", "line 2"),
        ("[mnist]\nseed = [1]", "utf-8", "The nearest is mnist.seeds"),
        ('[model]\nsandbox = "docker"', "utf-8", "The nearest is sandbox"),
        ('sandbox = "podman"', "utf-8", "Choose from: auto, docker"),
        ("jobs = 0", "utf-8", "jobs cannot be 0"),
        ('model = "x"', "utf-8", "must be a table"),
        ("[quick]\njob = 1", "utf-8", "The nearest is jobs"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, text, encoding, cause):
    with pytest.raises(CannotProceed, match=cause):
        load_settings("full", saved(tmp_path, text, encoding=encoding))


@pytest.mark.parametrize("value", ['["lenet","mlp"]', "[lenet,mlp]", "lenet, mlp"])
def test_a_list_is_read_with_or_without_the_quotes_that_a_shell_strips(value):
    assert load_settings(assignments=[f"mnist.lessons={value}"]).runners["mnist"].lessons == ("lenet", "mlp")


def test_a_bare_value_takes_the_type_of_its_setting():
    settings = load_settings(assignments=["model.name=3.5", "mnist.seeds=41", "layers.prompt=*.md"])
    assert (settings.model.name, settings.runners["mnist"].seeds, settings.layers) == (
        "3.5",
        (41,),
        {"prompt": ("*.md",)},
    )


@given(st.sampled_from([".".join(key) for key in known_keys()]) | st.text(), st.text())
def test_any_assignment_gives_settings_or_a_message(key, value):
    try:
        assert isinstance(load_settings(assignments=[f"{key}={value}"]), Settings)
    except CannotProceed as error:
        assert error.cause.startswith(("--set", "The settings"))


def test_init_writes_every_default_and_overwrites_nothing(tmp_path):
    benchseal("init", cwd=tmp_path)
    text = (tmp_path / "benchseal.toml").read_text()
    assert len(re.findall(r"^# \w+ =", text, re.MULTILINE)) == len(known_keys())
    assert load_settings("full", tmp_path / "benchseal.toml") == load_settings()
    assert load_settings("full", saved(tmp_path, re.sub(r"(?m)^# (\w+ = .)", r"\1", text))) == load_settings()
    assert "never overwritten" in benchseal("init", cwd=tmp_path, expect=2).stderr
