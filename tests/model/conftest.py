import pytest

from tests.model.bench import Bench
from tests.model_double import ModelDouble


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "run")


@pytest.fixture
def double():
    with ModelDouble() as running:
        yield running
