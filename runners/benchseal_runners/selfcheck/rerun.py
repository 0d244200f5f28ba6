"""What `reproduce` takes from a self-check's plan."""

from benchseal.protocols.selfcheck import SelfcheckEvidence
from benchseal_runners.engine.reruns import Rerun


def take_work(evidence: SelfcheckEvidence, rerun: Rerun) -> None:
    spec = evidence.plan.spec
    rerun.take_corpus(spec.corpus, spec.linter)
    rerun.take("selfcheck", languages=None, tasks=list(spec.corpus.tasks), lint=bool(spec.linter), fresh=True)
