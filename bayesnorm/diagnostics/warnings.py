"""The closed list of warnings. Each message gives the observation, its effect and a remedy.

A warning is omitted if the model in use accounts for its cause.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, SupportsInt

import numpy as np

from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.diagnostics import alternatives, capability, misfits, residuals
from bayesnorm.errors import format_command, format_option, quote_text, select_wording
from bayesnorm.posterior.distributions.scaled_inv_chi2 import LogVarianceRatio
from bayesnorm.posterior.distributions.student_t import StudentT
from bayesnorm.posterior.models import load_model

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.fitted_groups import FittedGroups
    from bayesnorm.options.schema import Settings

# Each of four tails, so that 1% of the data drawn from the prior conflict with it.
_CONFLICT_TAIL_PROBABILITY = 0.0025
# A prior with ν₀ < 1 affects σ only if it has this proportion of the root sum of squares.
_MIN_PRIOR_PROPORTION = 0.3
# Twice these log likelihood ratios are 2.81² and 1.96². The weaker needs skewed measured values.
_STRONG_LOG_RATIO, _WEAK_LOG_RATIO = 3.95, 1.92
_ONE_SD_PROBABILITY = 0.8413  # Φ(1)

# The departures from the model that stay in a posterior when it becomes a prior.
_LASTING_CODES = {"outlier", "non_normal", "autocorrelation", "batch_effect", "excess_out_of_spec"}

# The row of each affected group, with its message.
Messages = Iterator[tuple[SupportsInt, str]]


@dataclass(frozen=True)
class Diagnostic:
    """A warning, with a stable `code` for programs and a `message` for the user."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"warning [{self.code}]: {self.message}"


def find_warnings(fit: Fit) -> dict[int, list[Diagnostic]]:
    """Return the warnings of each group that has any, by row."""
    fitted = fit.fitted
    residual_statistics = residuals.summarize_residuals(fitted)
    messages_by_code = {
        "missing_values": _check_missing_values(fitted),
        "outlier": _check_outliers(fitted, residual_statistics),
        "non_normal": _check_normality(fitted, residual_statistics, fit.settings),
        "autocorrelation": _check_autocorrelation(fitted),
        "batch_effect": _check_batch_effects(fitted),
        "rounding": _check_rounding(fitted),
        "prior_conflict": _check_prior_conflict(fitted),
        "excess_out_of_spec": _check_out_of_spec_count(fit),
        "unstable": _check_stability(fit),
    }
    warnings = defaultdict(list)
    for code, messages in messages_by_code.items():
        for row, message in messages:
            warnings[int(row)].append(Diagnostic(code, message))
    message = "the earlier data, which the prior holds, had this warning. It still applies."
    for row in np.flatnonzero(fitted.groups.earlier_warnings).tolist():
        for code in sorted(_LASTING_CODES.intersection(fitted.groups.earlier_warnings[row])):
            warnings[row].append(Diagnostic(code, message))
    return dict(sorted(warnings.items()))


def _suggest_log_scale() -> str:
    return select_wording(f" Try {format_option('log', True)}.")


def _suggest_model(fitted: FittedGroups, name: str, option: str, effect: str) -> str:
    """Return a space and a sentence on the model `name`; nothing if it would ignore the data.

    A model that drops censoring or batches gives intervals that are confidently wrong.
    """
    condition = ""
    if name not in fitted.model.combines_with:
        if fitted.data.groups.censored.any() or fitted.data.batches is not None:
            return ""
        if not fitted.model.is_conjugate:
            condition = "In place of this model, "
        elif fitted.prior.is_informative.any() and not load_model(name).accepts_prior:
            condition = "In place of the prior, "
    return select_wording(f" {condition}{option} {effect}.")


def _check_missing_values(fitted: FittedGroups) -> Messages:
    missing, n = fitted.groups.missing, fitted.groups.size
    for row in np.flatnonzero(missing):
        message = (
            f"left out {missing[row]:,} of {missing[row] + int(n[row]):,} rows, where a value is "
            "missing. That biases the answer if values go missing for being high or low; check "
            "why they are absent."
        )
        yield row, message


def _check_outliers(fitted: FittedGroups, statistics: SampleStatistics) -> Messages:
    if "outlier" in fitted.model.answered_warnings:
        return
    has_outlier = misfits.has_outlier(statistics)
    if not has_outlier.any():
        return
    # With censoring, the predictive sd can exceed the sd of the measured values. The test is
    # repeated with their ratio, because an outlier inflates both.
    if len(rows := np.flatnonzero(has_outlier & (fitted.groups.censored > 0))):
        y_new = fitted.posterior[rows].get_quantities()["y_new"]
        lower, upper = map(y_new.compute_quantile, (1 - _ONE_SD_PROBABILITY, _ONE_SD_PROBABILITY))
        sd_factor = np.maximum((upper - lower) / 2 / statistics.sd[rows], 1)
        has_outlier[rows] = misfits.has_outlier(statistics[rows], sd_factor)
    shape = statistics.shape_statistics
    is_maximum = shape.max_deviation > -shape.min_deviation
    values = np.where(is_maximum, shape.max, shape.min)
    lines = np.where(is_maximum, shape.max_line, shape.min_line)
    advice = "Check whether it is a typo"
    if fitted.model.is_conjugate:
        advice += select_wording(f"; {format_command('check')} lists all outliers")
    remedy = _suggest_model(
        fitted, "t", format_option("model", "t"), "gives outliers little weight"
    )
    for row in np.flatnonzero(has_outlier):
        value = np.exp(values[row]) if fitted.log else values[row]
        message = (
            f"{value:.13g} on line {lines[row]:.0f} is far from the other values. It shifts the "
            f"mean and widens every interval. {advice}.{remedy}"
        )
        yield row, message


def _check_censored_skewness(fitted: FittedGroups) -> Messages:
    """Censoring itself skews the measured values, so likelihoods are compared instead."""
    is_censored = fitted.groups.censored > 0
    if fitted.log or not is_censored.any():
        return
    log_ratio = alternatives.compute_lognormal_log_ratio(fitted.extract_dataset())
    message = (
        "the values are skewed: a lognormal model fits them and their limits much better. With "
        f"censoring, all results depend on the model's shape.{_suggest_log_scale()}"
    )
    is_skewed = misfits.is_skewed(fitted.groups.statistics)
    threshold = np.where(is_skewed, _WEAK_LOG_RATIO, _STRONG_LOG_RATIO)
    for row in np.flatnonzero(is_censored & (log_ratio > threshold)):
        yield row, message


def _check_normality(
    fitted: FittedGroups, statistics: SampleStatistics, settings: Settings
) -> Messages:
    """Test the `statistics` of the residuals.

    The t model accounts for heavy tails, and for the skewness of a few outliers. Its tails are
    symmetric, so if `settings` ask for tails, its normal scores are tested for skewness.
    """
    yield from _check_censored_skewness(fitted)
    groups, is_robust = fitted.groups, fitted.model.discounts_outliers
    skewness, kurtosis = statistics.skewness, statistics.kurtosis
    is_skewed = misfits.is_skewed(statistics)
    has_non_normal_tails = misfits.has_non_normal_tails(statistics)
    has_skewed_scores = np.zeros(len(fitted), dtype=bool)
    if is_robust and settings.asks_for_tails:
        has_skewed_scores = misfits.is_skewed(residuals.summarize_normal_scores(fitted))
    is_non_normal = (is_skewed | has_non_normal_tails | has_skewed_scores) & (groups.censored == 0)
    if not is_non_normal.any():
        return
    is_lognormal = misfits.is_lognormal(groups.statistics, groups.log_statistics)
    has_heavy_tails = (has_non_normal_tails & (kurtosis > 0)) | misfits.has_outlier(statistics)
    if is_robust:
        is_non_normal &= is_lognormal | ~has_heavy_tails | has_skewed_scores
    for row in np.flatnonzero(is_non_normal):
        if is_skewed[row] or has_skewed_scores[row]:
            observation = f"are skewed (skewness {skewness[row]:.2f})"
        else:
            weight = "heavier" if kurtosis[row] > 0 else "lighter"
            observation = f"have {weight} tails than a normal (excess kurtosis {kurtosis[row]:.2f})"
        if settings.zero_boundary and groups.lsl[row] == 0:
            remedy = " Values that pile up against 0 are not modelled."
        elif is_lognormal[row]:
            remedy = _suggest_log_scale()
        elif has_heavy_tails[row] and not is_robust:
            remedy = _suggest_model(fitted, "t", format_option("model", "t"), "allows for outliers")
        else:
            remedy = select_wording(
                f" Look for a mix of sources to split with {format_option('by')} or "
                f"{format_option('batch')}."
            )
        subject = "logs" if fitted.log else "values"
        if fitted.data.batches is not None and fitted.model.has_sigma:
            subject += " within batches"
        message = (
            f"the {subject} {observation}. The results for sigma, y_new "
            f"and tolerance limits depend on the model's shape; mu is less sensitive.{remedy}"
        )
        yield row, message


def _check_autocorrelation(fitted: FittedGroups) -> Messages:
    statistics, model = fitted.groups.statistics, fitted.model
    r, is_sorted = statistics.autocorrelation, statistics.shape_statistics.is_sorted
    is_autocorrelated = misfits.is_autocorrelated(statistics)
    if "autocorrelation" in model.answered_warnings:
        is_autocorrelated &= is_sorted & model.depends_on_order
    effect = f"allows for drift, and {format_option('batch')} for days or lots"
    remedy = _suggest_model(fitted, "ar1", format_option("model", "ar1"), effect)
    for row in np.flatnonzero(is_autocorrelated):
        if not is_sorted[row]:
            message = (
                f"each value depends on the one before (lag-1 autocorrelation {r[row]:.2f}), so "
                f"the interval for mu is too {'narrow' if r[row] > 0 else 'wide'}.{remedy}"
            )
        elif model.depends_on_order:
            message = (
                "the values are sorted, and this model takes that for drift. Give them in the "
                "order they were measured."
            )
        else:
            message = (
                "the values are sorted, so their independence cannot be checked. Sorting does not "
                "change the answer; to check, give them in the order they were measured. If they "
                "already are, they follow a trend, and no single mean describes them."
            )
        yield row, message


def _check_batch_effects(fitted: FittedGroups) -> Messages:
    is_reported = np.zeros(len(fitted), dtype=bool)
    for column in fitted.data.label_runs:
        has_effect = alternatives.has_batch_effect(fitted, column)
        remedy = select_wording(f" {format_option('by', column)} fits each separately.")
        remedy += _suggest_model(
            fitted, "batches", format_option("batch", column), "allows for batches"
        )
        message = (
            f"the values differ by {quote_text(column)} more than chance explains. If those are"
            " batches, the values are not independent, and the interval for mu is too"
            f" narrow.{remedy}"
        )
        for row in np.flatnonzero(has_effect & ~is_reported):
            yield row, message
        is_reported |= has_effect


def _check_rounding(fitted: FittedGroups) -> Messages:
    if "rounding" in fitted.model.answered_warnings:
        return
    steps = misfits.find_coarse_step(fitted.groups.statistics, fitted.log)
    for row in np.flatnonzero(steps > 0):
        step = float(f"{steps[row]:.6g}")
        option = format_option("rounded", int(step) if step.is_integer() else step)
        message = (
            f"the readings come in steps of {step:g}, which is coarse for their spread. That "
            "distorts sigma, and the limits and tail probabilities that depend on it."
        )
        yield row, message + _suggest_model(fitted, "rounded", option, "allows for it")


def _check_prior_conflict(fitted: FittedGroups) -> Messages:
    """Under the prior, (ȳ − μ₀)/(σ₀√(1/κ₀ + 1/n)) is t(ν₀), and s²/σ₀² is F(n − 1, ν₀).

    Outliers, censoring and rounding bias ȳ and s, so other models use the medians of μ and σ from
    the data alone.
    """
    statistics, prior = fitted.groups.statistics, fitted.prior
    if not prior.scale.any():
        return
    mean, sd = statistics.mean.high.copy(), statistics.sd.copy()
    if not fitted.model.is_conjugate:
        alone = fitted.model.fit(fitted.extract_dataset())
        if len(alone.posterior):
            mean[alone.is_proper] = alone.posterior.mu.compute_quantile(0.5)
            sd[alone.is_proper] = alone.posterior.sigma.compute_quantile(0.5)
    mu0 = prior.location.high
    t = (mean - mu0) / (prior.scale * np.sqrt(1 / prior.kappa + 1 / statistics.n))
    has_mean_conflict = StudentT(prior.nu).sf(np.abs(t)) < _CONFLICT_TAIL_PROBABILITY
    log_f = 2 * np.log(sd / prior.scale)
    log_f_distribution = LogVarianceRatio(statistics.n - 1, prior.nu)
    sd_tail = np.minimum(log_f_distribution.cdf(log_f), log_f_distribution.sf(log_f))
    # A prior with ν₀ < 1 has most of its mass far above σ₀, and usually a negligible effect.
    posterior = prior.compute_posterior(statistics)
    is_influential = (prior.nu >= 1) | (
        prior.root_sum_squares > _MIN_PRIOR_PROPORTION * posterior.root_sum_squares
    )
    has_sd_conflict = (sd > 0) & (sd_tail < _CONFLICT_TAIL_PROBABILITY) & is_influential
    for row in np.flatnonzero((prior.scale > 0) & (has_mean_conflict | has_sd_conflict)):
        if has_mean_conflict[row]:
            conflict = f"mean, {mean[row]:.6g}, is very unlikely given mu0 = {mu0[row]:.6g}"
        else:
            conflict = f"sd, {sd[row]:.4g}, is very unlikely given sigma0 = {prior.scale[row]:.4g}"
        message = (
            f"the observed {conflict}. The posterior is a compromise that may suit neither. Check "
            f"the prior's units{' (log scale)' if fitted.log else ''}, or give it less weight."
        )
        yield row, message


def _check_out_of_spec_count(fit: Fit) -> Messages:
    if fit.sample_capability is None:
        return
    counts, n = fit.sample_capability.out_of_spec_count, fit.fitted.groups.size
    counts = np.fmax(counts, fit.fitted.groups.out_of_spec)  # Censoring may hide only some.
    for row in capability.find_excess_counts(counts, n, fit.quantities):
        message = (
            f"{counts[row]:,.0f} of {n[row]:,.0f} values are out of spec, far more than the model "
            "predicts. Its ppk, out_of_spec and tolerance limits do not describe this process. "
            "Find the cause of those values."
        )
        yield row, message


def _check_stability(fit: Fit) -> Messages:
    if fit.spec is None or fit.fitted.data.batches is None:
        return
    message = (
        "the batches differ by more than the variation within them explains, so the process is "
        "not stable. cp and cpk leave that out, and overstate its capability; use pp and ppk."
    )
    for row in capability.find_unstable_groups(fit.fitted.extract_dataset(), fit.quantities):
        yield row, message
