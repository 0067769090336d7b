"""matplotlib properties by role.

The colors are from Okabe and Ito's palette. Roles also differ in line width, dashes or marker, so
that they stay distinct in grayscale.
"""

from typing import Any

from bayesnorm.figures.charts.chart import Role
from bayesnorm.verdicts import FAILED, MET, UNDECIDED

Properties = dict[str, Any]

# In points.
TITLE_SIZE = 12
AXIS_TITLE_SIZE = 10
LABEL_SIZE = 9
ANNOTATION_SIZE = 8
CAPTION_SIZE = 7.5
PANEL_TITLE_PAD = 7.2

MUTED_COLOR = "#666666"
_BLACK = "#1a1a1a"
_BLUE = "#0072b2"
_GREEN = "#009e73"
_ORANGE = "#d55e00"
VERDICT_COLORS = {MET: "#17683a", FAILED: "#b3261e", UNDECIDED: "#855c00"}

# The properties that matplotlib would otherwise take from the user's rcParams.
LINE = {
    "linestyle": "-",
    "marker": "",
    "markeredgewidth": 1,
    "solid_capstyle": "butt",
    "solid_joinstyle": "round",
    "dash_capstyle": "butt",
    "dash_joinstyle": "round",
}
AREA = {"edgecolor": "none", "linewidth": 0, "antialiased": True}
TEXT = {"color": _BLACK, "parse_math": False, "usetex": False}
ANNOTATION: Properties = {
    "va": "center",
    "zorder": 4,
    "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.85},
}
SPINE = {"edgecolor": MUTED_COLOR, "linewidth": 0.8}
TICKS = {
    "size": 3.5,
    "pad": 3.5,
    "width": 0.8,
    "color": MUTED_COLOR,
    "direction": "out",
    "gridOn": False,
    "tick1On": True,
    "tick2On": False,
}
LEGEND: Properties = {"frameon": False, "borderaxespad": 0, "numpoints": 1}


def _make_line_style(color: str, width: float, **properties: Any) -> Properties:
    return {"color": color, "linewidth": width, **properties}


def _make_marker_style(color: str, marker: str, size: float, **properties: Any) -> Properties:
    markers = {"color": color, "marker": marker, "markersize": size, "markeredgewidth": 0}
    return {"linestyle": "none", **markers, **properties}


_VALUE = {"alpha": 0.85, "zorder": 2.5}
_HOLLOW = {"markerfacecolor": "white", "markeredgewidth": 1, "zorder": 2.5}
_OUTLINED = {"markeredgecolor": _BLACK, "markeredgewidth": 0.9}
_END_CAPS = {"marker": "|", "markersize": 6}

LINES: dict[Role, Properties] = {
    "contour": _make_line_style(_BLUE, 1.2),
    "exact": _make_line_style("#9ccfee", 5),
    "estimate": _make_line_style(_BLACK, 1.2, dashes=(4, 2.5)),
    "component": _make_line_style(_GREEN, 0.9, alpha=0.5),
    "reference": _make_line_style(_BLACK, 1),
    "guide": _make_line_style("#e6e6e6", 0.6, zorder=0.5),
    "conditional": _make_line_style(_ORANGE, 1.8, dashes=(3.5, 1.5)),
    "prior": _make_line_style(MUTED_COLOR, 1.6, dashes=(1, 1.6)),
    "thin_interval": _make_line_style(_BLUE, 1.3),
    "thick_interval": _make_line_style(_BLUE, 4),
    "failed_interval": _make_line_style(_ORANGE, 6, zorder=2.5),
    "ar1_interval": _make_line_style(_ORANGE, 1.8, dashes=(1, 1), **_END_CAPS),
    "tolerance": _make_line_style(_BLACK, 1.1, **_END_CAPS),
    "connector": _make_line_style("#b3b3b3", 0.7, zorder=1.5),
    "spec_limit": _make_line_style(_ORANGE, 1.6),
    "threshold": _make_line_style("#a8447e", 1.4, dashes=(3, 1.5)),
    "draws": _make_marker_style(_GREEN, "o", 2.8, rasterized=True),
    "highlight": _make_marker_style(_ORANGE, "D", 7.5, zorder=5, **_OUTLINED),
    "median": _make_marker_style("white", "o", 5, zorder=3, **_OUTLINED),
    "batch_mean": _make_line_style(_BLACK, 0.8, marker="s", markersize=3, zorder=3),
    "shrunken_mean": _make_marker_style(_BLUE, "D", 4.5, zorder=3),
    "values": _make_marker_style(_GREEN, "o", 5.5, **_VALUE),
    "small_values": _make_marker_style(_GREEN, "o", 3.4, **_VALUE),
    "baseline_values": _make_marker_style(MUTED_COLOR, "o", 3.4, **_VALUE),
    "left_censored": _make_marker_style(_GREEN, "<", 6, **_HOLLOW),
    "right_censored": _make_marker_style(_GREEN, ">", 6, **_HOLLOW),
    "interval_off_left": _make_marker_style(_BLUE, "<", 7, clip_on=False),
    "interval_off_right": _make_marker_style(_BLUE, ">", 7, clip_on=False),
    "off_left": _make_marker_style(_ORANGE, "<", 7, clip_on=False),
    "off_right": _make_marker_style(_ORANGE, ">", 7, clip_on=False),
    "off_top": _make_marker_style(_ORANGE, "^", 7, clip_on=False),
    "off_bottom": _make_marker_style(_ORANGE, "v", 7, clip_on=False),
}

AREAS: dict[Role, Properties] = {
    "fill": {"facecolor": "#c4e2f4", "edgecolor": "#c4e2f4", "linewidth": 0.5},
    "tail": {"facecolor": _ORANGE, "alpha": 0.4},
    "negative_fill": {"facecolor": "#e8a06a"},
    "bars": {"facecolor": "#b9dfd3", "edgecolor": _GREEN, "linewidth": 0.6},
    "baseline_bars": {"facecolor": "#d9d9d9", "edgecolor": MUTED_COLOR, "linewidth": 0.6},
}


def compute_draw_alpha(draw_count: int) -> float:
    """Return an opacity that falls as 1/√`draw_count`, so that overlap shows the density."""
    return float(min(max(14 / draw_count**0.5, 0.08), 0.6))


def scale_lengths(properties: Properties, zoom: float) -> Properties:
    """Return `properties` with each length multiplied by `zoom`."""
    return {
        name: zoom * value if name.endswith(("width", "size", "pad")) else value
        for name, value in properties.items()
    }
