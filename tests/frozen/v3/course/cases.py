from benchseal.format.records import sha256
from tests.course.small_run import ablation, commit, run_course
from tests.forgery import edit_result

UNIT = "train.py:full/2"


def small_run(folder):
    course = ablation(folder.parent / "course", 'attachments = "{variant}.json"')
    commit(course)
    run_course(course, "course.seal_source=true", out=folder)


def continued(run):
    previous = {"model.pt": {"sha256": sha256(b"90"), "size": 2}}
    edit_result(run, "course", UNIT, lambda result: result.update(interrupted=1, previous=previous))


def killed_background(run):
    edit_result(run, "course", UNIT, lambda result: result["attempts"][0].update(killed_background=True))


def packages_changed(run):
    edit_result(
        run, "course", UNIT, lambda result: result["attempts"][0]["software"]["packages"].update(click="1")
    )


CASES = {
    case.__name__.replace("_", "-"): ("real", case)
    for case in (continued, killed_background, packages_changed)
}
