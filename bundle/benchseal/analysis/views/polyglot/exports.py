"""A Polyglot run as CSV, and as a row in the form of Aider's leaderboard."""

import shlex

import yaml

from benchseal.analysis.spreadsheet import Cell, to_csv
from benchseal.format.text import day
from benchseal.protocols.polyglot.deviations import AIDERS
from benchseal.protocols.polyglot.records import PolyglotEvidence
from benchseal.protocols.polyglot.summary import PolyglotSummary, TaskResult
from benchseal.protocols.shared.corpus import language_of


def _dollars(microusd: int | None) -> float | None:
    return None if microusd is None else microusd / 10**6


def _row(model: str, claim: str, result: TaskResult) -> dict[str, Cell]:
    return {
        "task": result.task,
        "language": language_of(result.task),
        "first_pass": result.first_pass,
        "final_pass": result.final_pass,
        "audited_pass": result.audited_pass,
        "attempts": result.attempts,
        "cause": result.cause,
        "audit_findings": " / ".join(map(str, result.findings)),
        "identical_to_reference": result.identical,
        "duration_ms": result.duration_ms,
        "api_ms": result.use.api_ms,
        "test_ms": result.test_ms,
        "requests": result.use.requests,
        "cut_offs": result.use.cut_offs,
        "input_tokens": result.use.input_tokens,
        "output_tokens": result.use.output_tokens,
        "cost_usd": _dollars(result.use.cost_microusd),
        "model": model,
        "claim": claim,
    }


def csv_table(evidence: PolyglotEvidence, summary: PolyglotSummary) -> bytes:
    """A row for each finished task, of which there is at least one."""
    results = summary.results
    rows = [_row(evidence.plan.spec.model.name, summary.claim, result) for result in results]
    return to_csv(list(rows[0]), (list(row.values()) for row in rows))


def leaderboard_row(evidence: PolyglotEvidence, summary: PolyglotSummary) -> bytes:
    """Upstream's fields with upstream's meanings, and then what a reader must know to compare the row."""
    spec, results = evidence.plan.spec, summary.results
    entries = [evidence.units[result.task] for result in results]
    attempts = [attempt for entry in entries for attempt in entry.result.attempts]
    edits = [attempt.edit for attempt in attempts]
    date = day(min(entry.started for entry in entries))
    passes = {
        number: sum(result.final_pass and result.attempts <= number for result in results)
        for number in range(1, min(spec.rules.attempts, 100) + 1)
    }
    malformed = sum(any(item.edit.malformed for item in entry.result.attempts) for entry in entries)
    exhausted = sum(edit.over_limit for edit in edits) + sum(
        exchange.outcome == "context-exhausted" or exchange.cut_off
        for attempt in attempts
        for exchange in attempt.exchanges
        if exchange.purpose not in ("summary", "probe")
    )
    commit = AIDERS.get(spec.aider.source_sha256)
    row = {
        "dirname": f"{date}--benchseal",
        "test_cases": len(results),
        "model": spec.model.name,
        "edit_format": spec.rules.edit_format,
        "commit_hash": None if commit == spec.aider.version else commit,
        "reasoning_effort": spec.rules.reasoning_effort or None,
        **{f"pass_rate_{number}": round(100 * count / len(results), 1) for number, count in passes.items()},
        **{f"pass_num_{number}": count for number, count in passes.items()},
        "percent_cases_well_formed": round(100 - 100 * malformed / len(results), 1),
        "error_outputs": sum(edit.error_outputs for edit in edits),
        "num_malformed_responses": sum(edit.malformed for edit in edits),
        "num_with_malformed_responses": malformed,
        "user_asks": sum(edit.user_asks for edit in edits),
        "lazy_comments": sum(edit.lazy_comments for edit in edits),
        "syntax_errors": sum(attempt.syntax_errors for attempt in attempts),
        "indentation_errors": sum(attempt.indentation_errors for attempt in attempts),
        "exhausted_context_windows": exhausted,
        "prompt_tokens": summary.use.input_tokens,
        "completion_tokens": summary.use.output_tokens,
        "test_timeouts": summary.test_timeouts,
        "total_tests": summary.tasks,
        "command": shlex.join(("benchseal", "run", "polyglot", "--set", f"model.name={spec.model.name}")),
        "date": date,
        "versions": spec.aider.version,
        "seconds_per_case": round(
            sum(item.edit_ms - item.lost_ms for item in attempts) / len(results) / 1000, 1
        ),
        "total_cost": _dollars(summary.use.cost_microusd),
        "benchseal": {
            "protocol": summary.protocol,
            "status": summary.status,
            "claim": summary.claim,
            "corpus": str(spec.corpus),
            "test_double": spec.model.test_double,
            "audited_pass": summary.audited_pass,
            "deviations": [str(deviation) for deviation in summary.deviations],
        },
    }
    return yaml.safe_dump([row], sort_keys=False, width=2**16).encode()
