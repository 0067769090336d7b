"""Labels that mark a row as a summary, with or without arithmetic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayesnorm.errors import format_repeated_option, quote_text
from bayesnorm.numerics.arrays import Mask
from bayesnorm.reading import arrow
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.cells import BLANK_KINDS, CellKind, get_label_pattern, parse_cell
from bayesnorm.reading.validation.sample import RowSample

_SUMMARY_WORDS = (
    "(?:grand |sub)?total[es]?|sum|summe|somme|gesamt|mean|average|avg|mittelwert|moyenne|promedio"
    "|median|st(?:andard |d)[. ]*dev(?:iation)?|m(?:ax|in)imum"
    "|[ul]sl|(?:upper|lower) limit|nominal|[cp]pk|points possible"
)
# The significance levels at which arithmetic is refused. The rarer a label is on data, the higher.
NAMED_LEVEL = 0.3
_BLANK_LEVEL = 0.005
UNIQUE_LEVEL = 0.001
MAX_CLOSING_ROWS = 8
# A footer and the labels above it are classified one by one, in this many last rows.
_FOOTER_WINDOW = 40

# A row of the sample, and the reason why it is not data.
RowFinding = tuple[int, str]


class LabelledRows(NamedTuple):
    """Rows that their labels set apart, and the level at which arithmetic among them is refused."""

    is_member: Mask
    level: float


def classify_rows(sample: RowSample) -> list[LabelledRows]:
    """Return the rows whose label is blank, unique, or unlike the rest of its column."""
    classes = []
    has_only_unique_labels = False
    for index, (labels, codes) in sample.labels.items():
        is_unique = (np.bincount(codes) == 1)[codes]
        has_word = _match_words(sample, index, rf"(?i)\b(?:{_SUMMARY_WORDS})\b")
        is_text = np.isin(codes, arrow.find_nondigit_endings(labels), kind="table")
        is_blank = (
            is_text & sample.match_labels(index, f"^(?:{grammar.MISSING})$")
            if is_text.any()
            else is_text
        )
        has_only_unique_labels |= bool(2 * is_unique.sum() > len(codes))
        candidates = [
            LabelledRows(has_word & is_unique, NAMED_LEVEL),
            LabelledRows(has_word, 2 * _BLANK_LEVEL),
            LabelledRows(is_blank, _BLANK_LEVEL),
            LabelledRows(is_text, _BLANK_LEVEL),
            LabelledRows(is_unique, UNIQUE_LEVEL),
            LabelledRows(~is_unique, UNIQUE_LEVEL),
        ]
        classes += [rows for rows in candidates if 0 < 2 * rows.is_member.sum() <= len(codes)]
    if has_only_unique_labels:
        classes.append(LabelledRows(np.ones_like(sample.is_kept), UNIQUE_LEVEL / 2))
    return classes


def _match_words(sample: RowSample, index: int, pattern: str) -> Mask:
    """Like `RowSample.match_labels`, but skip the many distinct labels of a numeric id column."""
    if arrow.get_bytes(sample.labels[index][0]).isdigit():
        return np.zeros_like(sample.is_kept)
    return sample.match_labels(index, pattern)


def find_summary_labels(sample: RowSample, plan: ReadPlan) -> Iterator[RowFinding]:
    """Yield the rows that their label alone shows not to be data."""
    has_name = np.zeros_like(sample.is_kept)
    for index in sorted(sample.labels):
        codes = sample.labels[index][1]
        is_summary = _match_words(
            sample, index, rf"(?i)^[\W_]*(?:{_SUMMARY_WORDS})[\W_]*$|\pL ?[:=]$"
        )
        if 2 * is_summary.sum() > len(codes) or len(codes) < 3:
            is_summary[:] = False
        is_summary &= (np.bincount(codes) == 1)[codes]
        if index not in plan.roles.keys:
            is_summary[_find_footer_rows(sample, index, plan.options.na)] = True
        if index < min(plan.roles.values):
            has_name |= (arrow.get_lengths(sample.labels[index][0]) > 0)[codes]
        elif index > max(plan.roles.values):
            is_summary &= ~has_name  # After the values of a named row, the word is a remark.
        is_summary |= _mark_appendix(sample, index)
        for row in np.flatnonzero(is_summary & sample.is_counted)[:_FOOTER_WINDOW].tolist():
            yield (
                row,
                f"{quote_text(sample.get_label(index, row))} looks like a summary, a limit or a "
                "note",
            )


def _find_footer_rows(sample: RowSample, index: int, na: tuple[str, ...]) -> range:
    """Return the last rows, if they have text in a column that otherwise has numbers or dates."""
    row_count = len(sample.lines)
    labeled_count, rows = 0, range(0)
    for row in range(row_count)[-_FOOTER_WINDOW:]:
        label = sample.get_label(index, row)
        kind = parse_cell(label, na).kind
        # A mistyped number is one word, unlike "95% CI".
        if kind is CellKind.WORD or (kind is CellKind.MALFORMED and " " in label):
            rows = rows or range(row, row_count)
        elif kind not in (*BLANK_KINDS, CellKind.MALFORMED):
            if rows:
                return range(0)
            labeled_count += 1
    return rows if labeled_count > 1 else range(0)


def _mark_appendix(sample: RowSample, index: int) -> Mask:
    """Mark a few rows after the table's only gap, if their labels are unlike all those above."""
    is_appendix = np.zeros_like(sample.is_kept)
    gaps = np.flatnonzero(sample.follows_gap)
    if (
        len(gaps) == 1
        and gaps[0] > 2
        and len(sample.lines) - gaps[0] <= min(MAX_CLOSING_ROWS, gaps[0])
    ):
        rows = range(max(gaps[0] - 200, 0), len(sample.lines))
        patterns = [get_label_pattern(sample.get_label(index, row)) for row in rows]
        above, below = set(patterns[: gaps[0] - rows.start]), patterns[gaps[0] - rows.start :]
        is_appendix[gaps[0] :] = len(above) == 1 and above.isdisjoint(below)
    return is_appendix


def suggest_filter(sample: RowSample, plan: ReadPlan, rows: Sequence[int]) -> str:
    """Return the advice to remove rows, with filters on the column of the first's rarest label."""
    row = rows[0]
    sizes = {
        index: int((codes == codes[row]).sum())
        for index, (_, codes) in sample.labels.items()
        if not sample.get_label(index, row).isdecimal()
    }
    index = min(sizes, key=sizes.__getitem__, default=None)
    if index is None or 2 * sizes[index] >= len(sample.lines):
        return " Remove it."
    conditions = [f"{plan.columns[index].title} != {sample.get_label(index, row)}" for row in rows]
    return f" Remove it, or add {format_repeated_option('where', conditions)}."
