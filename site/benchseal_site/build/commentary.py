"""The publisher's own Markdown pages, which are always marked as commentary."""

import posixpath
import re
import shutil
from collections.abc import Collection
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from mkdocs.config.base import LegacyConfig
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import BasePlugin, event_priority
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page
from mkdocs.utils import is_markdown_file

from benchseal.errors import CannotProceed
from benchseal.format.files import FolderFiles
from benchseal_site.build.staging import Staging
from benchseal_site.build.style import NOTES
from benchseal_site.html.markup import html

KEPT_NOTES = ".benchseal-notes"
"""Where a site keeps the sources of its notes."""

_ACTIVE = {"script", "style", "link", "meta", "base", "iframe", "object", "embed", "svg", "math", "dialog"}
"""Elements that run code, restyle the page or cover it."""
_ALIGNMENT = re.compile(r"text-align: \w+;")
"""The one style that Markdown itself writes, in tables."""
_LINK = re.compile(r'(<(?:a|img)\b[^>]*?\b(?:href|src)=")([^"]*)')


def stage_commentary(folder: Path, staging: Staging) -> list[str]:
    """Copy the pages with their pictures, and return the pages' paths for the navigation."""
    pages = []
    for name in sorted(FolderFiles(folder).names):
        if any(part.startswith(".") for part in name.split("/")):
            continue
        source, target = folder / name, staging.sources / NOTES / name
        if source.suffix.lower() in (".html", ".htm", ".xhtml"):
            raise CannotProceed(
                f"{source} is HTML, which could not be marked as commentary.", "Write it as Markdown."
            )
        if is_markdown_file(name):
            _check_text(source)
            pages.append(f"{NOTES}/{name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        shutil.copyfile(source, staging.room_for(f"{KEPT_NOTES}/{name}"))
    return pages


def _check_text(path: Path) -> None:
    try:
        path.read_bytes().decode()
    except UnicodeDecodeError as error:
        raise CannotProceed(f"{path} is not UTF-8 (byte {error.start}).", "Save it as UTF-8.") from None


class _ActiveContent(HTMLParser):
    """Collects whatever could hide the mark."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _ACTIVE:
            self.found.append(f"<{tag}>")
        for name, value in attrs:
            if name.startswith("on") or (name == "style" and not _ALIGNMENT.fullmatch(value or "")):
                self.found.append(f"<{tag} {name}=...>")


class Commentary(BasePlugin[LegacyConfig]):  # type: ignore[no-untyped-call]
    """A MkDocs plugin that marks each note, on its page and in the search, and checks its links."""

    def __init__(self, staging: Staging) -> None:
        self.staging = staging

    def on_page_markdown(self, markdown: str, /, *, page: Page, config: MkDocsConfig, files: Files) -> None:
        """Of the front matter, keep only the title: `template`, for one, would drop the mark."""
        if page.file.src_uri.startswith(f"{NOTES}/"):
            title = page.meta.get("title")
            page.meta = {"title": str(html(str(title)))} if title else {}

    def on_page_content(self, content: str, /, *, page: Page, config: MkDocsConfig, files: Files) -> str:
        if not page.file.src_uri.startswith(f"{NOTES}/"):
            return content
        active = _ActiveContent()
        active.feed(content)
        if active.found:
            raise PluginError(
                f"{page.file.src_uri} holds {active.found[0]}, which could hide its mark as commentary."
            )
        built = {file.dest_uri for file in files}
        return _LINK.sub(lambda link: link[1] + self._address(link[2], page, built), content)

    def _address(self, written: str, page: Page, built: Collection[str]) -> str:
        """Check a link, and make it work from disk and under a sub-path. `/` is the site's root."""
        parts = urlsplit(unescape(written))
        if parts.scheme or parts.netloc or not parts.path:
            return written
        folder = posixpath.dirname(page.file.dest_uri)
        path = posixpath.normpath(posixpath.join(folder, unquote(parts.path))).lstrip("/")
        for target in (path, posixpath.normpath(posixpath.join(path, "index.html"))):
            is_staged = not target.startswith("..") and (self.staging.files / target).is_file()
            if target in built or target in self.staging.pages or is_staged:
                relative = quote(posixpath.relpath(target, folder))
                return str(html(parts._replace(path=relative).geturl()))
        raise PluginError(f"{page.file.src_uri} links to {written}, which is not on this site.")

    @event_priority(50)
    def on_post_build(self, *, config: MkDocsConfig) -> None:
        """Runs before the search writes its index."""
        for entry in config.plugins["material/search"].search_index.entries:  # type: ignore[attr-defined]
            if entry["location"].startswith(f"{NOTES}/"):
                entry["title"] = f"Commentary: {entry['title']}"
