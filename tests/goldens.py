"""Read the golden runs under tests/frozen, and say what they must cover. A run is its files by path."""

import ast
import gzip
import json
import re
import tarfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
FROZEN = ROOT / "tests/frozen"
UNRELEASED = ROOT / "tests/whole/unreleased_deviations.txt"
DERIVED = re.compile(r"[^/]+/(summary\.json|triples\.jsonl|tasks\.jsonl)")
LABELS = "mnist/inputs/t10k-labels-idx1-ubyte"
PROBLEMS = "ipo/inputs/problems.jsonl"

_ENDINGS = "planned incomplete failed complete none"
STATUSES_AND_CLAIMS = {
    "selfcheck": f"{_ENDINGS} smoke executed real-data",
    "polyglot": f"{_ENDINGS} smoke executed real-data local-benchmark",
    "mnist": f"{_ENDINGS} smoke executed real-data",
    "course": f"{_ENDINGS} smoke executed",
    "ipo": f"{_ENDINGS} smoke executed real-data",
    "rlvr": f"{_ENDINGS} smoke executed real-data",
    "anchors": f"{_ENDINGS} executed",
    "items": f"{_ENDINGS} smoke executed",
    "imported": f"{_ENDINGS} smoke executed",
}
"""All that each family of protocols can give."""


def stored_runs(without=None):
    """Give the runs of every `runs.tar.xz` as `FOLDER/RUN`, but for those in the folder `without`."""
    runs = defaultdict(dict)
    for path in sorted(FROZEN.glob("**/runs.tar.xz")):
        if without in path.parents:
            continue
        with tarfile.open(path) as archive:
            for member in archive:
                run, _, name = member.name.partition("/")
                runs[f"{path.parent.relative_to(FROZEN)}/{run}"][name] = archive.extractfile(member).read()
    return dict(runs)


def summaries_in(runs):
    named = (item for files in runs for item in files.items())
    return [json.loads(data) for name, data in named if re.fullmatch(r"[^/]+/summary\.json", name)]


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def with_public_data(files, data_folder):
    """Put back the public data that a stored run leaves out. `data_folder()` is called only if it has any."""
    if LABELS not in files and b"t10k-labels" in files.get("mnist/plan.json", b""):
        files = with_mnist_labels(files, data_folder())
    if "ipo/plan.json" in files and PROBLEMS not in files:
        files = with_humaneval(files, data_folder())
    return files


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


def claims_lacking(protocol, summaries):
    """List the statuses and claims of a protocol that no summary has, and those that the table lacks."""
    own = [summary for summary in summaries if summary["protocol"] == protocol]
    found = {summary[field] for summary in own for field in ("status", "claim")}
    wanted = set(STATUSES_AND_CLAIMS.get(protocol.partition("-")[0], "").split())
    unlisted = [f"{name} in STATUSES_AND_CLAIMS of tests/goldens.py" for name in sorted(found - wanted)]
    return sorted(wanted - found) + unlisted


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


def codes_under(node, module):
    """Find the deviation codes that this part of a module writes out."""
    codes = set()
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Deviation"):
            named = [keyword.value for keyword in call.keywords if keyword.arg == "code"]
            for code in (*call.args[:1], *named):
                codes |= texts_of(code, module)
    return codes


def codes_in(paths):
    sources = (path.read_text() for path in paths)
    modules = [ast.parse(source) for source in sources if "Deviation(" in source]
    return {code for module in modules for code in codes_under(module, module)}


def codes_of(family):
    """Find the codes in one family's own modules, and in the shared functions that these call."""
    protocols = ROOT / "bundle/benchseal/protocols"
    paths = [*protocols.glob(f"{family}.py"), *protocols.glob(f"{family}/**/*.py")]
    called = {name for path in paths for name in re.findall(r"(\w+)\(", path.read_text())}
    codes = codes_in([*paths, *ROOT.glob(f"runners/*/{family}/**/*.py")])
    for module in (ast.parse(path.read_text()) for path in protocols.glob("shared/*.py")):
        for function in module.body:
            if isinstance(function, ast.FunctionDef) and function.name in called:
                codes |= codes_under(function, module)
    return codes
