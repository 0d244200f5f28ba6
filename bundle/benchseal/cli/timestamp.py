from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import click

from benchseal.cli.options import EVIDENCE, json_option, output_option
from benchseal.console import show, show_json
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.atomic import refuse_to_overwrite, write_new
from benchseal.format.text import one_line
from benchseal.signing.statements import Timestamp
from benchseal.verifier.checks import open_evidence

WAIT_SECONDS = 60


@click.command("timestamp")
@click.argument("bundle", type=EVIDENCE)
@click.option("--authority", required=True, metavar="URL", help="An RFC 3161 timestamp authority.")
@output_option("Where to write the token. Keep it beside the bundle.", required=True, metavar="FILE.tsr")
@json_option
def command(bundle: Path, authority: str, output: Path, as_json: bool) -> None:
    """Get an authority's signed word that a bundle existed by now. The authority is sent only a hash.

    Check the token with `benchseal verify --timestamp`, or with `openssl ts -verify`.
    """
    refuse_to_overwrite(output)
    with open_evidence(bundle) as found:
        stamped = found.stamped_bytes()
    token, stated = _ask(authority, stamped)
    write_new(output, token)
    if as_json:
        show_json(stated)
        return
    show(one_line(f"Timestamp: {output} ({stated})"))
    show("To check its signature, give verify --timestamp and the authority's root as --authority-cert.")


def _ask(url: str, stamped: bytes) -> tuple[bytes, Timestamp]:
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    from benchseal.signing.timestamps import MAX_TOKEN_BYTES, read_token, stated_timestamp

    query = TimestampRequestBuilder(stamped, HashAlgorithm.SHA256).build()
    advice = "Check the address in --authority."
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise CannotProceed(f"--authority {url} does not start with http:// or https://.")
        request = Request(url, query.as_bytes(), {"Content-Type": "application/timestamp-query"})
        with urlopen(request, timeout=WAIT_SECONDS) as answer:
            token = answer.read(MAX_TOKEN_BYTES + 1)
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError):
            error.close()
        raise CannotProceed(f"The authority at {url} gave no timestamp: {error}", advice) from None
    try:
        response = read_token(token, stamped)
        if response.tst_info.nonce != query.nonce:
            raise BadEvidence("answers another request")
        return token, stated_timestamp(response)
    except BadEvidence as error:
        raise CannotProceed(f"What {url} sent {error.cause}.", advice) from None
