"""An IPO run's tasks as Parquet, which veRL and TRL read."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.format.atomic import drafted, refuse_to_overwrite
from benchseal.protocols.ipo.records import KINDS, IpoEvidence
from benchseal.protocols.ipo.rows import task_rows

SPLITS = ("train", "test")


def write_parquet(evidence: IpoEvidence, folder: Path) -> dict[Path, int]:
    """Write `SPLIT/KIND.parquet` wherever there are tasks, and give each file's number of rows."""
    import pyarrow
    import pyarrow.parquet

    paths = {(split, f"ipo/{kind}"): folder / split / f"{kind}.parquet" for split in SPLITS for kind in KINDS}
    tables: dict[Path, list[dict[str, Any]]] = {}
    for row in task_rows(evidence):
        tables.setdefault(paths[row["extra_info"]["split"], row["data_source"]], []).append(row)
    if not tables:
        raise CannotProceed("This run has no IPO tasks to export.", "Its ipo/summary.json says why.")
    # A file that an earlier export left would be read as part of this one.
    for path in paths.values():
        refuse_to_overwrite(path, "Export into a new folder.")
    with ExitStack() as drafts:
        for path, rows in tables.items():
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), drafts.enter_context(drafted(path)))
    return {path: len(tables[path]) for path in paths.values() if path in tables}
