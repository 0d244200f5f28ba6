"""Harbor, which runs Terminal-Bench 2: a job's `result.json`, and a folder for each trial of a task."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from benchseal.errors import BadEvidence, NeedsUpgrade
from benchseal.format.records import Count
from benchseal.protocols.imported import arithmetic
from benchseal.protocols.imported.format import FileKind, Format, Grade, Message, Transcript
from benchseal.protocols.imported.harbor_trajectory import trajectory_messages
from benchseal.protocols.imported.originals import Originals, Shape, excerpt, read_json, shaped
from benchseal.protocols.imported.results import (
    CUSTOM,
    NO_SAMPLES,
    SAMPLES_MISSING,
    Gap,
    Number,
    Reason,
    Results,
    Sample,
    Task,
    Usage,
    agree,
    as_number,
    as_text,
    instant,
    judge,
    total_usage,
)

RESULT = "result.json"
CONFIG = "config.json"
TRAJECTORY = "agent/trajectory.json"
TEST_OUTPUT = "verifier/test-stdout.txt"

_STAND_INS = ("oracle", "nop")
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "mean": arithmetic.mean,
    "sum": arithmetic.total,
    "max": max,
    "min": min,
}


class _Spent(Shape, frozen=True):
    n_input_tokens: float | None = None
    n_output_tokens: float | None = None
    cost_usd: float | None = None


class _Eval(Shape, frozen=True):
    metrics: tuple[dict[str, Any], ...] = ()
    pass_at_k: dict[str, float] = {}  # noqa: RUF012


class _Stats(_Spent, frozen=True):
    evals: dict[str, _Eval] = {}  # noqa: RUF012
    """By `AGENT__MODEL__DATASET`."""


class _Job(Shape, frozen=True):
    n_total_trials: Count
    stats: _Stats
    started_at: str = ""
    finished_at: str | None = None


class _Dataset(Shape, frozen=True):
    task_names: Any = None
    exclude_task_names: Any = None
    n_tasks: Any = None


class _JobConfig(Shape, frozen=True):
    n_attempts: Count = 1
    timeout_multiplier: float = 1.0
    datasets: tuple[_Dataset, ...] = ()


class _Model(Shape, frozen=True):
    name: str
    provider: str | None = None


class _Agent(Shape, frozen=True):
    name: str
    version: str = ""
    model_info: _Model | None = None

    @property
    def model(self) -> str | None:
        info = self.model_info
        return as_text(f"{info.provider or ''}/{info.name}".removeprefix("/")) if info else None

    @property
    def key(self) -> str:
        return f"{self.name}__{self.model_info.name}" if self.model_info else self.name


class _Verified(Shape, frozen=True):
    rewards: dict[str, float] | None = None


class _Failure(Shape, frozen=True):
    exception_type: str = ""
    exception_message: str = ""


class _Step(Shape, frozen=True):
    agent_result: _Spent | None = None


class _AgentConfig(Shape, frozen=True):
    kwargs: dict[str, Any] = {}  # noqa: RUF012


class _TrialConfig(Shape, frozen=True):
    agent: _AgentConfig = _AgentConfig()


class _Trial(Shape, frozen=True):
    task_name: str
    task_checksum: str
    agent_info: _Agent
    config: _TrialConfig = _TrialConfig()
    source: str | None = None
    agent_result: _Spent | None = None
    step_results: tuple[_Step, ...] | None = None
    verifier_result: _Verified | None = None
    reward_valid: bool | None = None
    """Written from 0.26. An exception alone is no failure: an agent can time out after its work is done."""
    exception_info: _Failure | None = None
    started_at: str | None = None
    finished_at: str | None = None

    @property
    def dataset(self) -> str:
        return as_text(self.source or "adhoc")

    @property
    def rewards(self) -> dict[str, float]:
        if self.verifier_result is None or self.reward_valid is False:
            return {}
        rewards = self.verifier_result.rewards or {}
        return {as_text(key): value for key, value in rewards.items() if math.isfinite(value)}

    @property
    def usage(self) -> Usage:
        steps = (
            [self.agent_result] if self.agent_result else [s.agent_result for s in self.step_results or ()]
        )
        parts = [Usage(None, *msgspec.structs.astuple(spent)) for spent in steps if spent]
        started, finished = instant(self.started_at or ""), instant(self.finished_at or "")
        seconds = (finished - started) / 1000 if started and finished else None
        return total_usage([Usage(seconds), *parts])


def _trials(originals: Originals) -> dict[str, _Trial]:
    """By their folders."""
    names = (name for name in sorted(originals.names) if name.endswith(f"/{RESULT}"))
    return {name.removesuffix(RESULT): shaped(read_json(originals, name), _Trial, name) for name in names}


class _Rewards:
    """The rewards on one data set, under one of the two rules for a trial that has none."""

    def __init__(self, trials: Sequence[_Trial], *, zero_for_none: bool) -> None:
        self.reason: Reason | None = None
        if not all(trial.rewards for trial in trials):
            self.reason = "no-reward-is-zero" if zero_for_none else "no-reward-left-out"
        self.keys = sorted({key for trial in trials for key in trial.rewards}) or ["reward"]
        self.keys.sort(key=lambda key: key != "reward")
        self.counted = [trial for trial in trials if trial.rewards or zero_for_none]
        self._by_task: dict[str, list[_Trial]] = defaultdict(list)
        for trial in self.counted:
            self._by_task[trial.task_name].append(trial)
        is_verdict = len(self.keys) == 1 and set(_values(self.counted, self.keys[0])) <= {0, 1}
        fewest = min(map(len, self._by_task.values()), default=0) if is_verdict else 0
        # Harbor gives pass@k for the powers of two and the multiples of five.
        self.ks = [k for k in range(2, fewest + 1) if k % 5 == 0 or k.bit_count() == 1]

    def scores(self, task: str) -> dict[str, float]:
        trials = self._by_task.get(task)
        if not trials:
            return {}
        scores = {key: arithmetic.mean(_values(trials, key)) for key in self.keys}
        passes = _values(trials, self.keys[0]).count(1)
        return scores | {f"pass@{k}": arithmetic.pass_at(k, len(trials), passes) for k in self.ks}

    def pass_at(self, key: str) -> float | None:
        values = [self.scores(task).get(key) for task in self._by_task]
        return arithmetic.mean([value or 0 for value in values]) if values and None not in values else None

    def metric(self, key: str) -> tuple[float | None, str | None]:
        """A metric's value, and the score of which it is the mean.

        With one reward a metric is named for its aggregate. With several it is named for the reward.
        """
        if self.counted and len(self.keys) > 1 and key in self.keys:
            return arithmetic.mean(_values(self.counted, key)), key
        if self.counted and len(self.keys) == 1 and key in _AGGREGATES:
            return _AGGREGATES[key](_values(self.counted, self.keys[0])), self.keys[
                0
            ] if key == "mean" else None
        return None, None

    def fits(self, stated: _Eval) -> bool:
        pairs = [
            (as_number(value), self.metric(key)[0]) for part in stated.metrics for key, value in part.items()
        ]
        known = [(value, own) for value, own in pairs if value is not None and own is not None]
        return all(agree(value, own) for value, own in known)


def _values(trials: Sequence[_Trial], key: str) -> list[float]:
    return [trial.rewards.get(key, 0.0) for trial in trials]


def _fitting_rewards(trials: Sequence[_Trial], stated: _Eval) -> _Rewards:
    """To 0.25 a trial without a reward counts as 0, and then it is left out. No file names the version."""
    newer = _Rewards(trials, zero_for_none=False)
    if any(trial.reward_valid is not None for trial in trials):
        return newer
    older = _Rewards(trials, zero_for_none=True)
    return newer if newer.fits(stated) and not older.fits(stated) else older


def _numbers(dataset: str, stated: _Eval, rewards: _Rewards, gap: Gap | None) -> Iterator[Number]:
    count = len(rewards.counted)
    # A data set can bring its own script, and several rewards hide which aggregate was taken.
    is_known = len(rewards.keys) == 1 and all(len(metric) == 1 for metric in stated.metrics)
    metrics = [(key, as_number(value)) for metric in stated.metrics for key, value in metric.items()]
    unstated = rewards.keys if len(rewards.keys) > 1 else ["mean"]
    for key, value in metrics or [(key, None) for key in unstated]:
        recomputed, score = rewards.metric(key)
        if value is None and recomputed is None:
            continue
        number = judge(
            as_text(f"{dataset}/{key}"),
            value,
            recomputed,
            gap=gap or (CUSTOM if recomputed is None else None),
            doubt=None if is_known else "custom",
            samples=count,
            task=dataset,
            score=score,
        )
        yield msgspec.structs.replace(number, reason=number.reason or rewards.reason)
    for k in dict.fromkeys([*map(str, rewards.ks), *stated.pass_at_k]):
        key = as_text(f"pass@{k}")
        recomputed = rewards.pass_at(key)
        value = stated.pass_at_k.get(k)
        yield judge(f"{dataset}/{key}", value, recomputed, gap=gap, samples=count, task=dataset, score=key)


def _task(
    dataset: str, trials: Sequence[_Trial], rewards: _Rewards, planned: int | None, complete: bool
) -> Task:
    by_task = defaultdict(list)
    for trial in trials:
        by_task[trial.task_name].append(trial)
    samples = [
        Sample(
            as_text(name),
            as_text(own[0].task_checksum),
            rewards.scores(name),
            None if all(trial.rewards for trial in own) else "error",
            total_usage(trial.usage for trial in own),
        )
        for name, own in sorted(by_task.items())
    ]
    names = dict.fromkeys(name for sample in samples for name in sample.scores)
    return Task(dataset, samples, tuple(names), planned, complete)


def _totals(stated: _Spent, trials: Sequence[_Trial], gap: Gap | None) -> Iterator[Number]:
    used = total_usage(trial.usage for trial in trials)
    amounts = {
        "cost_usd": used.cost,
        "n_input_tokens": used.input_tokens,
        "n_output_tokens": used.output_tokens,
    }
    for name, amount in amounts.items():
        if amount is not None or getattr(stated, name) is not None:
            yield judge(name, getattr(stated, name), amount, gap=gap, samples=len(trials))


def _one_agent(trials: Sequence[_Trial], stated: Mapping[str, _Eval]) -> str:
    agents = {trial.agent_info.key for trial in trials} or {key.rpartition("__")[0] for key in stated}
    if len(agents) > 1:
        raise BadEvidence(
            as_text(f"This job ran several agents or models: {', '.join(sorted(agents))}."),
            "Import it with --into COLLECTION, which makes a run of each.",
        )
    return min(agents, default="")


def read(originals: Originals) -> list[Results]:
    """Read one agent's trials. The job's file may state other agents' results too."""
    trials = list(_trials(originals).values())
    job = shaped(read_json(originals, RESULT), _Job, RESULT) if RESULT in originals.names else None
    config = _JobConfig()
    if CONFIG in originals.names:
        config = shaped(read_json(originals, CONFIG), _JobConfig, CONFIG)
    stats = job.stats if job else _Stats()
    agent = _one_agent(trials, stats.evals)
    agents = len({key.rpartition("__")[0] for key in stats.evals} | {agent})
    planned = job.n_total_trials // agents if job else None
    gap = None
    if not trials:
        gap = NO_SAMPLES
    elif job and (job.finished_at is None or len(trials) < (planned or 0)):
        gap = SAMPLES_MISSING
    elif planned is not None and len(trials) > planned:
        gap = Gap("incomplete", "other-samples")

    by_dataset = defaultdict(list)
    for trial in trials:
        by_dataset[trial.dataset].append(trial)
    owners = {key: key.rpartition("__") for key in stats.evals}
    stated = {as_text(name): stats.evals[key] for key, (owner, _, name) in owners.items() if owner == agent}
    datasets = sorted({*by_dataset, *stated})
    planned_tasks = planned // (config.n_attempts or 1) if planned and len(datasets) == 1 else None
    tasks = []
    numbers: list[Number] = []
    for dataset in datasets:
        own = stated.get(dataset, _Eval())
        rewards = _fitting_rewards(by_dataset[dataset], own)
        tasks.append(_task(dataset, by_dataset[dataset], rewards, planned_tasks, gap is None))
        numbers += _numbers(dataset, own, rewards, gap)
    numbers += _totals(stats if agents == 1 else _Spent(), trials, gap)

    info = trials[0].agent_info if trials else _Agent(agent.partition("__")[0])
    options = trials[0].config.agent.kwargs if trials else {}
    settings = {
        **{as_text(f"agent.{key}"): value for key, value in options.items()},
        "agent": f"{info.name} {info.version}".strip(),
        "n_attempts": config.n_attempts,
        "timeout_multiplier": config.timeout_multiplier,
    }
    is_chosen = any(any(msgspec.structs.astuple(dataset)) for dataset in config.datasets)
    return [
        Results(
            "Harbor's job",
            tasks,
            numbers,
            model=info.model or as_text(agent.partition("__")[2] or info.name) or None,
            started=instant(job.started_at) if job else None,
            settings={key: as_text(value) for key, value in settings.items()},
            is_subset=job is None or is_chosen,
            is_mock=info.name in _STAND_INS,
        )
    ]


def transcripts(originals: Originals) -> Iterator[Transcript]:
    by_task = defaultdict(list)
    for folder, trial in _trials(originals).items():
        by_task[trial.dataset, as_text(trial.task_name)].append((folder, trial))
    for (dataset, task), trials in by_task.items():
        for attempt, (folder, trial) in enumerate(trials, 1):
            messages: list[Message] = []
            files = {"The agent's log": folder + TRAJECTORY, "The tests' output": folder + TEST_OUTPUT}
            if folder + TRAJECTORY in originals.names:
                # One that is withheld, or that cannot be read, is shown as the text that it is.
                with suppress(BadEvidence, NeedsUpgrade):
                    messages = list(trajectory_messages(originals, folder + TRAJECTORY))
                    del files["The agent's log"]
            failure = trial.exception_info
            yield Transcript(
                dataset,
                task,
                attempt if len(trials) > 1 else None,
                messages,
                grades=[Grade("the verifier", trial.rewards or "no reward")],
                error=as_text(f"{failure.exception_type}: {failure.exception_message}") if failure else "",
                texts=[
                    (title, excerpt(originals, name))
                    for title, name in files.items()
                    if name in originals.names
                ],
            )


def _by_agent(originals: Originals) -> list[list[str]]:
    agents = {folder: trial.agent_info.key for folder, trial in _trials(originals).items()}
    owners = {name: agents.get(name[: name.find("/") + 1]) for name in originals.names}
    each = sorted(set(agents.values())) or [""]
    return [[name for name, owner in owners.items() if owner in (None, agent)] for agent in each]


def _of_job(_: str) -> tuple[str, ...]:
    return CONFIG, *(f"*/{file}" for file in (RESULT, TRAJECTORY, TEST_OUTPUT))


FORMAT = Format(
    "Harbor",
    (
        FileKind(r"(?P<name>result\.json)", keys=("n_total_trials", "stats"), brings=_of_job),
        FileKind(r"(?P<name>[^/]+/result\.json)", keys=("task_checksum", "agent_info")),
        FileKind(r"(?P<name>config\.json)", keys=("datasets",), is_beside=True),
        FileKind(rf"(?P<name>[^/]+/(?:{TRAJECTORY}|{TEST_OUTPUT}))", is_beside=True),
    ),
    read,
    transcripts,
    for_display=(TRAJECTORY, TEST_OUTPUT),
    split=_by_agent,
)
