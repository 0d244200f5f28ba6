"""What `reproduce` takes from a Polyglot plan."""

import json

from msgspec.structs import asdict

from benchseal.errors import CannotProceed
from benchseal.protocols.polyglot.deviations import PROMPTS, fixed_order
from benchseal.protocols.polyglot.records import PolyglotEvidence
from benchseal_runners.engine.reruns import Rerun
from benchseal_runners.polyglot.settings import PolyglotSettings

_EFFORTS = ("", "none", "minimal", "low", "medium", "high", "xhigh")


def take_work(evidence: PolyglotEvidence, rerun: Rerun) -> None:
    spec = evidence.plan.spec
    rerun.take_model(spec.model)
    rerun.take_corpus(spec.corpus, spec.aider.version)
    if spec.rules.reasoning_effort not in _EFFORTS:
        rerun.asks.append(f"send reasoning_effort = {json.dumps(spec.rules.reasoning_effort)}")
    is_own_order = spec.order != fixed_order(spec.order)
    rerun.take(
        "polyglot",
        languages=None,
        tasks=list(spec.corpus.tasks),
        order=rerun.file("order.txt", "\n".join(spec.order).encode()) if is_own_order else None,
        preflight=len(spec.preflight),
        **asdict(spec.rules),
    )
    for name, pinned in PROMPTS.items():
        if spec.prompts.get(name) == pinned:
            rerun.take("polyglot", **{name: None})
        elif name in evidence.inputs:
            text = evidence.inputs[name].decode(errors="replace")
            rerun.asks.append(f"send this as {name}: {json.dumps(text)}")
            rerun.take("polyglot", **{name: text})
        elif getattr(rerun.settings.of(PolyglotSettings), name) is None:
            raise CannotProceed("It needs the publisher's own prompt.", f"Set polyglot.{name} to its text.")
    rerun.take("selfcheck", fresh=True)
    rerun.may_differ += ["spec.aider.packages", "spec.aider.version"]
