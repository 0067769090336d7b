"""Posterior predictive checks (BDA3 section 6.3)."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from bayesnorm.data.sketch import Sketch
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.diagnostics.outliers import Outlier, find_outliers
from bayesnorm.diagnostics.replicates import (
    MAX_SIMULATED_SIZE,
    MIN_TAIL_PROBABILITY,
    REPLICATE_COUNT,
    SCORE_FUNCTIONS,
    compute_maximum_tails,
    simulate_statistics,
)
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, map_chunks
from bayesnorm.posterior.normal import NormalInvChi2

STATISTIC_TITLES = {
    "min": "minimum",
    "max": "maximum",
    "skewness": "skewness",
    "kurtosis": "excess kurtosis",
    "autocorrelation": "autocorrelation",
}
UNUSUAL_TAIL_PROBABILITY = 0.005  # Reports and figures mark a smaller one.

# With fewer values than these, the statistic is the same for every sample.
_MIN_SIZES = {"skewness": 3, "kurtosis": 4, "autocorrelation": 3}
# A tail with fewer than four replicates has no significant digit.
_SIMULATION_RESOLUTION = 4 / REPLICATE_COUNT


@dataclass(frozen=True)
class StatisticCheck(ColumnarRecord):
    """One statistic's check in each group.

    Attributes
    ----------
    p_lower, p_upper
        The probabilities that a replicate's statistic is at most, and at least, `observed`.
    resolution
        The smallest probability that is computed accurately.
    """

    observed: Floats
    p_lower: Floats
    p_upper: Floats
    resolution: Floats

    @property
    def reported(self) -> dict[str, Floats]:
        """The columns that JSON, CSV and the API give."""
        return {"observed": self.observed, "p_lower": self.p_lower, "p_upper": self.p_upper}


@dataclass(frozen=True)
class PredictiveChecks:
    """The check of each statistic, by name, and the outliers of each group."""

    statistics: dict[str, StatisticCheck]
    outliers: list[list[Outlier]]


def check_model(
    posterior: NormalInvChi2,
    statistics: SampleStatistics,
    sketch: Sketch,
    group_indices: Ints,
    seed: int,
) -> PredictiveChecks:
    """Compare each group with its replicates. `group_indices` refer to `sketch`."""
    checks = _check_extremes(posterior, statistics) | _check_shape(statistics, seed)
    return PredictiveChecks(checks, find_outliers(statistics, sketch, group_indices))


def _check_extremes(
    posterior: NormalInvChi2, statistics: SampleStatistics
) -> dict[str, StatisticCheck]:
    shape = statistics.shape_statistics
    shift = (statistics.mean - posterior.location).high
    # By symmetry, the minimum is the maximum of the negated data.
    t = np.stack([-(shape.min_deviation + shift), shape.max_deviation + shift]) / posterior.scale
    groups_by_parameters = defaultdict(list)
    for row in np.flatnonzero(statistics.n > 0):
        groups_by_parameters[statistics.n[row], posterior.kappa[row], posterior.nu[row]].append(row)
    tails = np.full((2, *t.shape), np.nan)
    for (n, kappa, nu), groups in groups_by_parameters.items():
        compute_tails = partial(compute_maximum_tails, n=n, kappa=kappa, nu=nu)
        tails[..., groups] = map_chunks(compute_tails, t[:, groups], size=256, threaded=True)
    less_extreme, more_extreme = tails
    resolution = np.full(len(statistics), MIN_TAIL_PROBABILITY)
    return {
        "min": StatisticCheck(shape.min, more_extreme[0], less_extreme[0], resolution),
        "max": StatisticCheck(shape.max, less_extreme[1], more_extreme[1], resolution),
    }


def _check_shape(statistics: SampleStatistics, seed: int) -> dict[str, StatisticCheck]:
    """Use the normal scores for large groups, and simulation for the others."""
    checks = {}
    resolution = np.full(len(statistics), _SIMULATION_RESOLUTION)
    for name, compute_score in SCORE_FUNCTIONS.items():
        is_defined = (statistics.n >= _MIN_SIZES[name]) & (statistics.sd > 0)
        observed = np.where(is_defined, getattr(statistics, name), np.nan)
        z = compute_score(observed, statistics.n)
        checks[name] = StatisticCheck(observed, special.ndtr(z), special.ndtr(-z), resolution)
    sizes = statistics.n[statistics.n <= MAX_SIMULATED_SIZE].astype(int)
    for n, replicates in simulate_statistics(sizes, seed):
        for name, check in checks.items():
            is_selected = (statistics.n == n) & ~np.isnan(check.observed)
            rank = np.searchsorted(np.sort(replicates[name]), check.observed[is_selected])
            # The data count as one more replicate, so a simulated probability is never zero.
            check.p_lower[is_selected] = (rank + 1) / (REPLICATE_COUNT + 1)
            check.p_upper[is_selected] = (REPLICATE_COUNT - rank + 1) / (REPLICATE_COUNT + 1)
    return checks
