"""The four textbook figures: `joint`, `factored`, `mixture` and `predictive`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.errors import format_count
from bayesnorm.figures.charts import kde
from bayesnorm.figures.charts.axis import Axis, Span, make_density_axis, pad_span
from bayesnorm.figures.charts.chart import Annotation, Chart, Mark, Panel, PlotElement, make_mark
from bayesnorm.figures.charts.titles import make_quantity_axis
from bayesnorm.number_formatting import format_percent
from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.derived.contours import compute_contours
from bayesnorm.posterior.normal import NormalInvChi2, normal_pdf

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit

CONTOUR_MASSES = (0.5, 0.8, 0.95, 0.99)
# More points would only overlap. Density estimates use every draw.
MAX_SCATTER_POINTS = 20_000
_MIXTURE_COMPONENT_COUNT = 25

# With few values the tails are very long. μ and y_new are shown up to these multiples of the scale,
# and σ up to this multiple of its 35% quantile.
_MAX_SCALES = {"mu": 11, "y_new": 8}
_MAX_SIGMA_RATIO = 6
_Y_NEW_TAIL = 0.0025
_AXIS_PADDING = 0.07
# The size of a contour's label, as fractions of the panel.
_LABEL_WIDTH, _LABEL_HEIGHT = 0.09, 0.045
_CONDITIONAL_HEIGHT = 0.22  # as a fraction of the σ axis
_JITTER_STRIP_HEIGHT = 0.16  # as a fraction of the peak density
_GOLDEN_RATIO_FRACTION = (5**0.5 - 1) / 2
_SIGMA_AXIS_MARGIN = 0.85  # inches, for its title and tick labels


class PosteriorView:
    """One group's posterior and draws, with the ranges that its figures share.

    In `posterior`, in `draws` and on the axes, μ and y_new are measured from the location of the
    fit's posterior.
    """

    def __init__(self, fit: Fit, draws: Mapping[str, Floats]) -> None:
        self.fit = fit
        self.draws = draws
        self.posterior = fit.fitted.posterior.shift_to_origin()
        self.quantities = self.posterior.get_quantities()
        self._contours = compute_contours(self.posterior, CONTOUR_MASSES)
        self._spans = {name: self._compute_span(name) for name in ("mu", "sigma", "y_new")}

    def make_axis(self, name: str, *included: float) -> Axis:
        """Return an axis over the user's range, or else the posterior and `included`."""
        low, high = pad_span([*self._spans[name], *included], _AXIS_PADDING)
        axis = make_quantity_axis(self.fit, name)
        if name == "sigma":
            axis = axis.replace_range((max(low, 0), high))
        else:
            axis = axis.replace_range((low, high), self.fit.fitted.posterior.location)
        return axis.apply_user_range(getattr(self.fit.settings.figures, f"{name}_limits"))

    def make_grid(self, name: str, axis: Axis) -> Floats:
        """Return positions on `axis` that are densest around the mode of the quantity `name`."""
        low, high = self._spans[name]
        mode_span = (low, (3 * low + high) / 4) if name == "sigma" else (low / 4, high / 4)
        return axis.make_grid((low, high), mode_span)

    def build_contour_elements(self, mu_axis: Axis, sigma_axis: Axis) -> list[PlotElement]:
        """Show the contours, each with its mass at the highest point where a label fits."""
        lines, labels = [], list[Annotation]()
        for mass, (mu, sigma) in zip(CONTOUR_MASSES, self._contours, strict=True):
            lines.append(Mark("contour", mu, sigma, "exact contours"))
            x, y = mu_axis.to_fraction(mu), sigma_axis.to_fraction(sigma)
            is_free = (abs(x - 0.5) < 0.46) & (abs(y - 0.5) < 0.47)  # clear of the panel's edges
            for label in labels:
                is_beside = abs(x - mu_axis.to_fraction(label.x)) >= _LABEL_WIDTH
                is_free &= is_beside | (abs(y - sigma_axis.to_fraction(label.y)) >= _LABEL_HEIGHT)
            if is_free.any():
                index = np.argmax(np.where(is_free, y, -1))
                labels.append(Annotation(mu[index], sigma[index], format_percent(mass)))
        return [*lines, *labels]

    def _compute_span(self, name: str) -> Span:
        """Return the extent of the outer contour, or of the bulk of y_new, less very long tails."""
        compute_quantile = self.quantities[name].compute_quantile
        mu, sigma = self._contours[-1]
        if name == "sigma":
            high = min(np.nanmax(sigma), _MAX_SIGMA_RATIO * compute_quantile(0.35)[0])
            return float(np.nanmin(sigma)), float(high)
        if name == "mu":
            low, high = np.nanmin(mu), np.nanmax(mu)
        else:
            low, high = compute_quantile(_Y_NEW_TAIL)[0], compute_quantile(1 - _Y_NEW_TAIL)[0]
        # For a t distribution, the outer two of these lie about one scale from the median.
        lower, median, upper = (compute_quantile(p)[0] for p in (0.23, 0.5, 0.77))
        return (
            float(max(low, median - _MAX_SCALES[name] * (median - lower))),
            float(min(high, median + _MAX_SCALES[name] * (upper - median))),
        )


def build_joint_chart(view: PosteriorView) -> Chart:
    """Show the joint posterior of μ and σ, with both marginals."""
    mu_draws, sigma_draws = view.draws["mu"], view.draws["sigma"]
    mu_axis, sigma_axis = view.make_axis("mu"), view.make_axis("sigma")
    mu, sigma = view.make_grid("mu", mu_axis), view.make_grid("sigma", sigma_axis)
    mu_curves = [Mark("exact", mu, view.quantities["mu"].pdf(mu), "exact marginal")]
    sigma_curves = [Mark("exact", view.quantities["sigma"].pdf(sigma), sigma)]
    if len(mu_draws) > 1:
        mu_density = kde.estimate_density(mu_draws, mu)
        sigma_density = kde.estimate_positive_density(sigma_draws, sigma)
        mu_curves.append(Mark("estimate", mu, mu_density, "KDE of the draws"))
        sigma_curves.append(Mark("estimate", sigma_density, sigma))
    joint = [
        _make_scatter(mu_draws, sigma_draws),
        *view.build_contour_elements(mu_axis, sigma_axis),
    ]
    mu_density_axis = make_density_axis(max(curve.y.max() for curve in mu_curves))
    sigma_density_axis = make_density_axis(max(curve.x.max() for curve in sigma_curves))
    return Chart(
        "Joint posterior of μ and σ",
        [
            Panel(mu_axis, sigma_axis, joint, row=1),
            Panel(mu_axis.unlabeled, mu_density_axis, mu_curves),
            Panel(sigma_density_axis, sigma_axis.unlabeled, sigma_curves, row=1, column=1),
        ],
        size=(6.8, 6.6),
        height_ratios=(1, 2.7),
        width_ratios=(2.6, 1),
        left_margin=_SIGMA_AXIS_MARGIN,
        has_legend_cell=True,
    )


def build_factored_chart(view: PosteriorView, posterior: NormalInvChi2) -> Chart:
    """Show how the first draw is made: σ from its marginal, then μ given that σ."""
    first_mu, first_sigma = view.draws["mu"][0], view.draws["sigma"][0]
    curve_height = _CONDITIONAL_HEIGHT * view.make_axis("sigma", first_sigma).length
    mu_axis = view.make_axis("mu", first_mu)
    sigma_axis = view.make_axis("sigma", first_sigma, first_sigma + curve_height)
    mu, sigma = view.make_grid("mu", mu_axis), view.make_grid("sigma", sigma_axis)
    peak = posterior.conditional_mu_pdf(np.zeros(1), first_sigma)
    conditional = first_sigma + curve_height * (
        posterior.conditional_mu_pdf(mu, first_sigma) / peak
    )
    sigma_density = posterior.sigma.pdf(sigma)
    density_axis = make_density_axis(sigma_density.max(), "density")
    joint = [
        *view.build_contour_elements(mu_axis, sigma_axis),
        make_mark("reference", mu_axis.bounds, first_sigma, "first draw of σ"),
        Mark("conditional", mu, conditional, "density of μ given that σ"),
        make_mark("highlight", first_mu, first_sigma, "first joint draw"),
    ]
    marginal = [
        Mark("exact", sigma_density, sigma, "exact marginal of σ"),
        make_mark("reference", density_axis.bounds, first_sigma),
    ]
    return Chart(
        "Drawing σ, then μ given σ",
        [
            Panel(mu_axis, sigma_axis, joint, "Joint posterior"),
            Panel(density_axis, sigma_axis.unlabeled, marginal, "Marginal of σ", column=1),
        ],
        size=(7.2, 5.6),
        width_ratios=(3, 1),
        left_margin=_SIGMA_AXIS_MARGIN,
    )


def build_mixture_chart(view: PosteriorView, posterior: NormalInvChi2) -> Chart:
    """Show the marginal of μ as the average of its normal densities given σ."""
    sigma_draws, mu_axis = view.draws["sigma"], view.make_axis("mu")
    mu = view.make_grid("mu", mu_axis)
    conditionals = posterior.conditional_mu_pdf(mu, sigma_draws[:_MIXTURE_COMPONENT_COUNT, None])
    exact = posterior.mu.pdf(mu)
    average = kde.average_normal_densities(mu, sigma_draws / np.sqrt(posterior.kappa))
    density_axis = make_density_axis(max(conditionals.max(), exact.max(), average.max()), "density")
    components = [Mark("component", mu, curve, "μ given one draw of σ") for curve in conditionals]
    marginals = [
        Mark("exact", mu, exact, "exact marginal (t)"),
        Mark("estimate", mu, average, "average of conditionals"),
    ]
    top_title = f"Conditional densities, first {format_count(len(components), 'draw')}"
    bottom_title = f"Average over {format_count(len(sigma_draws), 'draw')}, on the same scale"
    return Chart(
        "The marginal of μ is a mixture of normals",
        [
            Panel(mu_axis.unlabeled, density_axis, components, top_title),
            Panel(mu_axis, density_axis, marginals, bottom_title, row=1),
        ],
        size=(6.8, 6.2),
        height_ratios=(1, 1),
        row_gap=0.45,
    )


def build_predictive_chart(view: PosteriorView) -> Chart:
    """Show how a new value is drawn. The step N(μ, σ²) is shown only for the conjugate model."""
    draws, is_conjugate = view.draws, view.fit.fitted.model.is_conjugate
    first_mu, first_sigma, first_y = (draws[name][0] for name in ("mu", "sigma", "y_new"))
    mu_axis, sigma_axis = view.make_axis("mu", first_mu), view.make_axis("sigma", first_sigma)
    conditional_span = first_mu - 3 * first_sigma, first_mu + 3 * first_sigma
    y_axis = view.make_axis("y_new", first_y, *conditional_span)
    y = np.union1d(view.make_grid("y_new", y_axis), y_axis.make_grid(conditional_span))
    conditional, exact = normal_pdf(y - first_mu, first_sigma), view.quantities["y_new"].pdf(y)
    peak = max(conditional.max(), exact.max()) if is_conjugate else exact.max()
    density_axis = make_density_axis(peak, bottom=-_JITTER_STRIP_HEIGHT)
    # Multiples of the golden ratio spread evenly, and consume nothing from the random stream.
    jitter = np.arange(len(draws["mu"])) * _GOLDEN_RATIO_FRACTION % 1
    first_value = make_mark("highlight", first_y, density_axis.low / 2)
    joint = [
        _make_scatter(draws["mu"], draws["sigma"]),
        *view.build_contour_elements(mu_axis, sigma_axis),
        make_mark("highlight", first_mu, first_sigma, "first draw"),
    ]
    single_draw = [Mark("conditional", y, conditional, "normal density given it"), first_value]
    all_draws = [
        _make_scatter(draws["y_new"], density_axis.low * (0.15 + 0.7 * jitter)),
        Mark("exact", y, exact, "exact predictive density"),
        first_value,
    ]
    steps = {"2. Draw a new value for each": all_draws}
    if is_conjugate:
        steps = {
            "2. Draw a new value given them": single_draw,
            "3. Repeat for every draw": all_draws,
        }
    panels = [Panel(mu_axis, sigma_axis, joint, "1. Draw μ and σ")]
    for title, elements in steps.items():
        panels.append(Panel(y_axis, density_axis, elements, title, column=len(panels)))
    return Chart(
        "Posterior predictive distribution",
        panels,
        size=(11, 4.4),
        width_ratios=(1.1, 1, 1)[: len(panels)],
        column_gap=0.35,
        narrow_column_count=1,
        left_margin=_SIGMA_AXIS_MARGIN,
    )


def _make_scatter(x: Floats, y: Floats) -> Mark:
    label = f"first {MAX_SCATTER_POINTS:,} draws" if len(x) > MAX_SCATTER_POINTS else "draws"
    return Mark("draws", x[:MAX_SCATTER_POINTS], y[:MAX_SCATTER_POINTS], label)
