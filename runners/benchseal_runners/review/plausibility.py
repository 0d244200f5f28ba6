"""Find records that no machine like the recorded one could give. A tunnel may explain them."""

from collections.abc import Iterator
from typing import Literal

from benchseal.format.records import Record
from benchseal.protocols.shared.model import ServerUse, exchanges_in
from benchseal.protocols.shared.model_use import task_use
from benchseal.verifier.summaries import RunnerOutcome

TOKENS_A_CORE = 1000
"""A second. That is 0.2 TFLOPS a core even for a model of 100M parameters, which has no use here."""
SMALLEST_SERVER_MIB = 64
"""Less than such a model takes in 4 bits, with its server."""


class Oddity(Record, frozen=True):
    runner: str
    code: Literal["speed", "memory"]
    value: int
    """Output tokens a second, or the server's peak memory in MiB."""
    cores: int


def oddities(outcome: RunnerOutcome) -> Iterator[Oddity]:
    """Only a model on the run's own machine, without a GPU, can be held against that machine."""
    evidence, model = outcome.evidence, outcome.model
    if evidence is None or model is None or model.origin == "remote" or not evidence.machines:
        return
    if any(machine.gpus for machine in evidence.machines):
        return
    cores = max(machine.cores for machine in evidence.machines)
    use = task_use(model, exchanges_in(evidence.units))
    speed = 1000 * use.output_tokens // max(1, use.api_ms)
    if speed > TOKENS_A_CORE * cores:
        yield Oddity(evidence.runner, "speed", speed, cores)
    servers = (note.result for note in evidence.notes if isinstance(note.result, ServerUse))
    peak = max((server.peak_memory_mib or 0 for server in servers), default=0)
    if 0 < peak < SMALLEST_SERVER_MIB:
        yield Oddity(evidence.runner, "memory", peak, cores)
