"""What the sample of a column shows about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from bayesnorm.reading.names import normalize_name
from bayesnorm.reading.parsing import grammar
from bayesnorm.reading.parsing.cells import (
    BLANK_KINDS,
    NUMERIC_KINDS,
    Cell,
    CellKind,
    ParsedCell,
    format_cell,
    infer_column_kind,
    normalize_text,
    parse_cell,
)

_ROW_INDEX_NAME = re.compile(r"|#|unnamed: 0(\.\d+)?|rownames|__index_level_\d+__|\.\.\.1")
_CENSORING_NAME = re.compile(
    r"(?<![a-z])(cens(or(ed|ing)?)?|(non|un)?detect(ed)?)(?![a-z]|.*limit)"
)
# More distinct values are counts or names, and not a flag.
MAX_FLAG_LABELS = 3


@dataclass(frozen=True)
class ColumnProfile:
    """A column's sample, with properties that are computed on first use.

    Attributes
    ----------
    index
        Its index in the table, from 0.
    name, sample, stated_kind
        As in `table.Column`.
    na
        The user's codes for missing values.
    lines
        The line numbers of `sample`, if it was drawn from record batches.
    is_requested
        Whether the options ask for it even if it has no name, as `all_columns` does.
    """

    index: int
    name: str | None
    sample: Sequence[Cell]
    stated_kind: CellKind | None = None
    na: tuple[str, ...] = ()
    lines: Sequence[int] = ()
    is_requested: bool = False

    @property
    def title(self) -> str:
        """Its name, or else its number from 1."""
        return self.name or str(self.index + 1)

    @cached_property
    def cells(self) -> list[ParsedCell]:
        """The non-blank cells."""
        parsed = (parse_cell(cell, self.na) for cell in self.sample)
        return [cell for cell in parsed if cell.kind not in BLANK_KINDS]

    @cached_property
    def texts(self) -> set[str]:
        """The distinct non-empty cells, as text."""
        return {normalize_text(format_cell(cell)) for cell in set(self.sample)} - {""}

    @cached_property
    def kind(self) -> CellKind:
        return self.stated_kind or infer_column_kind(self.cells)

    @cached_property
    def integers(self) -> list[float]:
        """Its numbers if all are integers, or else an empty list."""
        if self.kind is not CellKind.NUMBER:
            return []
        values = [cell.value for cell in self.cells if cell.kind is CellKind.NUMBER]
        return [] if any(value % 1 for value in values) else values

    @property
    def is_unseen(self) -> bool:
        """Whether it has a name or is requested, but has no value in the sample."""
        return (bool(self.name) or self.is_requested) and self.kind is CellKind.EMPTY

    @property
    def has_ids(self) -> bool:
        """Whether it holds distinct, non-negative integers."""
        return len(set(self.integers)) == len(self.integers) > 1 and min(self.integers) >= 0

    @property
    def is_increasing(self) -> bool:
        values = [cell.value for cell in self.cells if cell.kind in NUMERIC_KINDS]
        return all(earlier < later for earlier, later in pairwise(values))

    @property
    def is_row_counter(self) -> bool:
        """Whether it holds integers that increase by a constant step."""
        steps = {later - earlier for earlier, later in pairwise(self.integers)}
        return self.has_ids and len(steps) == 1 and self.is_increasing

    @property
    def counts_from_start(self) -> bool:
        """Whether it has a name, and holds 1, 2, 3 and so on, or 0, 1, 2.

        Without a name, it may be the first digits of numbers such as 1,5 and 2,7.
        """
        return (
            bool(self.name) and self.is_row_counter and self.integers[:3] in ([0, 1, 2], [1, 2, 3])
        )

    @property
    def is_row_index(self) -> bool:
        """Whether it holds the row names that R and pandas write."""
        has_index_name = self.name is not None and _ROW_INDEX_NAME.fullmatch(
            normalize_name(self.name)
        )
        return bool(has_index_name) and (self.kind is not CellKind.NUMBER or self.has_ids)

    @property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, with or without a unit."""
        return self.kind in (CellKind.NUMBER, CellKind.QUANTITY)

    @property
    def may_be_label(self) -> bool:
        text_kinds = (CellKind.WORD, CellKind.MALFORMED, CellKind.DATE)
        return self.kind in text_kinds or bool(self.integers) or not self.name

    @property
    def is_censoring_flag(self) -> bool:
        """Whether its heading says censored or detected, above a few distinct codes."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name or "").lower()
        if not _CENSORING_NAME.search(words) or not 0 < len(self.texts) <= MAX_FLAG_LABELS:
            return False
        return self.kind not in NUMERIC_KINDS or set(self.integers or [2]) <= {-1, 0, 1}

    @property
    def has_only_qualifiers(self) -> bool:
        """Whether every cell is blank or a laboratory qualifier."""
        if self.stated_kind not in (None, CellKind.EMPTY) and not self.sample:
            return False
        return all(
            re.fullmatch(grammar.QUALIFIER, normalize_text(format_cell(cell)))
            for cell in self.sample
        )
