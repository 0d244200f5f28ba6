"""The rules that keep a runner in its own folders, and the trust path small."""

import ast
import re
import subprocess
import sys
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import pytest

from benchseal import verify
from benchseal.protocols import families
from benchseal_runners.registry import kinds

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "bundle/benchseal", ROOT / "runners/benchseal_runners", ROOT / "site/benchseal_site"]
RUNNERS = {*kinds(), *families()} - {"items"}
TRUST_PATH = {"format", "bag", "signing", "verifier", "protocols", "errors"}
ALLOWED_NAMES = {
    # The names that another package's runner may not take.
    "benchseal.protocols.items": RUNNERS,
    # The name of the corpus's repository.
    "benchseal_runners.exercism.corpus.sources": {"polyglot"},
    # A frozen deviation code, which has the runner's name.
    "benchseal.wording.deviations": {"selfcheck"},
    # The records of a training run, which that protocol defines for every runner that trains.
    **{f"benchseal_runners.training.{name}": {"mnist"} for name in ("device", "faults", "runner")},
    # An option of MkDocs.
    "benchseal_site.build.run_mkdocs": {"anchors"},
    # Extras of pyproject.toml, which have the runners' names.
    "benchseal.explaining": {"mnist", "rlvr"},
    # The mark of any result that another harness graded, and its anchor.
    "benchseal_site.pages.shown": {"imported"},
    "benchseal_site.pages.trust": {"imported"},
}


def modules():
    for package in PACKAGES:
        for path in package.rglob("*.py"):
            if "samples" not in path.parts:
                yield (
                    ".".join(path.relative_to(package.parent).with_suffix("").parts),
                    ast.parse(path.read_text()),
                )


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def runners_named(tree):
    """By an import, an attribute, or a string that is a runner's or a protocol's name."""
    words = {word for name in imported(tree) for word in name.split(".")}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            words.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            words.add(re.sub(r"(-\w+)?-v\d+$|[-/]$", "", node.value))
    return words & RUNNERS


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_package_has_few_loose_modules(package):
    assert len(list(package.glob("*.py"))) <= 8


def test_no_shared_module_names_a_runner():
    shared = {name: tree for name, tree in modules() if RUNNERS.isdisjoint(re.split("[._]", name))}
    assert "benchseal.analysis.two_runs" in shared
    named = {name: runners_named(tree) - ALLOWED_NAMES.get(name, set()) for name, tree in shared.items()}
    assert {name: found for name, found in named.items() if found} == {}


@pytest.mark.parametrize(
    "source", ["x == 'ipo'", "settings.ipo", "from benchseal.protocols.ipo import x", "'ipo-v1'", "f('ipo-')"]
)
def test_the_search_for_names_finds_each_form(source):
    assert runners_named(ast.parse(source)) == {"ipo"}


def test_only_commands_import_the_command_line():
    commands = {entry.module for entry in distribution("benchseal").entry_points}
    commands |= {"benchseal.__main__", "benchseal_runners.mnist.train"}
    importers = {
        name for name, tree in modules() if any(one.startswith("benchseal.cli.") for one in imported(tree))
    }
    assert [name for name in importers - commands if not {"cli", "commands"} & set(name.split("."))] == []


def test_the_trust_path_imports_nothing_outside_itself():
    for name, tree in modules():
        if name.startswith("benchseal.") and name.split(".")[1] in TRUST_PATH:
            parts = {tuple(one.split(".")[:2]) for one in imported(tree) if one.startswith("benchseal")}
            assert parts <= {("benchseal", part) for part in TRUST_PATH}, name


def test_each_protocol_has_its_wording():
    assert all(callable(import_module(f"benchseal.wording.{family}").describe) for family in families())


def test_a_fault_in_a_sentence_changes_no_verdict(monkeypatch):
    frozen = ROOT / "tests/frozen/v1"
    monkeypatch.setattr("benchseal.wording.anchors.describe", lambda evidence, summary: 1 / 0)
    report = verify(frozen / "bundle.zip", keys=frozen / "signer.pub")
    assert report.verdict == "verified"
    assert "ZeroDivisionError" in report.runners["anchors"].meaning.headline


def test_verify_loads_only_the_trust_path_and_its_own_command():
    frozen = ROOT / "tests/frozen/v1"
    script = (
        "import sys; from benchseal.cli import invoke; code = invoke(sys.argv[1:]);"
        "print(*sys.modules, file=sys.stderr); sys.exit(code)"
    )
    command = [sys.executable, "-c", script, "verify", frozen / "bundle.zip", "--key", frozen / "signer.pub"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    ours = {name for name in loaded if name.startswith("benchseal")}
    outside = {name for name in ours if name.partition("benchseal.")[2].partition(".")[0] not in TRUST_PATH}
    assert "benchseal.verifier.checks" in ours
    printing = {"benchseal.console", "benchseal.cli", "benchseal.cli.options", "benchseal.cli.verify"}
    printing |= {name for name in outside if name.startswith("benchseal.secrets")}
    collections = {"benchseal.collection", "benchseal.cli.cores", "benchseal.cli.verify_collection"}
    wording = {name for name in outside if name.startswith("benchseal.wording")}
    assert outside - wording == {"benchseal", "benchseal.report", *printing, *collections}
    assert not {"torch", "docker", "httpx", "jinja2", "numpy", "yaml"} & set(loaded)
