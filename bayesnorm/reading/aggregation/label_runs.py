"""The statistics of columns whose labels come in runs, and so may name batches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from bayesnorm.data.dataset import Batches
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Ints, Segments, make_texts
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.reading import arrow
from bayesnorm.reading.aggregation.moments import Aggregate, concatenate_groups
from bayesnorm.reading.batch import ParsedBatch, ValueBatch
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.parsing.labels import Keys, encode_trimmed_cells, format_cells

_MIN_LABEL_COUNT = 3


def attach_labels(batch: ParsedBatch, plan: ReadPlan) -> ValueBatch | None:
    """Return the batch's values with the columns `roles.runs` as ids; None without any."""
    if not plan.roles.runs:
        return None
    ids = {index: format_cells(batch.records.cells[index]) for index in plan.roles.runs}
    if not isinstance(batch.kept, slice):
        ids = {index: arrow.take_rows(labels, batch.kept) for index, labels in ids.items()}
    return replace(batch.values, ids=ids).stack_columns()


def summarize_label_runs(
    batches: Sequence[ValueBatch], keys: Keys, plan: ReadPlan
) -> dict[str, Batches]:
    """Summarize the values by label, for each column of `ids` in which the labels form runs.

    Parameters
    ----------
    batches
        The table's leading rows.
    keys
        The table's groups, which number the groups of the result.
    """
    if not batches:
        return {}
    key_codes = Keys.concatenate([keys, *(batch.keys for batch in batches)]).find_distinct()[1]
    offsets = np.cumsum([keys.count, *(batch.keys.count for batch in batches)])
    groups = np.concatenate(
        [key_codes[offset:][batch.codes] for offset, batch in zip(offsets, batches, strict=False)]
    ).astype(int)
    numbers = [batch.numbers[0] for batch in batches]
    values = DoubleFloat.concatenate(
        [DoubleFloat(part.values, part.get_residuals()) for part in numbers]
    ).to_model_scale(plan.options.log)
    is_measured = np.concatenate([part.get_sides() == 0 for part in numbers])
    rows = np.flatnonzero(is_measured & np.isfinite(values.high))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return _summarize_columns(batches, plan, rows, groups[rows], values[rows])


def summarize_difference_runs(
    batches: Sequence[ValueBatch], plan: ReadPlan, lines: Ints, differences: DoubleFloat
) -> dict[str, Batches]:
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
    aggregates: Sequence[Aggregate], parts: Sequence[Mapping[str, Batches]]
) -> dict[str, Batches]:
    """Concatenate the summaries of each column. `parts` has an entry for each aggregate."""
    columns = {
        name: concatenate_groups(aggregates, [other.get(name) for other in parts])
        for name in dict.fromkeys(chain(*parts))
    }
    return {name: runs for name, runs in columns.items() if runs is not None}


def _summarize_columns(
    batches: Sequence[ValueBatch], plan: ReadPlan, rows: Ints, groups: Ints, values: DoubleFloat
) -> dict[str, Batches]:
    """`rows` index the concatenation of `batches`, and have the given `groups` and `values`."""
    summaries = {}
    for index in batches[0].ids if len(rows) else ():
        labels, codes = encode_trimmed_cells(
            pa.concat_arrays([batch.ids[index] for batch in batches])
        )
        if summary := _summarize_column(groups, labels, codes[rows], values):
            summaries[plan.columns[index].title] = summary
    return summaries


def _summarize_column(
    groups: Ints, labels: pa.Array, codes: Ints, values: DoubleFloat
) -> Batches | None:
    """Keep the groups that have three or more labels, each of which is one run of rows.

    A label may recur, as a weekday does, if the runs have two or more rows on average.
    """
    is_labeled = arrow.get_lengths(labels)[codes] > 0
    groups, codes, values = groups[is_labeled], codes[is_labeled], values[is_labeled]
    batch_keys = groups * len(labels) + codes
    sizes = np.bincount(groups)
    run_counts = np.bincount(groups, np.diff(batch_keys, prepend=-1) != 0)
    if (run_counts == sizes).all():
        return None
    label_counts = np.bincount(np.unique(batch_keys) // len(labels))
    has_runs = (run_counts == label_counts) | (2 * run_counts <= sizes)
    has_runs &= (label_counts >= _MIN_LABEL_COUNT) & (run_counts < sizes)
    rows = np.flatnonzero(has_runs[groups])
    if not len(rows):
        return None
    rows = rows[np.argsort(batch_keys[rows], kind="stable")]
    segments = Segments.from_lengths(np.unique(batch_keys[rows], return_counts=True)[1])
    firsts = rows[segments.starts]
    return Batches.from_statistics(
        groups[firsts],
        make_texts(arrow.to_strings(arrow.take_rows(labels, codes[firsts]))),
        SampleStatistics.from_values(values.high[rows], values.low[rows], rows, segments),
    )
