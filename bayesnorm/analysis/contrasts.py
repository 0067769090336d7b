"""The quantities of a comparison, under the model in use and under alternatives to it."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from bayesnorm.analysis.blocks import fit_blocks
from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.analysis.quantities import find_supported_groups
from bayesnorm.lazy_mapping import LazyMapping
from bayesnorm.numerics.arrays import Ints
from bayesnorm.posterior.derived.contrasts import (
    compute_difference,
    compute_pooled_difference,
    compute_sigma_ratio,
)
from bayesnorm.posterior.distributions.point_mass import exponentiate_quantity, stack_distributions
from bayesnorm.posterior.extended import ExtendedPosterior, pad_quantity
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Distribution, Posterior


def add_ratio(mean_difference: Distribution, log: bool) -> dict[str, Distribution]:
    """Return `difference` and, on the log scale, its exponential `ratio`."""
    if log:
        return {"difference": mean_difference, "ratio": exponentiate_quantity(mean_difference)}
    return {"difference": mean_difference}


def compare_groups(
    fitted: FittedGroups,
    baselines: Ints,
    others: Ints,
    is_pooled: bool = False,
    block_differences: NormalInvChi2 | None = None,
) -> Mapping[str, Distribution]:
    """Return the contrasts of the groups `others` with the groups `baselines`, row by row."""

    def select_sides(rows: Ints) -> tuple[Posterior, Posterior]:
        return fitted.posterior[others[rows]], fitted.posterior[baselines[rows]]

    is_regular = fitted.is_regular[baselines] & fitted.is_regular[others]
    parts: list[tuple[Ints, Distribution]] = []
    if is_pooled:
        normal, rows = fitted.require_conjugate("a pooled sigma"), np.flatnonzero(is_regular)
        parts.append(
            (rows, compute_pooled_difference(normal[others[rows]], normal[baselines[rows]]))
        )
    elif block_differences is not None:
        rows = np.flatnonzero(block_differences.kappa)
        blocks = block_differences[rows]
        is_exact = blocks.scale == 0
        parts.append((rows, ExtendedPosterior(blocks[~is_exact], blocks[is_exact], is_exact).mu))
    independent_rows = np.setdiff1d(np.arange(len(others)), parts[0][0] if parts else [])
    if len(independent_rows):
        parts.append((independent_rows, compute_difference(*select_sides(independent_rows))))
    locations = add_ratio(stack_distributions(parts), fitted.log)
    builders: dict[str, Callable[[], Distribution]] = {
        "difference": lambda: locations["difference"]
    }
    if not is_pooled:
        builders["sigma_ratio"] = lambda: pad_quantity(
            lambda rows: compute_sigma_ratio(*select_sides(rows)), is_regular
        )
    if fitted.log:
        builders["ratio"] = lambda: locations["ratio"]
    if fitted.model.is_conjugate:
        builders["effect_size"] = lambda: _build_effect_size(fitted, baselines, others, is_pooled)
    return LazyMapping(builders, lambda name: builders[name]())


def _build_effect_size(
    fitted: FittedGroups, baselines: Ints, others: Ints, is_pooled: bool
) -> Distribution:
    from bayesnorm.posterior.derived.effect_size import compute_effect_size

    normal, is_supported = fitted.require_conjugate("effect_size"), find_supported_groups(fitted)
    return pad_quantity(
        lambda rows: compute_effect_size(normal[others[rows]], normal[baselines[rows]], is_pooled),
        is_supported[baselines] & is_supported[others],
    )


def compare_pairs(differences: FittedGroups, log: bool) -> Mapping[str, Distribution]:
    """Return the contrasts that the fit of the paired differences gives."""
    locations = add_ratio(differences.posterior.mu, log)
    if not differences.model.is_conjugate:
        return locations

    def get_quantity(name: str) -> Distribution:
        if name in locations:
            return locations[name]
        from bayesnorm.posterior.derived.effect_size import compute_standardized_mean

        return pad_quantity(
            lambda rows: compute_standardized_mean(differences.posterior[rows]),
            differences.is_regular,
        )

    return LazyMapping([*locations, "effect_size"], get_quantity)


def compare_refitted(
    fitted: FittedGroups, refitted: FittedGroups, group_pairs: Ints
) -> Iterator[tuple[Ints, Mapping[str, Distribution]]]:
    """Yield the rows of `group_pairs` that have a refitted side, and their contrasts.

    Both `group_pairs` and `refitted.group_indices` are rows of `fitted`.
    """
    is_refitted = np.isin(group_pairs, refitted.group_indices)
    indices = np.searchsorted(refitted.group_indices, group_pairs)
    if len(rows := np.flatnonzero(is_refitted.all(axis=1))):
        blocks, _ = fit_blocks(refitted, group_pairs[rows])
        yield (
            rows,
            compare_groups(refitted, indices[rows, 0], indices[rows, 1], block_differences=blocks),
        )
    for side in (0, 1):
        if len(rows := np.flatnonzero(is_refitted[:, side] & ~is_refitted[:, 1 - side])):
            sides = [fitted.posterior[groups] for groups in group_pairs[rows].T]
            sides[side] = refitted.posterior[indices[rows, side]]
            baseline, other = sides
            yield rows, add_ratio(compute_difference(other, baseline), fitted.log)
