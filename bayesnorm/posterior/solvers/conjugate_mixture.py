"""The marginals and draws of a mixture of conjugate posteriors over x.

Each marginal density is the integral over x of p(x) times a t or a scaled inverse χ² density.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints, Segments
from bayesnorm.numerics.density import Density
from bayesnorm.numerics.panels import InitialEstimate, LogFunction
from bayesnorm.numerics.terms import Terms
from bayesnorm.posterior.distributions.student_t import choose_panel_width, compute_t_kernel
from bayesnorm.posterior.distributions.tabulated import Tabulated, TabulatedScale
from bayesnorm.posterior.solvers.base import JointDensity, Solver, draw_uniform
from bayesnorm.posterior.solvers.mixture import Component, Mixture
from bayesnorm.posterior.solvers.mixture_density import MixtureDensity

_MIN_PANEL_WEIGHT = 1e-17
_LOG_SCALE_PER_PANEL = 3  # the variation in the log scale of μ that one panel of x can resolve


class ConjugateMixture(Mixture, Solver):
    """The solver of a model whose posterior is a `Mixture`."""

    noise_variance = 1.0  # of the measurement error in y_new, in multiples of σ²

    def _compute_y_new_scale(self, component: Component) -> Floats:
        """ỹ ~ t(ν, location, scale²(noise_variance + extra_variance + 1/κ))."""
        variance = self.noise_variance + component.extra_variance + 1 / component.kappa
        return component.scale * np.sqrt(variance)

    def compute_extra_draws(self, row: int, x: Floats, sigma: Floats) -> dict[str, Floats]:
        """Return the model's own quantities at the given draws of x and σ."""
        return {}

    @cached_property
    def _rule(self) -> tuple[Segments, Floats, Component]:
        """A quadrature rule over x: each group's panels, and each node's weight and component."""

        def compute_log_scales(rows: Ints, x: Floats) -> Floats:
            component = self.compute_component(rows, x)
            scales = component.mu_scale, self._compute_y_new_scale(component)
            return np.log(scales) / _LOG_SCALE_PER_PANEL

        density = self.parameter.density
        row, x, weights = density.make_quadrature_rule(compute_log_scales, _MIN_PANEL_WEIGHT)
        return Segments.from_rows(row), weights, self.compute_component(row, x)

    @cached_property
    def mu(self) -> Tabulated:
        return self.tabulate_t_mixture(
            self.parameter.rows,
            lambda component, _: (component.location, component.mu_scale),
            self.mu_tail_index,
        )

    @cached_property
    def y_new(self) -> Tabulated:
        return self.tabulate_t_mixture(
            self.parameter.rows,
            lambda component, _: (component.location, self._compute_y_new_scale(component)),
            self.mu_tail_index,
        )

    def tabulate_t_mixture(
        self,
        groups: Ints,
        get_location_scale: Callable[[Component, Ints], tuple[Floats, Floats]],
        tail_index: Floats,
    ) -> Tabulated:
        """Tabulate variables that are t(ν) given x; variable i belongs to group `groups[i]`.

        `get_location_scale` takes the components and the variables' indices.
        """
        segments, weights, components = self._rule

        def make_log_pdf(variables: Ints) -> LogFunction:
            row, panel = segments.get_entry_indices(groups[variables])
            location, scale = get_location_scale(components[panel], variables[row, None])
            terms = Terms.from_matrices(
                len(variables), row, weights[panel] / scale, location, 1 / scale
            )
            nu = self.nu[groups[variables], None]
            return lambda rows, y: np.log(terms.sum_kernel(compute_t_kernel, rows, y, nu[rows]))

        location, scale = get_location_scale(
            self.median_component[groups], np.arange(len(groups))[:, None]
        )
        width = scale[:, 0] * choose_panel_width(np.minimum(2 * tail_index, self.nu[groups]))
        estimate = InitialEstimate.from_center(location[:, 0], width)
        return Tabulated.from_tail_index(Density.from_factory(make_log_pdf, estimate), tail_index)

    @property
    def scale(self) -> TabulatedScale:
        return self.get_joint_density(is_within_batch=True).scale

    def get_joint_density(self, is_within_batch: bool) -> JointDensity:
        return self._joint_densities[is_within_batch or not self.has_extra_variance]

    @cached_property
    def _joint_densities(self) -> Mapping[bool, JointDensity]:
        keys = {True, not self.has_extra_variance}
        return {is_within_batch: MixtureDensity(self, is_within_batch) for is_within_batch in keys}

    def generate_draws(
        self, row: int, count: int, generator: "np.random.RandomState"
    ) -> dict[str, Floats]:
        """Draw x from its marginal, and then σ, μ and y_new as in the normal model."""
        x = self.parameter.density.invert_tail(np.array([row]), draw_uniform(generator, count), -1)
        component = self.compute_component(np.full(count, row), x[:, None])
        sigma = component.scale * np.sqrt(
            self.nu[row] / generator.chisquare(self.nu[row], (count, 1))
        )
        mu = component.location + sigma / np.sqrt(component.kappa) * generator.randn(count, 1)
        variance = self.noise_variance + component.extra_variance
        y_new = mu + sigma * np.sqrt(variance) * generator.randn(count, 1)
        draws = {"mu": mu[:, 0], "sigma": sigma[:, 0], "y_new": y_new[:, 0]}
        return draws | self.compute_extra_draws(row, x, sigma[:, 0])
