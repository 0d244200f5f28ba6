"""Turn a run into one that version 1 of its protocol could have written."""

from tests.forgery import edit_json, rederive


def as_version_1(run, runner):
    edit_json(run / runner / "plan.json", lambda plan: plan.update(protocol=f"{runner}-v1"))
    rederive(run)
    return run
