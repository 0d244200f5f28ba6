"""Edit a run as a dishonest publisher would, and sign it with a key that the tests trust."""

import json
from pathlib import Path

from benchseal.format.files import FolderFiles
from benchseal.format.records import encode, sha256
from benchseal.format.run_folder import RECORD, unit_folder
from benchseal.sealing.writer import assemble, member, staged
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal.verifier.summaries import recompute

KEY = PrivateKey.from_private_bytes(bytes(range(32)))
PUBLIC = fingerprint(KEY)
"""What to give as `--key`."""
OTHER_KEY = PrivateKey.from_private_bytes(bytes(range(1, 33)))
OTHER_PUBLIC = fingerprint(OTHER_KEY)


def edit_json(path: Path, change) -> None:
    """`change` alters the parsed file in place."""
    document = json.loads(path.read_bytes())
    change(document)
    path.write_bytes(encode(document))


def edit_result(run: Path, runner: str, unit: str, change) -> None:
    """`change` alters the `result` of one unit's record in place."""
    edit_json(run / unit_folder(runner, unit) / RECORD, lambda record: change(record["result"]))


def rederive(run: Path, withhold=()) -> None:
    """Make each summary, and the files beside it, follow from the records as they now are."""
    files = FolderFiles(run)
    for name in withhold:
        files.withheld[name] = files.sha256(name)
        del files.names[name]
    found = recompute(files, sealed=False)
    contradictions = [str(problem) for problem in found.problems if problem.code != "recomputed"]
    assert not contradictions, contradictions
    for outcome in found.runners.values():
        for path, data in outcome.derived.items():
            (run / path).write_bytes(data)


def sign(folder: Path, bundle: Path, *, key=KEY, kind="run", withhold=()) -> Path:
    """Sign a folder as it is, without any of `seal`'s checks. `withhold` lists exact names."""
    files = FolderFiles(folder)
    payload = {name: member(files.read(name)) for name in files.names}
    withheld = {name: payload.pop(name).sha256 for name in withhold}
    if bundle.is_file():
        bundle.unlink()
    with staged(assemble(payload, withheld, kind, key), bundle):
        return bundle


def edit_attachment(run: Path, runner: str, unit: str, name: str, change) -> None:
    """`change` is given an attachment's text and returns the new one. The record gets its hash."""
    folder = run / unit_folder(runner, unit)

    def rehash(record):
        path = folder / record["attachments"][name]["file"]
        data = change(path.read_bytes().decode()).encode()
        path.write_bytes(data)
        record["attachments"][name].update(sha256=sha256(data), size=len(data))

    edit_json(folder / RECORD, rehash)


def edit_exchange(run: Path, runner: str, unit: str, place: int, change) -> None:
    """`change` alters one exchange's parsed request and response in place. All hashes are made to fit."""
    hashes = {}

    def rewrite(transcript):
        lines = [json.loads(line) for line in transcript.split("\n")[:-1]]
        request, response = json.loads(lines[place]["request"]), json.loads(lines[place]["response"])
        change(request, response)
        lines[place] = {"request": json.dumps(request), "response": json.dumps(response)}
        hashes.update({f"{name}_sha256": sha256(text.encode()) for name, text in lines[place].items()})
        return "".join(f"{json.dumps(line)}\n" for line in lines)

    def rehash(result):
        parts = result.get("attempts", [result])
        [exchange for part in parts for exchange in part["exchanges"]][place].update(hashes)

    edit_attachment(run, runner, unit, "exchanges.jsonl", rewrite)
    edit_result(run, runner, unit, rehash)
