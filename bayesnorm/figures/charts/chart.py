"""The content of a figure, as plain values."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np

from bayesnorm.figures.charts.axis import Axis
from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass

MAX_LABEL_LENGTH = 40  # characters

# Stands for a `$` that delimits mathtext. It is a control character, which users' text has escaped,
# so text from the data cannot become mathtext when it is joined to a title.
MATH_DELIMITER = "\x00"

# A role says what a mark means. `style` maps it to colors, lines and markers.
AreaRole = Literal["fill", "negative_fill", "tail", "bars", "baseline_bars"]
Role = Literal[
    AreaRole,
    "contour",
    "exact",
    "estimate",
    "component",
    "reference",
    "guide",
    "conditional",
    "prior",
    "thin_interval",
    "thick_interval",
    "failed_interval",
    "ar1_interval",
    "tolerance",
    "connector",
    "spec_limit",
    "threshold",
    "draws",
    "highlight",
    "median",
    "batch_mean",
    "shrunken_mean",
    "values",
    "small_values",
    "baseline_values",
    "left_censored",
    "right_censored",
    "interval_off_left",
    "interval_off_right",
    "off_left",
    "off_right",
    "off_top",
    "off_bottom",
]


@array_dataclass
class Mark:
    """A line, which NaN interrupts, a set of points, or the outline of an area."""

    role: Role
    x: Floats
    y: Floats
    label: str = ""  # its legend entry


@dataclass(frozen=True)
class Annotation:
    """Text at a position in a panel."""

    x: float
    y: float
    text: str
    align: Literal["left", "center", "right"] = "center"


PlotElement = Mark | Annotation


@dataclass(frozen=True)
class Panel:
    """A pair of axes with their elements, in one cell of a chart's grid."""

    x: Axis
    y: Axis
    elements: Sequence[PlotElement]
    title: str = ""
    _: KW_ONLY
    row: int = 0
    column: int = 0
    column_span: int = 1


@dataclass(frozen=True)
class Chart:
    """A grid of panels. Lengths are in inches.

    Attributes
    ----------
    has_legend_cell
        Whether the top right cell is free for the legend, which otherwise goes below the panels.
    narrow_column_count
        If its panels share no axis: the number of columns into which a narrow page rearranges them.
    zoom
        The factor by which text, lines and margins are scaled.
    run_code
        Identifies the run in the image's metadata.
    pages
        If it has too many rows for a printed page: the same rows, in parts that fit.
    """

    title: str
    panels: Sequence[Panel]
    _: KW_ONLY
    size: tuple[float, float]
    height_ratios: Sequence[float] = (1,)
    width_ratios: Sequence[float] = (1,)
    column_gap: float = 0.15
    row_gap: float = 0.15
    left_margin: float = 0.5
    right_margin: float = 0.3
    has_legend_cell: bool = False
    narrow_column_count: int | None = None
    caption: str = ""
    zoom: float = 1
    run_code: str = ""
    pages: Sequence["Chart"] = ()

    def split_pages(self) -> list["Chart"]:
        """Return a chart for each printed page, with this chart's text and margins."""
        return [
            replace(
                self, panels=page.panels, size=page.size, height_ratios=page.height_ratios, pages=()
            )
            for page in self.pages or [self]
        ]

    @property
    def legend_labels(self) -> list[str]:
        """The distinct labels of the marks, in drawing order."""
        elements = (element for panel in self.panels for element in panel.elements)
        labels = (mark.label for mark in elements if isinstance(mark, Mark) and mark.label)
        return list(dict.fromkeys(labels))


def make_mark(
    role: Role, x: Floats | Ints | Sequence[float] | float, y: Floats | float, label: str = ""
) -> Mark:
    """Return a mark with `x` and `y` broadcast, so that a scalar gives a straight line."""
    xs, ys = np.broadcast_arrays(np.atleast_1d(x), y)
    return Mark(role, xs.astype(float), ys.astype(float), label)


def make_area(role: AreaRole, x: Floats, y: Floats, label: str = "") -> Mark:
    """Return the area between a curve and y = 0."""
    return Mark(role, np.r_[x[:1], x, x[-1:]], np.r_[0, y, 0] if len(x) else y, label)


def make_bars(role: AreaRole, edges: Floats, heights: Floats, label: str = "") -> Mark:
    """Return the outline of a histogram."""
    return make_area(role, np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), label)


def transform_y(elements: Iterable[Any], scale: float, shift: float = 0) -> list[PlotElement]:
    """Return `elements` with each y replaced by `shift` + `scale`·y."""
    return [replace(element, y=shift + scale * element.y) for element in elements]
