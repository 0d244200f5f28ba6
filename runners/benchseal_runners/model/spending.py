"""One total for all runners and sessions of a run, kept where a killed process cannot lose it."""

from pathlib import Path

from filelock import FileLock

from benchseal.errors import CannotProceed
from benchseal.format.atomic import write_atomically
from benchseal.format.files import FolderFiles
from benchseal.protocols.shared.model import Prices, exchanges_in
from benchseal.protocols.shared.model_use import cost, dollars
from benchseal.verifier.summaries import recompute


class CapReached(CannotProceed):
    """The next request could pass the spending cap."""


class Ledger:
    """Keeps a run's spending under its cap.

    A request's worst case is charged before it is sent, and corrected when its cost is known.
    """

    def __init__(self, work: Path, prices: Prices, cap: int | None) -> None:
        self.prices = prices
        self._cap = cap
        self._run = work.parent
        self._path = work / "spent-microusd"
        self._lock = FileLock(work / "spent.lock")

    def reserve(self, microusd: int) -> None:
        with self._lock:
            spent = self._spent()
            if self._cap is not None and spent + microusd > self._cap:
                raise CapReached(
                    f"The spending cap of {dollars(self._cap)} is reached: {dollars(spent)} is spent, "
                    f"and the next request could cost {dollars(microusd)}.",
                    "Raise model.spending_cap, and continue with --resume.",
                )
            write_atomically(self._path, b"%d\n" % (spent + microusd))

    def settle(self, reserved: int, actual: int) -> None:
        with self._lock:
            write_atomically(self._path, b"%d\n" % (self._spent() - reserved + actual))

    def _spent(self) -> int:
        if self._path.exists():
            return int(self._path.read_bytes())
        # The run is new, or was copied out of a bundle, which holds the records but not this total.
        outcomes = recompute(FolderFiles(self._run), sealed=False).runners.values()
        records = [(found.evidence.units, found.evidence.notes) for found in outcomes if found.evidence]
        return sum(cost(self.prices, exchange) for exchange in exchanges_in(records))
