"""What the browser tests share."""

import csv
import io
import tarfile
from functools import cache
from pathlib import Path

from playwright.sync_api import expect

from benchseal import verify

__all__ = ["expect"]

FROZEN = Path(__file__).parents[1] / "frozen"

expect.set_options(timeout=30_000)


def golden_run(name, folder):
    with tarfile.open(FROZEN / "v1-golden/runs.tar.xz") as archive:
        archive.extractall(folder, [one for one in archive if one.name.startswith(f"{name}/")], filter="data")
    return folder / name


def rows_in(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def downloaded(page, button):
    """The name and bytes of the file that a button gives."""
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


@cache
def folder_of(bundle):
    return f"runs/{verify(bundle).manifest_sha256[:12]}"


def first_cells(page, table):
    return page.locator(f"table[data-name='{table}'] tbody tr td:first-child")
