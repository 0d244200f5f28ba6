"""The items of another package's runner, in words."""

import math
from collections.abc import Collection

from benchseal.format.text import counted
from benchseal.protocols.items import ItemsEvidence, ItemsSummary, ScoreType, values_of
from benchseal.protocols.shared import model
from benchseal.protocols.shared.rates import wilson
from benchseal.wording import Meaning


def shown(kind: ScoreType, values: Collection[bool | float]) -> str:
    """Give a score in short: `3/4`, or `mean 0.75`."""
    if not values:
        return "not scored"
    if kind.is_verdict:
        return f"{sum(values):,}/{len(values):,}"
    return f"mean {math.fsum(values) / len(values):.4g}"


def describe(evidence: ItemsEvidence, summary: ItemsSummary) -> Meaning:
    spec = evidence.plan.spec
    items = {unit: entry.result for unit, entry in evidence.units.items()}
    short, long = [], []
    for name, kind in spec.scores.items():
        tally = summary.scores[name]
        short.append(f"{name} {shown(kind, values_of(name, items).values())}")
        interval = ""
        if tally.passed is not None and tally.scored and summary.status == "complete":
            interval = f" (95% interval {wilson(tally.passed, tally.scored).as_percent()})"
        unscored = f"; {counted(summary.done - tally.scored, 'item')} had no such score" * (
            tally.scored < summary.done
        )
        long.append(f"{short[-1]}{interval}, from the items' recorded scores{unscored}.")
    done = (
        counted(summary.items, "item")
        if evidence.finished
        else f"{summary.done:,} of {summary.items:,} items"
    )
    return Meaning(
        headline=f"{done}: {', '.join(short)}"
        + f"; {summary.refused:,} refused by the endpoint" * bool(summary.refused)
        + f"; {summary.timeouts or 0:,} timed out" * bool(summary.timeouts),
        behind=str(spec.model) if spec.model else f"the runner {evidence.runner}, version {spec.version}",
        shows=tuple(long),
        does_not_show=(
            "That the items were graded correctly: the runner's own code is not checked or replayed.",
        ),
        declared=("Each item's scores.", *(model.declared(spec.model) if spec.model else ())),
    )
