import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal_runners.course.gate.wording import _mentions_from, grade, mentions

GRADED = {
    "execution-only": [
        "The loss should fall.",
        "This is not a benchmark, and it does not reproduce the paper.",
        "We set cudnn.benchmark to False. Run `train.py --loss 0.5`.",
        "本课不是基准。",
        "It trains on Cora, a standard benchmark dataset.",
        "Pass fake data to benchmark the loader.",
        "We hold out 20% of the images for the test set.",
    ],
    "acceptance-range": ["Accuracy is in [0, 1].", "Not a benchmark.\neval_acc lies in (0.1, 1.0]"],
    "local-offline-benchmark": [
        "An offline benchmark.",
        "On synthetic data the accuracy is 0.98.",
        "离线基准",
    ],
    "review-required": [
        "It reaches 99.2% accuracy.",
        "State-of-the-art!",
        "We get 99.2% on the test set.",
        "Gets 9,920 of 10,000 test digits right.",
        "0.992 on the held-out split.",
        "It correctly labels 992 out of 1000.",
        "The best model on this benchmark dataset.",
        "No model beats our SOTA.",
        "We reproduce the results of the paper.",
        "The accuracy on the test set\nis 0.99.",
        "| model | accuracy |\n|---|---|\n| ours | 99 |",
        "A benchmark on real, not synthetic, data.",
        "Accuracy in [0, 1], and usually 0.99 accuracy.",
        "准确率达到 99%",
    ],
}


@pytest.mark.parametrize(("due", "text"), [(due, text) for due, texts in GRADED.items() for text in texts])
def test_grades(due, text):
    assert grade(mentions(text)) == due


@given(st.lists(st.sampled_from([text for texts in GRADED.values() for text in texts])), st.data())
def test_no_other_paragraph_excuses_a_boast(paragraphs, data):
    place = data.draw(st.integers(0, len(paragraphs)))
    paragraphs.insert(place, "It reaches 99.2% accuracy.")
    assert grade(mentions("\n\n".join(paragraphs))) == "review-required"


PIECES = [
    *(text for texts in GRADED.values() for text in texts),
    *("SOTA", "state of the art", "Leaderboards", "beats the published", "paper-level", "复现论文", "not"),
    *("accuracy", "0.98", "[0, 1]", "offline", "| acc |", "| 9 |", " ", "\n", "\n\n"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_skipping_paragraphs_loses_no_mention(text):
    assert mentions(text) == list(_mentions_from(1, text))


@pytest.mark.parametrize(
    ("block", "due"),
    [
        ("$ python train.py\n\nTest loss: 0.19 | Accuracy: 0.94", "execution-only"),
        ("Epoch 3 loss: 0.19", "execution-only"),
        ("Accuracy: 99.9%", "review-required"),
        ("Epoch 3 loss: 0.19\nWe reach 99.9% accuracy.", "review-required"),
        ("Epoch 3 loss: 0.19\n```\nAccuracy: 99.9%\n```", "review-required"),
        ("$ python train.py\nsynthetic accuracy: 0.94", "local-offline-benchmark"),
    ],
)
def test_a_pasted_log_is_no_claim(block, due):
    assert grade(mentions(f"```text\n{block}\n```\n")) == due
