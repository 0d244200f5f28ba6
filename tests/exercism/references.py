import pickle

from benchseal_runners.exercism.languages import laid_out, reference_files, run_tests
from tests.once import built_once


def reference_outcome(sandbox, task):
    """Run a sample's tests on its reference, once a session for each back end."""

    def run(shared):
        with laid_out(sandbox, task, reference_files(task)) as folder:
            (shared / "outcome").write_bytes(pickle.dumps(run_tests(sandbox, task, folder)))

    shared = built_once(run, "reference", sandbox.record.backend, task.id)
    return pickle.loads((shared / "outcome").read_bytes())
