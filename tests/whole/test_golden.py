"""Every summary that a release could write recomputes to the same bytes.

Each `runs.tar.xz` under tests/frozen holds run folders with the summaries that its release gave them. These
tests use only the public surface and the stored files, so that moving code never means editing them.
"""

import json
import zipfile

import pytest

from benchseal import seal, verify
from tests.cli import benchseal
from tests.goldens import (
    DERIVED,
    ROOT,
    UNRELEASED,
    claims_lacking,
    codes_in,
    stored_runs,
    summaries_in,
    with_public_data,
    write_files,
)

RUNS = stored_runs()
SUMMARIES = summaries_in(RUNS.values())


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("golden") / "key"
    benchseal("keygen", path)
    return path


@pytest.mark.parametrize("run", RUNS)
def test_a_golden_run_recomputes_to_the_same_bytes(run, key, tmp_path, request):
    files = with_public_data(RUNS[run], lambda: request.getfixturevalue("data_folder"))

    # `verify` compares values, so the derived files are left out and `seal` writes them anew. A runner
    # without a plan keeps its summary, which is all that names its protocol.
    derived = {name: data for name, data in files.items() if DERIVED.fullmatch(name)}
    kept = [name for name in files if name not in derived or f"{name.split('/')[0]}/plan.json" not in files]
    write_files(tmp_path / "run", {name: files[name] for name in kept})
    seal(tmp_path / "run", tmp_path / "bundle.zip", key=key)

    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        paths = {path.partition("/data/")[2]: path for path in bundle.namelist() if "/data/" in path}
        assert paths.keys() == files.keys()
        for name, golden in derived.items():
            assert bundle.read(paths[name]).decode() == golden.decode(), name
    report = verify(tmp_path / "bundle.zip", keys=key.with_suffix(".pub"))
    assert report, report.problems


@pytest.mark.parametrize("protocol", sorted({summary["protocol"] for summary in SUMMARIES}))
def test_every_claim_and_status_has_a_golden(protocol):
    assert not claims_lacking(protocol, SUMMARIES)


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
    sources = (*ROOT.glob("bundle/**/*.py"), *ROOT.glob("runners/**/*.py"))
    in_source = codes_in(sources) | codes_named_after_fields(tmp_path)
    assert {"resumed", "edit-format", "epochs"} <= in_source, "the search for codes no longer finds them"
    golden = {deviation["code"] for summary in SUMMARIES for deviation in summary["deviations"]}
    lines = UNRELEASED.read_text().splitlines()
    unreleased = {line for line in lines if line and not line.startswith("#")}
    assert not in_source - golden - unreleased, "list a new code in tests/whole/unreleased_deviations.txt"
    assert not unreleased & golden, "a code with a golden is released"
