"""Charts as inline SVG. They take colours and font from the page, so one drawing serves light and dark."""

import io
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchseal_site.html.markup import clip, folded, paragraph, tag, visible
from benchseal_site.html.tables import Cell, Table, csv_link

MAX_BARS = 24
MAX_LABELS = 12
MAX_POINTS = 500

Curve = dict[float, float | None]

# Matplotlib draws in these stand-ins, which are then replaced with the page's own colours.
_INK, _GRID = "#010101", "#020202"
_SERIES = [f"#10101{index}" for index in range(6)]
_COLOURS = {_INK: "currentColor", _GRID: "var(--bs-line)"} | {
    colour: f"var(--bs-series-{index})" for index, colour in enumerate(_SERIES)
}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": _GRID,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": _GRID,
    "xtick.color": _GRID,
    "ytick.color": _GRID,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
}
_WIDTH = 5.2


@dataclass(frozen=True)
class Chart:
    title: str
    numbers: Table
    height: float
    draw: Callable[[Axes], None]
    legend_columns: int = 3


@dataclass(frozen=True)
class Bar:
    value: float
    label: str
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Point:
    label: str
    x: float
    y: float
    interval: tuple[float, float] | None


def points(title: str, x: str, y: str, drawn: Sequence[Point]) -> Chart:
    """Plot labelled points, each with the interval of its `y`."""

    def draw(axes: Axes) -> None:
        looks = zip(cycle(_SERIES), cycle("os^Dv"))
        for index, (point, (colour, marker)) in enumerate(zip(drawn, looks, strict=False)):
            if point.interval:
                axes.plot((point.x, point.x), point.interval, color=colour, lw=1, marker="_", ms=5)
            label = _label(point.label) if index < MAX_LABELS else None
            axes.plot(point.x, point.y, color=colour, marker=marker, ms=6, ls="", label=label)
        axes.set(xlabel=x, ylabel=_label(y), xlim=(0, 1.08 * max(point.x for point in drawn)))
        if y.startswith("%"):
            axes.set(ylim=(-3, 103))
        axes.grid(axis="y")

    if len(drawn) > MAX_LABELS:
        title = f"{title}; the best {MAX_LABELS} of {len(drawn)} are named"
    numbers = Table(("Run", x.capitalize(), y), [(point.label, point.x, point.y) for point in drawn])
    return Chart(
        title, numbers, 2.3 + 0.22 * math.ceil(min(len(drawn), MAX_LABELS) / 2), draw, legend_columns=2
    )


def bars(
    title: str, numbers: Table, unit: str, names: Sequence[str], series: Mapping[str, Sequence[Bar]]
) -> Chart:
    """One group of bars for each name, in the legend's order, each with its value beside it."""
    shown = names[:MAX_BARS]

    def draw(axes: Axes) -> None:
        thickness = 0.78 / len(series)
        farthest = 0.0
        for index, (name, values) in enumerate(series.items()):
            places = [row + (index - (len(series) - 1) / 2) * thickness for row in range(len(shown))]
            lengths = [bar.value for bar in values[: len(shown)]]
            axes.barh(places, lengths, thickness * 0.88, color=_SERIES[index], label=_label(name))
            for place, bar in zip(places, values, strict=False):
                end = bar.interval[1] if bar.interval else bar.value
                if bar.interval:
                    axes.plot(bar.interval, (place, place), color=_INK, lw=1, marker="|", ms=5, clip_on=False)
                axes.annotate(
                    bar.label, (end, place), (5, 0), textcoords="offset points", va="center", size=9
                )
                farthest = max(farthest, end)
        axes.set_yticks(range(len(shown)), [_label(name) for name in shown])
        axes.set(
            xlim=(0, 100 if unit.startswith("%") else (farthest or 1) * 1.02),
            ylim=(len(shown) - 0.5, -0.5),
            xlabel=unit,
        )
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=farthest >= 1, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")

    if len(shown) < len(names):
        title = f"{title} (the first {len(shown)} of {len(names)})"
    return Chart(
        title, numbers, 0.7 + 0.25 * (len(series) > 1) + len(shown) * (0.12 + 0.18 * len(series)), draw
    )


def counts(title: str, name: str, unit: str, cells: Mapping[Any, Cell]) -> Chart:
    """Each cell holds a count, and leads to what was counted."""
    numbers = Table((name, unit.capitalize()), list(cells.items()))
    values = [int(cell.value or 0) for cell in cells.values()]
    return bars(title, numbers, unit, list(cells), {unit: [Bar(count, f"{count:,}") for count in values]})


def lines(title: str, x: str, y: str, series: Mapping[str, Curve]) -> Chart:
    """Each line has a marker and a dash of its own. A missing value is a gap.

    At most about `MAX_POINTS` of each are drawn, evenly spaced, and always its last.
    """
    drawn = {
        name: list(curve.items())[:: -1 - len(curve) // MAX_POINTS][::-1] for name, curve in series.items()
    }

    def draw(axes: Axes) -> None:
        looks = zip(cycle(_SERIES), cycle("os^Dv"), cycle(("-", "--", ":", "-.")))
        for (name, points), (colour, marker, dash) in zip(drawn.items(), looks, strict=False):
            # Matplotlib overflows when it scales an axis to the largest floats.
            values = [math.nan if value is None or abs(value) > 1e100 else value for _, value in points]
            steps = [step for step, _ in points]
            axes.plot(steps, values, color=colour, marker=marker, ms=5, ls=dash, label=_label(name))
            axes.lines[-1].set_markevery(max(1, len(points) // 20))
        axes.set(xlabel=x, ylabel=_label(y), ylim=(-3, 103) if y.startswith("%") else None)
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
        axes.grid(axis="y")

    places = sorted({place for points in drawn.values() for place, _ in points})
    rows = [
        (int(at) if at == int(at) else at, *(curve.get(at) for curve in series.values())) for at in places
    ]
    columns = (x.partition(" ")[0].capitalize(), *(f"{name}, %" if y == "%" else name for name in series))
    return Chart(title, Table(columns, rows), 2.6, draw)


def _label(text: str) -> str:
    """On one line; and the legend would leave out a label that starts with an underscore."""
    line = " ".join(visible(text).split())
    # Names that start alike often differ at their ends.
    short = line if len(line) <= 26 else f"{clip(line, 18)}{line[-8:]}"
    return re.sub("^_", "\u200b_", short)


def figure(path: str, chart: Chart) -> Markup:
    """The chart, with its numbers as a table and as a CSV download that `path` names."""
    return tag(
        "figure",
        tag("figcaption", chart.title),
        tag("div", _svg(chart, path), role="img", aria_label=f"{chart.title}. Its numbers follow."),
        folded("Numbers", chart.numbers.html(), paragraph(csv_link(path, chart.numbers))),
        class_="bs-figure",
    )


def _svg(chart: Chart, salt: str) -> Markup:
    output = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        # A user's matplotlibrc must not change the site, or hand a bundle's text to LaTeX.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({**_STYLE, "svg.hashsalt": salt})
        # The browser draws the text, so glyphs that matplotlib's own font lacks do not matter.
        warnings.simplefilter("ignore", UserWarning)
        drawing = Figure(figsize=(_WIDTH, chart.height), layout="constrained")
        axes = drawing.subplots()
        chart.draw(axes)
        if len(axes.get_legend_handles_labels()[0]) > 1:
            drawing.legend(loc="outside upper center", ncols=chart.legend_columns)
        drawing.savefig(output, format="svg", transparent=True)
    svg = output.getvalue()
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    # Matplotlib escapes the angle brackets of every label, so this finds tags alone.
    return Markup(re.sub(r"\s*(<[^>]*>)", lambda match: _recoloured(match[1]), svg))


def _recoloured(element: str) -> str:
    element = re.sub(r'^<g id="[^"]*"', "<g", element)
    return re.sub("#[0-9a-f]{6}", lambda match: _COLOURS.get(match[0], match[0]), element)
