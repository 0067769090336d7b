"""Results as JSON, in format version 1. Records are built by column, for many groups at once."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesnorm.data.dataset import Groups, KnownErrorBatches
from bayesnorm.data.history import BatchHistory
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Floats, Ints, Mask, make_texts
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.models import MODEL_QUANTITIES
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Estimates
from bayesnorm.quantities import SPEC_QUANTITIES
from bayesnorm.verdicts import UNDECIDED

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.fitted_groups import FittedGroups, UnfittedGroups
    from bayesnorm.analysis.requirements import Answer
    from bayesnorm.analysis.result import Result

Record = dict[str, Any]
# For each key, its value in each record. A constant is given as `repeat(value)`.
Fields = dict[str, Iterable[Any]]

FORMAT_VERSION = 1
_CHUNK_ROW_COUNT = 2000
# A longer list is streamed with one record on each line, for speed and memory.
_MAX_INDENTED_RECORDS = 100
# Below this fraction of σₙ, the digits of μₙ beyond a float do not affect a later run.
_NEGLIGIBLE_RESIDUAL = 1e-12
_NULLABLE_KEYS = (
    *MODEL_QUANTITIES,
    "batches",
    "if_autocorrelated",
    "spec",
    *SPEC_QUANTITIES,
    "sample_capability",
)


def export_fit(fit: Fit) -> Iterable[str]:
    """Return the JSON document of a fit, in chunks."""
    fitted = fit.fitted
    header: Record = {"format_version": FORMAT_VERSION}
    footer = _build_appearance(fit.settings) | _build_plan(fit)
    if fitted.model.is_conjugate:
        footer["batch_history"] = _build_history(fitted)
    records = _iterate_summaries(fit, np.arange(len(fit)), _build_sampling(fit))
    if not fitted.grouped:
        return [_serialize_record(header | next(records) | footer, indent=2) + "\n"]
    footer["warnings"] = list(map(vars, fit.warnings))
    if len(fitted.unfitted):
        footer["small_groups"] = _build_unfitted_groups(fitted)
    return _stream_document(header, "groups", records, footer, row_count=len(fit))


def export_comparison(comparison: Comparison) -> Iterable[str]:
    """Return the JSON document of a comparison, in chunks."""
    sampling, row_count = _build_sampling(comparison), len(comparison)
    header: Record = {"format_version": FORMAT_VERSION, "method": comparison.method}
    footer = {
        "not_compared": _build_skipped(comparison),
        "warnings": list(map(vars, comparison.warnings)),
        **_build_plan(comparison),
    }
    records = (
        record
        for rows in _split_rows(np.arange(row_count))
        for record in _build_comparisons(comparison, rows, sampling)
    )
    baseline_indices = np.array([index for index, _ in groupby(comparison.baselines.tolist())])
    baselines = _iterate_summaries(comparison.group_fit, baseline_indices, sampling)
    if not comparison.is_matched:
        header["baseline"] = next(baselines)
        return _stream_document(header, "comparisons", records, footer, row_count)
    header["overall_ratio"] = comparison.overall_ratio
    matched_sets = (
        {
            "within": comparison.fitted.groups.within[index],
            "baseline": next(baselines),
            "comparisons": [next(records) for _ in members],
        }
        for index, members in groupby(comparison.baselines.tolist())
    )
    return _stream_document(header, "matched", matched_sets, footer, row_count)


def _stream_document(
    header: Record, key: str, records: Iterable[Record], footer: Record, row_count: int
) -> Iterator[str]:
    """Yield an object with the keys of `header`, `key` for the list `records`, and `footer`."""
    if row_count <= _MAX_INDENTED_RECORDS:
        yield _serialize_record(header | {key: list(records)} | footer, indent=2) + "\n"
        return
    yield f'{_serialize_record(header)[:-1]}, "{key}": ['
    for index, record in enumerate(records):
        yield (",\n" if index else "\n") + _serialize_record(record)
    yield f"\n], {_serialize_record(footer)[1:]}\n"


def _serialize_record(record: Record, indent: int | None = None) -> str:
    return json.dumps(record, indent=indent, allow_nan=False, check_circular=False)


def _split_rows(rows: Ints) -> list[Ints]:
    return np.split(rows, range(_CHUNK_ROW_COUNT, len(rows), _CHUNK_ROW_COUNT))


def _build_plan(result: Result) -> Record:
    if result.plan is None:
        return {}
    from bayesnorm.report.plan import build_plan_record

    return {"plan": build_plan_record(result.plan)}


def _build_sampling(result: Result) -> Record:
    return {"draws": result.settings.draws, "seed": result.seed}


def _build_appearance(settings: Settings) -> Record:
    """Return `figures` and `dpi`, if they were set, for a later `plot`."""
    items = [("title", settings.title), *asdict(settings.figures).items()]
    figures = {key: value for key, value in items if value is not None}
    record: Record = {"figures": figures} if figures else {}
    return record if settings.dpi == Settings.dpi else record | {"dpi": settings.dpi}


def _build_history(fitted: FittedGroups) -> list[Record]:
    """Return the batches of the earlier runs, then this run's."""
    earlier = [] if fitted.data.history is None else [fitted.data.history]
    groups = Groups.concatenate([fitted.groups, fitted.unfitted.groups])
    labels = groups.label if fitted.grouped else make_texts([""] * len(groups))
    batch_number = max((int(history.batch.max(initial=0)) for history in earlier), default=0) + 1
    current = BatchHistory.from_statistics(batch_number, labels, groups.statistics)
    history = BatchHistory.concatenate([*earlier, current])
    return _zip_records(
        batch=history.batch,
        group=[label or None for label in history.label],
        n=map(int, history.statistics.n.tolist()),
        mean=history.statistics.mean,
        sd=history.statistics.sd,
        lag_one_sum=history.statistics.lag_one_sum,
    )


def _build_comparisons(comparison: Comparison, rows: Ints, sampling: Record) -> list[Record]:
    others, pairs = comparison.others[rows], comparison.paired_fit
    quantities = {
        "difference": repeat(None),
        "sigma_ratio": repeat(None),
        **_build_quantities(comparison.estimates, rows),
    }
    return _zip_records(
        group=comparison.fitted.groups.label[others],
        summary=_iterate_summaries(comparison.group_fit, others, sampling),
        **quantities,
        probability_above_zero=comparison.increase.probability[rows],
        probabilities=_build_probabilities(comparison.answers, rows),
        if_autocorrelated=_build_ar1_estimates(comparison, rows),
        pairs=repeat(None) if pairs is None else _iterate_summaries(pairs, rows, sampling),
    )


def _build_skipped(comparison: Comparison) -> list[Record]:
    undecided = [
        {"statement": statement.text, "probability": None, "verdict": UNDECIDED, "doubt": None}
        for statement in comparison.settings.require
    ]
    return [
        {"within": row.within, "group": row.group, "why": row.reason, "probabilities": undecided}
        for row in comparison.skipped
    ]


def _iterate_summaries(fit: Fit, rows: Ints, sampling: Record) -> Iterator[Record]:
    for chunk in _split_rows(rows):
        yield from _build_summaries(fit, chunk, sampling)


def _build_summaries(fit: Fit, rows: Ints, sampling: Record) -> list[Record]:
    fitted = fit.fitted[rows]
    fields = _build_model_fields(fitted, fitted, fitted.conjugate)
    fields["level"] = repeat(fit.settings.level)
    fields |= _build_quantities(fit.estimates, rows)
    if fit.mean_upper_bounds is not None:
        fields["arithmetic_mean"] = _build_estimates(
            fit.estimates["arithmetic_mean"][rows], upper_bound=fit.mean_upper_bounds[rows]
        )
    fields |= {key: repeat(None) for key in _NULLABLE_KEYS if key not in fields}
    fields["if_autocorrelated"] = _build_ar1_estimates(fit, rows)
    if fit.spec is not None:
        fields["spec"] = _zip_records(lsl=fit.spec.lsl.high[rows], usl=fit.spec.usl.high[rows])
    if fit.sample_capability is not None:
        sample = fit.sample_capability[rows]
        counts = [None if np.isnan(count) else int(count) for count in sample.out_of_spec_count]
        fields["sample_capability"] = _zip_records(**vars(sample) | {"out_of_spec_count": counts})
    if fit.batch_means is not None:
        fields["batches"] = _build_batches(fit, rows)
    if fitted.model.is_refittable:
        fields["statistics"] = _build_statistics(fitted.groups.statistics)
    fields["sampling"] = repeat(sampling)
    fields["probabilities"] = _build_probabilities(fit.answers, rows)
    if fit.tolerance_limits is not None:
        limits = fit.tolerance_limits[rows]
        fields["tolerance"] = _zip_records(
            coverage=repeat(fit.settings.coverage),
            lower_bound=limits.lower_bound,
            upper_bound=limits.upper_bound,
            interval=_zip_intervals(limits.interval_lower, limits.interval_upper),
        )
    if (checks := fit.predictive_checks) is not None:
        fields["checks"] = _zip_records(
            **{
                name: _zip_records(**check[rows].reported)
                for name, check in checks.statistics.items()
            }
        )
        fields["outliers"] = [list(map(asdict, checks.outliers[row])) for row in rows]
    fields["warnings"] = [list(map(vars, fit.group_warnings.get(row, []))) for row in rows.tolist()]
    return _add_residuals(_zip_records(**fields), fitted.conjugate)


def _build_unfitted_groups(fitted: FittedGroups) -> list[Record]:
    """Return the groups without a proper posterior, which a later run can still update."""
    groups, prior = fitted.unfitted.groups, fitted.unfitted.prior
    posterior = prior.compute_posterior(groups.statistics) if fitted.model.is_conjugate else None
    fields = _build_model_fields(fitted, fitted.unfitted, posterior)
    return _add_residuals(_zip_records(**fields), posterior)


def _build_model_fields(
    fitted: FittedGroups, subset: FittedGroups | UnfittedGroups, posterior: NormalInvChi2 | None
) -> Fields:
    groups, kinds = subset.groups, fitted.get_prior_kinds(subset)
    fields: Fields = {}
    if fitted.data.grouped:
        fields = {"group": groups.label, "keys": map(dict, groups.keys)}
    fields["data"] = _build_data(fitted, groups)
    constants = {"scale": "log" if fitted.log else "linear", "model": fitted.model.name}
    fields |= {key: repeat(value) for key, value in (constants | fitted.model.parameters).items()}
    priors = _zip_records(**subset.prior.get_parameters("0"))
    fields["prior"] = [
        {"kind": kind} | (parameters if kind == "conjugate" else {})
        for kind, parameters in zip(kinds, priors, strict=True)
    ]
    fields["posterior"] = (
        repeat(None) if posterior is None else _zip_records(**posterior.get_parameters("_n"))
    )
    return fields


def _build_data(fitted: FittedGroups, groups: Groups) -> list[Record]:
    statistics = groups.statistics
    records = _zip_records(
        source=groups.source,
        column=groups.column,
        n=map(int, groups.size.tolist()),
        missing=groups.missing,
        mean=statistics.mean.high,
        sd=statistics.sd,
        min=statistics.shape_statistics.min,
        max=statistics.shape_statistics.max,
        censored=groups.censored,
        filtered=groups.filtered,
        unit=groups.unit,
        converted=repeat(fitted.data.has_converted_values),
    )
    provenance: dict[str, Record] = {
        source.name: {
            "sheet": source.sheet,
            "na": source.na,
            "left_out": [
                {"first_line": lines.first_line, "last_line": lines.last_line, "why": lines.reason}
                for lines in source.excluded_ranges
            ],
        }
        for source in fitted.data.sources
    }
    for record in records:
        record |= provenance.get(record["source"], {"sheet": None, "na": (), "left_out": ()})
    return records


def _build_statistics(statistics: SampleStatistics) -> list[Record]:
    """Return the sufficient statistics from which a refittable model is fitted again."""
    moments, shape = statistics.moments, statistics.shape_statistics
    return _zip_records(
        mean=moments.mean.high,
        mean_residual=moments.mean.low,
        unit=moments.scale,
        m2=moments.m2,
        jumps=shape.squared_differences,
        first=shape.first_deviation,
        last=shape.last_deviation,
    )


def _build_batches(fit: Fit, rows: Ints) -> list[list[Record]]:
    assert fit.batch_means is not None
    batches, means = fit.batch_means
    is_selected = np.isin(batches.group, rows)
    batches = batches[is_selected]
    records = _zip_records(
        batch=batches.label,
        n=map(int, batches.statistics.n.tolist()),
        **{"se": batches.standard_error} if isinstance(batches, KnownErrorBatches) else {},
        mu=_build_estimates(means[is_selected]),
        statistics=_build_statistics(batches.statistics),
    )
    records_by_row = defaultdict(list)
    for row, record in zip(batches.group.tolist(), records, strict=True):
        records_by_row[row].append(record)
    return [records_by_row[row] for row in rows.tolist()]


def _add_residuals(records: list[Record], posterior: NormalInvChi2 | None) -> list[Record]:
    """Add the digits that `mu_n` cannot hold, where a later run needs them for its prior."""
    if posterior is not None:
        residuals = posterior.location.low
        for row in np.flatnonzero(np.abs(residuals) > _NEGLIGIBLE_RESIDUAL * posterior.scale):
            records[row]["mu_n_residual"] = float(residuals[row])
    return records


def _build_quantities(estimates: Mapping[str, Estimates], rows: Ints) -> Fields:
    return {name: _build_estimates(estimates[name][rows]) for name in estimates}


def _build_estimates(estimates: Estimates, **extra_fields: Floats) -> list[Any]:
    """Return a record for each row, or None where the quantity does not exist."""
    records = _zip_records(
        mean=estimates.mean,
        sd=estimates.sd,
        median=estimates.median,
        mode=estimates.mode,
        eti=_zip_intervals(estimates.eti_lower, estimates.eti_upper),
        hdi=_zip_intervals(estimates.hdi_lower, estimates.hdi_upper),
        **extra_fields,
    )
    return _set_nulls(records, np.isnan(estimates.median))


def _build_ar1_estimates(result: Result, rows: Ints) -> list[Record | None]:
    records: list[Record | None] = [None] * len(rows)
    if estimates := result.if_autocorrelated:
        indices = np.flatnonzero(~np.isnan(next(iter(estimates.values())).median[rows]))
        refitted = _zip_records(**_build_quantities(estimates, rows[indices]))
        for index, record in zip(indices, refitted, strict=True):
            records[index] = record
    return records


def _build_probabilities(answers: Sequence[Answer], rows: Ints) -> list[list[Record]]:
    columns = []
    for answer in answers:
        fields: Fields = {
            "statement": repeat(answer.statement.text),
            "probability": answer.probability[rows],
        }
        if answer.verdicts is not None:
            fields |= {"verdict": answer.verdicts[rows], "doubt": answer.reasons[rows]}
        columns.append(_zip_records(**fields))
    return [[column[index] for column in columns] for index in range(len(rows))]


def _zip_records(**fields: Iterable[Any]) -> list[Record]:
    """Transpose columns into one record for each row."""
    rows = zip(*map(_convert_column, fields.values()), strict=False)
    return [dict(zip(fields, row, strict=True)) for row in rows]


def _zip_intervals(lower: Floats, upper: Floats) -> list[Any]:
    intervals = list(zip(_convert_column(lower), _convert_column(upper), strict=True))
    return _set_nulls(intervals, np.isnan(lower) & np.isnan(upper))


def _convert_column(column: Iterable[Any]) -> Iterable[Any]:
    """Convert a numeric array to Python numbers, with None for NaN and infinity."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return _set_nulls(column.tolist(), ~np.isfinite(column))
    return column


def _set_nulls(values: list[Any], is_null: Mask) -> list[Any]:
    for index in np.flatnonzero(is_null).tolist():
        values[index] = None
    return values
