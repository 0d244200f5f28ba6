"""A MkDocs plugin that adds the staged pages, which are HTML already."""

from collections.abc import Iterator, Mapping
from typing import Any

from mkdocs.config.base import LegacyConfig
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from benchseal_site.build.staging import Staged

Navigation = list[str | dict[str, Any]]


class _ReadyPage(Page):
    """The theme shows `body`. The search reads `content`, which is one short line."""

    def __init__(self, label: str | None, file: File, config: MkDocsConfig, staged: Staged) -> None:
        super().__init__(label, file, config)
        self.meta = {"title": staged.title, "hide": ["toc"]}
        self.markdown, self.content, self.body = "", staged.searched, staged.body

    def read_source(self, config: MkDocsConfig) -> None:
        """It has no source."""

    def render(self, config: MkDocsConfig, files: Files) -> None:
        """It has no Markdown."""


def _labels(navigation: Navigation) -> Iterator[tuple[str, str]]:
    for entry in navigation:
        for label, target in entry.items() if isinstance(entry, dict) else ():
            yield from [(target, label)] if isinstance(target, str) else _labels(target)


class ReadyPages(BasePlugin[LegacyConfig]):  # type: ignore[no-untyped-call]
    def __init__(self, pages: Mapping[str, Staged], navigation: Navigation) -> None:
        self.pages = pages
        self.labels = dict(_labels(navigation))

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> None:
        for source, staged in self.pages.items():
            page = _ReadyPage(
                self.labels.get(source), File.generated(config, source, content=""), config, staged
            )
            files.append(page.file)
