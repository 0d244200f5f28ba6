"""Python imports this at the start of every process of a lesson, and it reports when that process exits.

It runs in the course's own interpreter, which may be old and have no benchseal. It never imports torch.
"""

import atexit
import importlib.machinery
import importlib.util
import json
import os
import platform
import sys
from pathlib import Path


def _report(folder: str) -> None:
    torch = sys.modules.get("torch")
    found: dict[str, object] = {"python": platform.python_version()}
    if torch is not None:
        found["torch"] = str(torch.__version__)
        if torch.cuda.is_initialized():
            found["gpu"] = torch.cuda.get_device_name()
            found["peak_cuda_bytes"] = torch.cuda.max_memory_allocated()
    Path(folder, f"{os.getpid()}.json").write_text(json.dumps(found))


def _run_shadowed_sitecustomize() -> None:
    others = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "BENCHSEAL_REPORTS" in os.environ:
    atexit.register(_report, os.environ["BENCHSEAL_REPORTS"])
_run_shadowed_sitecustomize()
