"""Which unused columns are tested for a batch effect, and at which level."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayesnorm

ANALYTES = {
    "analyte": ["As", "Zn"] * 5,
    "y": [2.3, 31, 3.1, 28, 2.8, 35, 2.0, 30, 2.6, 33],
}


def has_batch_effect(result):
    return "batch_effect" in [warning.code for warning in result.warnings]


def write_csv(path, table):
    rows = [table, *zip(*table.values(), strict=True)]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("labels", "level"),
    [
        (np.repeat(["8:00", "9:00", "10:00"], 8), 0.05),
        (np.repeat([2.1, 2.2, 2.3], 8), 0.05),
        (np.repeat(["5 mg", "10 mg", "20 mg"], 8), 0.05),
        (np.tile(["As", "Pb", "Zn"], 8), 0.005),
        (np.repeat(["a", "b"], 12), 0.005),
        (np.repeat([4711, 4712], 12), 0.005),
        (np.tile([1, 2, 3], 8), 0),
    ],
)
def test_warning_follows_anova_in_each_group(tmp_path, labels, level):
    generator, study_count = np.random.default_rng(0), 60
    codes = np.unique(labels, return_inverse=True)[1]
    samples = generator.normal(50, 1, (study_count, 24)) + 0.6 * codes
    p_values = stats.f_oneway(*(samples[:, codes == code] for code in set(codes)), axis=1).pvalue
    assert (p_values < 0.005).any() and ((p_values > 0.005) & (p_values < 0.05)).any()
    table = {
        "study": np.arange(study_count).repeat(24),
        "lot": np.tile(labels, study_count),
        "y": samples.ravel(),
    }
    for source in (table, write_csv(tmp_path / "lots.csv", table)):
        groups = bayesnorm.fit(source, column="y", by="study").to_dict()["groups"]
        actual = ["batch_effect" in [item["code"] for item in g["warnings"]] for g in groups]
        assert actual == list(p_values < level)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_pooled_analytes_do_not_pass(is_sorted):
    rows = np.argsort(ANALYTES["y"]) if is_sorted else slice(None)
    fit = bayesnorm.fit(
        {name: np.array(column)[rows] for name, column in ANALYTES.items()}, require="mu < 28"
    )
    assert fit.probability("mu < 28") > 0.95 and has_batch_effect(fit) and not fit.passed


def test_comparisons_and_pairs_are_tested():
    baseline = ANALYTES | {"y": np.random.default_rng(1).normal(size=10)}
    assert has_batch_effect(bayesnorm.compare(baseline, ANALYTES))
    table = ANALYTES | {"before": baseline["y"]}
    comparison = bayesnorm.compare(table, column=["before", "y"], paired=True)
    assert has_batch_effect(comparison.pairs)


def test_a_category_after_many_id_columns_is_tested():
    ids = {f"id{index}": np.arange(10) + index for index in range(10)}
    assert has_batch_effect(bayesnorm.fit(ids | ANALYTES, column="y"))


@pytest.mark.parametrize(
    "compute_labels",
    [
        lambda y: np.where(y > 0, "high", "low"),
        lambda y: np.where(y > 1.5, "FAIL", "PASS"),
        lambda y: np.array(["A", "B", "C"])[np.digitize(y, [-0.5, 0.5])],
        lambda y: np.round(y / 3.5) / 10,
    ],
)
def test_a_column_computed_from_the_values_is_no_batch(compute_labels):
    y = np.random.default_rng(2).normal(size=200)
    assert not has_batch_effect(bayesnorm.fit({"y": y, "grade": compute_labels(y)}, column="y"))


def test_the_deviation_of_coarse_readings_is_no_batch():
    y = np.round(np.random.default_rng(3).normal(25, 0.003, 200), 2)
    assert not has_batch_effect(bayesnorm.fit({"y": y, "deviation": y - 25}, column="y"))


def test_the_files_of_a_directory_are_tested(tmp_path):
    generator = np.random.default_rng(4)
    for day in range(3):
        write_csv(tmp_path / f"{day}.csv", {"y": generator.normal(3 * day, 1, 8)})
    assert "batch='file'" in str(bayesnorm.fit(tmp_path))
