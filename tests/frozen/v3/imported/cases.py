from tests.frozen.v2.cases import import_instead
from tests.goldens import stored_runs
from tests.imported.files import evalplus_file, harbor_job, write

REWARDS = {"chess": [1, 0], "dna": [1, 1], "fonts": [None, 0]}


def harbor(mean, **job):
    stated = {"metrics": [{"mean": mean}], "pass_at_k": {"2": 2 / 3} if mean == 3 / 6 else {}}
    return lambda run: import_instead(run, harbor_job(run.parent / "job", REWARDS, stated, **job))


def evalplus(run):
    statuses = {"Made/0": [("pass", "pass")] + [("pass", "fail")] * 10, "Made/1": [("fail", "pass")] * 10}
    import_instead(run, evalplus_file(run.parent / "a.json", statuses, pass_at_k={"base": {"pass@1": 0.5}}))


def named_table(run):
    import_instead(
        run, write(run.parent / "a.csv", ",correct\n0,True\n1,False\nmean,0.5\n"), "--task", "katas"
    )


CASES = {
    "harbor": ("real", harbor(3 / 6)),
    "harbor-left-out": ("real", harbor(3 / 5)),
    "harbor-stopped": ("real", harbor(3 / 6, finished_at=None)),
    "evalplus": ("real", evalplus),
    "named-table": ("real", named_table),
    # The same logs as those of `imported-v1`, by the new rules.
    **{
        name.rpartition("/")[2]: (name, lambda run: None)
        for name, files in stored_runs().items()
        if name.startswith("v2") and "imported/plan.json" in files
    },
}
