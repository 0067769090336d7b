"""Independent values y = μ + σZ, each known to lie in an interval. Z is normal or t(df).

With the density f and the cdf F of Z, and z(y) = (y − μ)/σ, a value's likelihood is

    f(z(y))/σ                       if it is exact,
    F(z(upper)) − F(z(lower))       if it is rounded: the ends are half a step from the reading,
    F(z(limit)) or F(−z(limit))     if it is censored: it lies below or above the limit.

μ and σ have tails of index k − 1, where k intervals have two finite ends. On the log scale, a
rounding interval that contains 0 does not. As σ → 0, each interval that excludes μ contributes a
factor σ^df, and m equal exact values contribute σ^(1 − m); so too many ties are improper.

The weak prior of `priors.py` gives σ every moment. It does not change the limit σ → 0, so values
that are all equal need a limit below them. A prior with σ₀ > 0 removes that limit, and adds c to k.
If the prior is flat in μ, its tails are no lighter than at a fixed σ: of index k(df + 1) − 1.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from bayesnorm.data.dataset import Dataset, Observations
from bayesnorm.data.moments import replace_zeros
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import Refusal, format_option
from bayesnorm.numerics.arrays import (
    Floats,
    Ints,
    Mask,
    Texts,
    argsort_within_rows,
    array_dataclass,
)
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.terms import Terms, WeightedValues
from bayesnorm.posterior.distributions.noise import compute_log_interval_mass, log_cdf
from bayesnorm.posterior.models import DEFAULT_DF
from bayesnorm.posterior.models.base import Model, ModelFit
from bayesnorm.posterior.models.priors import (
    WEAK_PRIOR_SCALE,
    compute_conjugate_log_prior,
    compute_weak_log_prior,
    count_prior_values,
    find_lowest_detection_limits,
    has_weak_prior,
)
from bayesnorm.posterior.models.student_t import (
    compute_min_sigma,
    create_exact_factors,
    find_mode_range,
)
from bayesnorm.posterior.models.validation import describe_lack_of_variation, require_finite_squares
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.solvers.base import NumericalPosterior
from bayesnorm.posterior.solvers.grid import Grid

_STEP_TOLERANCE = 1e-6  # in steps: interval ends that differ by less are equal but for rounding
_LOG_TOLERANCE = 1e-12  # logs that differ by less are equal but for rounding
# With a smaller index, the posterior extends to values of σ that underflow.
_MIN_LOWER_TAIL_INDEX = 0.5
# The most by which one censored value lowers d log L/d log σ: the maximum of z·f(z)/F(z).
_SLOPE_LOSS_PER_LIMIT = 0.3
# With normal noise, μ satisfies any number of limits on one side by moving about 5σ past them all.
# That costs each measured value this z² at most, which bounds the effect of those limits on σ.
_MAX_SLOPE_LOSS_PER_VALUE = 40
# On the log scale, the ends of a wider interval are not smooth enough in the reading to compress.
_MAX_COMPRESSIBLE_LOG_WIDTH = 0.05
# Every term is evaluated at every grid point. These limits reflect each kind's cost.
_MAX_EXACT_TERMS = 200_000
_MAX_CENSORED_TERMS = 30_000
_MAX_ROUNDED_TERMS = 4000

_Factor = Callable[[Ints, Floats, Floats], Floats]  # a log likelihood of (rows, μ, 1/σ)


@array_dataclass
class IntervalLikelihood:
    """The log likelihood: a sum over `factors`, and closed-form terms for the exact values.

    If the exact values are normal, their mean is 0 and `sum_squares` is Σy². Otherwise it is None.
    """

    exact_count: Floats
    sum_squares: Floats | None
    factors: list[_Factor]

    def __call__(self, rows: Ints, mu: Floats, log_sigma: Floats) -> Floats:
        n = self.exact_count[rows, None]
        inverse_sigma = np.exp(-log_sigma)
        total = -n * log_sigma
        if self.sum_squares is not None:
            total = total - (self.sum_squares[rows, None] + n * mu * mu) * inverse_sigma**2 / 2
        return sum((factor(rows, mu, inverse_sigma) for factor in self.factors), total)


@array_dataclass
class _Sample:
    """Some groups' data on the model's scale, as offsets from `origin`.

    Attributes
    ----------
    values
        The exact values or rounded readings. Exact normal values are given by `statistics` alone.
    limits
        For the sides −1 (below the limit) and 1 (above it) that occur, −side·limit.
    has_two_levels
        Whether the rounding intervals only touch, at `origin`.
    """

    statistics: SampleStatistics
    origin: DoubleFloat
    values: WeightedValues
    limits: dict[int, WeightedValues]
    has_two_levels: Mask

    def select_groups(self, mask: Mask) -> "_Sample":
        limits = {side: part.select_rows(mask) for side, part in self.limits.items()}
        return _Sample(
            self.statistics[mask],
            self.origin[mask],
            self.values.select_rows(mask),
            limits,
            self.has_two_levels[mask],
        )

    def count_limits(self) -> Floats:
        """Count the censored values of each group."""
        counts = np.zeros(len(self.origin))
        for part in self.limits.values():
            counts += np.bincount(part.row, part.weight, len(counts))
        return counts

    def compute_limit_gaps(self) -> Floats:
        """Return each group's largest distance from `origin` to a censored value's interval."""
        gaps = np.zeros(len(self.origin))
        for part in self.limits.values():
            np.maximum.at(gaps, part.row, -part.value)
        return gaps

    def count_violated_limits(self, row: Ints, y: Floats) -> Floats:
        """Count the censored values of each `row` whose interval excludes `y`."""
        counts = (part.sum_weights_below(row, -side * y) for side, part in self.limits.items())
        return sum(counts, np.zeros(len(row)))


def fit_intervals(model: Model, data: Dataset, prior: NormalInvChi2) -> ModelFit:
    """Fit any combination of t noise, rounding and censoring."""
    reasons, has_two_levels = _find_failure_reasons(model, data, prior)
    is_usable = ~reasons.astype(np.bool_)
    sample = _create_sample(model, data, is_usable, has_two_levels[is_usable])
    is_weak = (has_weak_prior(data) & ~prior.is_informative)[is_usable]
    prior = replace(prior[is_usable], location=prior.location[is_usable] - sample.origin)
    lower_tail_index = np.where(prior.scale > 0, np.inf, _compute_lower_tail_index(model, sample))
    is_tied = lower_tail_index < _MIN_LOWER_TAIL_INDEX
    tied_values = DoubleFloat(*np.full((2, len(reasons)), np.nan))
    if is_tied.any():
        groups = np.flatnonzero(is_usable)[is_tied]
        tie_counts = sample.values.segments.max(sample.values.weight)[is_tied]
        reasons[groups] = [
            f"{ties:,.0f} equal values among {n:,.0f}, too many ties for a t with {model.df:g} df"
            for ties, n in zip(tie_counts, sample.statistics.n[is_tied], strict=True)
        ]
        # That many ties are over half of the values, so they equal the median, which is the origin.
        tied_values.high[groups] = sample.origin.high[is_tied]
        tied_values.low[groups] = sample.origin.low[is_tied]
        sample = sample.select_groups(~is_tied)
    rows = ~is_tied
    grid = _create_grid(model, sample, lower_tail_index[rows], data.log, is_weak[rows], prior[rows])
    return ModelFit(NumericalPosterior.from_solver(grid, sample.origin), reasons, tied_values)


def _find_failure_reasons(model: Model, data: Dataset, prior: NormalInvChi2) -> tuple[Texts, Mask]:
    """Return the failure reasons other than ties, and which groups span exactly one step.

    A prior with σ₀ > 0 replaces variation, unless σ would have a tail index below 1.
    """
    statistics = data.groups.statistics
    has_scale = (prior.scale > 0) & (statistics.n > 0)
    has_scale &= statistics.n + count_prior_values(prior) >= 2
    has_variation = (statistics.sd > 0) & ~has_scale
    noun = "measured value" if data.groups.censored.any() else "value"
    log_limit = np.log(find_lowest_detection_limits(data) + (model.rounded or 0) / 2)
    is_above_limit = (statistics.n > 0) & (statistics.mean.high - log_limit > _LOG_TOLERANCE)
    has_spread = has_variation | has_scale | (is_above_limit & ~prior.is_informative)
    reasons = describe_lack_of_variation(statistics.n, ~has_spread, noun)
    readings = cast(Observations, data.observations)
    counts = np.bincount(readings.group, readings.count * (readings.side < 0), len(reasons))
    for row in np.flatnonzero((counts > 1) & (counts == data.groups.size)):
        reasons[row] = f"no measured values: all {counts[row]:,.0f} are below their limit"
    if model.rounded is None:
        return reasons, np.zeros(len(reasons), dtype=bool)
    shape = statistics.shape_statistics
    span = shape.max_deviation - shape.min_deviation
    if data.log:
        span = np.exp((statistics.mean + shape.min_deviation).high) * np.expm1(span)
        is_bounded = (readings.side == 0) & (readings.reading.high > model.rounded / 2)
        bounded_count = np.bincount(
            readings.group[is_bounded], readings.count[is_bounded], len(reasons)
        )
        min_count = 2 - count_prior_values(prior) - (has_weak_prior(data) & ~prior.is_informative)
        reasons[(has_variation | has_scale) & (bounded_count < np.maximum(min_count, 1))] = (
            "fewer than two values over half a step from zero"
        )
    step_count = span / model.rounded
    reasons[has_variation & (step_count < 1 - _STEP_TOLERANCE)] = "values less than one step apart"
    return reasons, has_variation & (step_count < 1 + _STEP_TOLERANCE)


def _create_sample(model: Model, data: Dataset, is_usable: Mask, has_two_levels: Mask) -> _Sample:
    """Subtract the origin: the mean, under t the median, or the boundary between two levels."""
    statistics = data.groups.statistics[is_usable]
    observations = cast(Observations, data.observations)
    row = (np.cumsum(is_usable) - 1)[observations.group]

    def select_side(side: int) -> tuple[Ints, DoubleFloat, Floats]:
        mask = is_usable[observations.group] & (observations.side == side)
        return (
            row[mask],
            observations.reading[mask].to_model_scale(data.log),
            observations.count[mask],
        )

    value_row, y, count = select_side(0)
    origin = statistics.mean
    if model.df is not None:
        order = argsort_within_rows(value_row, y.high)
        origin = y[
            order[WeightedValues(value_row, y.high, count)[order].find_rank(statistics.n / 2)]
        ]
    if model.rounded is not None:
        lowest = statistics.mean + statistics.shape_statistics.min_deviation
        boundary = lowest + _compute_half_widths(lowest.high, model.rounded, data.log)[1]
        origin = boundary.where(has_two_levels, origin)
    values = WeightedValues.from_unsorted(value_row, (y - origin[value_row]).high, count)
    if model.df is not None:
        # Values that differ only beyond a float's precision were not yet in order.
        median = np.where(has_two_levels, 0, values.value[values.find_rank(statistics.n / 2)])
        origin = origin + median
        values = replace(values, value=values.value - median[values.row])
    limits = {}
    for side in (-1, 1):
        limit_row, limit, count = select_side(side)
        if len(limit_row):
            limits[side] = WeightedValues.from_unsorted(
                limit_row, -side * (limit - origin[limit_row]).high, count
            )
    return _Sample(statistics, origin, values, limits, has_two_levels)


def _compute_lower_tail_index(model: Model, sample: _Sample) -> Floats:
    """Return the α with P(σ < s) ∝ s^α for small s, as a minimum over the candidate μ."""
    if model.df is None:
        return np.where(sample.has_two_levels, 1, np.inf)
    values = sample.values
    excluded = sample.statistics.n[values.row] - values.weight
    excluded += sample.count_violated_limits(values.row, values.value)
    if model.rounded is None:
        return values.segments.min(model.df * excluded - (values.weight - 1))
    # Within σ of the boundary between two readings, μ is in both of their intervals.
    next_weight = np.roll(values.weight, -1)
    next_weight[values.segments.last_indices] = 0
    return values.segments.min(
        np.minimum(model.df * excluded, 1 + model.df * (excluded - next_weight))
    )


def _compute_half_widths(y: Floats, step: float | None, log: bool) -> Floats:
    """Return the distances from each reading `y` to its interval's lower and upper end."""
    if step is None or not log:
        return np.full((2, len(y)), (step or 0) / 2)
    ratio = step / 2 / np.exp(y)
    return np.stack([-np.log1p(-np.minimum(ratio, 1)), np.log1p(ratio)])


def _create_grid(
    model: Model,
    sample: _Sample,
    lower_tail_index: Floats,
    log: bool,
    is_weak: Mask,
    prior: NormalInvChi2,
) -> Grid:
    """Choose the unit, and compress the terms with a radius from a lower bound on σ.

    `is_weak` marks the groups with the weakly informative prior. The location of `prior` is an
    offset from the origin. If the measured values are all equal, the unit is σ₀, or else 1.
    """
    df = model.df or np.inf
    values, segments, n = sample.values, sample.values.segments, sample.statistics.n
    limit_count = sample.count_limits()
    has_variation, sample_sd = sample.statistics.sd > 0, np.nan_to_num(sample.statistics.sd)
    prior_rate = is_weak / WEAK_PRIOR_SCALE
    prior_count, default_unit = count_prior_values(prior), replace_zeros(prior.scale)
    max_loss = _MAX_SLOPE_LOSS_PER_VALUE if np.isinf(df) and len(sample.limits) == 1 else np.inf
    slope_loss = np.minimum(_SLOPE_LOSS_PER_LIMIT * limit_count, max_loss * n)
    slope_loss += (prior_rate * sample_sd) ** 2 + prior_count
    half_width = _compute_half_widths(
        sample.origin.high[values.row] + values.value, model.rounded, log
    )[0]
    is_smooth = half_width < (_MAX_COMPRESSIBLE_LOG_WIDTH if log else np.inf)
    if model.df is None:
        unit, spread = np.where(has_variation, sample_sd, default_unit), sample_sd
        if model.rounded is not None:
            # The sd of the readings, less the part that rounding can account for.
            weight = np.where(is_smooth, values.weight, 0)
            deviation = (
                values.value
                - (segments.sum(weight * values.value) / segments.sum(weight))[values.row]
            )
            sd = np.sqrt(segments.sum(weight * deviation**2) / (n + slope_loss))
            spread = np.fmax(sd - segments.max(np.where(is_smooth, half_width, 0)), 0)
        # d log L/d log σ is at least min_squares/σ² − n − slope_loss. Exact values and a limit
        # that excludes their mean contribute gap²/2 at any μ.
        gap = 0 if model.rounded else sample.compute_limit_gaps()
        min_squares = np.maximum((n - 1) * spread**2, gap**2 / 2)
        value_radius = spread
        limit_radius = 2 * np.sqrt(min_squares / (n + slope_loss + 10 * np.sqrt(n + slope_loss)))
        mode_range = np.zeros((2, len(n)))
    else:
        min_distance = segments.min(np.where(values.value == 0, np.inf, np.abs(values.value)))
        require_finite_squares(np.abs(values.value), min_distance[values.row])
        # No outlier inflates this unit, and the grid corrects one that is too small at little cost.
        unit = np.where(has_variation, min_distance * segments.lengths, default_unit)
        min_sigma = compute_min_sigma(values, df, slope_loss, segments.max(half_width))
        value_radius = limit_radius = min(np.sqrt(df), 2) * min_sigma
        mirrored = [replace(part, value=-side * part.value) for side, part in sample.limits.items()]
        pooled = values
        if mirrored:
            pooled = WeightedValues.concatenate([values, *mirrored])
            pooled = pooled[argsort_within_rows(pooled.row, pooled.value)]
        mode_range = find_mode_range(pooled, df, limit_count) / unit

    factors: list[_Factor] = []
    if is_weak.any():
        factors.append(partial(compute_weak_log_prior, prior_rate * unit))
    if prior.is_informative.any():
        mu0 = prior.location.high / unit
        prior = replace(prior, location=DoubleFloat.from_value(mu0), scale=prior.scale / unit)
        factors.append(partial(compute_conjugate_log_prior, prior))
        if model.df is not None:  # A prior that conflicts with t data adds a mode at μ₀.
            ends = np.where(prior.kappa > 0, mu0, mode_range)
            mode_range = np.sort([*mode_range, *ends], axis=0)[[0, -1]]
    exact_count = bounded_count = n
    if model.rounded is not None:
        exact_count = np.zeros(len(n))
        bounded_count = segments.sum(np.where(np.isfinite(half_width), values.weight, 0))
        values = values.compress(np.minimum(value_radius, 1) if log else value_radius, is_smooth)
        below, above = _compute_half_widths(
            sample.origin.high[values.row] + values.value, model.rounded, log
        )
        ends = np.stack([values.value - below, values.value + above])
        ends[sample.has_two_levels[values.row] & (np.abs(ends) < 4 * _STEP_TOLERANCE * above)] = 0
        hint = f"Check that the readings are multiples of {format_option('rounded')}."
        terms = _create_terms(values, unit, [*ends, (below + above) / 2], _MAX_ROUNDED_TERMS, hint)
        factors.append(partial(terms.sum_kernel, partial(_compute_rounded_term, df)))
    elif model.df is not None:
        values = values.compress(value_radius)
        terms = _create_terms(
            values, unit, [values.value], _MAX_EXACT_TERMS, "Round the values to fewer digits."
        )
        factors += create_exact_factors(terms, df)
    for side, limits in sample.limits.items():
        require_finite_squares(-limits.value, unit[limits.row])
        limits = limits.compress(limit_radius)
        terms = _create_terms(
            limits, unit, [limits.value], _MAX_CENSORED_TERMS, "Round the limits to fewer digits."
        )
        factors.append(partial(terms.sum_kernel, partial(_compute_censored_term, df, side)))
    sum_squares = None if model.parameters else (n - 1) * has_variation
    nu = bounded_count + prior_count - 1
    sigma_tail_index = np.where(is_weak, np.inf, nu)
    fixed_sigma_index = np.where(prior.kappa > 0, np.inf, bounded_count * (df + 1) - 1)
    return Grid(
        IntervalLikelihood(exact_count, sum_squares, factors),
        unit,
        df,
        nu=np.maximum(nu, 1),
        mu_tail_index=np.minimum(sigma_tail_index, fixed_sigma_index),
        sigma_tail_index=sigma_tail_index,
        lower_tail_index=lower_tail_index,
        mode_range=mode_range,
    )


def _create_terms(
    values: WeightedValues, unit: Floats, parameters: list[Floats], max_count: int, hint: str
) -> Terms:
    """Divide `parameters` by `unit`, and raise `Refusal` if a group has over `max_count` terms."""
    terms = Terms(len(unit), values.row, values.weight, tuple(parameters / unit[values.row]))
    if (count := terms.segments.lengths.max(initial=0)) > max_count:
        raise Refusal(
            f"the likelihood of one group has {count:,} distinct terms, and the limit is"
            f" {max_count:,}. {hint}"
        )
    return terms


def _compute_censored_term(
    df: float, side: int, mu: Floats, inverse_sigma: Floats, signed_limit: Floats
) -> Floats:
    return log_cdf((signed_limit + side * mu) * inverse_sigma, df)


def _compute_rounded_term(
    df: float, mu: Floats, inverse_sigma: Floats, lower: Floats, upper: Floats, half_width: Floats
) -> Floats:
    start = np.maximum(lower - mu, mu - upper) * inverse_sigma
    return compute_log_interval_mass(start, half_width * inverse_sigma, df)


T = Model(
    name="t",
    fit_function=fit_intervals,
    description_template="independent, with a t distribution ({df:g} degrees of freedom)",
    citation="ch. 17",
    data_requirement=(
        "at least two different values, and under t, unlike the normal model, few equal ones"
    ),
    answered_warnings=("outlier",),
    scale_name="scale",
    df=DEFAULT_DF,
    combines_with=("censored", "rounded"),
    needs_values=True,
    accepts_prior=True,
    accepts_pairs=True,
)


CENSORED = Model(
    name="censored",
    fit_function=fit_intervals,
    description_template="normal, with some values censored",
    citation="§8.7",
    data_requirement=(
        "at least two different measured values or, on the log scale, one above a detection limit"
    ),
    answered_warnings=("non_normal",),
    combines_with=("t", "rounded"),
    accepts_prior=True,
    accepts_summaries=True,
)


ROUNDED = Model(
    name="rounded",
    fit_function=fit_intervals,
    description_template="normal, and then rounded (step {rounded:g})",
    citation="exercise 3.5",
    data_requirement="at least two readings a step apart",
    answered_warnings=("rounding",),
    rounded=1.0,  # load_model replaces it with the selected step
    combines_with=("t", "censored"),
    needs_values=True,
    accepts_prior=True,
)
