import shlex
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import click

from benchseal.cli.options import EVIDENCE, json_option, private_key_option
from benchseal.console import say, show, show_json, table_lines
from benchseal.format.text import counted, one_line, some
from benchseal.sealing.sealer import Choices, Draft, Sealed, draft_of, seal
from benchseal.signing.keys import PrivateKey

MOST_NAMES = 5
"""Of the files that are left out for one reason, without `--dry-run`."""


@click.command("seal")
@click.argument("folder", metavar="RUN", type=EVIDENCE)
@private_key_option(required=False)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="NAME.zip, or a new folder.")
@click.option(
    "--withhold", multiple=True, metavar="GLOB", help="Leave these attachments out, and sign their hashes."
)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these files, folders and links out.")
@click.option(
    "--allow", multiple=True, metavar="GLOB", help="Seal these files although they seem to hold a secret."
)
@click.option(
    "--as-files", is_flag=True, help="Seal the folder as your own files, even if it looks like a run."
)
@click.option("--dry-run", is_flag=True, help="List and check what would be sealed. Needs no --key or -o.")
@json_option
def command(
    folder: Path,
    key: PrivateKey | None,
    output: Path | None,
    withhold: tuple[str, ...],
    exclude: tuple[str, ...],
    allow: tuple[str, ...],
    as_files: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Seal a run folder, or a folder of your own files, into a signed bundle. The folder is left as it is.

    If RUN is a bundle, write a copy with this key's signature added. Its hashes and findings stay valid.
    """
    if dry_run:
        draft = draft_of(folder, Choices(withhold, exclude, allow), key, as_files)
        _show_draft(draft, as_json)
        draft.require_no_secret()
        return
    if key is None or output is None:
        raise click.UsageError(f"Missing option {'--key' if key is None else '-o / --output'!r}.")
    sealed = seal(folder, output, key=key, withhold=withhold, exclude=exclude, allow=allow, as_files=as_files)
    for warning in sealed.warnings:
        say(f"Warning: {warning}")
    if as_json:
        show_json(sealed)
    else:
        _show_sealed(sealed)


def _show_draft(draft: Draft, as_json: bool) -> None:
    for warning in draft.warnings:
        say(f"Warning: {warning}")
    sizes = {name: file.size for name, file in sorted(draft.payload.items())}
    if as_json:
        kept_back = {"withheld": list(draft.withheld), "left_out": draft.left_out}
        show_json({"kind": draft.kind, "files": sizes, **kept_back, "secrets": draft.leaks.stops})
        return
    rows = [("seal", one_line(name), counted(size, "byte")) for name, size in sizes.items()]
    rows += [("withhold", one_line(name), "its hash is signed") for name in draft.withheld]
    rows += [("leave out", name, why) for name, why in draft.left_out.items()]
    show("\n".join(table_lines(rows)))
    show(f"{counted(len(sizes), 'file')}, {counted(sum(sizes.values()), 'byte')}. Nothing was written.")


def _show_left_out(left_out: Mapping[str, str]) -> None:
    by_reason = defaultdict(list)
    for name, why in left_out.items():
        by_reason[why].append(name)
    for why, names in by_reason.items():
        show(f"Left out ({why}): {some(names, MOST_NAMES)}")


def _show_sealed(sealed: Sealed) -> None:
    if sealed.other_signers:
        others = ", ".join(sealed.other_signers)
        show(f"Signed {sealed.bundle}. It keeps its hashes, and the signature of {others}")
    else:
        _show_contents(sealed)
    show("To check it, and to see its claims:" if sealed.claims else "To check it:")
    show(f"  {shlex.join(('benchseal', 'verify', sealed.bundle, '--key', sealed.signer))}")


def _show_contents(sealed: Sealed) -> None:
    withheld = f", and the hashes of {len(sealed.withheld):,} withheld" if sealed.withheld else ""
    show(f"Sealed {sealed.files:,} files{withheld} into {sealed.bundle}")
    _show_left_out(sealed.left_out)
    if sealed.kind == "files":
        show("They are sealed as your own files: no number in them is checked, and they earn no claim.")
        show("For the results of another harness, run benchseal import first: it checks their numbers.")
