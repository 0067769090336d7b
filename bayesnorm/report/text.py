"""A report as plain text, at most 100 columns wide."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bayesnorm.escaping import escape_control_characters, measure_display_width, shorten_labels
from bayesnorm.report.blocks import Report, ReportBlock, ReportColumn, ReportTable
from bayesnorm.report.formatters import truncate_column

_LINE_WIDTH = 100
_HEADING_WIDTH = 7
# The spaces between columns. A table that would not fit gets the narrow gap.
_GAP = 3
_NARROW_GAP = 2
_MAX_LABEL_WIDTH = 50
# A table is split if its labels would have to be shorter than this.
_MIN_LABEL_WIDTH = 24


def render_text(report: Report) -> str:
    """Return the report without its warnings, which go to standard error."""
    metadata = "\n".join(
        _wrap_text(line, "" if index else heading, _HEADING_WIDTH)
        for heading, lines in report.metadata.items()
        for index, line in enumerate(lines)
    )
    body = [metadata, *map(_render_block, (*report.checks, *report.results))]
    findings = "\n".join(
        f"{finding.text} ({finding.verdict})" if finding.verdict else finding.text
        for finding in report.findings
    )
    if report.is_comment and report.tables_contain_answer:
        paragraphs = [_wrap_text(report.verdict_counts), *body[1:], metadata]
    elif report.tables_contain_answer:
        overview = map(_render_block, report.overview if report.verdict_counts else ())
        paragraphs = [_wrap_text(report.verdict_counts), *overview, *body, findings]
    else:
        paragraphs = [_render_block(tuple(report.answer)), findings, *body]
    text = "\n\n".join(filter(None, [_wrap_text(report.outcome), *paragraphs]))
    # Escaped here, no name or label from any part of a report can drive a terminal.
    return "".join(f"{escape_control_characters(line)}\n" for line in text.split("\n"))


def _wrap_text(text: str, heading: str = "", indent: int = 0) -> str:
    return textwrap.fill(
        text,
        _LINE_WIDTH,
        initial_indent=heading.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _render_block(block: ReportBlock) -> str:
    if isinstance(block, tuple):
        return "\n".join(map(_wrap_text, block))
    parts = "\n\n".join(map(_join_columns, _split_table(block)))
    return "\n".join(filter(None, [_wrap_text(block.title), parts, *map(_wrap_text, block.notes)]))


def _split_table(table: ReportTable) -> Iterator[list[ReportColumn]]:
    """Yield padded columns in parts that fit the line. Each part repeats the label columns."""
    label_count = max(sum(column.is_label for column in table.columns), 1)
    body = list(map(_pad_column, table.columns[label_count:]))
    available_width = (_LINE_WIDTH - _measure_width(body)) // label_count - _NARROW_GAP
    label_width = min(available_width, _MAX_LABEL_WIDTH)
    if label_width < _MIN_LABEL_WIDTH:
        label_width = _MAX_LABEL_WIDTH // label_count
    first_cells = list(dict.fromkeys(table.columns[0].cells))
    if (
        table.collapse_from is not None
        and label_count == 1
        and len(set(shorten_labels(first_cells, label_width))) < len(first_cells)
        and available_width > 0
    ):
        yield [_wrap_labels(table.columns[0], min(available_width, label_width)), *body]
        return
    labels = [
        _pad_column(truncate_column(column, label_width)) for column in table.columns[:label_count]
    ]
    column_groups: list[list[ReportColumn]] = []
    for column in body:
        if not (column_groups and column.keep_with_previous):
            column_groups.append([])
        column_groups[-1].append(column)
    part: list[ReportColumn] = []
    for columns in column_groups:
        if part and _measure_width(labels + part + columns) > _LINE_WIDTH:
            yield labels + part
            part = []
        part += columns
    yield labels + part


def _wrap_labels(column: ReportColumn, width: int) -> ReportColumn:
    """Pad the labels to `width`. A longer label gets a separate line above its row."""
    cells = []
    for label in (column.title, *truncate_column(column, _LINE_WIDTH).cells):
        padding = width - measure_display_width(label)
        cells.append(label + " " * padding if padding >= 0 else f"{label}\n{' ' * width}")
    return replace(column, title=cells[0], cells=cells[1:])


def _pad_column(column: ReportColumn) -> ReportColumn:
    cells = [column.title, *column.cells]
    widths = list(map(measure_display_width, cells))
    column_width = max(widths)
    paddings = (" " * (column_width - width) for width in widths)
    title, *padded_cells = (
        cell + padding if column.is_text else padding + cell
        for cell, padding in zip(cells, paddings, strict=True)
    )
    return replace(column, title=title, cells=padded_cells)


def _measure_width(padded_columns: Sequence[ReportColumn], gap: int = _NARROW_GAP) -> int:
    return sum(measure_display_width(column.title) + gap for column in padded_columns) - gap


def _join_columns(padded_columns: Sequence[ReportColumn]) -> str:
    gap = _GAP if _measure_width(padded_columns, _GAP) <= _LINE_WIDTH else _NARROW_GAP
    rows = zip(*([column.title, *column.cells] for column in padded_columns), strict=True)
    return "\n".join((" " * gap).join(row).rstrip() for row in rows)
