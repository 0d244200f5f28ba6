"""A ranking in words, as blocks of plain text for a terminal, Markdown or a page."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from pathlib import Path

from benchseal.analysis.blocks import Block, Code, Heading, TextTable
from benchseal.analysis.likeness import SAME_BENCHMARK
from benchseal.analysis.pace import OVERLAPPED
from benchseal.analysis.ranking.records import Leaderboard, Ranking, Row
from benchseal.analysis.results import Source
from benchseal.format.claims import CLAIM_WORDS, CLAIMS
from benchseal.format.records import brief, digest
from benchseal.format.text import counted, one_line, some
from benchseal.protocols.shared.rates import ALPHA

MOST_SETTINGS = 3
MOST_CORRECTIONS = 3
MOST_COLUMNS = 6
LONGEST_VALUE = 32

_HASH = re.compile(r"\b([0-9a-f]{8})[0-9a-f]{56}\b")
_MODEL_IDENTITY = ("name", "quantisation", "service", "files", "command")

Paths = Mapping[str, str]
"""Each run's path as it is shown, by its path as it was given."""


def ranking_blocks(ranking: Ranking, *, to_post: bool = False) -> Iterator[Block]:
    """Put a ranking into words. `to_post` adds the commands with which a reader checks it."""
    rows = [row for table in ranking.tables for row in table.rows]
    ranked = list(dict.fromkeys(run for row in rows for run in row.runs))
    paths = _short_paths([*ranked, *(one.run for one in ranking.unranked)], to_post)
    for table in ranking.tables:
        yield from _table_blocks(table, paths, to_post)
    if ranking.unranked:
        yield Heading("Not ranked")
        for one in ranking.unranked:
            yield f"{one.run.name or paths[one.run.path]}, {one.runner}: {one.reason}"
    if rows:
        yield Heading("Notes")
        yield from _notes(ranking, rows)
    if to_post and ranked:
        yield from _commands(ranked, paths)


def differs_text(table: Leaderboard, row: Row) -> str:
    """Say in short how a row's settings differ from the other rows'. The JSON has them all, uncut."""
    settings = []
    for name, value in row.differs.items():
        if value is None or _follows_from_model(table, name):
            continue
        factor, _, key = name.partition(".")
        label = name if factor == "layers" else factor if key == "name" else key
        settings.append(f"{label}={_value_text(name, value, [other.differs[name] for other in table.rows])}")
    return some(settings, MOST_SETTINGS)


def verdict_text(table: Leaderboard, labels: Sequence[str]) -> str:
    """Say which row is best, and whether the tasks bear that out. `labels` names the rows."""
    labels = _quoted(labels)
    if len(table.rows) == 1:
        return "Only one configuration did this work, so nothing is compared."
    if table.too_few_tasks:
        return f"Too few tasks to tell: no difference on {counted(table.tasks, 'task')} can be significant."
    first, second = table.rows[:2]
    if second.place == first.place:
        tied = [label for label, row in zip(labels, table.rows, strict=True) if row.place == first.place]
        return f"{_listed(tied)} tie for the best score."
    own = [one for one in table.differences if one.upper == 0]
    close = [one for one in own if not one.significant]
    if not close:
        weakest = max(one.adjusted_p_value for one in own)
        others = labels[1] if len(own) == 1 else "every other row"
        sign = "=" if len(own) == 1 else "<="
        return f"{labels[0]} is significantly better than {others} (p {sign} {weakest:.2g})."
    p_value = f" (p = {close[0].adjusted_p_value:.2g})" if len(close) == 1 else ""
    rivals = _listed([labels[one.lower] for one in close])
    return f"{labels[0]} has the best score, but its lead over {rivals} is not significant{p_value}."


def soonest_text(table: Leaderboard, labels: Sequence[str]) -> str:
    """Say which row took the least time from start to finish, if there are several and all have that time."""
    times = [row.wall_ms for row in table.rows if row.wall_ms]
    if len(times) < max(2, len(table.rows)):
        return ""
    soonest = times.index(min(times))
    return f"The soonest to finish is {_quoted(labels)[soonest]}, in {table.rows[soonest].wall_text}."


def correction_lines(table: Leaderboard, labels: Sequence[str]) -> Iterator[str]:
    """Explain the leads that `compare` calls significant, and this table does not."""
    lost = [pair for pair in table.differences if pair.p_value < ALPHA <= pair.adjusted_p_value]
    labels = _quoted(labels)
    pairs = counted(len(table.differences), "pair")
    for pair in lost[:MOST_CORRECTIONS]:
        yield (
            f"{labels[pair.upper]} and {labels[pair.lower]} differ significantly on their own (p = "
            f"{pair.p_value:.2g}, as in compare), but not once the table's {pairs} are allowed for (p = "
            f"{pair.adjusted_p_value:.2g})."
        )
    if len(lost) > MOST_CORRECTIONS:
        yield f"The same holds for {counted(len(lost) - MOST_CORRECTIONS, 'more pair')}."


def parts_table(table: Leaderboard, labels: Sequence[str]) -> TextTable | None:
    """Give the scores of single lessons or subtasks, with a column for each of the best rows."""
    shown = [
        {score.name: str(score) for score in row.scores if score.is_part} for row in table.rows[:MOST_COLUMNS]
    ]
    names = list(dict.fromkeys(name for scores in shown for name in scores))
    rows = [[name, *(scores.get(name, "") for scores in shown)] for name in names]
    return TextTable(["part", *labels[:MOST_COLUMNS]], rows) if rows else None


def _quoted(labels: Sequence[str]) -> Sequence[str]:
    """Quote names if one could be taken for two in a sentence, as `H100, 16 jobs` could."""
    is_unclear = any(", " in label or " and " in label for label in labels)
    return [f'"{label}"' for label in labels] if is_unclear else labels


def _listed(names: Sequence[str]) -> str:
    if len(names) > 4:
        return some(names, 3)
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _follows_from_model(table: Leaderboard, name: str) -> bool:
    """Whether a setting says only what the model's column does, as its name and its weights' hash do."""
    if not name.startswith("model.model.") or name.split(".")[2] not in _MODEL_IDENTITY:
        return False
    by_model = {row.model: row.differs[name] for row in table.rows}
    return all(row.differs[name] == by_model[row.model] for row in table.rows)


def _value_text(name: str, value: object, all_values: Sequence[object]) -> str:
    if isinstance(value, list) and len(brief(value)) > LONGEST_VALUE:
        return f"{len(value)} items ({digest(value)[:4]})"
    if not isinstance(value, str):
        return brief(value)
    text = _HASH.sub(r"\1", value)
    if name.startswith("machine."):
        return text
    if len(text) > LONGEST_VALUE:
        # Of a long text, such as a command, the words that every row has say nothing.
        others = [set(_HASH.sub(r"\1", str(other)).split()) for other in all_values]
        shared = set.intersection(*others)
        runs = groupby(text.split(), key=shared.__contains__)
        text = " ".join("..." if is_shared else " ".join(words) for is_shared, words in runs)
    if len(text) > 2 * LONGEST_VALUE:
        return f"{text[: LONGEST_VALUE - 3]}...{text[-LONGEST_VALUE:]}"
    return text or '""'


def _short_paths(runs: Sequence[Source], to_post: bool) -> Paths:
    """Leave out the folder that all runs share: it tells none apart, and may hold the user's name."""
    whole = {run.path: Path(run.path).absolute().parts for run in runs}
    levels = zip(*(parts[:-1] for parts in whole.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {
        path: Path(*parts[shared:]).as_posix() if to_post or Path(path).is_absolute() else path
        for path, parts in whole.items()
    }


def _label(row: Row, paths: Paths) -> str:
    more = f" +{len(row.runs) - 1}" if len(row.runs) > 1 else ""
    return row.name or paths[row.runs[0].path] + more


def _rows_text(indices: Sequence[int]) -> str:
    """Give rows' numbers, with each stretch as a range: `2, 4-7`."""
    stretches = []
    for _, pairs in groupby(enumerate(indices), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (index + 1 for _, index in pairs)
        stretches.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ", ".join(stretches)


def _signer_text(row: Row, *, whole: bool, to_post: bool) -> str:
    """Give a row's signers. Which keys the writer of a post trusts is nothing to its reader."""
    run = row.runs[0]
    if not run.signers:
        return "none (not sealed)"
    shown = ", ".join(signer if whole else f"{signer[:15]}..." for signer in run.signers)
    if run.signer_names:
        shown = f"{', '.join(run.signer_names)}: {shown}"
    if to_post:
        return shown
    return f"{shown} ({'trusted' if run.trust == 'verified' else 'not a key that you gave'})"


def _needs_end_to_end(rows: Sequence[Row]) -> bool:
    """Whether some row has no other speed. All rows then show it, so that they can be compared."""
    return any(row.tokens_per_second.end_to_end and not row.tokens_per_second.generation for row in rows)


def _score_cells(row: Row) -> dict[str, str]:
    main = row.scores[0]
    (heading, text), *others = (
        (f"{score.name} (lower is better)" if score.lower_is_better else score.name, str(score))
        for score in row.scores
        if not score.is_part
    )
    remark = ", stated otherwise" if row.stated_differs else ", understated" * row.understated
    about = {"95% interval": main.interval_text, "beats": _rows_text(row.beats), "repeats": main.spread_text}
    return {heading: text + remark, **about, **dict(others)}


def _columns(cells: Sequence[Mapping[str, str]]) -> list[tuple[str, list[str]]]:
    titles = dict.fromkeys(title for row in cells for title in row)
    return [(title, [row.get(title, "") for row in cells]) for title in titles]


def _table_blocks(table: Leaderboard, paths: Paths, to_post: bool) -> Iterator[Block]:
    rows = table.rows
    labels = [_label(row, paths) for row in rows]
    is_needed = {
        "standing": any(row.standing == "checked" for row in rows),
        "sum of tasks": any(row.jobs > 1 or not row.wall_ms for row in rows),
        "in the model": any(row.test_ms for row in rows),
        "end-to-end tok/s": _needs_end_to_end(rows),
    }
    figures = [
        {"standing": row.standing, **row.texts(), "a task, against #1": str(row.speedup or "")}
        for row in rows
    ]
    columns = [("#", [str(number) for number in range(1, len(rows) + 1)]), ("run", labels)]
    columns.append(("model", [f"{row.model}, {row.authorship}" if row.model else "" for row in rows]))
    columns += _columns(list(map(_score_cells, rows)))
    columns += (column for column in _columns(figures) if is_needed.get(column[0], True))
    # A claim or signer that every row has is said once, below the table.
    claims = {row.claim for row in rows}
    signers = {_signer_text(row, whole=True, to_post=to_post) for row in rows}
    if len(claims) > 1:
        columns.append(("claim", [row.claim for row in rows]))
    if len(signers) > 1:
        columns.append(("signer", [_signer_text(row, whole=False, to_post=to_post) for row in rows]))
    columns.append(("what differs", [differs_text(table, row) for row in rows]))

    about = f"; {table.about}" if table.about else ""
    yield Heading(f"{table.title}: {counted(table.tasks, 'task')}{about}")
    distinct = [f"{label} (#{n})" if labels.count(label) > 1 else label for n, label in enumerate(labels, 1)]
    yield f"{verdict_text(table, distinct)} {soonest_text(table, distinct)}".strip()
    header, cells = zip(*columns, strict=True)
    yield TextTable(header, list(zip(*cells, strict=True))).without_empty_columns()
    yield from correction_lines(table, distinct)
    if parts := parts_table(table, distinct):
        yield parts
    words = (f"{claim} ({CLAIM_WORDS[claim]})" for claim in reversed(CLAIMS) if claim in claims)
    yield f"Claim: {'; '.join(words)}."
    yield f"Signer: {'; '.join(sorted(signers))}."


def _notes(ranking: Ranking, rows: Sequence[Row]) -> Iterator[str]:
    suites = [table.suite for table in ranking.tables]
    if len(set(suites)) < len(suites):
        yield "Do not compare across tables: their tasks or scoring differ, or one holds test doubles."
    for names in ranking.same_ids:
        yield f"{_listed(names)} share only their ids, so they are not pooled or compared. {SAME_BENCHMARK}."
    if any(row.beats for row in rows):
        yield "beats: the rows that it is significantly better than (paired by task, Holm-adjusted p < 0.05)."
    if any(row.scores[0].unstable and row.scores[0].is_verdict for row in rows):
        yield "flipped: the tasks that passed in some repeats and failed in others."
    if _needs_end_to_end(rows):
        yield "end-to-end tok/s: output tokens over the whole time of the requests, with their prompts."
    if any(row.jobs > 1 for row in rows):
        yield f"* {OVERLAPPED}"
    for row in rows:
        label = row.name or row.runs[0].path
        yield from (f"stated otherwise, in {label}: {text}." for text in row.stated_differs)
    if any(row.understated for row in rows):
        yield "understated: the score is lower than the model earned. benchseal verify says why."
    if any(row.authorship == "checked" for row in rows):
        yield "checked: a signed authorship check found the replies consistent with the model's weights."
    declared = "a declared model, " if any(row.authorship == "declared" for row in rows) else ""
    yield f"Only the publisher vouches for {declared}the timings, and that no worse run was left out."


def _commands(runs: Sequence[Source], paths: Paths) -> Iterator[Block]:
    def command(name: str, chosen: Sequence[Source]) -> str:
        files = [re.sub("^-", "./-", paths[run.path]) for run in chosen]
        signers = dict.fromkeys(signer for run in chosen for signer in run.signers)
        keys = [word for signer in signers for word in ("--key", signer)]
        return one_line(shlex.join(["benchseal", name, *files, *keys]))

    sealed = [run for run in runs if run.signers]
    yield Heading("Check it yourself")
    if len(sealed) < len(runs):
        unsealed = _listed([paths[run.path] for run in runs if not run.signers])
        yield f"Not sealed, so nobody else can verify it: {unsealed}."
    if sealed:
        yield "Make sure that each key is the publisher's. Then verify the bundles, and rank them again:"
        yield Code("\n".join([*(command("verify", [run]) for run in sealed), command("rank", sealed)]))
