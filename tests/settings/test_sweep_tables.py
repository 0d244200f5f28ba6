import pytest

from benchseal.errors import CannotProceed
from benchseal_runners.config.loading import load_settings, load_sweep

FILE = """
[model]
name = "shared"
hardware = { gpu_layers = 99 }
[sweep]
repeats = 2
[sweep.base]
[sweep."qwen2.5"]
model.name = "own"
model.hardware.threads = 4
model.prices = {}
sweep.repeats = 3
[quick.sweep.base]
jobs = 7
"""


def written(tmp_path, text):
    (tmp_path / "sweep.toml").write_text(text)
    return tmp_path / "sweep.toml"


def test_a_table_changes_only_its_own_configuration(tmp_path):
    file = written(tmp_path, FILE)
    found = load_sweep("full", file, [])
    assert list(found) == ["base", "qwen2.5"]
    assert found["base"] == load_settings("full", file)
    own = found["qwen2.5"]
    assert (own.model.name, own.model.hardware, own.sweep.repeats) == (
        "own",
        {"gpu_layers": 99, "threads": 4},
        3,
    )
    assert [one.jobs for one in load_sweep("quick", file, []).values()] == [7, None]


def test_set_wins_and_can_add_a_configuration(tmp_path):
    found = load_sweep(
        "full", written(tmp_path, FILE), ["sweep.new.model.name=7", "model.name=x", "sweep.repeats=5"]
    )
    assert [(one.model.name, one.sweep.repeats) for one in found.values()] == [("x", 5), ("x", 5), ("7", 5)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[model]", "no [sweep.NAME] table"),
        ("[sweep]\nrepeat = 2", "has only repeats"),
        ("[sweep]\nrepeats = 0\n[sweep.a]", "sweep.repeats cannot be 0"),
        ("[sweep.a]\nmodel.nmae = 'x'", "sweep.a: model.nmae is not a setting.\nThe nearest is model.name"),
        ("[sweep.a]\nmodel.concurrency = 0", "sweep.a.model.concurrency cannot be 0"),
        ("[sweep.a]\nmodel = 'x'", "sweep.a.model cannot be 'x'"),
        ("[sweep.a]\nname = 'x'", "write model.name"),
        ("[sweep.qwen2.5]\nmodel.name = 'x'", '[sweep."qwen2.5"]'),
        ("[sweep.'../a']", "cannot be the name"),
        ("[sweep.'']", "cannot be the name"),
        ("[sweep.a.sweep.b]", "a sweep of its own"),
        ("[sweep.a]\n[sweep.A]", "differ only in case"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, said):
    with pytest.raises(CannotProceed) as raised:
        load_sweep("full", written(tmp_path, text), [])
    assert said in str(raised.value)
