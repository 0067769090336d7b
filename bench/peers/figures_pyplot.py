"""The four figures, as plainly as pyplot allows, at the same sizes and resolution."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

y = np.loadtxt(sys.argv[1], skiprows=1)
n, mean, sd = len(y), y.mean(), y.std(ddof=1)
generator = np.random.RandomState(0)
sigma = sd * np.sqrt((n - 1) / generator.chisquare(n - 1, 1000))
mu = generator.normal(mean, sigma / n**0.5)
y_new = generator.normal(mu, sigma)
mu_grid, sigma_grid, y_grid = (
    np.linspace(90, 150, 200),
    np.linspace(10, 60, 200),
    np.linspace(50, 185, 200),
)
p_mu = stats.t.pdf(mu_grid, n - 1, mean, sd / n**0.5)
p_sigma = 2 * sigma_grid * stats.invgamma.pdf(sigma_grid**2, (n - 1) / 2, scale=(n - 1) * sd**2 / 2)
density = stats.norm.pdf(mu_grid, mean, sigma_grid[:, None] / n**0.5) * p_sigma[:, None]
conditionals = stats.norm.pdf(mu_grid, mean, sigma[:, None] / n**0.5)


def draw_contours(axes):
    axes.contour(mu_grid, sigma_grid, density, 4)
    axes.set(xlabel="μ", ylabel="σ")


def save_figure(figure, name):
    figure.legend()
    figure.savefig(f"{name}.png", dpi=150)


figure, ((top, corner), (main, right)) = plt.subplots(2, 2, figsize=(6.8, 6.6))
corner.remove()
draw_contours(main)
main.scatter(mu, sigma, 5, label="draws")
top.plot(mu_grid, p_mu, lw=5, label="exact")
top.plot(mu_grid, stats.gaussian_kde(mu)(mu_grid), "k--", label="KDE")
right.plot(p_sigma, sigma_grid, stats.gaussian_kde(sigma)(sigma_grid), sigma_grid)
save_figure(figure, "joint")

figure, (main, right) = plt.subplots(1, 2, figsize=(7.2, 5.6))
draw_contours(main)
main.axhline(sigma[0], label="first draw of σ")
main.plot(mu_grid, sigma[0] + 100 * conditionals[0], "--", label="μ given σ")
main.plot(mu[0], sigma[0], "D", label="first draw")
right.plot(p_sigma, sigma_grid)
save_figure(figure, "factored")

figure, (top, bottom) = plt.subplots(2, sharey=True, figsize=(6.8, 6.2))
top.plot(mu_grid, conditionals[:25].T, "g")
bottom.plot(mu_grid, p_mu, lw=5, label="exact")
bottom.plot(mu_grid, conditionals.mean(axis=0), "k--", label="average")
save_figure(figure, "mixture")

figure, (main, single_draw, all_draws) = plt.subplots(1, 3, figsize=(11, 4.4))
draw_contours(main)
main.scatter(mu, sigma, 5, label="draws")
main.plot(mu[0], sigma[0], "D", label="first draw")
single_draw.plot(y_grid, stats.norm.pdf(y_grid, mu[0], sigma[0]), y_new[0], 0, "D")
all_draws.plot(
    y_grid, stats.t.pdf(y_grid, n - 1, mean, sd * (1 + 1 / n) ** 0.5), label="predictive"
)
all_draws.scatter(y_new, -0.002 * generator.rand(1000), 5)
save_figure(figure, "predictive")
