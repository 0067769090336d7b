"""Whether two sets of values share a unit: files, columns, limits, fits or a stored summary."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesnorm.data.dataset import Groups
from bayesnorm.errors import Refusal, format_option, quote_text
from bayesnorm.numerics.arrays import Floats
from bayesnorm.units import (
    TEMPERATURE_SCALES,
    get_bracketed_text,
    get_conversion_factor,
    is_pint_unit,
    is_unit,
    split_heading_words,
)


class Heading(NamedTuple):
    """A column's name, and the unit that its values are known to have; each may be ""."""

    name: str
    unit: str

    def __str__(self) -> str:
        name = quote_text(self.name) if self.name else "values"
        return f"{name} in {quote_text(self.unit)}" if self.unit else name

    @property
    def stated_unit(self) -> str:
        """The known unit, or else the text in brackets. A single letter there is a label."""
        text = get_bracketed_text(self.name)
        return self.unit or (text if len(text) > 1 else "")

    @property
    def words(self) -> set[str]:
        """The words of the name, and the unit."""
        return split_heading_words(self.name) | ({self.unit} - {""})


def resolve_unit_factor(
    heading: Heading,
    reference: Heading,
    same_unit: bool,
    is_magnitude_different: bool = False,
    is_same_table: bool = True,
) -> float | None:
    """Return the factor to the unit of `reference`, or None if the units are taken to be equal.

    Parameters
    ----------
    same_unit
        The user's option. It overrides each refusal, but no conversion.
    is_magnitude_different
        Whether the magnitudes of the values suggest different units.
    is_same_table
        The columns of a table always have different names, so there only stated units count.

    Raises
    ------
    Refusal
        If the units differ and do not convert, or may differ and are not known.
    """
    unit, target = heading.stated_unit, reference.stated_unit
    has_unit = bool(heading.unit or reference.unit)
    if heading == reference or (unit == target and has_unit):
        return None
    # Pint is slow to load, and is asked about equal texts only where its answer matters.
    are_known = (
        bool(unit and target)
        and (unit != target or is_magnitude_different)
        and all(side.unit or is_pint_unit(side.stated_unit) for side in (heading, reference))
    )
    if are_known and (factor := get_conversion_factor(unit, target)):
        return float(factor)
    if same_unit:
        return None
    if are_known:
        raise Refusal(
            f"the unit {quote_text(target)} does not convert by a factor to {quote_text(unit)}. "
            "Convert one to the other, or correct the headings."
        )
    advice = "State each unit in brackets in its heading, as in 'time (ms)'"
    reference_words = reference.words - heading.words
    if not unit:  # A name such as DL is no unit to set against the denominator of mg/L.
        reference_words -= split_heading_words(target.partition("/")[2])
    for words in product(sorted(reference_words), heading.words - reference.words):
        if _are_different_units(*words, is_magnitude_different):
            raise Refusal(
                f"{reference} and {heading} imply different units, {quote_text(words[0])} and "
                f"{quote_text(words[1])}, but only a stated unit is converted. {advice}."
            )
    has_different_text = unit != target and (has_unit or bool(unit and target))
    has_different_name = not is_same_table and heading.name.lower() != reference.name.lower()
    if is_magnitude_different and (has_different_text or has_different_name):
        raise Refusal(
            f"{reference} and {heading} may be in different units. {advice}; or, if they share "
            f"one, add {format_option('same_unit', True)}."
        )
    return None


def _are_different_units(first: str, second: str, allows_rare_units: bool) -> bool:
    """Return whether two words are units of one dimension, but of different sizes.

    Pint is asked only if one is a common unit, other than the label A or B, or else if
    `allows_rare_units` and neither is as short as old and new.
    """
    words = {first, second}
    if words <= {*TEMPERATURE_SCALES.values()}:
        return True
    is_candidate = any(map(is_unit, words - {"A", "B"})) or (
        allows_rare_units and min(map(len, words)) > 3
    )
    return is_candidate and get_conversion_factor(first, second) not in (None, 1)


def require_common_unit(
    groups: Groups,
    is_log: bool,
    same_unit: bool,
    advice: str | None = None,
    is_same_table: bool = False,
) -> Floats:
    """Refuse groups with one `within` label that are, or may be, in different units.

    A group's magnitude is its root mean square or, if `is_log`, its geometric mean. A change of
    unit scales all groups, so two headings are judged by the median ratio of their magnitudes.
    Return each group's factor to the unit of the first with its label. With `advice`, a factor
    other than 1 is refused, and that ends the message.
    """
    moments = groups.statistics.moments
    log_magnitudes = moments.mean.high
    if not is_log:
        spread = moments.scale * np.sqrt(moments.m2 / moments.n)
        log_magnitudes = np.log(np.hypot(moments.mean.high, spread))
    headings = [
        Heading(name or "", unit or "")
        for name, unit in zip(groups.column, groups.unit, strict=True)
    ]
    log_ratios: dict[tuple[Heading, Heading], list[float]] = defaultdict(list)
    first_indices: dict[str | None, int] = {}
    pairs = []
    for second, within in enumerate(groups.within):
        first = first_indices.setdefault(within, second)
        log_ratio = log_magnitudes[second] - log_magnitudes[first]
        pairs.append((headings[first], headings[second]))
        log_ratios[pairs[-1]] += [] if np.isnan(log_ratio) else [log_ratio]
    factors = {}
    for (reference, heading), values in log_ratios.items():
        is_magnitude_different = abs(np.median(values or [0])) > np.log(2)
        factor = resolve_unit_factor(
            heading, reference, same_unit, is_magnitude_different, is_same_table
        )
        if advice and factor not in (None, 1):
            raise Refusal(f"{reference} and {heading} are in different units. {advice}.")
        factors[reference, heading] = factor or 1.0
    return np.array([factors[pair] for pair in pairs])
