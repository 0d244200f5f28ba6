import threading

from benchseal import verify
from tests.cli import benchseal
from tests.items.small_run import answer, arguments, with_example
from tests.model_double import ModelDouble


def test_another_packages_items_go_to_the_model_at_once(tmp_path):
    all_six = threading.Barrier(6, timeout=120)

    def together(body):
        all_six.wait()
        return answer(body)

    with ModelDouble(together) as double:
        own = ("model.concurrency=6", "model.extra_body.top_k=1")
        said = benchseal(*arguments(tmp_path / "run", double, *own), env=with_example()).stderr
    assert "4 of 6 passed" in said
    codes = {deviation.code for deviation in verify(tmp_path / "run").runners["katas"].deviations}
    assert codes >= {"concurrency", "extra-body"}
