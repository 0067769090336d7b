"""The statistics of each group's first n values, to recognise a file that has grown."""

import numpy as np

from bayesnorm.data.history import Prefixes, SeriesStatistics
from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.reading.aggregation.moments import sort_by_group
from bayesnorm.reading.batch import ValueBatch
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.labels import Keys

_STATE = [(name, float) for name in ("n", "origin", "origin_residual", "last")] + [
    ("sums", float, 3)
]


class PrefixAccumulator:
    """Running sums of d, d² and dᵢdᵢ₋₁, where d is a value minus the first of its group."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._lengths = np.unique(options.prefix_lengths)
        self._group_indices: dict[tuple[str, ...], int] = {}
        self._states = np.zeros(0, _STATE)
        self._prefixes: list[Prefixes] = []

    def add(self, batch: ValueBatch) -> None:
        """Take the next batch, in the order of the file."""
        batch = batch if self._options.stats else batch.stack_columns()
        numbers = batch.numbers[1 if self._options.stats else 0]
        counts: Floats = np.ones(len(batch.lines))
        within_squares = np.zeros(len(batch.lines))
        if self._options.stats:
            counts = batch.numbers[0].values
            within_squares = np.nan_to_num((counts - 1) * batch.numbers[2].values ** 2)
        groups = self._register_groups(batch)
        is_needed = self._states["n"][groups] < self._lengths[-1]
        rows = np.flatnonzero(is_needed & (counts > 0) & ~np.isnan(numbers.values))
        if len(rows):
            rows = rows[sort_by_group(groups[rows], len(self._states))[0]]
            values = DoubleFloat(numbers.values, numbers.get_residuals())[rows]
            values = values.to_model_scale(self._options.log)
            self._add_rows(groups[rows], values, counts[rows], within_squares[rows])

    def get_prefixes(self, keys: Keys) -> Prefixes | None:
        """Return the prefixes, with each group numbered by the index of its key in `keys`."""
        if not self._prefixes:
            return None
        key_indices = {key: index for index, key in enumerate(keys.to_tuples())}
        numbers = np.array([key_indices.get(key, -1) for key in self._group_indices])
        prefixes = Prefixes.concatenate(self._prefixes)
        return Prefixes(numbers[prefixes.group], prefixes.statistics)

    def _register_groups(self, batch: ValueBatch) -> Ints:
        known = self._group_indices
        indices = np.array([known.setdefault(key, len(known)) for key in batch.keys.to_tuples()])
        self._states = np.append(self._states, np.zeros(len(known) - len(self._states), _STATE))
        return indices[batch.codes]

    def _add_rows(
        self, groups: Ints, values: DoubleFloat, counts: Floats, within_squares: Floats
    ) -> None:
        """Add rows that are sorted by group. Each stands for `counts` values with that mean."""
        states = self._states
        _, runs, _ = sort_by_group(groups, len(self._states))
        present = groups[runs.starts]
        first_rows = runs.starts[states["n"][present] == 0]
        states["origin"][groups[first_rows]] = values.high[first_rows]
        states["origin_residual"][groups[first_rows]] = values.low[first_rows]
        origins = DoubleFloat(states["origin"][groups], states["origin_residual"][groups])
        d = (values - origins).high
        previous = np.roll(d, 1)
        previous[runs.starts] = states["last"][present]
        terms = np.column_stack([counts * d, within_squares + counts * d * d, d * previous])
        n = np.cumsum(counts)
        n += runs.broadcast(states["n"][present] - (n - counts)[runs.starts])
        states["n"][present], states["last"][present] = n[runs.last_indices], d[runs.last_indices]
        segments = np.searchsorted(self._lengths, n)
        order, segment_runs, _ = sort_by_group(segments, len(self._lengths) + 1)
        for rows in np.split(np.arange(len(n))[order], segment_runs.starts[1:]):
            np.add.at(states["sums"], groups[rows], terms[rows])
            ends = rows[np.isin(n[rows], self._lengths)]
            self._record_prefixes(groups[ends], n[ends], origins[ends], d[ends])

    def _record_prefixes(self, groups: Ints, n: Floats, origins: DoubleFloat, last: Floats) -> None:
        """Σ(dᵢ − d̄)(dᵢ₋₁ − d̄) = Σdᵢdᵢ₋₁ − (n + 1)d̄² + d̄dₙ, since d₁ = 0."""
        total, squares, products = self._states["sums"][groups].T
        mean = total / n
        sd = np.sqrt(np.maximum(squares - total * mean, 0) / (n - 1))
        lag_one_sum = products - (n + 1) * mean**2 + mean * last
        if self._options.stats:
            lag_one_sum[:] = np.nan
        statistics = SeriesStatistics(n, (origins + mean).high, sd, lag_one_sum)
        self._prefixes.append(Prefixes(groups, statistics))
