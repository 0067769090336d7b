"""The posteriors that m more values may lead to, drawn from the posterior predictive."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.normal import NormalInvChi2, normal_pdf

# Quasi-random points for each group. In simulation, probabilities are then within 0.01.
_FUTURES_PER_GROUP = 2048
_SCORES, _WEIGHTS = hermegauss(16)


def generate_uniforms(group_count: int, seed: int) -> Floats:
    """Return a randomly shifted Kronecker sequence, shaped (group, 2, future).

    In d dimensions its steps are the powers of 1/φ, where φ^(d+1) = φ + 1.
    """
    dimension_count, root = 2 * group_count, 2.0
    for _ in range(50):
        root = (1 + root) ** (1 / (dimension_count + 1))
    steps = root ** -np.arange(1.0, dimension_count + 1)
    shifts = np.random.RandomState(seed).rand(dimension_count, 1)
    points = (shifts + np.outer(steps, np.arange(_FUTURES_PER_GROUP * group_count))) % 1
    return points.reshape(group_count, 2, -1)


def simulate_futures(
    posterior: NormalInvChi2, m: int, uniforms: Floats, pool_size: int = 0
) -> NormalInvChi2:
    """Return the futures of each group in turn, after `m` more values for each.

    The sum of squares νs² first grows by the new values' spread, which has d = m − 1 degrees of
    freedom: it is divided by Beta(ν/2, d/2). The location then moves by s√(1/κ − 1/(κ + m))·t(ν),
    with the updated ν and s, which adds one more degree of freedom and the factor 1 + t²/ν.

    Parameters
    ----------
    uniforms
        From `generate_uniforms`.
    pool_size
        If the groups share one σ, the number of all the groups that do so.
    """
    if not pool_size:
        return NormalInvChi2.concatenate(
            [
                simulate_futures(posterior[[index]], m, uniforms[[index]], pool_size=1)
                for index in range(len(posterior))
            ]
        )
    nu, root_ss = posterior.nu[0], posterior.root_sum_squares[0]
    if spread_df := pool_size * m - len(posterior):
        root_ss /= np.sqrt(special.betaincinv(nu / 2, spread_df / 2, uniforms[0, 0]))
        nu += spread_df
    shifts = []
    for kappa, (_, uniform) in zip(posterior.kappa, uniforms, strict=True):
        t = special.stdtrit(nu, uniform)
        shifts.append(t * root_ss * np.sqrt(m / (kappa * (kappa + m) * nu)))
        root_ss, nu = root_ss * np.sqrt(1 + t**2 / nu), nu + 1
    present = posterior[np.arange(len(posterior)).repeat(uniforms.shape[-1])]
    return NormalInvChi2(
        # An exact location may be the logarithm of 0, which takes no arithmetic.
        location=present.location.where(
            present.scale == 0, present.location + np.concatenate(shifts)
        ),
        kappa=present.kappa + m,
        nu=np.full(len(present), nu),
        scale=np.tile(root_ss / np.sqrt(nu), len(posterior)),
    )


@array_dataclass
class FutureEffectSize(ColumnarRecord):
    """(μ₁ − μ₂)/S with S² = (σ₁² + σ₂²)/2, for futures that share ν₁ and ν₂.

    Given σ₁ and σ₂ it is normal. A Gauss-Hermite rule over both gives probabilities to about 10⁻³,
    which suffices for verdicts, at under a hundredth of the cost of `compute_effect_size`.
    """

    first: NormalInvChi2
    second: NormalInvChi2

    def compute_tails(self, x: DoubleFloat) -> tuple[Floats, Floats]:
        below = self._average(lambda deviation, sd: special.ndtr(deviation / sd), x)
        return below, 1 - below

    def pdf(self, x: DoubleFloat) -> Floats:
        return self._average(normal_pdf, x)

    def _average(self, kernel: Callable[[Floats, Floats], Floats], x: DoubleFloat) -> Floats:
        """Return the mean over σ₁ and σ₂ of kernel(x − conditional mean, conditional sd)."""
        first, second = self.first, self.second
        first_variances, second_variances = (
            np.outer(side.nu[0] / special.chdtri(side.nu[0], special.ndtr(_SCORES)), side.scale**2)
            for side in (first, second)
        )
        difference = (first.location - second.location).high
        total = np.zeros(())
        for weight, variance in zip(_WEIGHTS, first_variances, strict=True):
            scale = np.sqrt((variance + second_variances) / 2)
            sd = np.sqrt(variance / first.kappa + second_variances / second.kappa) / scale
            total = total + weight * _WEIGHTS @ kernel(
                x.high[..., None, :] - difference / scale, sd
            )
        return np.asarray(total / _WEIGHTS.sum() ** 2)
