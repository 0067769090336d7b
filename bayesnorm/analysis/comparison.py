"""The result of `compare`: each group against its baseline (BDA3 exercise 3.3)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bayesnorm.analysis import contrasts
from bayesnorm.analysis.bounds import convert_bound
from bayesnorm.analysis.fit import Fit, require_draw_limit
from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.analysis.matching import SkippedComparison
from bayesnorm.analysis.requirements import (
    Answer,
    UnmetRequirement,
    evaluate_statement,
    find_unmet_requirements,
)
from bayesnorm.analysis.result import Output, QuantityAttribute, Result, RowQuantities
from bayesnorm.analysis.sensitivity import Refit, apply_sensitivity_rule, refit_groups
from bayesnorm.diagnostics.warnings import Diagnostic
from bayesnorm.errors import BadUsage, format_names, format_option
from bayesnorm.numerics.arrays import Floats, Ints, Mask, Texts, array_dataclass, make_texts
from bayesnorm.posterior.distributions.point_mass import get_exact_values
from bayesnorm.posterior.models import select_model
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Distribution, Posterior
from bayesnorm.statements import Statement, parse_statement
from bayesnorm.verdicts import FAILED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesnorm.options.keyword_types import Seed

_INCREASE = parse_statement("difference > 0")


@array_dataclass
class Comparison(Result):
    """A row for each group that is compared with a baseline. Index it by the group or the label.

    Attributes
    ----------
    baselines, others
        Each row's two groups, as indices in `fitted`.
    differences
        With pairs, the posterior of each row's paired differences.
    plotted_pairs
        With pairs, each row's first values: the baseline's above the other group's.
    block_differences
        With shared batches, the posterior of each row's differences of batch means. Its κ is the
        number of blocks, or 0 in a row that has none.
    skipped
        The comparisons that could not be made.
    matching_warnings
        The warnings on those, and on ids and batches that one side lacks.
    """

    baselines: Ints
    others: Ints
    differences: FittedGroups | None = None
    plotted_pairs: Sequence[Floats] | None = None
    block_differences: NormalInvChi2 | None = None
    skipped: Sequence[SkippedComparison] = ()
    matching_warnings: Sequence[Diagnostic] = ()

    is_comparison: ClassVar[bool] = True

    difference = QuantityAttribute()
    ratio = QuantityAttribute()
    sigma_ratio = QuantityAttribute()
    effect_size = QuantityAttribute()

    @property
    def method(self) -> str:
        """`paired`, `blocked`, `equal_variance` or `unequal_variance`."""
        if self.differences is not None:
            return "paired"
        if self.block_differences is not None:
            return "blocked"
        return "equal_variance" if self.settings.equal_variance else "unequal_variance"

    @property
    def is_matched(self) -> bool:
        """Whether each label, such as a benchmark's name, has a baseline of its own."""
        return self.fitted.groups.is_matched

    @cached_property
    def labels(self) -> tuple[str, ...]:
        groups = self.fitted.groups[self.others]
        if self.is_matched and len(set(groups.label)) == 1:
            return tuple(groups.within)
        return tuple(groups.full_labels)

    @cached_property
    def units(self) -> Texts:
        return self.fitted.groups.get_contrast_units(self.baselines, self.others)

    @cached_property
    def group_fit(self) -> Fit:
        """Each group's own posterior, including the baseline's."""
        return Fit(self.settings, (), self.fitted)

    @property
    def groups(self) -> Fit:
        """The documented name of `group_fit`. Elsewhere in the package, `groups` is a `Groups`."""
        return self.group_fit

    @cached_property
    def paired_fit(self) -> Fit | None:
        """The fit of each row's paired differences, if the values are paired."""
        if self.differences is None:
            return None
        settings = replace(
            self.settings, prob=(), require=(), quantity=(), coverage=None, lsl=None, usl=None
        )
        return Fit(settings, (), self.differences)

    @property
    def pairs(self) -> Fit:
        """The fit of the paired differences. Its `y_new` gives the limits of agreement."""
        fit = self.paired_fit
        if fit is None:
            raise BadUsage(
                f"pairs need {format_option('paired', True)} or {format_option('pair_by')}."
            )
        return fit[fit.labels[0]] if len(fit) == 1 else fit

    @cached_property
    @np.errstate(all="ignore")
    def available_quantities(self) -> Mapping[str, Distribution]:
        if self.differences is not None:
            return contrasts.compare_pairs(self.differences, self.fitted.log)
        return contrasts.compare_groups(
            self.fitted,
            self.baselines,
            self.others,
            is_pooled=self.settings.equal_variance,
            block_differences=self.block_differences,
        )

    @cached_property
    @np.errstate(all="ignore")
    def increase(self) -> Answer:
        """The answer to 'difference > 0'.

        In a matched comparison without requirements it has verdicts, which are decided where the
        equal-tailed interval excludes 0.
        """
        if not self.is_matched or self.settings.require:
            return evaluate_statement(_INCREASE, self.quantities, self.units)
        level = (1 + self.settings.level) / 2
        answer = evaluate_statement(_INCREASE, self.quantities, self.units, level)
        return apply_sensitivity_rule(answer, self, is_two_sided=True)

    def describe_alternatives(self) -> list[str]:
        """Those of the paired differences, if the values are paired."""
        return Result.describe_alternatives(replace(self, fitted=self.differences or self.fitted))

    def compute_requested(self) -> None:
        if "effect_size" in self.settings.requested_quantities:
            self.fitted.model.require_conjugate("effect_size")
        self.group_fit.compute_requested()
        super().compute_requested()

    def _evaluate_statement(self, statement: Statement, level: float | None) -> Answer:
        """Under a model that discounts outliers, also fail what the normal model fails."""
        answer = super()._evaluate_statement(statement, level)
        if level is None or not self.fitted.model.discounts_outliers:
            return answer
        for rows, quantities in self._normal_quantities:
            if statement.quantity not in quantities:
                continue
            normal = evaluate_statement(statement, quantities, self.units[rows], level)
            is_failing = (normal.verdicts == FAILED) & (answer[rows].verdicts != FAILED)
            reasons = [
                "the t model discounts outliers, and under the normal model, which counts every "
                f"value in full, P {normal.format_relation(row)}"
                for row in np.flatnonzero(is_failing).tolist()
            ]
            answer = answer.override_verdicts(rows[is_failing], FAILED, reasons)
        return answer

    @cached_property
    def _normal_quantities(self) -> list[RowQuantities]:
        model = select_model(replace(self.settings, model=None, df=None), self.fitted.data)

        def refit_normal(fitted: FittedGroups) -> FittedGroups:
            return refit_groups(fitted, model, np.ones(len(fitted), dtype=bool))

        return list(self.refit_quantities(refit_normal, np.arange(len(self))))

    def dispatch(self, on_fit: object, on_comparison: Callable[["Comparison"], Output]) -> Output:
        return on_comparison(self)

    def flag_rows(self, test: Callable[[Fit], Mask]) -> Mask:
        if self.paired_fit is not None:
            return test(self.paired_fit)
        is_flagged = test(self.group_fit)
        return is_flagged[self.baselines] | is_flagged[self.others]

    def refit_quantities(self, refit: Refit, rows: Ints) -> Iterator[RowQuantities]:
        """A side that the other model cannot fit keeps its posterior."""
        if self.paired_fit is not None:
            for refitted_rows, quantities in self.paired_fit.refit_quantities(refit, rows):
                yield refitted_rows, contrasts.add_ratio(quantities["mu"], self.fitted.log)
        elif len(rows):
            subset = self.select_rows(rows)
            group_pairs = np.column_stack([subset.baselines, subset.others])
            parts = contrasts.compare_refitted(subset.fitted, refit(subset.fitted), group_pairs)
            yield from ((rows[part], quantities) for part, quantities in parts)

    @property
    def row_answers(self) -> list[Answer]:
        """Those on the comparison, then those on the other group, then those on the baseline."""
        sides = (self.others, self.baselines)
        return self.answers + [answer[side] for side in sides for answer in self.group_fit.answers]

    def measure_bound_violations(self) -> Iterator[Floats]:
        """Yield, for each statement, how far the median of each failed row is beyond a bound."""
        for answer in self.answers:
            statement, distance = answer.statement, np.zeros(len(self))
            median = self.estimates[statement.quantity].median
            for bound, sign in ((statement.lower, -1), (statement.upper, 1)):
                if bound is not None:
                    excess = sign * (median - convert_bound(bound, self.units).high)
                    distance = np.fmax(distance, excess)
            yield np.where(answer.verdicts == FAILED, distance, 0)

    @property
    def overall_ratio(self) -> float | None:
        """The geometric mean of the finite, positive median ratios, if matched under `log`."""
        if not (self.is_matched and self.fitted.log):
            return None
        ratios = self.estimates["ratio"].median
        ratios = ratios[np.isfinite(ratios) & (ratios > 0)]
        return float(np.exp(np.log(ratios).mean())) if len(ratios) else None

    @cached_property
    def warnings(self) -> tuple[Diagnostic, ...]:
        pair_warnings = () if self.paired_fit is None else self.paired_fit.warnings
        return (*self.group_fit.warnings, *pair_warnings, *self.matching_warnings)

    @cached_property
    def unmet_requirements(self) -> list[UnmetRequirement]:
        unmet = list(
            find_unmet_requirements(
                self.answers, self.labels, self.settings, self.fitted.model.is_conjugate
            )
        )
        unmet += self.group_fit.unmet_requirements
        for is_unmatched, action in ((False, "computed"), (True, "compared")):
            names = [row.name for row in self.skipped if row.is_unmatched == is_unmatched]
            if names and self.settings.require:
                message = f"{format_names(dict.fromkeys(names))} could not be {action}: undecided"
                is_blocking = not is_unmatched or self.settings.undecided == "fail"
                unmet.append(UnmetRequirement(message, is_blocking, is_waivable=is_unmatched))
        return unmet

    @property
    def _absent_labels(self) -> Mapping[str, str]:
        return {row.name: row.reason for row in self.skipped}

    def select_rows(self, rows: Ints) -> Self:
        groups, indices = np.unique([self.baselines[rows], self.others[rows]], return_inverse=True)
        baselines, others = indices.reshape(2, -1)
        return type(self)(
            settings=self.settings,
            notes=self.notes,
            fitted=self.fitted[groups],
            baselines=baselines,
            others=others,
            differences=self.differences and self.differences[rows],
            plotted_pairs=self.plotted_pairs and [self.plotted_pairs[row] for row in rows],
            block_differences=self.block_differences and self.block_differences[rows],
        )

    @np.errstate(all="ignore")
    def draws(self, count: int | None = None, seed: "Seed" = None) -> dict[str, NDArray[Any]]:
        """Draw from the joint posterior of the reported quantities, as `Fit.draws` does.

        With several rows, the column `group` holds their labels.
        """
        count, seed = self._resolve_sampling(count, seed)
        generator = np.random.RandomState(seed)
        if self.paired_fit is not None:
            mu, sigma = _draw_parameters(self.paired_fit.fitted.posterior, count, generator)
            columns = {"difference": mu, "effect_size": mu / sigma}
        else:
            columns = self._draw_contrasts(count, generator)
        exact = get_exact_values(self.quantities["difference"])[:, None]
        columns["difference"] = np.where(np.isnan(exact), columns["difference"], exact)
        columns["ratio"] = np.exp(columns["difference"])
        labels = {"group": make_texts(self.labels).repeat(count)} if len(self) > 1 else {}
        return labels | {name: columns[name].ravel() for name in self.quantities}

    def _draw_contrasts(self, count: int, generator: "np.random.RandomState") -> dict[str, Floats]:
        posterior, baselines, others = self.fitted.posterior, self.baselines, self.others
        mu, sigma = _draw_parameters(posterior, count, generator)
        sigma_ratio, other_mu = sigma[others] / sigma[baselines], mu[others]
        effect_size_scale = np.hypot(sigma[others], sigma[baselines]) / np.sqrt(2)
        if self.settings.equal_variance:
            # The other group's μ is rescaled to the baseline's draw of the σ that they share.
            location = posterior.location.high[others, None]
            is_shared = ~np.isnan(sigma_ratio)
            other_mu = np.where(is_shared, location + (other_mu - location) / sigma_ratio, other_mu)
            effect_size_scale = np.where(is_shared, sigma[baselines], np.nan)
        difference = other_mu - mu[baselines]
        if (
            self.block_differences is not None
            and (is_blocked := self.block_differences.kappa > 0).any()
        ):
            blocks = self.block_differences[is_blocked]
            difference[is_blocked] = _draw_parameters(blocks, count, generator)[0]
        return {
            "difference": difference,
            "sigma_ratio": sigma_ratio,
            "effect_size": difference / effect_size_scale,
        }

    @np.errstate(all="ignore")
    def figure(self, **appearance: Any) -> "Figure":
        """Return a matplotlib Figure of the comparison. `appearance` has the keys of `figures`."""
        from bayesnorm.figures.catalog import build_main_chart
        from bayesnorm.figures.render import create_figure

        return create_figure(build_main_chart(self._override_appearance(appearance)))


def _draw_parameters(
    posterior: Posterior, count: int, generator: "np.random.RandomState"
) -> Floats:
    """Return the draws of μ and of σ, each with a row for each group."""
    require_draw_limit(count, len(posterior))
    draws = posterior.generate_draws(count, generator)
    return np.stack([(group["mu"], group["sigma"]) for group in draws], axis=1)
