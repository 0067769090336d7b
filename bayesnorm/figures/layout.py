"""The positions of a chart's panels and legend, in inches before `Chart.zoom` is applied.

Margins are fixed, because matplotlib's layout engines take longer than the drawing.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from matplotlib.transforms import Bbox

from bayesnorm.figures.charts.axis import Span
from bayesnorm.figures.charts.chart import Chart, Panel

ROW_LABEL_PADDING = 0.3
_TOP_MARGIN = 0.15
_TITLE_HEIGHT = 0.35
_TITLE_LINE_HEIGHT = 0.21  # of each further line
_PANEL_TITLE_LINE_HEIGHT = 0.17
_PANEL_TITLE_HEIGHT = 0.25
_X_AXIS_HEIGHT = 0.69
_Y_AXIS_WIDTH = 0.5
_LEGEND_ROW_HEIGHT = 0.23
_LEGEND_HANDLE_WIDTH = 0.62  # of an entry, apart from its label
_LEGEND_CELL_OVERHANG = 0.7  # a legend in a cell may extend into the margins by this much
_CAPTION_HEIGHT = 0.2
_BOTTOM_MARGIN = 0.02
# On a page that is too small, margins overlap rather than leave the panels less than this.
_MIN_GRID_SIZE = 0.6
_MAX_LEFT_MARGIN_FRACTION = 0.45


class PageLayout:
    """The grid of panels and the legend of one chart.

    Parameters
    ----------
    row_label_width
        The width of the widest row label, or 0 if there are none.
    legend_label_widths
        The width of each legend label, in order.
    wrap_panel_title
        Breaks a panel's title into lines that fit a width.

    Attributes
    ----------
    legend_location, legend_anchor, legend_column_count
        The legend's `loc`, `bbox_to_anchor` and `ncols` in matplotlib.
    """

    def __init__(
        self,
        chart: Chart,
        row_label_width: float,
        legend_label_widths: Sequence[float],
        wrap_panel_title: Callable[[str, float], str],
    ) -> None:
        self.width, self.height = np.divide(chart.size, chart.zoom)
        left_margin = max(chart.left_margin, row_label_width + ROW_LABEL_PADDING)
        self.left_margin = min(left_margin, _MAX_LEFT_MARGIN_FRACTION * self.width)
        right = max(self.width - chart.right_margin, self.left_margin + _MIN_GRID_SIZE)
        self._columns = _split_span((self.left_margin, right), chart.width_ratios, chart.column_gap)

        entry_widths = [width + _LEGEND_HANDLE_WIDTH for width in legend_label_widths]
        has_legend_cell = chart.has_legend_cell and (
            max(entry_widths) < np.ptp(self._columns[-1]) + _LEGEND_CELL_OVERHANG
        )
        legend_row_count = 0 if has_legend_cell else _count_legend_rows(entry_widths, self.width)
        footer_height = _BOTTOM_MARGIN + (_CAPTION_HEIGHT if chart.caption else 0)

        top = self.height - _TOP_MARGIN - (_TITLE_HEIGHT if chart.title else 0)
        top -= _TITLE_LINE_HEIGHT * chart.title.count("\n")
        if any(panel.title for panel in chart.panels if panel.row == 0):
            top -= _PANEL_TITLE_HEIGHT
        bottom = footer_height + legend_row_count * _LEGEND_ROW_HEIGHT + _X_AXIS_HEIGHT
        grid_span = min(bottom, top - _MIN_GRID_SIZE), top
        self._rows = _split_span(grid_span, chart.height_ratios[::-1], chart.row_gap)[::-1]
        self._title_heights = [0.0] * len(self._rows)  # of the further lines of each row's titles
        for panel in chart.panels:
            title = wrap_panel_title(panel.title, self.get_panel_box(panel).width)
            height = _PANEL_TITLE_LINE_HEIGHT * title.count("\n")
            self._title_heights[panel.row] = max(self._title_heights[panel.row], height)

        if has_legend_cell:
            self.legend_location: Literal["center", "lower center"] = "center"
            anchor = sum(self._columns[-1]) / 2 + chart.right_margin / 3, sum(self._rows[0]) / 2
            self.legend_column_count = 1
        else:
            self.legend_location = "lower center"
            anchor = self.width / 2, footer_height
            self.legend_column_count = math.ceil(len(entry_widths) / max(legend_row_count, 1))
        self.legend_anchor = anchor[0] / self.width, anchor[1] / self.height

    def get_panel_box(self, panel: Panel) -> Bbox:
        """Return the panel's extent, less the space for y tick labels beside another panel."""
        left = self._columns[panel.column][0]
        right = self._columns[panel.column + panel.column_span - 1][1]
        if panel.column and panel.y.has_ticks:
            left += min(_Y_AXIS_WIDTH, (right - left) / 3)
        bottom, top = self._rows[panel.row]
        top -= min(self._title_heights[panel.row], (top - bottom) / 2)
        return Bbox.from_extents(left, bottom, right, top)


def _count_legend_rows(entry_widths: Sequence[float], page_width: float) -> int:
    """Return the fewest rows in which the entries, filled in column by column, fit the page."""
    for row_count in range(1, len(entry_widths)):
        columns = np.array_split(entry_widths, math.ceil(len(entry_widths) / row_count))
        if sum(map(max, columns)) < page_width:
            return row_count
    return len(entry_widths)


def _split_span(span: Span, ratios: Sequence[float], gap: float) -> list[Span]:
    """Divide `span` in proportion to `ratios`. The gaps take at most half of it."""
    start, end = span
    gap = min(gap, (end - start) / (2 * len(ratios)))
    sizes = np.array(ratios) / sum(ratios) * (end - start - gap * (len(ratios) - 1))
    ends = start + np.cumsum(sizes + gap) - gap
    return list(zip(ends - sizes, ends, strict=True))
