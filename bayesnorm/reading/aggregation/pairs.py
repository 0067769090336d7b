"""Aggregation of paired series, and of their differences from a baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bayesnorm.data.dataset import CandidateBatches, Dataset, PairedData
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import NoDataError, format_source_name
from bayesnorm.numerics.arrays import Floats, Ints, array_dataclass, make_texts
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.reading.aggregation.groups import SourceResult
from bayesnorm.reading.aggregation.label_runs import (
    concatenate_label_runs,
    summarize_difference_runs,
)
from bayesnorm.reading.aggregation.moments import (
    Aggregate,
    AggregateAccumulator,
    aggregate_values,
    concatenate_groups,
)
from bayesnorm.reading.aggregation.series import (
    Rows,
    SeriesSpool,
    Side,
    align_by_id,
    align_by_order,
)
from bayesnorm.reading.batch import ValueBatch
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.labels import Keys
from bayesnorm.reading.parsing.numbers import Numbers

_PLOTTED_PAIR_COUNT = 200
# Differences that are equal as decimals still differ by the rounding of double floats.
_LOG_NOISE = 1e-19
_RELATIVE_NOISE = 1e-27
# `DoubleFloat.log` has a float's rounding error, which cancels only between values that agree to
# 16 bits. For the others, it is at most this fraction of the difference of their logarithms.
_MAX_LOG_ERROR_RATIO = 2**16 * 1e-14
_RELATIVE_LOG_ERROR = 3e-16


@array_dataclass
class _PairedSet:
    """A baseline and the series that are compared with it, over the complete rows."""

    series: Aggregate
    differences: Aggregate
    plotted_pairs: list[Floats]
    unmatched_ids: list[str]
    label_runs: dict[str, CandidateBatches]


def build_paired_data(
    data: Dataset,
    sources: Sequence[SourceResult],
    spools: Sequence[SeriesSpool],
    sets: Sequence[Ints],
) -> PairedData:
    """Pair the spooled rows of `data`. Each of `sets` lists group indices, the baseline's first."""
    labels = iter(data.groups.label)
    sides = [
        Side(
            next(labels),
            format_source_name(source.name),
            spool.series[key],
            _name_id_columns(source.plan),
        )
        for source, spool in zip(sources, spools, strict=True)
        for key in source.aggregate.keys.to_tuples()
    ]
    side_sources = [source for source in sources for _ in range(source.aggregate.keys.count)]
    results = [
        _aggregate_set([sides[index] for index in indices], side_sources[indices[0]])
        for indices in sets
    ]
    if not any((result.series.statistics.n + result.series.zeros).any() for result in results):
        raise NoDataError(
            "no pair has all its values." if sets else "no label has two series to pair."
        )
    return PairedData(
        series=_build_series(data, np.concatenate(sets), [result.series for result in results]),
        differences=_build_differences(data, sets, results),
        plotted_pairs=[pairs for result in results for pairs in result.plotted_pairs],
        unmatched=[result.unmatched_ids for result in results],
    )


def _name_id_columns(plan: ReadPlan) -> dict[str, int]:
    """The row numbers that R and pandas write are not ids, unless `pair_by` names them."""
    columns = (plan.columns[index] for index in plan.id_columns)
    return {
        column.title: column.index
        for column in columns
        if column.index == plan.roles.pair_by or not (column.is_row_index and column.is_row_counter)
    }


def _aggregate_set(sides: Sequence[Side], baseline: SourceResult) -> _PairedSet:
    options = baseline.plan.options
    unmatched_ids: list[str] = []
    label_runs: dict[str, CandidateBatches] = {}
    if options.pair_by is None:
        blocks: Iterable[Rows] = align_by_order(sides)
    else:
        matched, unmatched_ids = align_by_id(sides, allows_no_match=bool(options.within))
        blocks = [matched]
    series, differences = AggregateAccumulator(), AggregateAccumulator()
    plotted = np.empty((len(sides), 0))
    for block_index, rows in enumerate(blocks):
        is_complete = ~np.isnan(rows["value"]).any(axis=0)
        readings = DoubleFloat(np.where(is_complete, rows["value"], np.nan), rows["residual"])
        series.add(_aggregate_block(readings, rows["line"], options))
        values = readings.to_model_scale(options.log)
        changes = values[1:] - values[:1]
        differences.add(_aggregate_block(changes, rows["line"][1:], replace(options, log=False)))
        if block_index == 0:
            label_runs = summarize_difference_runs(
                baseline.labeled_values, baseline.plan, rows["line"][0], changes
            )
        free_count = _PLOTTED_PAIR_COUNT - plotted.shape[1]
        plotted = np.hstack([plotted, readings.high[:, is_complete][:, :free_count]])
    merged = differences.merge_all()
    statistics = merged.statistics
    noise = _RELATIVE_NOISE * np.abs(plotted).max(initial=0)
    if options.log:
        log_error = _RELATIVE_LOG_ERROR * np.abs(np.log(plotted[plotted > 0])).max(initial=1)
        noise = _LOG_NOISE + np.fmin(log_error, _MAX_LOG_ERROR_RATIO * np.abs(statistics.mean.high))
    moments = replace(
        statistics.moments, m2=np.where(statistics.sd < noise, 0.0, statistics.moments.m2)
    )
    return _PairedSet(
        series=series.merge_all(),
        differences=replace(merged, statistics=replace(statistics, moments=moments)),
        plotted_pairs=[plotted[[0, index]] for index in range(1, len(sides))],
        unmatched_ids=unmatched_ids,
        label_runs=label_runs,
    )


def _aggregate_block(values: DoubleFloat, lines: Ints, options: ReadOptions) -> Aggregate:
    """Aggregate a two-dimensional block, with a group for each of its rows."""
    series_count, length = lines.shape
    batch = ValueBatch(
        numbers=[Numbers(values.high.ravel(), values.low.ravel())],
        keys=Keys.from_range(series_count),
        codes=np.repeat(np.arange(series_count), length),
        lines=lines.ravel(),
        ids={},
    )
    return aggregate_values(batch, options)


def _build_series(data: Dataset, members: Ints, parts: Sequence[Aggregate]) -> Dataset:
    """`parts` hold the paired values of the groups `members`. The other groups stay empty."""
    positions = np.full(len(data.groups), len(members))
    positions[members] = np.arange(len(members))
    padded = [*parts, Aggregate.from_keys(Keys.from_range(1))]
    groups = replace(
        data.groups,
        missing=np.concatenate([part.missing for part in padded])[positions],
        zeros=np.concatenate([part.zeros for part in padded])[positions],
        statistics=SampleStatistics.concatenate([part.statistics for part in padded])[positions],
        log_statistics=SampleStatistics.concatenate(
            [
                part.log_statistics or SampleStatistics.create_empty(part.keys.count)
                for part in padded
            ]
        )[positions],
    )
    sketch = concatenate_groups(parts, [part.sketch for part in parts])
    observations = concatenate_groups(parts, [part.observations for part in parts])
    if sketch is not None:
        sketch = replace(sketch, group=members[sketch.group]).compress()
    if observations is not None:
        observations = replace(observations, group=members[observations.group]).sort_by_group()
    return replace(data, groups=groups, sketch_source=sketch, observations=observations)


def _build_differences(
    data: Dataset, sets: Sequence[Ints], results: Sequence[_PairedSet]
) -> Dataset:
    parts = [result.differences for result in results]
    others = np.concatenate([indices[1:] for indices in sets])
    baselines = np.concatenate([indices[:1].repeat(len(indices) - 1) for indices in sets])
    units = data.groups.get_contrast_units(baselines, others)
    template = "log({} / {})" if data.log else "{} - {}"
    labels = data.groups.label
    groups = replace(
        data.groups[others],
        unit=np.full_like(units, None) if data.log else units,  # A log ratio is dimensionless.
        label=make_texts(list(map(template.format, labels[others], labels[baselines]))),
        statistics=SampleStatistics.concatenate([part.statistics for part in parts]),
        log_statistics=SampleStatistics.create_empty(len(others)),
    )
    return Dataset(
        groups,
        grouped=True,
        sketch_source=concatenate_groups(parts, [part.sketch for part in parts]),
        sources=data.sources,
        has_converted_values=data.has_converted_values and not data.log,
        observations=concatenate_groups(parts, [part.observations for part in parts]),
        label_runs=concatenate_label_runs(parts, [result.label_runs for result in results]),
    )
