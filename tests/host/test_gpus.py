import pytest

from benchseal_runners.host import gpus
from benchseal_runners.host.gpus import GpuState, read_gpus
from benchseal_runners.training.device import VISIBLE, chosen_device, unusable
from tests.gpus import pretend_gpus


def test_a_gpu_that_is_closed_or_lacks_a_figure_hides_no_other(monkeypatch):
    pretend_gpus(monkeypatch, ("Card A", 81559, 500, 7), None, ("Card B", None, None, None))
    assert read_gpus() == [
        GpuState("Card A", "580.1", 81559, 500, 7),
        GpuState("Card B", "580.1", *[None] * 3),
    ]


@pytest.mark.parametrize("make", ["AMD", "Apple"])
def test_a_gpu_of_another_make_is_named_as_unused(make, monkeypatch, tmp_path):
    pretend_gpus(monkeypatch)
    monkeypatch.delenv(VISIBLE, raising=False)
    monkeypatch.setattr(gpus, "DEVICE_FILES", tmp_path)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    assert gpus.unused_gpu() is None
    if make == "AMD":
        (tmp_path / "kfd").touch()
    else:
        monkeypatch.setattr("platform.system", lambda: "Darwin")
        monkeypatch.setattr("platform.machine", lambda: "arm64")
    assert chosen_device("auto") == "cpu"
    assert f"{make} GPU is not used" in str(unusable("no driver"))
