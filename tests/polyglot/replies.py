"""Replies in Aider's `whole` format, for the test double."""

import os
from pathlib import Path

from benchseal_runners.exercism.languages import reference_files

SUMMARY = "I asked you to solve an exercise, and you wrote its files."


def whole(files):
    """Paths start where Aider's do: in the folder that the offered files have in common."""
    return "".join(f"{path}\n```\n{text.rstrip()}\n```\n\n" for path, text in files.items())


def reference_reply(task):
    """The official solution, less the build files that a model is not offered."""
    root = os.path.commonpath([Path(path).parent for path in task.solution])
    files = {path: data.decode() for path, data in reference_files(task).items() if path != "Cargo.toml"}
    return whole({os.path.relpath(path, root or "."): text for path, text in files.items()})


def is_summary(body):
    return "summarize" in body["messages"][0]["content"]


class References:
    """A script that answers each task with its reference, or with what `instead` gives for it."""

    def __init__(self, tasks, instead=None):
        self.tasks, self.instead = list(tasks), instead or {}
        self.current = None

    def __call__(self, body):
        if is_summary(body):
            return SUMMARY
        # After a summary the instructions are gone, but requests are serial, so it is still the same task.
        text = "".join(message["content"] for message in body["messages"])
        for task in self.tasks:
            names = " ".join(Path(path).name for path in task.solution)
            if task.instructions in text and f"files: {names}\n" in text:
                self.current = task
        return self.instead.get(self.current.id) or reference_reply(self.current)
