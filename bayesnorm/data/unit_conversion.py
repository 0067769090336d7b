"""Conversion of what was read to another unit, y → factor·y, without the values."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from bayesnorm.data.dataset import Batches, CandidateBatches, Dataset, Groups
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Floats

# The other shape statistics are line numbers, or relative to `Moments.scale`.
_FIELDS_WITH_UNIT = (
    *("max_difference", "min_difference", "min_step", "first_deviation", "last_deviation"),
    *("min_deviation", "max_deviation", "min", "max"),
)

Summaries = TypeVar("Summaries", Groups, Batches, CandidateBatches)


def convert_dataset(data: Dataset, factors: Floats) -> Dataset:
    """Multiply each group's values by its factor. On the log scale, that shifts them."""

    def convert_summaries(rows: Summaries, factors: Floats) -> Summaries:
        return replace(
            rows,
            statistics=_convert_statistics(rows.statistics, factors, data.log),
            log_statistics=_convert_statistics(rows.log_statistics, factors, is_log=True),
        )

    sketch, observations, batches = data.sketch, data.observations, data.batches
    if sketch is not None:
        value = sketch.value.convert_unit(factors[sketch.group], data.log)
        sketch = replace(sketch, value=value, reading=sketch.reading * factors[sketch.group])
    if observations is not None:
        reading = observations.reading.convert_unit(factors[observations.group], is_log=False)
        observations = replace(observations, reading=reading)
    return replace(
        data,
        groups=convert_summaries(data.groups, factors),
        sketch_source=sketch,
        observations=observations,
        batches=batches and convert_summaries(batches, factors[batches.group]),
        label_runs={
            name: convert_summaries(runs, factors[runs.group])
            for name, runs in data.label_runs.items()
        },
        has_converted_values=True,
    )


def _convert_statistics(
    statistics: SampleStatistics, factors: Floats, is_log: bool
) -> SampleStatistics:
    shape = statistics.shape_statistics
    moments = replace(statistics.moments, mean=statistics.mean.convert_unit(factors, is_log))
    if is_log:
        shape = replace(shape, min=shape.min + np.log(factors), max=shape.max + np.log(factors))
        return SampleStatistics(moments, shape)
    shape = replace(shape, **{name: getattr(shape, name) * factors for name in _FIELDS_WITH_UNIT})
    return SampleStatistics(replace(moments, scale=moments.scale * factors), shape)
