"""Convert blocks of delimited text to record batches.

A clean block goes straight from Arrow's CSV parser to floats. Any other block is split into
records, and those that may not be data are classified one by one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import reduce

import numpy as np
import pyarrow as pa

from bayesnorm.data.dataset import ExcludedRange
from bayesnorm.errors import LineError, format_count, format_option, quote_text
from bayesnorm.numerics.arrays import Ints, Mask
from bayesnorm.reading import arrow
from bayesnorm.reading.inference.layout import Layout
from bayesnorm.reading.inference.rows import Row
from bayesnorm.reading.parsing.cells import CellKind
from bayesnorm.reading.parsing.grammar import MISSING, UNMEASURED
from bayesnorm.reading.table import MalformedRowError, Projection, RecordBatch
from bayesnorm.reading.text.blocks import LineBlock, find_byte
from bayesnorm.reading.text.tokenizer import Records
from bayesnorm.units import is_unit

# Every record in a block is padded to the longest, so a remark's length must be limited.
_MAX_REMARK_CELLS = 40
_SYMBOLS = "[^0-9A-Za-z]"


class _RecordKind(Enum):
    """What a record is. The value of an excluded kind is its reason in reports."""

    DATA = "data"
    EMPTY = "empty"
    COMMENT = "comments"
    HEADER = "repeated header"
    FILTERED = "filtered, and not rows of the table"
    MALFORMED = "malformed"
    COMMENT_OR_DATA = "ambiguous"


@dataclass(frozen=True)
class TextTask:
    """Blocks of one layout, which form one record batch.

    Attributes
    ----------
    na
        The user's codes for missing values.
    last_block
        The end of the text with its notes, if this is the last task.
    """

    blocks: Sequence[LineBlock]
    layout: Layout
    na: tuple[str, ...]
    excluded_ranges: Sequence[ExcludedRange] = ()
    last_block: LineBlock | None = None

    @property
    def lines(self) -> range:
        return range(self.blocks[0].first_line, self.blocks[-1].next_line)

    def read_batch(self, projection: Projection) -> RecordBatch:
        data = self.layout.dialect.normalize_bytes(b"".join(block.data for block in self.blocks))
        ranges = [np.arange(block.first_line, block.next_line) for block in self.blocks]
        lines = ranges[0] if len(ranges) == 1 else np.concatenate(ranges)
        batch = self._read_clean(data, lines, projection)
        batch = batch or self._read_records(data, lines, projection)
        return replace(batch, excluded_ranges=[*batch.excluded_ranges, *self.excluded_ranges])

    def _read_clean(self, data: bytes, lines: Ints, projection: Projection) -> RecordBatch | None:
        """Read a block in which every line is a complete data row. Otherwise return None."""
        layout = self.layout
        parsed = frozenset(projection.numeric) - {*projection.text, *projection.optional}
        decimal_marks = set(projection.numeric.values()) or {"."}
        # A row that is not data has no number in the probe column.
        probe = min(parsed or {*projection.indices} & {*layout.numeric_indices}, default=None)
        if probe is None or len(decimal_marks) > 1 or b"#" in data or not data:
            return None
        name = layout.columns[probe].name or ""
        if name[-1:].isdigit() and (not parsed or name[0].isdigit()) and name.encode() in data:
            return None
        shift_patterns, probes = self._get_shift_patterns(), self._list_probes(probe)
        types = {
            index: pa.float64() if index in parsed else pa.string()
            for index in (*projection.indices, *shift_patterns, *probes)
        }
        try:
            cells = layout.dialect.parse_columns(data, len(layout.columns), types, *decimal_marks)
        except pa.ArrowInvalid:
            return None
        if len(cells[probe]) != len(lines) or self._has_special_rows(
            data, [cells[index] for index in probes]
        ):
            return None
        for index in shift_patterns.keys() - parsed:
            suspects = arrow.take_rows(
                cells[index], arrow.match_regex(cells[index], shift_patterns[index])
            )
            if not arrow.match_regex(suspects, f"^(?:{MISSING})$").all():
                return None
        return RecordBatch(cells, lines, parsed=parsed)

    def _get_shift_patterns(self) -> dict[int, str]:
        """Return the columns in which shifted cells would show, each with a pattern for them."""
        patterns = {}
        if self.layout.named_count < len(self.layout.columns):
            patterns[self.layout.named_count] = r"\S"
        if self._may_hide_gaps():
            patterns[self.layout.named_count - 1] = r"^\pL"
        return patterns

    def _may_hide_gaps(self) -> bool:
        """In aligned text, a remark after a row with an empty cell restores the row's width."""
        last_index = self.layout.named_count - 1
        is_numeric = last_index > 0 and last_index in self.layout.numeric_indices[-1:]
        return self.layout.dialect.is_aligned and is_numeric

    def _list_probes(self, probe: int) -> list[int]:
        """Add a second numeric column if `probe` has gaps, which is cheaper than finding lines."""
        layout = self.layout
        if all(str(cell)[-1:].isdigit() for cell in layout.columns[probe].sample):
            return [probe]
        header_ends = {text[-1:] for row in layout.header_rows for text in row.texts}
        others = [index for index in layout.numeric_indices if index != probe]
        return [probe] if any(map(str.isdigit, header_ends)) else [probe, *others[:1]]

    def _has_special_rows(self, data: bytes, probes: Sequence[pa.Array]) -> bool:
        """Test the text of the rows that have a number in none of `probes`."""
        indices = reduce(np.intersect1d, map(_find_rows_without_number, probes))
        if not len(indices):
            return False
        texts = arrow.take_rows(arrow.split_bytes(data, find_byte(data, "\n") + 1), indices)
        return bool(self._match_special_rows(texts).any())

    def _match_special_rows(self, texts: pa.Array) -> Mask:
        """Select the records that may be empty, rules, comments or repeated headers."""
        patterns = [f"{_SYMBOLS}*$", r"\s*(?:#|```|~~~)"]
        for row in self.layout.header_rows:
            if words := re.findall("[0-9A-Za-z]+", row.text)[:4]:
                patterns.append(f"{_SYMBOLS}*" + "".join(f"{word}{_SYMBOLS}+" for word in words))
        return arrow.match_regex(texts, f"^(?:{'|'.join(patterns)})")

    def _read_records(self, data: bytes, lines: Ints, projection: Projection) -> RecordBatch:
        """Read any block as text, without the records that are not data."""
        layout, dialect = self.layout, self.layout.dialect
        records = Records.from_bytes(data, dialect, lines)
        is_suspect = self._match_special_rows(records.texts)
        is_suspect |= (records.widths < layout.min_width) | (records.widths > len(layout.columns))
        is_suspect |= records.filled_widths > layout.named_count
        if self._may_hide_gaps():
            is_suspect |= arrow.match_regex(records.texts, r"\t\pL[^\t]*$")
        # Suspects often repeat, as empty lines do, so each distinct text is classified once.
        suspects = arrow.take_rows(records.texts, is_suspect).dictionary_encode()
        codes = arrow.to_numpy(suspects.indices)
        rows = [
            Row.from_record(text, 0, dialect, self.na) for text in suspects.dictionary.to_pylist()
        ]
        kinds = _apply_filters(rows, list(map(self._classify_row, rows)), projection)
        keep = ~is_suspect
        keep[is_suspect] = np.array([value is _RecordKind.DATA for value in kinds], bool)[codes]
        excluded = []
        dropped_codes = codes[~keep[is_suspect]].tolist()
        for line, code in zip(records.lines[~keep].tolist(), dropped_codes, strict=True):
            if kinds[code] in (_RecordKind.MALFORMED, _RecordKind.COMMENT_OR_DATA):
                raise self._create_error(line, rows[code], kinds[code])
            if kinds[code] is not _RecordKind.EMPTY:
                excluded.append(ExcludedRange(line, line, kinds[code].value))
        width = int(records.widths[keep].max(initial=len(layout.columns)))
        data = records.pad_records(keep, width, dialect.separator)
        cells = dialect.parse_columns(data, width, dict.fromkeys(projection.indices, pa.string()))
        return RecordBatch(cells, records.lines[keep], excluded)

    def _classify_row(self, row: Row) -> _RecordKind:
        layout = self.layout
        if not row.is_content:
            return _RecordKind.COMMENT if row.role == "comment" else _RecordKind.EMPTY
        if layout.is_repeated_header(row):
            return _RecordKind.HEADER
        label = row.texts[0]
        is_hash_label = label.startswith("#") and label.strip("#") and not row.is_quoted
        if is_hash_label and row.kinds[0] is not CellKind.MISSING:
            if row.width < layout.min_width or 0 in layout.numeric_indices[:1]:
                return _RecordKind.COMMENT
            if not layout.has_hash_labels:
                return _RecordKind.COMMENT_OR_DATA
        return _RecordKind.MALFORMED if self._is_shifted(row) else _RecordKind.DATA

    def _is_shifted(self, row: Row) -> bool:
        """Return whether cells may have moved. Otherwise a cell past the last name is a remark."""
        layout, count = self.layout, self.layout.named_count
        if not layout.min_width <= row.width <= len(layout.columns) + _MAX_REMARK_CELLS:
            return True
        if row.width <= count:
            return row.width == count and self._may_hide_gaps() and row.kinds[-1] is CellKind.WORD
        if not (remark := row.texts[count]):
            return False
        if count < len(layout.columns):
            has_gap = row.filled_indices[-1] - row.filled_indices[0] >= len(row.filled_indices)
            return has_gap or (remark.isdigit() and layout.dialect.delimiter == ",")
        is_value = is_unit(remark) or bool(re.match(r"[-+<>.,]*\d", remark))
        is_value |= self._has_flag_remark(row)
        return is_value or not layout.allows_remarks

    def _has_flag_remark(self, row: Row) -> bool:
        remark = " ".join(row.texts[self.layout.named_count :])
        return bool(re.fullmatch(UNMEASURED, remark.strip("()[] ")))

    def _create_error(self, line: int, row: Row, kind: _RecordKind) -> LineError:
        if self._has_flag_remark(row):
            return LineError(
                line,
                f"{quote_text(row.text)} ends in a remark that may mark its value as censored. "
                "Write the value as a limit, as in <0.5, or put the remarks in a named column.",
            )
        if kind is _RecordKind.COMMENT_OR_DATA:
            return LineError(
                line,
                "this may be a comment or a row whose label starts with #. Put a space after the "
                "# of a comment, or quotes around a label.",
            )
        expected = self.layout.named_count
        problem = f"{format_count(row.width, 'cell')} where the table has {expected}"
        if row.width == expected:
            problem = "a word where the table has numbers"
        advice = (
            "Quote a cell that holds the delimiter"
            if row.width > expected
            else "Mark a gap with NA"
        )
        text = (self.layout.dialect.delimiter.strip() or " ").join(row.texts)
        return MalformedRowError(
            line,
            f"{problem}, so values may have shifted: {quote_text(text)}.",
            f"{advice}, name the {format_option('delimiter')}, or drop such lines with "
            f"{format_option('where')}.",
        )


def _apply_filters(
    rows: Sequence[Row], kinds: list[_RecordKind], projection: Projection
) -> list[_RecordKind]:
    """Reclassify the malformed rows that fail a filter, such as a logger's event lines."""
    passes = np.ones(len(rows), dtype=bool)
    for index, row_filter in projection.filters:
        labels = [row.texts[index] if index < row.width else "" for row in rows]
        passes &= row_filter.test_labels(arrow.from_strings(labels))
    return [
        _RecordKind.FILTERED if kind is _RecordKind.MALFORMED and not is_kept else kind
        for kind, is_kept in zip(kinds, passes, strict=True)
    ]


def _find_rows_without_number(cells: pa.Array) -> Ints:
    if cells.type == pa.string():
        return arrow.find_nondigit_endings(cells)
    return np.flatnonzero(~arrow.is_valid(cells)) if cells.null_count else np.arange(0)
