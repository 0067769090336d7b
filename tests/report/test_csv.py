"""The CSV export."""

import csv
import io

import bayesnorm

VALUES = [10.1, 9.9, 10.0, 10.2, 9.8, 10.05, 9.95, 10.1, 9.9, 10.0]


def test_comparison_row_includes_baseline_verdict_and_warnings():
    with_outlier = [*VALUES[:5], 60, *VALUES[5:]]
    result = bayesnorm.compare(with_outlier, VALUES, require="sigma < 2", format="csv")
    [row] = csv.DictReader(io.StringIO(str(result)))
    assert row["verdict(sigma < 2)"] not in ("met", "")
    assert "outlier" in row["warnings"]
