"""Descriptions of the data, the prior, the model and the methods behind a result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm import __version__
from bayesnorm.data.dataset import Groups, Provenance
from bayesnorm.errors import (
    format_count,
    format_names,
    format_option,
    format_source_name,
    join_names,
    quote_text,
    select_wording,
)
from bayesnorm.number_formatting import format_estimate, format_percent
from bayesnorm.posterior.models import JEFFREYS, UNIFORM
from bayesnorm.posterior.models.priors import WEAK_PRIOR_SCALE
from bayesnorm.quantities import QUANTITIES

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.fitted_groups import FittedGroups
    from bayesnorm.analysis.result import Result

_MAX_LISTED = 12
_UPDATE_RESOLUTION = 1000  # mu_n gets enough digits to check a calculation by hand
_TAU_PRIOR_SUFFIXES = {None: "", JEFFREYS: "; Jeffreys on tau", UNIFORM: "; uniform on tau"}
_ZERO_BOUNDARY_NOTE = (
    "a lower limit of 0 is left out where no value is negative; values that pile up against it "
    "are not modelled"
)
_BOOK = "Gelman et al., Bayesian Data Analysis, 3rd edition"


def build_metadata(fit: Fit, comparison_method: str = "") -> dict[str, list[str]]:
    """Return the lines under each heading. `comparison_method` is added under "Model"."""
    fitted = fit.fitted
    groups = Groups.concatenate([fitted.groups, fitted.unfitted.groups])
    sources = fitted.data.sources
    data = [_describe_origin(groups, sources), _describe_counts(fitted, groups)]
    if fit.settings.where:
        data.append(f"kept the rows where {' and '.join(fit.settings.where)}")
    sections = {
        "Data": [*data, *_describe_parsing(sources), *_describe_excluded_lines(sources)],
        "Prior": [_describe_prior(fitted)],
        "Update": list(_describe_update(fitted)),
        "Scale": list(_describe_log_scale(fit, bool(comparison_method))) if fitted.log else [],
        "Model": list(filter(None, [*_describe_model(fitted), comparison_method])),
        "Limit": [_ZERO_BOUNDARY_NOTE] if fit.settings.zero_boundary else [],
        "Exact": list(_describe_exact_groups(fitted)),
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def format_source_names(fitted: FittedGroups) -> str:
    """Return the names of the data's sources, without their directories."""
    return join_names(PurePath(name).name or name for name in _list_sources(fitted.groups))


def format_group_count(fitted: FittedGroups) -> str:
    """Return "4 groups", or "4 of 6 groups" if two more have no posterior."""
    total = format_count(len(fitted) + len(fitted.unfitted), "group")
    return f"{len(fitted):,} of {total}" if len(fitted.unfitted) else total


def _format_source(name: str | None) -> str:
    return "options" if name is None else format_source_name(name)


def _list_distinct(texts: Iterable[str | None]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]


def _list_sources(groups: Groups) -> list[str]:
    return _list_distinct(map(_format_source, groups.source))


def _describe_origin(groups: Groups, sources: Sequence[Provenance]) -> str:
    parts = [join_names(_list_sources(groups))]
    sheets = _list_distinct(source.sheet for source in sources)
    for noun, names in (("sheet", sheets), ("column", _list_distinct(groups.column))):
        if names:
            parts.append(f"{noun}{'s' if len(names) > 1 else ''} {format_names(names)}")
    if units := _list_distinct(groups.unit):
        parts.append(f"in {join_names(units)}")
    if keys := _list_distinct(key for source in sources for key in source.by):
        parts.append(f"by {format_names(keys)}")
    return ", ".join(parts)


def _count_values(groups: Groups) -> str:
    text = format_count(groups.size.sum(), "value")
    return f"{text} ({groups.censored.sum():,} censored)" if groups.censored.any() else text


def _describe_counts(fitted: FittedGroups, groups: Groups) -> str:
    """Count the values. `groups` includes the groups that have no posterior."""
    text = f"{_count_values(fitted.groups)} used, {groups.missing.sum():,} missing"
    filtered_count = groups.filtered.sum()
    if len(groups) == len(fitted.data.groups):  # includes rows of groups that were filtered out
        filtered_count = sum(source.filtered for source in fitted.data.sources)
    if filtered_count:
        text += f", {format_count(filtered_count, 'row')} filtered out"
    if fitted.grouped:
        return f"{text}; {format_group_count(fitted)}"
    if fitted.data.grouped:
        text = f"group {quote_text(fitted.groups.label[0])}: {text}"
    has_sample = fitted.groups.size[0] and fitted.model.has_sigma
    return f"{text}; {_describe_sample_moments(fitted)}" if has_sample else text


def _describe_sample_moments(fitted: FittedGroups) -> str:
    statistics = fitted.groups.statistics
    scale = statistics.sd[0] if fitted.conjugate is None else fitted.conjugate.scale[0]
    standard_error = scale / np.sqrt(statistics.n[0])
    mean = format_estimate(statistics.mean.high[0], standard_error)
    text = f"{mean}, sd {format_estimate(statistics.sd[0], standard_error)}"
    if fitted.groups.censored.any():
        return f"mean of the measured {'logs' if fitted.log else 'values'} {text}"
    if statistics.n[0] > 1:
        sample_error = statistics.sd[0] / np.sqrt(statistics.n[0])
        text += f", standard error {format_estimate(sample_error, sample_error)}"
    return f"mean of the logs {text}" if fitted.log else f"mean {text}"


def _describe_parsing(sources: Sequence[Provenance]) -> Iterator[str]:
    if na_codes := dict.fromkeys(code for source in sources for code in source.na):
        yield f"taken as missing: {format_names(na_codes)}"
    if names := [_format_source(source.name) for source in sources if source.has_decimal_comma]:
        yield "read with a decimal comma" + (f" in {join_names(names)}" if len(sources) > 1 else "")


def _describe_excluded_lines(sources: Sequence[Provenance]) -> Iterator[str]:
    ranges_by_reason = defaultdict(list)
    for source in sources:
        for lines in source.excluded_ranges:
            text = " to ".join(map(str, dict.fromkeys([lines.first_line, lines.last_line])))
            ranges_by_reason[source.name, lines.reason].append(text)
    for (name, reason), ranges in islice(ranges_by_reason.items(), _MAX_LISTED):
        noun = "line" if len(ranges) == 1 and ranges[0].isdigit() else "lines"
        origin = f" of {_format_source(name)}" if len(sources) > 1 else ""
        yield f"left out {noun} {join_names(ranges)}{origin}: {reason}"
    if len(ranges_by_reason) > _MAX_LISTED:
        yield "left out more lines, which the JSON lists"


def _describe_prior(fitted: FittedGroups) -> str:
    prior = fitted.prior
    if "weakly_informative" in fitted.get_prior_kinds(fitted):
        scope = " in groups with non-detects; otherwise noninformative" if fitted.grouped else ""
        return f"weakly informative on sigma (scale {WEAK_PRIOR_SCALE:g}){scope}"
    if not prior.is_informative.any():
        return "noninformative" + _TAU_PRIOR_SUFFIXES[fitted.model.tau_prior]
    parameters = prior.get_parameters("0")
    if any((column != column[0]).any() for column in parameters.values()):
        return "each group's earlier posterior"
    texts = [f"{name} {column[0]:.10g}" for name, column in parameters.items()]
    values = ", ".join(texts if prior.kappa[0] else ["flat in mu", *texts[2:]])
    return f"conjugate{', of the logs' if fitted.log else ''}: {values}"


def _describe_update(fitted: FittedGroups) -> Iterator[str]:
    """Yield the parameters of one group's conjugate posterior, if there is a prior."""
    posterior = fitted.conjugate
    if posterior is not None and len(fitted) == 1 and fitted.prior.is_informative.any():
        mu = format_estimate(posterior.location.high[0], posterior.scale[0] / _UPDATE_RESOLUTION)
        yield (
            f"mu_n {mu}, kappa_n {posterior.kappa[0]:.10g}, nu_n {posterior.nu[0]:.10g}, "
            f"sigma_n {posterior.scale[0]:.6g}"
        )


def _describe_log_scale(fit: Fit, is_comparison: bool) -> Iterator[str]:
    *names, last = (name for name in fit.quantities if QUANTITIES[name].is_on_model_scale)
    yield f"{', '.join(names)} and {last} are of the natural logs; the rest is in data units"
    if not is_comparison and "arithmetic_mean" in {*fit.available_quantities} - {*fit.quantities}:
        pointer = select_wording(f": add {format_option('quantity', 'arithmetic_mean')}")
        yield f"the arithmetic mean is above geometric_mean{pointer}"


def _describe_model(fitted: FittedGroups) -> Iterator[str]:
    model = fitted.model
    if not model.is_conjugate:
        yield f"{model.name}: {model.description}"
    if model.discounts_outliers:
        subject = "geometric_mean is exp(mu), the" if fitted.log else "mu is the"
        yield f"{subject} {fitted.location_name}, which discounts outliers"


def _describe_exact_groups(fitted: FittedGroups) -> Iterator[str]:
    rows = np.flatnonzero(fitted.is_exact)
    for row in rows[:_MAX_LISTED]:
        group = fitted[[row]]
        [mu] = group.posterior.location.high
        value = f"log({np.exp(mu):.14g})" if fitted.log else f"{mu:.15g}"
        reason = "has too many ties for t" if group.groups.statistics.sd[0] > 0 else "is constant"
        yield f"{quote_text(group.groups.full_labels[0])} {reason}: mu is exactly {value}"
    if len(rows) > _MAX_LISTED:
        yield f"mu is exactly the repeated value in {len(rows) - _MAX_LISTED:,} more groups"


def describe_methods(fit: Fit, result: Result, comparison_method: str = "") -> str:
    """Return a paragraph for a paper.

    `result` is `fit`, or the comparison of its groups, on which `comparison_method` is a sentence.
    """
    sentences = [
        *_describe_assumptions(fit.fitted),
        comparison_method,
        *_describe_inference(fit, result),
    ]
    return " ".join(filter(None, sentences))


def _describe_sample(fitted: FittedGroups) -> str:
    groups, batches = fitted.groups, fitted.data.batches
    text = f"The analysis used {_count_values(groups)}"
    if fitted.grouped:
        text += f" in {format_group_count(fitted)}"
    if batches is not None and fitted.model.has_sigma:
        text += f" from {np.isin(batches.group, fitted.group_indices).sum():,} batches"
    if missing_count := groups.missing.sum():
        text += f", and omitted {format_count(missing_count, 'missing value')}"
    return f"{text}."


def _describe_assumptions(fitted: FittedGroups) -> Iterator[str]:
    has_sigma = fitted.model.has_sigma
    flat = "μ and log σ" if has_sigma else "μ"
    yield _describe_sample(fitted)
    subject = "The natural logarithms of the values" if fitted.log else "The values"
    if fitted.grouped:
        subject += " in each group"
    yield f"{subject} were taken as {fitted.model.description} ({_BOOK}, {fitted.model.citation})."
    if fitted.is_exact.any():
        yield "For constant or tied values, μ was taken as exactly that value (the limit σ → 0)."
    if fitted.prior.is_informative.any():
        family = "normal-inverse-χ²" if fitted.prior.kappa.any() else "scaled inverse-χ² for σ²"
        yield f"The prior was the conjugate {family} given above (§3.3)."
    elif "weakly_informative" in fitted.get_prior_kinds(fitted):
        yield (
            f"The prior was uniform in μ and log σ, times exp(−σ²/(2·{WEAK_PRIOR_SCALE:g}²)) for "
            "data with left-censored values."
        )
    elif fitted.model.tau_prior == JEFFREYS:
        yield f"The prior was uniform in {flat}, and Jeffreys' for {'τ/σ' if has_sigma else 'τ'}."
    else:
        parameters = ", and in ".join([flat, *fitted.model.quantities.values()])
        yield f"The prior was uniform in {parameters}."


def _describe_inference(fit: Fit, result: Result) -> Iterator[str]:
    level = format_percent(fit.settings.level)
    yield (
        "Posteriors were computed in closed form or by quadrature, without sampling, by bayesnorm "
        f"{__version__}. Estimates are posterior medians with {level} equal-tailed credible "
        "intervals, unless marked otherwise."
    )
    yield from _define_quantities(fit)
    if fit.settings.require:
        yield (
            f"A requirement was met if its posterior probability was at least {level}, failed if "
            "that of its contrary was, and undecided otherwise."
        )
        if result.checks_assumptions:
            if alternatives := "; and under ".join(result.describe_alternatives()):
                yield f"To count as met, it also had to be met under {alternatives}."
            yield "A clear departure from the model that could not be assessed left it undecided."
    if fit.predictive_checks is not None:
        yield (
            "Each statistic was compared with its posterior predictive distribution (§6.3), and "
            "outliers were sought by the generalised extreme Studentised deviate test."
        )


def _define_quantities(fit: Fit) -> Iterator[str]:
    level, has_batches = format_percent(fit.settings.level), fit.fitted.data.batches is not None
    if "arithmetic_mean" in fit.quantities:
        yield (
            f"The arithmetic mean is exp(μ + {'(σ² + τ²)' if has_batches else 'σ²'}/2), and its "
            f"one-sided upper limit is the {level} quantile of its posterior."
        )
    if fit.settings.coverage is not None:
        yield (
            f"With posterior probability {level}, at least {format_percent(fit.settings.coverage)} "
            "of the population lies below the upper tolerance limit; the same holds separately "
            "above the lower limit, and within the two-sided interval."
        )
    if fit.spec is not None:
        yield (
            "Capability is Pp = (USL − LSL)/6σ and Ppk = min(USL − μ, μ − LSL)/3σ"
            f"{', with the logarithms of the limits' if fit.fitted.log else ''}."
        )
        if has_batches:
            yield "There σ is the total sd, √(σ² + τ²); Cp and Cpk use the within-batch σ."
        if fit.fitted.model.discounts_outliers:
            yield "By the percentile method, the t distribution's quantile at Φ(3) replaces 3."
