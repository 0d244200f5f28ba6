"""Fixtures that give a real, open sandbox. Import them into a test module or a conftest.py."""

import pytest

from benchseal.errors import CannotProceed
from benchseal_runners.sandbox import open_sandbox, sandbox_record

BACKENDS = ("docker", "bubblewrap", "landlock")


def require(name):
    try:
        sandbox_record(name)
    except CannotProceed as refusal:
        pytest.skip(f"needs {name}: {refusal.cause}")
    return name


@pytest.fixture(scope="session", params=BACKENDS)
def backend(request):
    return require(request.param)


@pytest.fixture(scope="session", params=BACKENDS)
def sandbox(request):
    with open_sandbox(require(request.param)) as opened:
        yield opened


@pytest.fixture(scope="session")
def any_sandbox():
    """For tests whose subject is not the sandbox: the back end that starts fastest."""
    with open_sandbox(require("bubblewrap")) as opened:
        yield opened
