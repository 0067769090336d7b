"""Posteriors by dense fixed rules and textbook formulas, sharing nothing with the product."""

import numpy as np
from scipy import special, stats

QUANTILE_PROBABILITIES = np.array([0.025, 0.5, 0.975])


def make_rule(edges, order=8):
    nodes, weights = np.polynomial.legendre.leggauss(order)
    edges = np.unique(edges)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def normalize_masses(logs, weights):
    mass = np.exp(np.nan_to_num(logs - np.nanmax(logs), nan=-np.inf)) * weights
    return mass / mass.sum()


def compute_quantiles(posterior):
    return {
        name: marginal.compute_quantile(QUANTILE_PROBABILITIES)
        for name, marginal in posterior.get_quantities().items()
    }


def compute_grid_cdf(log_likelihood, quantiles, noise_cdf, singularities=(), min_step=1e-8):
    """Return the masses below `quantiles`, with a rule refined around each μ in `singularities`."""
    low, center, high = quantiles["mu"]
    steps = (high - low) * 2.0 ** np.arange(np.log2(min_step), 30)
    refined_edges = [value + side * steps for value in singularities for side in (-1, 1)]
    uniform_edges = center + (high - low) / 4 * np.sinh(np.arange(-21, 21, 0.35))
    mu, mu_weights = make_rule(
        np.concatenate([quantiles["mu"], uniform_edges, singularities, *refined_edges]), 6
    )
    logs = np.log(quantiles["sigma"])
    central_edges = logs[1] + np.ptp(logs) * np.arange(-3, 3, 0.125)
    s, s_weights = make_rule(
        np.r_[logs, central_edges, logs[1] + np.arange(np.log(min_step), 21, 0.5)], 6
    )
    mu, sigma = mu[:, None], np.exp(s)
    mass = normalize_masses(log_likelihood(mu, sigma), mu_weights[:, None] * s_weights)
    mu, sigma, mass = (
        np.broadcast_to(array, mass.shape)[mass > 1e-14] for array in (mu, sigma, mass)
    )
    return {
        "mu": [mass[mu < value].sum() for value in quantiles["mu"]],
        "sigma": [mass[sigma < value].sum() for value in quantiles["sigma"]],
        "y_new": [mass @ noise_cdf((value - mu) / sigma) for value in quantiles["y_new"]],
    }


def make_t_likelihood(values, df):
    def compute_log_likelihood(mu, sigma):
        terms = zip(*np.unique(values, return_counts=True), strict=True)
        kernel = sum(count * np.log1p(((y - mu) / sigma) ** 2 / df) for y, count in terms)
        return -(df + 1) / 2 * kernel - len(values) * np.log(sigma)

    return compute_log_likelihood


def make_interval_likelihood(lowers, uppers):
    """An interval of no length is a measured value."""

    def compute_term(low, high, mu, sigma):
        a, b = (low - mu) / sigma, (high - mu) / sigma
        if low == high:
            return -a * a / 2 - np.log(sigma)
        a, b = np.where(a + b > 0, -b, a), np.where(a + b > 0, -a, b)
        return special.log_ndtr(b) + np.log(-np.expm1(special.log_ndtr(a) - special.log_ndtr(b)))

    ends, counts = np.unique(np.c_[lowers, uppers], axis=0, return_counts=True)
    return lambda *point: sum(
        n * compute_term(*interval, *point) for interval, n in zip(ends, counts, strict=True)
    )


def solve_least_squares(values, roots):
    """For covariances σ²·CC′: log |C|, κ, μ's location, and the sum of squares."""
    ones, y = np.linalg.solve(roots, np.c_[np.ones(len(values)), values][None]).transpose(2, 0, 1)
    kappa = (ones * ones).sum(axis=1)
    location = (ones * y).sum(axis=1) / kappa
    squares = ((y - location[:, None] * ones) ** 2).sum(axis=1)
    return np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1), kappa, location, squares


def compute_mixture_masses(quantiles, values, roots, weights, nu, new_variance):
    log_root, kappa, location, squares = solve_least_squares(values, roots)
    mass = normalize_masses(-log_root - np.log(kappa) / 2 - nu / 2 * np.log(squares), weights)
    scale = np.sqrt(squares / nu)
    cdfs = {
        "mu": stats.t(nu, location, scale / np.sqrt(kappa)).cdf,
        "sigma": lambda value: stats.chi2(nu).sf(squares / value**2),
        "y_new": stats.t(nu, location, scale * np.sqrt(new_variance + 1 / kappa)).cdf,
    }
    return (
        mass,
        squares,
        {name: [mass @ f(value) for value in quantiles[name]] for name, f in cdfs.items()},
    )


def compute_ar1_cdf(values, quantiles):
    x, weights = make_rule(np.r_[np.arange(-20, 20, 0.25), np.arctanh(quantiles["rho"])])
    rho, lag = np.tanh(x), np.subtract.outer(*[np.arange(len(values))] * 2)
    roots = np.tril(rho[:, None, None] ** np.abs(lag))
    roots[:, :, 1:] /= np.cosh(x)[:, None, None]
    mass, _, masses = compute_mixture_masses(
        quantiles, values, roots, weights / np.cosh(x) ** 2, len(values) - 1, 1
    )
    return masses | {"rho": [mass[rho < value].sum() for value in quantiles["rho"]]}


def compute_jeffreys_prior(batches, ratio):
    """Return λ·√Σwⱼ² at each λ in `ratio`."""
    sizes = np.unique(batches, return_counts=True)[1][:, None]
    return ratio * np.linalg.norm(sizes / (1 + sizes * ratio**2), axis=0)


def compute_batch_cdf(values, batches, quantiles, first_theta, tau_prior):
    """Include the first batch's θ, computed as a best linear prediction."""
    x, weights = make_rule(np.arange(-22, 15.5, 0.25))
    ratio, same, nu = np.exp(x), np.equal.outer(batches, batches), len(values) - 2
    if tau_prior == "jeffreys":
        nu, weights = nu + 1, weights * compute_jeffreys_prior(batches, ratio)
    covariances = np.eye(len(values)) + ratio[:, None, None] ** 2 * same
    roots = np.linalg.cholesky(covariances)
    mass, squares, masses = compute_mixture_masses(
        quantiles, values, roots, weights * ratio, nu, 1 + ratio**2
    )
    _, kappa, location, _ = solve_least_squares(values, roots)
    shared = ratio[:, None] ** 2 * same[0]
    gains = np.linalg.solve(covariances, shared[..., None])[..., 0]
    residual_gain = 1 - gains.sum(axis=1)
    variance = np.abs(ratio**2 - (gains * shared).sum(axis=1)) + residual_gain**2 / kappa
    theta = stats.t(nu, gains @ values + residual_gain * location, np.sqrt(variance * squares / nu))
    return masses | {
        "tau": [
            mass @ stats.chi2(nu).sf(squares * (ratio / value) ** 2) for value in quantiles["tau"]
        ],
        "theta": [mass @ theta.cdf(value) for value in first_theta],
    }
