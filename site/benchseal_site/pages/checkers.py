"""Who checked which further link of a run, on how many units, with each signed file."""

from collections.abc import Iterator
from pathlib import Path

from benchseal.format.records import sha256
from benchseal.verifier.links import authorship_lines, link_lines
from benchseal_site.build.published import Published
from benchseal_site.build.staging import Staging
from benchseal_site.html.markup import Content, bullets, link


def further_checks(run: Published, staging: Staging) -> Content:
    """List the checks of conversations, training and authorship, and the timestamp."""
    lines = list(_lines(run, staging))
    return bullets(lines) if lines else None


def _lines(run: Published, staging: Staging) -> Iterator[Content]:
    def download(path: Path, kind: str, extension: str) -> Content:
        data = path.read_bytes()
        name = f"{kind}-{sha256(data)[:12]}.{extension}"
        return link(staging.file(f"{run.folder}/{name}", data), name, download=True)

    for runner in run.run.runners:
        title = run.suite(runner).title
        for line in link_lines(runner, list(run.replays)):
            yield f"{title}, {line}."
        for check, path in run.authorships:
            for line in authorship_lines(runner, [check]):
                yield f"{title}, authorship: {line}. ", download(path, "authorship", "json")
    if run.timestamp:
        stamp, path = run.timestamp
        yield f"It existed by {stamp}. ", download(path, "timestamp", "tsr")
