"""What `reproduce` takes from an RLVR plan."""

import re

from msgspec.structs import asdict

from benchseal.errors import CannotProceed
from benchseal.format.run_folder import Opened
from benchseal.protocols.rlvr.records import SECOND_SUITE, RlvrEvidence
from benchseal_runners.engine.reruns import Rerun
from benchseal_runners.ipo.rerun import take_problems
from benchseal_runners.rlvr.settings import RlvrSettings

_TAKEN = (
    *("tasks", "kinds", "max_prompt_characters", "max_answer_characters", "held_out_percent", "eval_tasks"),
    *("prefill", "max_tokens", "program_tokens", "seed", "dtype"),
)


def take_work(evidence: RlvrEvidence, rerun: Rerun) -> None:
    spec = evidence.plan.spec
    if spec.tasks == "ipo":
        take_problems(evidence.earlier["ipo"], rerun)
    if rerun.settings.of(RlvrSettings).model is None:
        sittings = (event for event in evidence.journal if isinstance(event, Opened))
        commit = max((sitting.conditions.get("revision", "") for sitting in sittings), default="")
        advice = "Name its folder or Hugging Face id in rlvr.model."
        revision = rerun.hub_revision(spec.model, spec.model.name, commit, advice)
        rerun.take("rlvr", model=spec.model.name, revision=revision)
    if not all(re.fullmatch(r"[\w.]{1,100}", name, re.ASCII) for name in spec.training.lora_modules):
        raise CannotProceed("Its plan has lora_modules that are no names of layers.")
    rerun.take(
        "rlvr",
        test_time=spec.test_time or None,
        second_suite=rerun.file(SECOND_SUITE, evidence.inputs[SECOND_SUITE]),
        **{name: getattr(spec, name) for name in _TAKEN},
        **asdict(spec.training),
    )
    rerun.may_differ += ["spec.processes", "spec.libraries", "spec.python"]
