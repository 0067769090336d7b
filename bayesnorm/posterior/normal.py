"""The normal model with unknown mean and variance, yᵢ ~ N(μ, σ²) (BDA3 §3.2 and §3.3).

The conjugate prior and the posterior are both normal-inverse-χ². For example,

    posterior = NormalInvChi2.create_noninformative().compute_posterior(statistics)
    posterior.mu.compute_estimates(level=0.95)

gives the t interval of §3.2. Each marginal has a closed form, stated in its docstring.
t(ν, m, s²) has ν degrees of freedom, location m and scale s; Inv-χ²(ν, s²) is νs²/χ²(ν).
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Self

import numpy as np

from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Mask, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVariance
from bayesnorm.posterior.distributions.student_t import StudentT
from bayesnorm.posterior.distributions.transformed import LocationScale, ScaleDistribution
from bayesnorm.posterior.protocol import Distribution


@array_dataclass
class NormalInvChi2(ColumnarRecord):
    """N-Inv-χ²(m, κ, ν, s²): σ² ~ Inv-χ²(ν, s²) and μ | σ² ~ N(m, σ²/κ).

    With κ = 0 and s > 0, it is a prior on σ alone: σ² ~ Inv-χ²(ν, s²), and μ is flat.

    Attributes
    ----------
    location
        m: the book's μ₀ in a prior, and μₙ in a posterior.
    kappa
        κ, the number of observations that the information on μ is worth.
    nu
        ν, the degrees of freedom of σ².
    scale
        s: the book's σ₀ in a prior, and σₙ in a posterior.
    """

    location: DoubleFloat
    kappa: Floats
    nu: Floats
    scale: Floats

    @classmethod
    def from_scalars(cls, location: float | Decimal, kappa: float, nu: float, scale: float) -> Self:
        """Create a distribution with one row."""
        return cls(
            DoubleFloat.from_value(location), *np.array([[kappa], [nu], [scale]], dtype=float)
        )

    @classmethod
    def create_noninformative(cls) -> Self:
        """Create the prior p(μ, σ²) ∝ 1/σ², which is the limit κ = 0, ν = −1, s = 0."""
        return cls.from_scalars(location=0, kappa=0, nu=-1, scale=0)

    def compute_posterior(self, data: SampleStatistics) -> Self:
        """Update this prior with n values that have mean ȳ and sample variance s_y².

        κₙ = κ + n
        νₙ = ν + n, or ν + n − 1 for a prior on σ alone
        mₙ = (κm + nȳ)/κₙ
        νₙsₙ² = νs² + (n − 1)s_y² + (κn/κₙ)(ȳ − m)²
        """
        n = data.n
        # An undefined statistic has weight 0 below, but must not be NaN.
        mean = data.mean.where(n > 0, self.location)
        sd = np.where(n > 1, data.sd, 0.0)

        kappa_n = self.kappa + n
        nu_n = self.nu + n - (self.is_sigma_only & (n > 0))
        location_n = _compute_weighted_mean(self.location, self.kappa, mean, n)

        # The square root of each term of νₙsₙ², because the squares could overflow.
        root_nu_n = np.sqrt(np.where(nu_n > 0, nu_n, np.inf))
        between = np.sqrt(np.fmax(self.kappa * n / kappa_n, 0)) * (mean - self.location).high
        within = sd * (np.sqrt(np.fmax(n - 1, 0)) / root_nu_n)
        scale_n = np.hypot(np.hypot(self.root_sum_squares, between) / root_nu_n, within)
        return type(self)(location_n, kappa_n, nu_n, scale_n)

    @property
    def is_proper(self) -> Mask:
        return (self.kappa > 0) & (self.nu > 0) & (self.scale > 0)

    @property
    def is_informative(self) -> Mask:
        """Where this prior is not the noninformative one."""
        return (self.kappa > 0) | (self.scale > 0)

    @property
    def is_sigma_only(self) -> Mask:
        """Where this prior is informative on σ, and flat in μ."""
        return np.asarray((self.kappa == 0) & (self.scale > 0))

    @property
    def root_sum_squares(self) -> Floats:
        """√(νs²)."""
        return self.scale * np.sqrt(np.maximum(self.nu, 0))

    @property
    def mu(self) -> LocationScale:
        """μ ~ t(ν, m, s²/κ)."""
        scale = self.scale / np.sqrt(self.kappa)
        return LocationScale(self.location, scale, StudentT(self.nu))

    @property
    def y_new(self) -> LocationScale:
        """A new observation, ỹ ~ t(ν, m, s²(1 + 1/κ))."""
        scale = self.scale * np.sqrt(1 + 1 / self.kappa)
        return LocationScale(self.location, scale, StudentT(self.nu))

    @property
    def sigma2(self) -> ScaleDistribution:
        """σ² ~ Inv-χ²(ν, s²)."""
        return ScaleDistribution(self.scale, LogVariance(self.nu), power=2)

    @property
    def sigma(self) -> ScaleDistribution:
        """σ, the square root of `sigma2`."""
        return ScaleDistribution(self.scale, LogVariance(self.nu))

    def conditional_mu_pdf(self, mu: Floats, sigma: Floats) -> Floats:
        """Return the density of μ | σ ~ N(m, σ²/κ)."""
        return normal_pdf(mu - self.location.high, sigma / np.sqrt(self.kappa))

    def joint_pdf(self, mu: Floats, sigma: Floats) -> Floats:
        """Return p(μ, σ) = p(μ | σ) p(σ)."""
        return self.conditional_mu_pdf(mu, sigma) * self.sigma.pdf(sigma)

    def generate_draws(
        self, count: int, generator: "np.random.RandomState"
    ) -> Iterator[dict[str, Floats]]:
        """Yield each group's draws: σ² = νs²/χ²(ν), then μ ~ N(m, σ²/κ), then ỹ ~ N(μ, σ²)."""
        groups = zip(self.location.high, self.kappa, self.nu, self.scale, strict=True)
        for location, kappa, nu, scale in groups:
            sigma2 = scale**2 * (nu / generator.chisquare(nu, count))
            sigma = np.sqrt(sigma2)
            mu_offset = np.sqrt(sigma2 / kappa) * generator.randn(count)
            y_new = location + (mu_offset + sigma * generator.randn(count))
            yield {"mu": location + mu_offset, "sigma": sigma, "sigma2": sigma2, "y_new": y_new}

    def get_parameters(self, suffix: str) -> dict[str, Floats]:
        """Return the parameters by name: `suffix` is "0" for a prior, and "_n" for a posterior."""
        return {
            f"mu{suffix}": self.location.high,
            f"kappa{suffix}": self.kappa,
            f"nu{suffix}": self.nu,
            f"sigma{suffix}": self.scale,
        }

    def get_quantities(self) -> dict[str, Distribution]:
        return {"mu": self.mu, "sigma": self.sigma, "sigma2": self.sigma2, "y_new": self.y_new}

    def shift_to_origin(self) -> Self:
        return replace(self, location=DoubleFloat.from_value(np.zeros(len(self))))


def normal_pdf(deviation: Floats, sd: Floats) -> Floats:
    """Return the density of N(0, `sd`²) at `deviation`."""
    return np.asarray(np.exp(-((deviation / sd) ** 2) / 2) / (sd * float(np.sqrt(2 * np.pi))))


def _compute_weighted_mean(
    a: DoubleFloat, a_weight: Floats, b: DoubleFloat, b_weight: Floats
) -> DoubleFloat:
    """Add a correction to the value with the larger weight, so that a common offset stays exact."""
    difference = (b - a).high
    is_b_heavier = b_weight > a_weight
    correction = np.where(is_b_heavier, -difference * a_weight, difference * b_weight)
    return b.where(is_b_heavier, a) + correction / (a_weight + b_weight)
