"""The entry points, which build the charts of a result.

NaN and infinity stand for values that do not exist, so they run with numpy's warnings disabled.
"""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.appearance import TEXTBOOK_FIGURES, Appearance
from bayesnorm.errors import BadUsage, Refusal, format_count, format_option
from bayesnorm.escaping import make_file_stems, shorten_labels_uniquely, truncate_label
from bayesnorm.figures.charts import textbook
from bayesnorm.figures.charts.chart import MAX_LABEL_LENGTH, Chart
from bayesnorm.figures.charts.check import build_check_chart
from bayesnorm.figures.charts.comparison import build_comparison_chart
from bayesnorm.figures.charts.plan import build_plan_chart
from bayesnorm.figures.charts.prior import build_prior_chart
from bayesnorm.figures.charts.result import build_groups_chart, build_result_chart
from bayesnorm.figures.charts.rows import MAX_ROWS
from bayesnorm.figures.charts.titles import format_user_title
from bayesnorm.posterior.normal import NormalInvChi2

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.fitted_groups import FittedGroups
    from bayesnorm.analysis.result import Result

MAX_GROUP_FILES = 100
_MAX_TITLE_LENGTH = 150
_MAX_TITLE_LABEL_LENGTH = 30
_DEFAULT_FONT_SIZE = 10
# Below this fraction of a chart's default size, its text shrinks with the page.
_MIN_PAGE_FRACTION = 0.8
# If the height is free, text shrinks no further: all figures in a journal's column get 7 points.
_MIN_ZOOM = 0.7
# With a chosen font size, the page grows to keep these fractions of its size relative to the text.
_MIN_WIDTH_FRACTION, _MIN_HEIGHT_FRACTION = 0.7, 0.85

# Below this fraction of a chart's default width, its panels are stacked. Lengths are in inches.
_STACKING_WIDTH_FRACTION = 0.5
_STACKED_ROW_HEIGHT, _STACKED_ROW_GAP, _STACKED_MARGIN_HEIGHT = 2.5, 0.95, 1.2
_STACKED_LEFT_MARGIN = 0.85

_ALL_GROUPS_BUILDERS = {"groups": build_groups_chart, "result": build_result_chart}
_SINGLE_GROUP_BUILDERS = {
    "joint": textbook.build_joint_chart,
    "predictive": textbook.build_predictive_chart,
}
_CONJUGATE_BUILDERS = {
    "factored": textbook.build_factored_chart,
    "mixture": textbook.build_mixture_chart,
    "prior": build_prior_chart,
}


@np.errstate(all="ignore")
def build_fit_charts(fit: Fit, names: Sequence[str] = ()) -> dict[str, Chart]:
    """Build the charts in `names`, or else the model's default ones, keyed by file stem."""
    is_regular = fit.fitted.is_regular
    if not is_regular.any():
        raise Refusal(
            "only mu is known for these values, so there is no posterior to draw. Use the "
            "comparison's figure()."
        )
    if not is_regular.all():
        fit = fit.select_rows(np.flatnonzero(is_regular))
    names = list(dict.fromkeys(names or _get_default_names(fit.fitted)))
    charts = {
        name: _finish_chart(_ALL_GROUPS_BUILDERS[name](fit), fit, compute_run_code(fit))
        for name in names
        if name in _ALL_GROUPS_BUILDERS
    }
    if single_group_names := [name for name in names if name not in charts]:
        charts |= _build_single_group_charts(fit, single_group_names)
    return charts


@np.errstate(all="ignore")
def build_main_chart(result: Result) -> Chart:
    """Build the chart of a plan, a comparison or a check, or the `result` chart of a fit."""
    if result.plan is not None:
        return _finish_chart(build_plan_chart(result.plan), result, compute_run_code(result))
    return result.dispatch(_build_main_fit_chart, _build_main_comparison_chart)


def _build_main_comparison_chart(comparison: Comparison) -> Chart:
    sample_size = None
    if comparison.method == "paired":
        counts = comparison.fitted.groups.statistics.n[np.unique(comparison.baselines)]
        sample_size = format_count(counts.sum(), "pair")
    chart = build_comparison_chart(comparison)
    return _finish_chart(chart, comparison, compute_run_code(comparison), sample_size)


def _build_main_fit_chart(fit: Fit) -> Chart:
    if fit.predictive_checks is None:
        return build_fit_charts(fit, ["result"])["result"]
    return _finish_chart(build_check_chart(fit, fit.predictive_checks), fit, compute_run_code(fit))


@np.errstate(all="ignore")
def compute_run_code(result: Result) -> str:
    """Return eight hexadecimal digits that identify the posterior and the draws."""
    fitted = result.fitted
    posterior, statistics = fitted.posterior, fitted.groups.statistics
    digest = hashlib.sha256(repr((result.settings.draws, result.seed, fitted.log)).encode())
    if isinstance(posterior, NormalInvChi2):
        columns = [posterior.kappa, posterior.nu, posterior.scale]
    else:
        digest.update(fitted.model.name.encode())
        columns = [statistics.n, statistics.sd, posterior[:1].sigma.compute_quantile(0.5)]
    for column in (posterior.location.high, *columns):
        digest.update(column.tobytes())
    return digest.hexdigest()[:8]


def _get_default_names(fitted: FittedGroups) -> Sequence[str]:
    if fitted.grouped:
        return ["groups"]
    if not fitted.model.has_sigma:
        return ["result"]
    return TEXTBOOK_FIGURES if fitted.model.is_conjugate else ["joint", "result"]


def _build_single_group_charts(fit: Fit, names: Sequence[str]) -> Iterator[tuple[str, Chart]]:
    fit.fitted.model.require_sigma(f"the figure '{names[0]}'")
    labels, draw_count = list(fit.fitted.groups.label), fit.settings.draws
    if len(labels) > MAX_GROUP_FILES:
        raise Refusal(
            f"{format_option('figure', names[0])} makes a file for each group, for at most "
            f"{MAX_GROUP_FILES}; there are {len(labels):,}. "
            f"Use {format_option('figure', 'groups')}."
        )
    run_code, generator = compute_run_code(fit), np.random.RandomState(fit.seed)
    stems = make_file_stems(labels)
    short_labels = shorten_labels_uniquely(labels, _MAX_TITLE_LABEL_LENGTH)
    group_draws = fit.fitted.posterior.shift_to_origin().generate_draws(draw_count, generator)
    for row, draws in enumerate(group_draws):
        group = fit.select_rows(np.array([row]))
        view = textbook.PosteriorView(group, draws)
        for name in names:
            chart = _build_single_group_chart(name, view)
            if name in TEXTBOOK_FIGURES:
                caption = f"{format_count(draw_count, 'draw')}, seed {fit.seed}"
                chart = replace(chart, caption=caption)
            chart = _finish_chart(chart, group, run_code)
            if fit.fitted.grouped:
                title = f"{chart.title}: {short_labels[row]}" if chart.title else ""
                yield f"{name}-{stems[row]}", replace(chart, title=title)
            else:
                yield name, chart


def _build_single_group_chart(name: str, view: textbook.PosteriorView) -> Chart:
    if name in _SINGLE_GROUP_BUILDERS:
        return _SINGLE_GROUP_BUILDERS[name](view)
    if not isinstance(view.posterior, NormalInvChi2):
        raise BadUsage(
            f"the figure '{name}' shows the conjugate form of the normal model, which the "
            f"{view.fit.fitted.model.name} model does not have. Its figures are "
            f"{', '.join([*_SINGLE_GROUP_BUILDERS, *_ALL_GROUPS_BUILDERS])}."
        )
    return _CONJUGATE_BUILDERS[name](view, view.posterior)


def _finish_chart(
    chart: Chart, result: Result, run_code: str, sample_size: str | None = None
) -> Chart:
    """Add the caption and the run code, and apply the user's title and size."""
    fitted, appearance = result.fitted, result.settings.figures
    sources = [source for source in dict.fromkeys(fitted.groups.source) if source and source != "-"]
    file_names = ", ".join(map(os.path.basename, sources))
    parts = [
        # The default title says what is compared, and whether rows are omitted.
        chart.title
        if result.settings.title and (result.is_comparison or len(result) > MAX_ROWS)
        else "",
        truncate_label(file_names, MAX_LABEL_LENGTH) if file_names else "",
        sample_size or f"n = {fitted.groups.size.sum():,.0f}",
        "" if fitted.model.is_conjugate else f"{fitted.model.name} model",
        f"{fitted.describe_prior_kinds()} prior",
        chart.caption,
        f"run {run_code}",
    ]
    caption = "" if appearance.caption is False else "  ·  ".join(filter(None, parts))
    if not fitted.groups.size.any():  # Without data, what is drawn is the prior.
        panels = [replace(panel, title=_rename_to_prior(panel.title)) for panel in chart.panels]
        chart = replace(chart, title=_rename_to_prior(chart.title), panels=panels)
    title = chart.title
    user_title = result.settings.title if appearance.title is None else appearance.title
    if user_title is not None:
        title = format_user_title(result, user_title, _MAX_TITLE_LENGTH) if user_title else ""
    return replace(
        _resize_chart(chart, appearance), title=title, caption=caption, run_code=run_code
    )


def _rename_to_prior(title: str) -> str:
    """Replace "posterior", unless the title contrasts the two."""
    if "Prior" in title:
        return title
    return title.replace("posterior", "prior").replace("Posterior", "Prior")


def _stack_panels(chart: Chart, column_count: int) -> Chart:
    row_count = math.ceil(len(chart.panels) / column_count)
    return replace(
        chart,
        panels=[
            replace(panel, row=index // column_count, column=index % column_count, column_span=1)
            for index, panel in enumerate(chart.panels)
        ],
        size=(chart.size[0], row_count * _STACKED_ROW_HEIGHT + _STACKED_MARGIN_HEIGHT),
        height_ratios=[1] * row_count,
        width_ratios=[1] * column_count,
        row_gap=_STACKED_ROW_GAP,
        left_margin=_STACKED_LEFT_MARGIN,
    )


def _resize_chart(chart: Chart, appearance: Appearance) -> Chart:
    is_narrow = (appearance.width or math.inf) < _STACKING_WIDTH_FRACTION * chart.size[0]
    if is_narrow and chart.narrow_column_count and appearance.height is None:
        chart = _stack_panels(chart, chart.narrow_column_count)
    width, height = chart.size
    if appearance.font_size is None:
        size = appearance.width or width, appearance.height or height
        fraction = min(size[0] / width, size[1] / height)
        zoom = min(1, fraction / _MIN_PAGE_FRACTION)
        if appearance.height is None:
            zoom = max(zoom, _MIN_ZOOM)
            size = size[0], height * zoom
    else:
        zoom = appearance.font_size / _DEFAULT_FONT_SIZE
        size = (
            appearance.width or width * max(1, _MIN_WIDTH_FRACTION * zoom),
            appearance.height or height * max(1, _MIN_HEIGHT_FRACTION * zoom),
        )
    return replace(chart, size=size, zoom=zoom, pages=chart.pages if size == chart.size else ())
