"""Several fits become one set of groups, so that they can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesnorm.analysis.fit import Fit
from bayesnorm.analysis.fitted_groups import FittedGroups, Prior, fit_groups
from bayesnorm.data.dataset import Dataset, GroupedRows, Groups, select_group_rows
from bayesnorm.data.unit_agreement import require_common_unit
from bayesnorm.data.unit_conversion import convert_dataset
from bayesnorm.errors import BadUsage, Refusal, format_option
from bayesnorm.numerics.arrays import Ints, make_texts
from bayesnorm.options.schema import Settings, format_option_name, list_options
from bayesnorm.options.validation import needs_data
from bayesnorm.posterior.models import select_model
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.reading.formats.process_status import check_process_statuses


def inherit_model_options(fits: Sequence[Fit], settings: Settings) -> Settings:
    """Return `settings` with the model that `fits` share. Refuse options that need the values."""
    inherited: dict[str, Any] = {}
    for name in list_options("model"):
        values = {getattr(fit.settings, name) for fit in fits}
        values |= {getattr(settings, name)} if name in settings.given else set()
        if name == "model" and values == {None, "normal"}:
            values = {"normal"}
        if len(values) > 1:
            raise Refusal(
                "fits are compared under one model, but these differ in "
                f"{format_option_name(name)}. Give each fit the same."
            )
        inherited[name] = values.pop()
    for name in sorted(settings.given - inherited.keys()):
        if settings.is_set(name) and (
            name == "paired" or needs_data(name, getattr(settings, name))
        ):
            raise BadUsage(
                f"{format_option_name(name)} needs the data, not their fits. Give it to "
                "bayesnorm.fit(), or give the data to bayesnorm.compare()."
            )
    return replace(settings, **inherited)


def merge_fits(fits: Mapping[str, Fit], settings: Settings) -> FittedGroups:
    """Fit all groups again as one set, each with its own prior and its fit's name as label."""
    is_grouped = {fit.fitted.grouped for fit in fits.values()}
    if len(is_grouped) > 1:
        raise Refusal("only some of the fits have groups. Select one group, as in fit['north'].")
    sources = [source for fit in fits.values() for source in fit.fitted.data.sources]
    statuses = [(source.name, source.process_status) for source in sources]
    check_process_statuses(statuses, is_gate=bool(settings.require))
    parts = [_extract_part(name, fit.fitted) for name, fit in fits.items()]
    datasets = [data for data, _ in parts]
    prior = NormalInvChi2.concatenate([prior for _, prior in parts])
    if settings.equal_variance and prior.is_informative.any():
        raise BadUsage(
            "fits with a prior cannot share one sigma. Omit"
            f" {format_option('equal_variance', True)}."
        )
    groups = Groups.concatenate([data.groups for data in datasets]).drop_out_of_spec_counts()
    offsets = np.cumsum([0, *(len(data.groups) for data in datasets)])
    data = Dataset(
        groups=groups,
        grouped=True,
        log=settings.log,
        sketch_source=_concatenate_rows([data.sketch for data in datasets], offsets),
        observations=_concatenate_rows([data.observations for data in datasets], offsets),
        batches=_concatenate_rows([data.batches for data in datasets], offsets),
        has_converted_values=any(fit.fitted.data.has_converted_values for fit in fits.values()),
        label_runs={
            column: (
                _concatenate_rows([data.label_runs.get(column) for data in datasets], offsets)
                or runs
            )
            for data in datasets
            for column, runs in data.label_runs.items()
        },
    )
    data, prior = _convert_to_baseline_units(data, prior, settings)
    return fit_groups(data, select_model(settings, data), Prior(prior), settings.equal_variance)


def _convert_to_baseline_units(
    data: Dataset, prior: NormalInvChi2, settings: Settings
) -> tuple[Dataset, NormalInvChi2]:
    """Convert each group and its prior to the unit of the first group with its `within` label."""
    groups = data.groups
    factors = require_common_unit(groups, data.log, settings.same_unit)
    if (factors == 1).all():
        return data, prior
    first_units = dict(zip(groups.within[::-1], groups.unit[::-1], strict=True))
    groups = replace(groups, unit=make_texts([first_units[within] for within in groups.within]))
    return convert_dataset(replace(data, groups=groups), factors), replace(
        prior,
        location=prior.location.convert_unit(factors, data.log).where(prior.kappa > 0, 0),
        scale=prior.scale * (1 if data.log else factors),
    )


def _extract_part(name: str, fitted: FittedGroups) -> tuple[Dataset, NormalInvChi2]:
    """Return a fit's data, including its unfitted groups, and their priors."""
    indices = np.r_[fitted.group_indices, fitted.unfitted.group_indices]
    prior = NormalInvChi2.concatenate([fitted.prior, fitted.unfitted.prior])[np.argsort(indices)]
    data = fitted.data.select_groups(np.sort(indices))
    if fitted.data.sketch is not None:
        data = replace(data, sketch_source=select_group_rows(fitted.data.sketch, np.sort(indices)))
    names = make_texts([name] * len(indices))
    within = make_texts(data.groups.full_labels if fitted.grouped else [None] * len(indices))
    return (
        replace(data, groups=replace(data.groups, label=names, source=names, within=within)),
        prior,
    )


def _concatenate_rows(parts: Sequence[GroupedRows | None], offsets: Ints) -> GroupedRows | None:
    shifted = [
        replace(rows, group=rows.group + offset)
        for rows, offset in zip(parts, offsets, strict=False)
        if rows is not None
    ]
    return type(shifted[0]).concatenate(shifted) if shifted else None
