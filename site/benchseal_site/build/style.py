"""What a user may change: the look, from a mkdocs.yml, and pages of their own."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml
from mkdocs.exceptions import ConfigurationError
from mkdocs.utils import get_theme_dir
from mkdocs.utils.yaml import get_yaml_loader, yaml_load

from benchseal.errors import CannotProceed
from benchseal_site.html.markup import html

DEFAULT_FILE = Path("mkdocs.yml")
NOTES = "notes"
_PLAIN_TEXT = ("site_name", "site_description", "site_author")
_MATERIAL = Path(get_theme_dir("material"))
_HARMLESS = {"extra", "site_dir", "exclude_docs"}
"""Keys that say nothing about the look."""
_OUTSIDE = re.compile(rb"""(?:url\(|@import)\s*["']?((?:https?:)?//[^\s"')]*)""", re.IGNORECASE)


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
    ignored: tuple[str, ...] = ()
    """The file's keys that have no effect."""


def load_style(file: Path | None, notes: Path | None) -> Style:
    """Read the site's name and look from a mkdocs.yml.

    Without `file`, ./mkdocs.yml counts only if it says it is for benchseal: many projects have one.
    """
    if file is None and DEFAULT_FILE.is_file() and b"benchseal" in DEFAULT_FILE.read_bytes():
        extra = _read(DEFAULT_FILE).get("extra")
        file = DEFAULT_FILE if isinstance(extra, dict) and extra.get("benchseal") else None
    if file is None:
        return Style(notes=notes)
    written = _read(file)
    try:
        look = msgspec.convert(written, _StyleFile)
    except msgspec.ValidationError as error:
        raise CannotProceed(f"{file}: {error}") from None
    theme = look.theme if isinstance(look.theme, _Theme) else _Theme()
    _check_theme(file, written.get("theme"), theme)
    folder = file.parent / look.docs_dir
    assets = {
        name: _asset(file, folder, name) for name in (*look.extra_css, theme.logo, theme.favicon) if name
    }
    for name in look.extra_css:
        _check_sheet(assets[name])
    settings = msgspec.to_builtins(look)
    for key in ("docs_dir", "theme"):
        settings.pop(key, None)
    # The theme prints these as they are given.
    settings |= {key: str(html(settings[key])) for key in _PLAIN_TEXT if key in settings}
    own_notes = folder / NOTES if (folder / NOTES).is_dir() else None
    return Style(settings, msgspec.to_builtins(theme), assets, notes or own_notes, _ignored(written))


def _ignored(written: dict[str, Any]) -> tuple[str, ...]:
    keys = [str(key) for key in written if key not in {*_StyleFile.__struct_fields__, *_HARMLESS}]
    theme = written.get("theme")
    for key, value in theme.items() if isinstance(theme, dict) else ():
        if key not in {*_Theme.__struct_fields__, "name"} and (key, value) != ("font", False):
            keys.append(f"theme.{key}")
    return tuple(keys)


def _check_theme(file: Path, written: object, theme: _Theme) -> None:
    """Refuse a theme, icon or colour that does not exist here, where MkDocs would crash or say nothing."""
    name = written.get("name") if isinstance(written, dict) else written
    if name not in (None, "material"):
        raise CannotProceed(f"{file} asks for the theme {name}.", "Remove that: the site has only material.")
    palettes = [theme.palette] if isinstance(theme.palette, dict) else theme.palette or []
    icons = [icon for icon in (theme.icon or {}).values() if isinstance(icon, str)]
    icons += (one["toggle"].get("icon") for one in palettes if isinstance(one.get("toggle"), dict))
    for icon in icons:
        if ".." in str(icon) or not (_MATERIAL / f".icons/{icon}.svg").is_file():
            raise CannotProceed(f"{file} names the icon {icon}, which the theme does not have.")
    sheets = "".join(sheet.read_text("utf-8") for sheet in _MATERIAL.glob("assets/stylesheets/*.css"))
    for key in ("primary", "accent"):
        known = {"custom", *re.findall(rf"data-md-color-{key}=([\w-]+)", sheets)}
        for colour in (str(palette[key]) for palette in palettes if key in palette):
            if colour.replace(" ", "-") not in known:
                raise CannotProceed(
                    f"{file} sets {key} to {colour}, which is not one of the theme's colours.",
                    f"Choose from: {', '.join(sorted(known))}.",
                )


def _check_sheet(path: Path) -> None:
    outside = _OUTSIDE.search(re.sub(rb"(?s)/\*.*?\*/", b"", path.read_bytes()))
    if outside:
        raise CannotProceed(
            f"{path} loads {outside[1].decode(errors='replace')}, but the site loads nothing from elsewhere.",
            "Remove that, or embed it as a data: address.",
        )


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
    is_taken = (
        Path(name).as_posix().startswith(("assets/benchseal/", "runs/", "files/", "compare/", "search/"))
    )
    if is_taken or path.suffix.lower() in (".md", ".html", ".js"):
        raise CannotProceed(
            f"{file} names {name}, which could take the place of a part of the site.", "Rename or move it."
        )
    return path
