"""Read metrics from what a script prints, as it prints it, so that a long log loses none."""

import re
from collections.abc import Iterator, Mapping

from benchseal_runners.course.cells import Cell, Row, Unreadable, read_cell
from benchseal_runners.course.metrics import MAX_VALUES

MAX_LINE_BYTES = 2**14
"""Only the end of a longer line is read."""

_LINE_END = re.compile(rb"\r\n|[\r\n]")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_VALUE = re.compile(
    r"([\s:='\"]*)([\w.]+\([^()]*\)|\[[^\]]*\]|\d+ / \d+|(?:(?!,[A-Za-z])[^\s|;])*(?: %)?)",
)
_LINE_START = r"(?:^|(?:it/s|s/it)[^\]]*\])\s*"
"""A progress bar does not end its line, so what is printed next follows it."""
_SPLIT = re.compile(r"\b(train|val|test|eval|dev|best)(?:ing|id|idation|uation)?\s+$", re.IGNORECASE)


class Label:
    """The text that a value follows. `*` stands for any text, and a leading `^` for the start of a line."""

    def __init__(self, text: str) -> None:
        parts = [part.strip() for part in text.removeprefix("^").split("*") if part.strip()]
        patterns = [_whole_name(part) for part in parts]
        if text.startswith("^"):
            patterns[0] = _LINE_START + patterns[0]
        self._parts = [re.compile(pattern) for pattern in patterns]
        self._text = " ".join(parts)
        self._names: set[str] = set()

    def read(self, line: str) -> Cell | None:
        """Read whatever follows the label, a number or not, so that a NaN is never passed over.

        A label that fits two things, as `loss` fits `train loss` and `val loss`, gives neither's value.
        """
        values = []
        for start, value in self._matches(line):
            split = _SPLIT.search(line[max(0, start - 20) : start])
            self._names.add(f"{split[1].lower()} {self._text}" if split else self._text)
            values.append(value)
        if not values:
            return None
        if len(self._names) > 1:
            names = " and ".join(f'"{name}"' for name in sorted(self._names))
            return Unreadable("", f"is unclear, as its label fits {names}; give more of the line in printed")
        if len(set(values)) > 1:
            return Unreadable("", "is unclear, as its label is there twice; give more of the line in printed")
        return read_cell(values[0])

    def _matches(self, line: str) -> Iterator[tuple[int, str]]:
        """Yield each place at which the label starts, with the word after it."""
        position = 0
        while True:
            starts = []
            for part in self._parts:
                match = part.search(line, position)
                if match is None:
                    return
                starts.append(match.start())
                position = match.end()
            value = _VALUE.match(line, position)
            assert value
            gap, word = value.groups()
            # In `loss 2: 0.4` the 2 is part of another name.
            if line[position - 1].isalnum() and gap.isspace() and re.fullmatch(r"\d+[:=].*", word):
                continue
            is_wrapped = word.startswith("[") or ("(" in word and word.endswith(")"))
            yield starts[0], word if is_wrapped else word.rstrip(".,:'\")]}") or word


def _whole_name(text: str) -> str:
    """Make `loss` match none of `val_loss`, `val-loss`, `losses`, `loss1`, `loss/kl` and `loss[0]`.

    Any run of spaces matches any other. Chinese puts none between words, so only ASCII continues a name.
    """
    pattern = r"\s+".join(map(re.escape, text.split()))
    if re.match(r"\w", text, re.ASCII):
        pattern = rf"(?<![A-Za-z0-9_/@])(?<![A-Za-z0-9][-.]){pattern}"
    if re.search(r"\w$", text, re.ASCII):
        pattern += r"(?![A-Za-z0-9_@\[]|[-./][A-Za-z0-9]|\([^()]*\)\s*[:=])"
    return pattern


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
            value = label.read(text)
            if value is not None:
                row.cells[name] = value
                self._last[name] = row
        if row.cells:
            self._rows.append(row)

    def rows(self) -> list[Row]:
        """End the stream. Give the last rows, and before them each other metric's last one."""
        self.feed(b"\n")
        by_line = {row.line: row for row in (*self._last.values(), *self._rows)}
        return [by_line[line] for line in sorted(by_line)]
