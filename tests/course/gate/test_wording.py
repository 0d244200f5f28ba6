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
