"""The likelihood under t noise (BDA3 ch. 17) and bounds on its posterior, for `interval.py`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.numerics.terms import (
    COMPRESSION_THRESHOLD,
    Terms,
    WeightedValues,
    iterate_padded_chunks,
)
from bayesnorm.posterior.distributions.student_t import LOG1P_MIN_NU, compute_log_t_kernel

_QUANTILE_COUNT = 256
_QUANTILE_STRIDE = 8


def create_exact_factors(terms: Terms, df: float) -> list[Callable[[Ints, Floats, Floats], Floats]]:
    """Return functions of (rows, μ, 1/σ) that sum to Σ weight·log(f(z)/f(0)) over the values."""
    is_single = (terms.weight == 1) & (df <= LOG1P_MIN_NU)
    factors = [partial(_multiply_single_terms, terms.select(is_single), df)]
    if not is_single.all():
        factors.append(partial(terms.select(~is_single).sum_kernel, partial(_compute_term, df)))
    return list(factors)


def _compute_term(df: float, mu: Floats, inverse_sigma: Floats, y: Floats) -> Floats:
    return compute_log_t_kernel(y, df, mu, inverse_sigma)


def _multiply_single_terms(
    terms: Terms, df: float, rows: Ints, mu: Floats, inverse_sigma: Floats
) -> Floats:
    """Return −(df + 1)/2·log Π(1 + z²/df), which is 4 times as fast as a sum of logarithms.

    With `Terms.sum_kernel` instead, a fit of 2,000 groups takes 1.4 to 1.8 times as long.
    """
    # With the terms on the first axis and the rows on the last, numpy's inner loops are long.
    mu, factor = mu.T, inverse_sigma.T / np.sqrt(df)
    logs = np.zeros(np.broadcast(mu, factor).shape)
    for chunk, term, is_term in iterate_padded_chunks(terms.segments[rows], len(logs)):
        z = terms.parameters[0].take(term.T)[:, None] - mu.take(chunk, axis=1)
        z = np.multiply(z, factor.take(chunk, axis=1), out=z if len(mu) == len(logs) else None)
        z *= z
        z += 1
        term_index, row_index = np.nonzero(~is_term.T)
        z[term_index, :, row_index] = 1
        product = z.prod(axis=0)
        logs[:, chunk] = np.log(product) if np.isfinite(product).all() else np.log(z).sum(axis=0)
    return -(df + 1) / 2 * logs.T


def find_mode_range(values: WeightedValues, df: float, margin: Floats) -> Floats:
    """Return the lowest and highest value between which p(μ | σ) may have several modes.

    A second mode needs about half of the values on its side, and more exactly half as `df` grows.
    `margin` widens the range by that many ranks.
    """
    n = values.segments.sum(values.weight)
    offset = 1 + 2 * np.sqrt(n) / df / df + margin
    indices = [values.find_rank(n / 2 - offset), values.find_rank(n / 2 + offset)]
    return values.value[indices]


def compute_min_sigma(
    values: WeightedValues, df: float, slope_loss: Floats, half_width: Floats
) -> Floats:
    """Return a σ below which the posterior mass is negligible, or 0 for a group of few values.

    If a fraction f of the n values are further than a from μ, then d log L/d log σ is at least
    n((df + 1)·f·a²/(df·σ² + a²) − 1) − `slope_loss`. The result is the σ at which that is 4√n,
    maximised over f, with a from the shortest interval that contains the other values. Rounding
    reduces a by `half_width`.
    """
    segments = values.segments
    min_sigma = np.zeros(len(segments.starts))
    for group in np.flatnonzero(segments.lengths > COMPRESSION_THRESHOLD):
        sample = values[segments.starts[group] : segments.last_indices[group] + 1]
        cumulative = np.cumsum(sample.weight)
        n = cumulative[-1]
        quantiles = sample.value[
            np.searchsorted(cumulative, np.linspace(0, n, _QUANTILE_COUNT + 1))
        ]
        for span in range(_QUANTILE_STRIDE, _QUANTILE_COUNT, _QUANTILE_STRIDE):
            # An interval with span + 1 quantile steps of mass contains two quantiles `span` apart.
            a = np.min(quantiles[span:] - quantiles[:-span]) / 2 - half_width[group]
            f = 1 - (span + 1) / _QUANTILE_COUNT
            ratio = ((df + 1) * f / (1 + 4 / np.sqrt(n) + slope_loss[group] / n) - 1) / df
            min_sigma[group] = max(min_sigma[group], max(a, 0) * np.sqrt(max(ratio, 0)))
    return min_sigma
