"""Build something expensive once for a whole test session, however many workers need it."""

import hashlib
import os
import shutil
from pathlib import Path

from filelock import FileLock

SHARED_VARIABLE = "TESTS_SHARED_FOLDER"


def built_once(build, *key):
    """Return the folder that `build(folder)` filled for this key. Other workers wait for the first."""
    folder = Path(os.environ[SHARED_VARIABLE], hashlib.sha256(repr(key).encode()).hexdigest()[:16])
    done = folder.with_suffix(".done")
    with FileLock(folder.with_suffix(".lock")):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder
