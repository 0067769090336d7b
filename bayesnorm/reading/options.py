"""What the reader is given: options, and data in memory. Importing this does not load Arrow."""

from dataclasses import dataclass
from typing import Any

from bayesnorm.bounds import Bound


@dataclass(frozen=True)
class NamedData:
    """A sequence, array, Series or data frame, with a name for messages and reports."""

    name: str
    data: Any


@dataclass(frozen=True)
class ReadOptions:
    """The user's options under their documented names, and what the analysis needs.

    Attributes
    ----------
    lsl, usl
        A number, a column's name, or the sum or difference of two columns or numbers.
    is_gate
        Whether a requirement depends on the data.
    may_be_paired
        Whether no option says how the rows of compared columns are related.
    may_batch_files
        Whether the options allow each benchmark output in a directory to be a batch.
    needs_unit
        Whether a bound or a limit has a unit, to which that of the data must convert.
    sketch
        Whether to keep a weighted subsample of the values, for checks and figures.
    keep_values
        Whether to keep every value, for a model without sufficient statistics.
    prefix_lengths
        The sizes of the batches that the prior already holds.
    """

    column: tuple[str, ...] = ()
    all_columns: bool = False
    same_unit: bool = False
    by: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    baseline: str | None = None
    where: tuple[str, ...] = ()
    left_censored: tuple[str, ...] = ()
    right_censored: tuple[str, ...] = ()
    detection_limit: Bound | str | None = None
    batch: str | None = None
    se: str | None = None
    paired: bool = False
    pair_by: str | None = None
    lsl: Bound | str | None = None
    usl: Bound | str | None = None
    skip: int = 0
    skip_footer: int | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na: tuple[str, ...] = ()
    sheet: str | None = None
    stats: bool = False
    log: bool = False

    is_comparison: bool = False
    is_gate: bool = False
    may_be_paired: bool = False
    may_batch_files: bool = False
    needs_unit: bool = False
    sketch: bool = False
    keep_values: bool = False
    prefix_lengths: tuple[float, ...] = ()

    @property
    def is_paired(self) -> bool:
        return self.paired or self.pair_by is not None

    @property
    def has_limits(self) -> bool:
        return self.lsl is not None or self.usl is not None

    @property
    def column_references(self) -> list[str]:
        """The names or numbers of the columns that the options use, outside conditions."""
        single = [
            text
            for text in (
                self.batch,
                self.se,
                self.pair_by,
                self.lsl,
                self.usl,
                self.detection_limit,
            )
            if isinstance(text, str)
        ]
        return [*self.column, *self.by, *self.within, *single]

    @property
    def layout_options(self) -> set[str]:
        """The names of the options that were given, of those that only some formats support."""
        switches = {
            "skip": self.skip,
            "skip_footer": self.skip_footer,
            "header": self.header is False,
        }
        names = ("delimiter", "decimal", "encoding", "sheet")
        return {name for name, value in switches.items() if value} | {
            name for name in names if getattr(self, name) is not None
        }
