"""Bounds and spec limits in the unit of each row, and the refusal of ambiguous ones."""

from collections.abc import Iterable

import numpy as np

from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.bounds import Bound
from bayesnorm.errors import Refusal, format_names, format_option, quote_text
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Mask, Texts, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.options.schema import Settings
from bayesnorm.statements import Statement
from bayesnorm.units import get_conversion_factor


@array_dataclass
class SpecLimits(ColumnarRecord):
    """Each group's lower and upper spec limit, in the data's unit; NaN where it has none."""

    lsl: DoubleFloat
    usl: DoubleFloat


def resolve_spec_limits(fitted: FittedGroups, settings: Settings) -> SpecLimits | None:
    """Return each group's limits, from the options or from the columns that they name."""
    if settings.lsl is None and settings.usl is None:
        return None
    spec = SpecLimits(
        _resolve_limit(settings.lsl, fitted.groups.lsl, fitted),
        _resolve_limit(settings.usl, fitted.groups.usl, fitted),
    )
    lsl, usl = spec.lsl.high, spec.usl.high
    if (is_reversed := lsl >= usl).any():
        raise Refusal(
            f"{format_option('lsl')} is not below {format_option('usl')}"
            f"{_name_first_group(fitted, is_reversed)}. Are the two exchanged?"
        )
    is_boundary = (lsl == 0) & fitted.log
    if settings.zero_boundary:
        is_boundary |= (lsl == 0) & ~(fitted.groups.statistics.shape_statistics.min < 0)
    # A boundary is no limit, unless that leaves none at all.
    is_invalid = is_boundary & ~(np.isfinite(usl) | (np.isfinite(lsl) & ~is_boundary)).any()
    if (is_invalid := is_invalid | (((lsl < 0) | (usl <= 0)) & fitted.log)).any():
        cause = format_option("log" if fitted.log else "zero_boundary", True)
        raise Refusal(
            f"a spec limit is not above 0{_name_first_group(fitted, is_invalid)}, and no value can "
            f"cross it under {cause}. Limits are in the data's units; give one that is above 0."
        )
    return SpecLimits(spec.lsl.where(~is_boundary, np.nan), spec.usl)


def validate_zero_limits(fitted: FittedGroups, settings: Settings) -> None:
    """Refuse a lower limit of 0 that determines ppk, but may be only the least possible value."""
    spec = resolve_spec_limits(fitted, settings)
    if spec is None or settings.zero_boundary is not None:
        return
    statistics = fitted.groups.statistics
    is_ambiguous = (spec.lsl.high == 0) & (statistics.shape_statistics.min >= 0)
    if (is_ambiguous := is_ambiguous & (2 * statistics.mean.high < spec.usl.high)).any():
        raise Refusal(
            f"the lower limit of 0 determines ppk{_name_first_group(fitted, is_ambiguous)}, but no "
            "value is negative. If none can be, as with flatness, it is no limit: add "
            f"{format_option('zero_boundary', True)}. If a value below 0 would be a defect, add "
            f"{format_option('zero_boundary', False)}."
        )


def _resolve_limit(limit: Bound | str | None, column: Floats, fitted: FittedGroups) -> DoubleFloat:
    if limit is None:
        return DoubleFloat.from_value(np.full(len(fitted), np.nan))
    if not isinstance(limit, Bound):
        return DoubleFloat.from_value(column)
    if limit.value and not limit.unit:
        _require_single_unit(fitted, f"the limit {limit}", "Name a column of limits, or add a unit")
    return convert_bound(limit, fitted.groups.unit, is_spec_limit=True) + np.zeros(len(fitted))


def _name_first_group(fitted: FittedGroups, is_invalid: Mask) -> str:
    label = fitted.groups.full_labels[np.argmax(is_invalid)]
    return f" for {quote_text(label)}" if fitted.grouped else ""


def convert_bound(bound: Bound, units: Texts, is_spec_limit: bool = False) -> DoubleFloat:
    """Convert `bound` to each of `units`. If all rows share one value, it has a single entry."""
    if not bound.unit or not len(units):
        return DoubleFloat.from_value(bound.value)
    indices = {unit: index for index, unit in enumerate(dict.fromkeys(units))}
    values = DoubleFloat.concatenate(
        [DoubleFloat.from_value(bound.convert_to(unit, is_spec_limit)) for unit in indices]
    )
    if np.isinf(values.high).any():
        raise Refusal(
            f"{quote_text(str(bound))} overflows a floating-point number in the data's unit."
        )
    return values if len(indices) == 1 else values[np.array([indices[unit] for unit in units])]


def validate_statements(statements: Iterable[Statement], fitted: FittedGroups) -> None:
    """Refuse a bound whose meaning depends on the unit that the reader happened to choose."""
    for statement in statements:
        quantity, traits, subject = statement.quantity, statement.traits, quote_text(statement.text)
        if fitted.log and traits.is_on_model_scale:
            if any(bound.unit for bound in statement.bounds):
                raise Refusal(
                    f"{subject}: under {format_option('log', True)}, {quantity} is on the log "
                    "scale and takes no unit. Use geometric_mean or y_new for a bound in the "
                    "data's unit, or ratio."
                )
            # A change of unit shifts the logs: it changes mu, even at 0, and no spread or contrast.
            if traits.axis == "value":
                _require_single_unit(fitted, subject, "Use geometric_mean, with a unit")
        elif (traits.takes_unit or traits.is_on_model_scale) and any(
            bound.value and not bound.unit for bound in statement.bounds
        ):
            hint = "Add a unit to the bound" if traits.takes_unit else "Use sigma, with a unit"
            _require_single_unit(fitted, subject, hint)


def validate_model_options(settings: Settings, fitted: FittedGroups) -> None:
    """Refuse a prior or a rounding step whose meaning depends on the reader's choice of unit."""
    for name in filter(settings.is_set, ("mu0", "sigma0", "rounded")):
        _require_single_unit(fitted, format_option(name), "Convert the values to one unit")


def _require_single_unit(fitted: FittedGroups, subject: str, hint: str) -> None:
    """Refuse `subject`, which has a bare number, if the values were given in several units."""
    units = list(dict.fromkeys(filter(None, fitted.groups.unit)))
    if fitted.data.has_converted_values or any(
        get_conversion_factor(unit, units[0]) != 1 for unit in units
    ):
        example = (
            f", such as {format_names(units)}" if units else ", and to the headings: 'time (ms)'"
        )
        raise Refusal(
            f"{subject} is ambiguous: it has no unit, and the values were given in several units. "
            f"{hint}{example}."
        )
