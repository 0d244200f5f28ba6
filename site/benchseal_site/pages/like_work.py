"""The site's results, grouped as `rank` groups them: only those within a group are ever compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchseal.analysis.ranking.entrants import Entrant
from benchseal.analysis.ranking.tables import like_work
from benchseal.analysis.sides import Side
from benchseal.format.run_folder import slug
from benchseal.format.text import counted
from benchseal_site.build.published import Published
from benchseal_site.build.staging import Staging
from benchseal_site.pages.suite_result import SuiteResult
from benchseal_site.protocols import pages_of


@dataclass(frozen=True)
class Result:
    """One run's complete result on one benchmark."""

    run: Published
    entrant: Entrant

    @property
    def suite_result(self) -> SuiteResult:
        return SuiteResult(self.run, self.entrant.runner)

    @property
    def work(self) -> str:
        return self.entrant.work_sha256[:12]

    @property
    def title(self) -> str:
        benchmark = self.entrant.benchmark
        return f"{benchmark.title}: {counted(len(benchmark.scores[0].values), 'task')}"

    @property
    def side(self) -> Side:
        """The run with this runner alone, for `compare` and `history`."""
        whole, runner = self.run.side, self.entrant.runner
        return Side(whole.source, {runner: whole.runners[runner]})

    def task_pages(self, staging: Staging) -> Mapping[str, str]:
        """Give each task's address. Call it once the run's pages are staged."""
        runner = self.entrant.runner
        view = self.run.side.runners[runner]
        units = view.units_by_task()
        tasks = dict.fromkeys(task for score in self.entrant.benchmark.scores for task in score.values)
        page = self.run.suite(runner).path
        pages = pages_of(view.summary.protocol)
        if pages.task_address:
            return {task: pages.task_address(page, task) for task in tasks}
        folder = page.rpartition("/")[0]
        own = {task: f"{folder}/{slug(units[task])}.html" for task in tasks if task in units}
        return {
            task: own[task] if own.get(task) in staging.pages else pages.row_address(page, task)
            for task in tasks
        }


def comparable(runs: Sequence[Published]) -> list[list[Result]]:
    """Give each set of like work that several runs did, in the runs' order. Those with models come first."""
    by_manifest = {run.manifest_sha256: run for run in runs}
    groups = [
        [Result(by_manifest[str(entrant.run.manifest_sha256)], entrant) for entrant in group]
        for group in like_work(entrant for run in runs for entrant in run.entrants)
    ]
    groups.sort(key=lambda group: group[0].entrant.model is None)
    return [group for group in groups if len({result.run.name for result in group}) > 1]
