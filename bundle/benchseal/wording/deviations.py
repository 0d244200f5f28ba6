"""A deviation as a plain sentence."""

from msgspec.structs import asdict

from benchseal.format.claims import Deviation

EFFECTS = {"noted": "no effect on the claim", "lowering": "can lower the claim"}
"""What to display for each stored effect."""

_FALLBACK = "{code} was {actual}; the protocol has {expected}."
_PARAMETER_CODES = {
    "parameter-not-as-asked": "The parameter",
    "parameter-refused": "The server refused a parameter:",
}
_AS_SENT = {"": "was {actual}", " absent": "was left out", " max_completion_tokens": "was sent as {actual}"}
_SENTENCES = {
    "abandoned": "Unfinished attempts were dropped from the score, but count in the cost: {actual}.",
    "after-command": "The command in model.after exited with {actual}.",
    "after-command stopped": "The command in model.after was stopped.",
    "aider": "Aider was {subject}, source {actual}; the protocol uses {expected}.",
    "answered-by": "More than one {subject} answered: {actual}.",
    "asked-again": "These were done again on a resume, after a timeout or a fault of the endpoint: {actual}.",
    "carried": "Results were reused from an earlier run of {actual} ({count} in all).",
    "concurrency": "Up to {actual} tasks ran at once, so times and speeds are not comparable.",
    "context-unchecked": "The server did not report its context size, so it was not checked.",
    "continued": "These went on from the files of an interrupted try: {actual}.",
    "cpus": "The sandbox's CPU limit was {actual}; the protocol has {expected}.",
    "extra-body": "Every request had these further fields: {actual}.",
    "limits": "The sandbox did not enforce these limits: {actual}.",
    "memory": "The sandbox's memory limit was {actual}; the protocol has {expected}.",
    "order": "The tasks ran in the publisher's own order, not in the fixed one.",
    **{
        code + actual: f"{start} {{subject}} {how} in {{count}} of {{total}} requests; "
        "the run asked for {expected}."
        for code, start in _PARAMETER_CODES.items()
        for actual, how in _AS_SENT.items()
    },
    "packages-changed": "The seeds of a lesson ran with different versions of {actual}.",
    "processes": "The sandbox's process limit was {actual}; the protocol has {expected}.",
    "prompts": "The publisher replaced Aider's prompts: {actual}.",
    "redacted": "Secrets were redacted in {actual} of the files. The plan gives the hash of each original.",
    "reduced-precision": "The device multiplied with less than float32's precision, as TF32 does, "
    "in {actual} of the runs.",
    "reference-timeout": "Reference solutions ran out of their {expected} s of CPU: {actual}.",
    "request-seconds": "The timeout for a request was {actual} s, not {expected}.",
    "restarted": "These were interrupted and started again: {actual}.",
    "resumed": "The run was stopped and resumed: it took {actual} sessions.",
    "sandbox": "The sandbox was {actual}; the protocol uses {expected}.",
    "second-try": "{subject} failed while other tasks were running, and passed when it was retried alone.",
    "selfcheck absent": "There is no self-check.",
    "selfcheck uncovered": "The self-check does not cover {subject}.",
    "selfcheck failed": "The reference of {subject} failed the self-check.",
    "selfcheck other-sandbox": "The self-check ran in another sandbox.",
    "selfcheck other-toolchain": "The self-check had another toolchain for {subject}.",
    "selfcheck-elsewhere": "The self-check ran on another machine than the tasks.",
    "solved-locks": "This processor has no locks, so its packages were solved. inputs/ lists them: {actual}.",
    "server-defaults": "The server applied its own defaults: {actual}.",
    "source-changed": "A lesson's source changed before the run was resumed: "
    "{actual} of the training runs used changed code.",
    "stated-differs": "Of the numbers that the harness states, {actual} do not follow from its samples.",
    "test-threads": "The limit of {expected} processes was raised by {count:,}, "
    "for the threads that the tests of {subject} start.",
    "toolchain": "The run used {subject} {actual}; the protocol has {expected}.",
    "truncated-prompt": "There is no score, because the server truncated the prompt of: {actual}.",
    "unwanted-thinking": "{count} of {total} replies hold thinking, despite reasoning_effort {expected}.",
}
"""By code, or by code and actual value."""


def deviation_sentence(deviation: Deviation) -> str:
    """Say in one sentence how a run left its protocol. A changed setting is named by its code."""
    sentence = _SENTENCES.get(f"{deviation.code} {deviation.actual}") or _SENTENCES.get(deviation.code)
    if sentence is None and not deviation.expected:
        sentence = "{code} was set to {actual}, which the protocol does not do."
    return (sentence or _FALLBACK).format(**asdict(deviation))
