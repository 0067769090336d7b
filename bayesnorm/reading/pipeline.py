"""The reader's entry points. Each source is opened, planned and scanned in turn."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from bayesnorm.data.dataset import Dataset, Groups, PairedData
from bayesnorm.data.unit_agreement import require_common_unit
from bayesnorm.errors import BadUsage, LineError, Refusal, format_option, format_source_name
from bayesnorm.numerics.arrays import Ints
from bayesnorm.reading.aggregation.groups import SourceResult, build_dataset, generate_notes
from bayesnorm.reading.aggregation.pairs import build_paired_data
from bayesnorm.reading.aggregation.series import SeriesSpool
from bayesnorm.reading.formats.dispatch import open_table
from bayesnorm.reading.formats.process_status import check_process_statuses
from bayesnorm.reading.inference.columns import list_tested_columns
from bayesnorm.reading.inference.plan import infer_plan
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import NUMERIC_KINDS, parse_cell
from bayesnorm.reading.scan import TableScan
from bayesnorm.reading.table import Schema, TableReader, TemporaryDiskError, guard_temporary_disk
from bayesnorm.reading.validation.units import align_units
from bayesnorm.reporter import StatusReporter


def read_dataset(sources: Sequence[Any], options: ReadOptions, reporter: StatusReporter) -> Dataset:
    """Read sources into groups. A source is a path, - for standard input, or `NamedData`."""
    return _read_sources(sources, options, reporter, [None] * len(sources))[0]


def read_pairs(
    sources: Sequence[Any],
    options: ReadOptions,
    reporter: StatusReporter,
    get_sets: Callable[[Groups], list[Ints]],
) -> PairedData:
    """Read sources whose values pair up.

    Parameters
    ----------
    get_sets
        Returns the indices of the groups that are compared with each other, each baseline's first.
    """
    with ExitStack() as stack:
        with guard_temporary_disk():
            file = stack.enter_context(tempfile.TemporaryFile())
        spools = [SeriesSpool(file, keeps_all_ids=options.pair_by is not None) for _ in sources]
        data, results = _read_sources(sources, options, reporter, spools)
        with np.errstate(all="ignore"):
            return build_paired_data(data, results, spools, get_sets(data.groups))


def _read_sources(
    sources: Sequence[Any],
    options: ReadOptions,
    reporter: StatusReporter,
    spools: Sequence[SeriesSpool | None],
) -> tuple[Dataset, list[SourceResult]]:
    _validate_options(options, len(sources))
    results: list[SourceResult] = []
    unused_options = options.layout_options
    for source, spool in zip(sources, spools, strict=True):
        if isinstance(source, str):
            name = data = source
        else:
            name, data = source.name or "data", source.data
        with np.errstate(all="ignore"), _open_source(name, data, options) as reader:
            unused_options -= _get_supported_options(reader.schema, unused_options)
            if unused_options and len(results) == len(sources) - 1:
                raise Refusal(
                    f"{format_option(min(unused_options))} does not apply to "
                    f"{reader.schema.format_name}. Leave it out."
                )
            plan, tasks = infer_plan(reader, options)
            plan = align_units(plan, results[0].plan if results else None, len(sources) == 1)
            results.append(TableScan(reader, plan, spool).read_tasks(name, tasks, reporter))
    statuses = [
        (format_source_name(result.name), result.plan.schema.process_status) for result in results
    ]
    notes = check_process_statuses(statuses, options.is_gate)
    if options.is_gate and any(result.plan.schema.is_one_process for result in results):
        notes.append(
            "each file holds the runs of one process, so the verdict ignores the variation between "
            "processes. Run the tool several times, and give a directory of outputs for each file."
        )
    dataset = build_dataset(results)
    if options.is_comparison:
        require_common_unit(
            dataset.groups,
            options.log,
            options.same_unit,
            "Write each value with its unit, or convert them",
            is_same_table=len(sources) == 1,
        )
    for note in (*notes, *generate_notes(results, dataset.groups)):
        reporter.add_note(note)
    return dataset, results


def _validate_options(options: ReadOptions, source_count: int) -> None:
    """Refuse bad options before a slow pipe is waited for."""
    list_tested_columns(options)
    has_several_columns = len(options.column) > 1 or options.all_columns
    if options.is_comparison and source_count == 1 and options.by and has_several_columns:
        raise BadUsage(
            f"compare either columns or the groups of {format_option('by')}. For the columns in"
            f" each group, use {format_option('within')}."
        )


@contextmanager
def _open_source(name: str, data: Any, options: ReadOptions) -> Iterator[TableReader]:
    """Open a table, and put the source's name and the location in each refusal."""
    format_location: Callable[[int], str] = "line {}".format
    try:
        with open_table(data, options) as reader:
            format_location = reader.format_location
            yield reader
    except (TemporaryDiskError, BadUsage):
        raise
    except LineError as error:
        raise Refusal(
            f"{format_source_name(name)}, {format_location(error.line)}: {error.problem}"
        ) from None
    except Refusal as error:
        raise Refusal(f"{format_source_name(name)}: {error}") from None


def _get_supported_options(schema: Schema, names: set[str]) -> frozenset[str]:
    """Return the layout options that apply. `decimal` does wherever numbers are stored as text."""
    cells = (cell for column in schema.columns for cell in column.sample if isinstance(cell, str))
    if "decimal" in names and any(parse_cell(cell).kind in NUMERIC_KINDS for cell in cells):
        return schema.layout_options | {"decimal"}
    return schema.layout_options
