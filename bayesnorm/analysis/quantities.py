"""The quantities and tolerance limits of a fit, from its posterior and its spec limits."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.analysis.bounds import SpecLimits
from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.lazy_mapping import LazyMapping
from bayesnorm.numerics.arrays import Mask
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.extended import pad_quantity
from bayesnorm.posterior.log_scale import get_reported_quantities
from bayesnorm.posterior.protocol import Distribution
from bayesnorm.quantities import QUANTITIES

# The derived quantities are imported where they are used: start-up is most of a small run.
if TYPE_CHECKING:
    from bayesnorm.posterior.derived.tolerance import ToleranceLimits


def build_quantities(fitted: FittedGroups, spec: SpecLimits | None) -> Mapping[str, Distribution]:
    """Return every quantity that the model and the limits give. Each is computed on access."""
    if spec is not None:
        fitted.model.require_sigma("a spec limit")
    quantities = get_reported_quantities(fitted.posterior, fitted.log)
    builders: dict[str, Callable[[], Distribution]] = {
        name: partial(quantities.__getitem__, name) for name in quantities
    }
    prerequisites = {
        "log": fitted.log,
        "mean": not fitted.model.discounts_outliers,
        "sigma": fitted.model.has_sigma,
        "batch": fitted.data.batches is not None,
    }
    for name, traits in QUANTITIES.items():
        if not all(prerequisites.get(need, True) for need in traits.needs):
            continue
        if traits.subject == "spec" and spec is not None:
            builders[name] = partial(_build_capability, name, fitted, spec)
        elif traits.subject == "group" and "request" in traits.needs:
            builders[name] = partial(_build_optional_quantity, name, fitted)
    return LazyMapping(builders, lambda name: builders[name]())


def _build_optional_quantity(name: str, fitted: FittedGroups) -> Distribution:
    """Return the population's arithmetic_mean or cv."""
    from bayesnorm.posterior.derived import moments

    compute = {
        "arithmetic_mean": moments.compute_arithmetic_mean,
        "cv": moments.compute_lognormal_cv if fitted.log else moments.compute_cv,
    }[name]
    return pad_quantity(lambda rows: compute(fitted.posterior[rows]), find_supported_groups(fitted))


def _build_capability(name: str, fitted: FittedGroups, spec: SpecLimits) -> Distribution:
    """Return the quantity `name`, which is NaN in the groups that lack its limits."""
    from bayesnorm.posterior.derived import capability

    computations: dict[str, Callable[..., Distribution]] = {
        "pp": capability.compute_pp,
        "ppk": capability.compute_ppk,
        "cp": partial(capability.compute_pp, is_within_batch=True),
        "cpk": partial(capability.compute_ppk, is_within_batch=True),
        "out_of_spec": capability.compute_out_of_spec,
    }
    # On the log scale, a lower limit that is not positive is no limit.
    lsl, usl = spec.lsl.to_model_scale(fitted.log), spec.usl.to_model_scale(fitted.log)
    lsl = lsl.where(np.isfinite(lsl.high), np.nan)
    has_lsl, has_usl = np.isfinite([lsl.high, usl.high])
    has_limits = has_lsl & has_usl if "both_limits" in QUANTITIES[name].needs else has_lsl | has_usl
    return pad_quantity(
        lambda rows: computations[name](fitted.posterior[rows], lsl[rows], usl[rows]),
        has_limits & find_supported_groups(fitted),
    )


def build_tolerance_limits(fitted: FittedGroups, settings: Settings) -> "ToleranceLimits | None":
    """Return each group's tolerance limits, if `settings` has a coverage."""
    coverage = settings.coverage
    if coverage is None:
        return None
    fitted.model.require_sigma("a tolerance limit")
    from bayesnorm.posterior.derived.tolerance import ToleranceLimits, compute_tolerance_limits

    columns = np.full((len(fields(ToleranceLimits)), len(fitted)), np.nan)
    if len(rows := np.flatnonzero(find_supported_groups(fitted))):
        limits = compute_tolerance_limits(
            fitted.posterior[rows], coverage, settings.level, fitted.log
        )
        columns[:, rows] = list(vars(limits).values())
    return ToleranceLimits(*columns)


def find_supported_groups(fitted: FittedGroups) -> Mask:
    """Return which groups have derived quantities.

    They need a posterior of σ that floats can span. Only a group with no values, under a very weak
    prior, has ν < 1.
    """
    conjugate = fitted.conjugate
    return fitted.is_regular if conjugate is None else fitted.is_regular & (conjugate.nu >= 1)
