import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.corpus import language_of, pinned_tasks
from benchseal_runners.polyglot.order import chosen_order, preflight_of

KNOWN = ("go/a", "go/b", "rust/c")


def test_an_order_file_is_read_as_people_save_it(tmp_path):
    path = tmp_path / "meine Reihenfolge ü.txt"
    path.write_bytes(b"\xef\xbb\xbfrust/c \r\n\r\n# slow ones\r\n\tgo/b  # not selected\r\ngo/a")
    assert chosen_order(str(path), ("go/a", "rust/c"), KNOWN) == ("rust/c", "go/a")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"go/a\n\ngo/x\n", "line 3: the corpus has no task 'go/x'"),
        (b"go/a\ngo/b\ngo/a\n", "line 3: go/a is on line 1 already"),
        (b"go/a\n", "lacks 2 of the selected tasks, such as go/b"),
        ("go/a".encode("utf-16"), "is not UTF-8"),
        (b"\n" * (2**22 + 1), "at most 4 MiB"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_a_wrong_order_file_is_refused_with_the_cause(tmp_path, content, said):
    (tmp_path / "order.txt").write_bytes(content)
    with pytest.raises(CannotProceed, match=said):
        chosen_order(str(tmp_path / "order.txt"), KNOWN, KNOWN)


@given(st.lists(st.sampled_from(sorted(pinned_tasks())), unique=True), st.integers(0, 8))
def test_the_preflight_has_as_many_languages_as_it_can(order, count):
    chosen = preflight_of(order, count)
    assert len(set(chosen)) == (count if len(order) > count else 0)
    assert len(set(map(language_of, chosen))) == min(len(chosen), len(set(map(language_of, order))))
