"""Symmetric standard distributions, and Student's t."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import (
    ColumnarRecord,
    Floats,
    Ints,
    Mask,
    array_dataclass,
    map_distinct,
)
from bayesnorm.numerics.panels import MIN_EXPONENT
from bayesnorm.posterior.distributions.scaled_inv_chi2 import compute_log_gamma_ratio

# log1p takes three times as long as log, and its accuracy matters only when ν is this large.
LOG1P_MIN_NU = 1000


class SymmetricDistribution(ColumnarRecord, ABC):
    """The part of a `StandardDistribution` that follows from one mode, and symmetry about 0."""

    @abstractmethod
    def sf(self, z: Floats) -> Floats:
        """Return P(Z > z)."""

    @abstractmethod
    def isf(self, tail: Floats) -> Floats:
        """Return the z with P(Z > z) = `tail`, for 0 < `tail` < ½."""

    @property
    def width(self) -> Floats:
        return np.ones(len(self))

    def compute_half_width(self, level: float) -> Floats:
        """Return the z with P(|Z| < z) = `level`."""
        return self.isf(np.array((1 - level) / 2))

    def compute_tails(self, z: Floats) -> tuple[Floats, Floats]:
        return complete_tails(self.sf(np.abs(z)), is_lower=z < 0)

    def invert_tail(self, mass: Floats, side: Ints) -> Floats:
        tail = np.minimum(mass, 1 - mass)
        is_interior = (tail > 0) & (tail < 0.5)
        z = self.isf(np.where(is_interior, tail, 0.25)) if is_interior.any() else self.width
        z = np.select([is_interior, tail == 0, tail == 0.5], [z, np.inf, 0.0], np.nan)
        return np.asarray(side * np.sign(0.5 - mass) * z)


@array_dataclass
class StudentT(SymmetricDistribution):
    """The t distribution with ν degrees of freedom: p(z) ∝ (1 + z²/ν)^(−(ν+1)/2)."""

    nu: Floats

    @property
    def moments(self) -> Floats:
        sd = np.where(self.nu > 2, np.sqrt(self.nu / (self.nu - 2)), np.nan)
        return np.stack([np.where(self.nu > 1, 0.0, np.nan), sd])

    @cached_property
    def log_max_pdf(self) -> Floats:
        """log p(0)."""
        return compute_log_gamma_ratio(self.nu / 2) - float(np.log(2 * np.pi)) / 2

    def log_pdf(self, z: Floats) -> Floats:
        return self.log_max_pdf - (self.nu + 1) / 2 * np.log1p(z * z / self.nu)

    def differentiate_log_pdf(self, z: Floats) -> Floats:
        return -(self.nu + 1) * z / (self.nu + z * z)

    def to_differentiable(self, level: float) -> Self:
        return self

    def sf(self, z: Floats) -> Floats:
        """Return P(Z > z). At ν = 1 SciPy loses digits near 0, so the arctangent is used."""
        tail = np.asarray(special.stdtr(self.nu, -z))
        return np.where(self.nu == 1, np.arctan2(1, z) / np.pi, tail) if 1 in self.nu else tail

    def isf(self, tail: Floats) -> Floats:
        z = np.abs(special.stdtrit(self.nu, tail))
        # Where stdtrit overflows, the tail is the power law p(0)·ν^((ν−1)/2)·z^(−ν).
        log_z = (self.log_max_pdf + (self.nu - 1) / 2 * np.log(self.nu) - np.log(tail)) / self.nu
        z = np.where(np.isinf(z), np.exp(log_z), z)
        # One Newton step restores the digits that stdtrit loses at some ν.
        step = (self.sf(z) - tail) / np.exp(self.log_pdf(z))
        return z + np.where(np.isfinite(step), step, 0.0)

    def compute_half_width(self, level: float) -> Floats:
        def solve_distinct(nu: Floats) -> Floats:
            if level >= 0.5:
                return StudentT(nu).isf(np.array((1 - level) / 2))
            # Z²/(ν + Z²) is Beta(½, ν/2), which avoids the rounding of ½ + level/2.
            fraction = special.betaincinv(0.5, nu / 2, level)
            return np.asarray(np.sqrt(nu * fraction / (1 - fraction)))

        return map_distinct(solve_distinct, self.nu)


def complete_tails(tail: Floats, is_lower: Mask) -> tuple[Floats, Floats]:
    """Return the lower and upper tails, given the lower where `is_lower` and else the upper."""
    return np.where(is_lower, tail, 1 - tail), np.where(is_lower, 1 - tail, tail)


def compute_log_t_kernel(
    y: Floats, nu: Floats | float, location: Floats | float, inverse_scale: Floats
) -> Floats:
    """Return log(p(z)/p(0)) of t(ν) at z = (y − location)·inverse_scale; ν = ∞ is the normal.

    This is the innermost loop of most models, so it operates in place.
    """
    max_nu = np.max(nu)
    z: Floats = y - location
    factor = inverse_scale / np.sqrt(2 if max_nu == np.inf else nu)
    z = np.multiply(z, factor, out=z if z.size >= np.broadcast(z, factor).size else None)
    z *= z
    if max_nu == np.inf:
        return np.negative(z, out=z)
    z = np.log1p(z, out=z) if max_nu > LOG1P_MIN_NU else np.log(np.add(z, 1, out=z), out=z)
    return np.multiply(z, -(nu + 1) / 2, out=z)


def compute_t_kernel(
    y: Floats, nu: Floats | float, location: Floats | float, inverse_scale: Floats
) -> Floats:
    """Return the exponential of `compute_log_t_kernel`."""
    logs = compute_log_t_kernel(y, nu, location, inverse_scale)
    return np.exp(np.maximum(logs, MIN_EXPONENT, out=logs), out=logs)


def choose_panel_width(nu: Floats) -> Floats:
    """Return the `InitialEstimate.width` for t(ν): at √ν/4, log p is a multiple of log cosh u."""
    return np.minimum(np.sqrt(nu) / 4, 1.2)
