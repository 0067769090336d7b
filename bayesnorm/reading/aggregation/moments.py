"""Reduction of each batch to statistics for each key, and the merging of those."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bayesnorm.data.dataset import Batches, KnownErrorBatches, Observations
from bayesnorm.data.history import Prefixes
from bayesnorm.data.moments import MAX_SAMPLE_SIZE
from bayesnorm.data.sketch import BULK_ROW_COUNT, Sketch
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import Refusal, format_option
from bayesnorm.numerics.arrays import (
    Floats,
    Ints,
    Mask,
    Segments,
    argsort_codes,
    array_dataclass,
    make_texts,
)
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.reading.batch import ValueBatch
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.labels import Keys
from bayesnorm.reading.table import refuse_rows

MAX_KEPT_VALUES = 10_000_000
# Rounding to floats costs the sd up to log10(|mean|/sd) of its 16 digits. In a long table the
# errors average out, so residuals are needed only above this ratio.
_MAX_OFFSET_RATIO = 1e4
# In units of `Aggregate.merge_cost`: the overhead of one aggregate, and the least backlog to merge.
_AGGREGATE_OVERHEAD = 2000
_MIN_BACKLOG = 50_000

GroupedRows = TypeVar("GroupedRows", Batches, Sketch, Observations, Prefixes)


@array_dataclass
class Aggregate:
    """What is kept of some rows, for each of `keys`.

    Attributes
    ----------
    zeros
        The count of values that are 0 on the log scale.
    log_statistics
        Of the logarithms: in the table's leading rows for warnings, and in all rows for a gate.
    observations
        The censored values, and the measured ones too if the model needs them.
    estimates
        Each value as a batch, if it has a standard error. Without ids, the labels are None.
    """

    keys: Keys
    missing: Ints
    zeros: Ints
    statistics: SampleStatistics
    log_statistics: SampleStatistics | None = None
    sketch: Sketch | None = None
    observations: Observations | None = None
    estimates: Batches | None = None

    @classmethod
    def from_keys(cls, keys: Keys) -> "Aggregate":
        """Return an aggregate of no rows."""
        counts = np.zeros(keys.count, dtype=int)
        return cls(keys, counts, counts, SampleStatistics.create_empty(keys.count))

    @property
    def merge_cost(self) -> int:
        return self.keys.count + sum(
            len(rows) // 4 for rows in (self.sketch, self.observations) if rows
        )

    @property
    def censored(self) -> Ints:
        """The count of censored values for each key."""
        if self.observations is None:
            return np.zeros(self.keys.count, dtype=int)
        limits = self.observations[self.observations.side != 0]
        return np.bincount(limits.group, limits.count, self.keys.count).astype(int)

    def needs_residuals(self, log: bool) -> bool:
        """Return whether rounding the values to floats has cost some group's sd too many digits."""
        offset = 1 if log else np.abs(self.statistics.mean.high)
        is_imprecise = offset > _MAX_OFFSET_RATIO * np.nan_to_num(self.statistics.sd)
        return bool(is_imprecise[self.statistics.n > 0].any())


def sort_by_group(codes: Ints, group_count: int) -> tuple[Ints | slice, Segments, Ints]:
    """Return the stable order by group, the segments of non-empty groups, and all groups' sizes."""
    if group_count > 1:
        sizes = np.bincount(codes, minlength=group_count)
        order = argsort_codes(codes, group_count) if (codes[1:] < codes[:-1]).any() else slice(None)
        return order, Segments.from_lengths(sizes[sizes > 0]), sizes
    sizes = np.full(group_count, len(codes))
    return slice(None), Segments.from_lengths(sizes[sizes > 0]), sizes


def aggregate_values(
    batch: ValueBatch, options: ReadOptions, is_leading: bool = False
) -> Aggregate:
    """Reduce a batch of measurements. `is_leading` adds `Aggregate.log_statistics`."""
    batch = batch.stack_columns()
    [numbers] = batch.numbers
    group_count = batch.keys.count
    is_absent = np.isnan(numbers.values)
    missing = np.bincount(batch.codes[np.flatnonzero(is_absent)], minlength=group_count)
    zeros = np.zeros_like(missing)
    if options.log:
        zeros = np.bincount(batch.codes[numbers.values == 0], minlength=group_count)
        is_absent |= numbers.values == 0
    is_unmeasured = is_absent if numbers.sides is None else is_absent | (numbers.sides != 0)
    rows: Mask | slice = ~is_unmeasured if is_unmeasured.any() else slice(None)
    order, segments, sizes = sort_by_group(batch.codes[rows], group_count)
    readings, lines = numbers.values[rows][order], batch.lines[rows][order]
    values = readings
    residuals = None if numbers.residuals is None else numbers.residuals[rows][order]
    if options.log and residuals is not None:
        logs = DoubleFloat(readings, residuals).log()
        values, residuals = logs.high, logs.low
    elif options.log:
        values = np.log(readings)

    def summarize_groups(values: Floats, residuals: Floats | None) -> SampleStatistics:
        if not len(values):
            return SampleStatistics.create_empty(group_count)
        return SampleStatistics.from_values(values, residuals, lines, segments).scatter(sizes > 0)

    aggregate = Aggregate(batch.keys, missing, zeros, summarize_groups(values, residuals))
    if batch.standard_errors is not None and len(values):
        names = [ids.to_pylist() for ids in batch.ids.values()] or [[None] * len(batch.lines)]
        singles = Segments.from_lengths(np.ones(len(values), dtype=int))
        estimates = KnownErrorBatches(
            batch.codes[rows][order],
            make_texts(names[0])[rows][order],
            SampleStatistics.from_values(values, residuals, lines, singles),
            SampleStatistics.create_empty(len(values)),
            batch.standard_errors[rows][order],
        )
        aggregate = replace(aggregate, estimates=estimates)
    if (is_leading or options.is_gate) and not options.log and (readings > 0).any():
        aggregate = replace(aggregate, log_statistics=summarize_groups(np.log(readings), None))
    if options.sketch:
        groups = np.repeat(np.arange(group_count, dtype=np.int32), sizes)
        exact = DoubleFloat(values, np.zeros(len(values)) if residuals is None else residuals)
        sketch = Sketch(groups, exact, readings, lines, np.ones(len(values)), np.zeros_like(groups))
        # Small groups would lose no row, and merging sorts them anyway.
        aggregate = replace(
            aggregate, sketch=sketch.compress() if sizes.max(initial=0) > BULK_ROW_COUNT else sketch
        )
    if options.keep_values or numbers.sides is not None:
        is_kept = ~is_absent if options.keep_values else is_unmeasured & ~is_absent
        aggregate = replace(aggregate, observations=_collect_observations(batch, is_kept))
    return aggregate


def _collect_observations(batch: ValueBatch, is_kept: Mask) -> Observations:
    """Equal censoring limits share a row, so that their memory does not grow with the file."""
    numbers = batch.numbers[0][is_kept]
    readings = DoubleFloat(numbers.values, numbers.get_residuals())
    sides = numbers.get_sides()
    observations = Observations(
        batch.codes[is_kept].astype(np.int32), readings, sides, np.ones(len(sides))
    )
    if not sides.all():
        return observations
    table = np.column_stack([observations.group, readings.high, readings.low, sides])
    _, first_rows, counts = np.unique(table, axis=0, return_index=True, return_counts=True)
    return replace(observations[first_rows], count=counts.astype(float))


def aggregate_summaries(batch: ValueBatch) -> Aggregate:
    """Reduce a batch whose columns are n, mean and sd."""
    n, mean, sd = (numbers.values for numbers in batch.numbers)
    is_count = (n >= 0) & (n <= MAX_SAMPLE_SIZE) & (n % 1 == 0)
    problems = {
        f"n must be a whole number from 0 to {MAX_SAMPLE_SIZE:.0e}": ~is_count,
        "the mean is missing": (n > 0) & np.isnan(mean),
        "the sd is missing, which only a shard of one row may have": (n > 1) & np.isnan(sd),
        "the sd is negative": sd < 0,
        "one value cannot have an sd above 0": (n == 1) & (sd > 0),
        "a summary cannot be a limit": np.any(
            [numbers.get_sides() for numbers in batch.numbers], axis=0
        ),
    }
    for problem, is_invalid in problems.items():
        refuse_rows(is_invalid, batch.lines, f"{problem}. Correct the row.")
    statistics = SampleStatistics.from_summaries(
        n, DoubleFloat(mean, batch.numbers[1].get_residuals()), sd
    )
    return merge_aggregates(
        [replace(Aggregate.from_keys(batch.keys[batch.codes]), statistics=statistics)]
    )


class AggregateAccumulator:
    """Merges aggregates as they arrive in file order, in linear time and bounded memory."""

    def __init__(self) -> None:
        self._aggregates: list[Aggregate] = []
        self._backlog = 0
        self._observation_count = 0

    def add(self, aggregate: Aggregate) -> None:
        """Add the next aggregate."""
        self._aggregates.append(aggregate)
        self._backlog += aggregate.merge_cost + _AGGREGATE_OVERHEAD
        self._observation_count += len(aggregate.observations or aggregate.estimates or ())
        if self._observation_count > MAX_KEPT_VALUES:
            raise Refusal(
                f"this model keeps each value or limit, and takes at most {MAX_KEPT_VALUES:,}. "
                "Give "
                f"it a part of the rows with {format_option('where')}."
            )
        # Waiting until the backlog exceeds what is already merged keeps the cost linear. The
        # overhead makes tiny aggregates merge too, since they would fragment the heap.
        if self._backlog > max(2 * self._aggregates[0].merge_cost, _MIN_BACKLOG):
            self._aggregates = [self.merge_all()]
            self._backlog = 0

    def merge_all(self) -> Aggregate:
        """Return the aggregate of everything that was added."""
        return merge_aggregates(self._aggregates)


def merge_aggregates(parts: Sequence[Aggregate], key_columns: slice = slice(None)) -> Aggregate:
    """Merge the entries whose keys agree in `key_columns`. `parts` are in file order."""
    keys, codes = Keys.concatenate([part.keys for part in parts]).find_distinct(key_columns)
    part_codes = np.split(
        codes.astype(np.int32), np.cumsum([part.keys.count for part in parts[:-1]], dtype=int)
    )

    def merge_counts(counts: Sequence[Ints]) -> Ints:
        return np.bincount(codes, np.concatenate(counts), keys.count).astype(int)

    sketch = _concatenate_rows([part.sketch for part in parts], part_codes)
    statistics = _merge_statistics([part.statistics for part in parts], part_codes, keys.count)
    assert statistics is not None
    return Aggregate(
        keys=keys,
        missing=merge_counts([part.missing for part in parts]),
        zeros=merge_counts([part.zeros for part in parts]),
        statistics=statistics,
        log_statistics=_merge_statistics(
            [part.log_statistics for part in parts], part_codes, keys.count
        ),
        sketch=None if sketch is None else sketch.compress(),
        observations=_concatenate_rows([part.observations for part in parts], part_codes),
        estimates=_concatenate_rows([part.estimates for part in parts], part_codes),
    )


def _merge_statistics(
    parts: Sequence[SampleStatistics | None], part_codes: Sequence[Ints], group_count: int
) -> SampleStatistics | None:
    present = [
        (part, codes) for part, codes in zip(parts, part_codes, strict=True) if part is not None
    ]
    if not present:
        return None
    statistics = SampleStatistics.concatenate([part for part, _ in present])
    filled = np.flatnonzero(statistics.n > 0)
    order, segments, sizes = sort_by_group(
        np.concatenate([codes for _, codes in present])[filled], group_count
    )
    statistics = statistics[filled[order]]
    if len(statistics) > len(segments.starts):
        statistics = statistics.merge(segments)
    return statistics.scatter(sizes > 0)


def _concatenate_rows(
    parts: Sequence[GroupedRows | None], part_codes: Sequence[Ints]
) -> GroupedRows | None:
    """Concatenate `parts`, with group g of part i renumbered to `part_codes[i][g]`."""
    renumbered = [
        replace(part, group=codes[part.group])
        for part, codes in zip(parts, part_codes, strict=True)
        if part is not None
    ]
    return type(renumbered[0]).concatenate(renumbered) if renumbered else None


def concatenate_groups(
    aggregates: Sequence[Aggregate], parts: Sequence[GroupedRows | None]
) -> GroupedRows | None:
    """Concatenate `parts`, one for each aggregate, and number their groups consecutively."""
    ends = np.cumsum([aggregate.keys.count for aggregate in aggregates])
    return _concatenate_rows(parts, np.split(np.arange(ends[-1]), ends[:-1]))
