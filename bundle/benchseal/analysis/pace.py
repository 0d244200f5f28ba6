"""Speed as a result: how long a run took, and how much faster one was than another on the same tasks."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping

from benchseal.analysis.blocks import Block, TextTable
from benchseal.analysis.results import Result, Task
from benchseal.analysis.scores import Score, paired
from benchseal.analysis.speed import Speed, TokensPerSecond, tokens_text
from benchseal.format.records import Record
from benchseal.format.text import counted, duration
from benchseal.protocols.shared.model_use import dollars
from benchseal.protocols.shared.rates import Interval

OVERLAPPED = "Tasks that run at once share the machine or the server, so their own times are not comparable."


class Pace(Record, frozen=True):
    """What one run took or, over repeats, their mean. None stands for what was not measured."""

    wall_ms: int | None
    """From the first task's start to the last one's end, without the gaps between sittings."""
    jobs: int
    """How many tasks could run at once."""
    time_ms: int | None
    """The sum of the tasks' times."""
    model_ms: int | None
    """The part of that sum spent waiting for the model."""
    test_ms: int | None
    first_token_ms: int | None
    """The mean over the replies that were streamed."""
    tokens_per_second: TokensPerSecond
    images_per_second: float | None
    """Training images, over the time from start to finish."""
    cost_microusd: int | None
    peak_memory_mib: int | None
    """Of the model's server, if it ran on the same machine."""
    peak_gpu_memory_mib: int | None

    @property
    def wall_text(self) -> str:
        jobs = f" with {self.jobs} jobs" if self.jobs > 1 else ""
        return f"{duration(self.wall_ms)}{jobs}" if self.wall_ms else ""

    def texts(self) -> dict[str, str]:
        """Word each figure, by its heading. An unknown one is empty, and one that jobs distort is marked."""
        times = {
            "sum of tasks": self.time_ms,
            "in the model": self.model_ms,
            "in the tests": self.test_ms,
            "first token": self.first_token_ms,
        }
        rates = {
            "prompt tok/s": self.tokens_per_second.prompt,
            "gen tok/s": self.tokens_per_second.generation,
            "end-to-end tok/s": self.tokens_per_second.end_to_end,
        }
        texts = {title: "" if time is None else duration(time) for title, time in times.items()}
        texts |= {title: tokens_text(rate) for title, rate in rates.items()}
        memory = {"": self.peak_memory_mib, " GPU": self.peak_gpu_memory_mib}
        return {
            "start to finish": self.wall_text,
            **{title: f"{text}*" if text and self.jobs > 1 else text for title, text in texts.items()},
            "images/s": tokens_text(self.images_per_second),
            "memory": " + ".join(f"{mib:,} MiB{where}" for where, mib in memory.items() if mib),
            "cost": "" if self.cost_microusd is None else dollars(self.cost_microusd),
        }


def pace_of(result: Result, tasks: Collection[str] | None = None) -> Pace:
    """Give a result's times on all its tasks or on some. Only all of them have a start and a finish."""
    names = result.tasks if tasks is None else tasks
    done = [run.tasks[name] for run in result.runs for name in names]

    def per_run(amount: Callable[[Task], int]) -> int | None:
        return round(sum(map(amount, done)) / len(result.runs)) or None

    speed = sum((task.speed for task in done if task.use), Speed())
    wall_ms = result.wall_ms if len(names) == len(result.tasks) else 0
    images = per_run(lambda task: task.images)
    costs = [task.use.cost_microusd for task in done if task.use and task.use.cost_microusd is not None]
    servers = [server for run in result.runs for server in run.servers]
    return Pace(
        wall_ms=wall_ms or None,
        jobs=result.jobs,
        time_ms=per_run(lambda task: task.time_ms),
        model_ms=per_run(_model_ms),
        test_ms=per_run(lambda task: task.test_ms),
        first_token_ms=round(speed.first_token_ms / speed.streamed) if speed.streamed else None,
        tokens_per_second=speed.per_second(),
        images_per_second=1000 * images / wall_ms if images and wall_ms else None,
        cost_microusd=round(sum(costs) / len(result.runs)) if costs else None,
        peak_memory_mib=max((server.peak_memory_mib or 0 for server in servers), default=0) or None,
        peak_gpu_memory_mib=max((server.peak_gpu_memory_mib or 0 for server in servers), default=0) or None,
    )


def _model_ms(task: Task) -> int:
    return task.use.api_ms if task.use else 0


class Speedup(Record, frozen=True):
    """How many times faster the tasks were: the geometric mean of their ratios."""

    ratio: float
    interval: Interval | None
    """At 95%. None for a single task."""
    tasks: int
    overlapped: bool
    """Whether either side ran several tasks at once, which slows each of them."""

    def __str__(self) -> str:
        """Give `2.9 times faster (2.7 to 3.1)`."""
        is_faster = self.ratio >= 1
        ends = (self.interval.low, self.interval.high) if self.interval else ()
        ratio, *bounds = (value if is_faster else 1 / value for value in (self.ratio, *ends))
        digits = 2 if ratio < 1.5 else 1
        span = " to ".join(f"{bound:,.{digits}f}" for bound in sorted(bounds))
        text = f"{ratio:,.{digits}f} times {'faster' if is_faster else 'slower'}"
        return f"{text} ({span or 'no interval'}){'*' * self.overlapped}"


def log_times(result: Result, *, of_model: bool = False) -> Mapping[str, float]:
    """Give the logarithm of each task's mean time, or of the model's part of it, where it has one."""
    totals = {
        name: sum(_model_ms(run.tasks[name]) if of_model else run.tasks[name].time_ms for run in result.runs)
        for name in result.tasks
    }
    return {name: math.log(total / len(result.runs)) for name, total in totals.items() if total}


def speedup(
    before: Result, after: Result, tasks: Collection[str] | None = None, *, of_model: bool = False
) -> Speedup | None:
    """Pair the times of these tasks, or of all, and say how much faster `after` was. None without times."""
    old, new = (
        Score("time", log_times(side, of_model=of_model), is_verdict=False) for side in (before, after)
    )
    pair = paired(new, old if tasks is None else old.over(set(tasks)))
    if not pair.changes:
        return None
    # On two tasks the interval can be wider than any number.
    ends = (
        [math.exp(max(-50, min(end, 50))) for end in (pair.interval.low, pair.interval.high)]
        if pair.interval
        else []
    )
    overlapped = max(before.jobs, after.jobs) > 1
    return Speedup(math.exp(pair.change), Interval(*ends) if ends else None, len(pair.changes), overlapped)


def pace_blocks(before: Result, after: Result, tasks: Collection[str]) -> Iterator[Block]:
    """Compare two results' speed on the tasks that they share. It is for like work only."""
    old, new = pace_of(before, tasks), pace_of(after, tasks)
    if old.wall_ms and new.wall_ms:
        ratio = max(old.wall_ms, new.wall_ms) / min(old.wall_ms, new.wall_ms)
        word = "sooner" if new.wall_ms <= old.wall_ms else "later"
        yield f"Start to finish: {old.wall_text} before; {new.wall_text} after, {ratio:,.2f} times {word}."
    for subject, of_model in (("A task", False), ("The model", True)):
        if faster := speedup(before, after, tasks, of_model=of_model):
            yield f"{subject} is {faster}, paired over {counted(faster.tasks, 'task')}."
    was, now = old.texts(), new.texts()
    rows = [(title, was[title], now[title]) for title in list(was)[1:] if was[title] or now[title]]
    if rows:
        yield TextTable(("measure", "before", "after"), rows)
    if rows and max(old.jobs, new.jobs) > 1:
        yield f"* {OVERLAPPED}"
