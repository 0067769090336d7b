"""The result of `fit` and of `check`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesnorm.analysis.bounds import SpecLimits, resolve_spec_limits
from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.analysis.group_warnings import condense_warnings, warn_unfitted_groups
from bayesnorm.analysis.marginal import FloatOrArray, squeeze_groups
from bayesnorm.analysis.quantities import (
    build_quantities,
    build_tolerance_limits,
    find_supported_groups,
)
from bayesnorm.analysis.requirements import UnmetRequirement, find_unmet_requirements
from bayesnorm.analysis.result import Output, QuantityAttribute, Result, RowQuantities
from bayesnorm.analysis.sensitivity import Refit
from bayesnorm.data.dataset import Batches
from bayesnorm.diagnostics.warnings import Diagnostic, find_warnings
from bayesnorm.errors import BadUsage, Refusal, format_names, format_option
from bayesnorm.numerics.arrays import Floats, Ints, Mask, Texts, array_dataclass
from bayesnorm.options.keywords import parse_keyword
from bayesnorm.posterior.log_scale import generate_reported_draws
from bayesnorm.posterior.protocol import Distribution, Estimates

# What only some options need is imported where it is used: start-up is most of a small run.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesnorm.analysis.sample_capability import SampleCapability
    from bayesnorm.diagnostics.outliers import Outlier
    from bayesnorm.diagnostics.predictive import PredictiveChecks
    from bayesnorm.options.keyword_types import Seed
    from bayesnorm.posterior.derived.tolerance import ToleranceLimits

MAX_DRAW_ROWS = 200_000_000
# Below this scale, and with ν ≥ 1, no interval of σ² overflows at any level.
_SAFE_SCALE = 1e100


def require_draw_limit(count: int, group_count: int) -> None:
    """Refuse `count` draws for each group if they are too many in all."""
    if group_count * count > MAX_DRAW_ROWS:
        raise Refusal(
            f"{count:,} draws for each of {group_count:,} groups are more than the limit of "
            f"{MAX_DRAW_ROWS:,} rows. Lower {format_option('draws')}."
        )


@array_dataclass
class Fit(Result):
    """A posterior, or one for each group: ``fit["north"]`` is that group's.

    Each quantity, such as `mu`, is an attribute that gives a `Marginal`.
    """

    # For one group of a grouped fit: all the groups, and its index among them.
    _parent: tuple[FittedGroups, int] | None = field(default=None, kw_only=True)

    mu = QuantityAttribute()
    sigma = QuantityAttribute()
    sigma2 = QuantityAttribute()
    y_new = QuantityAttribute()
    geometric_mean = QuantityAttribute()
    rho = QuantityAttribute()
    tau = QuantityAttribute()
    pp = QuantityAttribute()
    ppk = QuantityAttribute()
    out_of_spec = QuantityAttribute()
    cp = QuantityAttribute()
    cpk = QuantityAttribute()
    arithmetic_mean = QuantityAttribute()
    cv = QuantityAttribute()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.fitted.groups.full_labels)

    @property
    def units(self) -> Texts:
        return self.fitted.groups.unit

    @property
    def model(self) -> str:
        """The model's name."""
        return self.fitted.model.name

    @property
    def n(self) -> FloatOrArray:
        """The number of values, with the censored ones and without the missing ones."""
        return squeeze_groups(self.fitted.groups.size.astype(int))

    @property
    def posterior(self) -> dict[str, FloatOrArray]:
        """σ² ~ Inv-χ²(`nu_n`, `sigma_n`²) and μ | σ² ~ N(`mu_n`, σ²/`kappa_n`), if conjugate."""
        parameters = self.fitted.require_conjugate("posterior").get_parameters("_n")
        return {name: squeeze_groups(column) for name, column in parameters.items()}

    @cached_property
    def spec(self) -> SpecLimits | None:
        """Each group's spec limits, if any were given."""
        return resolve_spec_limits(self.fitted, self.settings)

    @cached_property
    @np.errstate(all="ignore")
    def available_quantities(self) -> Mapping[str, Distribution]:
        return build_quantities(self.fitted, self.spec)

    @cached_property
    @np.errstate(all="ignore")
    def tolerance_limits(self) -> "ToleranceLimits | None":
        """Each group's tolerance limits, if `coverage` was given."""
        return build_tolerance_limits(self.fitted, self.settings)

    @cached_property
    @np.errstate(all="ignore")
    def mean_upper_bounds(self) -> Floats | None:
        """Each group's one-sided upper limit of `arithmetic_mean` at `level`, if it is reported."""
        mean = self.quantities.get("arithmetic_mean")
        return None if mean is None else mean.compute_quantile(self.settings.level)

    @cached_property
    @np.errstate(all="ignore")
    def sample_capability(self) -> "SampleCapability | None":
        """Each group's classical estimates and count out of spec, if limits were given."""
        if self.spec is None:
            return None
        from bayesnorm.analysis.sample_capability import compute_sample_capability

        return compute_sample_capability(self.fitted, self.spec)

    @property
    def tolerance(self) -> dict[str, FloatOrArray]:
        """`lower_bound`, `upper_bound` and `interval`, each with the proportion `coverage`."""
        limits = self.tolerance_limits
        if limits is None:
            raise BadUsage(f"tolerance limits need {format_option('coverage')}, such as 0.99.")
        interval = squeeze_groups(limits.interval_lower), squeeze_groups(limits.interval_upper)
        return {
            "lower_bound": squeeze_groups(limits.lower_bound),
            "upper_bound": squeeze_groups(limits.upper_bound),
            "interval": interval,  # type: ignore[dict-item]  # unpacks as an array does
        }

    @cached_property
    @np.errstate(all="ignore")
    def batch_means(self) -> tuple[Batches, Estimates] | None:
        """The batches, whose `group` is a row of this fit, and the shrunken mean of each."""
        rows = np.flatnonzero(self.fitted.is_regular)
        if self.fitted.data.batches is None or not len(rows):
            return None
        from bayesnorm.posterior.models.hierarchical import compute_batch_means

        batches, means = compute_batch_means(self.fitted.posterior[rows])
        return replace(batches, group=rows[batches.group]), means.compute_estimates(
            self.settings.level
        )

    @property
    def main_location(self) -> str:
        """The location in data units that reports lead with: a tested one, else a requested one."""
        default = self.fitted.location_quantity
        if "arithmetic_mean" not in self.quantities or not find_supported_groups(self.fitted).any():
            return default
        tested = {statement.quantity for statement in self.settings.require or self.settings.prob}
        if "arithmetic_mean" not in tested and tested & {"mu", "geometric_mean"}:
            return default
        return "arithmetic_mean"

    @property
    def predictive_checks(self) -> "PredictiveChecks | None":
        """The posterior predictive checks, which only a `Check` has."""
        return None

    @cached_property
    @np.errstate(all="ignore")
    def group_warnings(self) -> Mapping[int, list[Diagnostic]]:
        """The warnings of each row that has any."""
        return find_warnings(self)

    @cached_property
    def warnings(self) -> tuple[Diagnostic, ...]:
        if not self.fitted.grouped:
            return tuple(self.group_warnings.get(0, []))
        condensed = condense_warnings(self.labels, self.group_warnings)
        return (*condensed, *warn_unfitted_groups(self.fitted))

    def compute_requested(self) -> None:
        _ = self.quantities, self.tolerance_limits, self.answers
        normal = self.fitted.conjugate
        if normal is not None and ((normal.scale > _SAFE_SCALE) | (normal.nu < 1)).any():
            _, overflow_probability = self.quantities["sigma2"].compute_tails(np.finfo(float).max)
            if (overflow_probability > (1 - self.settings.level) / 2).any():
                raise Refusal(
                    "the interval for sigma2 does not fit a floating-point number. Use other units."
                )

    def has_warning(self, *codes: str) -> Mask:
        """Return the rows that have a warning with one of `codes`."""
        has_warning = np.zeros(len(self), dtype=bool)
        for row, warnings in self.group_warnings.items():
            has_warning[row] = any(warning.code in codes for warning in warnings)
        return has_warning

    def dispatch(self, on_fit: Callable[["Fit"], Output], on_comparison: object) -> Output:
        return on_fit(self)

    def flag_rows(self, test: Callable[["Fit"], Mask]) -> Mask:
        return test(self)

    def refit_quantities(self, refit: Refit, rows: Ints) -> Iterator[RowQuantities]:
        if len(rows) and len(refitted := refit(self.fitted[rows])):
            rows = rows[refitted.group_indices]
            yield rows, build_quantities(refitted, self.spec and self.spec[rows])

    @cached_property
    def unmet_requirements(self) -> list[UnmetRequirement]:
        labels, unfitted = self.labels if self.fitted.grouped else None, self.fitted.unfitted
        unmet = list(
            find_unmet_requirements(
                self.answers, labels, self.settings, self.fitted.model.is_conjugate
            )
        )
        if len(unfitted) and self.verdicts is not None:
            names = format_names(unfitted.groups.full_labels)
            unmet.append(UnmetRequirement(f"too few values to judge {names}: undecided"))
        return unmet

    @property
    def _absent_labels(self) -> Mapping[str, str]:
        unfitted = self.fitted.unfitted
        reasons = (f"it has {reason}" for reason in unfitted.reasons)
        return dict(zip(unfitted.groups.label, reasons, strict=True))

    def select_rows(self, rows: Ints) -> Self:
        return replace(
            self, settings=replace(self.settings, seed=self.seed), fitted=self.fitted[rows]
        )

    def __getitem__(self, key: object) -> Self:
        group = super().__getitem__(key)
        parent = self._parent or (self.fitted, self._row_indices[group.labels[0]])
        return replace(group, fitted=replace(group.fitted, grouped=False), _parent=parent)

    def iterate_draws(self, count: int, seed: int) -> Iterator[dict[str, Floats]]:
        """Return `count` draws of each group in turn, from one random stream."""
        fitted, start = self._parent or (self.fitted, 0)
        require_draw_limit(count, len(fitted))
        draws = generate_reported_draws(fitted.posterior, fitted.log, count, seed)
        return islice(draws, start, start + len(self))

    @np.errstate(all="ignore")
    def draws(self, count: int | None = None, seed: "Seed" = None) -> dict[str, NDArray[Any]]:
        """Draw from each group's joint posterior.

        Parameters
        ----------
        count
            The number of draws for each group; by default, the option `draws`.
        seed
            An integer, or a numpy Generator or RandomState; by default, the fit's `seed`.

        Returns
        -------
        dict
            The columns of draws.csv. One group of a fit gives its own rows of that table, so that
            groups stay independent.
        """
        count, seed = self._resolve_sampling(count, seed)
        groups = list(self.iterate_draws(count, seed))
        columns = {name: np.concatenate([draws[name] for draws in groups]) for name in groups[0]}
        if self.fitted.grouped:
            return {"group": self.fitted.groups.label.repeat(count)} | columns
        return columns

    @np.errstate(all="ignore")
    def figure(self, name: str | None = None, **appearance: Any) -> "Figure":
        """Return a matplotlib Figure.

        Parameters
        ----------
        name
            "result", "joint" or any other name of `--figure`.
        **appearance
            The keys of `figures`, such as `title` and `font_size`.
        """
        from bayesnorm.figures.catalog import build_fit_charts, build_main_chart
        from bayesnorm.figures.render import create_figure

        fit = self._override_appearance(appearance)
        name = name or next(iter(self.settings.figure), None)
        if name is None or (name == "check" and self.predictive_checks is not None):
            return create_figure(build_main_chart(fit))
        [name] = parse_keyword("figure", name)
        if len(self) > 1 and name not in ("result", "groups"):
            raise Refusal(
                f"the figure '{name}' shows one group. Select it first, as in "
                f"fit[{self.labels[0]!r}].figure('{name}')."
            )
        [chart] = build_fit_charts(fit, [name]).values()
        return create_figure(chart)


@array_dataclass
class Check(Fit):
    """A fit with posterior predictive checks, which its default figure shows."""

    @cached_property
    @np.errstate(all="ignore")
    def predictive_checks(self) -> "PredictiveChecks":
        from bayesnorm.diagnostics.predictive import check_model

        fitted, sketch = self.fitted, self.fitted.data.sketch
        assert fitted.conjugate is not None and sketch is not None
        return check_model(
            fitted.conjugate, fitted.groups.statistics, sketch, fitted.group_indices, self.seed
        )

    @property
    def checks(self) -> dict[str, dict[str, FloatOrArray]]:
        """For each statistic: `observed`, and the replicates' tails `p_lower` and `p_upper`."""
        return {
            name: {key: squeeze_groups(column) for key, column in check.reported.items()}
            for name, check in self.predictive_checks.statistics.items()
        }

    @property
    def outliers(self) -> tuple["Outlier", ...]:
        """Each group's outliers, most extreme first, with `line`, `value` and `p_value`."""
        return tuple(outlier for group in self.predictive_checks.outliers for outlier in group)
