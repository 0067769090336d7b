"""Adaptive quadrature: panels are added and bisected until polynomials fit the log integrand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesnorm.numerics.arrays import Floats, Ints, Mask, map_chunks
from bayesnorm.numerics.panels import LOG_ZERO, NODES, InitialEstimate, LogFunction, Panels
from bayesnorm.numerics.rules import Rule

_MAX_U = 250.0  # x is then 10¹⁰⁹ widths from the center, and its square still fits a float
_CHUNK_ROW_COUNT = 4096
_MAX_PANEL_COUNT = 1000
_SMOOTH_RULE = Rule(order=29, radius=16, linear_range=3)  # suffices for most models from n = 5
# With more panels than this, the remaining error in the tails is rounding error.
_TAIL_EMPHASIS_PANEL_LIMIT = 64
# The first two panels extend this many times as far as a Gaussian needs.
_INITIAL_RANGE_FACTOR = 1.33
# A panel with a larger error may contain a mode between two of its nodes.
_UNRESOLVED_ERROR = 0.01
_EDGE_GAP = (1 + NODES[0]) / 2  # the fraction of a panel between an edge and the nearest node


@dataclass(frozen=True)
class Accuracy:
    """The stopping criteria of the refinement.

    Attributes
    ----------
    tolerance
        The error allowed in the log integrand, near its maximum.
    depth
        Panels extend until the integrand has decreased by the factor exp(`depth`).
    height_exponent
        An error is weighted by the integrand's relative height to this power. Below 1, the tails
        get more relative accuracy.
    interpolation_slack
        The interpolation error may be this many times `tolerance`, if only the integral is used.
    has_exponential_tails
        Whether the tails decay exponentially in x, as a log scale parameter's do.
    max_growth
        A new outer panel is at most this many times as long as the range on its side.
    panel_soft_limit
        Above this, `tolerance` is multiplied by (panel_count / panel_soft_limit)⁴, and the search
        for modes ends, because it cannot distinguish them from rounding error.
    """

    tolerance: float
    depth: float
    height_exponent: float = 1.0
    interpolation_slack: float = 1.0
    has_exponential_tails: bool = False
    max_growth: float = 3
    panel_soft_limit: int = 128


INTEGRAL_ACCURACY = Accuracy(tolerance=1e-6, depth=19, interpolation_slack=100)
DENSITY_ACCURACY = Accuracy(tolerance=2e-6, depth=30, height_exponent=0.35)
LOG_SCALE_ACCURACY = replace(DENSITY_ACCURACY, has_exponential_tails=True)


def compute_log_integral(
    f: LogFunction, estimate: InitialEstimate, log_floor: Floats | float = -np.inf
) -> Floats:
    """Return log ∫ exp f(x) dx for each row.

    The error is relative to the larger of the integral and exp(`log_floor`).
    """

    def integrate_chunk(rows: Ints, log_floor: Floats) -> Floats:
        result = np.empty(len(rows))
        steps = _iterate_refinement(
            select_rows(f, rows), estimate[rows], INTEGRAL_ACCURACY, log_floor
        )
        for panels, _, log_totals in steps:
            result[panels.row] = log_totals
        return result

    return map_chunks(integrate_chunk, np.arange(len(estimate)), log_floor, size=_CHUNK_ROW_COUNT)


def refine_panels(f: LogFunction, estimate: InitialEstimate, accuracy: Accuracy) -> Panels:
    """Return the converged panels of every row, sorted by row and by position."""
    steps = _iterate_refinement(f, estimate, accuracy, np.full(len(estimate), -np.inf))
    return Panels.merge_sorted(panels[is_converged] for panels, is_converged, _ in steps)


def select_rows(f: LogFunction, rows: Ints) -> LogFunction:
    """Return the function whose row i is row `rows[i]` of `f`."""
    return lambda indices, x: f(rows[indices], x)


def marginalize(
    f: Callable[[Ints, Floats, Floats], Floats],
    estimate_y: Callable[[Ints, Floats], InitialEstimate],
    get_log_floor: Callable[[Floats], Floats | float] = lambda _: -np.inf,
    is_smooth: bool = False,
) -> LogFunction:
    """Return the function of (rows, x) that is log ∫ exp f(rows, x, y) dy.

    `is_smooth` means that no peak in y is far narrower than estimated, so one rule may suffice.
    """

    def integrate_y(rows: Ints, points: Floats) -> Floats:
        row, x = np.repeat(rows, points.shape[1]), points.ravel()
        estimate, floor = estimate_y(row, x), np.broadcast_to(get_log_floor(x), x.shape)

        def compute_log_integrand(integrals: Ints, y: Floats) -> Floats:
            return f(row[integrals], x[integrals, None], y)

        def apply_rule(integrals: Ints) -> Floats:
            integrand = select_rows(compute_log_integrand, integrals)
            return _SMOOTH_RULE.integrate(integrand, estimate[integrals], floor[integrals], -np.inf)

        logs = np.full(len(x), np.nan)
        ends = np.stack([estimate.search_low, estimate.search_high])
        is_covered = np.abs(ends - estimate.center) < _SMOOTH_RULE.radius * estimate.width
        if is_smooth and (is_tried := is_covered.all(axis=0) | (ends[0] == ends[1])).any():
            logs[is_tried] = map_chunks(apply_rule, np.flatnonzero(is_tried), size=_CHUNK_ROW_COUNT)
        if len(rest := np.flatnonzero(np.isnan(logs))):
            integrand = select_rows(compute_log_integrand, rest)
            logs[rest] = compute_log_integral(integrand, estimate[rest], floor[rest])
        return logs.reshape(points.shape)

    return integrate_y


def _iterate_refinement(
    f: LogFunction, estimate: InitialEstimate, accuracy: Accuracy, log_floor: Floats
) -> Iterator[tuple[Panels, Mask, Floats]]:
    """Yield the active panels, whether each one's row has converged, and that row's log total."""
    row_count = len(estimate)
    standard = InitialEstimate.from_center(np.zeros(1), np.ones(1))
    [radius] = standard.to_u(_INITIAL_RANGE_FACTOR * np.sqrt(2 * accuracy.depth))
    search_ranges = estimate.to_u(np.stack([estimate.search_low, estimate.search_high]))
    left = np.tile([-radius, 0.0], row_count)
    panels = Panels.from_intervals(
        f, estimate, np.repeat(np.arange(row_count), 2), left, left + radius
    )
    while True:
        log_total = panels.compute_log_totals(row_count)[panels.row]
        log_reference = np.maximum(log_total, log_floor[panels.row])
        search_range = search_ranges[:, panels.row]
        is_split = _find_inaccurate_panels(panels, log_reference, search_range, accuracy)
        # A mode between two nodes can be far above both, and therefore above any floor.
        is_split |= (panels.mass_error > _UNRESOLVED_ERROR) & (panels.log_mass > log_total - 1)
        row, left, right = panels.row[is_split], panels.left[is_split], panels.right[is_split]
        intervals = [(row, left, (left + right) / 2), (row, (left + right) / 2, right)]
        for side, search_end in zip((-1, 1), search_range, strict=True):
            intervals.append(_extend_range(panels, side, log_reference, search_end, accuracy))
        row, left, right = map(np.concatenate, zip(*intervals, strict=True))
        is_active = np.bincount(row, minlength=row_count)[panels.row] > 0
        yield panels, ~is_active, log_total
        if not len(row):
            return
        added = Panels.from_intervals(f, estimate, row, left, right)
        panels = Panels.merge_sorted([panels[is_active & ~is_split], added])


def _find_inaccurate_panels(
    panels: Panels, log_total: Floats, search_range: Floats, accuracy: Accuracy
) -> Mask:
    """Mark the panels that exceed the tolerance, may contain a mode, or border a discontinuity."""
    panel_count = np.bincount(panels.row)[panels.row]
    exponent = np.where(panel_count < _TAIL_EMPHASIS_PANEL_LIMIT, accuracy.height_exponent, 1.0)
    tolerance = accuracy.tolerance * np.maximum(panel_count / accuracy.panel_soft_limit, 1) ** 4

    def exceeds_tolerance(error: Floats, log_max: Floats, log_mass: Floats) -> Mask:
        depth = np.maximum(log_total - log_max, 0)
        weight = np.exp(log_mass - log_total + (1 - exponent) * np.minimum(depth, accuracy.depth))
        return np.asarray(
            (depth < accuracy.depth) & (weight * error > tolerance) & (log_max > LOG_ZERO)
        )

    error = np.maximum(panels.log_error / accuracy.interpolation_slack, panels.mass_error)
    is_split = exceeds_tolerance(error, panels.log_max, panels.log_mass)
    low, high = search_range
    is_searched = (low < high) & (panels.right > low) & (panels.left < high)
    is_searched &= panel_count < accuracy.panel_soft_limit
    search_tolerance = _UNRESOLVED_ERROR + 1e-3 * np.maximum(log_total - panels.log_max, 0)
    is_split |= is_searched & (panels.log_error > search_tolerance)
    # If two accurate neighbours disagree at their common edge, the integrand changes abruptly
    # between their outermost nodes.
    is_boundary = (panels.row[1:] == panels.row[:-1]) & ~is_split[1:] & ~is_split[:-1]
    rounding_error = panels.rounding_error[1:] + panels.rounding_error[:-1]
    jump = np.abs(panels.log_edges[1:, 0] - panels.log_edges[:-1, 1]) - 8 * rounding_error
    jump = np.where(is_boundary, np.minimum(jump, 1), 0)
    if jump.max(initial=0) * _EDGE_GAP > accuracy.tolerance:
        log_height = np.maximum(panels.log_values[1:, 0], panels.log_values[:-1, -1])
        log_gap = np.log(_EDGE_GAP * (panels.right - panels.left))
        for padding in ((0, 1), (1, 0)):
            log_max = np.pad(log_height, padding)
            is_split |= exceeds_tolerance(np.pad(jump, padding), log_max, log_max + log_gap)
    return is_split & (panel_count < _MAX_PANEL_COUNT)


def _extend_range(
    panels: Panels, side: int, log_total: Floats, search_end: Floats, accuracy: Accuracy
) -> tuple[Ints, Floats, Floats]:
    """Return (row, left, right) of a new outer panel for each row that has not decayed on `side`.

    Its length extrapolates the slope between the two outermost nodes to 4 beyond `accuracy.depth`.
    """
    outer, inner = (-1, -2) if side > 0 else (0, 1)
    extent = panels.right if side > 0 else -panels.left
    is_outermost = np.ones(len(panels), dtype=bool)
    is_outermost[slice(-1) if side > 0 else slice(1, None)] = panels.row[1:] != panels.row[:-1]
    remaining_depth = panels.log_values[:, outer] - log_total + accuracy.depth
    decrease = panels.log_values[:, inner] - panels.log_values[:, outer]
    must_double = (decrease < 0) | (extent < side * search_end)
    index = np.flatnonzero(is_outermost & (extent < _MAX_U) & (must_double | (remaining_depth > 0)))
    slope = decrease[index] / ((NODES[1] - NODES[0]) * (panels.right - panels.left)[index] / 2)
    extent = extent[index]
    length = (remaining_depth[index] + 4) / slope
    length = np.clip(
        np.log1p(length) if accuracy.has_exponential_tails else length,
        0.1,
        accuracy.max_growth * extent,
    )
    length = np.where(must_double[index], min(accuracy.max_growth, 1) * extent, length)
    edges = (extent, extent + length) if side > 0 else (-extent - length, -extent)
    return panels.row[index], *edges
