"""The statistics of each group's residuals under its fitted model, for the tests of shape."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Floats, Segments

if TYPE_CHECKING:
    from bayesnorm.analysis.fitted_groups import FittedGroups


def summarize_residuals(fitted: FittedGroups) -> SampleStatistics:
    """Return the statistics of y − μ or, with batches, of y minus the shrunken batch mean."""
    statistics, is_regular = fitted.groups.statistics, fitted.is_regular
    if fitted.data.batches is None or not is_regular.any():
        return statistics
    from bayesnorm.posterior.models.hierarchical import compute_batch_residuals

    residuals = compute_batch_residuals(fitted.posterior[is_regular]).scatter(is_regular)
    return _replace_step(residuals, statistics.shape_statistics.min_step)


def summarize_normal_scores(fitted: FittedGroups) -> SampleStatistics:
    """Return the statistics of Φ⁻¹(F(z)), where F is the t model's cdf and z = (y − μ)/σ.

    μ and σ are posterior medians. If the model holds, the scores are standard normal.
    """
    from bayesnorm.posterior.distributions.noise import convert_to_normal_score

    is_usable = fitted.is_regular & (fitted.groups.censored == 0)
    if not is_usable.any():
        return SampleStatistics.create_empty(len(fitted))
    usable = fitted[is_usable]
    values, posterior = usable.extract_dataset().observations, usable.posterior
    assert values is not None and fitted.model.df is not None
    deviations = values.reading.to_model_scale(fitted.log) - posterior.location[values.group]
    mu = posterior.shift_to_origin().mu.compute_quantile(0.5)
    sigma = posterior.sigma.compute_quantile(0.5)
    z = (deviations.high - mu[values.group]) / sigma[values.group]
    scores = SampleStatistics.from_values(
        convert_to_normal_score(z, fitted.model.df), None, 0, Segments.from_rows(values.group)
    )
    step = usable.groups.statistics.shape_statistics.min_step / sigma
    return _replace_step(scores, step).scatter(is_usable)


def _replace_step(statistics: SampleStatistics, step: Floats) -> SampleStatistics:
    """Residuals leave the lattice of rounded values, but are no finer than its `step`."""
    return replace(statistics, shape_statistics=replace(statistics.shape_statistics, min_step=step))
