"""Paired series, spooled to a temporary file, and the alignment of their rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayesnorm.errors import Refusal, format_count, format_names, format_option, quote_text
from bayesnorm.reading import arrow
from bayesnorm.reading.aggregation.moments import sort_by_group
from bayesnorm.reading.batch import ValueBatch
from bayesnorm.reading.names import normalize_name
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.labels import Key, encode_labels
from bayesnorm.reading.table import guard_temporary_disk, refuse_rows

MAX_ID_COUNT = 10_000_000
# Without `pair_by`, the order of the ids is checked in this many rows and in the last.
_CHECKED_ID_COUNT = 100_000
_CELLS_PER_BLOCK = 1 << 17

_ROW_TYPE = np.dtype([("value", float), ("residual", float), ("line", np.int64)])
Rows = NDArray[Any]


@dataclass
class Series:
    """One group's rows in file order, including those with a missing value.

    Attributes
    ----------
    extents
        The byte offset and the row count of each of its parts in `file`.
    ids
        By column index, the ids of its first `id_count` rows, and then that of its last row.
    """

    file: IO[bytes]
    extents: list[tuple[int, int]] = field(default_factory=list)
    ids: dict[int, list[pa.Array]] = field(default_factory=lambda: defaultdict(list))
    size: int = 0
    id_count: int = 0

    def read_rows(self, start: int, stop: int) -> Rows:
        """Read the rows from `start` up to `stop`."""
        parts = [np.empty(0, _ROW_TYPE)]
        position = 0
        for offset, size in self.extents:
            first, last = max(start - position, 0), min(stop - position, size)
            if first < last:
                self.file.seek(offset + first * _ROW_TYPE.itemsize)
                parts.append(
                    np.frombuffer(self.file.read((last - first) * _ROW_TYPE.itemsize), _ROW_TYPE)
                )
            position += size
        return np.concatenate(parts)


class SeriesSpool:
    """Writes one source's rows to `file`, so that memory does not grow with them."""

    def __init__(self, file: IO[bytes], keeps_all_ids: bool) -> None:
        self.series: dict[Key, Series] = {}
        self._file = file
        self._keeps_all_ids = keeps_all_ids
        self._row_count = 0

    def add(self, batch: ValueBatch) -> None:
        """Append a batch that has one value column, in file order."""
        [numbers] = batch.numbers
        refuse_rows(
            numbers.get_sides() != 0,
            batch.lines,
            "a value that is only a limit has no difference from its pair. Compare without "
            "pairing.",
        )
        self._row_count += len(batch.lines)
        if self._keeps_all_ids and self._row_count > MAX_ID_COUNT:
            raise Refusal(
                f"{format_option('pair_by')} takes at most {MAX_ID_COUNT:,} rows. Sort them, and "
                "pair by order."
            )
        order, _, sizes = sort_by_group(batch.codes, batch.keys.count)
        rows = np.rec.fromarrays(
            [numbers.values, numbers.get_residuals(), batch.lines], dtype=_ROW_TYPE
        )
        with guard_temporary_disk():
            offset = self._file.seek(0, 2)
            self._file.write(rows[order].tobytes())
            self._file.flush()
        ids = {
            index: labels if isinstance(order, slice) else arrow.take_rows(labels, order)
            for index, labels in batch.ids.items()
        }
        start = 0
        for key, size in zip(batch.keys.to_tuples(), sizes.tolist(), strict=True):
            series = self.series.setdefault(key, Series(self._file))
            series.extents.append((offset + start * _ROW_TYPE.itemsize, size))
            keeps_ids = self._keeps_all_ids or series.size < _CHECKED_ID_COUNT
            for index, labels in ids.items():
                if series.size > series.id_count:
                    series.ids[index].pop()
                series.ids[index].append(
                    labels[start if keeps_ids else start + size - 1 : start + size]
                )
            series.id_count += size if keeps_ids else 0
            series.size += size
            start += size


@dataclass(frozen=True)
class Side:
    """A series in a paired comparison. `id_columns` maps a heading to its column's index."""

    label: str
    source: str
    series: Series
    id_columns: Mapping[str, int]

    def get_ids(self, name: str) -> pa.Array:
        """Return the kept ids of one column."""
        return pa.concat_arrays(self.series.ids[self.id_columns[name]])

    def find_unique_ids(self) -> list[tuple[str, pa.Array]]:
        """Return the columns without duplicates or, if there are none, the first two combined."""
        columns = [(name, pc.ascii_lower(self.get_ids(name))) for name in self.id_columns]
        unique = [(name, ids) for name, ids in columns if len(ids.unique()) == len(ids)]
        if unique or len(columns) < 2:
            return unique
        names, ids = zip(*columns[:2], strict=True)
        combined = arrow.join_strings(ids[0], ids[1], "\n")
        return [(" / ".join(names), combined)] if len(combined.unique()) == len(combined) else []


def align_by_order(sides: Sequence[Side]) -> Iterator[Rows]:
    """Yield blocks with a row for each side. The first side is the baseline."""
    baseline = sides[0]
    flag = format_option("paired", True)
    for side in sides[1:]:
        if names := _find_misordered_ids(baseline, side):
            raise Refusal(
                f"{flag} pairs rows in order, but {quote_text(baseline.label)} and "
                f"{quote_text(side.label)} list {quote_text(names[0])} in different orders. Pair "
                f"them with {format_option('pair_by', _find_common_name(baseline, side, *names))}."
            )
        if side.series.size != baseline.series.size:
            raise Refusal(
                f"{flag} needs equally many rows, but {quote_text(baseline.label)} has "
                f"{format_count(baseline.series.size, 'row')} and {quote_text(side.label)} has "
                f"{side.series.size:,}. Mark each gap with NA, or pair by an id with "
                f"{format_option('pair_by')}."
            )
    step = max(_CELLS_PER_BLOCK // len(sides), 1)
    for start in range(0, baseline.series.size, step):
        yield np.stack([side.series.read_rows(start, start + step) for side in sides])


def _find_common_name(first: Side, second: Side, first_name: str, second_name: str) -> str | None:
    """Return the heading or the number that selects the ids on both sides."""
    if first_name not in first.id_columns or second_name not in second.id_columns:
        return None
    if normalize_name(first_name) == normalize_name(second_name):
        return first_name
    index = first.id_columns[first_name]
    return str(index + 1) if index == second.id_columns[second_name] else None


def _find_misordered_ids(first: Side, second: Side) -> tuple[str, str] | None:
    """Return the headings of columns that hold mostly the same ids, in different orders.

    Integers may be row numbers or measurements, so text ids take precedence.
    """
    candidates = []
    for (first_name, first_ids), (second_name, second_ids) in product(
        first.find_unique_ids(), second.find_unique_ids()
    ):
        labels, codes = encode_labels(pa.concat_arrays([first_ids, second_ids]))
        left, right = np.split(codes, [len(first_ids)])
        if len(codes) - len(labels) >= max(min(len(left), len(right)) / 2, 2):
            count = min(first.series.id_count, second.series.id_count)
            is_same_order = bool((left[:count] == right[:count]).all() and left[-1] == right[-1])
            is_text = not arrow.match_regex(labels[:1000], r"^\d+$").all()
            candidates.append((is_text, is_same_order, (first_name, second_name)))
    _, is_same_order, names = max(
        candidates, key=lambda candidate: candidate[:2], default=(False, True, None)
    )
    return None if is_same_order else names


def align_by_id(sides: Sequence[Side], allows_no_match: bool) -> tuple[Rows, list[str]]:
    """Return the rows of the ids that all sides have, in baseline order, and the other ids."""
    ids = [side.get_ids(next(iter(side.id_columns))) for side in sides]
    labels, codes = encode_labels(pa.concat_arrays(ids))
    is_missing = arrow.match_regex(labels, f"^(?:{grammar.MISSING})$")
    side_codes = np.split(codes, np.cumsum(list(map(len, ids[:-1]))))
    side_rows = [side.series.read_rows(0, side.series.size) for side in sides]
    # The first row of each id on each side, or -1.
    positions = np.full((len(sides), len(labels)), -1)
    for side, rows, codes, first_rows in zip(sides, side_rows, side_codes, positions, strict=True):
        first_rows[codes[::-1]] = np.arange(len(codes))[::-1]
        if (is_invalid := is_missing[codes] | (first_rows[codes] != np.arange(len(codes)))).any():
            row = np.argmax(is_invalid)
            label = quote_text(labels[codes[row]].as_py())
            problem = (
                f"the id {label} occurs twice in {quote_text(side.label)}, first on line "
                f"{rows['line'][first_rows[codes[row]]]}"
            )
            raise Refusal(
                f"{side.source}, line {rows['line'][row]}: "
                f"{'the id is missing' if is_missing[codes[row]] else problem}. Give each pair a "
                f"unique id, or keep repeats apart with {format_option('within')}."
            )
    is_matched = np.asarray((positions >= 0).all(axis=0))
    if not is_matched.any() and not allows_no_match:
        examples = format_names(side_ids[0].as_py() for side_ids in ids)
        advice = "Check these labels, and write the ids alike."
        if len(sides) > 2:
            row_count, label = min(zip(map(len, ids), (side.label for side in sides), strict=True))
            advice = (
                f"Check the label {quote_text(label)}, which has {format_count(row_count, 'row')}."
            )
        raise Refusal(
            f"no id is in all of {format_names(side.label for side in sides)}: their ids start "
            f"with {examples}. {advice}"
        )
    matched = [
        rows[first_rows[is_matched]] for rows, first_rows in zip(side_rows, positions, strict=True)
    ]
    return np.stack(matched), arrow.take_rows(labels, ~is_matched).to_pylist()
