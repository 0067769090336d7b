"""Rows whose value is the sum or the mean of other rows, where chance does not explain that.

Arithmetic alone counts only in the last rows. Elsewhere a match counts against a class of rows
that their labels set apart: k matches with p-values pᵢ among m rows have p ≤ C(m, k)·Πpᵢ.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints, Mask
from bayesnorm.reading import arrow
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.validation.coincidence import ValueColumn, count_decimals
from bayesnorm.reading.validation.sample import RowSample
from bayesnorm.reading.validation.summary_labels import (
    MAX_CLOSING_ROWS,
    NAMED_LEVEL,
    UNIQUE_LEVEL,
    LabelledRows,
    RowFinding,
    classify_rows,
    find_summary_labels,
)

# The significance level for the last rows; and if a gap or more decimals set the first one apart.
_CLOSING_LEVEL = 0.0012
_SET_APART_LEVEL = 0.05
# The level for rows whose label sets them apart, and that have more decimals than the rest.
_MORE_DECIMALS_LEVEL = 0.003
_MAX_GROUP_NAMES = 2000


def find_summary_rows(sample: RowSample, plan: ReadPlan) -> dict[int, str]:
    """Map the rows of the sample that are not data to the reasons."""
    classes = classify_rows(sample)
    findings: list[RowFinding] = []
    if plan.options.stats:
        findings += _find_rollups(sample, classes)
    for values, totals in zip(sample.values, sample.totals, strict=True):
        if not plan.options.stats and np.count_nonzero(~np.isnan(values)) > 2:
            column = ValueColumn(values, totals, sample.leading_count)
            findings += _find_closing_rows(sample, column, classes)
            findings += _find_labelled_rows(sample, column, classes)
    findings += find_summary_labels(sample, plan)
    return dict(reversed(findings))


def find_footer(sample: RowSample, first_row: int, reasons: dict[int, str]) -> list[int]:
    """Return the counted rows from `first_row` on, or an empty list if any of them may be data.

    A row without a reason, such as a standard error, is no data if it is far from the rows above:
    further from their median than twice their range.
    """
    values = sample.values[0]
    above = values[:first_row][np.isfinite(values[:first_row])]
    is_far = np.abs(values - np.median(above)) > 2 * np.ptp(above) if len(above) > 2 else False
    is_data = sample.is_counted & np.logical_not(is_far)
    is_data[list(reasons)] = False
    rows = first_row + np.flatnonzero(sample.is_counted[first_row:])
    return [] if is_data[rows].any() else rows.tolist()


def _find_closing_rows(
    sample: RowSample, column: ValueColumn, classes: Sequence[LabelledRows]
) -> Iterator[RowFinding]:
    """Test each block of last rows against the statistics of all the rows above it."""
    filled = np.flatnonzero(~np.isnan(column.values))
    for count in range(1, min(MAX_CLOSING_ROWS, len(filled) - 2) + 1):
        rows, above = filled[-count:], column.values[filled[:-count]]
        sums = column.sums_above[:, rows[:1]]
        level = _get_closing_level(sample, column, classes, rows[0])
        statistics = column.compute_statistics(sums)
        computed_count = len(statistics)
        statistics |= {
            "count": sums[0],
            "minimum": above.min(keepdims=True),
            "maximum": above.max(keepdims=True),
        }
        p_values = np.array(
            [
                column.test_statistic(rows, name, expected, sums, level >= NAMED_LEVEL)
                for name, expected in statistics.items()
            ]
        )
        is_match = ~np.isnan(p_values)
        # A count or an extreme is too weak to make up for a row that matches nothing.
        has_evidence = is_match[:computed_count].any() or is_match.any(axis=0).all()
        # A row that a filter drops is no evidence against a match among ordinary rows below it.
        has_evidence &= sample.is_kept[rows[0]] or is_match.any(axis=0)[sample.is_kept[rows]].all()
        if not (has_evidence and is_match[:, 0].any()):
            continue
        # Each further row and each statistic but the sum and the mean is another way to match by
        # chance. A row that matches nothing, or repeats a value, counts against the block.
        trials = 1 if count == 1 and is_match[:2].any() else len(statistics)
        is_new = np.isin(np.arange(count), np.unique(column.values[rows], return_index=True)[1])
        factors = np.where(
            is_new & is_match.any(axis=0), np.minimum(np.fmin.reduce(p_values) * trials, 1), 4
        )
        is_block = (
            count > 1
            and sample.follows_gap[rows[0]]
            and sample.follows_gap.sum() == 1
            and is_new.all()
        )
        if factors.prod() * count**2 < level or (
            is_block and np.fmin.reduce(p_values).prod() < _SET_APART_LEVEL
        ):
            for position in np.flatnonzero(is_match.any(axis=0) & sample.is_kept[rows]):
                name = list(statistics)[np.argmax(is_match[:, position])]
                yield int(rows[position]), f"this is the {name} of other rows"


def _get_closing_level(
    sample: RowSample, column: ValueColumn, classes: Sequence[LabelledRows], row: int
) -> float:
    """Return the level for the strongest mark that `row` has and no row above it has."""
    marks = [*classes, LabelledRows(sample.follows_gap, _SET_APART_LEVEL / 4)]
    # Data, too, are sometimes given to a half.
    if count_decimals(2 * column.values[[row]])[0] > column.decimals:
        marks.append(LabelledRows(column.has_more_decimals, _SET_APART_LEVEL / 4))
    levels = [
        4 * level for is_member, level in marks if np.argmax(is_member) == row and is_member[row]
    ]
    return min(max([_CLOSING_LEVEL, *levels]), 2 * NAMED_LEVEL)


def _find_labelled_rows(
    sample: RowSample, column: ValueColumn, classes: Sequence[LabelledRows]
) -> Iterator[RowFinding]:
    is_finer = column.has_more_decimals & np.any([member.is_member for member in classes], axis=0)
    for is_member, level in [*classes, LabelledRows(is_finer, _MORE_DECIMALS_LEVEL)]:
        rows = np.flatnonzero(is_member & sample.is_kept & ~np.isnan(column.values))
        if not len(rows):
            continue
        is_named = level >= NAMED_LEVEL
        best = {name: np.full(len(rows), np.nan) for name in ("sum", "mean")}
        for sums in _sum_candidate_rows(sample, column.terms, column.sums_above, is_member, rows):
            statistics = column.compute_statistics(sums)
            # A total may precede its terms. Without a name, a mean that does is an ordinary value.
            statistics["mean"][(sums[0] > column.sums_above[0, rows]) & (not is_named)] = np.nan
            # Two terms understate the spread too often to be evidence among ordinary labels.
            if is_member.all():
                statistics["sum"][sums[0] <= 2] = np.nan
            for name, p_values in best.items():
                np.fmin(
                    p_values,
                    column.test_statistic(rows, name, statistics[name], sums, is_named),
                    out=p_values,
                )
        # Ordinary values too often equal some mean, so rows whose labels are merely unique count
        # only if there are several, and each is a mean.
        if level <= UNIQUE_LEVEL and (len(rows) < 2 or np.isnan(best["mean"]).any()):
            del best["mean"]
        for name, p_values in best.items():
            if _is_significant(column.values[rows], p_values, level):
                yield from (
                    (row, f"this is the {name} of other rows")
                    for row in _select_matches(rows, p_values)
                )


def _find_rollups(sample: RowSample, classes: Sequence[LabelledRows]) -> Iterator[RowFinding]:
    """Find rows of n, mean and sd whose n is the sum of other rows' n, and whose mean is theirs."""
    counts, means = (
        ValueColumn(sample.values[index], sample.totals[index], sample.leading_count)
        for index in (0, 1)
    )
    n, mean, sd = np.nan_to_num(sample.values)
    terms = np.array([n, n * (mean - means.origin), n > 0])
    above = np.cumsum(terms, axis=1) - terms
    if counts.omitted[0]:  # Of the omitted rows, only the total n is known.
        above[:, sample.leading_count :] += [
            [sample.totals[0, 1] - n.sum()],
            [np.nan],
            [counts.omitted[0]],
        ]
    for is_member, level in [
        *classes,
        LabelledRows(np.ones(len(n), dtype=bool), _SET_APART_LEVEL / 10),
    ]:
        rows = np.flatnonzero(is_member & sample.is_kept & (n > 0))
        tolerance = 10.0**-means.decimals + 1e-9 * np.abs(mean[rows])
        # Means of coarse readings take few values, however many digits they are given with.
        p_mean = np.clip(np.nan_to_num(tolerance * np.sqrt(n[rows]) / sd[rows], nan=1), 0.002, 1)
        best = np.full(len(rows), np.nan)
        for total_n, total, row_count in _sum_candidate_rows(sample, terms, above, is_member, rows):
            is_match = (total_n == n[rows]) & ~(
                np.abs(total - terms[1, rows]) > tolerance * total_n
            )
            is_match &= (row_count > 1) | (not is_member.all())
            typical_n = total_n / row_count
            p_count = counts.estimate_p_values(rows, 1, typical_n, np.sqrt(typical_n))
            best = np.fmin(
                best, np.where(is_match, p_mean * np.where(row_count > 1, p_count, 1), np.nan)
            )
        if _is_significant(mean[rows], best, level):
            yield from (
                (row, "this is the rollup of other rows") for row in _select_matches(rows, best)
            )


def _sum_candidate_rows(
    sample: RowSample, terms: Floats, above: Floats, is_member: Mask, rows: Ints
) -> Iterator[Floats]:
    """Yield, for each of `rows`, the sums of `terms` over a set of rows that it may summarize."""
    yield above[:, rows]
    if sample.follows_gap.any():
        block_starts = np.maximum.accumulate(
            np.where(sample.follows_gap, np.arange(len(is_member)), 0)
        )
        yield above[:, rows] - above[:, block_starts[rows]]
    if is_member.all():
        own_terms, data_terms = terms[:, rows], terms
    else:
        own_terms, data_terms = np.zeros((3, len(rows))), np.where(is_member, 0, terms)
        # The rows since the previous member of the class.
        starts = np.maximum.accumulate(np.where(is_member, np.arange(len(is_member)) + 1, 0))
        yield above[:, rows] - above[:, np.r_[0, starts][rows]]
    if len(sample.lines) == sample.leading_count:
        yield data_terms.sum(axis=1, keepdims=True) - own_terms
    # The rows that share a label with it, or whose label is a word of its label: a, a, "mean a".
    for labels, codes in sample.labels.values():
        if 1 < len(labels) <= min(len(codes) - 2, _MAX_GROUP_NAMES):
            names = {name: code for code, name in enumerate(arrow.to_strings(labels))}
            named = [
                next((names[word] for word in name.split() if word in names), code)
                for name, code in names.items()
            ]
            group_sums = np.array([np.bincount(codes, term) for term in data_terms])
            groups = (
                codes[rows]
                if is_member.all() or len(named) < len(labels)
                else np.take(named, codes[rows])
            )
            yield group_sums[:, groups] - own_terms


def _is_significant(values: Floats, p_values: Floats, level: float) -> bool:
    """Test a class of rows, given NaN for those that do not match. Equal values count once."""
    is_match = ~np.isnan(p_values)
    distinct = np.sort(p_values[is_match][np.unique(values[is_match], return_index=True)[1]])
    # Where few rows match, the errors of their approximate p-values must not multiply.
    distinct = distinct if 3 * is_match.sum() >= len(values) else distinct[:1]
    k = np.arange(len(distinct))
    return bool((np.cumsum(np.log(distinct * (len(values) - k) / (k + 1))) < np.log(level)).any())


def _select_matches(rows: Ints, p_values: Floats) -> list[int]:
    """Return all matches if they are common among `rows`, and otherwise the best one."""
    matches = rows[~np.isnan(p_values)]
    return list(
        map(int, matches if 3 * len(matches) >= len(rows) else rows[[np.nanargmin(p_values)]])
    )
