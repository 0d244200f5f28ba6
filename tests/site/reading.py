"""What the browser tests share."""

from playwright.sync_api import expect

from benchseal import verify

__all__ = ["expect"]

expect.set_options(timeout=30_000)


def folder_of(bundle):
    return f"runs/{verify(bundle).manifest_sha256[:12]}"


def first_cells(page, table):
    return page.locator(f"table[data-name='{table}'] tbody tr td:first-child")
