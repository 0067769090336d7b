"""Results and draws as CSV, at full precision. A result has one row for each group."""

from __future__ import annotations

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bayesnorm.escaping import escape_csv_cell
from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Ints, Texts
from bayesnorm.parallel import map_in_threads
from bayesnorm.posterior.protocol import Estimates
from bayesnorm.quantities import OPTIONAL_QUANTITIES, SPEC_QUANTITIES
from bayesnorm.verdicts import UNDECIDED, combine_verdicts

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.fitted_groups import FittedGroups
    from bayesnorm.analysis.requirements import Answer
    from bayesnorm.analysis.result import Result

# A chunk is encoded by one thread, and its size bounds the memory.
_CHUNK_CELL_COUNT = 1 << 17
_CHUNK_DRAW_COUNT = 1 << 15
_TEXT_COLUMNS = ("within", "group", "baseline", "unit")

# Lists, numpy arrays or Arrow arrays of equal length, by column name.
CsvColumns = dict[str, Any]


def export_csv(result: Result) -> Iterator[bytes]:
    """Return the result's rows in chunks, with users' text escaped."""
    return _encode_tables(
        {
            name: _escape_labels(column) if name in _TEXT_COLUMNS else column
            for name, column in table.items()
        }
        for table in result.dispatch(_build_fit_tables, _build_comparison_tables)
    )


def build_arrow_table(result: Result) -> pa.Table:
    """Return the same rows as an Arrow table, with users' text unchanged."""
    tables = result.dispatch(_build_fit_tables, _build_comparison_tables)
    return pa.concat_tables(map(_convert_table, tables), promote_options="default")


def _build_fit_tables(fit: Fit) -> list[CsvColumns]:
    groups, rows = fit.fitted.groups, np.arange(len(fit))
    columns: CsvColumns = {"group": groups.label} if fit.fitted.grouped else {}
    columns |= {
        "n": groups.size.astype(np.int64),
        "missing": groups.missing,
        "mean": groups.statistics.mean.high,
        "sd": groups.statistics.sd,
    }
    columns |= _build_estimate_columns(fit) | _build_probability_columns(fit.answers)
    if fit.tolerance_limits is not None:
        columns |= _flatten_records({"tolerance": fit.tolerance_limits})
    if (checks := fit.predictive_checks) is not None:
        for name, check in checks.statistics.items():
            columns |= {f"{name}_{key}": column for key, column in check.reported.items()}
        columns["outlier_lines"] = [
            " ".join(str(outlier.line) for outlier in outliers) for outliers in checks.outliers
        ]
    columns["warnings"] = _join_warning_codes([(fit, rows)])
    verdicts = _build_verdict_columns(fit.answers)
    columns |= _build_model_columns(fit.fitted, rows) | verdicts
    if fit.spec is not None:
        columns |= {"lsl": fit.spec.lsl.high, "usl": fit.spec.usl.high}
    columns |= _build_ar1_columns(fit, "mu") | _build_optional_columns(fit, rows)
    columns |= _build_plan_columns(fit)
    if not verdicts or not fit.fitted.grouped:
        return [columns]
    # A group without a posterior is undecided, so its verdict needs a row.
    return [columns, _build_undecided_rows(columns, verdicts, fit.fitted.unfitted.groups.label)]


def _build_undecided_rows(
    columns: CsvColumns, verdicts: CsvColumns, labels: Sequence[str] | Texts
) -> CsvColumns:
    """Return `columns` with a row for each of `labels`, empty but for the columns of `verdicts`."""
    rows = {name: [UNDECIDED if name in verdicts else None] * len(labels) for name in columns}
    return rows | {"group": list(labels)}


def _build_comparison_tables(comparison: Comparison) -> list[CsvColumns]:
    """Return the rows of the comparisons, and then of the skipped ones, without numbers."""
    fit, groups = comparison.group_fit, comparison.fitted.groups
    others, baselines = comparison.others, comparison.baselines
    answers = comparison.answers + [answer[others] for answer in fit.answers]
    columns: CsvColumns = {}
    if comparison.is_matched:
        columns["within"] = groups.within[others]
    columns |= {
        "group": groups.label[others],
        "baseline": groups.label[baselines],
        "n": groups.size[others].astype(np.int64),
        "baseline_n": groups.size[baselines].astype(np.int64),
    }
    columns |= _build_estimate_columns(comparison)
    columns["probability_above_zero"] = comparison.increase.probability
    columns |= _build_probability_columns(answers)
    if fit.tolerance_limits is not None:
        columns |= _flatten_records({"tolerance": fit.tolerance_limits[others]})
    warning_sources = [(fit, others), (fit, baselines)]
    if comparison.paired_fit is not None:
        warning_sources.append((comparison.paired_fit, np.arange(len(comparison))))
    columns["warnings"] = _join_warning_codes(warning_sources)
    verdicts = _build_verdict_columns(comparison.row_answers)
    columns |= _build_model_columns(fit.fitted, others) | verdicts
    names = filter(fit.quantities.__contains__, (*SPEC_QUANTITIES, *OPTIONAL_QUANTITIES))
    columns |= _flatten_records({name: fit.estimates[name][others] for name in names})
    if comparison.paired_fit is not None:
        columns |= _build_interval_columns("pairs_y_new", comparison.paired_fit.estimates["y_new"])
    columns |= _build_ar1_columns(comparison, "difference") | _build_optional_columns(fit, others)
    columns |= _build_plan_columns(comparison)

    skipped = comparison.skipped
    skipped_columns = _build_undecided_rows(columns, verdicts, [row.group for row in skipped])
    skipped_columns["baseline"] = [groups.label[baselines[0]]] * len(skipped)
    if comparison.is_matched:
        skipped_columns["within"] = [row.within for row in skipped]
    return [columns, skipped_columns]


def export_draws(
    fitted: FittedGroups, draws: Iterator[dict[str, Floats]], draw_count: int
) -> Iterator[bytes]:
    """Return draws.csv in chunks. `draws` yields `draw_count` draws for each group in turn."""
    labels = _escape_labels(fitted.groups.label)
    groups_per_table = max(_CHUNK_DRAW_COUNT // draw_count, 1)

    def generate_tables() -> Iterator[CsvColumns]:
        for start in range(0, len(fitted), groups_per_table):
            groups = list(islice(draws, groups_per_table))
            columns: CsvColumns = {}
            if fitted.grouped:
                # Dictionary encoding avoids a copy of the label for each draw.
                indices = np.arange(start, start + len(groups)).repeat(draw_count)
                columns["group"] = pa.DictionaryArray.from_arrays(indices, labels)
            for name in groups[0]:
                columns[name] = np.concatenate([group[name] for group in groups])
            yield columns

    return _encode_tables(generate_tables())


def _build_estimate_columns(result: Result) -> CsvColumns:
    return {
        "scale": ["log" if result.fitted.log else "linear"] * len(result),
        "level": np.full(len(result), result.settings.level),
        **_flatten_records(result.estimates),
    }


def _build_model_columns(fitted: FittedGroups, rows: Ints) -> CsvColumns:
    return {"model": [fitted.model.name] * len(rows), "unit": fitted.groups.unit[rows]}


def _build_optional_columns(fit: Fit, rows: Ints) -> CsvColumns:
    """Return the classical estimates and the UCL, for those that the options request."""
    sample = fit.sample_capability
    columns = {} if sample is None else _flatten_records({"sample": sample[rows]})
    if fit.mean_upper_bounds is not None:
        columns["arithmetic_mean_upper_bound"] = fit.mean_upper_bounds[rows]
    return columns


def _build_interval_columns(prefix: str, estimates: Estimates) -> CsvColumns:
    return {f"{prefix}_eti_lower": estimates.eti_lower, f"{prefix}_eti_upper": estimates.eti_upper}


def _build_ar1_columns(result: Result, quantity: str) -> CsvColumns:
    """Return the interval under ar1, empty if absent: the header must not depend on the data."""
    prefix = f"if_autocorrelated_{quantity}"
    if estimates := result.if_autocorrelated.get(quantity):
        return _build_interval_columns(prefix, estimates)
    return {f"{prefix}_eti_{end}": np.full(len(result), np.nan) for end in ("lower", "upper")}


def _build_plan_columns(result: Result) -> CsvColumns:
    if result.plan is None:
        return {}
    from bayesnorm.report.plan import list_outcome_records

    records = list_outcome_records(result.plan)
    return {f"plan_{key}": [record[key] for record in records] for key in records[0]}


def _build_probability_columns(answers: Sequence[Answer]) -> CsvColumns:
    return {f"P({answer.statement.text})": answer.probability for answer in answers}


def _build_verdict_columns(answers: Sequence[Answer]) -> CsvColumns:
    """Return a column for each requirement. One that is answered twice must hold both times."""
    verdicts = defaultdict(list)
    for answer in answers:
        if answer.verdicts is not None:
            verdicts[f"verdict({escape_csv_cell(answer.statement.text)})"].append(answer.verdicts)
    return {name: list(combine_verdicts(columns)) for name, columns in verdicts.items()}


def _escape_labels(labels: Iterable[str | None]) -> pa.Array:
    return pa.array([label and escape_csv_cell(label) for label in labels], pa.string())


def _flatten_records(records: Mapping[str, ColumnarRecord]) -> CsvColumns:
    return {
        f"{name}_{key}": column
        for name, record in records.items()
        for key, column in vars(record).items()
    }


def _join_warning_codes(sources: Sequence[tuple[Fit, Ints]]) -> list[str]:
    """Return each row's distinct codes. A source is a fit, and each row's index in that fit."""
    columns = [[fit.group_warnings.get(row, []) for row in rows.tolist()] for fit, rows in sources]
    return [
        " ".join(dict.fromkeys(warning.code for warning in chain(*warnings)))
        for warnings in zip(*columns, strict=True)
    ]


def _encode_tables(tables: Iterable[CsvColumns]) -> Iterator[bytes]:
    """Yield a header, then the rows of `tables`, which all have the same columns."""
    tables = iter(tables)
    first_table = next(tables)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(first_table)
    yield header.getvalue().encode()
    chunks = chain.from_iterable(map(_split_table, chain([first_table], tables)))
    yield from map_in_threads(_encode_rows, chunks)


def _split_table(columns: CsvColumns) -> Iterator[CsvColumns]:
    chunk_size = _CHUNK_CELL_COUNT // len(columns) + 1
    for start in range(0, max(map(len, columns.values())), chunk_size):
        yield {name: column[start : start + chunk_size] for name, column in columns.items()}


def _convert_table(columns: CsvColumns) -> pa.Table:
    # from_pandas makes NaN a null, which is written as an empty cell.
    return pa.table(
        {
            name: column
            if isinstance(column, pa.Array)
            else pa.array(column, pa.string() if name in _TEXT_COLUMNS else None, from_pandas=True)
            for name, column in columns.items()
        }
    )


def _encode_rows(columns: CsvColumns) -> bytes:
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(_convert_table(columns), sink, arrow_csv.WriteOptions(include_header=False))
    return bytes(sink.getvalue())
