"""Inference of the role that each column of a table plays."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice
from operator import eq

from bayesnorm.bounds import Bound
from bayesnorm.errors import NoDataError, Refusal, format_names, format_option
from bayesnorm.parsers import parse_quantity
from bayesnorm.reading.inference.profiles import MAX_FLAG_LABELS, ColumnProfile
from bayesnorm.reading.inference.qualifiers import FlagColumn, find_flag_columns, find_unit_columns
from bayesnorm.reading.names import find_index, find_matching_indices
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import CellKind
from bayesnorm.reading.parsing.conditions import Condition, parse_condition
from bayesnorm.reading.table import Schema

_STATS_NAMES = {
    "n": ("n", "count"),
    "mean": ("mean", "avg"),
    "sd": ("sd", "stddev_samp", "stddev", "stdev", "std"),
}
# Unlike spec limits, these may vary within a group.
ROW_LIMITS = ("detection_limit", "se")
_CENSORING_SIDES = {"left_censored": -1, "right_censored": 1}
# A summary row differs from data in one of the first label columns, if in any.
_MAX_LABEL_COLUMNS = 8
# Each candidate for batch labels is read as text, in the leading rows.
_MAX_RUN_COLUMNS = 64

# A condition with the index of its column.
ColumnCondition = tuple[int, Condition]
# A sign, and a column index or a constant.
LimitTerm = tuple[int, int | Bound]
# A value column's index, the side on which it is censored (-1 or 1), and the condition.
Censoring = tuple[int, int, ColumnCondition]


@dataclass(frozen=True)
class ColumnRoles:
    """The columns that are read, by index from 0.

    Attributes
    ----------
    values
        The measurements; under `stats`, the columns n, mean and sd.
    keys
        The columns of `by`, then those of `within`.
    pair_by
        The ids of the rows: those of pairs or, under `se`, the names of the estimates.
    limits
        For "lsl", "usl", "detection_limit" and "se", the terms whose sum it is.
    censoring
        The conditions under which a value is censored.
    unchecked
        The value columns for which a censoring option is `none`, so that flags are ignored.
    units
        For a column of values or limits, the column that may hold its units.
    flags
        The columns that may mark values as censored.
    unseen
        Blank in the sample. The values were chosen on the assumption that these hold no numbers.
    labels
        Other columns whose cells may identify a row, or mark it as a summary.
    runs
        Other columns whose labels may name batches or mark censoring, although no option says so.
    """

    values: Sequence[int]
    keys: Sequence[int]
    batch: int | None
    pair_by: int | None
    limits: dict[str, Sequence[LimitTerm]]
    filters: Sequence[ColumnCondition]
    censoring: Sequence[Censoring]
    unchecked: Collection[int]
    units: dict[int, int]
    flags: Sequence[FlagColumn]
    unseen: Sequence[int]
    labels: Sequence[int]
    runs: Sequence[int] = ()

    @property
    def limit_columns(self) -> list[int]:
        return _get_limit_columns(self.limits)

    @property
    def row_limit_columns(self) -> list[int]:
        return _get_limit_columns({name: self.limits.get(name, ()) for name in ROW_LIMITS})

    @property
    def conditions(self) -> list[ColumnCondition]:
        return [*self.filters, *(condition for *_, condition in self.censoring)]

    @property
    def equality_filters(self) -> list[ColumnCondition]:
        return [
            (index, condition) for index, condition in self.filters if not condition.is_ordering
        ]

    @property
    def numeric_columns(self) -> list[int]:
        ordered = [index for index, condition in self.conditions if condition.is_ordering]
        return list(dict.fromkeys([*self.values, *self.limit_columns, *ordered]))

    @property
    def text_columns(self) -> list[int]:
        compared = [index for index, condition in self.conditions if not condition.is_ordering]
        indices = [*self.keys, self.batch, self.pair_by, *self.units.values(), *compared]
        return [index for index in indices if index is not None]


def infer_roles(
    schema: Schema, columns: Sequence[ColumnProfile], options: ReadOptions
) -> ColumnRoles:
    """Resolve the names in `options`, and infer the roles that they leave open."""
    names = [column.name for column in columns]
    columns = columns[: schema.file_column]  # No role is inferred for the file names.

    def find_columns(option_name: str) -> list[int]:
        given = getattr(options, option_name)
        queries = [given] if isinstance(given, str) else given or []
        return [find_index(names, query, "column", option_name) for query in queries]

    def bind_conditions(option_name: str) -> list[ColumnCondition]:
        return [
            (find_index(names, condition.name, "column", option_name), condition)
            for condition in parse_conditions(options, option_name)
        ]

    within, batch, pair_by = map(find_columns, ("within", "batch", "pair_by"))
    by = [index for index in schema.default_keys if index not in (*within, *batch)]
    if options.by:
        is_pooled = options.by == ("none",) and not find_matching_indices(names, "none")
        by = [] if is_pooled else find_columns("by")
    limits = {
        name: _parse_limit_terms(names, text, name)
        for name, text in (("lsl", options.lsl), ("usl", options.usl))
        if isinstance(text, str)
    }
    limits |= {
        name: [(1, find_columns(name)[0] if isinstance(limit, str) else limit)]
        for name in ROW_LIMITS
        if (limit := getattr(options, name))
    }
    if options.se:
        batch, pair_by = [], batch
    filters = bind_conditions("where")
    conditions = {name: bind_conditions(name) for name in _CENSORING_SIDES}
    values = (
        [_find_stats_column(names, name) for name in _STATS_NAMES]
        if options.stats
        else find_columns("column")
    )
    assigned = [*by, *within, *batch, *pair_by, *_get_limit_columns(limits)]
    if len({*assigned, *values}) < len(assigned) + len(values):
        raise Refusal("one column is named twice. Give each option a different one.")
    if options.may_batch_files and schema.default_column is not None:
        if schema.file_column is not None and schema.file_column not in assigned:
            batch = [schema.file_column]
    unseen: list[int] = []
    if not values:
        compared = {index for index, condition in filters if condition.operator == "="}
        compared |= {
            index for index, condition in chain(*conditions.values()) if not condition.is_ordering
        }
        values, unseen = _infer_value_columns(
            schema, columns, set(assigned), compared, options.all_columns
        )
    censoring, unchecked = _assign_conditions(conditions, columns, values, options)
    tested = [(value_index, index) for value_index, _, (index, _) in censoring]
    units = find_unit_columns(columns, values, _get_limit_columns(limits), schema.delimiter == " ")
    used = {*assigned, *values, *units.values()}
    return ColumnRoles(
        values=values,
        keys=[*by, *within],
        batch=next(iter(batch), None),
        pair_by=next(iter(pair_by), None),
        limits=limits,
        filters=filters,
        censoring=censoring,
        unchecked=unchecked,
        units=units,
        flags=[
            flag
            for flag in find_flag_columns(columns, values, used, tested)
            if flag.value_index not in unchecked
        ],
        unseen=unseen,
        labels=_find_label_columns(columns, values),
    )


def _assign_conditions(
    conditions: dict[str, list[ColumnCondition]],
    columns: Sequence[ColumnProfile],
    values: Sequence[int],
    options: ReadOptions,
) -> tuple[list[Censoring], set[int]]:
    """Return `ColumnRoles.censoring` and `unchecked`. Several value columns take one text each."""
    censoring: list[Censoring] = []
    unchecked: set[int] = set()
    for name, side in _CENSORING_SIDES.items():
        texts = getattr(options, name)
        if texts and not conditions[name]:
            unchecked.update(values)
        elif len(values) > 1 and len(texts) not in (0, len(values)):
            raise Refusal(
                f"give {format_option(name)} once for each column of values, in the order "
                f"{format_names(columns[index].title for index in values)}. For a column without "
                "censored values, its condition is none."
            )
        else:
            remaining = iter(conditions[name])
            for index, text in zip(cycle(values), texts):
                if _is_none(text):
                    unchecked.add(index)
                else:
                    censoring.append((index, side, next(remaining)))
    return censoring, unchecked


def _is_none(text: str) -> bool:
    return text.strip().lower() == "none"


def parse_conditions(options: ReadOptions, option_name: str) -> list[Condition]:
    """Parse the conditions of one option. The censoring options also take `none`."""
    return [
        parse_condition(text, option_name)
        for text in getattr(options, option_name)
        if option_name == "where" or not _is_none(text)
    ]


def list_tested_columns(options: ReadOptions) -> list[str]:
    """Return the names of the columns in all conditions, or refuse a malformed condition."""
    return [
        condition.name
        for option_name in ("where", "left_censored", "right_censored")
        for condition in parse_conditions(options, option_name)
    ]


def _find_label_columns(columns: Sequence[ColumnProfile], values: Sequence[int]) -> list[int]:
    excluded = set(values)
    candidates = (
        column.index
        for column in columns
        if column.index not in excluded
        # A word among times or doses may label a footer.
        and (column.may_be_label or any(cell.kind is CellKind.WORD for cell in column.cells))
    )
    return list(islice(candidates, _MAX_LABEL_COLUMNS))


def find_run_columns(
    schema: Schema, columns: Sequence[ColumnProfile], roles: ColumnRoles
) -> list[int]:
    """Return the unused columns whose labels may name batches, or mark values as censored."""
    candidates = set() if schema.file_column is None else {schema.file_column}
    if schema.may_hold_summary_rows:
        nearest = sorted(columns, key=lambda column: abs(column.index - roles.values[0]))
        repeating = (column.index for column in nearest if _has_repeating_labels(column))
        candidates.update(roles.labels, islice(repeating, _MAX_RUN_COLUMNS))
    # A column of units remains, since lots or flags such as A and B resemble units.
    used = {*roles.keys, *roles.values, *roles.limit_columns, roles.pair_by}
    return sorted(candidates - used)


def _has_repeating_labels(column: ColumnProfile) -> bool:
    """Return whether the sample has the few labels of a flag, or mostly repeats earlier rows.

    In a numeric column, only the row above counts.
    """
    sample = column.sample
    return (
        0 < len(column.texts) <= MAX_FLAG_LABELS
        or 2 * sum(map(eq, sample, sample[1:])) >= len(sample) - 1 > 0
        or (0 < 2 * len(set(sample)) <= len(sample) and not column.is_numeric)
    )


def _parse_limit_terms(
    names: Sequence[str | None], text: str, option_name: str
) -> Sequence[LimitTerm]:
    """Parse a column, or `A + B` or `A - B` of columns and numbers. A column's name wins."""

    def parse_term(term: str) -> int | Bound:
        constant = None if find_matching_indices(names, term) else parse_quantity(term)
        return constant or find_index(names, term, "column", option_name)

    operators = [] if find_matching_indices(names, text) else list(re.finditer(" [-+−] ", text))
    errors = []
    for operator in operators:  # A column's name may hold an operator too.
        try:
            first, second = parse_term(text[: operator.start()]), parse_term(text[operator.end() :])
        except ValueError as error:
            errors.append(Refusal(str(error)))
        else:
            return [(1, first), (1 if "+" in operator[0] else -1, second)]
    if errors:
        raise errors[0]
    return [(1, parse_term(text))]


def _get_limit_columns(limits: dict[str, Sequence[LimitTerm]]) -> list[int]:
    return sorted({term for terms in limits.values() for _, term in terms if isinstance(term, int)})


def _infer_value_columns(
    schema: Schema,
    columns: Sequence[ColumnProfile],
    assigned: set[int],
    compared: set[int],
    all_columns: bool,
) -> tuple[list[int], list[int]]:
    """Return `ColumnRoles.values` and `ColumnRoles.unseen`."""
    if schema.default_column is not None and not all_columns:
        return [schema.default_column], []
    unassigned = [column for column in columns if column.index not in assigned]
    candidates = [
        column
        for column in unassigned
        if not (column.is_row_index or column.is_censoring_flag or column.index in compared)
    ] or unassigned
    chosen = [column for column in candidates if column.is_numeric]
    if not (all_columns and chosen):
        chosen = [_choose_only_column(chosen, candidates)]
    values = [column.index for column in chosen]
    return values, [
        column.index for column in candidates if column.is_unseen and column.index not in values
    ]


def _choose_only_column(
    measurements: list[ColumnProfile], candidates: list[ColumnProfile]
) -> ColumnProfile:
    """Choose the values, without mistaking ids for values that are absent or hard to parse."""
    chosen = measurements
    if len(chosen) > 1 and chosen[0].counts_from_start:
        candidates = [column for column in candidates if column is not chosen[0]]
        chosen = chosen[1:]
    if len(chosen) == 1 and chosen[0].has_ids:
        chosen = [
            column
            for column in candidates
            if column is chosen[0] or _competes_with_ids(column, chosen[0])
        ]
    for kind in (CellKind.CLOCK, CellKind.MALFORMED):
        chosen = chosen or [column for column in candidates if column.kind is kind]
    if len(chosen) == 1 or len(candidates) == 1:
        return (chosen or candidates)[0]
    if not chosen:
        headings = format_names((column.title for column in candidates), 30)
        raise NoDataError(
            f"the first rows have no numbers in {headings or 'any other column'}. If the values "
            f"start late, name their {format_option('column')}."
        )
    headings = format_names((column.title for column in chosen), 30)
    message = (
        f"several columns may hold the values: {headings}. Choose with {format_option('column')}."
    )
    if not any(column.name for column in candidates):
        message += (
            " If each line is one number, such as 1,5 or 1 200, add "
            f"{format_option('delimiter', 'none')}."
        )
    raise Refusal(message)


def _competes_with_ids(column: ColumnProfile, ids: ColumnProfile) -> bool:
    is_after = column.index > ids.index
    if column.kind is CellKind.CLOCK:  # unless it is the time at which each value was taken
        return is_after or not column.is_increasing or ids.is_row_counter
    if column.kind is CellKind.MALFORMED:
        return (is_after or ids.is_row_counter) and not column.has_only_qualifiers
    return column.is_unseen and is_after and ids.is_increasing


def _find_stats_column(names: Sequence[str | None], statistic: str) -> int:
    for name in _STATS_NAMES[statistic]:
        if find_matching_indices(names, name):
            return find_index(names, name, "column", "stats")
    headings = format_names(filter(None, names)) or "no header"
    raise Refusal(
        f"{format_option('stats', True)} needs columns n, mean and sd, but {statistic} is absent; "
        f"found {headings}."
    )
