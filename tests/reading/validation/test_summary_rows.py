"""Summary rows are refused, and ordinary rows rarely are."""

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


def generate_shards(rng):
    """Rows of site, day, n, mean and sd, of coarse or fine readings; and each site's rollup."""
    step, size, rows, rollups = rng.choice([0.001, 1]), rng.choice([0, 30]), [], []
    for site in "abc":
        days = [
            np.round(rng.normal(20, 1, size or rng.integers(2, 40)) / step) * step
            for _ in range(rng.integers(2, 6))
        ]
        *group_values, rollup = (
            f"{len(y)},{y.mean()},{y.std(ddof=1)}" for y in (*days, np.concatenate(days))
        )
        rows += [f"{site},{day},{cells}" for day, cells in enumerate(group_values)]
        rollups.append(f"{site},,{rollup}")
    return rows, rollups


def test_rollups_are_refused_in_any_order():
    rng, header = np.random.default_rng(0), "site,day,n,mean,sd\n"
    for _ in range(20):
        rows, rollups = generate_shards(rng)
        assert get_refusal(header + join_lines(rng.permutation(rows)), stats=True) is None
        assert "rollup" in get_refusal(
            header + join_lines(rng.permutation(rows + rollups)), stats=True
        )


@pytest.mark.parametrize("index", [90_000, 299_990, 300_000])
def test_subtotal_is_refused_in_leading_and_trailing_rows(index):
    values = np.random.default_rng(0).normal(50, 5, 300_000).round(2)
    rows = [f"r,{value}" for value in values]
    rows.insert(index, f"Σ,{values[:index].sum():.2f}")
    assert f"line {index + 2}: this is the sum" in get_refusal("k,y\n" + join_lines(rows))


def test_remark_and_unique_label_are_data(cli):
    grades = (
        "Name,Score,Comment\nAnn,78,good\nBob,72,average\nCy,55,weak\nSam,84,good\nEve,93,fine\n"
    )
    assert read_text(grades).groups.statistics.n[0] == 5
    parts = "Part,Dia,Result\n1,10.01,OK\n2,10.07,> USL\nrework,10.00,OK\n4,10.02,OK\n5,9.98,OK\n"
    spec = ("summary", "--column", "Dia", "--lsl", 9.95, "--usl", 10.05)
    assert cli.run_json(*spec, stdin=parts)["data"]["n"] == 5


def list_refusals(repeat_count, min_rows, max_rows):
    rng = np.random.default_rng(0)
    tables = [
        generate_table(rng, value_kind, label_kind, int(rng.integers(min_rows, max_rows + 1)))
        for value_kind in VALUE_GENERATORS
        for label_kind in LABEL_GENERATORS
        for _ in range(repeat_count)
    ]
    return [get_refusal(table) or "" for table in tables]


@pytest.mark.parametrize(("repeat_count", "min_rows", "max_rows"), [(20, 3, 20), (2, 100, 3000)])
def test_ordinary_tables_are_rarely_refused(repeat_count, min_rows, max_rows):
    refusals = list_refusals(repeat_count, min_rows, max_rows)
    assert np.mean([bool(text) for text in refusals]) < 0.01
    assert np.mean([bool(text) and "censored" not in text for text in refusals]) < 0.003


@pytest.mark.parametrize("label", ["Yhteensä", "合計", ""])
def test_inserted_total_is_refused_under_any_label(label):
    rng = np.random.default_rng(1)
    for _ in range(20):
        values = rng.normal(120, 15, rng.integers(5, 24)).round(2)
        rows = [f"{name},{value}" for name, value in zip(NAMES, values, strict=False)]
        position = rng.integers(3, len(rows) + 1)
        rows.insert(position, f"{label},{values[:position].sum():.2f}")
        assert f"line {position + 2}: this is the sum" in get_refusal("name,y\n" + join_lines(rows))


def test_arithmetic_alone_counts_only_in_last_rows():
    rows = ["a,10.12", "a,11.48", "a,9.31", "a,30.91"]
    assert "sum" in get_refusal(join_lines(["g,y", *rows]))
    assert get_refusal(join_lines(["g,y", *rows, *(f"a,{y}.17" for y in range(20, 30))])) is None


def test_labelled_table_in_memory_is_searched_but_bare_array_is_not():
    import bayesnorm

    table = {"k": ["a", "b", "c", "Total"], "y": [1.5, 2.25, 4, 7.75]}
    with pytest.raises(ValueError, match="row 4: this is the sum"):
        bayesnorm.fit(table)
    assert bayesnorm.fit(table, where="k != Total").to_dict()["data"]["n"] == 3
    assert bayesnorm.fit(table["y"]).to_dict()["data"]["n"] == 4


def test_grouped_table_in_memory_is_searched_by_its_key():
    import bayesnorm

    with pytest.raises(ValueError, match="row 5: this is the sum"):
        bayesnorm.fit({"y": [1.5, 2.2, 4, 3.1, 10.8], "g": [*"aabb", None]}, by="g")
    result = bayesnorm.fit({"y": [1, 1e9, 2, 2e9, 5, 5e9], "g": [*"aabbcc"]}, by="g")
    assert len(result.to_dict()["groups"]) == 3


FOOTER = ["Keskiarvo,20.1", "Hajonta,0.163", "95% CI,0.26", "Virhe,0.082", "Oikea arvo,20.2"]


@pytest.mark.parametrize("form", ["{}", "{}.5", "2024-03-0{}", "9:0{}"])
@pytest.mark.parametrize("footer", [FOOTER, FOOTER[-1:]])
def test_one_hint_drops_text_below_numbers_or_dates(form, footer):
    rows = [f"{form.format(trial)},{y}" for trial, y in enumerate([20.1, 20.3, 19.9, 20.1], 1)]
    table = join_lines(["k,y", *rows, *footer])
    assert f"add skip_footer={len(footer)}." in get_refusal(table, column=("y",))
    assert read_text(table, column=("y",), skip_footer=len(footer)).groups.statistics.n[0] == 4


def test_footer_hint_includes_unrecognized_statistic_below_names():
    table = "k,y\nAnn,20.1\nBob,20.3\nCy,19.8\nDi,20.2\nMean,20.1\nStd error,0.108\n"
    assert "add skip_footer=2." in get_refusal(table)


def test_footer_in_memory_is_dropped_by_one_list_of_filters():
    import bayesnorm

    table = {"k": [*"1234", "Soll", "Fehler"], "y": [9.72, 9.75, 9.68, 9.7, 9.81, 0.02]}
    with pytest.raises(ValueError, match=r"where=\['k != Soll', 'k != Fehler'\]"):
        bayesnorm.fit(table, column="y")


def test_text_label_of_last_group_is_data():
    table = "dose,y\n1,1.5\n1,1.7\n2,2.4\n2,2.9\ncontrol,0.4\ncontrol,0.7\n"
    assert list(read_text(table, by=("dose",)).groups.statistics.n) == [2, 2, 2]


def test_sum_of_two_rows_among_ordinary_labels_is_data():
    assert get_refusal("name,y\nS1,1.1\nS2,1.2\nS3,2.3\nS4,0.5\n") is None


@pytest.mark.parametrize(
    "table",
    [
        "site,dose,y\nx,0.5,9.7\nx,1.5,9.9\nx,2.5,9.75\nx,3.5,9.88\nx,Soll,9.81\n",
        "trial,y\n1,9.7\n2,9.9\n3,9.75\n4,9.88\n95% CI,0.11\n",
    ],
)
def test_footer_label_may_be_in_any_column_or_start_with_digit(table):
    assert "skip_footer=1" in get_refusal(table, column=("y",))
