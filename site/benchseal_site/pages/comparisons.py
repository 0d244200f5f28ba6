"""One page that compares any two like runs.

Each run gets one script with its scores, and the browser pairs two of them. So the site grows with the
number of runs, and a comparison's address holds for as long as both runs are there.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from benchseal.analysis import blocks, wording
from benchseal.analysis.two_runs import compare
from benchseal.format.records import brief, digest
from benchseal_site.build.published import COMPARE, Published
from benchseal_site.build.run_mkdocs import ASSETS
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import (
    ROOT,
    Content,
    aside,
    clip,
    data,
    html,
    notice,
    paragraph,
    script,
    tag,
    visible,
)
from benchseal_site.html.tables import table
from benchseal_site.pages.like_work import Result
from benchseal_site.pages.suite_result import ONE_SAMPLE


def stage_comparisons(
    runs: Sequence[Published], groups: Sequence[Sequence[Result]], staging: Staging
) -> Place:
    """Stage the page and each run's script. Runs are oldest first, also within each group of like work."""
    results = defaultdict(list)
    for group in groups:
        for earlier, result in pairwise([None, *group]):
            assert result
            results[result.run.name].append(_result(result, earlier, staging))
    for name, own in results.items():
        text = json.dumps(own, separators=(",", ":"))
        staging.file(f"compare/{name}.js", f'resultsOf["{name}"] = {text};\n'.encode())
    listed = [
        {
            "name": run.name,
            "label": visible(run.label),
            "date": run.date,
            "works": [result["work"] for result in results[run.name]],
        }
        for run in runs
    ]
    pickers = (
        tag("label", f"{side.capitalize()} ", tag("select", id=f"bs-{side}", autocomplete="off"))
        for side in ("before", "after")
    )
    return staging.page(
        COMPARE,
        paragraph(
            "Choose two runs. Only those that did the same tasks, scored in the same way, are compared."
        ),
        tag("noscript", paragraph("This page needs JavaScript. The command benchseal compare does not.")),
        tag("div", pickers, class_="bs-filters"),
        tag("div", id="bs-comparison"),
        aside("p is that of the exact McNemar test, or of the paired t-test for a mean. ", ONE_SAMPLE),
        data(listed, "bs-runs"),
        (script(f"{ASSETS}/{name}") for name in ("paired.js", "compare.js")),
        searched="Compare any two runs, task by task",
    )


def _result(result: Result, earlier: Result | None, staging: Staging) -> dict[str, object]:
    entrant = result.entrant
    scores = [
        {
            "name": visible(one.name),
            "isVerdict": one.is_verdict,
            "lowerIsBetter": one.lower_is_better,
            "values": one.values,
        }
        for one in entrant.benchmark.scores
    ]
    return {
        "work": result.work,
        "title": visible(result.title),
        "page": result.run.suite(entrant.runner).path,
        "line": _embedded(result.suite_result.line()),
        "settings": {
            name: [_setting_text(value), digest(value)[:8]] for name, value in entrant.settings.items()
        },
        "scores": scores,
        "pages": result.task_pages(staging),
        "reports": {earlier.run.name: _embedded(_report(earlier, result))} if earlier else {},
    }


def _setting_text(value: object) -> str:
    return visible(clip(value, 1000) if isinstance(value, str) else brief(value))


def _embedded(content: Content) -> str:
    return str(html(content)).replace(ROOT, "../")


def _report(before: Result, after: Result) -> Content:
    """Give all that `benchseal compare` says, unless it would also compare some unlike work."""
    old, new = (
        {entrant.work_sha256 for entrant in one.run.entrants if entrant.runner == one.entrant.runner}
        for one in (before, after)
    )
    if old != new:
        return None
    return _blocks(wording.comparison_blocks(compare(before.side, after.side, allow_unshared=True)))


def _blocks(report: Iterable[blocks.Block]) -> Iterator[Content]:
    for block in report:
        if isinstance(block, blocks.Heading):
            yield tag("h3", block.text)
        elif isinstance(block, blocks.TextTable):
            yield table(block.header, block.rows)
        elif isinstance(block, str):
            warning = block.removeprefix("Warning: ")
            yield paragraph(block) if warning == block else notice("warn", "Warning.", warning)
