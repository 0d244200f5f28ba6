"""What `rank` and `compare` say of authorship."""

from benchseal.signing.findings import Findings
from benchseal.verifier.standing import standing_of
from benchseal.verifier.summaries import Run

ONLY_DECLARED = "Who wrote the replies is only declared here: see benchseal authorship."


def fully_checked(run: Run | None, checks: Findings) -> set[str]:
    runners = run.runners if run else {}
    return {name for name, outcome in runners.items() if standing_of(outcome, checks).every_reply_checked}
