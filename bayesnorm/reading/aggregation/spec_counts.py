"""The exact count of each group's values beyond its spec limits, taken during the scan."""

from collections import Counter

import numpy as np

from bayesnorm.numerics.arrays import Floats
from bayesnorm.reading.batch import ValueBatch
from bayesnorm.reading.parsing.labels import Key, Keys
from bayesnorm.reading.validation.consistency import GroupConstants


class SpecCounter:
    """Counts each batch against the limits that `constants` has by then."""

    def __init__(self, constants: GroupConstants) -> None:
        self._constants = constants
        self._first_limits: dict[Key, tuple[float, float]] = {}
        self._counts = Counter[Key]()

    def add(self, batch: ValueBatch) -> None:
        """Count the measured values of a batch whose columns are stacked."""
        plan, [numbers] = self._constants.plan, batch.numbers
        # The last label may be that of a batch.
        keys = [key[: plan.is_stacked + len(plan.roles.keys)] for key in batch.keys.to_tuples()]
        for key in set(keys) - self._first_limits.keys():
            self._first_limits[key] = self._compute_limits(key)
        lsl, usl = np.transpose([self._first_limits[key] for key in keys])
        # Most rows are within every group's limits, and need no lookup of their own.
        values = numbers.values
        is_candidate = (values < np.fmax.reduce(lsl)) | (values > np.fmin.reduce(usl))
        candidates, codes = numbers[is_candidate], batch.codes[is_candidate]
        is_outside = (candidates.values < lsl[codes]) | (candidates.values > usl[codes])
        counts = np.bincount(codes[is_outside & (candidates.get_sides() == 0)])
        for code in np.flatnonzero(counts):
            self._counts[keys[code]] += counts[code]

    def get_columns(self, keys: Keys) -> Floats:
        """Return the groups' lsl, usl and count, on the first axis."""
        if not self._constants.plan.options.has_limits:
            return np.full((3, keys.count), np.nan)
        labels = keys.to_tuples()
        limits = np.array(list(map(self._compute_limits, labels)))
        # A group has no count if it was not scanned, or if a limit came after its first batch.
        first_limits = [self._first_limits.get(key, (np.inf, np.inf)) for key in labels]
        is_counted = np.isclose(limits, first_limits, 0, 0, equal_nan=True).all(axis=1)
        counts = np.where(is_counted, [self._counts[key] for key in labels], np.nan)
        return np.vstack([limits.T, counts])

    def _compute_limits(self, key: Key) -> tuple[float, float]:
        plan = self._constants.plan
        index = plan.measurement_columns[int(key[0]) if plan.is_stacked else 0]
        lsl, usl = (
            self._constants.compute_limit(name, index, key[plan.is_stacked :])
            for name in ("lsl", "usl")
        )
        return lsl, usl
