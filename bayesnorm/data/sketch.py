"""A quantile sketch of the values: all the extremes, and a weighted subsample of the rest."""

from dataclasses import replace
from typing import Self

import numpy as np

from bayesnorm.numerics.arrays import (
    ColumnarRecord,
    Floats,
    Ints,
    Segments,
    argsort_codes,
    array_dataclass,
)
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.parallel import map_in_threads

EXTREME_ROW_COUNT = 50
BULK_ROW_COUNT = 2000
_CHUNK_ROW_COUNT = 1 << 15


@array_dataclass
class Sketch(ColumnarRecord):
    """Rows that each represent `weight` values of a group."""

    group: Ints
    value: DoubleFloat  # on the scale of the model
    reading: Floats  # the value in the data's own units
    line: Ints
    weight: Floats
    batch: Ints  # the index among its group's batches; 0 without batches

    def compress(self) -> Self:
        """Sort by group and value, and subsample each group to a bounded number of rows."""
        sizes = np.bincount(self.group)
        # Whole groups are taken a few at a time, since sorting is quicker within the cache.
        starts = np.cumsum(sizes) - sizes
        split_indices = starts[1:][np.diff(starts // _CHUNK_ROW_COUNT) > 0]
        if not len(split_indices):
            return self._compress_groups() if len(self) else self
        chunks = np.split(argsort_codes(self.group, len(sizes)), split_indices)
        return self.concatenate(
            list(map_in_threads(lambda rows: self[rows]._compress_groups(), chunks))
        )

    def _compress_groups(self) -> Self:
        keys = (self.value.low, self.value.high) if self.value.low.any() else (self.value.high,)
        order = np.lexsort(keys) if len(keys) > 1 else np.argsort(self.value.high)
        sizes = np.bincount(group := self.group - self.group.min())
        order = order[argsort_codes(group[order], len(sizes))]
        segments = Segments.from_lengths(sizes[sizes > 0])
        weight = self.weight[order]
        cumulative_weight = np.cumsum(weight)
        rank = np.arange(len(self)) - segments.broadcast(segments.starts)
        # One more than the extremes is kept at the top, to carry the weight of the last bulk rows.
        is_extreme = (rank < EXTREME_ROW_COUNT) | (
            rank >= segments.broadcast(segments.lengths) - EXTREME_ROW_COUNT - 1
        )
        weight_step = segments.broadcast(segments.sum(weight) / BULK_ROW_COUNT)
        is_kept = is_extreme | (
            np.floor(cumulative_weight / weight_step)
            > np.floor((cumulative_weight - weight) / weight_step)
        )
        return replace(
            self[order[is_kept]], weight=np.diff(cumulative_weight[is_kept], prepend=0.0)
        )

    def select_group(self, group: int) -> Self:
        """Return the rows of one group of a compressed sketch."""
        start, stop = np.searchsorted(self.group, [group, group + 1])
        return self[start:stop]
