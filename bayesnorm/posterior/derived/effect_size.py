"""A difference of means, in multiples of the sd, under the normal model."""

from dataclasses import replace

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.numerics.panels import InitialEstimate
from bayesnorm.posterior.derived.capability import Margin
from bayesnorm.posterior.derived.population import create_population
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVarianceRatio
from bayesnorm.posterior.distributions.transformed import LocationScale
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Distribution, Posterior
from bayesnorm.posterior.solvers.base import NumericalPosterior
from bayesnorm.posterior.solvers.conjugate_mixture import ConjugateMixture
from bayesnorm.posterior.solvers.mixture import Component


def compute_standardized_mean(posterior: Posterior) -> Distribution:
    """Return μ/S, which is the effect size of paired differences."""
    zero, no_limit = DoubleFloat.from_value(0.0), DoubleFloat.from_value(np.nan)
    margin = Margin.from_limits(create_population(posterior), zero, no_limit)
    return LocationScale.from_scale(np.ones(len(posterior)), margin.to_standard())


def compute_effect_size(
    group: NormalInvChi2, baseline: NormalInvChi2, is_pooled: bool
) -> Distribution:
    """Return (μ − μ_baseline)/√((σ² + σ_baseline²)/2). With `is_pooled`, the two σ are one."""
    difference = group.location - baseline.location
    if is_pooled:
        kappa = 1 / (1 / group.kappa + 1 / baseline.kappa)
        return compute_standardized_mean(replace(group, location=difference, kappa=kappa))
    mixture = _DifferenceMixture(group, baseline)
    return compute_standardized_mean(NumericalPosterior.from_solver(mixture, difference))


class _DifferenceMixture(ConjugateMixture):
    """The posterior of μ₁ − μ₂ and of √((σ₁² + σ₂²)/2), for two conjugate posteriors.

    The mixture is over x = log((σ₁²/s₁²)/(σ₂²/s₂²)), which is log F(ν₂, ν₁). Given x, σ₂²/s₂² is
    Inv-χ²(ν, (ν₁e^(−x) + ν₂)/ν) with ν = ν₁ + ν₂, and μ₁ − μ₂ has the variance σ₁²/κ₁ + σ₂²/κ₂.
    """

    def __init__(self, first: NormalInvChi2, second: NormalInvChi2) -> None:
        self.first = first
        self.second = second
        self.unit = np.hypot(first.scale, second.scale)
        self.nu = first.nu + second.nu
        self.mu_tail_index = self.sigma_tail_index = np.minimum(first.nu, second.nu)
        width = LogVarianceRatio(second.nu, first.nu).width
        self.estimate = InitialEstimate.from_center(np.zeros(len(width)), width)

    def compute_component(self, rows: Ints, x: Floats) -> Component:
        index = rows[:, None]
        first, second, unit = self.first[index], self.second[index], self.unit[index]
        # σ₁² and σ₂², in multiples of unit²·σ₂²/s₂².
        first_variance = (first.scale / unit) ** 2 * np.exp(x)
        second_variance = (second.scale / unit) ** 2
        variance = (first_variance + second_variance) / 2
        return Component(
            log_weight=LogVarianceRatio(second.nu, first.nu).relative_log_pdf(x),
            location=np.zeros_like(x),
            kappa=variance / (first_variance / first.kappa + second_variance / second.kappa),
            scale=np.sqrt(variance * (first.nu * np.exp(-x) + second.nu) / self.nu[index]),
            extra_variance=np.zeros_like(x),
        )
