import click

from benchseal.cli.options import json_option
from benchseal.console import show, show_json, table_lines
from benchseal.locations import cache_folder
from benchseal_runners.host import cache


@click.group("cache")
def command() -> None:
    """List or clean the cache: BENCHSEAL_CACHE, or else your user's cache folder."""


@command.command("list")
@json_option
def list_parts(as_json: bool) -> None:
    """Show each part of the cache, and its size."""
    parts = cache.parts()
    if as_json:
        show_json({"folder": str(cache_folder()), "parts": parts})
        return
    show(f"{cache_folder()}: {sum(part.bytes for part in parts) / 10**6:,.0f} MB")
    for line in table_lines([(part.name, f"{part.bytes / 10**6:7,.0f} MB", part.holds) for part in parts]):
        show(line)


@command.command("clean")
@click.argument("parts", nargs=-1, type=click.Choice(list(cache.PARTS)), metavar="[PART]...")
def clean(parts: tuple[str, ...]) -> None:
    """Remove these parts of the cache, or else all that can be fetched or made again.

    Files that benchseal did not put there stay.
    """
    chosen = parts or [name for name in cache.PARTS if name not in cache.IRREPLACEABLE]
    present = cache.remove(chosen)
    show(f"Removed from {cache_folder()}: {', '.join(present) or 'nothing'}")
