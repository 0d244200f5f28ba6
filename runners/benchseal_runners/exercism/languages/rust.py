"""Rust, under cargo, with vendored crates. The cache holds a task's crates, compiled."""

import re
import shutil
import tomllib
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.locations import cache_folder
from benchseal.protocols.shared.testbed import TestInventory
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages.fetching import run_client
from benchseal_runners.exercism.languages.inventory import inventory_of
from benchseal_runners.exercism.languages.language import (
    CACHE,
    LOCKS,
    Language,
    Libraries,
    by_suffix,
    files_among,
)
from benchseal_runners.sandbox import TaskFolder

_LOCK = LOCKS / "crates" / "Cargo.lock"
_EXAMPLE_MANIFEST = ".meta/Cargo-example.toml"
_DEFAULT_REGISTRY = "registry+https://github.com/rust-lang/crates.io-index"
"""Cargo's fixed name for it, whichever mirror serves it. The lock is kept without."""

_RESULT = re.compile(r"^test (.+?) \.\.\. (ok|FAILED|ignored)\b", re.MULTILINE)
_OUTCOMES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def _fetch(toolchain: Path, folder: Path) -> None:
    shutil.copyfile(_LOCK.with_name("Cargo.toml"), folder / "Cargo.toml")
    lock = _LOCK.read_text().replace("checksum = ", f'source = "{_DEFAULT_REGISTRY}"\nchecksum = ')
    (folder / "Cargo.lock").write_text(lock)
    command = [
        str(toolchain / "bin/cargo"),
        "vendor",
        "--locked",
        "--respect-source-config",
        "--versioned-dirs",
    ]
    run_client(toolchain, command, folder, CARGO_HOME=str(cache_folder() / "cargo-packages"))


def _reference(task: Task) -> dict[str, bytes]:
    manifest = task.files.get(_EXAMPLE_MANIFEST)
    return by_suffix(task) | ({"Cargo.toml": manifest} if manifest else {})


def _manifests_with_crates(task: Task) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for path, data in files_among(task, "Cargo.toml", _EXAMPLE_MANIFEST).items():
        try:
            manifest = tomllib.loads(data.decode("utf-8-sig"))
        except ValueError as error:
            raise CannotProceed(f"{task.id}: {path} is not valid TOML: {error}.") from None
        if manifest.get("dependencies"):
            found[f"{len(found)}/Cargo.toml"] = data
    return found


def _inventory(output: str, report: TaskFolder) -> TestInventory:
    return inventory_of((_OUTCOMES[outcome], name) for name, outcome in _RESULT.findall(output))


LANGUAGE = Language(
    name="rust",
    command=f"cp -r {CACHE}/cargo /tmp/.cargo && cargo test -- --include-ignored",
    tools={"rust": "rust"},
    seconds=2,
    build_files=("Cargo.toml",),
    tuning={"RUSTC_WRAPPER": f"{CACHE}/compile.sh"},
    libraries=Libraries(_LOCK, _fetch, dict, megabytes=6),
    reference=_reference,
    inventory=_inventory,
    seed=_manifests_with_crates,
    faster_than={
        "e664a9b271e9a3da4e1cee9105ea880ddba0ec8cd70de97e6ccd415b48303227": (
            "9324757315fa54046031575942788dac885b1ffc4f3092f975d3e4ef01a90be1"
        )
    },
)
