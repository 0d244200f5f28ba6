from tests.cli import benchseal
from tests.imported.files import inspect_log, write


def small_run(folder, *settings):
    log = write(folder.parent / "logs" / "quiz.json", inspect_log("CICC", 0.75))
    benchseal("import", log, "--out", folder)
    return folder
