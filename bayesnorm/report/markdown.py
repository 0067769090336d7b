"""A report as GitHub-flavored Markdown, for a pull request or a lab notebook."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from bayesnorm.escaping import escape_control_characters, truncate_label
from bayesnorm.report.blocks import Finding, Report, ReportBlock, ReportColumn, ReportTable
from bayesnorm.report.formatters import truncate_column

# GitHub allows 65,536 characters. UTF-8 bytes bound every way of counting them, and the margin
# leaves room for a heading or a link that a CI job adds.
_MAX_COMMENT_BYTES = 65_000
# More rows than this cannot fit in a comment.
_MAX_COMMENT_ROWS = 4000
# When a comment is cut, this many warnings, notes and rows of each secondary table remain.
_MAX_SECONDARY_ITEMS = 10
_MAX_LABEL_WIDTH = 80
_MAX_SENTENCE_LENGTH = 3000
# Characters that could start markup, a tag, an entity, a link or a formula. An underscore between
# letters and < before a space cannot, and stay unescaped to keep the source readable.
_MARKUP = re.compile(r"[\\`*\[\]|~&$#]|<(?! )|(?<! )>|(?<![^\W_])_|_(?![^\W_])")
# Mentions, issue references, commit hashes, emoji and URLs. GitHub links these after it has removed
# backslash escapes, but not inside a code span.
_AUTOLINK = re.compile(
    r"@|#\d|GH-\d|:[\w+-]+:|://|www\."
    # A hash of digits alone is told from a number by the quotes around a label.
    r"|(?<![a-z\d])(?!\d+(e[+-]\d+)?\b)[\da-f]{7,40}(?![a-z\d])|'\d{7}|\d{7}'",
    re.IGNORECASE,
)


def render_markdown(report: Report) -> str:
    """Return the report, including its warnings. A comment is cut to GitHub's size limit."""
    text = _render_report(report)
    if not report.is_comment or len(text.encode()) <= _MAX_COMMENT_BYTES:
        return text

    def count_bytes(row_limit: int) -> int:
        return len(_render_report(report, row_limit).encode())

    row_limit = bisect_right(range(1, _MAX_COMMENT_ROWS), _MAX_COMMENT_BYTES, key=count_bytes)
    # The slice has an effect only if the text exceeds the limit without any rows.
    return _render_report(report, row_limit).encode()[:_MAX_COMMENT_BYTES].decode(errors="ignore")


def _render_report(report: Report, row_limit: int | None = None) -> str:
    """Render at most `row_limit` rows of the first table, and fewer items of other lists."""
    item_limit = None if row_limit is None else min(row_limit, _MAX_SECONDARY_ITEMS)
    warnings = [
        f"> **Warning ({warning.code}):** {_escape_markup(warning.message)}"
        for warning in report.warnings[:item_limit]
    ]
    metadata = [
        f"- {heading}: {_escape_markup('; '.join(lines))}"
        for heading, lines in report.metadata.items()
    ]
    headline = f"{report.outcome} {report.verdict_counts}".strip()
    paragraphs = [
        report.user_title and f"## {_escape_markup(report.user_title)}",
        headline and f"**{_escape_markup(headline)}**",
        " ".join(map(_escape_markup, report.answer)),
        "\n".join(map(_render_finding, report.findings)),
        *(
            _render_block(block, item_limit if index else row_limit, item_limit)
            for index, block in enumerate((*report.results, *report.checks))
        ),
    ]
    appendix = [
        "\n>\n".join(warnings),
        _describe_omitted(len(report.warnings) - len(warnings), "warnings"),
        "\n".join(metadata),
        _escape_markup(report.methods),
    ]
    if report.is_comment and report.verdict_counts:
        codes = ", ".join(dict.fromkeys(warning.code for warning in report.warnings))
        summary = f"Warnings ({codes}), data and methods" if codes else "Data and methods"
        appendix = [_render_details(summary, "\n\n".join(filter(None, appendix)))]
    paragraphs += appendix
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _describe_omitted(count: int, noun: str) -> str:
    return f"*{count:,} more {noun} omitted to fit a comment; the JSON has all.*" if count else ""


def _render_details(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def _escape_markup(text: str) -> str:
    """Escape `text`, and put each word that GitHub would link in a code span."""
    text = text and truncate_label(text, _MAX_SENTENCE_LENGTH)
    escaped = _MARKUP.sub(r"\\\g<0>", text)
    return " ".join(
        _render_code_span(word) if _AUTOLINK.search(word) else escaped_word
        for word, escaped_word in zip(text.split(" "), escaped.split(" "), strict=True)
    )


def _render_code_span(text: str) -> str:
    text = escape_control_characters(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _render_cell(text: str, is_label: bool = False) -> str:
    """Escape a table cell, in which a pipe needs a backslash even inside a code span."""
    if is_label or _AUTOLINK.search(text):
        return _render_code_span(text).replace("|", r"\|")
    return _escape_markup(text)


def _render_finding(finding: Finding) -> str:
    text = f"- {_escape_markup(finding.text)}"
    if finding.verdict:
        text += f": **{finding.verdict}**"
    if finding.reason:
        text += f", as {_escape_markup(finding.reason)}"
    return text


def _render_block(block: ReportBlock, row_limit: int | None, note_limit: int | None) -> str:
    if isinstance(block, tuple):
        return " ".join(map(_escape_markup, block))
    columns = [
        truncate_column(replace(column, cells=column.cells[:row_limit]), _MAX_LABEL_WIDTH)
        for column in block.columns
    ]
    rows, row_count = ReportTable(columns).rows, len(block.columns[0].cells)
    visible_count = row_count if block.collapse_from is None else block.collapse_from
    paragraphs = [_escape_markup(block.title), _render_table(columns, rows[:visible_count])]
    if collapsed := _render_table(columns, rows[visible_count:]):
        summary = f"{row_count - visible_count:,} with no failure and no clear change"
        paragraphs.append(_render_details(summary, collapsed))
    notes = block.notes[:note_limit]
    paragraphs += [
        _describe_omitted(row_count - len(rows), "rows"),
        " ".join(map(_escape_markup, notes)),
        _describe_omitted(len(block.notes) - len(notes), "notes"),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _render_table(columns: Sequence[ReportColumn], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    label_flags = [column.is_label for column in columns]
    lines = [
        [_render_cell(column.title) for column in columns],
        [":--" if column.is_text else "--:" for column in columns],
        *(list(map(_render_cell, row, label_flags)) for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
