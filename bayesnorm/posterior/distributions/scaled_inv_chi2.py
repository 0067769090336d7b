"""Standard distributions of a variance and of a ratio of variances, on the log scale.

There they are smooth and unimodal for every ν, and a width of 10⁻⁶ at ν = 10¹² loses no precision.
"""

from abc import ABC, abstractmethod
from math import factorial
from typing import Self

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, array_dataclass, map_distinct
from bayesnorm.numerics.roots import add_derivative, solve_newton

# Taylor coefficients of Temme's c₀(η) and c₁(η), highest power first.
_TEMME_C0 = [1 / 25515, -139 / 777600, 1 / 2835, 1 / 864, -2 / 135, 1 / 12, -1 / 3]
_TEMME_C1 = [1 / 4860, -77 / 77760, 1 / 378, -1 / 288, -1 / 540]
_TEMME_MIN_SHAPE = 5e4
_EXP_SERIES = [1 / factorial(power) for power in range(13, 1, -1)]
_MIN_LEVEL = 1e-13  # a shorter HDI is below the accuracy of the tails


def _compute_exp_remainder(x: Floats) -> Floats:
    """Return eˣ − 1 − x, without cancellation near 0."""
    return np.where(np.abs(x) < 0.25, x * x * np.polyval(_EXP_SERIES, x), np.expm1(x) - x)


def compute_log_gamma_ratio(a: Floats) -> Floats:
    """log(Γ(a + ½) / (Γ(a) √a)), by Stirling's series where the log-gammas would cancel."""
    series = np.polyval([-31 / 18432, 17 / 14336, -1 / 640, 1 / 192, -1 / 8], a**-2.0) / a
    direct = special.gammaln(a + 0.5) - special.gammaln(a) - np.log(a) / 2
    return np.where(a > 15, series, np.where(a > 0, direct, np.nan))


def _compute_gamma_tail(a: Floats, u: Floats, is_upper: bool) -> Floats:
    """P(G > a·eᵘ), or P(G < a·eᵘ), for G ~ Gamma(a).

    SciPy's incomplete gamma function loses its far tails at large a, so there this is Temme's
    uniform expansion, ½ erfc(η√(a/2)) + e^(−aη²/2) (c₀ + c₁/a)/√(2πa), with η²/2 = eᵘ − 1 − u.
    """
    is_large = a >= _TEMME_MIN_SHAPE
    moderate_a = np.where(is_large, 1.0, a)
    tail = (special.gammaincc if is_upper else special.gammainc)(moderate_a, moderate_a * np.exp(u))
    if not is_large.any():
        return np.asarray(tail)
    sign = 1 if is_upper else -1
    u = np.clip(u, -1, 1)
    eta = np.sign(u) * np.sqrt(2 * _compute_exp_remainder(u))
    series = np.polyval(_TEMME_C0, eta) + np.polyval(_TEMME_C1, eta) / a
    correction = np.exp(-a * eta**2 / 2) / np.sqrt(2 * np.pi * a) * series
    return np.asarray(
        np.where(is_large, special.ndtr(-sign * eta * np.sqrt(a)) + sign * correction, tail)
    )


@array_dataclass
class LogScaleDistribution(ColumnarRecord, ABC):
    """A unimodal variable W near zero. With `power` k, e^(kW/2) is a scale: σ at 1, σ² at 2."""

    @property
    @abstractmethod
    def width(self) -> Floats:
        """The approximate sd of W."""

    @abstractmethod
    def cdf(self, w: Floats) -> Floats: ...

    @abstractmethod
    def sf(self, w: Floats) -> Floats: ...

    @abstractmethod
    def relative_log_pdf(self, w: Floats) -> Floats:
        """log p(w) − log p(0); the mode is at 0."""

    @abstractmethod
    def log_pdf(self, w: Floats) -> Floats: ...

    @abstractmethod
    def compute_moments(self, power: int) -> tuple[Floats, Floats]:
        """Return the mean and sd of e^(kW/2)."""

    @abstractmethod
    def find_equal_density_points(self, length: Floats, power: int) -> tuple[Floats, Floats]:
        """Return the two W, `length` apart, at which e^(kW/2) has equal density."""

    def invert_tail(self, mass: Floats | float, side: int) -> Floats:
        """Return the w with P(W < w) = `mass` if `side` is −1, or P(W > w) if it is 1."""

        @add_derivative
        def compute_residual(z: Floats, distribution: Self, mass: Floats) -> Floats:
            tail = distribution.sf if side > 0 else distribution.cdf
            return side * np.log(mass / tail(z * distribution.width))

        def solve_distinct(mass: Floats, *nu: Floats) -> Floats:
            distribution, initial = type(self)(*nu), -side * special.ndtri(mass)
            z = solve_newton(compute_residual, initial, distribution, mass)
            return np.where(np.isfinite(initial), z, initial) * distribution.width

        return map_distinct(solve_distinct, mass, *vars(self).values())

    def find_hdi(self, level: float, power: int) -> Floats:
        """Return the two W that bound the highest-density interval of e^(kW/2).

        `HdiSearch` compares two rounded log densities, which loses digits if the interval is short.
        """
        mass = max(level, _MIN_LEVEL)

        @add_derivative
        def compute_residual(log_length: Floats, distribution: Self) -> Floats:
            low, high = distribution.find_equal_density_points(np.exp(log_length), power)
            return np.log((1 - mass) / (distribution.cdf(low) + distribution.sf(high)))

        def solve_distinct(*nu: Floats) -> Floats:
            distribution = type(self)(*nu)
            initial = np.log(2 * np.sqrt(2) * special.erfinv(mass) * distribution.width)
            length = np.exp(solve_newton(compute_residual, initial, distribution))
            return np.stack(distribution.find_equal_density_points(length, power))

        return map_distinct(solve_distinct, *vars(self).values())

    def find_mode(self, power: int) -> Floats:
        """Return the W at the mode of e^(kW/2)."""
        return self.find_equal_density_points(1e-100 * self.width, power)[0]

    def find_support(self, depth: Floats | float) -> tuple[Floats, Floats]:
        """Return two W beyond which the density is below e^(−`depth`) of its maximum.

        The log density is concave, so Newton's method converges to them from outside. It needs no
        bracket, and a few digits suffice, so this is several times as fast as `solve_newton`.
        """
        w = np.multiply.outer([-1, 1], np.ones_like(self.width)) * np.sqrt(2 * depth) * self.width
        w = np.clip(w, -np.log(4 * depth) - 1, np.log(4 * depth) + 1)
        increment = 1e-5 * self.width
        for _ in range(6):
            height = self.relative_log_pdf(w)
            w = w - (height + depth) * increment / (self.relative_log_pdf(w + increment) - height)
        return w[0], w[1]


@array_dataclass
class LogVariance(LogScaleDistribution):
    """W = log(σ²/s²) for σ² ~ Inv-χ²(ν, s²). With a = ν/2, a·e^(−W) is Gamma(a)."""

    nu: Floats

    @property
    def width(self) -> Floats:
        return np.sqrt(2 / self.nu)

    def cdf(self, w: Floats) -> Floats:
        return _compute_gamma_tail(self.nu / 2, -w, is_upper=True)

    def sf(self, w: Floats) -> Floats:
        return _compute_gamma_tail(self.nu / 2, -w, is_upper=False)

    def relative_log_pdf(self, w: Floats) -> Floats:
        return -self.nu / 2 * _compute_exp_remainder(-w)

    def log_pdf(self, w: Floats) -> Floats:
        return _compute_log_max_pdf(self.nu / 2) + self.relative_log_pdf(w)

    def compute_moments(self, power: int) -> tuple[Floats, Floats]:
        """E σ² = s² a/(a−1), and (E σ)²/E σ² = Γ(a−½)²/(Γ(a) Γ(a−1))."""
        a = self.nu / 2
        second_moment = np.where(a > 1, a / (a - 1), np.nan)
        if power == 2:
            return second_moment, np.where(a > 2, second_moment / np.sqrt(a - 2), np.nan)
        mean = np.sqrt(a / (a - 0.5)) * np.exp(-compute_log_gamma_ratio(a - 0.5))
        return mean, np.sqrt(-second_moment * np.expm1(2 * compute_log_gamma_ratio(a - 1)))

    def find_equal_density_points(self, length: Floats, power: int) -> tuple[Floats, Floats]:
        """Equal densities, L apart, have e^(−w_high) = (1 + k/ν) L/(e^L − 1)."""
        high = np.log(np.expm1(length) / length) - np.log1p(power / self.nu)
        return high - length, high


@array_dataclass
class LogVarianceRatio(LogScaleDistribution):
    """W = log F for F ~ F(ν₁, ν₂), so that ν₁F/(ν₁F + ν₂) is Beta(ν₁/2, ν₂/2)."""

    nu1: Floats
    nu2: Floats

    @property
    def width(self) -> Floats:
        return np.sqrt(2 / self.nu1 + 2 / self.nu2)

    def cdf(self, w: Floats) -> Floats:
        a, b = self.nu1 / 2, self.nu2 / 2
        log_odds = w + np.log(self.nu1 / self.nu2)
        # Only the smaller of x and 1 − x has full precision.
        x = special.expit(-np.abs(log_odds))
        return np.asarray(
            np.where(log_odds < 0, special.betainc(a, b, x), special.betaincc(b, a, x))
        )

    def sf(self, w: Floats) -> Floats:
        return LogVarianceRatio(self.nu2, self.nu1).cdf(-w)

    def relative_log_pdf(self, w: Floats) -> Floats:
        # Written from the side of the smaller ν, where the two terms do not cancel.
        w = np.where(self.nu1 <= self.nu2, w, -w)
        a, total = np.minimum(self.nu1, self.nu2) / 2, (self.nu1 + self.nu2) / 2
        return a * w - total * np.log1p(a / total * np.expm1(w))

    def log_pdf(self, w: Floats) -> Floats:
        a, b = self.nu1 / 2, self.nu2 / 2
        return (
            _compute_log_max_pdf(a)
            + _compute_log_max_pdf(b)
            - _compute_log_max_pdf(a + b)
            + self.relative_log_pdf(w)
        )

    def compute_moments(self, power: int) -> tuple[Floats, Floats]:
        """Return the moments of √F = √(χ₁²/ν₁)·√(ν₂/χ₂²). `power` must be 1."""
        log_ratio = compute_log_gamma_ratio(self.nu1 / 2)
        mean = np.exp(log_ratio) * LogVariance(self.nu2).compute_moments(1)[0]
        return mean, mean * np.sqrt(
            np.expm1(-2 * (log_ratio + compute_log_gamma_ratio(self.nu2 / 2 - 1)))
        )

    def find_equal_density_points(self, length: Floats, power: int) -> tuple[Floats, Floats]:
        """Equal densities, L apart, have e^w_low = (ν₂/ν₁)(1 − e^(−cL))/(e^((1−c)L) − 1).

        Here c = (ν₁ − k)/(ν₁ + ν₂). At c ≤ 0 the density is highest at zero, and w_high = log L.
        """
        total = self.nu1 + self.nu2
        c, complement = (self.nu1 - power) / total, (self.nu2 + power) / total
        low = np.log(-self.nu2 / self.nu1 * np.expm1(-c * length) / np.expm1(complement * length))
        return np.where(c > 0, low, -np.inf), np.where(c > 0, low + length, np.log(length))


def _compute_log_max_pdf(a: Floats) -> Floats:
    """log(aᵃ e⁻ᵃ/Γ(a)), the density of log(G/a) at 0 for G ~ Gamma(a)."""
    stirling = np.polyval([-1 / 1680, 1 / 1260, -1 / 360, 1 / 12], a**-2.0) / a
    direct = a * np.log(a) - a - special.gammaln(a)
    return np.asarray(np.where(a > 20, np.log(a / (2 * np.pi)) / 2 - stirling, direct))
