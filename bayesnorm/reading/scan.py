"""One pass over a table: each batch is parsed, validated and aggregated."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bayesnorm.data.dataset import ExcludedRange
from bayesnorm.data.sketch import Sketch
from bayesnorm.errors import (
    LineError,
    NoDataError,
    Refusal,
    format_names,
    format_option,
    format_source_name,
    quote_text,
)
from bayesnorm.parallel import map_in_threads
from bayesnorm.reading.aggregation.groups import SourceResult, finalize_aggregate
from bayesnorm.reading.aggregation.label_runs import attach_labels
from bayesnorm.reading.aggregation.moments import (
    Aggregate,
    AggregateAccumulator,
    aggregate_summaries,
    aggregate_values,
)
from bayesnorm.reading.aggregation.prefixes import PrefixAccumulator
from bayesnorm.reading.aggregation.series import SeriesSpool
from bayesnorm.reading.aggregation.spec_counts import SpecCounter
from bayesnorm.reading.batch import (
    ParsedBatch,
    ValueBatch,
    parse_batch,
    parse_column_labels,
    parse_keys,
)
from bayesnorm.reading.inference.columns import ColumnCondition
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.parsing.cells import format_cell
from bayesnorm.reading.parsing.labels import Key
from bayesnorm.reading.table import (
    LEADING_ROW_COUNT,
    TRAILING_ROW_COUNT,
    ErrorHint,
    MalformedRowError,
    Mixed,
    Projection,
    ReadTask,
    TableReader,
    merge_ranges,
)
from bayesnorm.reading.validation.consistency import (
    GroupConstants,
    Occurrence,
    find_occurrences,
    validate_batch,
)
from bayesnorm.reading.validation.flags import check_unknown_flags
from bayesnorm.reading.validation.sample import (
    RowSample,
    check_missing_values,
    merge_samples,
    sample_batch,
)
from bayesnorm.reading.validation.summary_labels import suggest_filter
from bayesnorm.reading.validation.summary_rows import find_footer, find_summary_rows
from bayesnorm.reporter import StatusReporter

# Up to this row the residuals are always computed, since few rounding errors do not average out.
_EXACT_ROW_COUNT = 20_000
# Arrow's aligned blocks fragment the heap, which would otherwise grow with the file.
_ROWS_BETWEEN_RELEASES = 4_000_000


class _Job(NamedTuple):
    task: ReadTask
    start_row: int  # the number of lines in earlier tasks
    is_trailing: bool


@dataclass(frozen=True)
class _BatchResult:
    """What a worker thread returns. `values` is kept only for pairs, prefixes and limits."""

    row_count: int
    aggregate: Aggregate | None
    values: ValueBatch | None
    labeled_values: ValueBatch | None
    sample: RowSample | None
    occurrences: list[Occurrence]
    filtered: Counter[Key]
    excluded_ranges: Sequence[ExcludedRange]
    has_converted_values: bool
    unmatched_conditions: set[ColumnCondition]


class TableScan:
    """Reads a table by its plan. With a `spool`, the values go there and are not aggregated."""

    def __init__(self, reader: TableReader, plan: ReadPlan, spool: SeriesSpool | None) -> None:
        self._reader = reader
        self._plan = plan
        self._spool = spool
        self._last_task: ReadTask | None = None
        self._aggregates = AggregateAccumulator()
        self._prefixes = PrefixAccumulator(plan.options)
        self._constants = GroupConstants(plan)
        self._spec_counter = SpecCounter(self._constants)
        self._labeled_values: list[ValueBatch] = []
        self._samples: list[RowSample] = []
        self._filtered = Counter[Key]()
        self._excluded_ranges = merge_ranges(plan.schema.excluded_ranges)
        self._unmatched_conditions = plan.encoded_conditions
        self._row_count = 0
        self._has_converted_values = False

    def read_tasks(
        self, name: str, tasks: Iterable[ReadTask], reporter: StatusReporter
    ) -> SourceResult:
        """Read all the tasks of the source called `name`."""
        plan = self._plan
        jobs: Iterable[_Job] = self._create_jobs(tasks)
        job_plan, load_sketch = plan, None
        if plan.schema.is_in_memory and plan.options.sketch and not plan.options.is_paired:
            # The tasks hold copies of the columns, so sorting can wait until a figure needs it.
            jobs = list(jobs)
            job_plan = replace(plan, options=replace(plan.options, sketch=False))
            load_sketch = partial(_compute_sketch, plan, jobs)
        try:
            for result in map_in_threads(partial(_process_job, job_plan), jobs):
                self._add_result(result)
                reporter.report_progress(self._row_count)
        except MalformedRowError as error:
            hint = self._reader.get_hint(error.line, self._last_task)
            raise LineError(
                error.line, (error.description if hint.is_likely else error.problem) + hint.text
            ) from None
        for note in plan.schema.notes:
            reporter.add_note(f"{format_source_name(name)}: {note}")
        if texts := sorted(condition.text for _, condition in self._unmatched_conditions):
            raise Refusal(
                f"no row has the label in {format_names(texts)}, perhaps because the guessed "
                f"encoding {plan.schema.guessed_encoding} is wrong. Name the file's "
                f"{format_option('encoding')}."
            )
        if self._row_count == self._filtered.total():
            raise (
                _create_empty_filter_error(plan)
                if self._row_count
                else NoDataError("there are no rows.")
            )
        if plan.roles.filters and not self._filtered and not self._excluded_ranges:
            reporter.add_note(
                f"{format_option('where')} left out no row; check its spelling and case."
            )
        if any(len(sample.lines) for sample in self._samples):
            self._validate_sample(merge_samples(self._samples))
        self._constants.check_detection_limit_units()
        if self._labeled_values:
            check_unknown_flags(self._labeled_values, plan)
        aggregate, batches = finalize_aggregate(self._aggregates.merge_all(), plan)
        return SourceResult(
            name=name,
            plan=plan,
            aggregate=aggregate,
            batches=batches,
            labeled_values=[values.stack_columns() for values in self._labeled_values],
            constants=self._constants,
            spec_counter=self._spec_counter,
            prefixes=self._prefixes,
            filtered=self._filtered,
            excluded_ranges=self._excluded_ranges,
            has_converted_values=self._has_converted_values,
            load_sketch=load_sketch,
        )

    def _create_jobs(self, tasks: Iterable[ReadTask]) -> Iterator[_Job]:
        """Delay each task until it is known whether it has some of the table's trailing rows."""
        delayed: deque[_Job] = deque()
        line_count = 0
        for task in tasks:
            self._last_task = task
            delayed.append(_Job(task, line_count, is_trailing=True))
            line_count += len(task.lines)
            while len(delayed) > 1 and line_count - delayed[1].start_row >= TRAILING_ROW_COUNT:
                yield delayed.popleft()._replace(is_trailing=False)
        yield from delayed

    def _add_result(self, result: _BatchResult) -> None:
        if result.aggregate is not None:
            self._aggregates.add(result.aggregate)
        if result.labeled_values is not None:
            self._labeled_values.append(result.labeled_values)
        if result.sample is not None:
            self._samples.append(result.sample)
        for occurrence in result.occurrences:
            self._constants.add(occurrence, self._reader)
        if result.values is not None:
            self._add_values(result.values)
        if result.excluded_ranges:
            self._excluded_ranges = merge_ranges([*self._excluded_ranges, *result.excluded_ranges])
        self._unmatched_conditions &= result.unmatched_conditions
        self._filtered.update(result.filtered)
        self._has_converted_values |= result.has_converted_values
        self._row_count += result.row_count
        if self._row_count % _ROWS_BETWEEN_RELEASES < result.row_count < self._row_count:
            pa.default_memory_pool().release_unused()

    def _add_values(self, values: ValueBatch) -> None:
        options = self._plan.options
        if self._spool is not None:
            self._spool.add(values)
            return
        if options.prefix_lengths:
            self._prefixes.add(values)
        if options.has_limits and not options.stats:
            self._spec_counter.add(values)

    def _validate_sample(self, sample: RowSample) -> None:
        plan = self._plan
        check_missing_values(sample, plan)
        if plan.options.skip_footer != 0 and (reasons := find_summary_rows(sample, plan)):
            row = min(reasons)
            line = int(sample.lines[row])
            # The format's hint skips all the rows below too, so none of those may be data.
            rows = find_footer(sample, row, reasons)
            hint = self._reader.get_hint(line, self._last_task) if rows else ErrorHint()
            advice = hint.text or hint.footer_text or suggest_filter(sample, plan, rows or [row])
            raise LineError(
                line,
                f"{reasons[row]}, and would be counted as data.{advice} If it is data, add "
                f"{format_option('skip_footer', 0)}.",
            )


def _compute_sketch(plan: ReadPlan, jobs: Iterable[_Job]) -> Sketch | None:
    aggregates = AggregateAccumulator()
    for result in map_in_threads(partial(_process_job, plan), jobs):
        if result.aggregate is not None:
            aggregates.add(result.aggregate)
    return finalize_aggregate(aggregates.merge_all(), plan)[0].sketch


def _process_job(plan: ReadPlan, job: _Job) -> _BatchResult:
    """Parse, validate and aggregate one batch. This runs on any thread, and changes no state."""
    options = plan.options
    needs_values = options.is_paired or bool(options.prefix_lengths)
    is_exact = (
        needs_values or options.stats or job.start_row + len(job.task.lines) <= _EXACT_ROW_COUNT
    )
    is_leading = job.start_row < LEADING_ROW_COUNT
    with np.errstate(all="ignore"):
        batch = _read_batch(plan, job.task, is_exact, has_labels=is_leading or job.is_trailing)
        validate_batch(batch, plan)
        values = (
            batch.values.stack_columns()
            if plan.is_stacked and len(batch.values.lines)
            else batch.values
        )
        aggregate = _aggregate_batch(values, plan, is_leading)
        if (
            aggregate
            and not is_exact
            and _has_rounded_values(batch, plan)
            and aggregate.needs_residuals(options.log)
        ):
            aggregate = _aggregate_batch(
                _read_batch(plan, job.task, is_exact=True).values, plan, is_leading
            )
        return _BatchResult(
            row_count=len(batch.records.lines),
            aggregate=aggregate,
            values=values if aggregate and (needs_values or options.has_limits) else None,
            labeled_values=attach_labels(batch, plan) if aggregate and is_leading else None,
            sample=sample_batch(batch, plan, is_leading, job.is_trailing)
            if plan.samples_rows
            else None,
            occurrences=list(find_occurrences(batch, plan)),
            filtered=_count_filtered_rows(batch, plan),
            unmatched_conditions=_find_unmatched_conditions(batch, plan),
            excluded_ranges=batch.records.excluded_ranges,
            has_converted_values=any(
                np.any(numbers.is_converted) for numbers in batch.values.numbers
            ),
        )


def _read_batch(
    plan: ReadPlan, task: ReadTask, is_exact: bool, has_labels: bool = False
) -> ParsedBatch:
    roles = plan.roles
    # A format parses plain numbers faster than text, but its floats have no residuals.
    text_values = [
        index for index in roles.values if is_exact or plan.formats[index].bare_unit is None
    ]
    projection = Projection(
        numeric={index: plan.formats[index].decimal_mark for index in roles.numeric_columns},
        text=[*roles.text_columns, *text_values],
        optional=[
            *roles.unseen,
            *(flag.index for flag in roles.flags),
            *plan.id_columns,
            *(roles.labels if has_labels and plan.samples_rows else ()),
            *(roles.runs if has_labels else ()),
        ],
        filters=roles.equality_filters,
        keys={*roles.keys} - {index for index, _ in roles.conditions},
    )
    return parse_batch(task.read_batch(projection), plan, is_exact)


def _aggregate_batch(values: ValueBatch, plan: ReadPlan, is_leading: bool) -> Aggregate | None:
    if not len(values.lines):
        return None
    if plan.options.is_paired:
        return Aggregate.from_keys(values.keys)
    if plan.options.stats:
        return aggregate_summaries(values)
    return aggregate_values(values, plan.options, is_leading)


def _has_rounded_values(batch: ParsedBatch, plan: ReadPlan) -> bool:
    """Return whether any value column was not stored as floats, and so has residuals."""
    columns = [batch.records.cells[index] for index in plan.roles.values]
    return bool(batch.records.parsed) or any(
        isinstance(cells, Mixed) or not pa.types.is_floating(cells.type) for cells in columns
    )


def _find_unmatched_conditions(batch: ParsedBatch, plan: ReadPlan) -> set[ColumnCondition]:
    """Return those of `plan.encoded_conditions` whose label no row of the batch has."""
    return {
        (index, condition)
        for index, condition in plan.encoded_conditions
        if condition.label not in parse_column_labels(batch.records, plan, index)[0].to_pylist()
    }


def _count_filtered_rows(batch: ParsedBatch, plan: ReadPlan) -> Counter[Key]:
    if isinstance(batch.kept, slice):
        return Counter()
    keys, codes = parse_keys(batch.records, plan, plan.roles.keys, ~batch.kept)
    return Counter(dict(zip(keys.to_tuples(), np.bincount(codes).tolist(), strict=True)))


def _create_empty_filter_error(plan: ReadPlan) -> Refusal:
    conditions = format_names(condition.text for _, condition in plan.roles.filters)
    message = f"no row is left by {format_option('where')} {conditions}."
    for index, condition in plan.roles.filters:
        labels = list(dict.fromkeys(map(format_cell, plan.columns[index].sample)))
        if condition.operator == "=" and labels and condition.label not in labels:
            return Refusal(
                f"{message} {quote_text(condition.name)} starts with {format_names(labels)}."
            )
    return Refusal(f"{message} All the conditions must hold at once.")
