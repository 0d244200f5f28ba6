"""What both versions of the protocol show for the same records: figures, clocks and misread thinking."""

import csv
import io
import json

import pytest

from benchseal import verify
from benchseal.format.records import sha256
from benchseal.format.run_folder import RECORD, process_id, process_path, unit_folder
from tests.cli import benchseal
from tests.first_version import as_version_1
from tests.forgery import edit_json, rederive
from tests.model_double import thinking_reply
from tests.polyglot.replies import whole
from tests.polyglot.small_run import WRONG
from tests.runs import copied_run

FAILED, PASSED = "python/bus-fare", "python/shelf-label"
DRAFT, BETTER = WRONG[FAILED], whole({"bus_fare.py": "def fare(zones, age):\n    return 100 * zones"})


@pytest.fixture
def run(tmp_path):
    return copied_run("polyglot", tmp_path / "run")


def record_of(run, task):
    return run / unit_folder("polyglot", task) / RECORD


def first_request(record):
    return record["result"]["attempts"][0]["exchanges"][0]


def add_slow_probe(record):
    attempt = record["result"]["attempts"][-1]
    last = attempt["exchanges"][-1]
    started = last["started"] + last["duration_ms"]
    attempt["exchanges"].append(last | {"purpose": "probe", "started": started, "duration_ms": 171_000})
    for holder, name in ((attempt, "edit_ms"), (attempt, "lost_ms"), (record, "duration_ms")):
        holder[name] += 171_000


@pytest.mark.parametrize("version", [1, 2])
def test_a_probe_is_in_no_figure_that_is_shown(run, version):
    before = benchseal("export", run).stdout
    edit_json(record_of(run, PASSED), add_slow_probe)
    rederive(as_version_1(run, "polyglot") if version == 1 else run)
    report = verify(run).runners["polyglot"]
    assert report.summary["use"]["requests"] == {1: 4, 2: 3}[version]
    assert benchseal("export", run).stdout == before
    api_ms = sum(int(row["api_ms"]) for row in csv.DictReader(io.StringIO(before)))
    assert api_ms == report.summary["times"]["api_ms"]
    assert any("Requests 3, cut off 0; tokens 300 in" in line for line in report.meaning.shows)


def test_requests_of_two_sittings_may_overlap_after_the_clock_is_set_back(run):
    def start_with_the_other(record):
        shift = first_request(record)["started"] - first_request(other)["started"]
        for timed in (record, first_request(record)):
            timed["started"] -= shift
        first_request(record)["duration_ms"] = 10

    edit_json(record_of(run, FAILED), lambda record: first_request(record).update(duration_ms=10))
    other = json.loads(record_of(run, FAILED).read_bytes())
    edit_json(record_of(run, PASSED), start_with_the_other)
    assert "overlaps another" in str(verify(run).problems)

    process = (run / process_path(other["process"])).read_bytes() + b"\n"
    second = process_id(process)
    (run / process_path(second)).write_bytes(process)
    edit_json(record_of(run, PASSED), lambda record: record.update(process=second))
    opened = {"event": "opened", "at": other["started"], "process": second, "conditions": {}}
    with (run / "polyglot/journal.jsonl").open("a") as journal:
        print(json.dumps(opened), file=journal)
    # The second sitting warms up, and puts on record a call of the first, which was killed.
    ready = {"note": "model-ready", "load_ms": 0, "warm_up_ms": 0, "context_tokens": 32768, "exchanges": []}
    killed = {
        "note": "model-abandoned",
        "unit": PASSED,
        "reason": "the process was killed",
        "exchanges": [first_request(other)],
    }
    for number, note in enumerate((ready, killed), len(list(run.glob("polyglot/notes/*"))) + 1):
        entry = other | {"id": f"{number:04}", "process": second, "attachments": {}, "result": note}
        (folder := run / f"polyglot/notes/{number:04}").mkdir()
        (folder / RECORD).write_text(json.dumps(entry))
    rederive(run)
    assert verify(run).runners["polyglot"].status == "complete"


def reply_instead(run, sent, **fields):
    """Put another response into the transcript of the failed task, whose tested file is `DRAFT`."""
    transcript = record_of(run, FAILED).with_name("exchanges.jsonl")
    first, rest = transcript.read_bytes().split(b"\n", 1)
    response = json.dumps(sent)
    data = json.dumps(json.loads(first) | {"response": response}).encode() + b"\n" + rest
    transcript.write_bytes(data)

    def change(record):
        record["attachments"]["exchanges.jsonl"].update(sha256=sha256(data), size=len(data))
        first_request(record).update(response_sha256=sha256(response.encode()), **fields)

    edit_json(record_of(run, FAILED), change)


@pytest.mark.parametrize(
    ("form", "thinking", "answer", "understated"),
    [
        ("inline", f"\n{DRAFT}", f"\n{BETTER}", True),
        ("closing tag", DRAFT, f"\n{BETTER}", True),
        ("inline", "So.", BETTER, True),
        ("inline", f"\n{BETTER}", f"\n{DRAFT}", False),
        ("inline", DRAFT, "I give up.", False),
        ("reasoning_content", DRAFT, BETTER, False),
    ],
)
def test_an_old_score_is_understated_only_if_thinking_spoiled_an_edit(
    run, form, thinking, answer, understated
):
    reply_instead(run, thinking_reply(form, thinking, answer))
    report = verify(as_version_1(run, "polyglot"))
    assert [warning.code for warning in report.warnings] == ["understated"] * understated


def test_thinking_that_aider_never_saw_understates_nothing(run):
    reply_instead(run, thinking_reply("inline", DRAFT, BETTER), thinking_characters=len(DRAFT))
    rederive(run)
    report = verify(run)
    assert (report.problems, report.warnings) == ((), ())


def test_a_run_in_which_most_tasks_were_refused_earns_no_claim(run):
    def refuse(record):
        result = record["result"]
        result.update(attempts=failed["attempts"], audit=None)
        for attempt in result["attempts"]:
            attempt["edit"].update(files={}, applied=False)
            attempt["edit_ms"] = attempt["lost_ms"] = attempt["test"]["duration_ms"] = 0
            attempt["exchanges"][0].update(outcome="content-filter", started=record["started"], duration_ms=0)

    failed = json.loads(record_of(run, FAILED).read_bytes())["result"]
    for task, status in ((FAILED, "complete"), (PASSED, "failed")):
        edit_json(record_of(run, task), refuse)
        rederive(run)
        assert verify(run).runners["polyglot"].status == status
    assert verify(run).runners["polyglot"].summary["failures"] == {"content-filter": [FAILED, PASSED]}
