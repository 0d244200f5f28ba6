"""The marks of a result's chain of evidence, and what each of them means."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from benchseal.signing.statements import Signer
from benchseal.verifier.results import Verification
from benchseal.verifier.standing import Checker, Level, Standing
from benchseal.wording.standing import label, link_text, sentence
from benchseal_site.build.published import CHECK, FRONT
from benchseal_site.html.markup import Content, Tone, chip, clip, code, joined, link, notice, paragraph, tag

Link = Literal[
    "standing", "signed", "recomputed", "replayed", "authorship", "timestamp", "imported", "claims"
]

_TONES: dict[Level | Checker, Tone] = {
    "declared": "declared",
    "checked": "checked",
    "refuted": "bad",
    "retracted": "bad",
    "nobody": "absent",
    "publisher": "declared",
    "stranger": "warn",
    "trusted": "plain",
}
_MEANINGS: dict[Link, str] = {
    "standing": "Declared: only the publisher's word. Checked, the only green tick: a key that this site's "
    "builder gave, and that is not the publisher's, confirmed the grades and any model's conversations and "
    "authorship. Refuted: a key of the builder's found the records false. Retracted: the publisher withdrew "
    "the run. The last two have no place in any ranking.",
    "signed": "No file has changed since the holder of a key signed the bundle. That does not say who holds "
    "the key. The builder's key is one that whoever built this site chose to accept.",
    "recomputed": "Every score was derived again from the bundle's raw records when this site was built. "
    "That does not show that the records are true.",
    "replayed": "Someone ran the sealed solutions through the tests again, and signed the outcome. "
    "It counts for more when the key is not the publisher's.",
    "authorship": "Whether the named model wrote the replies. Declared means that only the publisher says so."
    " Checked means that someone ran the replies through the model's weights, and signed the outcome.",
    "timestamp": "A timestamp authority's word that the bundle existed by some time. "
    "The site's builder chose the authority. "
    "Without one, every date is the publisher's own word.",
    "imported": "The scores were recomputed from another harness's logs. benchseal cannot rerun that work, "
    "so nothing checks how it was graded, or that the model which the logs name wrote the replies.",
}


@dataclass(frozen=True)
class Mark:
    """The state of one link of the chain."""

    link: Link
    text: str
    tone: Tone

    def chip(self) -> Markup:
        return chip(self.text, self.tone)

    def linked(self) -> Markup:
        """The chip, which leads to its meaning."""
        return link(f"{FRONT.path}#{self.link}", self.chip(), class_="bs-mark")


def standing_mark(standing: Standing) -> Mark:
    return Mark("standing", label(standing), _TONES[standing.level])


def link_marks(standing: Standing) -> list[Mark]:
    """Say who has confirmed each link. Without any replay, that says enough of the conversations."""
    is_replayed = any(check.link == "grades" and check.confirmed for check in standing.links)
    return [
        Mark("authorship" if check.link == "authorship" else "replayed", link_text(check), _TONES[check.by])
        for check in standing.links
        if is_replayed or check.link != "conversations"
    ]


def standing_notice(standing: Standing, run_page: str, runs: Collection[str] = ()) -> Content:
    """Open a page of a refuted or retracted run. A replacement is linked if it is among `runs`."""
    if standing.counts:
        return None
    links = [link(f"{run_page}#replays", "See the signed file")]
    replacement = standing.retraction.outcome.replaced_by if standing.retraction else None
    if replacement and replacement[:12] in runs:
        links.append(link(f"runs/{replacement[:12]}/index.html", "Go to its replacement"))
    title = f"This run is {standing.level}, and its results do not count."
    return notice("bad", title, clip(sentence(standing), 2000), " ", joined(links, " · "))


def chain_line(marks: Iterable[Mark]) -> Markup:
    return joined((mark.linked() for mark in marks), " ")


def signer_line(signer: Signer) -> Content:
    """Show a fingerprint, and whether the site's builder gave that key."""
    mark = (
        Mark("signed", "the builder's key", "plain")
        if signer.trusted
        else Mark("signed", "an unknown key", "warn")
    )
    called = (tag("strong", clip(signer.name, 40)), " ") if signer.name else None
    return tag("span", called, code(signer.fingerprint), " ", mark.linked(), class_="bs-line")


def trust_notice(bundles: Sequence[Verification]) -> Content:
    """Say who signed, and what that is worth."""
    signers = dict.fromkeys(signer for found in bundles for signer in found.signers)
    worth = (
        "“The builder's key” means only that whoever built this site gave that key. "
        "Confirm the fingerprint somewhere else, and "
        if any(signer.trusted for signer in signers)
        else "No key was given when this site was built, so anyone could have signed. Get the key, and "
    )
    return tag(
        "div",
        paragraph(
            tag("strong", "Can I trust it?"),
            " Every score on this page was recomputed from the raw records in a signed bundle. Signed by:",
        ),
        map(signer_line, signers),
        paragraph(worth, link(CHECK.path, "check a bundle yourself"), "."),
        class_="bs-notice bs-plain bs-trust",
    )


def meanings(marks: Iterable[Mark]) -> Markup:
    """Explain the marks that the site uses."""
    used = {"signed", *(mark.link for mark in marks)}
    rows = (
        (tag("dt", name.capitalize(), id=name), tag("dd", text))
        for name, text in _MEANINGS.items()
        if name in used
    )
    return tag("dl", rows, class_="bs-facts")
