"""What was read: each group's statistics, and their provenance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from bayesnorm.data.history import BatchHistory, Prefixes
from bayesnorm.data.sketch import Sketch
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import (
    ColumnarRecord,
    Floats,
    Ints,
    Mask,
    Texts,
    array_dataclass,
    make_texts,
)
from bayesnorm.numerics.double_float import DoubleFloat


@array_dataclass
class Groups(ColumnarRecord):
    """A row for each group. Ungrouped data are one group."""

    label: Texts  # its keys joined; in a comparison, only those that are compared
    keys: Texts  # a tuple of (column name, label) pairs
    within: Texts  # groups that share this label are compared with each other; None if all are
    source: Texts  # the name of one of the dataset's sources; None for numbers given as options
    column: Texts  # None for a column without a name
    unit: Texts  # None for plain numbers
    missing: Ints
    filtered: Ints
    censored: Ints  # values known only as limits, which `statistics` excludes
    zeros: Ints  # values of 0 in a comparison on the log scale, which `statistics` excludes
    lsl: Floats  # the spec limits that it was read with, in the data's units; else NaN
    usl: Floats
    out_of_spec: Floats  # the count of measured values beyond them; NaN if not counted
    earlier_warnings: Texts  # a tuple of the codes that the data behind its prior had
    statistics: SampleStatistics
    log_statistics: SampleStatistics  # of the logs of its first values; in a gate, of all

    @property
    def size(self) -> Floats:
        """The number of each group's values, including censored ones and zeros."""
        return self.statistics.n + self.censored + self.zeros

    @property
    def is_matched(self) -> bool:
        """Whether groups are compared separately for each `within` label."""
        return self.within[0] is not None

    @property
    def full_labels(self) -> list[str]:
        """Labels that distinguish all groups, including those of different comparisons."""
        return [
            label if within is None else f"{within} / {label}"
            for within, label in zip(self.within, self.label, strict=True)
        ]

    def get_contrast_units(self, baselines: Ints, others: Ints) -> Texts:
        """Return the unit of each difference. A side without a unit shares the other's."""
        return np.where(self.unit[others].astype(bool), self.unit[others], self.unit[baselines])

    def drop_out_of_spec_counts(self) -> Self:
        """Return these groups for use with other spec limits."""
        return replace(self, out_of_spec=np.full(len(self), np.nan))

    @classmethod
    def from_statistics(cls, labels: Sequence[str], statistics: SampleStatistics) -> Self:
        """Return groups that have only labels and statistics."""
        count = len(labels)
        keys = np.empty(count, dtype=object)
        keys.fill(())
        return cls(
            label=make_texts(labels),
            keys=keys,
            earlier_warnings=keys.copy(),
            **dict.fromkeys(("within", "source", "column", "unit"), np.full(count, None)),
            **dict.fromkeys(("missing", "filtered", "censored", "zeros"), np.zeros(count, int)),
            **dict.fromkeys(("lsl", "usl", "out_of_spec"), np.full(count, np.nan)),
            statistics=statistics,
            log_statistics=SampleStatistics.create_empty(count),
        )


@array_dataclass
class Observations(ColumnarRecord):
    """Recorded values and censoring limits in the data's units, even on the log scale, by group.

    Equal readings may share a row, which has their `count`.
    """

    group: Ints
    reading: DoubleFloat
    side: Ints  # the value lies below the reading (-1), at it (0) or above it (1)
    count: Floats

    def sort_by_group(self) -> Self:
        """Return the rows in order of group, and otherwise in their present order."""
        return self[np.argsort(self.group, kind="stable")]


@array_dataclass
class Batches(ColumnarRecord):
    """The batches that hold values, in order of group and then of first appearance."""

    group: Ints
    label: Texts
    statistics: SampleStatistics
    log_statistics: SampleStatistics  # as in `Groups`

    @classmethod
    def from_statistics(cls, group: Ints, label: Texts, statistics: SampleStatistics) -> Self:
        """Return batches whose logarithms are unknown."""
        return cls(group, label, statistics, SampleStatistics.create_empty(len(group)))


@array_dataclass
class KnownErrorBatches(Batches):
    """Batches of one value each, which is an estimate with a known standard error."""

    standard_error: Floats


@array_dataclass
class CandidateBatches(Batches):
    """The batches that an unused column would give."""

    significance_level: Floats  # of the test for a batch effect; constant within a group
    is_interleaved: Mask  # whether the labels are not in runs; the same


GroupedRows = TypeVar("GroupedRows", CandidateBatches, Batches, Observations, Sketch)


def select_group_rows(rows: GroupedRows, indices: Ints) -> GroupedRows:
    """Return the rows of the groups at the ascending `indices`, with those groups renumbered."""
    rows = rows[np.isin(rows.group, indices)]
    return replace(rows, group=np.searchsorted(indices, rows.group))


@dataclass(frozen=True)
class ExcludedRange:
    """Lines that are neither the header nor rows of the table."""

    first_line: int
    last_line: int
    reason: str


@dataclass(frozen=True)
class ProcessStatus:
    """How the processes behind a benchmark tool's output ended.

    Attributes
    ----------
    failed
        The benchmarks or packages that reported a failure.
    exit_codes
        Of all hyperfine runs; None stands for a signal.
    unfinished
        The Go packages whose output has a header, but no closing PASS or ok line.
    has_closing_line
        Whether any Go package has that line.
    skipped
        The benchmarks that chose not to run.
    """

    failed: tuple[str, ...] = ()
    exit_codes: frozenset[int | None] = frozenset()
    unfinished: tuple[str, ...] = ()
    has_closing_line: bool = False
    skipped: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Provenance:
    """How one source was read."""

    name: str  # a path, - for standard input, or a name for data in memory
    sheet: str | None = None
    excluded_ranges: tuple[ExcludedRange, ...] = ()
    by: tuple[str, ...] = ()  # the names of the columns that group its rows
    na: tuple[str, ...] = ()
    has_decimal_comma: bool = False
    filtered: int = 0  # rows, with those of groups that kept none
    process_status: ProcessStatus = field(default_factory=ProcessStatus)


@array_dataclass
class Dataset:
    """All that is kept of a command's sources."""

    groups: Groups
    grouped: bool = False
    log: bool = False  # the statistics are of log y
    sketch_source: Sketch | Callable[[], Sketch | None] | None = None  # a function, to defer it
    sources: tuple[Provenance, ...] = ()
    observations: Observations | None = None  # all limits, and the values if the model needs them
    batches: Batches | None = None
    has_converted_values: bool = False  # some were given in another unit than their group's
    # By column name, the leading rows' batches if that column were named as the batch column.
    label_runs: Mapping[str, CandidateBatches] = field(default_factory=dict)
    prefixes: Prefixes | None = None
    history: BatchHistory | None = None  # of the earlier runs, whose posterior is the prior

    @cached_property
    @np.errstate(all="ignore")
    def sketch(self) -> Sketch | None:
        """A sample of the values, for figures and checks, if one was asked for."""
        return self.sketch_source() if callable(self.sketch_source) else self.sketch_source

    def __getstate__(self) -> dict[str, object]:
        """A deferred sketch would pickle all the values."""
        return vars(self) | {"sketch_source": self.sketch}

    def select_groups(self, indices: Ints) -> "Dataset":
        """Return what a model needs of the groups at the ascending `indices`, renumbered."""
        return Dataset(
            groups=self.groups[indices],
            log=self.log,
            observations=None
            if self.observations is None
            else select_group_rows(self.observations, indices),
            batches=None if self.batches is None else select_group_rows(self.batches, indices),
            label_runs={
                name: select_group_rows(runs, indices) for name, runs in self.label_runs.items()
            },
        )


@array_dataclass
class PairedData:
    """Series whose values pair up. Each set has a baseline, and keeps only complete rows."""

    series: Dataset
    differences: Dataset  # of each series but the baselines, set by set; under `log`, of the logs
    plotted_pairs: list[Floats]  # for each difference, the first values of both sides
    unmatched: list[list[str]]  # for each set, the ids that some series lacks
