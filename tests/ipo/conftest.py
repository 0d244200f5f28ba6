from contextlib import closing

import pytest

from benchseal_runners.ipo.workers import Pool
from tests.sandboxes import any_sandbox, sandbox  # noqa: F401


@pytest.fixture(scope="session")
def pool(any_sandbox):  # noqa: F811
    with closing(Pool(any_sandbox, 1)) as opened:
        yield opened


@pytest.fixture
def worker(pool):
    with pool.worker() as borrowed:
        yield borrowed
