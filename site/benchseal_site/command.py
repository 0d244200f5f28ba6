import gc
from pathlib import Path

import click

from benchseal.cli.options import (
    EVIDENCE,
    FILE,
    authority_cert_option,
    json_option,
    public_keys_option,
    signed_options,
)
from benchseal.console import say, show, show_json

LARGE_SITE_BYTES = 800 * 10**6


@click.command("site")
@click.argument("bundles", nargs=-1, metavar="[BUNDLE]...", type=EVIDENCE)
@public_keys_option
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="A new folder, or a site that benchseal made. Its runs, findings and timestamps are kept.",
)
@click.option(
    "--drop",
    multiple=True,
    metavar="RUN",
    help="Remove this run from the site, with its findings. RUN is the name of its folder in runs/.",
)
# For `all` and `sweep`: an earlier state of a run that was resumed since, and whose bundle they keep.
@click.option("--superseded", multiple=True, hidden=True)
@signed_options
@click.option(
    "--timestamp",
    "timestamps",
    metavar="FILE.tsr",
    multiple=True,
    type=FILE,
    help="An RFC 3161 token for one of the runs. It is checked offline.",
)
@authority_cert_option
@click.option(
    "--notes",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of your own Markdown pages, published as commentary.",
)
@click.option(
    "--style",
    type=FILE,
    help="A mkdocs.yml with the site's name and look. Default: ./mkdocs.yml, if it sets extra.benchseal.",
)
@json_option
def command(
    bundles: tuple[Path, ...],
    keys: tuple[str, ...],
    output: Path,
    drop: tuple[str, ...],
    superseded: tuple[str, ...],
    signed: list[tuple[str, Path]],
    timestamps: tuple[Path, ...],
    authority_cert: Path | None,
    notes: Path | None,
    style: Path | None,
    as_json: bool,
) -> None:
    """Verify bundles, and render them as a static site.

    Each BUNDLE is a zip, a bundle's folder, or a collection: a folder with bundles, findings, timestamps,
    keys/NAME.pub, notes/ and mkdocs.yml. If one does not verify, nothing is written. Without --key, every
    page says that anyone could have signed them.
    """
    # Matplotlib and MkDocs take a second to load, which --help need not wait for.
    from benchseal_site.build.builder import build_site
    from benchseal_site.build.collected import own_path
    from benchseal_site.build.signed_checks import CheckFiles
    from benchseal_site.build.style import load_style

    # Most objects live until the site is built, so frequent collections would find nothing.
    gc.set_threshold(200_000)
    look = load_style(style or own_path(bundles, "mkdocs.yml"), notes or own_path(bundles, "notes"))
    if look.ignored:
        say(f"Warning: the site does not use these keys of the style: {', '.join(look.ignored)}.")
    checks = CheckFiles(timestamps, authority_cert)
    built = build_site(bundles, keys, [path for _, path in signed], look, output, checks, drop, superseded)
    if drop:
        say(f"Removed from the site: {', '.join(built.dropped)}")
    if built.bytes > LARGE_SITE_BYTES:
        say(
            f"Warning: the site has {built.bytes / 10**6:,.0f} MB, and GitHub Pages takes at most 1,000. "
            "Move older runs to a second site, or use another host."
        )
    for name in built.with_keys:
        say(
            f"Warning: the settings of run {name} hold a key. No page shows it, but the bundle that the site "
            f"offers does: revoke the key, or remove the run with --drop {name}."
        )
    if not built.trusted:
        say("Warning: no --key was given, so every page says that anyone could have signed these bundles.")
    if as_json:
        show_json(built)
    else:
        show(f"Site: {built.index} ({built.pages:,} pages)")
