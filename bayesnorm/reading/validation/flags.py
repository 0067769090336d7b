"""Refusal of censoring flags that no option accounts for."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bayesnorm.errors import LineError, Refusal, format_names, format_option, quote_text
from bayesnorm.numerics.arrays import Floats, Mask
from bayesnorm.reading import arrow
from bayesnorm.reading.batch import ParsedBatch, ValueBatch
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.inference.profiles import MAX_FLAG_LABELS, ColumnProfile
from bayesnorm.reading.inference.qualifiers import FlagColumn, find_target_by_name
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.labels import encode_trimmed_cells
from bayesnorm.units import is_unit

_FLAG_PATTERNS = {
    "left_censored": grammar.LEFT_CENSORED_FLAG,
    "right_censored": grammar.RIGHT_CENSORED_FLAG,
}
_COINCIDENCE_LEVEL = 0.05


def check_known_flags(batch: ParsedBatch, plan: ReadPlan, flag: FlagColumn) -> None:
    """Refuse a value that has a laboratory's qualifier, but is not treated as censored."""
    labels, codes = encode_trimmed_cells(batch.records.cells[flag.index])
    if not flag.is_dedicated and not arrow.match_regex(labels, f"^(?:{grammar.QUALIFIER})$").all():
        return
    numbers = batch.values.numbers[plan.roles.values.index(flag.value_index)]
    for option_name, pattern in _FLAG_PATTERNS.items():
        is_flag = arrow.match_regex(labels, f"^(?:{pattern})$")
        if not is_flag.any():
            continue
        kept_codes = codes[batch.kept]
        rows = np.flatnonzero(is_flag[kept_codes] & (numbers.get_sides() == 0))
        if len(rows):
            label = labels[kept_codes[rows[0]]].as_py()
            subject, title = quote_text(label), plan.columns[flag.index].title
            titles = [
                plan.columns[other.index].title
                for other in plan.roles.flags
                if other.value_index == flag.value_index and other.is_dedicated
            ]
            # The advice must not name another value's flags.
            if len(titles) > 1 and not flag.is_unambiguous:
                subject, title = f"{subject} in one of {format_names(titles)}", "COLUMN"
            problem = _describe_flag(subject, option_name, f"{title} = {label}")
            raise LineError(batch.values.lines[rows[0]], problem)


def check_unknown_flags(batches: Sequence[ValueBatch], plan: ReadPlan) -> None:
    """Refuse an unused column that may mark values as censored, in any spelling.

    `batches` are the table's leading rows, with the columns `roles.runs` as ids. Only the rows that
    are neither missing nor censored count, so a condition accounts for those that it matches.
    """
    roles = plan.roles
    for position, value_index in enumerate(roles.values):
        values = np.concatenate([batch.numbers[position].values for batch in batches])
        sides = np.concatenate([batch.numbers[position].get_sides() for batch in batches])
        is_measured = ~np.isnan(values) & (sides == 0)
        if value_index in roles.unchecked or not is_measured.any():
            continue
        values = values[is_measured]
        has_tie = max(np.count_nonzero(values == end) for end in (values.min(), values.max())) > 1
        # The nearest column comes first, since the flags of two analytes may coincide.
        for index in sorted(roles.runs, key=lambda index: (abs(index - value_index), -index)):
            column = plan.columns[index]
            # Two units are no flag, but single letters may be either.
            has_units = all(map(is_unit, column.texts)) and any(text[1:] for text in column.texts)
            if len(column.texts) > MAX_FLAG_LABELS or index == roles.batch or has_units:
                continue
            is_suspect = has_tie or column.is_censoring_flag
            if is_suspect and find_target_by_name(plan.columns, column) in (None, value_index):
                cells = pa.concat_arrays([batch.ids[index] for batch in batches])
                is_tested = bool(sides.any()) or index in dict(roles.conditions)
                _check_labels(column, arrow.take_rows(cells, is_measured), values, is_tested)


def _check_labels(column: ColumnProfile, cells: pa.Array, values: Floats, is_tested: bool) -> None:
    """Refuse two labels of which one goes with an extreme of `values`, or a heading of censoring.

    With `is_tested`, a single label under such a heading stands for measured values.
    """
    labels, codes = encode_trimmed_cells(cells)
    title = quote_text(column.title)
    for option_name, extreme in ("left_censored", values.min()), ("right_censored", values.max()):
        is_extreme = values == extreme
        code = codes[np.argmax(is_extreme)]
        # An amount of 0 often goes with a numeric code for "none".
        is_exempt = extreme == 0 and column.is_numeric
        if len(labels) == 2 and not is_exempt and _is_flag(codes == code, is_extreme, values):
            label = labels[code].as_py()
            subject = f"every {extreme:.15g} has {quote_text(label)} in {title}, which"
            raise Refusal(_describe_flag(subject, option_name, f"{column.title} = {label}"))
    if column.is_censoring_flag and (len(labels) > 1 or not is_tested):
        subject = f"the column {title} has {format_names(labels.to_pylist())}, and one code"
        raise Refusal(
            _describe_flag(subject, "left_censored", f"{column.title} = CODE")
            + f" If it marks values above a limit, use {format_option('right_censored')}."
        )


def _is_flag(has_label: Mask, is_extreme: Mask, values: Floats) -> bool:
    """Return whether the k rows at an extreme have the label, and are half or more of its m rows.

    Among n coarse values, chance may explain that: (m/n)^k times the share of ties elsewhere.
    """
    k = is_extreme.sum()
    if k < max(2, has_label.sum() / 2) or not has_label[is_extreme].all():
        return False
    others = values[~is_extreme]
    tie_share = 1 - len(np.unique(others)) / len(others)
    return bool(has_label.mean() ** k * tie_share < _COINCIDENCE_LEVEL)


def _describe_flag(subject: str, option_name: str, condition: str) -> str:
    return (
        f"{subject} may mark the value as censored. If it does, add "
        f"{format_option(option_name, condition)}; if not, add "
        f"{format_option(option_name, 'none')}."
    )
