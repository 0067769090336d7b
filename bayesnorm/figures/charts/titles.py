"""The titles of axes and the labels of rows."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from bayesnorm.escaping import truncate_label
from bayesnorm.figures.charts.axis import Axis
from bayesnorm.figures.charts.chart import MATH_DELIMITER, MAX_LABEL_LENGTH
from bayesnorm.number_formatting import format_percent
from bayesnorm.numerics.arrays import Texts

if TYPE_CHECKING:
    from bayesnorm.analysis.result import Result

_MAX_UNIT_LENGTH = 20
_MAX_AXIS_TITLE_LENGTH = 100
_MAX_MATHTEXT_LENGTH = 300


def format_user_title(result: Result, text: str, max_length: int) -> str:
    """Truncate a title or label from the settings. With `math`, mark its mathtext."""
    if not result.settings.figures.math:
        return truncate_label(text, max_length)
    text = re.sub(r"(?<!\\)\$", MATH_DELIMITER, truncate_label(text, _MAX_MATHTEXT_LENGTH))
    return text.replace(r"\$", "$")


def make_data_axis(result: Result) -> Axis:
    """Return a titled axis for values in the data's units."""
    column = _get_common_text(result.fitted.groups.column)
    default_name = "y" if not column or column.isdecimal() else column
    name = truncate_label(default_name, MAX_LABEL_LENGTH)
    if label := result.settings.figures.label:
        name = format_user_title(result, label, MAX_LABEL_LENGTH)
    unit = get_common_unit(result)
    if re.search(rf"(?<!\w){re.escape(unit)}(?!\w)", name):  # as in "mass (g)"
        unit = ""
    return Axis(name, unit, is_log=result.fitted.log)


def make_quantity_axis(result: Result, quantity: str) -> Axis:
    """Return a titled axis for "mu", "sigma" or "y_new", on the scale of the model."""
    if user_title := getattr(result.settings.figures, f"{quantity}_label"):
        return Axis(format_user_title(result, user_title, _MAX_AXIS_TITLE_LENGTH))
    data_axis, model = make_data_axis(result), result.fitted.model
    name, unit = data_axis.title, data_axis.unit
    descriptions = {
        "mu": f"μ, {model.describe_location(False)}",
        "sigma": f"{model.scale_symbol}, {model.scale_name}",
        "y_new": "new value",
    }
    if data_axis.is_log:
        argument = f"{name}/{unit}" if unit else name
        return Axis(f"{descriptions[quantity]} of log({argument})")
    return Axis(f"{descriptions[quantity]} of {name}", unit)


def format_mu_label(result: Result, log_name: str = "") -> str:
    """Return the legend entry of the interval of μ. Under `log`, `log_name` renames exp(μ)."""
    fitted = result.fitted
    name = f"the {log_name or fitted.location_name}" if fitted.log else "μ"
    return f"{format_percent(result.settings.level)} interval of {name}"


def format_row_labels(result: Result, labels: Texts, units: Texts) -> list[str]:
    """Return `labels`, each with its unit unless the axis title gives a common one."""
    common_unit = get_common_unit(result)
    return [
        f"{label} ({unit})" if unit and not common_unit else label
        for label, unit in zip(labels, units, strict=True)
    ]


def get_common_unit(result: Result) -> str:
    """Return the unit that all groups share, or an empty string."""
    unit = _get_common_text(result.fitted.groups.unit)
    return truncate_label(unit, _MAX_UNIT_LENGTH) if unit else ""


def _get_common_text(texts: Texts) -> str | None:
    distinct = set(texts)
    return distinct.pop() if len(distinct) == 1 else None
