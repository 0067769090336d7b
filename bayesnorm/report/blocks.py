"""The content of a report as plain text, which an exporter lays out as text, Markdown or HTML."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesnorm.diagnostics.warnings import Diagnostic


@dataclass(frozen=True)
class ReportColumn:
    """A column of formatted cells.

    Attributes
    ----------
    is_text
        Whether it is left-aligned. Numbers are right-aligned.
    is_label
        Whether it holds the user's row labels, which may be truncated to fit.
    keep_with_previous
        Whether a table that is too wide must not be split before this column.
    """

    title: str
    cells: Sequence[str]
    is_text: bool = False
    is_label: bool = False
    keep_with_previous: bool = False


@dataclass(frozen=True)
class ReportTable:
    """Columns of equal length, with a title above and notes below.

    Markdown collapses the rows from the index `collapse_from`, unless it is None.
    """

    columns: Sequence[ReportColumn]
    title: str = ""
    notes: Sequence[str] = ()
    collapse_from: int | None = None

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


@dataclass(frozen=True)
class Finding:
    """A statement with its probability and, for a requirement, its verdict.

    `reason` explains a verdict that does not follow from the probability.
    """

    text: str
    verdict: str = ""
    reason: str = ""


# A table, or a paragraph whose items start on new lines in the text format.
ReportBlock = ReportTable | tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """The sections of a report.

    Attributes
    ----------
    answer
        The main result, in sentences.
    metadata
        Lines that describe the data, the prior and the model, by heading.
    methods
        A paragraph for the methods section of a paper.
    verdict_counts
        A sentence that counts the verdicts in the tables.
    outcome
        Whether a comparison passed its requirements, in agreement with the exit status.
    is_comment
        Whether it has the order and the size limit of a pull-request comment.
    tables_contain_answer
        Whether the text format can omit `answer`.
    overview
        A narrow table with a row for each group, with which a page starts, and text too if it has
        verdicts.
    user_title
        The option `title`, which replaces `title` on a page and is the heading of Markdown.
    """

    title: str
    answer: Sequence[str]
    findings: Sequence[Finding]
    results: Sequence[ReportBlock]
    warnings: Sequence[Diagnostic]
    metadata: dict[str, list[str]]
    methods: str
    checks: Sequence[ReportBlock] = ()
    verdict_counts: str = ""
    outcome: str = ""
    is_comment: bool = False
    tables_contain_answer: bool = True
    user_title: str = ""
    overview: Sequence[ReportBlock] = ()


def make_label_column(title: str, labels: Sequence[str]) -> ReportColumn:
    """Return a column of the user's row labels."""
    return ReportColumn(title, labels, is_text=True, is_label=True)


def make_text_column(title: str, cells: Sequence[str]) -> ReportColumn:
    """Return a left-aligned column."""
    return ReportColumn(title, cells, is_text=True)


def make_verdict_column(verdicts: Sequence[str]) -> ReportColumn:
    """Return a column of verdicts, which stays beside the numbers that they refer to."""
    return ReportColumn("verdict", verdicts, is_text=True, keep_with_previous=True)
