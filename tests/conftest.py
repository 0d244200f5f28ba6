import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.once import SHARED_VARIABLE

ROOT = Path(__file__).parents[1]
# These files start first, so that no worker is left alone with one of them at the end.
LONGEST_FIRST = (
    "tests/exercism/test_languages.py",
    "tests/rlvr/test_runs.py",
    "tests/whole/test_all.py",
    "tests/polyglot/test_false_passes.py",
    "tests/whole/test_frozen.py",
    "tests/reproduce/test_command.py",
    "tests/reproduce/test_models.py",
    "tests/site/test_command.py",
    "tests/polyglot/test_attempts.py",
    "tests/engine/dask/test_workers.py",
    "tests/course/test_runs.py",
    "tests/site/test_browser.py",
    "tests/mnist/test_runner.py",
    "tests/whole/test_project.py",
    "tests/model/test_settings.py",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("search", settings.get_profile("seeded"), derandomize=False, max_examples=2000)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, and the processes that get our Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Without bytecode, each of the hundreds of commands that the tests start would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# torch's threads would spin while they wait for each other, on the core that the other worker needs.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    if settings().derandomize:
        # Hypothesis also draws literals from our imported modules, which vary with the tests that ran before.
        providers.is_local_module_file = lambda _path: False
    if hasattr(config, "workerinput"):
        return
    shared = tempfile.TemporaryDirectory(prefix="benchseal-tests-")
    config.add_cleanup(shared.cleanup)
    os.environ[SHARED_VARIABLE] = shared.name


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports torch and SciPy, whose objects the garbage collector would scan again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_unconfigure():
    gc.unfreeze()  # Torch's bindings would report frozen objects as leaks.


def pytest_collection_modifyitems(items):
    ranks = {ROOT / name: rank for rank, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_files(tmp_path_factory):
    """Tests share the user's cache, because toolchains are large, but not their settings or key."""
    with pytest.MonkeyPatch.context() as patch:
        if data := os.environ.get("BENCHSEAL_DATA"):
            patch.setenv("BENCHSEAL_DATA", str(Path(data).expanduser().resolve()))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(autouse=True)
def _with_no_other_tests_secrets(monkeypatch):
    """A process hides for good what its settings named, and a worker runs the settings of many tests."""
    monkeypatch.setattr("benchseal.sealing.redaction._hidden_folders", set())
    monkeypatch.setattr("benchseal.secrets.known._remembered", {})


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("BENCHSEAL_DATA"):
        pytest.skip("needs the public data sets: name their folder in BENCHSEAL_DATA")
    return Path(os.environ["BENCHSEAL_DATA"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("cuda"):
        report.outcome = "failed"
        report.longrepr = f"A test may not skip in CI: {report.longrepr}"
    return report
