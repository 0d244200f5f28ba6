"""lm-evaluation-harness's rows as conversations, for display."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from benchseal.protocols.imported.format import Choice, Grade, Message, Transcript
from benchseal.protocols.imported.lm_eval_files import (
    Stated,
    filters_in_turn,
    results_files,
    samples_file,
    stated_numbers,
)
from benchseal.protocols.imported.originals import Originals, json_values
from benchseal.protocols.imported.results import as_text

Row = Mapping[str, Any]


def transcripts(originals: Originals) -> Iterator[Transcript]:
    for source, stated in results_files(originals):
        for task in stated.results:
            file = samples_file(originals, task, source)
            if file is not None and task in stated.configs:
                yield from _of_task(originals, file, stated, task)


def _of_task(originals: Originals, file: str, stated: Stated, task: str) -> Iterator[Transcript]:
    """A document has a row for each filter, so the grades are gathered in a pass of their own."""
    keys = stated_numbers(stated.results[task])
    names = list(dict.fromkeys(metric for metric, _ in keys))
    in_turn = filters_in_turn(stated.configs[task], list(dict.fromkeys(filter for _, filter in keys)))
    grades: dict[str, list[Grade]] = defaultdict(list)
    for _, row in json_values(originals, file):
        own = grades[as_text(row["doc_id"])]
        filter = row.get("filter") or (in_turn[len(own) % len(in_turn)] if in_turn else "none")
        values = {name: _in_words(name, row[name]) for name in names if name in row} or "not scored"
        if filter == "none":
            own.append(Grade("the task's metrics", values))
        else:
            own.append(
                Grade(as_text(f"the filter {filter}"), values, as_text(_first(row.get("filtered_resps"))))
            )
    for _, row in json_values(originals, file):
        id = as_text(row["doc_id"])
        if id in grades:
            yield replace(_transcript(as_text(task), id, row), grades=grades.pop(id))


def _in_words(metric: str, value: object) -> object:
    if metric.startswith(("acc", "exact_match", "pass")) and value in (0, 1):
        return "correct" if value else "incorrect"
    return value


def _requests(row: Row) -> list[list[Any]]:
    """The arguments of each request. Before 0.4.3 they are lists, and later dicts."""
    arguments = row.get("arguments")
    if not isinstance(arguments, dict | list):
        return []
    requests = arguments.values() if isinstance(arguments, dict) else arguments
    lists = (list(request.values()) if isinstance(request, dict) else request for request in requests)
    return [request for request in lists if isinstance(request, list) and request]


def _first(value: object) -> object:
    while isinstance(value, list) and value:
        value = value[0]
    return value


def _prompt(prompt: object) -> list[Message]:
    """For a chat API, a prompt is a list that holds the messages as JSON text."""
    text = _first(prompt)
    with suppress(ValueError, RecursionError, TypeError, KeyError):
        if isinstance(text, str) and text.startswith("[{"):
            return [
                {"role": as_text(message["role"]), "content": as_text(message["content"])}
                for message in json.loads(text)
            ]
    return [{"role": "user", "content": as_text(text)}]


def _transcript(task: str, id: str, row: Row) -> Transcript:
    requests = _requests(row)
    messages = _prompt(requests[0][0] if requests else row.get("doc"))
    target = as_text(row.get("target", ""))
    replies = row["resps"] if isinstance(row.get("resps"), list) else []
    continues = all(len(request) > 1 and isinstance(request[1], str) for request in requests)
    if not requests or not continues or len(replies) != len(requests):
        for reply in replies:
            repeats = reply if isinstance(reply, list) else [reply]
            messages += ({"role": "assistant", "content": as_text(repeat)} for repeat in repeats)
        return Transcript(task, id, messages=messages, target=target)
    # `acc_mutual_info` asks for each choice a second time, without the question.
    asked = sum(request[0] != "" for request in requests) or len(requests)
    requests, replies = requests[:asked], replies[:asked]
    choices = _choices(requests, [as_text(_first(reply)) for reply in replies], target)
    if len({as_text(request[0]) for request in requests}) > 1:
        messages = []
    right = [choice.text for choice in choices if choice.is_target]
    return Transcript(task, id, messages=messages, choices=choices, target=right[0] if right else target)


def _choices(requests: list[list[Any]], likelihoods: list[str], target: str) -> list[Choice]:
    """The model's pick is the likeliest continuation. A target is a choice's number from 0, or its text.

    In tasks such as WinoGrande it is the contexts that differ, so each is shown with its continuation.
    """
    texts = [as_text(request[1]).strip() for request in requests]
    is_number = target.isascii() and target.isdigit() and len(target) < 9 and int(target) < len(texts)
    is_right = [at == int(target) if is_number else text == target.strip() for at, text in enumerate(texts)]
    if len({as_text(request[0]) for request in requests}) > 1:
        texts = [as_text(_first(request[0])) + as_text(request[1]) for request in requests]
        is_right = [is_number and right for right in is_right]
    picked = None
    with suppress(ValueError):
        picked = likelihoods.index(max(likelihoods, key=float)) if len(texts) > 1 else None
    return [Choice(text, at == picked, is_right[at], likelihoods[at]) for at, text in enumerate(texts)]
