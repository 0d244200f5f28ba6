import csv
import io
import re

from hypothesis import example, given
from hypothesis import strategies as st

from benchseal.analysis.spreadsheet import to_csv


def parsed(data, delimiter=","):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter))


def test_numbers_and_plain_text_stay_as_they_are():
    row = ['naïve, "quoted"\nline', -3, -0.5, True, None, "go/two-fer"]
    assert parsed(to_csv(list("abcdef"), [row]))[1] == [row[0], "-3", "-0.5", "true", "", "go/two-fer"]


def test_a_negative_number_written_as_text_is_left_alone():
    row = ["-1", "-2.5e-3", "-1+1", "-A1"]
    assert parsed(to_csv(list("abcd"), [row]))[1] == ["-1", "-2.5e-3", "'-1+1", "'-A1"]


@given(st.text('=+-@;, "\t\r\na1', max_size=12))
@example("=1+1")
@example("a;=1+1")
@example("\t=1+1")
def test_no_cell_is_a_formula_whichever_the_separator(text):
    data = to_csv([text, "b"], [["a", text]])
    for delimiter in ",;\t":
        for row in parsed(data, delimiter):
            # Read with another separator, a number and the next cell are one piece of text.
            cells = [cell for cell in row if not re.fullmatch(r"-1+(,b)?", cell)]
            assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)
    assert parsed(data)[1][1].replace("'", "") == text
