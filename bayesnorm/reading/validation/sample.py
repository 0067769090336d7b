"""The leading and trailing rows of a table with their labels, and the checks that need them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from bayesnorm.errors import LineError
from bayesnorm.numerics.arrays import Floats, Ints, Mask, array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.batch import ParsedBatch
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.parsing.cells import CellKind
from bayesnorm.reading.parsing.labels import EncodedLabels, encode_trimmed_cells, format_cells
from bayesnorm.reading.parsing.numbers import round_significant
from bayesnorm.reading.table import LEADING_ROW_COUNT, TRAILING_ROW_COUNT, refuse_rows

# A summary row is one in every value column, so a few columns are enough to find it.
_MAX_VALUE_COLUMNS = 6


@array_dataclass
class RowSample:
    """Some rows of a table or of a batch, including those that a filter drops.

    Attributes
    ----------
    values
        A row for each value column, with NaN where there is no number.
    texts
        The label columns, by index.
    leading_count
        How many rows precede the ones that the sample omits.
    totals
        The count and the sum of each value column, including the omitted rows.
    """

    lines: Ints
    values: Floats
    is_kept: Mask
    texts: dict[int, pa.Array]
    leading_count: int
    totals: Floats

    @cached_property
    def labels(self) -> dict[int, EncodedLabels]:
        return {index: encode_trimmed_cells(texts) for index, texts in self.texts.items()}

    @cached_property
    def follows_gap(self) -> Mask:
        follows_gap = np.diff(self.lines, prepend=self.lines[0]) > 1
        follows_gap[self.leading_count : self.leading_count + 1] = False
        return follows_gap

    @cached_property
    def is_counted(self) -> Mask:
        return np.asarray(self.is_kept & ~np.isnan(self.values).all(axis=0))

    def match_labels(self, index: int, pattern: str) -> Mask:
        """Return the rows whose label in the column at `index` matches `pattern`."""
        labels, codes = self.labels[index]
        return arrow.match_regex(labels, pattern)[codes]

    def get_label(self, index: int, row: int) -> str:
        """Return one row's label in the column at `index`."""
        labels, codes = self.labels[index]
        return arrow.to_strings(labels[codes[row] : codes[row] + 1])[0]


def sample_batch(
    batch: ParsedBatch, plan: ReadPlan, is_leading: bool, is_trailing: bool
) -> RowSample:
    """Return what a batch contributes to the table's sample."""
    rows = (
        slice(None) if is_leading else slice(-TRAILING_ROW_COUNT, None) if is_trailing else slice(0)
    )
    columns = [
        _restore_unit(batch.numbers[index].values, plan.formats[index].column_factor)
        for index in plan.roles.values[:_MAX_VALUE_COLUMNS]
    ]
    values = np.array([column[rows] for column in columns])
    values[np.isinf(values)] = np.nan
    lines = batch.records.lines[rows].copy()
    indices = dict.fromkeys([*plan.roles.keys, *plan.roles.labels] if len(lines) else [])
    return RowSample(
        lines=lines,
        values=values,
        is_kept=np.ones(len(lines), dtype=bool)
        if isinstance(batch.kept, slice)
        else batch.kept[rows].copy(),
        texts={index: format_cells(batch.records.cells[index])[rows] for index in indices},
        leading_count=len(lines) if is_leading else 0,
        totals=np.array(list(map(_sum_finite, columns))),
    )


def _restore_unit(values: Floats, factor: float) -> Floats:
    """Undo a conversion, whose extra decimals would make a coincidence seem unlikely."""
    return values if factor == 1 else round_significant(values / factor, 13)


def _sum_finite(values: Floats) -> tuple[float, float]:
    """Return the count and the sum of the finite values."""
    if not np.isfinite(total := values.sum()):
        values = values[np.isfinite(values)]
        total = values.sum()
    return len(values), total


def merge_samples(batches: Sequence[RowSample]) -> RowSample:
    """Join the samples of all batches, of which at least one has rows."""
    parts = [part for part in batches if len(part.lines)]
    lines = np.concatenate([part.lines for part in parts])
    leading_count = min(sum(part.leading_count for part in parts), LEADING_ROW_COUNT)
    rows = np.r_[:leading_count, max(leading_count, len(lines) - TRAILING_ROW_COUNT) : len(lines)]
    return RowSample(
        lines=lines[rows],
        values=np.concatenate([part.values for part in parts], axis=1)[:, rows],
        is_kept=np.concatenate([part.is_kept for part in parts])[rows],
        texts={
            index: arrow.take_rows(pa.concat_arrays([part.texts[index] for part in parts]), rows)
            for index in parts[0].texts
        },
        leading_count=leading_count,
        totals=np.sum([part.totals for part in batches], axis=0),
    )


def check_missing_values(sample: RowSample, plan: ReadPlan) -> None:
    """Refuse a missing value whose labels show an elided or a shifted row."""
    is_missing = np.isnan(sample.values[0]) & sample.is_kept
    for index in sample.labels if is_missing.any() else ():
        refuse_rows(
            sample.match_labels(index, r"^(?:\.\.\.?|…|⋮)$") & is_missing,
            sample.lines,
            "rows were left out of this printed table. Export all of it.",
        )
        if (
            plan.columns[index].kind not in (CellKind.WORD, CellKind.DATE)
            or index in plan.roles.keys
        ):
            continue
        rows = np.flatnonzero(sample.match_labels(index, r"^[-+]?\d*[.,]?\d+$"))
        if len(rows) and is_missing[rows].all():
            label = sample.get_label(index, rows[0])
            if len(rows) > 1 or not label.isdecimal():
                raise LineError(
                    sample.lines[rows[0]],
                    f"the value is absent, and the number {label} stands among labels. Correct "
                    "the row "
                    "if its cells have shifted; if it belongs to a second table, save each table "
                    "as a file.",
                )
