import re
import shlex
from pathlib import Path

import click
from msgspec.structs import replace

from benchseal.analysis.markdown import as_markdown
from benchseal.analysis.reproduction import Judgement, judgements
from benchseal.analysis.reproduction_wording import reproduction_blocks
from benchseal.analysis.views import view_of
from benchseal.cli import DONE, NOT_DONE, WRONG
from benchseal.cli.blocks import show_blocks
from benchseal.cli.options import EVIDENCE, json_option, private_key_option, public_keys_option
from benchseal.console import say, show, show_json
from benchseal.errors import CannotProceed
from benchseal.format.atomic import refuse_to_overwrite, write_atomically
from benchseal.format.run_folder import RUN
from benchseal.format.text import duration, one_line
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.results import Verification
from benchseal_runners.commands.options import name_option, resume_option, settings_options
from benchseal_runners.commands.publishing import OneRun, out_option, output_folder
from benchseal_runners.commands.signed_checks import opened_to_check
from benchseal_runners.engine.packing import Packer
from benchseal_runners.engine.pipeline import with_prerequisites
from benchseal_runners.engine.readiness import say_downloads
from benchseal_runners.engine.reproducing import Work, work_of
from benchseal_runners.settings import Settings

REPORT = "REPRODUCTION.md"


@click.command("reproduce")
@click.argument("bundle", type=EVIDENCE)
@public_keys_option
@click.option("--runner", "only", multiple=True, metavar="NAME", help="Only this runner.")
@click.option("--yes", is_flag=True, help="Agree to the downloads, request fields and code that it lists.")
@private_key_option("--sign", required=False, purpose="Your key, if not the one in your configuration folder")
@out_option
@name_option
@resume_option
@json_option
@settings_options
def command(
    bundle: Path,
    keys: tuple[str, ...],
    only: tuple[str, ...],
    yes: bool,
    sign: PrivateKey | None,
    out: Path | None,
    resume: bool,
    as_json: bool,
    settings: Settings,
) -> int:
    """Do a bundle's work again on this machine, and say whether the results are the same, and how fast.

    The work comes from the bundle. The device, the jobs, the sandbox and the model's endpoint are yours, by
    the usual settings. The exit code is 1 if a runner differs, or else 2 if one could not be judged.
    """
    out = output_folder(out, resume=resume)
    if not (out / "run" / RUN).exists():
        refuse_to_overwrite(out / REPORT, "Choose another --out.")
    with opened_to_check(bundle, keys, None, None) as original:
        names = _asked(original, only, bundle, out)
        work = work_of(original, names, settings, out, agreed=yes)
        _say_work(original, work, agreed=yes)
        verdicts = {name: Judgement("not judged", cause) for name, cause in work.obstacles.items()}
        if not (work.runners or work.done):
            blocks = reproduction_blocks(verdicts, original, None)
            show_json({"runners": verdicts}) if as_json else show_blocks(blocks, markdown=False)
            return NOT_DONE
        if work.done and not resume:
            raise CannotProceed(f"{out} already holds results.", "Add --resume, or choose another --out.")

        output = OneRun.start(out, sign)
        statuses = output.produce(list(work.runners.values()), resume=resume, is_checked=True)
        with open_evidence(output.bundle, [fingerprint(output.key)]) as again:
            verdicts |= judgements(original, again)
            for name, runner in work.runners.items():
                if error := statuses[runner.name].error:
                    verdicts[name] = Judgement("not judged", error)
            verdicts = {name: verdicts[name] for name in names}
            blocks = reproduction_blocks(verdicts, original, again)
            to_post = {name: _to_post(judgement, settings) for name, judgement in verdicts.items()}
            report = as_markdown(reproduction_blocks(to_post, original, again))
    write_atomically(out / REPORT, report.encode())
    rendered = output.render([output.bundle])
    if as_json:
        paths = {**output.paths(is_rendered=not rendered), "report": str(out / REPORT)}
        show_json({"original": original.manifest_sha256, **paths, "runners": verdicts})
    else:
        show()
        show_blocks(blocks, markdown=False)
        show(f"\nReport  {out / REPORT}\nBundle  {output.bundle}\nTo show both runs on one site:")
        signers = [signer.fingerprint for signer in original.signers if signer.trusted]
        trusted = (word for key in (*signers, str(output.public_key)) for word in ("--key", key) if signers)
        show(f"  {shlex.join(['benchseal', 'site', str(bundle), *trusted, '-o', str(output.site)])}")
    given = {judgement.verdict for judgement in verdicts.values()}
    return WRONG if "differs" in given else NOT_DONE if "not judged" in given else DONE


def _to_post(judgement: Judgement, settings: Settings) -> Judgement:
    """An error of this machine may name its folders or the reader's endpoint."""
    cause = re.sub(r"\w+://\S+|(?<![\w.])[~.]*/\S+", "...", judgement.cause)
    for host in re.findall(r"://([^/:]+)", settings.model.base_url or ""):
        cause = cause.replace(host, "...")
    return replace(judgement, cause=Packer(settings).redactor.text(cause))


def _asked(original: Verification, only: tuple[str, ...], bundle: Path, out: Path) -> list[str]:
    """Name the runners to judge. By default, all that the publisher began."""
    if not original.sealed:
        raise CannotProceed(f"{bundle} is not sealed, so a reproduction could not name it.", "Seal it first.")
    if (
        bundle.resolve().is_relative_to(out.resolve() / "site")
        or bundle.resolve() == out.resolve() / "bundle.zip"
    ):
        raise CannotProceed(f"{out} is where {bundle} was made.", "Choose another --out.")
    begun = [name for name, outcome in original.sound_run().runners.items() if outcome.evidence]
    for name in only:
        if name not in begun:
            raise CannotProceed(f"{bundle} has no results of {name}.", f"It has: {', '.join(begun)}.")
    if not begun:
        raise CannotProceed(f"{bundle} holds no results.")
    return [name for name in begun if name in only or not only]


def _say_work(original: Verification, work: Work, *, agreed: bool) -> None:
    for name, outcome in original.sound_run().runners.items():
        view = view_of(outcome)
        if view and name in work.runners:
            wall_ms = view.wall_ms(view.evidence.units)
            sum_ms = sum(entry.duration_ms for entry in view.evidence.units.values())
            took = duration(wall_ms) if wall_ms else f"{duration(sum_ms)}, as the sum of its tasks,"
            machines = "; ".join(map(str, view.evidence.machines))
            say(one_line(f"{name}: {work.runners[name].outline().headline}"))
            say(one_line(f"  The publisher took {took} on {machines}."))
        elif work.asks.get(name) and not agreed:
            say(f"{name} runs only with --yes:")
        elif name in work.obstacles:
            say(one_line(f"{name} cannot run here. {' '.join(work.obstacles[name].split())}"))
        for ask in work.asks.get(name, ()):
            say(one_line(f"  It {'will' if agreed else 'would'} {ask}"))
    say_downloads(with_prerequisites(list(work.runners.values())))
