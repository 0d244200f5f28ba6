"""A MkDocs plugin that adds the staged pages, which are HTML already."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mkdocs.config.base import LegacyConfig
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import BasePlugin, event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from benchseal_site.build.staging import Place, Staged

Navigation = list[str | dict[str, Any]]

ICONS = "assets/benchseal/icons.css"
"""The theme's icons, which would otherwise be a third of every frame."""

_ICON = re.compile(r'<svg [^>]*(viewBox="[^"]*")[^>]*>.*?</svg>', re.DOTALL)
_TITLE, _PATH, _BODY = "\x00title", "\x00path", "\x00body"
_SEARCHED_PART = re.compile(r'<h2 id="([^"]*)" data-searched="([^"]*)">([^<]*)</h2>')
_PART_BOOST, _OVERVIEW_BOOST = 10**8, 10**4
"""Leaderboards come before runs, and runs before single tasks. A word in a title alone counts 1,000 times."""
_UNUSED = re.compile(r"assets/javascripts/lunr/|assets/(javascripts|stylesheets)/.*\.map$|sitemap\.xml$")
"""Of the theme's files: other languages' stemmers, source maps, and a template that would be copied raw."""


class _Blank(Page):
    """A page with placeholders for its title, path and body. The theme's drawing of it is a frame."""

    def __init__(self, label: str | None, source: str, config: MkDocsConfig) -> None:
        super().__init__(label, File.generated(config, source, content=""), config)
        self.meta = {"title": _TITLE, "hide": ["toc", "navigation"], "search": {"exclude": True}}
        self.markdown, self.content, self.body = "", "", _BODY

    def read_source(self, config: MkDocsConfig) -> None:
        """It has no source."""

    def render(self, config: MkDocsConfig, files: Files) -> None:
        """It has no Markdown."""


def _labels(navigation: Navigation) -> Iterator[tuple[str, str | None]]:
    for entry in navigation:
        for label, target in entry.items() if isinstance(entry, dict) else [(None, entry)]:
            yield from [(target, label)] if isinstance(target, str) else _labels(target)


class ReadyPages(BasePlugin[LegacyConfig]):  # type: ignore[no-untyped-call]
    """Has the theme draw a few frames, and fills them with the staged pages.

    Each page of the menu has its own frame. All others at one depth share one.
    """

    def __init__(self, pages: Mapping[str, Staged], navigation: Navigation) -> None:
        self.pages = pages
        self.labels = dict(_labels(navigation))
        self.frames: dict[str | int, str] = {}
        self.icons: dict[str, int] = {}

    def _frame_key(self, source: str) -> str | int:
        return source if source in self.labels else source.count("/")

    def _sources(self) -> Iterator[str]:
        return (Place("", path).source for path in self.pages)

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> None:
        for file in [file for file in files if _UNUSED.match(file.src_uri)]:
            files.remove(file)
        for source in {self._frame_key(source): source for source in self._sources()}.values():
            blank = _Blank(self.labels.get(source), source, config)
            if blank.canonical_url:
                blank.canonical_url = blank.canonical_url.removesuffix(blank.url) + _PATH
            files.append(blank.file)

    def on_template_context(self, context: Any, /, *, template_name: str, config: MkDocsConfig) -> None:
        if template_name == "sitemap.xml":
            notes = [file for file in context["pages"] if not isinstance(file.page, _Blank)]
            context["pages"] = [*(_Blank(None, source, config).file for source in self._sources()), *notes]

    def on_post_page(self, output: str, /, *, page: Page, config: MkDocsConfig) -> str:
        if not isinstance(page, _Blank):
            return output
        frame = _ICON.sub(self._icon, re.sub(r"\s*\n\s*", "\n", output))
        self.frames[self._frame_key(page.file.src_uri)] = frame
        return ""

    def _icon(self, drawn: re.Match[str]) -> str:
        number = self.icons.setdefault(drawn[0], len(self.icons))
        return f'<svg {drawn[1]} data-icon="{number}"></svg>'

    @event_priority(50)
    def on_post_build(self, *, config: MkDocsConfig) -> None:
        """Write the pages, and enter them in the search before it writes its index."""
        entries = config.plugins["material/search"].search_index.entries  # type: ignore[attr-defined]
        site = Path(config.site_dir)
        rules = (
            f'[data-icon="{number}"] {{ --bs-icon: url("data:image/svg+xml,{quote(svg)}") }}\n'
            for svg, number in self.icons.items()
        )
        (site / ICONS).write_bytes("".join(rules).encode())
        for folder in {path.rpartition("/")[0] for path in self.pages}:
            (site / folder).mkdir(parents=True, exist_ok=True)
        for source, (path, page) in zip(self._sources(), self.pages.items(), strict=True):
            frame = self.frames[self._frame_key(source)]
            whole = frame.replace(_TITLE, page.title).replace(_PATH, path).replace(_BODY, page.body)
            (site / path).write_bytes(whole.encode(errors="xmlcharrefreplace"))
            entries += _search_entries(path, page)


def _search_entries(path: str, page: Staged) -> Iterator[dict[str, object]]:
    boost = {"boost": _OVERVIEW_BOOST} if path.rpartition("/")[2] == "index.html" else {}
    yield {"location": path, "title": page.title, "text": page.searched, **boost}
    for anchor, words, title in _SEARCHED_PART.findall(page.body):
        yield {
            "location": f"{path}#{anchor}",
            "title": title,
            "text": f"<p>{words}</p>",
            "boost": _PART_BOOST,
        }
