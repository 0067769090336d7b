"""The test for columns that are compared as independent, although their rows may be pairs."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayesnorm.errors import Refusal, format_names, format_option
from bayesnorm.reading.aggregation.label_runs import concatenate_values, find_sorted_groups
from bayesnorm.reading.batch import ValueBatch
from bayesnorm.reading.inference.plan import ReadPlan
from bayesnorm.reading.names import find_matching_indices
from bayesnorm.reading.parsing.labels import Keys

_SIGNIFICANCE_LEVEL = 0.01


def refuse_correlated_columns(batches: Sequence[ValueBatch], keys: Keys, plan: ReadPlan) -> None:
    """Refuse a value column whose leading rows correlate positively with the baseline's.

    Each comparison is tested on its complete rows, and all share `_SIGNIFICANCE_LEVEL`. Under
    independence, (1 − r)/2 ~ Beta(n/2 − 1, n/2 − 1). Two sorted columns always correlate, and so
    are exempt.
    """
    titles = [plan.columns[index].title for index in plan.roles.values]
    baseline = next(iter(find_matching_indices(titles, plan.options.baseline or titles[0])), 0)
    groups, values = concatenate_values(batches, keys, plan)
    # The keys are in order of value column, so sorting by key gives a row for each column.
    order = np.argsort(groups, kind="stable").reshape(len(titles), -1)
    columns = values.high[order]
    is_complete = np.isfinite(columns + columns[baseline])
    is_complete[baseline] = False
    groups, y = groups[order][is_complete], columns[is_complete]
    x = np.broadcast_to(columns[baseline], columns.shape)[is_complete]
    is_sorted = find_sorted_groups(groups, x) & find_sorted_groups(groups, y)
    n = np.bincount(groups)
    x, y = (side - (np.bincount(groups, side) / n)[groups] for side in (x, y))
    r = np.bincount(groups, x * y) / np.sqrt(np.bincount(groups, x**2) * np.bincount(groups, y**2))
    p_values = special.betainc(n / 2 - 1, n / 2 - 1, (1 - np.minimum(r, 1)) / 2)
    is_correlated = (p_values * np.count_nonzero(n) < _SIGNIFICANCE_LEVEL) & ~is_sorted
    if is_correlated.any():
        group = np.argmax(is_correlated)
        names = format_names([titles[baseline], titles[group * len(titles) // keys.count]])
        raise Refusal(
            f"the columns {names} correlate row by row (r = {r[group]:.3f}). If each row is one "
            f"sample or subject, add {format_option('paired', True)}; if the columns are "
            f"independent, add {format_option('paired', False)}."
        )
