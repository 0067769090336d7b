"""A result in each output format. Each format imports only the libraries that it needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from bayesnorm.errors import use_reader_wording
from bayesnorm.report.source_names import remove_directories

if TYPE_CHECKING:
    from bayesnorm.analysis.result import Result
    from bayesnorm.figures.pool import Renderer
    from bayesnorm.report.blocks import Report

Chunks = Iterable[str] | Iterable[bytes]


def export_result(result: Result, output_format: str, render: Renderer | None = None) -> Chunks:
    """Return the result in chunks: bytes are UTF-8, and text is for the terminal's encoding.

    Parameters
    ----------
    output_format
        "text", "markdown", "html", "json" or "csv".
    render
        Renders the figure of an HTML page. By default it is rendered in this process.
    """
    if output_format == "json":
        return export_json(result)
    if output_format == "csv":
        from bayesnorm.report.csv import export_csv

        return export_csv(result)
    if output_format == "markdown":
        from bayesnorm.report.markdown import render_markdown

        return [render_markdown(_build_report(remove_directories(result))).encode()]
    if output_format == "html":
        return [_export_page(result, render).encode()]
    from bayesnorm.report.text import render_text

    return [render_text(_build_report(result))]


def _export_page(result: Result, render: Renderer | None) -> str:
    from bayesnorm.figures.catalog import build_main_chart
    from bayesnorm.figures.charts.chart import MATH_DELIMITER
    from bayesnorm.quantities import KNOWN_ERRORS_LEGEND, QUANTITY_LEGEND
    from bayesnorm.report.html import render_page

    # A copy has none of the cached messages, which are worded for the user.
    result = replace(remove_directories(result))
    with use_reader_wording():
        report = _build_report(result)
    chart, dpi = build_main_chart(result), result.settings.dpi
    description = chart.title.replace(MATH_DELIMITER, "$")
    pages = {str(index): page for index, page in enumerate(chart.split_pages())}
    legend = QUANTITY_LEGEND if result.fitted.model.has_sigma else KNOWN_ERRORS_LEGEND
    if render is not None:
        return render_page(report, description, render(pages, "png", dpi).values(), legend)
    from bayesnorm.figures.render import render_image

    pngs = [render_image(page, "png", dpi) for page in pages.values()]
    return render_page(report, description, pngs, legend)


def export_json(result: Result) -> Iterable[bytes]:
    """Return the JSON document in chunks."""
    from bayesnorm.report.json import export_comparison, export_fit

    return map(str.encode, result.dispatch(export_fit, export_comparison))


def export_notebook_html(result: Result) -> str:
    """Return the HTML fragment that a notebook displays."""
    from bayesnorm.report.html import render_fragment

    return render_fragment(_build_report(result), result.notes)


def _build_report(result: Result) -> Report:
    from bayesnorm.report.comparison import build_comparison_report
    from bayesnorm.report.summary import build_fit_report

    report = result.dispatch(build_fit_report, build_comparison_report)
    if result.plan is not None:
        from bayesnorm.report.plan import build_plan_report

        report = build_plan_report(result.plan, report)
    return replace(report, user_title=result.settings.title or "")
