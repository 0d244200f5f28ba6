"""Read metrics from what a script prints, as it prints it, so that a long log loses none."""

import re
from collections.abc import Mapping

from benchseal_runners.course.cells import Row, read_cell
from benchseal_runners.course.metrics import MAX_VALUES

MAX_LINE_BYTES = 2**14
"""Only the end of a longer line is read."""

_LINE_END = re.compile(rb"\r\n|[\r\n]")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_VALUE = re.compile(r"[\s:='\"]*([\w.]+\([^()]*\)|\[[^\]]*\]|\d+ / \d+|[^\s|;]*(?: %)?)")


class Label:
    """The text that a value follows. `*` stands for any text, and a leading `^` for the start of a line."""

    def __init__(self, text: str) -> None:
        parts = [part.strip() for part in text.removeprefix("^").split("*") if part.strip()]
        patterns = [_whole_words(part) for part in parts]
        if text.startswith("^"):
            patterns[0] = rf"^\s*{patterns[0]}"
        self._parts = [re.compile(pattern) for pattern in patterns]

    def value_in(self, line: str) -> str | None:
        """Give whatever follows the label, a number or not, so that a NaN is never passed over."""
        position = 0
        for part in self._parts:
            found = part.search(line, position)
            if found is None:
                return None
            position = found.end()
        value = _VALUE.match(line, position)
        assert value
        word = value[1]
        if word.startswith("[") or ("(" in word and word.endswith(")")):
            return word
        return word.rstrip(".,:'\")]}") or word


def _whole_words(text: str) -> str:
    """Make `loss` match neither `val_loss` nor `losses`. Any run of spaces matches any other."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    before = r"(?<![A-Za-z0-9_/])" if text[0].isalnum() else ""
    after = r"(?![A-Za-z_])" if text[-1].isalnum() else ""
    return before + pattern + after


class PrintedMetrics:
    """Collects the labelled values from a stream of output. Its memory does not grow with the stream."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._labels = {name: Label(text) for name, text in labels.items()}
        self._rows: list[Row] = []
        self._last: dict[str, Row] = {}
        self._pending = b""
        self._line = 0

    def feed(self, chunk: bytes) -> None:
        if not self._labels:
            return
        # A line end may be split between two chunks.
        whole = self._pending + chunk
        held = b"\r" if whole.endswith(b"\r") else b""
        *lines, rest = _LINE_END.split(whole.removesuffix(held))
        self._pending = rest[-MAX_LINE_BYTES:] + held
        for line in lines:
            self._read(line[-MAX_LINE_BYTES:])
        if len(self._rows) > 2 * MAX_VALUES:
            del self._rows[:-MAX_VALUES]

    def _read(self, line: bytes) -> None:
        self._line += 1
        text = _COLOUR.sub("", line.decode(errors="replace"))
        row = Row(self._line, {})
        for name, label in self._labels.items():
            value = label.value_in(text)
            if value is not None:
                row.cells[name] = read_cell(value)
                self._last[name] = row
        if row.cells:
            self._rows.append(row)

    def rows(self) -> list[Row]:
        """End the stream. Give the last rows, and before them each other metric's last one."""
        self.feed(b"\n")
        by_line = {row.line: row for row in (*self._last.values(), *self._rows)}
        return [by_line[line] for line in sorted(by_line)]
