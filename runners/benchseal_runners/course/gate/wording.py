"""Grade what a README says about benchmarks. What is not plainly harmless goes to review."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Grade = Literal[
    "execution-only", "acceptance-range", "local-offline-benchmark", "reviewed", "review-required"
]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.VERBOSE)


def _words(english: str, chinese: str) -> str:
    """Whole words only, though an underscore may join them, as in eval_acc. Chinese has no spaces."""
    return rf"(?: (?<![a-z]) (?:{english}) (?![a-z]) | {chinese} )"


# Prose is often wrapped, so a phrase may cross a line end, though not a paragraph's, a row's or an item's.
_WRAP = r"\n(?![ \t]{0,8}(?:[\n|\#]|[-*+][ ]|\d{1,3}[.)][ ]))"
_SPACE = rf"(?:[ \t*_]|{_WRAP}){{0,12}}+"
_IN_SENTENCE = rf"(?:(?![.;!?\u3002\uff1b]\s)[^\n\u3002]|{_WRAP})"
_NUMBER = r"\d{1,9}(?:[.,]\d{1,20})?"
_RESULT = (
    r"(?<![a-z\d.]) (?: \d{1,9}\.\d{1,20}(?!\d|\.\d) | \d{1,9}(?:,\d{1,9})?[ ]?(?:[%\uff05]|per[ ]?cent) )"
)

_METRIC = _words(
    r"accura(?:cy|cies|te)|acc|precision|recall|f1|auc|auroc|(?-i:mAP)|m?iou|dice|bleu|rouge|fid|psnr|ssim"
    r"|perplexity|ppl|error|wer|r?mse|mae|loss|scores?|top-?[15]",
    "准确率|正确率|精度|召回率|错误率|损失",
)
_BOAST = _words(
    rf"(?<!cudnn\.)benchmark(?:s|ed|ing)?|sota|state[-\s]of[-\s]the[-\s]art|leaderboards?"
    rf"|(?:reproduc|replicat|match|beat|outperform|reach)[a-z]{{0,5}}{_IN_SENTENCE}{{1,40}}?(?:papers?|published)"
    rf"|paper(?:['\u2019]s)?[-\s](?:reproduction|replication|level|results?)",
    "基准|复现.{0,12}?论文|论文.{0,6}?复现",
)
_MEASURED = (
    rf"{_METRIC} (?: {_IN_SENTENCE}{{0,40}}? {_RESULT}"
    rf"| {_SPACE} (?:[:=>\uff1a\u2248~]|of|is|was)? {_SPACE} \d{{1,9}} (?![a-z\d]) )"
    rf"| {_RESULT} {_IN_SENTENCE}{{0,25}}? {_METRIC}"
)
_ACHIEVES = _words(
    r"gets?|got|getting|(?:reach|achiev|obtain|attain|scor|yield|beat|outperform|surpass)(?:e|e?s|ed|ing)?"
    r"|hits?|best|tops?",
    "达到",
)
_PERCENT = rf"(?: (?<![a-z\d.]) {_NUMBER}[ ]?(?:[%\uff05]|per[ ]?cent) )"
_HELD_OUT = _words(r"test|validation|val|dev|eval(?:uation)?|held-out|unseen", "测试集")
_CORRECT = _words(r"right|correct(?:ly)?|wrong(?:ly)?|(?:mis)?classified", "正确")
_SHARE = (
    rf"(?: (?<![a-z\d.]) \d[\d,]{{0,12}} {_SPACE} (?:out[ ]of|of(?:[ ]the)?|/) {_SPACE} \d | {_PERCENT} )"
)
# A result whose metric has no name: "We get 99.2% on the test set", "9,920 of 10,000 digits right".
_UNNAMED = (
    rf"(?!best|top){_ACHIEVES} {_IN_SENTENCE}{{0,30}}? {_PERCENT}"
    rf"| {_RESULT} {_SPACE} on {_IN_SENTENCE}{{1,20}}? {_HELD_OUT}"
    rf"| {_SHARE} {_IN_SENTENCE}{{0,40}}? {_CORRECT}"
    rf"| (?=correctly){_CORRECT} {_IN_SENTENCE}{{0,30}}? {_SHARE}"
)
_MENTION = _pattern(f"{_BOAST} | {_MEASURED}")
_UNNAMED_RESULT = _pattern(_UNNAMED)
_BRAGS = _pattern(f"{_BOAST} | {_ACHIEVES}")
_ACHIEVEMENT = _pattern(_ACHIEVES)
# The word alone claims nothing where it names a data set, or the timing of code.
_MERE_WORD = _pattern(
    r"benchmark(?=[*_]*\s(?:data(?:[ ]?sets?)?|corpus|corpora|scripts?|mode)\b)"
    r"| (?<=\bto[ ])benchmark\b | (?<=\bspeed[ ])benchmarks?\b"
)
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})[^`]*")
_LOG_SIGN = _pattern(
    r"^[ \t]*\$[ ] | \b(?:epoch|step|iter(?:ation)?|batch)[ :=\[]{0,4}\d | \[[ ]*\d{1,9}/\d{1,9}\]"
)
# Every mention has one of these, and they are far quicker to find.
_CUE = _pattern(r"\d|benchmark|sota|state|leaderboard|paper|published|基准|论文")

# Only these words may stand between the denial and what it denies: "no model beats our SOTA" denies nothing.
_FILLER = (
    r"a|an|the|any|this|as|to|be|is|are|of|for|about|on|at|or|nor|and|meant|intended|claims?|claimed|makes?"
    r"|aims?|try|attempt|reach(?:es)?|match(?:es)?|real|public|official|standard|paper(?:['\u2019]s)?|results?"
)
_DENIAL = _words(
    r"not|no|never|neither|nor|without|[a-z]{2,5}n['\u2019]t|cannot",
    "不是|并非|不代表|不作为|不追求|不声称|不等于|非",
)
_DISCLAIMER = _pattern(
    rf"{_DENIAL} (?: (?:{_SPACE}[,/\u3001]?{_SPACE} (?:{_words(_FILLER, '一个|任何|论文|公开|或')}) ){{0,8}}"
    rf"{_SPACE}[,/\u3001]?{_SPACE} {_BOAST} ){{1,4}}"
)
_RANGE = _pattern(
    rf"{_METRIC} (?:(?!{_RESULT}){_IN_SENTENCE}){{0,40}}?"
    rf"[\[(][ ]?-?{_NUMBER}%?[ ]?[,\uff0c][ ]?-?{_NUMBER}%?[ ]?[\])]"
)
_OFFLINE_WORD = _words("offline|synthetic", "离线|合成")
_OFFLINE = _pattern(_OFFLINE_WORD)
_NOT_OFFLINE = _pattern(
    rf"(?:{_DENIAL}|non-?|instead[ ]of|rather[ ]than)(?:\s(?:an?|on|just|only))*+\s?{_OFFLINE_WORD}"
)
_NOT_PROSE = _pattern(
    r"https?://[^\s)>]+ | (?<![\w-])--[a-z][\w-]*+(?:[ =][\d.]+)? | \b[\w/-]{1,200}+\.(?:py|sh|toml)\b"
)
_HAS_METRIC, _HAS_NUMBER = _pattern(_METRIC), _pattern(r"(?<![a-z\d])\d")


@dataclass(frozen=True)
class Mention:
    line: int
    text: str
    is_range: bool
    is_offline: bool


def _without(pattern: re.Pattern[str], text: str) -> str:
    """Every other character keeps its place."""
    return pattern.sub(lambda found: re.sub(".", "\0", found[0]), text)


def _lines_with(pattern: re.Pattern[str], text: str) -> Iterator[int]:
    """The line on which each match ends, where its number stands."""
    line, position = 1, 0
    for found in pattern.finditer(text):
        line += text.count("\n", position, found.end())
        position = found.end()
        yield line


def _table_results(lines: Iterable[str]) -> Iterator[int]:
    """The rows that have a number in a column whose head names a metric."""
    columns: list[int] | None = None
    for number, line in enumerate(lines, 1):
        cells = line.strip().strip("|").split("|")
        if "|" not in line:
            columns = None
        elif columns is None:
            columns = [index for index, cell in enumerate(cells) if _HAS_METRIC.search(cell)]
        elif any(_HAS_NUMBER.search(cells[index]) for index in columns if index < len(cells)):
            yield number


def _mentions_from(first_line: int, text: str) -> Iterator[Mention]:
    prose = _without(_DISCLAIMER, _without(_NOT_PROSE, text))
    rest = _without(_RANGE, prose)
    ranges = set(_lines_with(_RANGE, prose))
    results = {*_lines_with(_UNNAMED_RESULT, rest), *_table_results(rest.split("\n"))}
    others = {*_lines_with(_MENTION, rest), *results}
    if ranges or others:
        offline = set(_lines_with(_OFFLINE, _without(_NOT_OFFLINE, text)))
        claims = {*_lines_with(_MENTION, _without(_MERE_WORD, rest)), *results, *ranges}
        lines = text.split("\n")
        for n in sorted(ranges | others):
            if n in claims or n in offline or _ACHIEVEMENT.search(lines[n - 1]):
                yield Mention(first_line + n - 1, lines[n - 1].strip(), n not in others, n in offline)


def _pasted_log_lines(text: str) -> set[int]:
    """Find the lines of each fenced block that shows a shell's prompt or a training loop's progress."""
    lines = text.split("\n")
    found: set[int] = set()
    opening, start = "", 0
    for index, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if fence and not opening:
            opening, start = fence[1], index + 1
        elif fence and fence[1].startswith(opening):
            if any(_LOG_SIGN.search(inner) for inner in lines[start:index]):
                found.update(range(start + 1, index + 1))
            opening = ""
    return found


def mentions(text: str) -> list[Mention]:
    """Find the lines that speak of a benchmark, a paper's result or a metric's value.

    A disclaimer is none, and neither is a line of a pasted log, unless it boasts. A range or an offline
    result counts there too: it fails no gate, and leaving it out would change grades that are stored.
    """
    found: list[Mention] = []
    line = 1
    for paragraph in text.split("\n\n"):
        if _CUE.search(paragraph):
            found += _mentions_from(line, paragraph)
        line += paragraph.count("\n") + 2
    pasted = _pasted_log_lines(text) if found else set()
    return [
        one
        for one in found
        if one.line not in pasted or one.is_range or one.is_offline or _BRAGS.search(one.text)
    ]


def grade(found: Sequence[Mention]) -> Grade:
    if not found:
        return "execution-only"
    if all(mention.is_range for mention in found):
        return "acceptance-range"
    return "local-offline-benchmark" if all(mention.is_offline for mention in found) else "review-required"


def to_review(found: Sequence[Mention]) -> list[Mention]:
    """List the lines that cause `review-required`. A range counts only if all the others are offline."""
    if grade(found) != "review-required":
        return []
    unqualified = [mention for mention in found if not mention.is_offline]
    return [mention for mention in unqualified if not mention.is_range] or unqualified
