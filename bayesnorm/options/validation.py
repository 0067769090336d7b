"""The combinations of options that are refused."""

import os
import re
from collections.abc import Collection, Iterator
from decimal import Context
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from bayesnorm.errors import format_command, format_option, quote_text
from bayesnorm.options.schema import (
    PRIOR_PARAMETERS,
    READING_OPTIONS,
    SUMMARY_STATISTICS,
    Settings,
    format_option_name,
    list_options,
)
from bayesnorm.posterior.models import MODEL_QUANTITIES, MODELS, select_models
from bayesnorm.quantities import QUANTITIES, Prerequisite
from bayesnorm.statements import Statement

if TYPE_CHECKING:
    from bayesnorm.posterior.models.base import Model

_PRIOR_OPTIONS = (*PRIOR_PARAMETERS, "prior_from")
_FIT_OPTIONS = (*READING_OPTIONS, *list_options("model", "prior"))
_EXPONENTIALS = {"mu": "geometric_mean", "difference": "ratio"}


class Conflict(NamedTuple):
    """The names of the options that conflict, and the message for the user."""

    options: Collection[str]
    message: str


def find_conflicts(command: str, settings: Settings) -> Iterator[Conflict]:
    """Yield each reason why `command` cannot run with `settings`."""
    if command == "plan":
        yield from _find_plan_conflicts(settings)
        command = "compare" if settings.implies_comparison and settings.n is None else "summary"
    yield from _find_missing_options(settings)
    yield from _find_source_conflicts(command, settings)
    yield from _find_statistics_conflicts(command, settings)
    yield from _find_model_conflicts(command, settings)
    yield from _find_method_conflicts(settings)
    for statement in settings.statements:
        if problem := _explain_unavailable_quantity(statement.quantity, command, settings):
            message = f"{quote_text(statement.text)}: {statement.quantity} {problem}."
            yield Conflict(["prob", "require"], message)
    for name in settings.quantity:
        if problem := _explain_unavailable_quantity(name, command, settings):
            yield Conflict(["quantity"], f"{format_option('quantity', name)} {problem}.")
    yield from _find_log_scale_requirements(settings)
    yield from _find_file_conflicts(command, settings)


def needs_data(name: str, value: object) -> bool:
    """Return whether an option acts on DATA, so that it cannot apply to a saved run."""
    return name in _FIT_OPTIONS or (name in ("lsl", "usl") and isinstance(value, str))


def _find_plan_conflicts(settings: Settings) -> Iterator[Conflict]:
    if bool(settings.require) == (settings.margin is not None):
        require, margin = format_option("require", "mu > 110"), format_option("margin")
        message = f"a plan needs one goal: either requirements, such as {require}, or {margin}."
        yield Conflict(["require", "margin"], message)
    for statement in settings.require if settings.implies_comparison else ():
        if statement.traits.subject != "comparison":
            message = (
                f"{quote_text(statement.text)} is about one group, but this plan is for a "
                "comparison. Plan for it separately, with one DATA."
            )
            yield Conflict(["require"], message)


def _find_missing_options(settings: Settings) -> Iterator[Conflict]:
    statistics = ("n", "mean") if settings.n == 1 and settings.sd is None else SUMMARY_STATISTICS
    prior = PRIOR_PARAMETERS if settings.given & {"mu0", "kappa0"} else ("nu0", "sigma0")
    summary: tuple[Collection[str], str] = statistics, "a summary of the data"
    if settings.n == 0:
        summary = ("n", *PRIOR_PARAMETERS), "a result without data"
        if settings.given & {"mean", "sd"}:
            yield Conflict(SUMMARY_STATISTICS, f"{format_option('n', 0)} takes no mean or sd.")
    for names, purpose in (summary, (prior, "a prior")):
        missing = [format_option(name) for name in names if name not in settings.given]
        if 0 < len(missing) < len(names):
            yield Conflict(names, f"{purpose} also needs {', '.join(missing)}.")
    if settings.n == 1 and settings.sd:
        message = f"one value has no {format_option('sd')}. Check {format_option('n')}."
        yield Conflict(SUMMARY_STATISTICS, message)


def _find_source_conflicts(command: str, settings: Settings) -> Iterator[Conflict]:
    if settings.column and settings.all_columns:
        message = (
            f"give either {format_option('column')} or {format_option_name('all_columns')}, not"
            " both."
        )
        yield Conflict(["column", "all_columns"], message)
    if settings.data and all(map(_is_typed_value, settings.data)):
        pipeline = f"echo {' '.join(settings.data[:3])} | bayesnorm {command}"
        message = f"DATA names a file. Put the values in one, or pipe them in, as in: {pipeline}"
        yield Conflict(["data"], message)
    if command != "compare" and len(settings.data) > 1:
        message = (
            f"{format_command(command)} takes one DATA; {format_command('compare')} takes more."
        )
        yield Conflict(["data"], message)
    if sum(isinstance(source, str) and source == "-" for source in settings.data) > 1:
        yield Conflict(["data"], "standard input (-) can be read only once.")


def _is_typed_value(source: object) -> bool:
    """Return whether an argument consists of digits and marks, and names no file."""
    is_numeric = isinstance(source, str) and re.fullmatch(r"[-+.,; ]*\d[-+.,; \deE]*", source)
    return bool(is_numeric) and not os.path.exists(str(source))


def _find_statistics_conflicts(command: str, settings: Settings) -> Iterator[Conflict]:
    """Yield what cannot be done with summary statistics in place of the values."""
    reading = [name for name in READING_OPTIONS if settings.is_set(name)]
    reading += [name for name in ("lsl", "usl") if needs_data(name, getattr(settings, name))]
    if settings.n is not None and (settings.data or reading):
        n, mean, sd = map(format_option, SUMMARY_STATISTICS)
        extra = "DATA" if settings.data else _format_setting(settings, reading[0])
        message = f"{n}, {mean} and {sd} stand in place of DATA, so omit {extra}."
        yield Conflict(["data", *reading, "n"], message)
    if not (settings.n or settings.stats):
        return
    if settings.log:
        log = format_option_name("log")
        message = (
            f"{log} needs the values themselves: a mean and sd do not give those of the logs. "
            f"Summarize the logs at the source, and omit {log}."
        )
        yield Conflict(["n", "stats", "log"], message)
    if command == "check":
        message = f"{format_command(command)} needs the values themselves, not their mean and sd."
        yield Conflict(["n", "stats"], message)
    for name in filter(settings.is_set, ("column", "all_columns")):
        message = (
            f"{format_option_name('stats')} reads the columns n, mean and sd, so omit "
            f"{format_option_name(name)}."
        )
        yield Conflict(["stats", name], message)


def _find_model_conflicts(command: str, settings: Settings) -> Iterator[Conflict]:
    if settings.df is not None and settings.model != "t":
        message = f"{format_option('df')} belongs to {format_option('model', 't')}. Add that."
        yield Conflict(["df", "model"], message)
    models = select_models(settings)
    if settings.is_set("tau_prior") and not any(model.tau_prior for model in models):
        message = f"{format_option('tau_prior')} belongs to {format_option('batch')}. Add that."
        yield Conflict(["tau_prior", "batch"], message)
    options = [str(MODELS[model.name].option) for model in models]
    for first, second in combinations(models, 2):
        if second.name not in first.combines_with:
            message = f"{first.selection} and {second.selection} cannot be combined. Choose one."
            yield Conflict(options, message)
    for model in models:
        for names, problem in _list_unsupported_features(model, command, settings):
            yield Conflict([*options, *names], f"{model.selection} {problem}")


def _list_unsupported_features(
    model: "Model", command: str, settings: Settings
) -> Iterator[tuple[Collection[str], str]]:
    """Yield the options that `model` does not support, each with the rest of its message."""
    if (settings.n is not None or settings.stats) and not model.accepts_summaries:
        yield ["n", "stats"], "needs the values themselves, not their mean and sd."
    if settings.is_paired and not model.accepts_pairs:
        yield ["paired", "pair_by"], "describes values, not paired differences. Omit one of them."
    if settings.log and not model.has_sigma:
        yield ["log"], "is in the data's units. Give the logs and their standard errors instead."
    if model.is_conjugate:
        return
    if command == "check":
        yield [], f"must be omitted: {format_command(command)} tests the plain normal model."
    if settings.prior_from is not None:
        yield (
            ["prior_from"],
            "cannot be used: only the plain normal model takes a prior from a run.",
        )
    if settings.sigma0 is not None and not model.accepts_prior:
        yield PRIOR_PARAMETERS, "takes no prior on mu or sigma. Omit one of them."
    if settings.equal_variance:
        yield ["equal_variance"], "cannot be used: only the plain normal model pools sigma."


def _find_method_conflicts(settings: Settings) -> Iterator[Conflict]:
    priors = [name for name in _PRIOR_OPTIONS if name in settings.given]
    if settings.sigma0 is not None and settings.prior_from is not None:
        message = f"give either {format_option('prior_from')} or the numbers of a prior, not both."
        yield Conflict(priors, message)
    pairing = "paired" if settings.pair_by is None else "pair_by"
    if settings.is_paired and settings.equal_variance:
        message = (
            f"{format_option_name(pairing)} has one variance already; omit "
            f"{format_option_name('equal_variance')}."
        )
        yield Conflict([pairing, "equal_variance"], message)
    if settings.is_paired and settings.stats:
        message = (
            f"{format_option_name(pairing)} needs the values themselves, which "
            f"{format_option_name('stats')} does not have."
        )
        yield Conflict([pairing, "stats"], message)
    for name, target in ((pairing, "the paired differences"), ("equal_variance", "a shared sigma")):
        if priors and settings.is_set(name):
            message = (
                f"a prior on each group says nothing about {target}, so there is no exact answer. "
                f"Omit the prior or {format_option_name(name)}."
            )
            yield Conflict([name, *priors], message)


def _explain_unavailable_quantity(name: str, command: str, settings: Settings) -> str | None:
    if QUANTITIES[name].subject == "comparison" and command != "compare":
        return f"belongs to {format_command('compare')}"
    if command == "plot" and not settings.has_data:  # The saved run decides what there is.
        return None
    is_modeled = any(name in model.quantities for model in select_models(settings))
    if (entry := MODEL_QUANTITIES.get(name)) and not is_modeled:
        return f"needs {entry.describe_selection()}"
    problems = dict(_list_unmet_prerequisites(settings))
    return next(filter(None, map(problems.get, QUANTITIES[name].needs)), None)


def _list_unmet_prerequisites(settings: Settings) -> Iterator[tuple[Prerequisite, str]]:
    """Yield each prerequisite that `settings` lack, with a predicate for the quantity's name."""
    for model in select_models(settings):
        yield "normal", f"is computed only under the normal model, so {model.deselection}"
        if not model.has_sigma:
            yield "sigma", f"does not exist under {model.selection}; the true values' sd is tau"
        if model.discounts_outliers:
            yield "mean", f"does not exist under {model.selection}, whose mu is not a mean"
    if settings.is_paired or settings.equal_variance:
        methods = map(format_option_name, ("paired", "equal_variance"))
        yield "separate_sigmas", f"does not exist with {' or '.join(methods)}"
    if not settings.log:
        yield "log", f"needs {format_option_name('log')}; without it, use mu or difference"
    if settings.batch is None:
        hint = "The indices with the overall sigma are pp and ppk"
        yield "batch", f"needs {format_option('batch')}, for the sigma within subgroups. {hint}"
    lsl, usl = format_option("lsl"), format_option("usl")
    if settings.lsl is None or settings.usl is None:
        yield "both_limits", f"needs {lsl} and {usl}"
    if settings.lsl is None and settings.usl is None:
        yield "limit", f"needs {lsl} or {usl}"


def _find_log_scale_requirements(settings: Settings) -> Iterator[Conflict]:
    """Under --log, 'mu < 50' would compare the geometric mean with e⁵⁰, and so always be met."""
    for statement in settings.require if settings.log else ():
        exponential = _EXPONENTIALS.get(statement.quantity)
        if exponential is None or not any(bound.value for bound in statement.bounds):
            continue
        hint = f"Put the requirement on {exponential}"
        if not any(bound.unit for bound in statement.bounds):
            hint += f": the equivalent is '{_format_exponentiated(statement, exponential)}'"
        if statement.quantity == "mu":
            hint += f". For a bound in the data's unit, write {exponential} in place of mu"
        message = (
            f"{quote_text(statement.text)}: under {format_option_name('log')}, "
            f"{statement.quantity} is on the log scale. {hint}."
        )
        yield Conflict(["require", "log"], message)


def _format_exponentiated(statement: Statement, quantity: str) -> str:
    """Return the same statement about `quantity`, the exponential of its own quantity."""
    context = Context(prec=10, traps=[])
    lower, upper = (
        bound and f"{context.exp(bound.value):g}" for bound in (statement.lower, statement.upper)
    )
    if upper is None:
        return f"{quantity} > {lower}"
    return f"{quantity} < {upper}" if lower is None else f"{lower} < {quantity} < {upper}"


def _find_file_conflicts(command: str, settings: Settings) -> Iterator[Conflict]:
    if settings.out == "-" and command != "sample":
        yield Conflict(["out"], "only 'sample' can stream to --out -. Name a directory.")
    if command == "plot" and not settings.has_data:
        for name in sorted(settings.given):
            if needs_data(name, getattr(settings, name)):
                message = f"{format_option(name)} needs DATA; a saved run is drawn as it was made."
                yield Conflict([name], message)


def _format_setting(settings: Settings, name: str) -> str:
    value = getattr(settings, name)
    return format_option(name, value) if isinstance(value, str) else format_option_name(name)
