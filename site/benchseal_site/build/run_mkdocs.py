"""Run MkDocs, strictly, over a staging folder."""

import logging
import os
import shutil
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import yaml
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import MkDocsException

from benchseal.errors import CannotProceed
from benchseal_site.build.commentary import Commentary
from benchseal_site.build.ready_pages import ICONS, Navigation, ReadyPages
from benchseal_site.build.staging import Staging
from benchseal_site.build.style import Style

THEME = Path(__file__).parents[1] / "theme"
ASSETS = "assets/benchseal"

_SEARCH = {"separator": r"[\s\-,;:/_()#]+|\.(?!\d)", "pipeline": []}
"""Names and ids are split into their parts, and no word is too common: a run may be called `after`."""
_PALETTE = [
    {
        "media": f"(prefers-color-scheme: {mode})",
        "scheme": scheme,
        "primary": "black",
        "accent": "blue",
        "toggle": {"icon": f"material/weather-{icon}", "name": f"Switch to {other} mode"},
    }
    for mode, scheme, icon, other in (
        ("light", "default", "night", "dark"),
        ("dark", "slate", "sunny", "light"),
    )
]


def configuration(style: Style, navigation: Navigation, *, trusted: bool) -> dict[str, Any]:
    return {
        "site_name": "Benchmark evidence",
        **style.settings,
        "docs_dir": "sources",
        "strict": True,
        "nav": navigation,
        "not_in_nav": "*",
        # `Commentary` checks the links of notes, which may also lead to files that MkDocs does not know.
        "validation": {"links": dict.fromkeys(("anchors", "not_found", "unrecognized_links"), "ignore")},
        "theme": {
            "palette": _PALETTE,
            "icon": {"logo": "material/seal-variant"},
            "favicon": f"{ASSETS}/seal.svg",
            **style.theme,
            "name": "material",
            "custom_dir": str(THEME),
            "font": False,
            "features": ["navigation.tabs", "navigation.prune", "content.code.copy"],
        },
        "plugins": [{"search": _SEARCH}, "offline"],
        "markdown_extensions": ["admonition"],
        "extra_css": [f"{ASSETS}/site.css", ICONS, *style.settings.get("extra_css", ())],
        "extra_javascript": [f"{ASSETS}/tables.js"],
        # Unless a polyfill's path holds "iframe-worker", the offline plugin adds one from a public server.
        "extra": {"polyfills": [f"{ASSETS}/iframe-worker.js"], "trusted": trusted, "generator": False},
    }


def run_mkdocs(staging: Staging, style: Style, navigation: Navigation, built: Path, *, trusted: bool) -> None:
    for name, source in style.assets.items():
        (staging.sources / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, staging.sources / name)
    file = staging.folder / "mkdocs.yml"
    settings = {**configuration(style, navigation, trusted=trusted), "site_dir": str(built)}
    file.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")

    os.environ["NO_MKDOCS_2_WARNING"] = "1"
    complaints = BufferingHandler(capacity=2**30)
    complaints.setLevel(logging.WARNING)
    logger = logging.getLogger("mkdocs")
    handlers, logger.handlers = logger.handlers, [complaints]
    try:
        config = load_config(str(file))
        config.plugins["commentary"] = Commentary(staging)
        config.plugins["benchseal"] = ReadyPages(staging.pages, navigation)
        if not config.site_url:
            # Both need the site's address: without it, their links would be wrong under a sub-path.
            config.theme.static_templates.clear()
        build(config)
    except MkDocsException as error:
        causes = [record.getMessage() for record in complaints.buffer] or [str(error)]
        raise CannotProceed(
            "\n".join(["MkDocs refused the site:", *causes[:10]]), "Fix the page or the style that it names."
        ) from None
    finally:
        logger.handlers = handlers
    _move_into(staging.files, built)
    (built / ".nojekyll").touch()


def _move_into(source: Path, target: Path) -> None:
    """A folder that `target` lacks moves whole, with its thousands of raw files."""
    for path in list(source.iterdir()):
        if (place := target / path.name).is_dir():
            _move_into(path, place)
        else:
            path.replace(place)
