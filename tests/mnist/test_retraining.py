import json

import pytest
from msgspec.structs import replace

from benchseal.errors import BadEvidence
from benchseal.verifier.checks import open_evidence
from benchseal_runners.host.children import Children
from benchseal_runners.mnist.retraining import retrain
from tests.cli import benchseal, sets
from tests.mnist.small_run import small_run

UNIT = "mlp/41"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("retraining") / "run", "mnist.lessons=mlp")


def retrained(run, change):
    """`change` gives the record that a publisher might have sealed in place of the true one."""
    with open_evidence(run) as found, Children() as children:
        evidence = found.sound_run().runners["mnist"].evidence
        entry = evidence.units[UNIT]
        evidence.units[UNIT] = replace(entry, result=change(replace(entry.result, weights_sha256="0" * 64)))
        return retrain(evidence, UNIT, children, "cpu", 600)


def with_other_torch(result):
    return replace(result, config=replace(result.config, torch="2.11.0"))


def test_the_same_machine_gives_the_same_weights(run):
    outcome = json.loads(benchseal("replay", run, "--retrain", "--json", *sets("mnist.device=cpu")).stdout)
    link = {"name": "training", "verdict": "agreed", "detail": "training gives the same weights, bit for bit"}
    assert [finding["links"] for finding in outcome["findings"]] == [[link]]


def test_other_weights_from_the_same_setup_disagree(run):
    with pytest.raises(BadEvidence, match="gives other weights"):
        retrained(run, lambda result: result)


def test_with_another_torch_the_metrics_decide(run):
    def better(result):
        [epoch] = result.epochs
        metrics = epoch.metrics | {"train_loss": epoch.metrics["train_loss"] / 2}
        return replace(with_other_torch(result), epochs=(replace(epoch, metrics=metrics),))

    assert retrained(run, with_other_torch).endswith("within the tolerances for another torch")
    with pytest.raises(BadEvidence, match="train_loss is recorded as"):
        retrained(run, better)
