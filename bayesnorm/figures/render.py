"""Drawing of a chart, as a matplotlib Figure or as the bytes of an image.

Every property is set on its artist, so no rcParams change and a Figure looks the same under any
style that is active when it is saved.
"""

import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import NullLocator

from bayesnorm.errors import Refusal, format_option
from bayesnorm.escaping import truncate_label
from bayesnorm.figures import style
from bayesnorm.figures.charts.chart import MAX_LABEL_LENGTH, Chart, Mark, Panel
from bayesnorm.figures.fonts import (
    has_bold_glyphs,
    measure_width,
    resolve_mathtext,
    select_fonts,
    wrap_text,
)
from bayesnorm.figures.layout import ROW_LABEL_PADDING, PageLayout
from bayesnorm.figures.ticks import AxisTransform
from bayesnorm.numerics.arrays import Floats

MAX_PIXELS = 100_000_000
_NOTEBOOK_DPI = 100
_PNG_COMPRESSION_LEVEL = 2  # higher levels take longer than the drawing

# In inches. Axis titles have fixed offsets, which spares matplotlib from measuring every tick.
_TEXT_MARGIN = 0.12
_TITLE_OFFSET = 0.17
_CAPTION_OFFSET = 0.1
_X_TITLE_OFFSET = 0.45
_Y_TITLE_OFFSET = 0.62
_Y_TITLE_OFFSET_WITHOUT_TICKS = 0.18
_AXIS_TITLE_OVERHANG = 0.3
_PANEL_TITLE_OVERHANG = 0.1


class StandaloneFigure(Figure):
    """A Figure that is not registered with pyplot, but displays in notebooks and windows."""

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        if self.canvas.manager is None:
            # pyplot opens a window for whatever its FigureClass returns.
            get_figure: Any = lambda **_: self  # noqa: E731
            pyplot.figure(FigureClass=get_figure)
        pyplot.show()


def create_figure(chart: Chart) -> Figure:
    """Draw `chart` on a new Figure."""
    return _FigureBuilder(chart, _NOTEBOOK_DPI, is_svg=False).build_figure()


def render_image(chart: Chart, image_format: str = "png", dpi: int = 150) -> bytes:
    """Return the content of an image file, with the run code and no date in its metadata."""
    pixel_count = math.prod(chart.size) * dpi**2
    if pixel_count > MAX_PIXELS:
        raise Refusal(
            f"a figure would have {pixel_count:,.0f} pixels, and the limit is {MAX_PIXELS:,}. "
            f"Lower {format_option('dpi')} or the figure's size."
        )
    creator = f"bayesnorm run {chart.run_code}"
    options: dict[str, dict[str, Any]] = {
        "png": {
            "metadata": {"Software": creator},
            "pil_kwargs": {"compress_level": _PNG_COMPRESSION_LEVEL},
        },
        "svg": {"metadata": {"Creator": creator, "Date": None}},
        "pdf": {"metadata": {"Creator": creator, "CreationDate": None}},
    }
    figure = _FigureBuilder(chart, dpi, is_svg=image_format == "svg").build_figure()
    content = io.BytesIO()
    figure.savefig(
        content, format=image_format, dpi=dpi, facecolor="white", **options[image_format]
    )
    return content.getvalue()


class _FigureBuilder:
    def __init__(self, chart: Chart, dpi: int, is_svg: bool) -> None:
        self.title_weight = "bold" if has_bold_glyphs(chart.title) else "normal"
        self.text_width = chart.size[0] / chart.zoom - 2 * _TEXT_MARGIN
        title = wrap_text(chart.title, style.TITLE_SIZE, self.text_width, is_svg, self.title_weight)
        self.chart = replace(chart, title=title)
        self.is_svg = is_svg
        self.figure = StandaloneFigure(chart.size, dpi, facecolor="white", frameon=True)
        self.legend_handles: dict[str, Artist] = {}
        row_labels = [label for panel in chart.panels for label in panel.y.row_labels]
        self.row_label_width = max(
            (self._measure_label(self._shorten_row_label(label)) for label in row_labels), default=0
        )
        legend_widths = list(map(self._measure_label, chart.legend_labels))
        self.layout = PageLayout(
            self.chart, self.row_label_width, legend_widths, self._wrap_panel_title
        )

    def build_figure(self) -> Figure:
        chart, layout = self.chart, self.layout
        self.figure.set_layout_engine("none")
        FigureCanvasAgg(self.figure)
        for panel in chart.panels:
            self._add_panel(panel)
        if self.legend_handles:
            self._add_legend()
        x, max_width = _TEXT_MARGIN / layout.width, self.text_width
        if chart.title:
            text, font = self._style_text(
                chart.title, style.TITLE_SIZE, max_width, self.title_weight
            )
            y = 1 - _TITLE_OFFSET / layout.height
            self.figure.suptitle(text, x=x, y=y, ha="left", va="top", **font)
        if chart.caption:
            text, font = self._style_text(chart.caption, style.CAPTION_SIZE, max_width)
            font["color"] = style.MUTED_COLOR
            self.figure.text(x, _CAPTION_OFFSET / layout.height, text, **font)
        return self.figure

    def _wrap_panel_title(self, title: str, panel_width: float) -> str:
        max_width = panel_width + _PANEL_TITLE_OVERHANG
        return wrap_text(title, style.AXIS_TITLE_SIZE, max_width, self.is_svg)

    def _measure_label(self, label: str) -> float:
        return measure_width(label, style.LABEL_SIZE, self.is_svg)

    def _shorten_row_label(self, label: str) -> str:
        """Truncate `label` after its missing glyphs are escaped, which lengthens it."""
        return label and truncate_label(select_fonts(label, self.is_svg)[0], MAX_LABEL_LENGTH)

    def _style_text(
        self, text: str, size: float, max_width: float | None = None, weight: str = "normal"
    ) -> tuple[str, dict[str, Any]]:
        """Return the text to draw and its properties, with `size` reduced to fit `max_width`."""
        if max_width is not None and text:
            size = _fit_font_size(size, measure_width(text, size, self.is_svg, weight), max_width)
        text, families = select_fonts(text, self.is_svg)
        font = {"fontfamily": families, "fontsize": size * self.chart.zoom, "fontweight": weight}
        text, is_math = resolve_mathtext(text)
        return text, style.TEXT | font | {"parse_math": is_math}

    def _add_panel(self, panel: Panel) -> None:
        layout, zoom = self.layout, self.chart.zoom
        box = layout.get_panel_box(panel)
        bounds = np.divide(box.bounds, [layout.width, layout.height] * 2)
        axes = self.figure.add_axes(tuple(bounds), facecolor="none")
        for side, spine in axes.spines.items():
            spine.set(visible=side in ("left", "bottom"), **style.scale_lengths(style.SPINE, zoom))
        x_transform = AxisTransform.from_axis(panel.x)
        y_transform = AxisTransform.from_axis(panel.y)
        self._configure_axis(axes, axes.xaxis, x_transform, box.width)
        self._configure_axis(axes, axes.yaxis, y_transform, box.height)
        y_title_offset = _Y_TITLE_OFFSET if panel.y.has_ticks else _Y_TITLE_OFFSET_WITHOUT_TICKS
        axes.xaxis.set_label_coords(0.5, -_X_TITLE_OFFSET / box.height)
        axes.xaxis.label.set_verticalalignment("baseline")
        axes.yaxis.set_label_coords(-y_title_offset / box.width, 0.5)
        axes.yaxis.label.set_verticalalignment("center")
        max_width = box.width + _PANEL_TITLE_OVERHANG
        title = self._wrap_panel_title(panel.title, box.width)
        text, font = self._style_text(title, style.AXIS_TITLE_SIZE, max_width)
        axes.set_title(text, loc="left", y=1, pad=style.PANEL_TITLE_PAD * zoom, **font)
        for element in panel.elements:
            x = x_transform.to_coordinates(np.atleast_1d(element.x))
            y = y_transform.to_coordinates(np.atleast_1d(element.y))
            if isinstance(element, Mark):
                artist = axes.add_artist(_create_artist(element, x, y, zoom))
                if element.label:
                    self.legend_handles.setdefault(element.label, artist)
            else:
                text, font = self._style_text(element.text, style.ANNOTATION_SIZE)
                if text in style.VERDICT_COLORS:
                    font |= {"color": style.VERDICT_COLORS[text], "fontweight": "bold"}
                axes.text(x[0], y[0], text, ha=element.align, **font, **style.ANNOTATION)

    def _configure_axis(
        self, axes: Axes, artist: XAxis | YAxis, transform: AxisTransform, inches: float
    ) -> None:
        name, axis = artist.axis_name, transform.axis
        if transform.is_log:
            axes.set(**{f"{name}scale": "log"})
        axes.set(**{f"{name}lim": tuple(transform.to_coordinates(axis.bounds))})
        artist.set_minor_locator(NullLocator())
        artist.set_tick_params(**style.scale_lengths(style.TICKS, self.chart.zoom))
        if axis.row_labels:
            max_width = self.layout.left_margin - ROW_LABEL_PADDING
            size = _fit_font_size(style.LABEL_SIZE, self.row_label_width, max_width)
            labels = list(map(self._shorten_row_label, axis.row_labels))
            artist.set_ticks(
                range(len(labels)), labels, **self._style_text("".join(labels), size)[1]
            )
            return
        current_title = ""

        def update_ticks(_: object = None) -> None:
            nonlocal current_title
            low, high = sorted(artist.get_view_interval())
            ticks = transform.compute_ticks(low, high, inches, is_horizontal=name == "x")
            _, font = self._style_text("", style.LABEL_SIZE)
            artist.set_ticks(ticks.coordinates, ticks.labels, **font)
            # A title that the user set stays until the offset or the factor changes.
            if ticks.title != current_title:
                current_title = ticks.title
                max_width = inches + _AXIS_TITLE_OVERHANG
                text, font = self._style_text(ticks.title, style.AXIS_TITLE_SIZE, max_width)
                artist.set_label_text(text, **font)

        update_ticks()
        axes.callbacks.connect(f"{name}lim_changed", update_ticks)

    def _add_legend(self) -> None:
        labels, font = self._style_text("\n".join(self.legend_handles), style.LABEL_SIZE)
        legend = self.figure.legend(
            list(self.legend_handles.values()),
            labels.split("\n"),
            prop={"family": font["fontfamily"], "size": font["fontsize"]},
            loc=self.layout.legend_location,
            bbox_to_anchor=self.layout.legend_anchor,
            ncols=self.layout.legend_column_count,
            **style.LEGEND,
        )
        for text in legend.get_texts():
            text.set(**font)
        for handle in legend.get_lines():
            handle.set(alpha=1, rasterized=False)


def _fit_font_size(size: float, width: float, max_width: float) -> float:
    """Reduce `size`, by at most half, so that text of `width` fits `max_width`."""
    return size * max(max_width / width, 0.5) if width > max(max_width, 0) else size


def _create_artist(mark: Mark, x: Floats, y: Floats, zoom: float) -> Artist:
    if mark.role in style.AREAS:
        properties = style.scale_lengths(style.AREA | style.AREAS[mark.role], zoom)
        return Polygon(np.column_stack([x, y]), label=mark.label, **properties)
    properties = style.scale_lengths(style.LINE | style.LINES[mark.role], zoom)
    if mark.role == "draws":
        properties["alpha"] = style.compute_draw_alpha(len(x))
    return Line2D(x, y, label=mark.label, **properties)
