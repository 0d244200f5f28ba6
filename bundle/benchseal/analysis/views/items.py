"""Scored items: each of the runner's own scores, as verdicts or as numbers."""

from collections.abc import Sequence
from dataclasses import replace

from benchseal.analysis.results import Result
from benchseal.analysis.scores import Score
from benchseal.analysis.spreadsheet import to_csv
from benchseal.analysis.view import View, score_of
from benchseal.protocols.items import ItemsEvidence, ItemsSummary


def _csv(view: "ItemsView") -> bytes:
    names = list(view.evidence.plan.spec.scores)
    rows = (
        (unit, *(entry.result.scores[name] for name in names), entry.duration_ms, view.summary.claim)
        for unit, entry in view.evidence.units.items()
    )
    return to_csv(("id", *names, "duration_ms", "claim"), rows)


class ItemsView(View[ItemsEvidence, ItemsSummary]):
    factor_of = {"version": "software", "subset": None}
    files = {"csv": _csv}

    def scores(self) -> Sequence[Score]:
        items = {unit: entry.result for unit, entry in self.evidence.units.items()}
        causes = {unit: item.unanswered for unit, item in items.items()}
        return [
            score_of(
                name,
                {unit: item.scores[name] for unit, item in items.items()},
                causes,
                is_verdict=kind.is_verdict,
                lower_is_better=kind.lower_is_better,
                series=f"{self.evidence.runner} {name}",
            )
            for name, kind in self.evidence.plan.spec.scores.items()
        ]

    def terms(self) -> dict[str, object]:
        """Another version of the runner's rules may grade the same items differently."""
        return super().terms() | {"version": self.evidence.plan.spec.version}

    def settings(self) -> dict[str, object]:
        """The runner's options go by the names under which the user sets them."""
        settings = super().settings()
        settings[f"protocol.{self.evidence.runner}"] = settings.pop("protocol.settings")
        return settings

    def benchmarks(self, whole: Result) -> Sequence[Result]:
        return (replace(whole, about=f"version {self.evidence.plan.spec.version}"),)


VIEW = ItemsView
