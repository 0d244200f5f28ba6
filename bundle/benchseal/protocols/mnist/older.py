"""What `mnist-real-v1` lacks: the precision of float32, and a source that changed before a resume."""

from collections.abc import Iterator

from benchseal.format.records import Problem
from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.protocols.mnist.contradictions import check


def check_v1(evidence: MnistEvidence) -> Iterator[Problem]:
    yield from check(evidence)
    for entry in evidence.units.values():
        run = entry.result
        if run.source_sha256 or (run.config and run.config.precision):
            yield evidence.contradiction("gives a precision or a source, which version 1 lacks", entry)
