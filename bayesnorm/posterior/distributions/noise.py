"""Log probabilities of standard noise Z, which is t(df), or normal if df is infinite."""

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.distributions.student_t import StudentT

# An interval is narrow if the log density changes by less than about this across half of it.
_NARROW_CHANGE = 0.05
NORMAL_UNDERFLOW_Z = 30
_MIN_TAIL = 1e-300
_MIN_INVERTIBLE_TAIL = 1e-100  # stdtrit overflows below about this, for a small df
_NEWTON_STEP_COUNT = 6
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


def log_cdf(z: Floats, df: float) -> Floats:
    """Return log P(Z < z).

    Where a t's cdf underflows, it is p(z)·(1/|z| + |z|/df)·₂F₁(½, 1; df/2 + 1; −df/z²), of which
    three terms suffice.
    """
    if np.isinf(df):
        return np.asarray(special.log_ndtr(z))
    noise = StudentT(np.array([df]))
    cdf = noise.sf(-z)
    logs = np.log(cdf)
    if (underflows := (cdf < _MIN_TAIL) & np.isfinite(z)).any():
        x = -z[underflows]
        series = 1 - df / ((df + 2) * x * x) * (1 - 3 * df / ((df + 4) * x * x))
        logs[underflows] = noise.log_pdf(x) + np.log((1 / x + x / df) * series)
    return logs


def log_pdf(z: Floats, df: float) -> Floats:
    """Return the log density of Z."""
    if np.isinf(df):
        return -(z * z + float(np.log(2 * np.pi))) / 2
    return StudentT(np.array([df])).log_pdf(z)


def invert_log_cdf(log_tail: Floats, df: float) -> Floats:
    """Return the z with log P(Z < z) = `log_tail`.

    Where a t's tail underflows, Newton's method is applied to log |z|. Its steps suit each kind of
    tail, so a few reach a |z| that `solve_newton` would have to bracket first.
    """
    if np.isinf(df):
        return np.asarray(special.ndtri_exp(log_tail))
    z: Floats = special.stdtrit(df, np.maximum(np.exp(log_tail), _MIN_INVERTIBLE_TAIL))
    if (is_far := log_tail < np.log(_MIN_INVERTIBLE_TAIL)).any():
        far = z[is_far]
        for _ in range(_NEWTON_STEP_COUNT):
            logs = log_cdf(far, df)
            step = (log_tail[is_far] - logs) * np.exp(logs - log_pdf(far, df)) / far
            # exp(step) is exact for a power-law tail, and √(1 + 2·step) for a normal tail.
            far = far * np.where(far * far > df, np.exp(step), np.sqrt(1 + 2 * step))
        z[is_far] = far
    return z


def convert_from_normal_score(score: Floats, df: float) -> Floats:
    """Return the z with P(Z < z) = Φ(`score`)."""
    if np.isinf(df):
        return score
    return np.copysign(invert_log_cdf(special.log_ndtr(-np.abs(score)), df), score)


def convert_to_normal_score(z: Floats, df: float) -> Floats:
    """Invert `convert_from_normal_score`."""
    return np.copysign(invert_log_cdf(log_cdf(-np.abs(z), df), np.inf), z)


def compute_log_interval_mass(start: Floats, h: Floats, df: float) -> Floats:
    """Return log P(start < Z < start + 2h), for an interval whose midpoint is not negative.

    The difference of upper tails cancels for a narrow interval, so there the density is integrated.
    """
    midpoint = start + h
    slope = midpoint if np.isinf(df) else (df + 1) * midpoint / (df + midpoint**2)
    # A bound on the rate of change of the log density; the 3 allows for its curvature.
    rate = slope + 3 if np.isinf(df) else slope + 3 / np.sqrt(1 + midpoint**2 / df)
    is_narrow = h * rate < _NARROW_CHANGE
    if is_narrow.all():
        return _integrate_narrow(midpoint, h, df)
    end = midpoint + h
    needs_logs = ~is_narrow
    if np.isinf(df):  # ndtr is several times as fast as log_ndtr
        logs = np.log(special.ndtr(-start) - special.ndtr(-end))
        needs_logs &= start > NORMAL_UNDERFLOW_Z
    else:
        logs = np.empty(end.shape)
    if is_narrow.any():
        logs[is_narrow] = _integrate_narrow(
            midpoint[is_narrow], np.broadcast_to(h, end.shape)[is_narrow], df
        )
    if needs_logs.any():
        first, second = log_cdf(-start[needs_logs], df), log_cdf(-end[needs_logs], df)
        logs[needs_logs] = first + np.log(-np.expm1(second - first))
    return np.asarray(logs)


def _integrate_narrow(z: Floats, h: Floats, df: float) -> Floats:
    """Return log P(|Z − z| < h): 2hφ(z)·Σ He₂ₖ(z)h²ᵏ/(2k + 1)!, or for a t by Gauss-Legendre."""
    if np.isinf(df):
        z2, h2 = z * z, h * h
        series = 1 + h2 / 6 * (z2 - 1 + h2 / 20 * ((z2 - 6) * z2 + 3))
        return np.asarray(np.log(series * h * np.sqrt(2 / np.pi)) - z2 / 2)
    logs = StudentT(np.array([df])).log_pdf(z[..., None] + h[..., None] * _NODES)
    return logs[..., 1] + np.log(h * (np.exp(logs - logs[..., 1:2]) @ _WEIGHTS))
