from tests.cli import benchseal, sets


def small_run(folder, *settings):
    """One classifier and one generative lesson, at their whole budgets, on generated digits."""
    chosen = sets(
        "mnist.dataset=fake", "mnist.device=cpu", "mnist.lessons=lenet,vae", "mnist.seeds=41", *settings
    )
    benchseal("run", "mnist", "--out", folder, *chosen)
    return folder
