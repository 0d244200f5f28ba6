from tests.cli import benchseal, sets

SMALL = ("polyglot.corpus=samples", 'selfcheck.languages=["python"]', "sandbox=bubblewrap")


def small_run(folder, *settings):
    """The two Python samples, with the lint audit."""
    benchseal("run", "selfcheck", "--out", folder, *sets(*SMALL, "selfcheck.fresh=true", *settings))
    return folder
