"""An earlier run's posterior as the prior of the next batch."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from bayesnorm.analysis.fitted_groups import Prior
from bayesnorm.data.dataset import Dataset, Groups
from bayesnorm.data.history import Prefixes, SeriesStatistics
from bayesnorm.data.unit_agreement import require_common_unit
from bayesnorm.errors import Refusal, format_count, format_option, quote_text
from bayesnorm.options.schema import Settings
from bayesnorm.report.saved import parse_summary, read_summary


class PriorChain:
    """The summary that `prior_from` names, and the checks that new data can continue it."""

    def __init__(self, settings: Settings) -> None:
        source = settings.prior_from
        self._name = source if isinstance(source, str) else "the earlier fit"
        self._allows_repeated_data = settings.allow_repeated_data
        self._same_unit = settings.same_unit
        saved = parse_summary(source) if isinstance(source, dict) else read_summary(self._name)
        if saved.posterior is None:
            raise Refusal(
                f"{self._name} was made with the {saved.model} model, whose posterior cannot serve"
                " as a prior. Put all the data in one table, and omit"
                f" {format_option('prior_from')}."
            )
        if saved.data.log != settings.log:
            made, remedy = ("with", "Add") if saved.data.log else ("without", "Omit")
            log = format_option("log", True)
            raise Refusal(
                f"{self._name} was made {made} {log}, and the log and linear scales do not mix. "
                f"{remedy} {log}."
            )
        assert saved.data.history is not None
        self._earlier = saved.data
        self.history = saved.data.history
        self.prior = Prior(saved.posterior, saved.data.groups if saved.data.grouped else None)

    def list_batch_sizes(self) -> tuple[float, ...]:
        """Return each n for which the statistics of the new data's first n values are needed."""
        return () if self._allows_repeated_data else tuple(set(self.history.statistics.n))

    def add_history(self, data: Dataset) -> Dataset:
        """Return `data` with the earlier batches, and each group with the warnings on those."""
        earlier = self._earlier.groups
        codes = dict(zip(earlier.label, earlier.earlier_warnings, strict=True))
        warnings = data.groups.earlier_warnings.copy()
        for row, label in enumerate(data.groups.label):
            warnings[row] = codes.get(label if self._earlier.grouped else "", ())
        groups = replace(data.groups, earlier_warnings=warnings)
        return replace(data, groups=groups, history=self.history)

    def validate_data(self, data: Dataset) -> None:
        """Refuse data with other groups or units, and data that the prior already holds."""
        if self._earlier.grouped:
            self._require_same_groups(data)
        groups = Groups.concatenate([self._earlier.groups, data.groups])
        # Each group is matched with its own prior, or else all with the only one.
        within = groups.label if self._earlier.grouped else np.full(len(groups), None)
        advice = f"Convert the data to the unit of {self._name}"
        require_common_unit(replace(groups, within=within), data.log, self._same_unit, advice)
        if not self._allows_repeated_data:
            self._refuse_repeated_data(data)

    def _require_same_groups(self, data: Dataset) -> None:
        by = format_option("by")
        if not data.grouped:
            raise Refusal(f"{self._name} has groups, but the data have none. Add {by}.")
        if data.groups.is_matched:
            raise Refusal(
                f"{self._name} has a prior for each group, which cannot be divided among matched "
                f"comparisons. Compare one label at a time, with {format_option('where')}."
            )
        if not set(self._earlier.groups.label) & set(data.groups.label):
            raise Refusal(f"{self._name} has none of the data's groups. Check {by}.")

    def _refuse_repeated_data(self, data: Dataset) -> None:
        """Refuse data that equal an earlier batch, or start with one.

        Single and constant values recur by chance, so they count only if their whole batch recurs.
        """
        history, groups = self.history, data.groups
        prefixes = Prefixes(
            np.arange(len(groups)), SeriesStatistics.from_statistics(groups.statistics)
        )
        if data.prefixes is not None:
            prefixes = Prefixes.concatenate([prefixes, data.prefixes])
        labels = groups.label[prefixes.group] if self._earlier.grouped else [""] * len(prefixes)
        prefix_rows = defaultdict(list)
        for row, key in enumerate(zip(labels, prefixes.statistics.n.tolist(), strict=True)):
            prefix_rows[key].append(row)
        keys = zip(history.label, history.statistics.n.tolist(), strict=True)
        pairs = [(old, new) for old, key in enumerate(keys) for new in prefix_rows.get(key, ())]
        old_rows, new_rows = np.array(pairs, dtype=int).reshape(-1, 2).T
        is_equal = history.statistics[old_rows].is_equal_to(prefixes.statistics[new_rows])
        is_repeated = np.isin(np.arange(len(history)), old_rows[is_equal])
        has_unrepeated_group = np.isin(history.batch, history.batch[~is_repeated])
        batch_sizes = np.bincount(history.batch, history.statistics.n)[history.batch]
        is_repeated &= (history.statistics.sd > 0) | (~has_unrepeated_group & (batch_sizes > 1))
        if is_repeated.any():
            repeated = history[is_repeated]
            group = f" of {quote_text(repeated.label[0])}" if self._earlier.grouped else ""
            raise Refusal(
                f"the data{group} start with {format_count(repeated.statistics.n[0], 'value')} "
                f"whose statistics equal those of batch {repeated.batch[0]} in {self._name}, so "
                "the prior already holds them, and they would count twice. Give only the new rows "
                f"or, if this is a coincidence, add {format_option('allow_repeated_data', True)}."
            )
