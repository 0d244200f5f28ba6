import subprocess

import pytest

from tests.imported.files import KEY
from tests.imported.harnesses.environment import HERE, INSPECT, LM_EVAL, python_with


def _fresh(requirement, script, folder):
    command = [*python_with(requirement), HERE / script, folder, KEY]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, start_new_session=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return folder


@pytest.fixture(scope="session")
def inspect_logs(tmp_path_factory):
    return _fresh(INSPECT, "run_inspect.py", tmp_path_factory.mktemp("inspect"))


@pytest.fixture(scope="session")
def lm_eval_logs(tmp_path_factory):
    return _fresh(LM_EVAL, "run_lm_eval.py", tmp_path_factory.mktemp("lm-eval"))
