"""The probability that a measured value equals a statistic of other values by chance."""

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints, Mask

_FLOAT_PRECISION = 2e-14  # relative, of a statistic that a spreadsheet computed
_DECIMALS_SAMPLE_SIZE = 500


def count_decimals(values: Floats) -> Ints:
    """Return how many decimals each value needs, up to 14 significant digits; 1200 needs -2."""
    decimals = np.zeros(len(values), dtype=int)
    rows = np.flatnonzero(np.isfinite(values) & (values != 0))
    decimals[rows] = -np.floor(np.log10(np.abs(values[rows]))).clip(min=-290)
    while len(rows):
        rows = rows[_needs_more_decimals(values[rows], decimals[rows])]
        decimals[rows] += 1
    return decimals


def _needs_more_decimals(values: Floats, decimals: Ints | int) -> Mask:
    scaled = np.abs(values) * 10.0**decimals
    return np.asarray((np.abs(scaled - np.rint(scaled)) > 1e-15 * scaled) & (scaled < 1e13))


class ValueColumn:
    """A value column of a `RowSample`, with NaN where there is no number.

    Attributes
    ----------
    terms
        1, d and d² for each row, where d is its value minus `origin`.
    omitted, sums_above
        The sums of those over the rows that the sample omits, and over all rows above each row.
    decimals
        The number of decimals that most values have.
    """

    def __init__(self, values: Floats, totals: Floats, leading_count: int) -> None:
        is_filled = ~np.isnan(values)
        filled = values[is_filled]
        self.values = values
        self.origin = float(filled[:1].sum())
        d = np.where(is_filled, values - self.origin, 0)
        self.terms = np.array([is_filled, d, d * d])
        self.omitted = np.zeros(3)
        if omitted_count := totals[0] - len(filled):
            # Their Σd² only sets a scale, so it is extrapolated from the sample.
            omitted_sum = totals[1] - totals[0] * self.origin - d.sum()
            self.omitted = np.array([omitted_count, omitted_sum, omitted_count * np.mean(d * d)])
        self.sums_above = np.cumsum(self.terms, axis=1) - self.terms
        self.sums_above[:, leading_count:] += self.omitted[:, None]
        decimals = np.sort(count_decimals(filled[filled != 0][:_DECIMALS_SAMPLE_SIZE]))
        # Integers end in 0 by chance, so they count as rounded to tens only if all of them do.
        self.decimals = (
            int(max(decimals[(len(decimals) - 1) // 2], min(decimals[-1], 0)))
            if len(decimals)
            else 0
        )
        self.has_more_decimals = _needs_more_decimals(values, self.decimals)
        self._sorted = np.sort(filled)

    def compute_statistics(self, sums: Floats) -> dict[str, Floats]:
        """Return the sum, mean and sd for sums of `terms`; NaN for fewer than two values."""
        n = np.where(sums[0] > 1, sums[0], np.nan)
        variance = np.maximum(sums[2] - sums[1] ** 2 / n, 0) / (n - 1)
        return {
            "sum": sums[1] + n * self.origin,
            "mean": self.origin + sums[1] / n,
            "sd": np.sqrt(variance),
        }

    def test_statistic(
        self, rows: Ints, name: str, expected: Floats, sums: Floats, is_named: bool
    ) -> Floats:
        """Return the p-value of each row that equals `expected` up to rounding, and NaN for others.

        Parameters
        ----------
        name, sums
            The statistic, and the sums of `terms` over the rows from which it was computed.
        is_named
            Whether the rows are labelled as summaries, and so may have fewer decimals than data.
        """
        sums = np.broadcast_to(sums, (3, len(rows)))
        errors = np.abs(self.values[rows] - expected)
        precision = _FLOAT_PRECISION * np.abs(self.values[rows])
        # The terms of a sum may have been rounded for display.
        slack = (
            np.sqrt(sums[0]) * 10.0**-self.decimals / 2
            if name == "sum" and self.decimals > 0
            else 0 * errors
        )
        candidates = np.flatnonzero(
            is_named | (errors <= 0.5001 * 10.0**-self.decimals + slack + precision)
        )
        p_values = np.full(len(rows), np.nan)
        if not len(candidates):
            return p_values
        rows, errors = rows[candidates], errors[candidates]
        values = self.values[rows]
        decimals = np.maximum(
            np.where(values, count_decimals(values), self.decimals), min(self.decimals, 0)
        )
        steps = np.maximum(10.0 ** -np.maximum(decimals, self.decimals), precision[candidates])
        missed_steps = np.rint(errors / steps - 1e-4)
        tolerance = np.maximum(slack[candidates], 0.5001 * 10.0**-decimals if is_named else 0)
        statistics = self.compute_statistics(sums[:, candidates])
        is_match = (missed_steps * steps <= tolerance) & (
            (values if name == "sum" else statistics["sd"]) != 0
        )
        estimates = self.estimate_p_values(
            rows, steps * (2 * missed_steps + 1), statistics["mean"], statistics["sd"]
        )
        # A mean of n values needs no more decimals than they have only once in about n times.
        is_exact_mean = (name == "mean") & (errors < 1e-6 * steps) & ~self.has_more_decimals[rows]
        estimates /= np.where(is_exact_mean, np.minimum(sums[0, candidates], 4), 1)
        p_values[candidates] = np.where(is_match, estimates, np.nan)
        return p_values

    def estimate_p_values(
        self, rows: Ints, width: Floats | float, mean: Floats, sd: Floats
    ) -> Floats:
        """Return the probability of an interval of `width` around each row's value.

        It is the largest of three estimates, so that neither a short nor a skewed column is
        evidence: from t(3) with `mean` and the scale 1.2·`sd`, from the distance to the nearest
        values, and from the share of equal values.
        """
        values, ordered = self.values[rows], self._sorted
        scale = np.maximum(np.nan_to_num(sd) * 1.2, width / 2)
        t_density = 0.368 / scale * (1 + ((values - mean) / scale) ** 2 / 3) ** -2
        left, right = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
        other_count = max(len(ordered) - 1, 1)
        k = max(int(np.sqrt(len(ordered)) / 2), 2)
        # The density between the k-th nearest values on each side; 0 at the ends of the range.
        is_inside = (left >= k) & (right + k <= len(ordered))
        span = ordered.take(right + k - 1, mode="clip") - ordered.take(left - k, mode="clip")
        local_density = np.where(is_inside, (2 * k - 2) / (other_count * span), 0)
        tie_share = (right - left - 1) / other_count
        return np.asarray(
            np.clip(np.maximum(width * np.maximum(t_density, local_density), tie_share), 1e-15, 1)
        )
