"""Every summary that a release could write recomputes to the same bytes.

Each `runs.tar.xz` under tests/frozen holds run folders with the summaries that its release gave them. These
tests use only the public surface and the stored files, so that moving code never means editing them.
"""

import ast
import gzip
import json
import re
import tarfile
import zipfile
from collections import defaultdict
from pathlib import Path

import pytest

from benchseal import seal, verify
from tests.cli import benchseal

ROOT = Path(__file__).parents[2]
DERIVED = re.compile(r"[^/]+/(summary\.json|triples\.jsonl|tasks\.jsonl)")
LABELS = "mnist/inputs/t10k-labels-idx1-ubyte"
PROBLEMS = "ipo/inputs/problems.jsonl"


def stored_runs():
    runs = defaultdict(dict)
    for path in sorted(ROOT.glob("tests/frozen/*/runs.tar.xz")):
        with tarfile.open(path) as archive:
            for member in archive:
                run, _, name = member.name.partition("/")
                runs[f"{path.parent.name}/{run}"][name] = archive.extractfile(member).read()
    return dict(runs)


RUNS = stored_runs()
SUMMARIES = [
    json.loads(data)
    for files in RUNS.values()
    for name, data in files.items()
    if name.endswith("/summary.json")
]


def with_mnist_labels(files, data_folder):
    """Put back the labels, and each right prediction, for which a `-` is stored."""
    labels = gzip.decompress((data_folder / "mnist/t10k-labels-idx1-ubyte.gz").read_bytes())

    def filled(found):
        pairs = zip(found[0], labels[8:], strict=True)
        return bytes(ord(str(label)) if guess == ord("-") else guess for guess, label in pairs)

    predictions = re.compile(rb'(?<="predictions": ")[0-9-]+')
    return {name: predictions.sub(filled, data) for name, data in files.items()} | {LABELS: labels}


def with_humaneval(files, data_folder):
    lines = []
    for line in gzip.decompress((data_folder / "ipo/HumanEval.jsonl.gz").read_bytes()).splitlines():
        row = json.loads(line)
        problem = {
            "id": row["task_id"],
            "prompt": row["prompt"],
            "reference": row["prompt"] + row["canonical_solution"],
            "tests": [row["test"]],
            "function_name": row["entry_point"],
            "has_check": True,
            "inputs": [],
        }
        lines.append(json.dumps(problem, ensure_ascii=False, separators=(",", ":")) + "\n")
    return files | {PROBLEMS: "".join(lines).encode()}


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("golden") / "key"
    benchseal("keygen", path)
    return path


@pytest.mark.parametrize("run", RUNS)
def test_a_golden_run_recomputes_to_the_same_bytes(run, key, tmp_path, request):
    files = RUNS[run]
    if "mnist/plan.json" in files and LABELS not in files and b"t10k-labels" in files["mnist/plan.json"]:
        files = with_mnist_labels(files, request.getfixturevalue("data_folder"))
    if "ipo/plan.json" in files and PROBLEMS not in files:
        files = with_humaneval(files, request.getfixturevalue("data_folder"))

    # `verify` compares values, so the derived files are left out and `seal` writes them anew. A runner
    # without a plan keeps its summary, which is all that names its protocol.
    derived = {name: data for name, data in files.items() if DERIVED.fullmatch(name)}
    for name, data in files.items():
        if name not in derived or f"{name.partition('/')[0]}/plan.json" not in files:
            path = tmp_path / "run" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    seal(tmp_path / "run", tmp_path / "bundle.zip", key=key)

    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        paths = {path.partition("/data/")[2]: path for path in bundle.namelist() if "/data/" in path}
        assert paths.keys() == files.keys()
        for name, golden in derived.items():
            assert bundle.read(paths[name]).decode() == golden.decode(), name
    report = verify(tmp_path / "bundle.zip", keys=key.with_suffix(".pub"))
    assert report, report.problems


@pytest.mark.parametrize(
    ("protocol", "claims"),
    [
        ("selfcheck-v1", "none smoke executed real-data"),
        ("polyglot-v1", "none smoke executed real-data local-benchmark"),
        ("mnist-real-v1", "none smoke executed real-data"),
        ("course-v1", "none smoke executed"),
        ("ipo-v1", "none smoke executed real-data"),
        ("anchors-v1", "none executed"),
    ],
)
def test_every_claim_and_status_has_a_golden(protocol, claims):
    own = [summary for summary in SUMMARIES if summary["protocol"] == protocol]
    assert {summary["claim"] for summary in own} == set(claims.split())
    assert {summary["status"] for summary in own} == {"planned", "incomplete", "failed", "complete"}


def texts_of(node, module):
    """The strings that an expression may be: a literal, either side of an `if`, or what a name was given."""
    if isinstance(node, ast.Constant):
        return {node.value}
    if isinstance(node, ast.IfExp):
        return texts_of(node.body, module) | texts_of(node.orelse, module)
    found = set()
    if isinstance(node, ast.Name):
        for other in ast.walk(module):
            if isinstance(other, ast.Assign) and node.id in map(ast.unparse, other.targets):
                found |= set() if isinstance(other.value, ast.Name) else texts_of(other.value, module)
    return found


def codes_written_out():
    codes = set()
    for path in (*ROOT.glob("bundle/**/*.py"), *ROOT.glob("runners/**/*.py")):
        source = path.read_text()
        if "Deviation(" not in source:
            continue
        module = ast.parse(source)
        for call in ast.walk(module):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Deviation"):
                named = [keyword.value for keyword in call.keywords if keyword.arg == "code"]
                for code in (*call.args[:1], *named):
                    codes |= texts_of(code, module)
    return codes


def codes_named_after_fields(folder):
    """Each of Polyglot's rules, and each part of an MNIST budget, gives a code when the user changes it."""
    benchseal("schema", "-o", folder)
    codes = set()
    for protocol, field in (("polyglot-v1", "edit_format"), ("mnist-real-v1", "batch_size")):
        records = json.loads((folder / f"{protocol}.plan.schema.json").read_bytes())["$defs"].values()
        [fields] = [record["properties"] for record in records if field in record.get("properties", ())]
        codes |= {name.replace("_", "-") for name in fields}
    return codes


def test_every_deviation_code_has_a_golden(tmp_path):
    in_source = codes_written_out() | codes_named_after_fields(tmp_path)
    assert {"resumed", "edit-format", "epochs"} <= in_source, "the search for codes no longer finds them"
    golden = {deviation["code"] for summary in SUMMARIES for deviation in summary["deviations"]}
    lines = Path(__file__).with_name("unreleased_deviations.txt").read_text().splitlines()
    unreleased = {line for line in lines if line and not line.startswith("#")}
    assert not in_source - golden - unreleased, "list a new code in tests/whole/unreleased_deviations.txt"
    assert not unreleased & golden, "a code with a golden is released"
