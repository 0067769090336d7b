"""Results built from plain arrays, and readers of what their Axes show."""

import numpy as np
from scipy import stats

import bayesnorm

# With skip_footer=0, a value that happens to equal the mean or the count of the others is data.
TABLE_OPTIONS = {"column": "y", "by": "group", "skip_footer": 0}


def make_table(samples, labels=None, **keys):
    """Return a column "y", and label columns that have one entry for each sample."""
    keys["group"] = labels or [f"g{index}" for index in range(len(samples))]
    sizes = list(map(len, samples))
    columns = {name: np.repeat(entries, sizes).tolist() for name, entries in keys.items()}
    return {"y": np.concatenate(samples).astype(float), **columns}


def fit_groups(samples, labels=None, **options):
    return bayesnorm.fit(make_table(samples, labels), **TABLE_OPTIONS, **options)


def compare_groups(samples, labels=None, **options):
    """Compare each sample with the first."""
    return bayesnorm.compare(make_table(samples, labels), **TABLE_OPTIONS, **options)


def compare_suite(benchmarks, **options):
    """Compare "new" with "old", given both samples for each benchmark name."""
    samples = [sample for pair in benchmarks.values() for sample in pair]
    table = make_table(samples, ["old", "new"] * len(benchmarks), name=np.repeat([*benchmarks], 2))
    return bayesnorm.compare(table, **TABLE_OPTIONS, within="name", **options)


def append_censored(values, limits):
    return [*map(str, values), *(f"<{limit}" for limit in limits)]


def get_mu_posterior(y):
    return stats.t(len(y) - 1, np.mean(y), stats.sem(y))


def get_predictive(y):
    return stats.t(len(y) - 1, np.mean(y), stats.sem(y) * np.sqrt(len(y) + 1))


def find_marks(axes, prefix):
    """Return the x and y, without NaN, of each line or area whose label starts with `prefix`."""
    marks = [line.get_xydata() for line in axes.lines if line.get_label().startswith(prefix)]
    marks += [area.get_xy() for area in axes.patches if area.get_label().startswith(prefix)]
    return [points[~np.isnan(points).any(axis=1)].T for points in marks]


def get_artist_xy(axes, prefix):
    [mark] = find_marks(axes, prefix)
    return mark


def find_vertical_lines(axes):
    """Return the x of each vertical line, in increasing order."""
    lines = [line.get_xydata().T for line in axes.lines]
    return sorted(x[0] for x, y in lines if len(x) == 2 and x[0] == x[1] and y[0] != y[1])


def get_annotations(axes):
    """Return the position of each annotation, by its text."""
    return {text.get_text(): text.get_position() for text in axes.texts}


def get_ticks(axis):
    """Return the coordinate of each tick, by its label."""
    labels = [label.get_text() for label in axis.get_ticklabels()]
    return dict(zip(labels, axis.get_ticklocs(), strict=True))
