import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, and the processes that get our Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_files(tmp_path_factory):
    """Tests share the user's cache, because toolchains are large, but not their settings or key."""
    with pytest.MonkeyPatch.context() as patch:
        if data := os.environ.get("BENCHSEAL_DATA"):
            patch.setenv("BENCHSEAL_DATA", str(Path(data).expanduser().resolve()))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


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
