"""One lesson with one seed: its command, and the places of its outputs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from benchseal.protocols.course import CourseLesson
from benchseal_runners.course.templates import fill, fill_glob, matching


@dataclass(frozen=True)
class Launch:
    lesson: CourseLesson
    folder: Path
    """Where it starts. Its globs start there too."""
    values: Mapping[str, str]

    def with_values(self, **values: str | Path) -> Self:
        return replace(self, values={**self.values, **{name: str(value) for name, value in values.items()}})

    @property
    def command(self) -> list[str]:
        return [fill(word, self.values) for word in self.lesson.command]

    @property
    def outputs(self) -> tuple[str, ...]:
        return *self.lesson.artifacts, *filter(None, [self.lesson.metrics_file])

    @property
    def labels(self) -> dict[str, str]:
        """For each metric that it prints, the text that the value follows."""
        return {name: rule.printed for name, rule in self.lesson.metric_rules.items() if rule.printed}

    @property
    def in_file(self) -> list[str]:
        """The other required metrics."""
        return [name for name in self.lesson.metrics if name not in self.labels]

    def files(self, template: str | None) -> list[Path]:
        return matching(self.folder, fill_glob(template, self.values)) if template else []

    def shown(self, path: Path) -> str:
        out = Path(self.values["out"])
        if path.is_relative_to(out):
            return f"{{out}}/{path.relative_to(out)}"
        return os.path.relpath(path, self.folder)
