"""A bare array of finite numbers, which needs no inference, parsing or validation."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesnorm.data.dataset import Dataset, Groups, Provenance
from bayesnorm.data.sketch import Sketch
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Floats, Segments, make_texts
from bayesnorm.reading.options import NamedData, ReadOptions
from bayesnorm.reporter import StatusReporter

_BLOCK_SIZE = 1 << 16  # A block and its two buffers fit the processor's cache.
_LOG_SAMPLE_SIZE = 1 << 17  # Without a gate, the logs serve only a warning.
_MAX_EXACT_INTEGER = 2**53


def read_array(source: Any, options: ReadOptions) -> Dataset | None:
    """Return what `read_dataset` would; None for any data or option that needs more work."""
    if not isinstance(source, NamedData) or options != ReadOptions(
        is_gate=options.is_gate,
        sketch=options.sketch,
        may_be_paired=options.may_be_paired,
        may_batch_files=options.may_batch_files,
    ):
        return None
    values = _copy_numbers(source.data)
    if values is None:
        return None
    statistics = _summarize_blocks(values)
    if not np.isfinite(statistics.moments.m2[0]):
        return None
    groups = replace(
        Groups.from_statistics([source.name], statistics),
        source=make_texts([source.name]),
        log_statistics=_summarize_blocks(
            np.log(values if options.is_gate else values[:_LOG_SAMPLE_SIZE])
        ),
    )
    return Dataset(
        groups,
        sketch_source=partial(_compute_sketch, NamedData(source.name, values)),
        sources=(Provenance(source.name),),
    )


def _copy_numbers(data: Any) -> Floats | None:
    """Copy floats and exactly representable integers, so that the caller may change `data`."""
    if type(data) in (list, tuple) and {float, int} >= set(map(type, data)):
        data = np.array(data)
    if type(data) is not np.ndarray or data.ndim != 1 or not len(data):
        return None
    if data.dtype.kind in "iu" and np.abs(data.astype(float)).max() < _MAX_EXACT_INTEGER:
        return data.astype(float)
    return data.copy() if data.dtype == float else None


def _summarize_blocks(values: Floats) -> SampleStatistics:
    parts = []
    for start in range(0, len(values), _BLOCK_SIZE):
        block = values[start : start + _BLOCK_SIZE]
        segments = Segments.from_lengths(np.array([len(block)]))
        parts.append(SampleStatistics.from_values(block, None, start + 1, segments))
    if len(parts) == 1:
        return parts[0]
    return SampleStatistics.concatenate(parts).merge(Segments.from_lengths(np.array([len(parts)])))


def _compute_sketch(source: NamedData) -> Sketch | None:
    from bayesnorm.reading.pipeline import read_dataset

    return read_dataset([source], ReadOptions(sketch=True), StatusReporter()).sketch
