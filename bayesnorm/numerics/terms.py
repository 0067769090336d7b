"""Weighted sums with a different number of terms in each row."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesnorm.numerics.arrays import (
    ColumnarRecord,
    Floats,
    Ints,
    Mask,
    Segments,
    argsort_within_rows,
    array_dataclass,
    make_sort_keys,
)

_CHUNK_ELEMENT_COUNT = 1 << 18  # with smaller chunks, threads mostly wait for the GIL
_BIN_ORDER = 12
_BIN_NODES = np.cos(np.pi * (np.arange(_BIN_ORDER) + 0.5) / _BIN_ORDER)
_MOMENTS_TO_WEIGHTS = np.linalg.inv(np.polynomial.chebyshev.chebvander(_BIN_NODES, _BIN_ORDER - 1))
_MAX_BIN_INDEX = 1e15  # consecutive integers must be distinct floats
# For a row with at most this many values, compression costs more time than it saves.
COMPRESSION_THRESHOLD = 200


@array_dataclass
class Terms:
    """The terms of one sum for each of `row_count` rows, sorted by `row`. A row may have none."""

    row_count: int
    row: Ints
    weight: Floats
    parameters: tuple[Floats, ...]

    @classmethod
    def from_matrices(
        cls, row_count: int, row: Ints, weights: Floats, *parameters: Floats
    ) -> "Terms":
        """Flatten two-dimensional arrays whose first axis matches `row`."""
        flat = tuple(parameter.ravel() for parameter in parameters)
        return cls(row_count, np.repeat(row, weights.shape[1]), weights.ravel(), flat)

    @cached_property
    def segments(self) -> Segments:
        return Segments.from_rows(self.row, self.row_count)

    def select(self, is_selected: Mask) -> "Terms":
        parameters = tuple(parameter[is_selected] for parameter in self.parameters)
        return Terms(self.row_count, self.row[is_selected], self.weight[is_selected], parameters)

    def sum_kernel(self, kernel: Callable[..., Floats], rows: Ints, *points: Floats) -> Floats:
        """Return Σ weight·kernel(*points, *parameters) over the terms of each of `rows`.

        `points` broadcast to the shape (len(rows), k). Leading axes that `kernel` adds are kept.
        """
        return self.sum_segments(kernel, self.segments[rows], *points)

    def sum_segments(
        self, kernel: Callable[..., Floats], segments: Segments, *points: Floats
    ) -> Floats:
        """Return the same sum over each of `segments` of the terms, which may overlap."""
        shape = np.broadcast(*points).shape
        total = np.zeros(shape)
        for chunk, term, is_term in iterate_padded_chunks(segments, shape[1]):
            parameters = (parameter[term][:, None] for parameter in self.parameters)
            values = kernel(*(point[chunk, :, None] for point in points), *parameters)
            sums = (values @ np.where(is_term, self.weight[term], 0)[:, :, None])[..., 0]
            if sums.ndim > total.ndim:
                total = np.zeros(sums.shape[:-2] + shape)
            total[..., chunk, :] = sums
        return total


def iterate_padded_chunks(
    segments: Segments, point_count: int
) -> Iterator[tuple[Ints, Ints, Mask]]:
    """Yield non-empty segments of similar length, their entries, and which are not padding.

    Padding repeats a segment's last entry. Each entry will be evaluated at `point_count` points.
    """
    lengths = segments.lengths
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(order):
        max_length = lengths[order[0]]
        chunk = order[: 1 + _CHUNK_ELEMENT_COUNT // (max_length * point_count)]
        order = order[len(chunk) :]
        rank, length = np.arange(max_length), lengths[chunk, None]
        yield chunk, segments.starts[chunk, None] + np.minimum(rank, length - 1), rank < length


@array_dataclass
class WeightedValues(ColumnarRecord):
    """Distinct values with their weights, sorted by `row` and then by `value`."""

    row: Ints
    value: Floats
    weight: Floats

    @classmethod
    def from_unsorted(cls, row: Ints, value: Floats, weight: Floats) -> "WeightedValues":
        """Sort the values, and add the weights of equal ones."""
        ordered = cls(row, value, weight)[argsort_within_rows(row, value)]
        runs = Segments.from_keys(ordered.row, ordered.value)
        return cls(ordered.row[runs.starts], ordered.value[runs.starts], runs.sum(ordered.weight))

    @cached_property
    def segments(self) -> Segments:
        return Segments.from_rows(self.row)

    def select_rows(self, is_selected: Mask) -> "WeightedValues":
        """Keep the selected rows, and number them from 0."""
        kept = self[is_selected[self.row]]
        return replace(kept, row=(np.cumsum(is_selected) - 1)[kept.row])

    def find_rank(self, rank: Floats) -> Ints:
        """Return the index in each row at which the cumulative weight reaches `rank`."""
        cumulative = np.cumsum(self.weight)
        index = np.searchsorted(cumulative, (cumulative - self.weight)[self.segments.starts] + rank)
        return np.clip(index, self.segments.starts, self.segments.last_indices)

    def sum_weights_below(self, row: Ints, x: Floats) -> Floats:
        """Return the total weight of the values less than `x` in each given `row`."""
        cumulative = np.append(0, np.cumsum(self.weight))
        stop = np.searchsorted(make_sort_keys(self.row, self.value), make_sort_keys(row, x))
        return np.asarray(cumulative[stop] - cumulative[np.searchsorted(self.row, row)])

    def compress(self, radius: Floats, is_eligible: Mask | bool = True) -> "WeightedValues":
        """Return fewer values, sorted by row only, with the same Σ weight·g(value) to 13 digits.

        This holds for every g that is analytic within each row's `radius` of the real line. On a
        bin of width `radius`/3 such a g is nearly a polynomial, so weighted Chebyshev nodes can
        replace the bin's values. Only the values marked `is_eligible` are replaced.
        """
        is_long = np.bincount(self.row, minlength=len(radius)) > COMPRESSION_THRESHOLD
        bin_index = np.floor(3 * self.value / radius[self.row])
        is_eligible = is_eligible & is_long[self.row] & (np.abs(bin_index) < _MAX_BIN_INDEX)
        lengths = Segments.from_keys(self.row, np.where(is_eligible, bin_index, np.nan)).lengths
        is_replaced = np.repeat(lengths > _BIN_ORDER, lengths)
        if not is_replaced.any():
            return self
        bins, binned = Segments.from_lengths(lengths[lengths > _BIN_ORDER]), self[is_replaced]
        low = binned.value[bins.starts]
        half_width = (binned.value[bins.last_indices] - low) / 2
        t = (binned.value - bins.broadcast(low)) / bins.broadcast(half_width) - 1
        moments = []
        current, following = binned.weight, binned.weight * t
        for _ in range(_BIN_ORDER):
            moments.append(bins.sum(current))
            current, following = following, 2 * t * following - current
        nodes = WeightedValues(
            np.repeat(binned.row[bins.starts], _BIN_ORDER),
            np.ravel(low[:, None] + half_width[:, None] * (1 + _BIN_NODES)),
            np.ravel(np.transpose(moments) @ _MOMENTS_TO_WEIGHTS),
        )
        result = self.concatenate([self[~is_replaced], nodes])
        return result[np.argsort(result.row, kind="stable")]
