"""The posteriors that m more values may lead to, drawn from the posterior predictive."""

import numpy as np
from scipy import special

from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.normal import NormalInvChi2

# Quasi-random points for each group. In simulation, probabilities are then within 0.01.
_FUTURES_PER_GROUP = 2048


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
