"""Python imports this at the start of every process of a lesson, and it reports on that process.

It runs in the course's own interpreter, which may be old and have no benchseal. It never imports torch.
"""

import atexit
import contextlib
import importlib.machinery
import importlib.util
import json
import os
import platform
import sys
from pathlib import Path


def _report(folder: Path) -> None:
    torch = sys.modules.get("torch")
    report: dict[str, object] = {
        "python": platform.python_version(),
        "path": [str(Path(entry).absolute()) for entry in sys.path],
        "modules": sorted({name.partition(".")[0] for name in list(sys.modules)}),
    }
    if torch is not None:
        report["torch"] = str(torch.__version__)
        if torch.cuda.is_initialized():
            report["gpu"] = torch.cuda.get_device_name()
            report["peak_cuda_bytes"] = torch.cuda.max_memory_allocated()
    (folder / f"{os.getpid()}.json").write_text(json.dumps(report))


def _write_whole_lines() -> None:
    """Unbuffered, `print` writes in pieces, and two workers' lines run into each other."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):
            stream.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]


def _watch_earlier_files(folder: Path, numbers: "dict[str, int]") -> None:
    """Note whether the script first reads or first discards each metrics file that an earlier run left.

    Nothing else tells a deterministic script, which writes the same rows again, from one that copies them.
    """

    def note(path: object, use: str) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            number = numbers.get(os.path.realpath(os.fsdecode(path)))
            if number is not None:
                # The first link stays, whichever process makes it.
                with contextlib.suppress(OSError):
                    (folder / f"{number}.use").symlink_to(use if os.path.lexists(path) else "discarded")

    def hook(event: str, arguments: "tuple[object, ...]") -> None:
        if event == "open" and isinstance(arguments[2], int):
            note(arguments[0], "discarded" if arguments[2] & os.O_TRUNC else "kept")
        elif event == "os.remove" and arguments[1] == -1:
            note(arguments[0], "discarded")
        elif event == "os.rename":
            note(arguments[0], "kept")
            note(arguments[1], "discarded")

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hook)


def _run_shadowed_sitecustomize() -> None:
    others = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "BENCHSEAL_REPORTS" in os.environ:
    _folder = Path(os.environ["BENCHSEAL_REPORTS"])
    atexit.register(_report, _folder)
    _write_whole_lines()
    if (_folder / "earlier").exists():
        _watch_earlier_files(_folder, json.loads((_folder / "earlier").read_text()))
_run_shadowed_sitecustomize()
