"""The rewards for reinforcement learning: +1 if correct, -0.5 if wrong, -1 if not in the form asked for."""

import atexit
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.protocols.ipo.grading import REWARDS
from benchseal.protocols.ipo.rows import read_truth
from benchseal.protocols.shared.replies import split_thinking
from benchseal_runners.config.loading import load_settings
from benchseal_runners.host.quotas import cores
from benchseal_runners.ipo.answers import grade_batch
from benchseal_runners.ipo.workers import Pool, Worker, open_pool

Completion = str | Sequence[Mapping[str, Any]]


class _Workers:
    """One process's pool, opened for the first answer that has to run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: Pool | None = None
        self._life = ExitStack()

    @property
    def size(self) -> int:
        return self._opened().size

    def worker(self) -> AbstractContextManager[Worker]:
        return self._opened().worker()

    def _opened(self) -> Pool:
        with self._lock:
            if self._pool is None:
                settings = load_settings()
                opening = open_pool(settings.sandbox, settings.jobs or cores())
                self._pool = self._life.enter_context(opening)
            return self._pool

    def close(self) -> None:
        self._life.close()


_BY_PROCESS: dict[int, _Workers] = {}
"""A forked trainer must neither use nor close its parent's workers."""


def _workers() -> _Workers:
    return _BY_PROCESS.setdefault(os.getpid(), _Workers())


atexit.register(lambda: _workers().close())


def _rewards(rows: Iterable[tuple[str, str, str]]) -> list[float]:
    """Give the reward for each row of a data source, a completion and a ground truth."""
    answers = [(read_truth(source, truth), split_thinking(text).completion) for source, text, truth in rows]
    return [REWARDS[earned] for earned in grade_batch(_workers(), answers)]


def compute_score(
    data_source: str, solution_str: str, ground_truth: str, extra_info: object = None, **kwargs: object
) -> float:
    """veRL's reward, for one completion. Any thread may call it.

    A sandbox that fails is an exception, never a reward.
    """
    return _rewards([(data_source, solution_str, ground_truth)])[0]


def reward(prompts: Sequence[object], completions: Sequence[Completion], **columns: Any) -> list[float]:
    """TRL's reward, for a batch, on all cores. It reads the columns `data_source` and `reward_model`."""
    if missing := [name for name in ("data_source", "reward_model") if name not in columns]:
        raise CannotProceed(
            f"The data set has no column {missing[0]}.",
            "Keep the columns of the exported tasks, and leave remove_unused_columns off.",
        )
    rows = zip(columns["data_source"], completions, columns["reward_model"], strict=True)
    return _rewards((source, _text(completion), model["ground_truth"]) for source, completion, model in rows)


def _text(completion: Completion) -> str:
    """Of messages, the assistant's last. A chat template may give its thinking a field of its own."""
    if isinstance(completion, str):
        return completion
    last = next((item for item in reversed(completion) if item.get("role", "assistant") == "assistant"), {})
    return split_thinking(last).completion
