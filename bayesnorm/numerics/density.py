"""Numerical densities, stored as piecewise polynomials of their logarithms."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayesnorm.numerics.adaptive import DENSITY_ACCURACY, Accuracy, refine_panels, select_rows
from bayesnorm.numerics.arrays import (
    Floats,
    Ints,
    Segments,
    array_dataclass,
    make_sort_keys,
    map_chunks,
)
from bayesnorm.numerics.panels import (
    ORDER,
    WEIGHTS,
    InitialEstimate,
    LogFunction,
    Panels,
    make_nodes,
)
from bayesnorm.numerics.polynomials import (
    compute_cell_masses,
    evaluate_derivative,
    evaluate_polynomial,
    integrate_to_edge,
    interpolate_nodes,
    invert_integral,
)

# An extrapolation panel at each end continues the log density linearly in u, by this decrease.
_EXTRAPOLATION_DEPTH = 12.0
_MIN_EXTRAPOLATION_SLOPE = 0.5
_NEGLIGIBLE_DEPTH = 16.0
_CHUNK_ROW_COUNT = 512
_MAX_U = 700  # exp(u) must fit a float


@array_dataclass
class Density:
    """One density for each row. Methods take each point's row index, and broadcast.

    Attributes
    ----------
    estimate
        Defines each row's variable u.
    row, left, right
        The panels, sorted by row and by u.
    coefficients
        The log density of u on each panel, as a polynomial in t from −1 to 1.
    log_total
        The log integral of each row's unnormalised function.
    """

    estimate: InitialEstimate
    row: Ints
    left: Floats
    right: Floats
    coefficients: Floats
    log_total: Floats

    @classmethod
    def from_log_function(
        cls, f: LogFunction, estimate: InitialEstimate, accuracy: Accuracy = DENSITY_ACCURACY
    ) -> "Density":
        """Tabulate the density that is proportional to exp `f`."""
        return cls.from_factory(partial(select_rows, f), estimate, accuracy)

    @classmethod
    def from_factory(
        cls,
        make_function: Callable[[Ints], LogFunction],
        estimate: InitialEstimate,
        accuracy: Accuracy = DENSITY_ACCURACY,
    ) -> "Density":
        """Tabulate in chunks; row i of `make_function(rows)` is the log density of `rows[i]`."""

        def refine_chunk(rows: Ints) -> Panels:
            panels = refine_panels(make_function(rows), estimate[rows], accuracy)
            return replace(panels, row=rows[panels.row])

        rows = np.arange(len(estimate))
        panels = map_chunks(
            refine_chunk, rows, size=_CHUNK_ROW_COUNT, min_size=_CHUNK_ROW_COUNT // 8, threaded=True
        )
        return cls._from_panels(panels, estimate, accuracy.depth)

    @classmethod
    def _from_panels(cls, panels: Panels, estimate: InitialEstimate, depth: float) -> "Density":
        """Normalise, drop the outer panels below `depth`, and add the extrapolation panels."""
        log_total = panels.compute_log_totals(len(estimate))
        significant = np.flatnonzero(panels.log_max >= log_total[panels.row] - depth)
        segments = Segments.from_rows(panels.row[significant])
        first, last = significant[segments.starts], significant[segments.last_indices]
        index = np.arange(len(panels))
        is_kept = (index >= first[panels.row]) & (index <= last[panels.row])
        coefficients = interpolate_nodes((panels.log_values - panels.log_max[:, None]).T)
        # A negligible panel is not refined, and between its nodes a polynomial can have any height.
        is_negligible = panels.log_mass < log_total[panels.row] - _NEGLIGIBLE_DEPTH
        is_flat = is_negligible & (panels.log_error > 1)
        log_mean = panels.log_mass - np.log(panels.right - panels.left)
        coefficients[:, is_flat] = 0
        coefficients[0, is_flat] = (log_mean - panels.log_max)[is_flat]
        coefficients[0] += panels.log_max - log_total[panels.row]
        parts = [
            [array[..., is_kept] for array in (panels.row, panels.left, panels.right, coefficients)]
        ]
        for side, outer, edge in ((-1, first, panels.left[first]), (1, last, panels.right[last])):
            t = np.full(len(outer), float(side))
            length = (panels.right - panels.left)[outer]
            slope = -2 * side * evaluate_derivative(coefficients[:, outer], t) / length
            slope = np.where(is_flat[outer], _EXTRAPOLATION_DEPTH / length, slope)
            end = edge + side * _EXTRAPOLATION_DEPTH / np.maximum(slope, _MIN_EXTRAPOLATION_SLOPE)
            line = np.zeros((ORDER, len(outer)))
            line[0] = evaluate_polynomial(coefficients[:, outer], t) - _EXTRAPOLATION_DEPTH / 2
            line[1] = -side * _EXTRAPOLATION_DEPTH / 2
            parts.append([panels.row[outer], np.minimum(edge, end), np.maximum(edge, end), line])
        row, left, right, coefficients = (
            np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)
        )
        order = np.lexsort((left, row))
        return cls(
            estimate, row[order], left[order], right[order], coefficients[:, order], log_total
        )

    def log_pdf(self, rows: Ints, x: Floats) -> Floats:
        def evaluate_chunk(rows: Ints, x: Floats) -> Floats:
            panel, t, u = self._find_panels(rows, x)
            jacobian = self.estimate[rows].to_x(u)[1]
            return evaluate_polynomial(self.coefficients[:, panel], t) - np.log(jacobian)

        return np.where(np.isinf(x), -np.inf, map_chunks(evaluate_chunk, rows, x))

    def differentiate_log_pdf(self, rows: Ints, x: Floats) -> Floats:
        """Return d log p(x)/dx."""

        def evaluate_chunk(rows: Ints, x: Floats) -> Floats:
            panel, t, u = self._find_panels(rows, x)
            slope = evaluate_derivative(self.coefficients[:, panel], t) / self._half_length[panel]
            return (slope - np.tanh(u)) / self.estimate[rows].to_x(u)[1]

        return map_chunks(evaluate_chunk, rows, x)

    def compute_tail(self, rows: Ints, x: Floats, side: Ints | int) -> Floats:
        """Return P(X < x) where `side` is −1, and P(X > x) where it is 1."""

        def evaluate_chunk(rows: Ints, x: Floats, side: Ints) -> Floats:
            panel, t, _ = self._find_panels(rows, x)
            partial_mass = integrate_to_edge(self.coefficients[:, panel], np.clip(t, -1, 1), side)
            outer_mass = self._outer_masses[(side + 1) // 2, panel]
            return np.minimum(outer_mass + self._half_length[panel] * partial_mass, 1)

        return map_chunks(evaluate_chunk, rows, x, side)

    def invert_tail(self, rows: Ints, mass: Floats | float, side: Ints | int) -> Floats:
        """Return the x at which `compute_tail` is `mass`."""

        def solve_chunk(rows: Ints, mass: Floats, side: Ints) -> Floats:
            from_below = np.searchsorted(self._search_keys[1], make_sort_keys(rows, mass)) - 1
            from_above = np.searchsorted(
                self._search_keys[2], make_sort_keys(rows, -mass), side="right"
            )
            panel = np.where(side < 0, from_below, from_above)
            t = invert_integral(
                self.coefficients[:, panel],
                self._cell_masses[:, panel],
                offset=self._outer_masses[(side + 1) // 2, panel] / self._half_length[panel],
                target=mass / self._half_length[panel],
                side=side,
            )
            return self._to_x(panel, t)

        is_interior = (mass > 0) & (mass < 1)
        x = map_chunks(solve_chunk, rows, np.where(is_interior, mass, 0.5), side)
        return np.select(
            [is_interior, mass == 0, mass == 1], [x, side * np.inf, -side * np.inf], np.nan
        )

    def make_quadrature_rule(
        self, resolve: LogFunction | None = None, min_weight: float = 0
    ) -> tuple[Ints, Floats, Floats]:
        """Return each panel's row, nodes and weights, for expectations over `support`.

        Panels are bisected until the function `resolve` varies by at most 1 across each; it may
        stack several functions. Panels whose weights sum to less than `min_weight` are dropped.
        """
        panel = np.delete(
            np.arange(len(self.row)), [*self._segments.starts, *self._segments.last_indices]
        )
        start = np.full(len(panel), -1.0)
        length = 2.0
        parts = []
        while True:
            row, t = self.row[panel], make_nodes(start, start + length)
            values = np.exp(evaluate_polynomial(self.coefficients[:, panel], t))
            weights = (values * self._half_length[panel]).T * WEIGHTS * length / 2
            x = self._to_x(panel, t).T
            is_significant = weights.sum(axis=1) >= min_weight
            variation = np.ptp(resolve(row, x), axis=-1) if resolve else np.zeros(len(row))
            is_split = is_significant & (np.atleast_2d(variation) > 1).any(axis=0)
            parts.append([array[is_significant & ~is_split] for array in (row, x, weights)])
            if not is_split.any():
                break
            panel = np.repeat(panel[is_split], 2)
            length /= 2
            start = np.add.outer(start[is_split], [0, length]).ravel()
        row, x, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(row, kind="stable")
        return row[order], x[order], weights[order]

    @cached_property
    def medians(self) -> Floats:
        return self.invert_tail(np.arange(len(self.estimate)), 0.5, 1)

    @property
    def support(self) -> Floats:
        """The lowest and highest x of each row, without the extrapolation panels."""
        u = np.stack([self.right[self._segments.starts], self.left[self._segments.last_indices]])
        return self.estimate.to_x(u)[0]

    @cached_property
    def _segments(self) -> Segments:
        return Segments.from_rows(self.row)

    @cached_property
    def _half_length(self) -> Floats:
        return (self.right - self.left) / 2

    @cached_property
    def _cell_masses(self) -> Floats:
        return compute_cell_masses(self.coefficients)

    @cached_property
    def _outer_masses(self) -> Floats:
        """The masses below and above each panel, summed from the tails for relative accuracy."""
        mass = self._cell_masses.sum(axis=0) * self._half_length
        segments = self._segments
        outer = np.zeros((2, len(mass)))
        for rank in range(1, segments.lengths.max(initial=0)):
            from_left = segments.starts[segments.lengths > rank] + rank
            from_right = segments.last_indices[segments.lengths > rank] - rank
            outer[0, from_left] = outer[0, from_left - 1] + mass[from_left - 1]
            outer[1, from_right] = outer[1, from_right + 1] + mass[from_right + 1]
        return outer

    @cached_property
    def _search_keys(self) -> Floats:
        """Ascending keys of (row, left), (row, mass below) and (row, −mass above)."""
        below, above = self._outer_masses
        return make_sort_keys(self.row, np.stack([self.left, below, -above]))

    def _to_x(self, panel: Ints, t: Floats) -> Floats:
        u = self.left[panel] + (1 + t) * self._half_length[panel]
        return self.estimate[self.row[panel]].to_x(u)[0]

    def _find_panels(self, rows: Ints, x: Floats) -> tuple[Ints, Floats, Floats]:
        """Return the panel index, t and u of each point."""
        u = np.clip(self.estimate[rows].to_u(x), -_MAX_U, _MAX_U)
        panel = np.searchsorted(self._search_keys[0], make_sort_keys(rows, np.nan_to_num(u))) - 1
        panel = np.maximum(panel, self._segments.starts[rows])
        return panel, (u - self.left[panel]) / self._half_length[panel] - 1, u
