"""One run: what it proves and what it does not, its replays and environment, and how to check it."""

from collections.abc import Collection, Iterable

from benchseal.bag.layout import PAYLOAD
from benchseal.format.provenance import Process
from benchseal.format.run_folder import process_path
from benchseal.format.text import counted
from benchseal.wording import meaning_of
from benchseal.wording.deviations import EFFECTS, deviation_sentence
from benchseal_site.build.published import FRONT, Published, compare_address
from benchseal_site.build.raw_files import RawFiles
from benchseal_site.build.run_mkdocs import ASSETS
from benchseal_site.build.staging import Staging
from benchseal_site.html.badge import badge
from benchseal_site.html.markup import (
    Content,
    Tone,
    aside,
    bullets,
    chip,
    code,
    commands,
    facts,
    folded,
    heading,
    image,
    joined,
    link,
    paragraph,
    script,
    tag,
)
from benchseal_site.html.tables import Cell, Row, state, table
from benchseal_site.pages.checkers import check_yourself, file_name, offered
from benchseal_site.pages.citing import citation
from benchseal_site.pages.reproductions import reproductions
from benchseal_site.pages.section import DECLARED, WITHHELD, hashes, moment
from benchseal_site.pages.shown import (
    NO_PROOF,
    ONE_SAMPLE,
    Shown,
    claim_mark,
    shown_runners,
)
from benchseal_site.pages.suite import stage_runner
from benchseal_site.pages.trust import chain_line, signer_line, standing_notice

_EFFECTS = {"noted": state(EFFECTS["noted"], "plain"), "lowering": state(EFFECTS["lowering"], "warn")}


def stage_run(run: Published, staging: Staging, runs: Collection[str], *, has_like: bool) -> None:
    """Stage the run's page and all below it.

    `runs` are the names of all the site's runs, and `has_like` says that one can be compared with this.
    """
    # First, because syncing the zip would also send the staged pages to disk, and make them slow to delete.
    check = check_yourself(run.download, run.folder, staging)
    raw = RawFiles(run.run.files, staging, f"{run.folder}/raw")
    for shown in shown_runners(run):
        stage_runner(shown, staging, raw)
    bases = dict.fromkeys(meaning_of(outcome).behind for outcome in run.run.runners.values())
    deviations = [
        (run.suite(runner).title, one.code, deviation_sentence(one), _EFFECTS[one.effect])
        for runner, outcome in run.run.runners.items()
        for one in outcome.summary.deviations
    ]
    staging.page(
        run.place,
        standing_notice(run.verification.standing(), run.place.path, runs),
        facts(
            ("Run", code(run.name)),
            ("Started", run.date),
            ("Signed by", map(signer_line, run.verification.signers)),
        ),
        tag("div", (shown.card() for shown in shown_runners(run)), class_="bs-cards"),
        paragraph(link(compare_address(None, run.name), "Compare with another run", class_="md-button"))
        if has_like
        else None,
        [shown.understatement for shown in shown_runners(run)],
        _remarks(run),
        heading("Its chain of evidence", "chain"),
        facts(*((one.place.title, chain_line(one.chain)) for one in shown_runners(run))),
        _timestamp(run, staging),
        heading("What it proves, and what it does not", "proves"),
        table(
            ("Suite", "Shows", "Does not show", "Only declared"),
            map(_proves, shown_runners(run)),
            kind="stacked proves",
        ),
        aside(ONE_SAMPLE, " ", NO_PROOF),
        check,
        reproductions(run),
        heading("Protocols and deviations", "protocols"),
        facts(*((shown.place.title, code(shown.outcome.summary.protocol)) for shown in shown_runners(run))),
        table(("Suite", "Deviation", "What differed", "Effect"), deviations, kind="stacked")
        if deviations
        else paragraph("No deviation was recorded."),
        heading("Inputs", "inputs"),
        map(_inputs, shown_runners(run)),
        [
            heading("Environment", "environment"),
            aside(DECLARED, " As each process that worked on the run described itself."),
            _environment(run, raw),
        ]
        if run.run.processes
        else None,
        heading("Cite it", "cite"),
        citation(run, staging),
        heading("Badges", "badges"),
        aside("For a README. Where these texts say SITE, put this site's address."),
        script(f"{ASSETS}/site-address.js"),
        (_badge(shown, staging) for shown in shown_runners(run)),
        trail=(FRONT,),
        searched=" · ".join(filter(None, (run.name, run.date, *bases))),
    )
    raw.copy_linked()


def _timestamp(run: Published, staging: Staging) -> Content:
    if run.timestamp is None:
        return None
    stamp, path = run.timestamp
    return paragraph(
        f"It existed by {stamp}. ", offered(path, file_name(path, "timestamp", "tsr"), run.folder, staging)
    )


def _remarks(run: Published) -> Content:
    withheld = {PAYLOAD + name: digest for name, digest in run.verification.withheld.items()}
    # Other warnings are about this copy of the bundle, such as a file manager's litter.
    strays = [PAYLOAD + name for name in run.run.strays]
    return (
        folded(
            (WITHHELD, f" {counted(len(withheld), 'file')}, left out but signed by hash"), hashes(withheld)
        )
        if withheld
        else None,
        folded(
            (
                chip("unchecked", "warn"),
                f" {counted(len(strays), 'file')} outside any record, not shown here",
            ),
            bullets(strays),
        )
        if strays
        else None,
    )


def _proves(shown: Shown) -> Row:
    suite, meaning = shown.place, meaning_of(shown.outcome, shown.standing)
    lists = (meaning.shows, meaning.does_not_show, meaning.declared)
    return (
        Cell(suite.title, (link(suite.path, tag("strong", suite.title)), tag("div", shown.line()))),
        *(Cell("", bullets(lines)) if lines else None for lines in lists),
    )


def _inputs(shown: Shown) -> Content:
    if (evidence := shown.outcome.evidence) is None:
        return None
    plan = evidence.plan
    every = {**plan.inputs, **plan.carried}
    for name, layer in plan.layers.items():
        every[f"layer {name}"] = layer.sha256
        every |= {f"layer {name}: {path}": digest for path, digest in layer.files.items()}
    title = f"{shown.place.title}: {counted(len(every), 'hashed input')}"
    return folded(title, hashes(every), open_=len(every) <= 4) if every else None


def _environment(run: Published, raw: RawFiles) -> Iterable[Content]:
    ordered = sorted(run.run.processes.items(), key=lambda pair: pair[1].started)
    for number, (name, process) in enumerate(ordered):
        details = _process(process, raw.address(process_path(name)))
        yield folded(f"Process {name}, started {moment(process.started)}", details, open_=not number)


def _process(process: Process, record: str) -> Content:
    machine, repository = process.machine, process.repository
    gpus = (f"{gpu.name}, {gpu.memory_mib or 'unknown'} MiB, driver {gpu.driver}" for gpu in machine.gpus)
    changes = (", with ", code(repository.changes())) if repository and repository.dirty else None
    return facts(
        ("Machine", str(machine)),
        ("GPU", joined(gpus, "; ") or "none"),
        ("System", f"{machine.os}, {machine.kernel}, {machine.architecture}; Python {process.python}"),
        ("benchseal", (f"{process.benchseal_version}, code ", code(process.benchseal_sha256))),
        ("Repository", ("commit ", code(repository.commit), changes) if repository else None),
        ("Packages", link(record, f"{len(process.packages):,} versions, in the raw record")),
    )


def _badge(shown: Shown, staging: Staging) -> Content:
    run, outcome, score = shown.published, shown.outcome, shown.score
    suite = shown.place
    standing = shown.standing
    if standing.counts:
        result = f"{shown.title} {shown.headline}"
        unanswered = score.unanswered_text if score else ""
        description = f"{result}: {outcome.summary.claim}"
        claim = claim_mark(outcome.summary.claim)
        parts: list[tuple[str, Tone | None]] = [(result.removesuffix(f", {unanswered}"), None)]
        if unanswered:
            parts.append((unanswered, "warn"))
        parts.append((claim.text, "bad" if outcome.summary.status == "failed" else claim.tone))
        if meaning_of(outcome).understated:
            parts.append(("understated", "warn"))
        if shown.basis:
            parts.append((shown.basis, None))
        parts += ((mark.text, mark.tone) for mark in shown.doubts)
    else:
        # A README shows the badge long after it was pasted, so the score is taken off it.
        description = f"This {shown.title} result was {standing.level}"
        parts = [(description, "bad")]
    path = staging.file(f"{run.folder}/badge-{shown.runner}.svg", badge(parts))
    return paragraph(image(path, description)), commands(
        f"[![{description}]({staging.address}{path})]({staging.address}{suite.path})"
    )
