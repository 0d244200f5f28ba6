"""What `replay` and `authorship` do alike before they check a bundle and sign what they found."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.atomic import refuse_to_overwrite
from benchseal.signing.keys import PrivateKey
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.results import Verification
from benchseal_runners.engine.pipeline import interrupted_by_signals
from benchseal_runners.host.quotas import keep_threads_to_the_quota

weights_option = click.option(
    "--weights",
    metavar="FOLDER|ID|FILE.gguf",
    help="The model: a folder of safetensors, a Hugging Face ID or ID@REVISION, or a GGUF file.",
)
server_option = click.option(
    "--server", metavar="URL", help="Your own llama.cpp server with the model, to score the replies."
)
seed_option = click.option(
    "--seed", help="The seed of the sample. By default a random one, which no publisher can foresee."
)
sample_option = partial(click.option, "--sample", type=click.IntRange(1, 10**9))


@contextmanager
def opened_to_check(
    bundle: Path, keys: Sequence[str], sign: PrivateKey | None, output: Path | None
) -> Iterator[Verification]:
    """Verify a bundle, and refuse at once what could not be signed after a long check."""
    if (sign is None) != (output is None):
        raise click.UsageError("--sign and -o go together.")
    if output:
        refuse_to_overwrite(output)
    keep_threads_to_the_quota()
    with open_evidence(bundle, keys) as found, interrupted_by_signals():
        found.sound_run()
        if sign and not found.sealed:
            raise CannotProceed(f"{bundle} is not sealed, so a signed check has no manifest to be bound to.")
        if not found.trusted:
            say("Warning: no key that you gave has sealed this, so anyone could have made it.")
        yield found
