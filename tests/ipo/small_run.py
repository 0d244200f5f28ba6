from tests.cli import benchseal, sets


def small_run(folder, *settings):
    """Three of the sample problems. With a model's settings, six tasks are put to it."""
    chosen = sets("ipo.problems=samples", "ipo.ids=1,2,3", "ipo.answers=6", "jobs=1", *settings)
    benchseal("run", "ipo", "--out", folder, *chosen)
    return folder
