import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.options import json_option, private_key_option
from benchseal.console import say, show, show_json, table_lines
from benchseal.format.records import plain
from benchseal.format.text import counted, day, one_line
from benchseal.protocols.imported.results import Number
from benchseal.signing.keys import PrivateKey
from benchseal.wording import imported as wording
from benchseal_runners.imported.collecting import Added, add_each, evaluations_in
from benchseal_runners.imported.importer import Choices, Imported, import_results

MOST_ROWS = 40
MOST_FILES = 5


@click.command("import")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option("--out", metavar="RUN", type=click.Path(path_type=Path), help="A new run folder.")
@click.option(
    "--into",
    metavar="COLLECTION",
    type=click.Path(file_okay=False, path_type=Path),
    help="In place of --out: seal each evaluation into this folder, unless it is there already.",
)
@private_key_option(required=False, purpose="With --into, the signing key")
@click.option("--redact", is_flag=True, help="Replace keys and passwords in the copies, instead of refusing.")
@click.option("--id", metavar="COLUMN", help="In your own table, the column of ids.  [default: id]")
@click.option(
    "--score",
    "scores",
    multiple=True,
    metavar="COLUMN",
    help="In your own table, a column of scores.  [default: all with verdicts, or numbers from 0 to 1]",
)
@click.option(
    "--task", metavar="NAME", help="The benchmark that your own table is of.  [default: the file's name]"
)
@click.option("--name", help="What to call the run in comparisons, rankings and sites.")
@click.option("--model", metavar="NAME", help="The model's name.  [default: as in the files]")
@click.option(
    "--date",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M"]),
    metavar="YYYY-MM-DD",
    help="When the benchmark ran, in UTC.  [default: as in the files]",
)
@json_option
def command(
    paths: tuple[Path, ...],
    out: Path | None,
    into: Path | None,
    key: PrivateKey | None,
    redact: bool,
    id: str | None,
    scores: tuple[str, ...],
    task: str | None,
    name: str | None,
    model: str | None,
    date: datetime | None,
    as_json: bool,
) -> int:
    """Make a run of another harness's results, and check each number that it states against its samples.

    PATH is a file or a folder from Inspect AI, lm-evaluation-harness, Harbor, EvalPlus, Aider's benchmark or
    SWE-bench, or your own CSV or JSON Lines. The exit code is 1 if a stated number differs; the run is still
    written.
    """
    if date and not 1971 <= date.year <= 3000:
        raise click.BadParameter("the year must be from 1971 to 3000", param_hint="--date")
    when = round(date.replace(tzinfo=UTC).timestamp() * 1000) if date else None
    choices = Choices(redact, id, scores, one_line(model) if model else None, when, name, task)
    if into and key and not out:
        return _into(paths, into, key, choices, as_json)
    if into or key or not out:
        raise click.UsageError("Give either --out RUN, or --into COLLECTION with --key PRIVATE.")
    done = import_results(paths, out, choices)
    spec = done.evidence.plan.spec
    if as_json:
        extra = {
            "files": list(spec.files),
            "not_read": list(map(_near, done.not_read)),
            "benchmark": done.evidence.benchmark,
            "columns": spec.columns,
            "redacted": spec.redacted,
            "grading_checked": False,
        }
        show_json({"run": one_line(str(out)), **plain(done.summary), **extra})
    else:
        show("\n".join(map(one_line, _lines(done, out))))
    return WRONG if any(number.verdict == "differs" for number in done.summary.numbers) else DONE


def _into(paths: Sequence[Path], collection: Path, key: PrivateKey, choices: Choices, as_json: bool) -> int:
    evaluations, not_read = evaluations_in(paths, choices)
    outcomes = []
    for added in add_each(evaluations, collection, key, choices):
        outcomes.append(added)
        (say if as_json else show)("\n".join(map(one_line, _added_lines(added))))
    counts = Counter(added.status for added in outcomes)
    if as_json:
        show_json(
            {"collection": _near(collection), "evaluations": outcomes, "not_read": list(map(_near, not_read))}
        )
    else:
        if not_read:
            show(f"Not read: {_some(not_read)}")
        totals = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        show(f"{counted(len(outcomes), 'evaluation')}: {totals}. {wording.GRADING_UNCHECKED}")
    if counts["failed"]:
        return NOT_DONE
    return WRONG if any(added.differs for added in outcomes) else DONE


def _added_lines(added: Added) -> Iterator[str]:
    yield f"{added.status:<8}{_near(Path(added.source))}" + (f" -> {added.bundle}" if added.bundle else "")
    details = [added.headline and f"{added.headline}; claim {added.claim}", *(added.error or "").splitlines()]
    yield from (f"        {line}" for line in (*details, *added.warnings) if line)


def _lines(done: Imported, out: Path) -> Iterator[str]:
    summary, evidence = done.summary, done.evidence
    spec = evidence.plan.spec
    size = f"{counted(len(evidence.units), 'sample')} in {counted(len(spec.files), 'file')}"
    yield f"Imported {size} from {wording.harness(summary)} into {out}"
    facts = {
        "benchmark": _benchmark(done),
        "model": summary.model_name or "not named; give --model",
        "ran": day(summary.started) if summary.started else "not stated; give --date",
        "claim": f"{summary.claim}{_why(done)}",
        "columns": f"ids in {spec.columns.id}; scores in {', '.join(spec.columns.scores)}"
        if spec.columns
        else "",
        "not used": f"{', '.join(done.unused_columns)}; choose with --score" if done.unused_columns else "",
        "not read": _some(done.not_read),
        "redacted": "; ".join(
            f"{counted(one.secrets, 'secret')} in {name}" for name, one in spec.redacted.items()
        ),
    }
    yield from table_lines([(label, text) for label, text in facts.items() if text])
    yield ""
    yield from _numbers(done, summary.numbers) if summary.numbers else ["The files hold no scores."]
    yield wording.GRADING_UNCHECKED
    seal = ("benchseal", "seal", str(out), "--key", "KEY", "-o", f"{out.absolute().name}.zip")
    yield f"Next: {shlex.join(seal)}"


def _benchmark(done: Imported) -> str:
    spec, name = done.evidence.plan.spec, done.evidence.benchmark or ""
    return (
        f"{name}, by the file's name; --task gives another"
        if name and spec.columns and not spec.benchmark
        else name
    )


def _some(paths: Sequence[Path]) -> str:
    more = f" and {len(paths) - MOST_FILES:,} more, which --json lists" if len(paths) > MOST_FILES else ""
    return ", ".join(map(_near, paths[:MOST_FILES])) + more


def _near(path: Path) -> str:
    return one_line(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


def _why(done: Imported) -> str:
    results = done.evidence.results
    if not done.evidence.units:
        return " (no samples)"
    if not done.evidence.finished:
        return " (incomplete)"
    if results.is_mock:
        return " (the harness's mock model)"
    return " (a part of the benchmark)" if results.is_subset else ""


def _numbers(done: Imported, numbers: Sequence[Number]) -> Iterator[str]:
    """List the numbers. Of very many, those that differ are never left out."""
    listed = [number for at, number in enumerate(numbers) if at < MOST_ROWS or number.verdict == "differs"]
    rows = [
        (one_line(one.name), *wording.both_values(one), one.verdict, wording.remark(one, done.summary))
        for one in listed
    ]
    yield from table_lines([("number", "stated", "recomputed", "verdict", ""), *rows])
    if len(listed) < len(numbers):
        yield f"  and {len(numbers) - len(listed):,} more, which --json lists"
    yield ""
    yield f"{counted(len(numbers), 'number')}: {wording.verdict_counts(numbers)}."
    if any(number.verdict == "differs" for number in numbers):
        yield "The run can still be sealed. Both values are then shown wherever the number is."
