"""The page on which a reader's own browser checks a bundle. The checks are in `theme/`."""

from benchseal_site.build.published import CHECK
from benchseal_site.build.run_mkdocs import ASSETS
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.markup import aside, bullets, commands, heading, notice, paragraph, script, tag, void

_SCRIPTS = ("check-zip.js", "check-signed.js", "check-bag.js", "check-form.js")
_KEEP_SECRET = "It was not used or uploaded. Keep it secret, and give the public key (.pub)."


def stage_check_page(staging: Staging) -> Place:
    bundle = tag(
        "fieldset",
        tag("legend", "1. Bundles and findings"),
        aside("Drop zips or folders here, with any signed replays, checks of authorship and retractions."),
        tag("label", "Files", void("input", type="file", id="bs-zip", multiple=True)),
        tag("label", "A folder", void("input", type="file", id="bs-folder", webkitdirectory=True)),
    )
    key = tag(
        "fieldset",
        tag("legend", "2. Public keys"),
        aside(
            "The publisher's, and those of checkers whom you trust. Get them from somewhere other than this "
            "site: whoever can change the site can change a key on it."
        ),
        tag("label", "Files", void("input", type="file", id="bs-key-file", multiple=True)),
        tag(
            "label",
            "Or their text: PEM, OpenSSH lines, or a SHA256: fingerprint",
            tag("textarea", id="bs-key", rows="3", spellcheck="false", autocapitalize="off"),
        ),
        tag(
            "div",
            notice("bad", "That is a private key.", _KEEP_SECRET),
            id="bs-key-warning",
            role="alert",
            hidden=True,
        ),
    )
    return staging.page(
        CHECK,
        paragraph("Your browser checks the signature and the hash of every file. Nothing is uploaded."),
        tag("noscript", paragraph("This page needs JavaScript. The command below does not.")),
        tag("div", bundle, key, class_="bs-check bs-columns", id="bs-check"),
        tag("div", id="bs-verdict", role="status"),
        paragraph(
            tag(
                "button",
                "Clear the list",
                type="button",
                class_="md-button bs-more",
                id="bs-clear",
                hidden=True,
            )
        ),
        heading("What this page does not check", "limits"),
        bullets(
            (
                "It checks no number. The command line also recomputes every result from the raw records.",
                "Findings can refute a run here, but never make it checked. Timestamps are not read.",
                "It does not check that this site shows what the bundle holds. Build the site again to see.",
                "Its code comes from this site. If you do not trust the publisher, use the command line.",
            )
        ),
        commands("benchseal verify BUNDLE --key PUBLIC", "benchseal site BUNDLE --key PUBLIC -o FOLDER"),
        (script(f"{ASSETS}/{name}") for name in _SCRIPTS),
        searched="Verify the signature and every hash in your browser",
    )
