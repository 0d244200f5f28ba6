import subprocess

import pytest

from tests.imported.files import KEY
from tests.imported.harnesses.environment import HERE, INSPECT, LM_EVAL, OLDEST_INSPECT, python_with
from tests.once import built_once


def _fresh(requirement, script):
    def build(folder):
        command = [*python_with(requirement), HERE / script, folder, KEY]
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder, start_new_session=True)
        assert done.returncode == 0, done.stderr[-3000:]

    return built_once(build, "harness", requirement, script)


@pytest.fixture(scope="session")
def inspect_logs():
    return _fresh(INSPECT, "run_inspect.py")


@pytest.fixture(scope="session", params=[OLDEST_INSPECT, INSPECT])
def any_inspect_logs(request):
    return _fresh(request.param, "run_any_inspect.py")


@pytest.fixture(scope="session")
def lm_eval_logs():
    return _fresh(LM_EVAL, "run_lm_eval.py")
