"""Assembly of the sources' aggregates into a dataset of labelled groups."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesnorm.data.dataset import Batches, Dataset, ExcludedRange, Groups, Provenance
from bayesnorm.data.sketch import Sketch
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import LineError, Refusal, format_names, format_option, format_source_name
from bayesnorm.numerics.arrays import make_texts
from bayesnorm.reading import arrow
from bayesnorm.reading.aggregation.correlation import refuse_correlated_columns
from bayesnorm.reading.aggregation.label_runs import concatenate_label_runs, summarize_label_runs
from bayesnorm.reading.aggregation.moments import Aggregate, concatenate_groups, merge_aggregates
from bayesnorm.reading.aggregation.prefixes import PrefixAccumulator
from bayesnorm.reading.aggregation.spec_counts import SpecCounter
from bayesnorm.reading.batch import ValueBatch
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.names import normalize_name
from bayesnorm.reading.parsing.labels import Key, encode_labels
from bayesnorm.reading.validation.consistency import GroupConstants

_MAX_LABELS_COMPARED = 10_000
_MAX_SIMILAR_LABEL_NOTES = 3


@dataclass(frozen=True)
class SourceResult:
    """Everything that is kept of one source.

    Attributes
    ----------
    aggregate
        With several value columns, each key starts with a column's position among them.
    labeled_values
        The leading rows, with the labels that may name batches.
    filtered
        The count of rows that the filters dropped, by key.
    """

    name: str
    plan: ReadPlan
    aggregate: Aggregate
    batches: Batches | None
    labeled_values: Sequence[ValueBatch]
    constants: GroupConstants
    spec_counter: SpecCounter
    prefixes: PrefixAccumulator
    filtered: Counter[Key]
    excluded_ranges: Sequence[ExcludedRange]
    has_converted_values: bool
    load_sketch: Callable[[], Sketch | None] | None = None  # in place of `aggregate.sketch`


def finalize_aggregate(aggregate: Aggregate, plan: ReadPlan) -> tuple[Aggregate, Batches | None]:
    """Order a table's keys by value column, and split off its batches."""
    _refuse_merged_labels(aggregate)
    if plan.is_stacked:
        order = np.argsort(arrow.to_floats(aggregate.keys.columns[0]), kind="stable")
        aggregate = merge_aggregates([Aggregate.from_keys(aggregate.keys[order]), aggregate])
    if plan.options.se:
        if not (estimates := aggregate.estimates):
            raise Refusal(f"{format_option('se')} needs exactly one column that holds estimates.")
        names = [label or str(number) for number, label in enumerate(estimates.label, 1)]
        estimates = replace(estimates, label=make_texts(names))
        return aggregate, estimates[np.argsort(estimates.group, kind="stable")]
    if plan.roles.batch is None:
        return aggregate, None
    labels, statistics = aggregate.keys.columns[-1], aggregate.statistics
    if (is_unlabelled := (arrow.get_lengths(labels) == 0) & (statistics.n > 0)).any():
        problem = f"a value has no label in the column of {format_option('batch')}. Give each one."
        line = statistics.shape_statistics.min_line[np.argmax(is_unlabelled)]
        raise Refusal(problem) if np.isnan(line) else LineError(int(line), problem)
    _, groups = aggregate.keys.find_distinct(slice(-1))
    rows = np.argsort(groups, kind="stable")
    rows = rows[statistics.n[rows] > 0]
    logs = aggregate.log_statistics or SampleStatistics.create_empty(len(groups))
    batches = Batches(groups.astype(int), make_texts(labels.to_pylist()), statistics, logs)[rows]
    if (sketch := aggregate.sketch) is not None:
        batch_indices = np.zeros(len(groups), dtype=np.int32)
        batch_indices[rows] = np.arange(len(rows)) - np.searchsorted(batches.group, batches.group)
        aggregate = replace(aggregate, sketch=replace(sketch, batch=batch_indices[sketch.group]))
    return merge_aggregates([aggregate], slice(-1)), batches


def _refuse_merged_labels(aggregate: Aggregate) -> None:
    """Merged cells leave a label on only the first row of its group."""
    row_counts = aggregate.statistics.n + aggregate.missing + aggregate.censored
    for labels in aggregate.keys.columns:
        is_blank = arrow.get_lengths(labels) == 0
        if is_blank.any() and not is_blank[0]:
            label_counts = np.bincount(encode_labels(labels)[1], np.where(is_blank, 0, row_counts))
            if label_counts.max() == 1:
                raise Refusal(
                    "each label stands on one row only, and the other rows have none, as with "
                    "merged "
                    "cells. Fill the labels down."
                )


def build_dataset(sources: Sequence[SourceResult]) -> Dataset:
    """Join the sources' groups, in order."""
    options = sources[0].plan.options
    groups, first = _label_groups(sources), sources[0]
    if len(sources) == 1 and first.plan.checks_correlation and first.labeled_values:
        refuse_correlated_columns(first.labeled_values, first.aggregate.keys, first.plan)
    batches = [source.batches for source in sources]
    if not (options.batch or options.se):
        batches = _batch_files(sources)
    aggregates = [source.aggregate for source in sources]
    observations = concatenate_groups(
        aggregates, [aggregate.observations for aggregate in aggregates]
    )
    prefixes = [source.prefixes.get_prefixes(source.aggregate.keys) for source in sources]
    label_runs = [
        summarize_label_runs(source.labeled_values, source.aggregate.keys, source.plan)
        for source in sources
    ]
    return Dataset(
        groups=groups,
        grouped=len(groups) > 1 or bool(groups.keys[0]) or options.all_columns,
        log=options.log,
        sketch_source=partial(_join_sketches, sources),
        sources=tuple(map(_build_provenance, sources)),
        observations=None if observations is None else observations.sort_by_group(),
        batches=concatenate_groups(aggregates, batches),
        has_converted_values=any(source.has_converted_values for source in sources),
        label_runs=concatenate_label_runs(aggregates, label_runs),
        prefixes=concatenate_groups(aggregates, prefixes),
    )


def _batch_files(sources: Sequence[SourceResult]) -> list[Batches | None]:
    """Return the batches of directories of benchmark outputs, when no option names a column.

    None are needed if each benchmark has one file, or one run in each file: then each value is
    as independent as it can be made. A label includes its directory, because `old/1.json` and
    `new/1.json` are separate processes, and not a block.
    """
    if not any(
        batches and len(set(batches.group)) < len(batches) < batches.statistics.n.sum()
        for batches in (source.batches for source in sources)
    ):
        return [None] * len(sources)
    parts: list[Batches | None] = []
    for source in sources:
        if source.batches is None:
            raise Refusal(
                f"each file in a directory of benchmark outputs is one replicate, but "
                f"{format_source_name(source.name)} is not such a directory. Give one for each "
                f"side, or add {format_option('model', 'normal')} to pool the files."
            )
        labels = [os.path.join(source.name, label) for label in source.batches.label]
        parts.append(replace(source.batches, label=make_texts(labels)))
    return parts


def _join_sketches(sources: Sequence[SourceResult]) -> Sketch | None:
    sketches = [
        source.load_sketch() if source.load_sketch else source.aggregate.sketch
        for source in sources
    ]
    return concatenate_groups([source.aggregate for source in sources], sketches)


def _build_provenance(source: SourceResult) -> Provenance:
    plan = source.plan
    return Provenance(
        name=source.name,
        sheet=plan.schema.sheet,
        excluded_ranges=tuple(source.excluded_ranges),
        by=tuple(plan.columns[index].title for index in plan.roles.keys),
        na=plan.options.na,
        has_decimal_comma=any(
            plan.formats[index].decimal_mark == "," for index in plan.roles.values
        ),
        filtered=source.filtered.total(),
        process_status=plan.schema.process_status,
    )


def _label_groups(sources: Sequence[SourceResult]) -> Groups:
    """Return all groups with their `label`, and with `within` if they are matched."""
    parts = list(map(_build_groups, sources))
    groups = Groups.concatenate([part for part, _ in parts])
    keys = _expand_benchmark_names(sources, [part_keys for _, part_keys in parts])
    within_count = len(sources[0].plan.options.within)
    within: list[Key] | None = None
    if len(sources) > 1:
        names = _join_keys([(source.name, str(index)) for index, source in enumerate(sources)], 1)
        labels = [
            name for name, (part, _) in zip(names, parts, strict=True) for _ in range(len(part))
        ]
        # Two builds have different command lines, so hyperfine's commands need not match.
        plan = sources[0].plan
        is_command = plan.columns[0].name == "command" and not plan.options.by
        has_other_labels = all(keys) and len(set(keys)) > 1 and not is_command
        within = keys if within_count or len(groups) > len(sources) or has_other_labels else None
        if within and not all(within):
            raise Refusal(
                f"only some of the files have groups. Name their column with {format_option('by')}."
            )
    elif within_count:
        labels = _join_keys([key[:-within_count] for key in keys])
        within = [key[-within_count:] for key in keys]
    else:
        labels = _join_keys(keys) if keys[0] else [sources[0].name]
    return replace(
        groups,
        label=make_texts(labels),
        within=groups.within if within is None else make_texts(_join_keys(within)),
    )


def _expand_benchmark_names(
    sources: Sequence[SourceResult], keys: Sequence[Sequence[Key]]
) -> list[Key]:
    """Give a benchmark its full name in all sources if it has it in one, so that the keys match."""
    used = {label for source in sources for label in source.plan.schema.full_names}
    expanded: list[Key] = []
    for source, source_keys in zip(sources, keys, strict=True):
        names = source.plan.schema.full_names
        renames = {
            label: full for label, full in names.items() if full in used and full not in names
        }
        expanded += (
            [tuple(renames.get(label, label) for label in key) for key in source_keys]
            if renames
            else source_keys
        )
    return expanded


def _build_groups(source: SourceResult) -> tuple[Groups, list[Key]]:
    """Return a source's unlabelled groups, and their keys."""
    plan, aggregate, roles = source.plan, source.aggregate, source.plan.roles
    key_names = [plan.columns[index].title for index in roles.keys]
    keys = row_keys = aggregate.keys.to_tuples()
    if plan.is_stacked:
        titles = _join_keys([(plan.columns[index].title, str(index)) for index in roles.values], 1)
        value_indices = [roles.values[int(key[0])] for key in keys]
        row_keys = [key[1:] for key in keys]
        keys = [(titles[int(key[0])], *key[1:]) for key in keys]
        key_names.insert(0, "column")
    else:
        value_indices = [plan.measurement_columns[0]] * len(keys)
    named_keys = np.fromiter(
        (tuple(zip(key_names, key, strict=True)) for key in keys), object, len(keys)
    )

    lsl, usl, out_of_spec = source.spec_counter.get_columns(aggregate.keys)
    blank = Groups.from_statistics([""] * len(keys), aggregate.statistics)
    groups = replace(
        blank,
        keys=named_keys,
        source=make_texts([source.name] * len(keys)),
        column=blank.column
        if plan.options.stats
        else make_texts(list(map(plan.get_name, value_indices))),
        unit=make_texts(list(map(source.constants.get_unit, value_indices, row_keys))),
        missing=aggregate.missing,
        filtered=np.array([source.filtered.get(key, 0) for key in row_keys], dtype=int),
        censored=aggregate.censored,
        zeros=aggregate.zeros,
        lsl=lsl,
        usl=usl,
        out_of_spec=out_of_spec,
        log_statistics=aggregate.log_statistics or blank.log_statistics,
    )
    return groups, keys


def _join_keys(keys: Sequence[Key], shown_count: int | None = None) -> list[str]:
    """Join the first `shown_count` labels of each key, and number the keys that collide."""
    labels = {key: " / ".join(key[:shown_count]) for key in keys}
    if len(set(labels.values())) < len(labels):
        counts = Counter(labels.values())
        labels = {
            key: f"{label} ({number})" if counts[label] > 1 else label
            for number, (key, label) in enumerate(labels.items(), 1)
        }
    return [labels[key] for key in keys]


def generate_notes(sources: Sequence[SourceResult], groups: Groups) -> Iterator[str]:
    """Yield the notes on labels and values that may not be what the user intended."""
    if len(sources) > 1 and not groups.is_matched:
        suites = [source for source in sources if source.plan.schema.default_column is not None]
        names = [" / ".join(key) for source in suites for key in source.aggregate.keys.to_tuples()]
        if len(set(names)) > 1:
            yield f"the files hold different benchmarks: {format_names(names)}."
    labels = list(groups.label if len(sources) == 1 else filter(None, groups.within))
    spellings = defaultdict(set)
    for label in labels[:_MAX_LABELS_COMPARED]:
        spellings[normalize_name(label).rstrip(".")].add(label)
    for similar in [similar for similar in spellings.values() if len(similar) > 1][
        :_MAX_SIMILAR_LABEL_NOTES
    ]:
        yield (
            f"the labels {format_names(sorted(similar))} differ only in case or spelling; each is "
            "a group."
        )
    if "" in spellings and len(labels) > 1:
        yield "some rows have no label; they form the group ''."
    advice = (source.plan.schema.zero_advice for source in sources if source.aggregate.zeros.any())
    yield from dict.fromkeys(filter(None, advice))
