"""Charts with a row for each group or comparison."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from bayesnorm.escaping import measure_display_width, shorten_labels_uniquely
from bayesnorm.figures.charts.axis import Axis
from bayesnorm.figures.charts.chart import (
    MAX_LABEL_LENGTH,
    Annotation,
    AreaRole,
    Chart,
    Mark,
    Panel,
    PlotElement,
    Role,
    make_mark,
    transform_y,
)

MAX_ROWS = 100
# An axis is not shared if over a tenth of the cells would get less than a twelfth of it.
_NARROW_CELL_QUANTILE, _MAX_COMPRESSION = 0.1, 12
# A few rows are stretched by up to this factor, to at most the height of this many.
_MAX_ROW_STRETCH, _STRETCHED_ROW_COUNT = 2.25, 12
# In inches.
_CHARACTER_WIDTH = 0.082
_LABEL_MARGIN = 0.4
_TICK_LABEL_HEIGHT = 0.3
_MIN_ROW_PANEL_HEIGHT = 0.3
_MIN_SHARED_PANEL_HEIGHT = 1.3
_HEADER_AND_FOOTER_HEIGHT = 1.8
_MAX_PAGE_HEIGHT = 6  # of the rows: two such parts fit a printed page
_VERDICT_MARGIN = 0.9


@dataclass(frozen=True)
class RowCell:
    """One row's part of a column.

    Attributes
    ----------
    axis
        The axis that suits this cell alone.
    build_elements
        Returns the cell's elements on any axis, between y = −½ and ½.
    verdict
        Written in the right margin, for a cell of the last column.
    """

    axis: Axis
    build_elements: Callable[[Axis], Sequence[PlotElement]]
    verdict: str = ""


@dataclass(frozen=True)
class ChartColumn:
    """A cell for each row. If `shared_axis` is None, each cell is drawn on its preferred axis."""

    cells: Sequence[RowCell]
    shared_axis: Axis | None


def split_dissimilar_scales(column: ChartColumn) -> ChartColumn:
    """Remove the shared axis if it would compress too many cells."""
    lengths = [cell.axis.length for cell in column.cells]
    narrow_length = np.quantile(lengths, _NARROW_CELL_QUANTILE, method="lower")
    if column.shared_axis and column.shared_axis.length < _MAX_COMPRESSION * narrow_length:
        return column
    return replace(column, shared_axis=None)


def describe_truncation(row_count: int) -> str:
    """Return a suffix for the title if only the first `MAX_ROWS` rows are shown."""
    return f" (the first {MAX_ROWS} of {row_count:,})" if row_count > MAX_ROWS else ""


def build_row_chart(
    title: str,
    labels: Sequence[str],
    columns: Sequence[ChartColumn],
    *,
    width: float = 7,
    row_height: float = 0.2,
    guide_y: float = 0.0,
) -> Chart:
    """Build a panel for each column if all have shared axes, and otherwise one for each cell.

    `width` excludes the labels, and `guide_y` is the y of the guide line within each row.
    """
    row_labels = tuple(shorten_labels_uniquely(labels, MAX_LABEL_LENGTH))
    width += _LABEL_MARGIN + _CHARACTER_WIDTH * max(map(measure_display_width, row_labels))
    has_verdicts = any(cell.verdict for cell in columns[-1].cells)

    def assemble_rows(rows: slice) -> Chart:
        selected = [replace(column, cells=column.cells[rows]) for column in columns]
        panels, height = _build_panels(selected, row_labels[rows], row_height, guide_y)
        return Chart(
            title,
            panels,
            size=(width, height + _HEADER_AND_FOOTER_HEIGHT),
            height_ratios=[1] * (panels[-1].row + 1),
            width_ratios=[1] * len(columns),
            column_gap=0.35,
            row_gap=_TICK_LABEL_HEIGHT,
            right_margin=_VERDICT_MARGIN if has_verdicts else Chart.right_margin,
        )

    chart = assemble_rows(slice(None))
    page_count = math.ceil((chart.size[1] - _HEADER_AND_FOOTER_HEIGHT) / _MAX_PAGE_HEIGHT)
    if page_count == 1:
        return chart
    step = math.ceil(len(labels) / page_count)
    pages = [assemble_rows(slice(start, start + step)) for start in range(0, len(labels), step)]
    return replace(chart, pages=pages)


def _build_panels(
    columns: Sequence[ChartColumn], row_labels: tuple[str, ...], row_height: float, guide_y: float
) -> tuple[list[Panel], float]:
    """Return the panels and their total height."""
    row_count = len(row_labels)
    is_shared = all(column.shared_axis is not None for column in columns)
    panels = []
    for index, column in enumerate(columns):
        cell_panels = _build_cell_panels(column, row_labels, guide_y)
        for panel in [_stack_panels(cell_panels, row_labels)] if is_shared else cell_panels:
            panels.append(replace(panel, column=index, y=panel.y.unlabeled if index else panel.y))
    if is_shared:
        stretched_count = min(_MAX_ROW_STRETCH * row_count, _STRETCHED_ROW_COUNT)
        height = max(row_height * max(row_count, stretched_count), _MIN_SHARED_PANEL_HEIGHT)
    else:
        height = row_count * (max(row_height, _MIN_ROW_PANEL_HEIGHT) + _TICK_LABEL_HEIGHT)
    return panels, height


def _build_cell_panels(column: ChartColumn, labels: Sequence[str], guide_y: float) -> list[Panel]:
    """Build a panel for each cell. Only the last one has an axis title."""
    panels = []
    for row, (cell, label) in enumerate(zip(column.cells, labels, strict=True)):
        axis = column.shared_axis or replace(cell.axis, has_standalone_labels=True)
        elements = [make_mark("guide", axis.bounds, guide_y), *cell.build_elements(axis)]
        if cell.verdict:
            elements.append(Annotation(axis.high + 0.03 * axis.length, 0, cell.verdict, "left"))
        if row < len(labels) - 1:
            axis = replace(axis, title="", unit="", has_standalone_labels=True)
        panels.append(Panel(axis, Axis(row_labels=(label,), low=-0.5, high=0.5), elements, row=row))
    return panels


def _stack_panels(panels: Sequence[Panel], labels: tuple[str, ...]) -> Panel:
    """Merge panels from the top down. Lines of one style become one line, which draws faster."""
    elements: list[PlotElement] = []
    lines: dict[tuple[Role, str], list[Mark]] = {}
    for panel in panels:
        for element in transform_y(panel.elements, scale=-1, shift=panel.row):
            if isinstance(element, Mark) and element.role not in get_args(AreaRole):
                lines.setdefault((element.role, element.label), []).append(element)
            else:
                elements.append(element)
    for (role, label), marks in lines.items():
        x = np.concatenate([np.r_[mark.x, np.nan] for mark in marks])
        y = np.concatenate([np.r_[mark.y, np.nan] for mark in marks])
        elements.append(Mark(role, x, y, label))
    return Panel(panels[-1].x, Axis(row_labels=labels, low=len(labels) - 0.4, high=-0.6), elements)
