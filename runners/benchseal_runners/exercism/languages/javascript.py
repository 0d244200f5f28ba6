"""JavaScript, under Jest, with one shared `node_modules`. The cache holds npm, Jest and Babel, compiled."""

import json
import shutil
from pathlib import Path

from benchseal.locations import cache_folder
from benchseal_runners.exercism.languages.fetching import run_client
from benchseal_runners.exercism.languages.language import CACHE, LIBRARIES, LOCKS, Language, Libraries

_LOCK = LOCKS / "npm" / "package-lock.json"


def _fetch(toolchain: Path, folder: Path) -> None:
    shutil.copytree(_LOCK.parent, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    npm = (toolchain / "bin/node", toolchain / "lib/node_modules/npm/bin/npm-cli.js")
    options = ("--ignore-scripts", "--no-audit", "--no-fund", "--cache", cache_folder() / "npm-packages")
    run_client(toolchain, [*npm, "ci", *options], folder)


def _versions() -> dict[str, str]:
    return {"jest": json.loads(_LOCK.read_bytes())["packages"]["node_modules/jest"]["version"]}


LANGUAGE = Language(
    name="javascript",
    command=(
        f"{{ [ -e node_modules ] || ln -s {LIBRARIES}/node_modules; }}"
        r" && sed -i 's/\bxtest(/test(/g' *.spec.js && npm run test"
    ),
    tools={"node": "nodejs"},
    seconds=3,
    build_files=("package.json",),
    variables={"npm_config_update_notifier": "false"},
    tuning={
        "NODE_OPTIONS": f"--require={CACHE}/start.js",
        "PATH": f"{CACHE}/bin:/opt/benchseal/javascript/bin:/usr/bin",
    },
    libraries=Libraries(_LOCK, _fetch, _versions, megabytes=12),
    faster_than={
        "20ac42b3ec001bfc22b19fed341f414c8f31a8543a1655ee0fe0aa7913820442": (
            "bb2b5f9dcd425eef41919f49e305f8d32b346f162d1c04b1014285f2158f68f8"
        )
    },
)
