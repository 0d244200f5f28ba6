"""Scored items: each of the runner's own scores, as verdicts or as numbers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Self

from benchseal.analysis.spreadsheet import to_csv
from benchseal.analysis.view import Benchmark, Score, Setup, View
from benchseal.protocols.items import ItemsEvidence, ItemsSummary, values_of
from benchseal.protocols.shared.model import task_use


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
        return [
            Score(
                name,
                values_of(name, items),
                kind.is_verdict,
                kind.lower_is_better,
                suite=f"{self.suite} {name}",
            )
            for name, kind in self.evidence.plan.spec.scores.items()
        ]

    def benchmarks(self) -> Sequence[Benchmark]:
        (whole,) = super().benchmarks()
        return (replace(whole, about=f"version {self.evidence.plan.spec.version}"),)

    def terms(self, other: Self) -> Mapping[str, object]:
        """Another version of the runner's rules may grade the same items differently."""
        return {**super().terms(other), "version": self.evidence.plan.spec.version}

    def setup(self, other: Self) -> Setup:
        """The runner's options go by the names under which the user sets them."""
        found = super().setup(other)
        found["protocol"][self.evidence.runner] = found["protocol"].pop("settings")
        return found

    def cost_microusd(self, tasks: Collection[str]) -> int | None:
        model = self.evidence.plan.spec.model
        calls = (call for task in tasks for call in self.evidence.units[task].result.exchanges)
        return task_use(model, calls).cost_microusd if model else None


VIEW = ItemsView
