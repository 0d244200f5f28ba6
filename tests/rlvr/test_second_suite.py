import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.rlvr.grading import holds_answer
from benchseal.protocols.rlvr.records import Question
from benchseal_runners.rlvr.second_suite import load_questions

ROWS = '{"question": "Où est Lima ?", "answer": "Pérou"}\n{"id": 7, "question": "6 x 7?", "answer": 42}\n'


@pytest.mark.parametrize(
    "saved", [ROWS.encode(), ROWS.replace("\n", "\r\n").encode("utf-8-sig"), f"\n{ROWS}\n\n".encode()]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (file := tmp_path / "suite.jsonl").write_bytes(saved)
    assert load_questions(str(file), str) == [
        Question("Question/1", "Où est Lima ?", "Pérou"),
        Question("7", "6 x 7?", "42"),
    ]


def test_an_answer_has_plain_spaces(tmp_path):
    (file := tmp_path / "suite.jsonl").write_text(r'{"question": "Where?", "answer": "New\u00a0York"}')
    assert load_questions(str(file), str)[0].answer == "New York"


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ('{"question": "Why?"}', "missing required field `answer`"),
        ('{"question": "Is it Lima?", "answer": "lima"}', "has its answer in its question"),
        ('{"question": " ", "answer": "x"}', "has an empty id, question or answer"),
        ('{"id": "7", "question": "Why?", "answer": "x"}', "repeats the id 7"),
    ],
)
def test_a_bad_row_is_named_with_its_line(tmp_path, row, said):
    (file := tmp_path / "suite.jsonl").write_text(ROWS + row, encoding="utf-8")
    with pytest.raises(CannotProceed, match=f"suite.jsonl:3: .*{said}"):
        load_questions(str(file), str)


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("It is PARIS.", "Paris", True),
        ("5.", "5", True),
        ("15", "5", False),
        ("0.5", "5", False),
        ("5,000", "5", False),
    ],
)
def test_an_answer_counts_only_as_whole_words_or_a_whole_number(text, answer, expected):
    assert holds_answer(text, answer) is expected
