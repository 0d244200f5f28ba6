from contextlib import ExitStack

import pytest

from benchseal_runners.exercism.corpus import load_corpus
from tests.model_double import ModelDouble
from tests.polyglot.harness import AiderHarness
from tests.polyglot.replies import References
from tests.sandboxes import any_sandbox  # noqa: F401


@pytest.fixture(scope="session")
def samples():
    return load_corpus("samples").select()


@pytest.fixture
def double(samples):
    with ModelDouble(References(samples.values()), context=32768) as running:
        yield running


@pytest.fixture(scope="session")
def aiders():
    """One Aider for each set of rules, since it takes seconds to start."""
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def harness(any_sandbox, aiders, samples, double, tmp_path):  # noqa: F811
    return AiderHarness(any_sandbox, aiders, samples, double, tmp_path)
