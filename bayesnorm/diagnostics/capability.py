"""The assumptions of a capability study: the predicted scrap rate, and a stable process."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from bayesnorm.data.dataset import Dataset
from bayesnorm.diagnostics.alternatives import compute_anova_p_values
from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.posterior.protocol import Distribution

_SIGNIFICANCE_LEVEL = 0.005
_UPPER_LIMIT_LEVEL = 0.95
# In a large sample any departure is significant, so it must also be this large.
_MIN_COUNT_RATIO = 2
_MIN_TAU_RATIO = 1 / 3


def find_excess_counts(counts: Floats, n: Floats, quantities: Mapping[str, Distribution]) -> Ints:
    """Return the rows with more values out of spec than the upper limit p of out_of_spec explains.

    A count k must exceed 2np, and have a binomial tail I_p(k, n − k + 1) below the significance
    level. Both hold for p below a threshold, so one probability replaces the search for p.
    """
    if not len(rows := np.flatnonzero(counts > 0)):
        return rows
    k, n = counts[rows], n[rows]
    threshold = np.minimum(
        k / (_MIN_COUNT_RATIO * n), special.betaincinv(k, n - k + 1, _SIGNIFICANCE_LEVEL)
    )
    out_of_spec = quantities["out_of_spec"][rows]
    if "tau" in quantities:  # With batches, a probability needs a deeper table than the report's.
        return np.extract(out_of_spec.compute_quantile(_UPPER_LIMIT_LEVEL) < threshold, rows)
    probability, _ = out_of_spec.compute_tails(threshold)
    return rows[probability > _UPPER_LIMIT_LEVEL]


def find_unstable_groups(data: Dataset, quantities: Mapping[str, Distribution]) -> Ints:
    """Return the rows whose batch means differ significantly, and by much of σ."""
    assert data.batches is not None
    is_significant = compute_anova_p_values(data.batches) < _SIGNIFICANCE_LEVEL
    if not len(rows := np.unique(data.batches.group)[is_significant]):
        return rows
    tau, sigma = (quantities[name][rows].compute_quantile(0.5) for name in ("tau", "sigma"))
    return rows[tau > _MIN_TAU_RATIO * sigma]
