"""What MkDocs builds from.

A page's HTML goes straight to the theme. So no text of a bundle passes through Markdown or through an
extension that a user turns on.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from benchseal.secrets.known import Known
from benchseal.secrets.scanner import Scanner
from benchseal_site.html.markup import ROOT, Content, clip, html, joined, link, tag

SEARCHED_CHARACTERS = 240

_TARGET = re.compile(f'{ROOT}([^"#?\\\\]*)')


@dataclass(frozen=True)
class Place:
    """A page's title, and its path from the site's root."""

    title: str
    path: str

    @property
    def source(self) -> str:
        return f"{self.path.removesuffix('.html')}.md"


@dataclass(frozen=True)
class Staged:
    """A page. Each part is HTML, since the theme prints even a title as it is given."""

    title: str
    searched: str
    body: str


def _body(place: Place, content: Content, trail: tuple[Place, ...]) -> str:
    crumbs = joined((link(step.path, step.title) for step in trail), " / ")
    return html(
        tag("nav", crumbs, class_="bs-trail", aria_label="You are here") if trail else None,
        tag("h1", clip(place.title, 300)),
        content,
    )


def _searched(words: str, trail: tuple[Place, ...]) -> str:
    line = " · ".join(filter(None, (words, *(step.title for step in reversed(trail[1:])))))
    return str(tag("p", " ".join(clip(line, SEARCHED_CHARACTERS).split())))


class Staging:
    """MkDocs gets `sources` and `pages`. `files` join its output untouched, so none is read as a page."""

    def __init__(self, folder: Path, secrets: Iterable[Known] = (), site_url: str | None = None) -> None:
        """No page shows `secrets`, or a key of a known format, even if a bundle holds it."""
        self.scanner = Scanner(secrets)
        self.folder = folder
        self.address = f"{(site_url or 'SITE').rstrip('/')}/"
        """Where the site will be. If that is not known, `site-address.js` fills it in where it can."""
        self.sources = folder / "sources"
        self.files = folder / "files"
        self.sources.mkdir(parents=True)
        self.files.mkdir()
        self.pages: dict[str, Staged] = {}
        """By `Place.path`."""
        self.linked: set[str] = set()
        """Every address that a page leads to."""
        self._folders: set[str] = set()

    def page(self, place: Place, *body: Content, trail: tuple[Place, ...] = (), searched: str = "") -> Place:
        title = str(html(clip(place.title, 120)))
        whole = str(_body(place, body, trail))
        self.linked.update(_TARGET.findall(whole))
        whole = whole.replace(ROOT, "../" * place.path.count("/"))
        parts = (title, _searched(searched, trail), whole)
        self.pages[place.path] = Staged(*map(self.scanner.redacted_text, parts))
        return place

    def file(self, path: str, data: bytes) -> str:
        """A script's data is shown on a page. Any other file may be signed, and stays as it is."""
        self.room_for(path).write_bytes(self.scanner.redacted(data) if path.endswith(".js") else data)
        return path

    def text_file(self, path: str, text: str) -> str:
        """Stage a file that, like a page, quotes the bundles, and so must show no secret."""
        return self.file(path, self.scanner.redacted_text(text).encode())

    def room_for(self, path: str) -> Path:
        if (folder := path.rpartition("/")[0]) not in self._folders:
            (self.files / folder).mkdir(parents=True, exist_ok=True)
            self._folders.add(folder)
        return self.files / path
