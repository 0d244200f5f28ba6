"""One page that compares any two sides on one benchmark. A side is a run, or all of its repeats.

Each side gets one script with its scores, and the browser pairs two of them. So the site grows with the
number of runs, and a comparison's address holds for as long as both runs are there.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from benchseal.analysis.likeness import configuration_name, pooled_repeats
from benchseal.analysis.pace import OVERLAPPED, log_times, pace_of
from benchseal.analysis.ranking.tables import representative
from benchseal.analysis.results import Result
from benchseal.analysis.wording import ONE_PAIR
from benchseal.format.records import brief, digest
from benchseal.format.text import counted
from benchseal_site.build.published import COMPARE, side_name
from benchseal_site.build.run_mkdocs import ASSETS
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import ROOT, aside, clip, data, paragraph, script, tag, visible
from benchseal_site.pages.shown import ONE_SAMPLE, Shown


def stage_comparisons(groups: Sequence[Sequence[Shown]], staging: Staging) -> Place:
    """Stage the page and each side's script. Each group is like work, oldest first."""
    benchmarks = []
    scripts: dict[str, dict[str, object]] = defaultdict(dict)
    for group in groups:
        work = representative([shown.result for shown in group])
        sides = list(_sides(group))
        labels = Counter(label for _, _, label in sides)
        listed = []
        for shown, result, label in sides:
            name = side_name(shown.published, len(result.runs))
            scripts[name][work.work_sha256[:12]] = _side(shown, result, work, staging)
            distinct = f"{label}, run {name[:6]}" if labels[label] > 1 else label
            listed.append({"name": name, "label": visible(distinct), "isPooled": bool(result.repeats)})
        title = "; ".join(filter(None, (f"{work.title}: {counted(work.size, 'task')}", work.about)))
        benchmarks.append({"work": work.work_sha256[:12], "title": visible(title), "sides": listed})
    for name, results in scripts.items():
        text = json.dumps(results, separators=(",", ":"))
        staging.text_file(f"compare/{name}.js", f'resultsOf["{name}"] = {text};\n')
    pickers = (
        tag("label", f"{title} ", tag("select", id=f"bs-{title.lower()}", autocomplete="off"))
        for title in ("Benchmark", "Before", "After")
    )
    return staging.page(
        COMPARE,
        paragraph("Choose a benchmark, and then two of the runs that did its tasks and were scored alike."),
        tag("noscript", paragraph("This page needs JavaScript. The command benchseal compare does not.")),
        tag("div", pickers, class_="bs-filters"),
        tag("div", id="bs-comparison", data_overlapped=OVERLAPPED),
        aside(
            "The test is McNemar's, or the paired t-test for numbers and repeats. ", ONE_PAIR, " ", ONE_SAMPLE
        ),
        data(benchmarks, "bs-benchmarks"),
        (script(f"{ASSETS}/{name}") for name in ("paired.js", "compare.js")),
        searched="Compare any two runs, task by task",
    )


def _sides(group: Sequence[Shown]) -> Iterator[tuple[Shown, Result, str]]:
    """Give each run, and then each set of repeats under its first run, with a label."""
    for shown in group:
        yield shown, shown.result, f"{shown.subject} ({shown.published.date})"
    by_result = {id(shown.result): shown for shown in group}
    for result in pooled_repeats([shown.result for shown in group]):
        if result.repeats:
            first = by_result[id(result.repeats[0])]
            yield first, result, f"{configuration_name(first.subject)} (mean of {len(result.runs)} runs)"


def _side(shown: Shown, result: Result, work: Result, staging: Staging) -> dict[str, object]:
    scores = [
        {
            "name": visible(score.name),
            "text": str(score.tally()),
            "isVerdict": score.is_verdict,
            "lowerIsBetter": score.lower_is_better,
            "isSample": not score.noun,
            "isPart": score.is_part,
            "values": score.values,
        }
        for score in sorted(result.scores, key=lambda score: score.key != work.main.key)
    ]
    settings = {**result.settings, **result.task_settings}
    return {
        "page": shown.place.path,
        "line": str(shown.line()).replace(ROOT, "../"),
        "bundles": [f"bundle-{str(run.source.manifest_sha256)[:12]}.zip" for run in result.runs],
        "settings": {name: [_setting_text(value), digest(value)[:8]] for name, value in settings.items()},
        "scores": scores,
        "pace": pace_of(result).texts(),
        "jobs": result.jobs,
        "logTimes": log_times(result),
        "pages": shown.task_pages(staging),
        "grades": {name: task.grade for name, task in result.tasks.items() if task.grade},
        "outputs": result.outputs,
        "hashes": {name: task.output[:16] for name, task in result.tasks.items() if task.output},
    }


def _setting_text(value: object) -> str:
    return visible(clip(value, 1000) if isinstance(value, str) else brief(value))
