"""A stored deviation as a plain sentence. The stored strings are frozen; these sentences may improve."""

import re

from benchseal.format.claims import Deviation

EFFECTS = {"noted": "no effect on the claim", "lowering": "can lower the claim"}
"""What to display for each stored effect."""

_ANY = "(.*)"
_FALLBACK = "{code} was {actual}; the protocol has {expected}."
_SENTENCES = {
    "abandoned": (_ANY, "Unfinished attempts were dropped from the score, but count in the cost: {0}."),
    "after-command": (_ANY, "The command in model.after did not succeed ({0})."),
    "aider": (_ANY, "Aider was {0}; the protocol uses {expected}."),
    "carried": (r"(\d+) from (.*)", "Results were reused from an earlier run of {1} ({0} in all)."),
    "concurrency": (r"(\d+)", "Up to {0} tasks ran at once, so times and speeds are not comparable."),
    "context-unchecked": (
        "it does not",
        "The server did not report its context size, so it was not checked.",
    ),
    "cpus": (_ANY, "The sandbox's CPU limit was {0}; the protocol has {expected}."),
    "extra-body": (_ANY, "Every request had these further fields: {0}."),
    "limits": ("not enforced: (.*)", "The sandbox did not enforce these limits: {0}."),
    "memory": (_ANY, "The sandbox's memory limit was {0}; the protocol has {expected}."),
    "order": ("the publisher's own", "The tasks ran in the publisher's own order, not in the fixed one."),
    "parameter-not-as-asked": (_ANY, "The parameter {0}; the run asked for {expected}."),
    "parameter-refused": (_ANY, "The server refused a parameter: {0}; the run asked for {expected}."),
    "processes": (_ANY, "The sandbox's process limit was {0}; the protocol has {expected}."),
    "prompts": ("the publisher's (.*)", "The publisher replaced Aider's prompts: {0}."),
    "redacted": (_ANY, "Secrets were redacted in {0}. The plan gives the hash of each original."),
    "reference-timeout": (
        "out of time: (.*)",
        "Reference solutions ran out of time: {0}. The protocol expects {expected}.",
    ),
    "reduced-precision": (
        r"(\d+)",
        "The device multiplied with less than float32's precision, as TF32 does, in {0} of the runs.",
    ),
    "restarted": ("started again: (.*)", "These were interrupted and started again: {0}."),
    "resumed": (r"(\d+) sittings", "The run was stopped and resumed: it took {0} sessions."),
    "sandbox": (_ANY, "The sandbox was {0}; the protocol uses {expected}."),
    "second-try": (
        "(.*) failed beside other tasks, and passed alone",
        "{0} failed while other tasks were running, and passed when it was retried alone.",
    ),
    "selfcheck": (_ANY, "No passing self-check covers this run: {0}."),
    "selfcheck-elsewhere": (_ANY, "The self-check ran on another machine than the tasks."),
    "source-changed": (
        r"(\d+)",
        "A lesson's source changed before the run was resumed: {0} of the training runs used changed code.",
    ),
    "stated-differs": (
        r"(\d+)",
        "Of the numbers that the harness states, {0} do not follow from its samples.",
    ),
    "test-threads": (_ANY, "The limit of {expected} was raised: {0}."),
    "toolchain": (_ANY, "The run used {0}; the protocol has {expected}."),
}
"""By code: a pattern for the stored `actual`, and the sentence that its groups fill."""


def deviation_sentence(deviation: Deviation) -> str:
    """Say in one sentence how a run differed from its protocol.

    A changed setting, an unknown code, or an `actual` of an unknown form is quoted as it was stored.
    """
    stored = {"code": deviation.code, "expected": deviation.expected, "actual": deviation.actual}
    if deviation.code in _SENTENCES:
        pattern, sentence = _SENTENCES[deviation.code]
        match = re.fullmatch(pattern, deviation.actual, re.DOTALL)
        if match:
            return sentence.format(*match.groups(), **stored)
    if deviation.expected == "each lesson's own":
        return f"{deviation.code} was set to {deviation.actual}; the protocol keeps each lesson's own."
    return _FALLBACK.format(**stored)
