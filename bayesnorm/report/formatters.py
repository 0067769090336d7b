"""Estimates and probabilities as text, with one item for each row of a result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from bayesnorm.escaping import shorten_labels_uniquely
from bayesnorm.number_formatting import (
    MAX_UPPER_LIMIT_RATIO,
    compute_uncertainty,
    format_estimate,
    format_interval,
    format_percent,
    format_probability,
    format_proportion,
)
from bayesnorm.posterior.protocol import Estimates
from bayesnorm.quantities import QUANTITIES
from bayesnorm.report.blocks import Finding, ReportColumn
from bayesnorm.units import get_base_unit, get_conversion_factor

if TYPE_CHECKING:
    from bayesnorm.analysis.requirements import Answer
    from bayesnorm.analysis.result import Result

# A change below this fraction of its uncertainty is within the error of the quadrature.
_NEGLIGIBLE_CHANGE = 1e-5
# The units in which durations and sizes are displayed, by base unit, in descending order.
_DISPLAY_UNITS = {"s": ("s", "ms", "µs", "ns"), "B": ("TB", "GB", "MB", "kB", "B")}


class EstimateFormatter:
    """Formats a quantity's estimates, rounding each row according to its uncertainty.

    Attributes
    ----------
    uncertainties
        Each row's uncertainty, which is 0 for a point mass.
    """

    def __init__(self, estimates: Estimates) -> None:
        self._estimates = estimates
        columns = estimates.sd, estimates.eti_lower, estimates.median, estimates.eti_upper
        self.uncertainties = [
            0.0 if sd == 0 else compute_uncertainty(*quantiles)
            for sd, *quantiles in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def format_values(self, statistic: str = "median") -> list[str]:
        """Format each row's "median", "mean" or "sd"."""
        values = getattr(self._estimates, statistic).tolist()
        return list(map(self._format_value, values, self.uncertainties))

    def format_intervals(self, kind: str = "eti") -> list[str]:
        """Format each row's equal-tailed ("eti") or highest-density ("hdi") interval."""
        bounds = (getattr(self._estimates, f"{kind}_{end}").tolist() for end in ("lower", "upper"))
        return list(map(self._format_interval, *bounds, self.uncertainties))

    def build_columns(self, title: str, level: float) -> list[ReportColumn]:
        """Return a column of medians and a column of equal-tailed intervals."""
        interval_title = f"{format_percent(level)} interval"
        return [
            ReportColumn(title, self.format_values()),
            ReportColumn(interval_title, self.format_intervals(), keep_with_previous=True),
        ]

    def format_with_interval(self, level: float, unit_suffix: str = "") -> str:
        """Format the first row's median and interval for use in a sentence."""
        median = self.format_values()[0] + unit_suffix
        if self.uncertainties[0] == 0:
            return f"exactly {median}"
        return f"{median} ({format_percent(level)} interval {self.format_intervals()[0]})"

    def _format_interval(self, lower: float, upper: float, uncertainty: float) -> str:
        if uncertainty == 0:
            return "exact"
        text = self._format_bounds(lower, upper, uncertainty)
        return "-" if text == "- to -" else text

    def _format_value(self, value: float, uncertainty: float) -> str:
        return format_estimate(value, uncertainty) if uncertainty else f"{value:.15g}"

    def _format_bounds(self, lower: float, upper: float, uncertainty: float) -> str:
        return format_interval(lower, upper, uncertainty)


class ProportionFormatter(EstimateFormatter):
    """Formats a proportion in % or ppm. Bounds that print alike are shown once."""

    def _format_value(self, value: float, uncertainty: float) -> str:
        return format_proportion(value)

    def _format_bounds(self, lower: float, upper: float, uncertainty: float) -> str:
        bounds = (self._format_value(bound, uncertainty) for bound in (lower, upper))
        return " to ".join(dict.fromkeys(bounds))


class ChangeFormatter(ProportionFormatter):
    """Formats a ratio as a signed percentage change."""

    def _format_value(self, value: float, uncertainty: float) -> str:
        change = value - 1
        if change == 0 or abs(change) < _NEGLIGIBLE_CHANGE * uncertainty:
            return "0%"
        if value == float("inf"):
            return "+∞%"
        if uncertainty == 0:
            return f"{100 * change:+.6g}%"
        if change > MAX_UPPER_LIMIT_RATIO * (1 + uncertainty):
            return f"> {100 * MAX_UPPER_LIMIT_RATIO:+.0e}%"
        return f"{'+' if change > 0 else ''}{format_estimate(100 * change, 100 * uncertainty)}%"


def select_display_unit(magnitude: float, unit: str | None) -> tuple[float, str] | None:
    """Return the factor to the largest unit in which `magnitude` is at least 1, and that unit.

    Return None if `unit` is neither a size nor a duration of at most a second.
    """
    base_unit = get_base_unit(unit or "")
    if unit is None or base_unit not in _DISPLAY_UNITS:
        return None
    factors = {
        name: float(get_conversion_factor(unit, name) or 1) for name in _DISPLAY_UNITS[base_unit]
    }
    if factors.get("s", 1) > 1:
        return None
    if magnitude == 0:
        return 1.0, unit
    name = next((name for name in factors if magnitude * factors[name] >= 1), list(factors)[-1])
    return factors[name], name


def format_measurements(estimates: Estimates, units: Iterable[str | None]) -> list[str]:
    """Format each row's median with its unit. A duration or a size gets four digits: 6.502 µs."""
    cells = []
    texts = EstimateFormatter(estimates).format_values()
    for text, median, unit in zip(texts, estimates.median.tolist(), units, strict=True):
        if display_unit := select_display_unit(abs(median), unit):
            factor, name = display_unit
            cells.append(f"{format_estimate(median * factor, abs(median * factor) / 10)} {name}")
        else:
            cells.append(f"{text} {unit}" if unit else text)
    return cells


def scale_estimates(
    estimates: Estimates, units: Iterable[str | None], reference: Estimates | None = None
) -> tuple[Estimates, list[str]]:
    """Convert each row to its display unit, and return the estimates and the unit suffixes.

    The unit suits the interval of `reference`, which is by default `estimates`.
    """
    reference = estimates if reference is None else reference
    magnitudes = map(max, abs(reference.eti_lower).tolist(), abs(reference.eti_upper).tolist())
    display_units = [
        select_display_unit(magnitude, unit) or (1.0, unit)
        for magnitude, unit in zip(magnitudes, units, strict=True)
    ]
    factors = [factor for factor, _ in display_units]
    scaled = Estimates(*(column * factors for column in vars(estimates).values()))
    return scaled, [f" {name}" if name else "" for _, name in display_units]


def truncate_column(column: ReportColumn, width: int) -> ReportColumn:
    """Return `column` with its labels, if it has any, truncated to `width` and still distinct."""
    if not column.is_label:
        return column
    labels = list(dict.fromkeys(column.cells))
    truncated = dict(zip(labels, shorten_labels_uniquely(labels, width), strict=True))
    return replace(column, cells=[truncated[cell] for cell in column.cells])


def select_formatter(quantity: str) -> type[EstimateFormatter]:
    """Return the type of formatter that suits `quantity`."""
    return ProportionFormatter if QUANTITIES[quantity].unit == "probability" else EstimateFormatter


def create_formatter(result: Result, quantity: str) -> EstimateFormatter:
    """Return a formatter of the estimates of `quantity` in `result`."""
    return select_formatter(quantity)(result.get_displayed_estimates(quantity))


def format_quantity_title(quantity: str, log: bool) -> str:
    """Return the quantity's name, marked if it is on the log scale."""
    return f"{quantity} (log)" if log and QUANTITIES[quantity].is_on_model_scale else quantity


def build_probability_column(answer: Answer) -> ReportColumn:
    """Return the probability of the answer's statement in each row."""
    cells = map(format_probability, answer.probability.tolist(), answer.complement.tolist())
    return ReportColumn(f"P({answer.statement.text})", list(cells))


def build_finding(answer: Answer, log: bool) -> Finding:
    """Return the probability and the verdict of the answer's first row."""
    text = f"P({answer.statement.text}) {answer.format_relation(0)}"
    if log and answer.statement.traits.is_on_model_scale:
        text += ", on the log scale"
    if answer.verdicts is None:
        return Finding(text)
    return Finding(text, answer.verdicts[0], answer.reasons[0] or "")
