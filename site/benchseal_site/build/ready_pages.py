"""A MkDocs plugin that adds the staged pages, which are HTML already."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment
from mkdocs.config.base import LegacyConfig
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from benchseal_site.build.staging import Staged

Navigation = list[str | dict[str, Any]]

_TITLE, _ADDRESS, _BODY = "\x00title", "\x00address", "\x00body"
_UNUSED = re.compile(r"assets/javascripts/lunr/|assets/(javascripts|stylesheets)/.*\.map$|sitemap\.xml$")
"""Of the theme's files: other languages' stemmers, source maps, and a template that would be copied raw."""


class _ReadyPage(Page):
    """The theme shows `body`. The search reads `content`, which is one short line."""

    def __init__(self, label: str | None, file: File, config: MkDocsConfig, staged: Staged) -> None:
        super().__init__(label, file, config)
        self.meta = {"title": staged.title, "hide": ["toc", "navigation"], "template": "ready.html"}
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
    """The pages of a folder differ only in title, address and body, so the theme draws their frame once."""

    def __init__(self, pages: Mapping[str, Staged], navigation: Navigation) -> None:
        self.pages = pages
        self.labels = dict(_labels(navigation))
        self.frames: dict[str, str] = {}

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> None:
        for file in [file for file in files if _UNUSED.match(file.src_uri)]:
            files.remove(file)
        for source, staged in self.pages.items():
            page = _ReadyPage(
                self.labels.get(source), File.generated(config, source, content=""), config, staged
            )
            files.append(page.file)

    def on_env(self, env: Environment, /, *, config: MkDocsConfig, files: Files) -> None:
        self.theme = env.get_template("main.html")

    def on_page_context(self, context: Any, /, *, page: Page, config: MkDocsConfig, nav: Any) -> None:
        if not isinstance(page, _ReadyPage):
            return
        source = page.file.src_uri
        key = source if source in self.labels else source.rpartition("/")[0]
        if key not in self.frames:
            self.frames[key] = self._frame(page, context)
        frame = self.frames[key].replace(_TITLE, page.meta["title"])
        context["whole_page"] = frame.replace(_ADDRESS, page.canonical_url or "").replace(_BODY, page.body)

    def _frame(self, page: _ReadyPage, context: Any) -> str:
        own = page.meta["title"], page.canonical_url, page.body
        page.meta["title"], page.canonical_url, page.body = _TITLE, page.canonical_url and _ADDRESS, _BODY
        frame = self.theme.render(context)
        page.meta["title"], page.canonical_url, page.body = own
        return re.sub(r"\s*\n\s*", "\n", frame)
