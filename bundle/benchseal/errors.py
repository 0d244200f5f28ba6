"""The two ways in which benchseal fails. Only the command line turns them into exit codes."""


class BenchsealError(Exception):
    """Names the thing, the cause and, where there is one, the next step."""

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause}\n{self.next_step}" if self.next_step else self.cause


class CannotProceed(BenchsealError):
    """The work could not be done: settings, unreadable input, a missing tool, an endpoint that refuses."""


class MachineFault(CannotProceed):
    """This machine failed in the middle of the work, as when its disk filled up."""


class NeedsUpgrade(CannotProceed):
    """The evidence uses something that this release does not know. That says nothing against it."""

    def __init__(
        self, cause: str, next_step: str = "A newer benchseal may read it: upgrade, and try again."
    ) -> None:
        super().__init__(cause, next_step)

    @classmethod
    def of(cls, causes: dict[str, str]) -> "NeedsUpgrade":
        """Make one error of the causes by runner."""
        return cls("\n".join(f"{name}: {cause}" for name, cause in causes.items()))


class BadEvidence(BenchsealError):
    """The evidence is wrong, or a gate failed."""
