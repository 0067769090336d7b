"""Split text into records and cells. A record spans several lines if a quoted cell does."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bayesnorm.errors import LineError
from bayesnorm.numerics.arrays import Ints, Mask, array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.parsing.grammar import MISSING_WORDS, POWER_OF_TEN, SPREADSHEET_ERROR
from bayesnorm.reading.text.blocks import MAX_LINE_SIZE, LineBlock, find_byte

NO_DELIMITER = ""
SPACES = " "
WIDE_SPACES = "  "
BOX_BORDERS = re.compile("|".join("│┃║┆").encode())

LineRole = Literal["content", "empty", "rule", "comment"]

_QUOTE, _NEWLINE, _SPACE, _TAB = b'"\n \t'
# Next to a comment, a line of #### is a border. Elsewhere it is a number too wide for its column.
_COMMENT_BORDER = re.compile(rb"(?m)^(#+ .*\n)#{4,} *$|^#{4,} *(?=\n#+ )")
_UNCLOSED_QUOTE = 'a quote (") opens a cell here and does not close it. Close or remove it.'
_NULL_VALUES = sorted({spelling for word in MISSING_WORDS for spelling in (word, word.upper())})


@dataclass(frozen=True)
class Dialect:
    """How cells are separated.

    Attributes
    ----------
    delimiter
        A character, `NO_DELIMITER`, `SPACES` (any run of them) or `WIDE_SPACES` (two or more).
    is_padded
        Whether spaces may precede an opening quote.
    """

    delimiter: str
    is_padded: bool = True

    @property
    def is_aligned(self) -> bool:
        return self.delimiter in (SPACES, WIDE_SPACES)

    @property
    def separator(self) -> str:
        """The single character between cells in normalized text."""
        return "\t" if self.is_aligned else self.delimiter or "\x1f"

    def normalize_bytes(self, data: bytes) -> bytes:
        """Convert lines to strict CSV: aligned cells get tabs, and a quote starts its cell."""
        if self.is_aligned:
            if b"^" in data or not data.isascii():  # The spaces in 1.6 × 10^-19 separate no cells.
                text = data.decode(errors="surrogateescape")
                text = re.sub(POWER_OF_TEN, lambda match: match[0].replace(" ", ""), text)
                data = text.encode(errors="surrogateescape")
            return _replace_spaces(data, len(self.delimiter))
        if not self.delimiter and b"#" in data:
            data = _COMMENT_BORDER.sub(rb"\1#", data)
        if self.delimiter == "|" and not data.isascii():
            data = BOX_BORDERS.sub(b"|", data)
        if self.is_padded and b' "' in data:
            characters = np.frombuffer(data, np.uint8)
            keep = characters != _SPACE
            starts, ends = _find_runs(~keep)
            is_padding = self._is_boundary(characters[starts - 1]) & (characters[ends] == _QUOTE)
            keep[~keep] = np.repeat(~is_padding, ends - starts)
            return bytes(characters[keep].data)
        return data

    def split_cells(self, record: str) -> list[str]:
        """Split one normalized record as Arrow does, and collapse the whitespace in each cell."""
        cells = record.split(self.separator)
        if '"' in record:
            separator = re.escape(self.separator)
            pattern = f'(?:"((?:[^"]|"")*+)")?([^{separator}]*){separator}'
            parts = re.findall(pattern, record + self.separator)
            cells = [quoted.replace('""', '"') + rest for quoted, rest in parts]
        return [" ".join(cell.split()) for cell in cells]

    def classify_line(self, record: str) -> LineRole:
        """Return the role of one normalized record."""
        roles = (role for role, pattern in self._role_patterns.items() if pattern.match(record))
        return next(roles, "content")

    @cached_property
    def _role_patterns(self) -> dict[LineRole, re.Pattern[str]]:
        separator = re.escape(self.separator)
        # In a single column, "" is how pandas writes a missing value.
        quote = '"' if self.delimiter else ""
        # A few dashes alone, or one in each cell, are missing values and not a rule.
        dash = "[-=_\u2500-\u257f]"
        filler = rf"[-=_\u2500-\u257f+:|\s{separator}]*"
        dashes = dash if self.delimiter == "|" else f"{dash}{{3}}.*{dash}"
        # A leading # may be part of a cell: #N/A, a narrow column's ####, or a label like #1.
        hashes = "#{4,}" if self.is_aligned else "#+"
        label = rf"(?:{hashes}|#+[^\s#{separator}]+) *{separator}(?:.*{separator})? *\"?[-+<>.]*\d"
        cell = rf"{label}|(?:{SPREADSHEET_ERROR}|#n/a) *(?:{separator}|$)"
        if not self.delimiter:
            cell += r"|#{4,}\s*$"
        return {
            "empty": re.compile(rf"[\s\0{separator}{quote}]*$"),
            "rule": re.compile(rf"(?={filler}$).*{dashes}|(?:```|~~~)\w*{filler}$"),
            "comment": re.compile(rf"[^\S{separator}]*(?=#)(?!{cell})"),
        }

    def is_quoted(self, data: bytes, offsets: Ints) -> Mask:
        """Return whether each offset in normalized text is inside a quoted cell."""
        if b'"' not in data:
            return np.zeros(len(offsets), dtype=bool)
        starts, _, is_open = self._find_quote_runs(data)
        return np.concatenate([[False], is_open])[np.searchsorted(starts, offsets)]

    def _find_quote_runs(self, data: bytes) -> tuple[Ints, Ints, Mask]:
        """Return the start and end of each odd run of quotes, and whether a cell is open after it.

        An even run changes nothing. An odd run at the start of a cell toggles the state. Anywhere
        else it closes the cell or is literal (5" pipe), so no cell is open after it.
        """
        characters = np.frombuffer(data, np.uint8)
        starts, ends = _find_runs(characters == _QUOTE)
        is_odd = (ends - starts) % 2 == 1
        starts, ends = starts[is_odd], ends[is_odd]
        is_toggle = self._is_boundary(characters[starts - 1])
        toggle_counts = np.cumsum(is_toggle)
        counts_at_reset = np.maximum.accumulate(np.where(is_toggle, 0, toggle_counts))
        return starts, ends, np.asarray((toggle_counts - counts_at_reset) % 2 == 1)

    def _is_boundary(self, characters: Ints) -> Mask:
        return np.asarray((characters == _NEWLINE) | (characters == ord(self.separator)))

    def find_stray_quote(self, data: bytes) -> int | None:
        """Return the offset of a quote that would merge later rows into one cell.

        It never closes, closes in the middle of a cell, or is a ditto mark.
        """
        if b'"' not in data:
            return None
        characters = np.frombuffer(data, np.uint8)
        starts, ends, is_open = self._find_quote_runs(data)
        if len(is_open) and is_open[-1]:
            return int(starts[-1])
        lines = np.searchsorted(find_byte(data, "\n"), starts)
        openings = np.flatnonzero(is_open)
        openings = openings[lines[openings] != lines[openings + 1]]
        after_closing = characters[ends[openings + 1]]
        closes_inside_cell = ~self._is_boundary(after_closing) & (after_closing != _SPACE)
        is_ditto = self._is_boundary(characters[ends[openings]])
        is_ditto &= self._is_boundary(characters[starts[openings + 1] - 1])
        strays = starts[openings[closes_inside_cell | is_ditto]]
        return int(strays[0]) if len(strays) else None

    def find_open_record(self, block: LineBlock) -> int | None:
        """Return the first line of a record that continues past the block."""
        if b'"' not in block.data:
            return None
        # No cell is open after a quote that ends a word, so the text before one needs no scan.
        closing_quote = re.compile(rb'\w"[%b\n]' % re.escape(self.separator.encode()))
        match = closing_quote.search(block.data, max(len(block.data) - 2048, 0))
        if match and b'"' not in block.data[match.end() :]:
            return None
        for start in (match.end() - 1, 0) if match else (0,):
            data = self.normalize_bytes(block.data[start:])
            is_open = self.is_quoted(data, find_byte(data, "\n"))
            if not is_open[-1]:
                return None
        return block.first_line + int(np.flatnonzero(~is_open).max(initial=-1)) + 1

    def align_blocks(self, blocks: Iterable[LineBlock]) -> Iterator[LineBlock]:
        """Move the boundaries between blocks, so that none is inside a record."""
        remainder = None
        for block in blocks:
            block = remainder.append_block(block) if remainder else block
            line = self.find_open_record(block)
            remainder = None if line is None else block.take_from(line)
            yield block if line is None else block.take_before(line)
            if remainder and (remainder.is_last or len(remainder.data) > MAX_LINE_SIZE):
                raise LineError(remainder.first_line, _UNCLOSED_QUOTE)

    def parse_columns(
        self, data: bytes, width: int, types: Mapping[int, pa.DataType], decimal_mark: str = "."
    ) -> dict[int, pa.Array]:
        """Parse some columns of normalized text. Raise ArrowInvalid unless every record fits."""
        if not data or not types:
            return dict.fromkeys(types, arrow.from_strings([]))
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=list(map(str, range(width))),
            ),
            csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            csv.ConvertOptions(
                check_utf8=False,
                include_columns=list(map(str, types)),
                column_types={str(index): data_type for index, data_type in types.items()},
                null_values=_NULL_VALUES,
                decimal_point=decimal_mark,
            ),
        )
        return {index: column.chunk(0) for index, column in zip(types, table.columns, strict=True)}


@array_dataclass
class Records:
    """Normalized text, split into records.

    Attributes
    ----------
    texts
        Each record with its newline.
    lines
        The line on which each starts.
    widths, filled_widths
        The number of cells in each, with and without trailing empty cells.
    """

    texts: pa.Array
    lines: Ints
    widths: Ints
    filled_widths: Ints

    @classmethod
    def from_bytes(cls, data: bytes, dialect: Dialect, lines: Ints) -> "Records":
        """Split normalized text, given the number of each line. Invalid UTF-8 becomes U+FFFD."""
        if not data.isascii():
            data = data.decode(errors="replace").encode()
        newlines = find_byte(data, "\n")
        if (stray := dialect.find_stray_quote(data)) is not None:
            raise LineError(lines[np.searchsorted(newlines, stray)], _UNCLOSED_QUOTE)
        ends_record = ~dialect.is_quoted(data, newlines)
        ends = newlines[ends_record] + 1
        texts = arrow.split_bytes(data, ends)
        starts = ends - arrow.get_lengths(texts)
        filled_ends = starts + arrow.get_lengths(pc.ascii_rtrim(texts, dialect.separator + ' "\n'))
        separators = find_byte(data, dialect.separator)
        separators = separators[~dialect.is_quoted(data, separators)]
        counts = np.searchsorted(separators, [starts, ends, filled_ends])
        widths, filled_widths = counts[1:] - counts[0] + 1
        return cls(texts, lines[np.roll(ends_record, 1)], widths, filled_widths)

    def pad_records(self, keep: Mask, width: int, separator: str) -> bytes:
        """Concatenate the records in `keep`, with empty cells appended up to `width`."""
        texts = self.texts if keep.all() else arrow.take_rows(self.texts, keep)
        missing_counts = width - self.widths[keep]
        if missing_counts.any():
            counts, codes = np.unique(missing_counts, return_inverse=True)
            endings = arrow.from_strings([separator * count + "\n" for count in counts])
            texts = arrow.join_strings(pc.ascii_rtrim(texts, "\n"), arrow.take_rows(endings, codes))
        return arrow.get_bytes(texts)


def _find_runs(mask: Mask) -> tuple[Ints, Ints]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _replace_spaces(data: bytes, min_length: int) -> bytes:
    """Replace each run of at least `min_length` blanks with a tab, and trim each line."""
    characters = np.frombuffer(data, np.uint8).copy()
    is_blank = (characters == _SPACE) | (characters == _TAB)
    starts, ends = _find_runs(is_blank)
    is_inner = (characters[starts - 1] != _NEWLINE) & (characters[ends] != _NEWLINE)
    characters[starts[is_inner & (ends - starts >= min_length)]] = _TAB
    is_blank[starts[is_inner]] = False
    return bytes(characters[~is_blank].data)
