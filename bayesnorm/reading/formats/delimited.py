"""Read delimited or aligned text. Its dialect and layout are inferred once, from its head."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from bayesnorm import parsers
from bayesnorm.data.dataset import ExcludedRange
from bayesnorm.errors import LineError, NoDataError, Refusal, format_option, quote_text
from bayesnorm.reading.formats.records import RecordReader
from bayesnorm.reading.formats.text_batches import TextTask
from bayesnorm.reading.inference.dialect import infer_dialect, split_inline_values
from bayesnorm.reading.inference.layout import (
    Layout,
    exclude_rows,
    find_notes,
    infer_layout,
    suggest_options,
)
from bayesnorm.reading.inference.rows import MAX_PREAMBLE_LINES, Row, split_rows
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import CellKind
from bayesnorm.reading.table import (
    SAMPLE_ROW_COUNT,
    Column,
    ErrorHint,
    ReadTask,
    Schema,
    TableReader,
)
from bayesnorm.reading.text.blocks import (
    MAX_LINE_SIZE,
    TAIL_LINE_COUNT,
    LineBlock,
    buffer_tail,
    skip_to_line,
)
from bayesnorm.reading.text.tokenizer import NO_DELIMITER, Dialect

# The sample of a wide table stops at a size limit, once it has the paired number of rows.
_SAMPLE_LIMITS = ((12, 1 << 15), (3, 1 << 18))
_MAX_TAIL_SIZE = 1 << 16

_LAYOUT_OPTIONS = frozenset({"skip", "skip_footer", "header", "delimiter", "decimal", "encoding"})
_LINE_WITH_DIGIT = re.compile(rb"(?m)^(?!#\D)[^\n\d]*\d.*\n")
_SEPARATOR_DIRECTIVE = re.compile(rb'"?sep=([ -/:-~\t])"?[ ,;]*\n', re.IGNORECASE)
# Data loggers pad text with NUL, so that counts only where it alternates with other bytes.
_CONTROL_CHARACTERS = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1e]|\0(?=[^\0]\0)")


@dataclass(frozen=True)
class DelimitedReader(TableReader):
    """A table in text.

    Attributes
    ----------
    preamble
        The text above the body. Another part of a directory that starts with it has this layout.
    blocks
        The text from the start, without the lines that the options skip.
    """

    schema: Schema
    layout: Layout
    options: ReadOptions
    preamble: bytes
    blocks: Iterator[LineBlock]

    def iter_tasks(self, required: Sequence[int], optional: Sequence[int]) -> Iterator[ReadTask]:
        body = skip_to_line(self.blocks, self.layout.first_line)
        for block in self.layout.dialect.align_blocks(body):
            if block.is_last:
                yield self._create_last_task(block)
            elif block.line_count:
                yield TextTask([block], self.layout, self.options.na)

    def _create_last_task(self, block: LineBlock) -> TextTask:
        """Exclude the notes below the table, and the lines of `skip_footer`."""
        excluded = []
        if count := self.options.skip_footer:
            excluded.append(ExcludedRange(block.next_line, block.next_line + count - 1, "skipped"))
        body = block
        if not self._ends_with_data(block):
            rows = self._split_tail(block)
            if notes := find_notes(rows, self.layout, self.options):
                excluded += exclude_rows(notes, "notes")
                body = block.take_before(notes[0].line)
        return TextTask([body], self.layout, self.options.na, excluded, last_block=block)

    def _ends_with_data(self, block: LineBlock) -> bool:
        """Test the last line alone, which for most tables saves splitting the tail."""
        dialect = self.layout.dialect
        record = dialect.normalize_bytes(block.take_from(block.next_line - 1).data)
        row = Row.from_record(record.decode(errors="replace"), 0, dialect, self.options.na)
        is_data = row.is_content and CellKind.NUMBER in row.kinds and not row.is_key_value
        return is_data and self.layout.has_valid_width(row)

    def _split_tail(self, block: LineBlock) -> list[Row]:
        """Split the last lines, not counting empty rows at the very end."""
        dialect = self.layout.dialect
        block = block.take_before(block.find_content_end())
        line_count = min(TAIL_LINE_COUNT, block.data[-_MAX_TAIL_SIZE:].count(b"\n") + 1)
        start = block.next_line - line_count
        tail = block.take_from(dialect.find_open_record(block.take_before(start)) or start)
        if dialect.find_stray_quote(dialect.normalize_bytes(tail.data)) is not None:
            return []  # Its rows are not notes: they are refused when they are read.
        return split_rows(tail, dialect, self.options.na)

    def get_hint(self, line: int, last_task: ReadTask | None) -> ErrorHint:
        tail = []
        if isinstance(last_task, TextTask) and last_task.last_block:
            tail = self._split_tail(last_task.last_block)
        return suggest_options(line, self.layout, tail, self.options)


def open_delimited(
    blocks: Iterator[LineBlock], options: ReadOptions, first_part: DelimitedReader | None = None
) -> DelimitedReader | RecordReader:
    """Infer the layout of a text, or reuse that of a directory's `first_part` if it applies."""
    blocks = buffer_tail(skip_to_line(blocks, options.skip + 1), options.skip_footer or 0)
    if (head := next(blocks, None)) is None:
        has_skips = options.skip or options.skip_footer
        raise NoDataError(
            "nothing is left after the skipped lines." if has_skips else "it is empty."
        )
    if first_part:
        if head.data.startswith(first_part.preamble):
            return replace(first_part, blocks=chain([head], blocks))
        options = replace(options, delimiter=first_part.schema.delimiter)
    _require_text(head.data[:4096])
    head, sample = _buffer_head(head, blocks)
    excluded = [ExcludedRange(1, options.skip, "skipped")] if options.skip else []
    if directive := _SEPARATOR_DIRECTIVE.match(sample.data):
        excluded.append(ExcludedRange(head.first_line, head.first_line, "names the delimiter"))
        sample = sample.take_from(head.first_line + 1)
        if options.delimiter is None:
            options = replace(options, delimiter=_parse_delimiter(directive[1], head.first_line))
    is_complete = head.is_last and sample.next_line == head.next_line
    if is_complete and not first_part and (inline := split_inline_values(sample, options)):
        line, name, values = inline
        rows = split_rows(sample, Dialect(NO_DELIMITER), ())
        excluded += exclude_rows([row for row in rows if not row.is_content], "comments")
        if count := options.skip_footer:
            excluded.append(ExcludedRange(head.next_line, head.next_line + count - 1, "skipped"))
        columns = [Column(name, values[:SAMPLE_ROW_COUNT])]
        schema = Schema(columns, "text", _LAYOUT_OPTIONS, excluded)
        return RecordReader(schema, [[value] for value in values], [0], np.full(len(values), line))
    if sample.line_count == MAX_PREAMBLE_LINES and not options.column:
        _require_digits(sample)
    candidate = infer_dialect(sample, options)
    # Between single spaces, an extra word is as likely part of a label as a remark.
    allows_remarks = not candidate.dialect.is_aligned or b"  " in sample.data
    layout = infer_layout(candidate, options, allows_remarks)
    layout = replace(layout, dialect=Dialect(layout.dialect.delimiter, b' "' in head.data))
    excluded += layout.excluded_ranges
    schema = Schema(layout.columns, "text", _LAYOUT_OPTIONS, excluded, layout.dialect.delimiter)
    preamble = head.take_before(layout.first_line).data
    return DelimitedReader(schema, layout, options, preamble, chain([head], blocks))


def _buffer_head(head: LineBlock, blocks: Iterator[LineBlock]) -> tuple[LineBlock, LineBlock]:
    """Extend `head` until it holds a complete sample. Return both."""
    while (end := _find_sample_end(head.data)) is None and len(head.data) < MAX_LINE_SIZE:
        if head.line_count > MAX_PREAMBLE_LINES or (block := next(blocks, None)) is None:
            break
        head = head.append_block(block)
    sample = LineBlock.from_bytes(head.data[:end], head.first_line)
    return head, sample.take_before(head.first_line + MAX_PREAMBLE_LINES)


def _find_sample_end(data: bytes) -> int | None:
    """Return the offset after enough lines that have digits and are not comments."""
    for count, line in enumerate(_LINE_WITH_DIGIT.finditer(data), start=1):
        is_large = any(count >= rows and line.end() > size for rows, size in _SAMPLE_LIMITS)
        if count == SAMPLE_ROW_COUNT or is_large:
            return line.end()
    return None


def _parse_delimiter(character: bytes, line: int) -> str:
    try:
        return parsers.parse_delimiter(character.decode())
    except ValueError:
        problem = f"{quote_text(character.decode())} cannot separate cells."
        advice = f"Remove this line, or name the {format_option('delimiter')}."
        raise LineError(line, f"{problem} {advice}") from None


def _require_text(head: bytes) -> None:
    if len(_CONTROL_CHARACTERS.findall(head)) > len(head) // 50 + 2:
        raise Refusal(
            "this is not text, a workbook or Parquet. Unpack it, export it as CSV, or name its "
            f"encoding, as in {format_option('encoding', 'utf-16-le')}."
        )


def _require_digits(sample: LineBlock) -> None:
    if not _LINE_WITH_DIGIT.search(sample.data):
        raise Refusal(
            f"no table of numbers starts in the first {MAX_PREAMBLE_LINES:,} lines. Skip a "
            f"preamble with {format_option('skip')} or, if the first values are missing, name "
            f"the {format_option('column')}."
        )
