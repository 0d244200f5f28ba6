"""Turn a run into one that version 1 of its protocol could have written."""

from tests.forgery import edit_json, rederive


def as_version_1(run, runner):
    def rename(plan):
        plan["protocol"] = f"{runner}-v1"
        plan["spec"].pop("request_seconds", None)

    edit_json(run / runner / "plan.json", rename)
    rederive(run)
    return run
