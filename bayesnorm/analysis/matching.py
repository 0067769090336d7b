"""Which group is compared with which."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayesnorm.data.dataset import Groups
from bayesnorm.diagnostics.warnings import Diagnostic
from bayesnorm.errors import (
    Refusal,
    format_count,
    format_names,
    format_option,
    quote_text,
    suggest_match,
)
from bayesnorm.numerics.arrays import Ints
from bayesnorm.reading.names import find_matching_indices

_MAX_NAMED_REASONS = 5


@dataclass(frozen=True)
class SkippedComparison:
    """A comparison that could not be made. A requirement on it is undecided."""

    within: str | None
    group: str
    reason: str
    sample_means: tuple[float, float] = (math.nan, math.nan)  # of the baseline and the group
    is_unmatched: bool = False  # its label is on one side only; otherwise it is not computable

    @property
    def name(self) -> str:
        """The label by which its row would be indexed."""
        return self.group if self.within is None else self.within

    @property
    def explanation(self) -> str:
        """The reason, after the matched label if there is one."""
        return self.reason if self.within is None else f"{quote_text(self.within)}: {self.reason}"


class Matching:
    """Groups that share a `within` label form a set, and are compared with the set's baseline."""

    def __init__(self, groups: Groups, baseline: str | None) -> None:
        self._labels: list[str] = list(dict.fromkeys(groups.label))
        self._baseline = _find_baseline(self._labels, baseline)
        # Each set's group indices by label: sets in the baseline's order, with the baseline first.
        self._sets: dict[str | None, dict[str, int]] = defaultdict(dict)
        for index in np.argsort(groups.label != self._baseline, kind="stable").tolist():
            self._sets[groups.within[index]][groups.label[index]] = index

    def list_sets(self) -> list[Ints]:
        """Return the group indices of each set that has a baseline and more, baseline first."""
        return [
            np.array(list(members.values()))
            for members in self._sets.values()
            if self._baseline in members and len(members) > 1
        ]

    def find_unmatched(self) -> Iterator[SkippedComparison]:
        """Yield the comparisons for which one side has no data."""
        for within, members in self._sets.items():
            if self._baseline not in members:
                absent = dict.fromkeys(members, self._baseline)
            else:
                absent = {label: label for label in self._labels if label not in members}
            for group, side in absent.items():
                reason = f"not in {quote_text(side)}"
                yield SkippedComparison(within, group, reason, is_unmatched=True)


def _find_baseline(labels: list[str], name: str | None) -> str:
    """Return the label that equals `name` or, failing that, whose file has that name."""
    if len(labels) < 2:
        raise Refusal(
            f"there is only one group to compare. Give two data sets, {format_option('column')} "
            f"twice, or {format_option('by')} with a column that has two or more labels."
        )
    if name is None:
        return labels[0]
    by_label = [labels[index] for index in find_matching_indices(labels, name)]
    by_file_name = [label for label in labels if name in (Path(label).name, Path(label).stem)]
    for matches in (by_label, by_file_name):
        if len(matches) == 1:
            return matches[0]
    raise Refusal(
        f"there is no group {quote_text(name)} for {format_option('baseline')}."
        f"{suggest_match(name, labels)} The groups are {format_names(labels)}."
    )


def warn_unmatched_labels(skipped: Sequence[SkippedComparison]) -> list[Diagnostic]:
    """Return the warning on labels that one side lacks, if there are any."""
    if not skipped:
        return []
    labels_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    for comparison in skipped:
        labels_by_reason[comparison.reason][comparison.name] = None
    clauses = [
        f"{format_names(labels)} {'is' if len(labels) == 1 else 'are'} {reason}"
        for reason, labels in list(labels_by_reason.items())[:_MAX_NAMED_REASONS]
    ]
    message = (
        f"{format_count(len(skipped), 'comparison')} left out: {'; '.join(clauses)}. "
        "Labels are matched exactly; check for a renamed one."
    )
    return [Diagnostic("unmatched", message)]


def warn_unmatched_ids(ids_by_set: Sequence[Sequence[str]]) -> list[Diagnostic]:
    """Return the warning on pair ids that one side lacks, if there are any."""
    ids = [pair_id for set_ids in ids_by_set for pair_id in set_ids]
    if not ids:
        return []
    message = (
        f"left out {format_count(len(ids), 'id')} that one side lacks ({format_names(ids)}). That "
        "biases the answer if they dropped out for being high or low."
    )
    return [Diagnostic("unmatched", message)]
