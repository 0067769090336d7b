"""The sensitivity rule: `met` must also hold under each alternative model that the data support.

Some warnings also withhold it. The rule applies unless the user has named the normal model.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.analysis.fitted_groups import FittedGroups, Prior, fit_groups
from bayesnorm.analysis.requirements import Answer, evaluate_statement
from bayesnorm.diagnostics.alternatives import compute_lognormal_log_ratio, has_batch_effect
from bayesnorm.diagnostics.misfits import has_drift
from bayesnorm.errors import format_option, quote_text, select_wording
from bayesnorm.numerics.arrays import Ints, Mask
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.models import load_model
from bayesnorm.posterior.models.base import Model
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Estimates
from bayesnorm.quantities import QUANTITIES
from bayesnorm.statements import Statement
from bayesnorm.verdicts import MET, UNDECIDED

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.result import Result

# A departure from the model that the data can hide does not undo an index this far above its bound.
_MARGIN_FACTOR = 3

# Fits another model to the groups that allow it. Its `group_indices` are rows of the argument.
Refit = Callable[[FittedGroups], FittedGroups]


@dataclass(frozen=True)
class Alternative:
    """Another model for the same data.

    Attributes
    ----------
    name
        The option that selects it, as the user would type it; on a page, its name.
    description
        The model and the condition on which it is consulted, for a methods paragraph.
    evidence
        What supports it, in a clause.
    is_applicable
        The groups to which it can be fitted, as far as is known without trying.
    is_supported
        The groups whose data support it.
    is_required
        The groups in which `met` is withheld even if it cannot answer.
    counterparts
        For a quantity, the one that has the same meaning under it, if that has another name.
    """

    name: str
    description: str
    evidence: str
    refit: Refit
    is_applicable: Callable[[FittedGroups], Mask]
    is_supported: Callable[["Fit"], Mask]
    is_required: Callable[["Fit"], Mask] | None = None
    counterparts: Mapping[str, str] | None = None


def apply_sensitivity_rule(answer: Answer, result: "Result", is_two_sided: bool = False) -> Answer:
    """Withhold `met` where it rests on an assumption that the data do not support.

    `failed` stands, unless `is_two_sided`: for the direction of a change, both are claims.
    """
    if not result.checks_assumptions:
        return answer
    for alternative in list_alternatives(result.fitted, answer.statement):
        answer = _consult_alternative(answer, result, alternative, is_two_sided)
    traits = answer.statement.traits
    if traits.role == "tail":
        reason = "more values are out of spec than the model predicts"
        answer = _withhold_on_warning(answer, result, ["excess_out_of_spec"], reason)
        reason = "it rests on the model's tails, and the data have an outlier or another shape"
        answer = _withhold_on_warning(
            answer, result, ["outlier", "non_normal"], reason, allows_margin=traits.unit == "index"
        )
    if "batch" in traits.needs:
        reason = "it leaves out the differences between batches, and the process is not stable"
        answer = _withhold_on_warning(answer, result, ["unstable"], reason)
    return answer


def _withhold_on_warning(
    answer: Answer, result: "Result", codes: list[str], reason: str, allows_margin: bool = False
) -> Answer:
    """With `allows_margin`, `met` stands where it also holds at a multiple of the lower bound."""
    statement = answer.statement
    is_withheld = (answer.verdicts == MET) & result.flag_rows(lambda fit: fit.has_warning(*codes))
    if allows_margin and statement.lower is not None and is_withheld.any():
        bound = replace(statement.lower, value=_MARGIN_FACTOR * statement.lower.value)
        stricter = evaluate_statement(
            replace(statement, lower=bound), result.quantities, result.units, result.settings.level
        )
        is_withheld &= stricter.verdicts != MET
    return _withhold_verdicts(answer, np.flatnonzero(is_withheld), [reason])


def list_alternatives(fitted: FittedGroups, statement: Statement) -> Iterator[Alternative]:
    """Yield the models that may be consulted on `statement`, the most specific first."""
    if not fitted.model.has_sigma:  # The other models would ignore the standard errors.
        return
    for column in fitted.data.label_runs:
        is_supported = partial(_has_batch_effect, column)
        yield Alternative(
            name=select_wording(format_option("batch", column), "a model with batch effects"),
            description=f"batch effects of {quote_text(column)}, if they were significant",
            evidence=f"it rests on independent values, and these differ by {quote_text(column)}",
            refit=partial(_refit_batches, column),
            is_applicable=partial(_allows_batches, column),
            is_supported=is_supported,
            is_required=is_supported,
        )
    # ar1 has normal noise, which the outliers of a t model widen, so it then takes more evidence.
    is_robust = fitted.model.discounts_outliers
    threshold = "p < 0.005" if is_robust else "one-sided p < 0.05"
    yield Alternative(
        name=select_wording(format_option("model", "ar1"), "an autoregressive model"),
        description=f"first-order autoregression, if autocorrelation was positive ({threshold})",
        evidence="it rests on independent values, and these are autocorrelated",
        refit=_refit_ar1,
        is_applicable=_allows_ar1,
        is_supported=lambda fit: (
            has_drift(fit.fitted.groups.statistics) & (not is_robust or _is_autocorrelated(fit))
        ),
        is_required=lambda fit: _is_autocorrelated(fit) | _has_dependent_prior(fit),
    )
    is_tail = statement.traits.role == "tail"
    if not fitted.log and (is_tail or statement.quantity == "mu"):

        def allows_lognormal(fitted: FittedGroups) -> Mask:
            """Without censoring limits, the two models estimate the mean alike."""
            is_positive = fitted.groups.statistics.shape_statistics.min > 0
            return is_positive & ((fitted.groups.censored > 0) | is_tail)

        yield Alternative(
            name=select_wording(format_option("log", True), "that model"),
            description="a lognormal model, if its maximum likelihood was at least the normal's",
            evidence="a lognormal model fits the data at least as well as the normal one",
            refit=_refit_lognormal,
            is_applicable=allows_lognormal,
            is_supported=lambda fit: (
                (compute_lognormal_log_ratio(fit.fitted.extract_dataset()) >= 0)
                & allows_lognormal(fit.fitted)
            ),
            counterparts={"mu": "arithmetic_mean"},
        )


def _consult_alternative(
    answer: Answer, result: "Result", alternative: Alternative, is_two_sided: bool
) -> Answer:
    is_unanswered = np.asarray(answer.verdicts == MET)
    is_claim = np.asarray(answer.verdicts != UNDECIDED) if is_two_sided else is_unanswered.copy()
    if not is_claim.any():
        return answer
    statement = answer.statement
    name = (alternative.counterparts or {}).get(statement.quantity, statement.quantity)
    candidates = np.flatnonzero(is_claim & result.flag_rows(alternative.is_supported))
    for rows, quantities in result.refit_quantities(alternative.refit, candidates):
        if name not in quantities:
            continue
        other = evaluate_statement(
            replace(statement, quantity=name), quantities, result.units[rows], result.settings.level
        )
        is_answered = ~np.isnan(other.probability)
        is_unanswered[rows[is_answered]] = False
        differing = np.flatnonzero(is_answered & (other.verdicts != answer[rows].verdicts))
        subject = "P" if name == statement.quantity else f"for {name}, P"
        reasons = [
            f"{alternative.evidence}; under {alternative.name}, {subject}"
            f" {other.format_relation(row)}"
            for row in differing.tolist()
        ]
        answer = _withhold_verdicts(answer, rows[differing], reasons)
    if alternative.is_required is None:
        return answer
    rows = np.flatnonzero(is_unanswered & result.flag_rows(alternative.is_required))
    return _withhold_verdicts(answer, rows, [alternative.evidence])


def _withhold_verdicts(answer: Answer, rows: Ints, reasons: list[str]) -> Answer:
    """Make `rows` undecided, each for its own reason or all for the only one."""
    override = select_wording(f" {format_option('model', 'normal')} overrides this.")
    return answer.override_verdicts(rows, UNDECIDED, [f"{text}.{override}" for text in reasons])


def estimate_under_ar1(result: "Result") -> dict[str, Estimates]:
    """Estimate the location under ar1 in the rows with an autocorrelation warning; else NaN."""
    estimates: dict[str, Estimates] = {}
    if result.settings.model is not None:
        return estimates
    candidates = np.flatnonzero(result.flag_rows(_is_autocorrelated))
    for rows, quantities in result.refit_quantities(_refit_ar1, candidates):
        for name in (name for name in quantities if QUANTITIES[name].role == "center"):
            missing = Estimates(*np.full((len(fields(Estimates)), len(result)), np.nan))
            merged = estimates.setdefault(name, missing)
            refitted = quantities[name].compute_estimates(result.settings.level)
            for key, column in vars(refitted).items():
                getattr(merged, key)[rows] = column
    return estimates


def is_dependent(fit: "Fit") -> Mask:
    """Return the groups with a warning that their values are not independent."""
    return _is_autocorrelated(fit) | fit.has_warning("batch_effect")


def _is_autocorrelated(fit: "Fit") -> Mask:
    """Sorted values get the warning too, but say nothing about their order."""
    is_sorted = fit.fitted.groups.statistics.shape_statistics.is_sorted
    return fit.has_warning("autocorrelation") & ~is_sorted


def _has_dependent_prior(fit: "Fit") -> Mask:
    """Which groups have a prior from earlier data that were not independent."""
    codes = {"autocorrelation", "batch_effect"}
    return np.array([not codes.isdisjoint(row) for row in fit.fitted.groups.earlier_warnings])


def _has_batch_effect(column: str, fit: "Fit") -> Mask:
    return has_batch_effect(fit.fitted, column)


def _is_plain(fitted: FittedGroups) -> Mask:
    """Which groups have nothing that ar1 or batches would ignore: a prior, limits or rounding."""
    is_exact = (fitted.groups.censored == 0) & (fitted.model.rounded is None)
    return np.asarray(~fitted.prior.is_informative & fitted.is_regular & is_exact)


def _allows_ar1(fitted: FittedGroups) -> Mask:
    shape = fitted.groups.statistics.shape_statistics
    has_order = ~shape.is_sorted & ~np.isnan(shape.squared_differences)
    return _is_plain(fitted) & has_order & ("autocorrelation" not in fitted.model.answered_warnings)


def _refit_ar1(fitted: FittedGroups) -> FittedGroups:
    return refit_groups(fitted, load_model("ar1"), _allows_ar1(fitted))


def _allows_batches(column: str, fitted: FittedGroups) -> Mask:
    """Only the leading rows of a long table are summarized by label, and they cannot answer."""
    batches = fitted.data.label_runs[column]
    counts = np.bincount(batches.group, batches.statistics.n, len(fitted.data.groups))
    return _is_plain(fitted) & np.equal(counts[fitted.group_indices], fitted.groups.size)


def _refit_batches(column: str, fitted: FittedGroups) -> FittedGroups:
    batched = replace(fitted, data=replace(fitted.data, batches=fitted.data.label_runs[column]))
    return refit_groups(batched, load_model("batches"), _allows_batches(column, fitted))


def _refit_lognormal(fitted: FittedGroups) -> FittedGroups:
    """A prior is carried over as the lognormal with the same mean and sd, and the same weights.

    A prior on σ alone has no mean, so that of the data is used.
    """
    data = fitted.extract_dataset()
    data = replace(
        data,
        groups=replace(data.groups, statistics=data.groups.log_statistics),
        batches=data.batches and replace(data.batches, statistics=data.batches.log_statistics),
        log=True,
    )
    prior = fitted.prior
    mean = np.where(prior.is_sigma_only, fitted.groups.statistics.mean.high, prior.location.high)
    variance = np.log1p((prior.scale / mean) ** 2)
    has_prior = mean > 0  # The noninformative prior has location 0.
    log_prior = NormalInvChi2(
        location=DoubleFloat.from_value(np.where(has_prior, np.log(mean) - variance / 2, 0)),
        kappa=np.where(has_prior, prior.kappa, 0),
        nu=np.where(has_prior, prior.nu, -1),
        scale=np.where(has_prior, np.sqrt(variance), 0),
    )
    return fit_groups(data, fitted.model, Prior(log_prior))


def refit_groups(fitted: FittedGroups, model: Model, is_eligible: Mask) -> FittedGroups:
    """Fit `model` to the eligible groups. The result's `group_indices` are rows of `fitted`."""
    rows = np.flatnonzero(is_eligible)
    refitted = fit_groups(fitted[rows].extract_dataset(), model)
    return replace(
        refitted, data=fitted.extract_dataset(), group_indices=rows[refitted.group_indices]
    )
