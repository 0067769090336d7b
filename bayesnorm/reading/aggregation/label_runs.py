"""The statistics of unused columns whose labels may name batches."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from bayesnorm.data.dataset import CandidateBatches
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import Refusal, format_option, quote_text
from bayesnorm.numerics.arrays import Floats, Ints, Mask, Segments, argsort_codes, make_texts
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.reading import arrow
from bayesnorm.reading.aggregation.moments import Aggregate, concatenate_groups
from bayesnorm.reading.batch import ParsedBatch, ValueBatch
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.inference.qualifiers import has_common_units
from bayesnorm.reading.parsing.labels import Keys, encode_trimmed_cells, format_cells

_MIN_RUN_LABEL_COUNT = 3
_RUNS_LEVEL = 0.05
# Many tables have several columns of categories, and few of those name batches.
_CATEGORIES_LEVEL = 0.005
# The ratio of one label's lowest value to another's highest. Treatments rarely differ as much.
_MIN_UNIT_GAP = 5
_GAP_LEVEL = 0.01
_WORD = re.compile(r"\D{2,}")


def attach_labels(batch: ParsedBatch, plan: ReadPlan) -> ValueBatch | None:
    """Return the batch's values with the columns `roles.runs` as ids; None if no check needs it."""
    if not (plan.roles.runs or plan.checks_correlation):
        return None
    ids = {index: format_cells(batch.records.cells[index]) for index in plan.roles.runs}
    if not isinstance(batch.kept, slice):
        ids = {index: arrow.take_rows(labels, batch.kept) for index, labels in ids.items()}
    return replace(batch.values, ids=ids)


def summarize_label_runs(
    batches: Sequence[ValueBatch], keys: Keys, plan: ReadPlan
) -> dict[str, CandidateBatches]:
    """Summarize the values by label, for each column of `ids` that may name batches.

    Parameters
    ----------
    batches
        The table's leading rows.
    keys
        The table's groups, which number the groups of the result.
    """
    if not batches:
        return {}
    groups, values = concatenate_values(batches, keys, plan)
    is_measured = np.concatenate([batch.numbers[0].get_sides() == 0 for batch in batches])
    rows = np.flatnonzero(is_measured & np.isfinite(values.high))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    summaries = _summarize_columns(batches, plan, rows, groups[rows], values[rows])
    for index in plan.roles.runs:
        if runs := summaries.get(plan.columns[index].title):
            _check_magnitudes(runs, plan, index)
    return summaries


def _check_magnitudes(runs: CandidateBatches, plan: ReadPlan, index: int) -> None:
    """Refuse labels that divide a group's values by magnitude, as units in any language do.

    They must be common units, or words in the column after the values. Among values that are
    uniform from 0, the lowest k are below a gap by chance with probability gap^−k.
    """
    column, shape = plan.columns[index], runs.statistics.shape_statistics
    order = np.lexsort([shape.min, runs.group])
    lower, upper = shape.max[order[:-1]], shape.min[order[1:]]
    if plan.options.log:
        lower, upper = np.exp([lower, upper])
    min_gap = np.maximum(_MIN_UNIT_GAP, _GAP_LEVEL ** (-1 / runs.statistics.n[order[:-1]]))
    has_gap = (np.diff(runs.group) == 0) & (lower > 0) & (upper / min_gap > lower)
    is_suffix = index - 1 in plan.roles.values and any(map(_WORD.fullmatch, column.texts))
    is_exempt = plan.options.same_unit or plan.roles.unchecked or index == plan.roles.batch
    if has_gap.any() and not is_exempt and (is_suffix or has_common_units(column)):
        raise Refusal(
            f"the labels in {quote_text(column.title)} may be units: their values differ in "
            f"magnitude. Convert them, or keep them apart with {format_option('by')}; "
            f"if they share a unit, add {format_option('same_unit', True)}."
        )


def concatenate_values(
    batches: Sequence[ValueBatch], keys: Keys, plan: ReadPlan
) -> tuple[Ints, DoubleFloat]:
    """Return each row's index in `keys`, and its value on the model's scale."""
    # A batch's keys may end in the label of `batch`, which is no part of a group's.
    batch_keys = [
        Keys(batch.keys.columns[: len(keys.columns)], batch.keys.count) for batch in batches
    ]
    key_codes = Keys.concatenate([keys, *batch_keys]).find_distinct()[1]
    offsets = np.cumsum([keys.count, *(batch.keys.count for batch in batches)])
    groups = np.concatenate(
        [key_codes[offset:][batch.codes] for offset, batch in zip(offsets, batches, strict=False)]
    ).astype(int)
    numbers = [batch.numbers[0] for batch in batches]
    values = DoubleFloat.concatenate(
        [DoubleFloat(part.values, part.get_residuals()) for part in numbers]
    ).to_model_scale(plan.options.log)
    return groups, values


def summarize_difference_runs(
    batches: Sequence[ValueBatch], plan: ReadPlan, lines: Ints, differences: DoubleFloat
) -> dict[str, CandidateBatches]:
    """Summarize paired differences by the labels that the baseline has on its `lines`.

    `differences` has a row for each group, and a column for each of `lines`.
    """
    if not batches:
        return {}
    labeled_lines = np.concatenate([batch.lines for batch in batches])
    _, pairs, rows = np.intersect1d(lines, labeled_lines, return_indices=True)
    groups, columns = np.nonzero(np.isfinite(differences.high[:, pairs]))
    cells = groups, pairs[columns]
    values = DoubleFloat(differences.high[cells], differences.low[cells])
    return _summarize_columns(batches, plan, rows[columns], groups, values)


def concatenate_label_runs(
    aggregates: Sequence[Aggregate], parts: Sequence[Mapping[str, CandidateBatches]]
) -> dict[str, CandidateBatches]:
    """Concatenate the summaries of each column. `parts` has an entry for each aggregate."""
    columns = {
        name: concatenate_groups(aggregates, [other.get(name) for other in parts])
        for name in dict.fromkeys(chain(*parts))
    }
    return {name: runs for name, runs in columns.items() if isinstance(runs, CandidateBatches)}


def _summarize_columns(
    batches: Sequence[ValueBatch], plan: ReadPlan, rows: Ints, groups: Ints, values: DoubleFloat
) -> dict[str, CandidateBatches]:
    """`rows` index the concatenation of `batches`, and have the given `groups` and `values`."""
    summaries = {}
    for index in batches[0].ids if len(rows) else ():
        column = plan.columns[index]
        labels, codes = encode_trimmed_cells(
            pa.concat_arrays([batch.ids[index] for batch in batches])
        )
        if summary := _summarize_column(groups, labels, codes[rows], values, column.is_numeric):
            summaries[column.title] = summary
    return summaries


def _summarize_column(
    groups: Ints, labels: pa.Array, codes: Ints, values: DoubleFloat, is_numeric: bool
) -> CandidateBatches | None:
    """Summarize the groups in which the labels may name batches. `groups` is ascending.

    Three or more labels in runs are tested at `_RUNS_LEVEL`. A label may recur, as a weekday does,
    if the runs have two or more rows on average. In sorted values runs are no evidence, since any
    runs differ. Otherwise 2 to n/2 labels are tested at `_CATEGORIES_LEVEL`, if they are not
    numeric or each is one run.
    """
    is_labeled = arrow.get_lengths(labels)[codes] > 0
    groups, codes, values = groups[is_labeled], codes[is_labeled], values[is_labeled]
    batch_keys = groups * len(labels) + codes
    sizes = np.bincount(groups)
    run_counts = np.bincount(groups, np.diff(batch_keys, prepend=-1) != 0)
    if len(labels) < 2 or (is_numeric and (run_counts == sizes).all()):
        return None
    distinct_keys, batch_sizes = np.unique(batch_keys, return_counts=True)
    batch_groups = distinct_keys // len(labels)
    label_counts = np.bincount(batch_groups)
    has_order = ~find_sorted_groups(groups, values.high) & (run_counts < sizes)
    is_contiguous = has_order & (run_counts == label_counts)
    has_runs = is_contiguous | (has_order & (2 * run_counts <= sizes))
    has_categories = (label_counts > 1) & (2 * label_counts <= sizes)
    levels = np.select(
        [
            has_runs & (label_counts >= _MIN_RUN_LABEL_COUNT),
            has_categories & (is_contiguous | (not is_numeric)),
        ],
        [_RUNS_LEVEL, _CATEGORIES_LEVEL],
    )
    rows = np.flatnonzero(levels[groups])
    if not len(rows):
        return None
    rows = rows[argsort_codes(batch_keys[rows], len(sizes) * len(labels))]
    segments = Segments.from_lengths(batch_sizes[levels[batch_groups] > 0])
    firsts = rows[segments.starts]
    batches = CandidateBatches(
        groups[firsts],
        make_texts(arrow.to_strings(arrow.take_rows(labels, codes[firsts]))),
        SampleStatistics.from_values(values.high[rows], values.low[rows], rows, segments),
        SampleStatistics.create_empty(len(firsts)),
        levels[groups[firsts]],
        ~has_runs[groups[firsts]],
    )
    return batches[is_contiguous[batches.group] | ~_is_computed_from_values(batches)]


def find_sorted_groups(groups: Ints, values: Floats) -> Mask:
    """Return whether each group's values are monotonic. `groups` is ascending."""
    steps = np.diff(values, prepend=values[:1]) * (np.diff(groups, prepend=-1) == 0)
    return np.asarray(np.bincount(groups, steps > 0) * np.bincount(groups, steps < 0) == 0)


def _is_computed_from_values(batches: CandidateBatches) -> Mask:
    """Return, for each batch, whether its group's labels are a function of the values.

    They are if each label has one value, as with a deviation from nominal. They also are if they
    cut one distribution into disjoint ranges, as grades do. Separate populations can have disjoint
    ranges too, so the cut must have the higher maximum likelihood: one normal against a normal for
    each label, drawn with probability nⱼ/N. That is N·log(SS_within/SS_total)/2 > Σ nⱼ log(nⱼ/N).
    """
    statistics, shape = batches.statistics, batches.statistics.shape_statistics
    segments = Segments.from_lengths(np.unique(batches.group, return_counts=True)[1])
    order = np.lexsort([shape.min, batches.group])
    overlaps = shape.max[order] >= np.roll(shape.min[order], -1)
    overlaps[segments.last_indices] = False
    has_overlap = np.logical_or.reduceat(overlaps, segments.starts)
    within_share, n = statistics.moments.compute_within_share(segments), segments.sum(statistics.n)
    label_log_likelihood = segments.sum(statistics.n * np.log(statistics.n)) - n * np.log(n)
    is_cut = ~has_overlap & (n * np.log(within_share) / 2 > label_log_likelihood)
    return np.repeat(is_cut | (within_share == 0), segments.lengths)
