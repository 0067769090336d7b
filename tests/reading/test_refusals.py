"""Seeded simulations of refusals: they are rare on ordinary tables, and their hints are safe."""

import ast
import re

import numpy as np
import pytest

from tests.reading.datasets import (
    LABEL_GENERATORS,
    NAMES,
    VALUE_GENERATORS,
    generate_table,
    get_refusal,
    read_text,
)
from tests.support import join_lines

REPEAT_COUNT = 3
LABEL_PAIRS = [("F", "M"), ("", "redone"), ("0", "1"), ("TRUE", "FALSE")]
ROW_LABELS = {
    "numbers": lambda index: str(index + 1),
    "times": lambda index: str(index / 4),
    "dates": lambda index: f"2024-03-{index + 1:02}",
    "names": NAMES.__getitem__,
}
_HINT = re.compile(
    r"\b(skip_footer|skip|header|na|where|left_censored|right_censored)="
    r"(\d+|True|False|'[^']*'|\[[^\]]*\])"
)


def add_two_label_column(rng, table):
    header, *rows = table.splitlines()
    labels = LABEL_PAIRS[rng.integers(len(LABEL_PAIRS))]
    is_second = rng.random(len(rows)) < rng.choice([0.2, 0.5])
    rows = [row and f"{row},{labels[int(i)]}" for row, i in zip(rows, is_second, strict=True)]
    return join_lines([f"{header},k", *rows])


def test_ordinary_tables_with_two_labels_are_rarely_refused():
    rng = np.random.default_rng(0)
    tables = [
        add_two_label_column(rng, generate_table(rng, value_kind, label_kind, rng.integers(6, 61)))
        for value_kind in VALUE_GENERATORS
        for label_kind in LABEL_GENERATORS
        for _ in range(6)
    ]
    assert np.mean([get_refusal(table, column=("y",)) is not None for table in tables]) < 0.01


def add_footer(rng, rows, values, is_named):
    sd = values.std(ddof=1)
    footer = [("Mean", values.mean()), ("Std dev", sd), ("Std error", sd / len(values) ** 0.5)]
    if not is_named:  # Below names, a row in the data's range cannot be told from them.
        footer = [("Keskiarvo", values.mean()), ("Sollwert", 20), ("誤差", sd), ("95% CI", 2 * sd)]
        footer = footer[rng.integers(3) :]
    rows += [[label, f"{value:.3f}", ""] for label, value in footer]


def add_flags(rng, rows, values, is_named):
    flag, other = [("U", ""), ("ja", "nein"), ("0", "1"), ("", "ok")][rng.integers(4)]
    limit = np.sort(values)[rng.integers(2, len(values) - 2)]
    for row, value in zip(rows, values, strict=True):
        row[1:] = [str(max(value, limit)), flag if value <= limit else other]
    return [f"<{limit}" if value <= limit else value for value in values]


def add_total(rng, rows, values, is_named):
    position = rng.integers(4, len(rows) + 1)
    rows.insert(position, ["Σ", f"{values[:position].sum():.2f}", ""])


def add_missing_code(rng, rows, values, is_named):
    rows.insert(rng.integers(len(rows) + 1), [rows[0][0], "fehlt", ""])


def add_non_detect(rng, rows, values, is_named):
    position = rng.choice([0, 2, len(values) - 1])
    rows[position][1:] = [["ND", ""], ["0.5", "", "<LOD"], ["", "U"]][rng.integers(3)]
    return [*np.delete(values, position), "<0.5"]


def follow_hints(table):
    """Return the dataset after each refusal's first hint, or None if the hints run out."""
    options = {"column": ("y",)}
    for _ in range(6):
        if (message := get_refusal(table, **options)) is None:
            return read_text(table, **options)
        if not (hint := _HINT.search(message)):
            return None
        name, value = hint[1], ast.literal_eval(hint[2])
        if not isinstance(value, int):
            value = (*options.get(name, ()), *np.atleast_1d(value).tolist())
        options[name] = value
    return None


def summarize_dataset(dataset):
    groups = dataset.groups
    statistics = groups.statistics
    return [groups.censored[0], statistics.n[0], statistics.mean.high[0], statistics.sd[0]]


@pytest.mark.parametrize("label_kind", ROW_LABELS)
@pytest.mark.parametrize(
    "add_defect", [add_footer, add_flags, add_total, add_missing_code, add_non_detect]
)
def test_first_hints_give_clean_result_or_refusal(add_defect, label_kind):
    rng = np.random.default_rng(0)
    for _ in range(REPEAT_COUNT):
        values = rng.normal(20, 1, rng.integers(6, 20)).round(2)
        rows = [[ROW_LABELS[label_kind](index), str(y), ""] for index, y in enumerate(values)]
        clean_values = add_defect(rng, rows, values, label_kind == "names") or values
        table = join_lines(["id,y,k", *map(",".join, rows)])
        assert get_refusal(table, column=("y",)), table
        expected = summarize_dataset(read_text(join_lines(["y", *clean_values]), skip_footer=0))
        if dataset := follow_hints(table):
            assert summarize_dataset(dataset) == pytest.approx(expected, rel=1e-12), table
        else:
            assert add_defect is add_non_detect, table
