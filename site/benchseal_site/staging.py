"""The folders from which MkDocs builds.

A page's HTML goes to the theme beside its source, which is a stub. So no text of a bundle passes through
Markdown or through an extension that a user turns on, and the search index holds one short line a page.
"""

from dataclasses import dataclass
from pathlib import Path

import yaml

from benchseal_site.markup import ROOT, Content, clip, html, inert_markdown, joined, link, tag

SEARCHED_CHARACTERS = 240


@dataclass(frozen=True)
class Place:
    """A page's title, and its path from the site's root."""

    title: str
    path: str

    @property
    def source(self) -> str:
        return f"{self.path.removesuffix('.html')}.md"


def _body(place: Place, content: Content, trail: tuple[Place, ...]) -> str:
    crumbs = joined((link(step.path, step.title) for step in trail), " / ")
    page = html(
        tag("nav", crumbs, class_="bs-trail", aria_label="You are here") if trail else None,
        tag("h1", clip(place.title, 300)),
        content,
    )
    return str(page).replace(ROOT, "../" * place.path.count("/"))


def _stub(place: Place, trail: tuple[Place, ...], searched: str) -> str:
    # The theme prints a title as it is given.
    front = {"title": str(html(clip(place.title, 120))), "hide": ["toc"]}
    # In double quotes every line end is escaped, so no line of a value can close the front matter.
    header = yaml.dump(front, Dumper=yaml.CSafeDumper, default_style='"', width=2**30)
    line = " · ".join(filter(None, (searched, *(step.title for step in reversed(trail[1:])))))
    return f"---\n{header}---\n{inert_markdown(clip(line, SEARCHED_CHARACTERS))}\n"


class Staging:
    """`sources` is MkDocs' input. `files` are added to its output untouched, so none is read as a page."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources = folder / "sources"
        self.files = folder / "files"
        self.sources.mkdir(parents=True)
        self.files.mkdir()
        self.bodies: dict[str, str] = {}
        """Each page's HTML, by the path of its source."""
        self._folders: set[Path] = set()

    def page(self, place: Place, *body: Content, trail: tuple[Place, ...] = (), searched: str = "") -> Place:
        self.bodies[place.source] = _body(place, body, trail)
        self._made_room(self.sources / place.source).write_bytes(_stub(place, trail, searched).encode())
        return place

    def file(self, path: str, data: bytes) -> str:
        self.room_for(path).write_bytes(data)
        return path

    def room_for(self, path: str) -> Path:
        return self._made_room(self.files / path)

    def _made_room(self, path: Path) -> Path:
        if (folder := path.parent) not in self._folders:
            folder.mkdir(parents=True, exist_ok=True)
            self._folders.add(folder)
        return path
