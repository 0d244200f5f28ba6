"""What a user may change: the look, from a mkdocs.yml, and pages of their own."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml
from mkdocs.exceptions import ConfigurationError
from mkdocs.utils.yaml import get_yaml_loader, yaml_load

from benchseal.errors import CannotProceed
from benchseal_site.html.markup import html

DEFAULT_FILE = Path("mkdocs.yml")
NOTES = "notes"
_PLAIN_TEXT = ("site_name", "site_description", "site_author")


class _Theme(msgspec.Struct, omit_defaults=True):
    palette: dict[str, Any] | list[dict[str, Any]] | None = None
    icon: dict[str, Any] | None = None
    logo: str | None = None
    favicon: str | None = None


class _StyleFile(msgspec.Struct, omit_defaults=True):
    """The keys that are taken. The rest could run code, reach outside or hide a warning, and is ignored."""

    site_name: str | None = None
    site_url: str | None = None
    site_description: str | None = None
    site_author: str | None = None
    copyright: str | None = None
    docs_dir: str = "docs"
    extra_css: list[str] = []
    theme: _Theme | str = msgspec.field(default_factory=_Theme)


@dataclass(frozen=True)
class Style:
    settings: dict[str, Any] = field(default_factory=dict)
    theme: dict[str, Any] = field(default_factory=dict)
    assets: dict[str, Path] = field(default_factory=dict)
    """Style sheets and logos, by their paths on the site."""
    notes: Path | None = None


def load_style(file: Path | None, notes: Path | None) -> Style:
    """Read the site's name and look from a mkdocs.yml.

    Without `file`, ./mkdocs.yml counts only if it says it is for benchseal: many projects have one.
    """
    if file is None and DEFAULT_FILE.is_file() and b"benchseal" in DEFAULT_FILE.read_bytes():
        extra = _read(DEFAULT_FILE).get("extra")
        file = DEFAULT_FILE if isinstance(extra, dict) and extra.get("benchseal") else None
    if file is None:
        return Style(notes=notes)
    try:
        look = msgspec.convert(_read(file), _StyleFile)
    except msgspec.ValidationError as error:
        raise CannotProceed(f"{file}: {error}") from None
    theme = look.theme if isinstance(look.theme, _Theme) else _Theme()
    folder = file.parent / look.docs_dir
    assets = {
        name: _asset(file, folder, name) for name in (*look.extra_css, theme.logo, theme.favicon) if name
    }
    settings = msgspec.to_builtins(look)
    for key in ("docs_dir", "theme"):
        settings.pop(key, None)
    # The theme prints these as they are given.
    settings |= {key: str(html(settings[key])) for key in _PLAIN_TEXT if key in settings}
    own_notes = folder / NOTES if (folder / NOTES).is_dir() else None
    return Style(settings, msgspec.to_builtins(theme), assets, notes or own_notes)


def _read(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            content = yaml_load(stream, _loader())
    except (ConfigurationError, TypeError) as error:
        raise CannotProceed(f"{file} is not a MkDocs configuration: {error}") from None
    if not isinstance(content, dict):
        raise CannotProceed(f"{file} is not a MkDocs configuration: it holds no keys.")
    return content


def _loader() -> Any:
    """MkDocs' own loader imports and calls what a `!!python` tag names. This one reads it as nothing."""
    loader = get_yaml_loader(yaml.SafeLoader)
    loader.add_multi_constructor("", lambda *_: None)
    return loader


def _asset(file: Path, folder: Path, name: str) -> Path:
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_file():
        raise CannotProceed(
            f"{file} names {name}, which is not a file in {folder}.",
            "Put it there: the site loads nothing from elsewhere.",
        )
    return path
