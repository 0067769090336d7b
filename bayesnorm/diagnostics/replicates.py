"""The distributions of statistics over replicated data sets (BDA3 section 6.3).

A replicate is n values that share one posterior draw of (μ, σ). Skewness, kurtosis and
autocorrelation do not change with location or scale, so their distributions depend on n alone.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVariance

# Above this sample size, the normal scores give probabilities to within 0.01.
MAX_SIMULATED_SIZE = 200
REPLICATE_COUNT = 40_000  # a standard error of at most 0.0025
MIN_TAIL_PROBABILITY = 1e-280  # Smaller tails approach underflow in the quadrature.

# The node spacing, as a fraction of the width of the integrand's narrowest feature.
_RELATIVE_STEP = 0.6
# How far the nodes extend beyond the smallest tail: in log density for W, and in sd for Z.
_LOG_DENSITY_MARGIN = 25
_Z_MARGIN = 7.5
_MAX_NODE_COUNT = 100_001


def compute_maximum_tails(t: Floats, n: float, kappa: float, nu: float) -> Floats:
    """Compute P(max ≤ μₙ + t·sₙ) and P(max ≥ μₙ + t·sₙ) for a replicate of one group.

    The first is the mean of Φ(t·e^(−W/2) + Z/√κ)ⁿ over W = log(σ²/sₙ²) and a standard normal Z.
    The trapezoid rule converges geometrically here, and all of `t` share its nodes.
    """
    log_variance = LogVariance(np.array([nu]))
    # Bounds on −log P of each tail set the range of the nodes. All n values are below t at least
    # as often as independent ones would be, and the maximum exceeds t at least as often as y₁ does.
    marginal_tails = special.stdtr(nu, np.array([t.min(), -t.max()]) / np.sqrt(1 + 1 / kappa))
    lower_depth, upper_depth = np.minimum(
        -np.log(marginal_tails) * [n, 1], -np.log(MIN_TAIL_PROBABILITY)
    )
    depth = max(lower_depth, upper_depth)
    steepness = 1 + 2 * np.log(n)  # of Φⁿ, in its transition from 0 to 1
    w_width = 1 / np.sqrt(nu / 2 + steepness**2 / 4 + min(depth, nu) + 2)
    [w_min], [w_max] = log_variance.find_support(depth + _LOG_DENSITY_MARGIN)
    w = _make_nodes(w_min, w_max, w_width)
    z_min = -_Z_MARGIN - np.sqrt(2 * upper_depth / (1 + kappa))
    z_max = np.sqrt(_Z_MARGIN**2 + 2 * lower_depth)
    z = _make_nodes(z_min, z_max, 1 / np.sqrt(1 + 2 * steepness / kappa))
    weights = np.exp(log_variance.relative_log_pdf(w)[:, None] - z**2 / 2)
    weights /= weights.sum()
    standardized = t[:, None, None] * np.exp(-w / 2)[:, None] + z / np.sqrt(kappa)
    log_cdf = n * special.log_ndtr(standardized)
    lower_tail = (weights * np.exp(log_cdf)).sum(axis=(1, 2))
    upper_tail = (-weights * np.expm1(log_cdf)).sum(axis=(1, 2))
    return np.minimum([lower_tail, upper_tail], 1)


def _make_nodes(left: float, right: float, width: float) -> Floats:
    count = np.ceil((right - left) / (_RELATIVE_STEP * width)) + 1
    return np.linspace(left, right, int(min(count, _MAX_NODE_COUNT)))


def compute_skewness_score(skewness: Floats, n: Floats) -> Floats:
    """Return the normal score of a skewness, by D'Agostino's Johnson S_U fit (1970), n ≥ 8."""
    standardized = skewness * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    excess_kurtosis = 36 * (n - 7) * (n**2 + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    # ω = √(2β₂ − 2) − 1, where β₂ is the kurtosis of the sample skewness.
    omega_minus_one = excess_kurtosis / (np.sqrt(1 + excess_kurtosis / 2) + 1) / 2
    return np.asarray(
        np.arcsinh(standardized * np.sqrt(omega_minus_one / 2))
        / np.sqrt(np.log1p(omega_minus_one) / 2)
    )


def compute_kurtosis_score(kurtosis: Floats, n: Floats) -> Floats:
    """Return the normal score of an excess kurtosis, by Anscombe and Glynn's fit (1983); n ≥ 20."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standardized = (kurtosis + 6 / (n + 1)) / np.sqrt(variance)
    skew = 6 * (n**2 - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    base = np.maximum(1 + standardized * np.sqrt(2 / (a - 4)), 0)
    return (1 - 2 / (9 * a) - np.cbrt((1 - 2 / a) / base)) / np.sqrt(2 / (9 * a))


def compute_autocorrelation_score(r: Floats, n: Floats) -> Floats:
    """Standardize a lag-1 autocorrelation by its mean −1/n and variance (n − 2)²/(n²(n − 1))."""
    return (n * r + 1) * np.sqrt(n - 1) / (n - 2)


SCORE_FUNCTIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "skewness": compute_skewness_score,
    "kurtosis": compute_kurtosis_score,
    "autocorrelation": compute_autocorrelation_score,
}


def simulate_statistics(sizes: Iterable[int], seed: int) -> Iterator[tuple[int, dict[str, Floats]]]:
    """Yield each size, ascending, with the three statistics of simulated normal samples.

    The samples grow a value at a time, so that one pass serves every size.
    """
    requested_sizes = set(sizes)
    generator = np.random.RandomState(seed)
    first = last = generator.randn(REPLICATE_COUNT)
    power_sums = np.cumprod([first] * 4, axis=0)
    lag_one_sum = np.zeros(REPLICATE_COUNT)
    for n in range(2, max(requested_sizes, default=0) + 1):
        value = generator.randn(REPLICATE_COUNT)
        square = value * value
        for total, power in zip(
            power_sums, (value, square, square * value, square**2), strict=True
        ):
            total += power
        lag_one_sum += last * value
        last = value
        if n in requested_sizes:
            mean, p2, p3, p4 = power_sums / n
            square = mean * mean
            m2 = p2 - square
            m3 = p3 - mean * (3 * p2 - 2 * square)
            m4 = p4 - 4 * mean * p3 + square * (6 * p2 - 3 * square)
            centered_lag_one_sum = lag_one_sum - (n + 1) * square + mean * (first + last)
            statistics = m3 / m2**1.5, m4 / m2**2 - 3, centered_lag_one_sum / (n * m2)
            yield n, dict(zip(SCORE_FUNCTIONS, statistics, strict=True))
