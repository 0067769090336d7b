"""The HTML page, as a customer or the reader of a paper sees it."""

import re

import numpy as np
import pytest
from scipy import stats

import bayesnorm
from tests.figures.support import fit_groups

VALUES = [9.8, 10.1, 10.0, 10.3, 9.9, 10.2, 9.7]


def parse_tables(page):
    """Return the cells of each row of each table, with the header as the first row."""
    return [
        [re.findall(r">([^<>]+)</t[hd]>", row) for row in table.split("<tr>")[1:]]
        for table in page.split("<table")[1:]
    ]


def parse_overview(page):
    """Return the cells of the first table by column title."""
    return {title: cells for title, *cells in zip(*parse_tables(page)[0], strict=True)}


def test_title_is_escaped_text_in_page_markdown_and_figure():
    title = "Part <b>7</b> $x^$"
    fit = bayesnorm.fit(VALUES, title=title)
    assert "<h1>Part &lt;b&gt;7&lt;/b&gt; $x^$</h1>" in fit.to_html()
    assert fit.to_markdown().startswith(r"## Part \<b\>7\</b\> \$x^\$" + "\n")
    assert fit.figure().get_suptitle() == title


@pytest.fixture(scope="module")
def features():
    """Thirty features, of which only the last is too variable for its limits."""
    index = np.repeat(np.arange(30), 20)
    noise = np.tile([-1, 1, 0.5, -0.5, 0], 120) * np.where(index == 29, 1, 0.1)
    table = {"feature": [f"F{i}" for i in index], "y": 10 * index + noise}
    table |= {"low": 10 * index - 1, "high": 10 * index + 1}
    return bayesnorm.fit(
        table, column="y", by="feature", lsl="low", usl="high", require="ppk > 1", model="normal"
    )


def test_page_starts_with_the_overview_and_splits_the_figure(features):
    introduction, *parts = features.to_html().split("<img")
    [(header, *rows)] = parse_tables(introduction)
    assert header[:3] == ["feature", "n", "spec limits"]
    assert header[3:] == ["posterior Ppk", "95% interval", "classical Ppk", "verdict"]
    assert rows[-1][:3] == ["F29", "20", "289 to 291"]
    assert [row[-1] for row in rows] == ["met"] * 29 + ["failed"]
    assert len(parts) > 1
    assert "600 values in 30 groups" in parts[-1]


def test_result_figure_marks_each_verdict(features):
    texts = [text.get_text() for axes in features.figure("result").axes for text in axes.texts]
    assert [text for text in texts if text in ("met", "failed")] == ["met"] * 29 + ["failed"]


def test_methods_cite_the_section_of_the_model():
    page = bayesnorm.fit(VALUES, model="t").to_html()
    assert "ch. 17" in page and "§3.2" not in page


def test_text_gives_the_conjugate_update():
    fit = bayesnorm.fit([1, 2, 3], mu0=6, kappa0=1, nu0=2, sigma0=1)
    [numbers] = re.findall(r"mu_n (\S+), kappa_n (\S+), nu_n (\S+), sigma_n (\S+)", str(fit))
    assert list(map(float, numbers)) == pytest.approx([3, 4, 5, np.sqrt(16 / 5)], rel=1e-5)
    assert "mu_n" not in str(bayesnorm.fit([1, 2, 3]))


def test_page_omits_the_options_that_the_warning_suggests():
    fit = bayesnorm.fit({"y": [*VALUES, 5], "g": [*"aaaaaaa", "b"]}, column="y", by="g")
    page = fit.to_html()
    assert "group_too_small" in page and "sigma0=" not in page
    assert "sigma0=" in fit.warnings[0].message


def test_groups_of_durations_are_shown_in_their_own_units():
    times = [f"{value}e-6 s" for value in (6.4, 6.5, 6.6)] + ["0.02 s", "0.03 s", "0.04 s"]
    markdown = bayesnorm.fit({"t": times, "g": list("aaabbb")}, column="t", by="g").to_markdown()
    rows = [line.split(" | ") for line in markdown.splitlines() if line.startswith("| `")]
    assert [(row[2], float(row[3])) for row in rows] == [("µs", 6.5), ("ms", 30)]
    # With two degrees of freedom, the median of σ is s/√(ln 2).
    sigmas = np.array([0.1, 10]) / np.sqrt(np.log(2))
    assert [float(row[5]) for row in rows] == pytest.approx(sigmas, rel=0.01)


def test_warnings_and_withheld_verdicts_on_the_page_name_no_option():
    values = 100 + np.sin(np.arange(30) / 6)
    fit = bayesnorm.fit(np.r_[values, 101.2, 99.9], require="mu > 99.8")
    assert "model=" in repr(fit)
    page = fit.to_html()
    assert "autocorrelat" in page and "model=" not in page and "batch=" not in page


def test_capability_study_labels_classical_indices_and_omits_batch_means():
    values = np.random.RandomState(0).normal(10, 0.1, (2, 6, 5))
    table = {"y": values.ravel(), "g": np.repeat(["a", "b"], 30), "lot": np.arange(60) // 5}
    fit = bayesnorm.fit(table, column="y", by="g", batch="lot", lsl=9, usl=11, require="cpk > 1")
    page = fit.to_html()
    overview = parse_overview(page)
    margins = 1 - abs(values.mean(axis=(1, 2)) - 10)
    expected = {
        "posterior Cpk": fit.cpk.median,
        "classical Ppk": margins / (3 * values.std(axis=(1, 2), ddof=1)),
        "classical Cpk": margins / (3 * np.ptp(values, axis=2).mean(axis=1) / 2.326),
    }
    for title, indices in expected.items():
        assert list(map(float, overview[title])) == pytest.approx(indices, abs=0.002)
    assert "R̄/d₂" in page and str(fit).isascii()
    assert max(len(header) for header, *_ in parse_tables(page)) <= 9
    assert "shrunk" not in page + str(fit) and "shrunk" in str(fit["a"])
    assert len(fit.to_dict()["groups"][0]["batches"]) == 6


def test_lab_report_leads_with_the_tested_mean_and_lists_every_group():
    cells = ["<1", "<1", "<1", 2, "<1", 3, 5, 4, 8, *VALUES]
    table = {"y": list(map(str, cells)), "well": list("aaabbbbbbccccccc")}
    options = {"log": True, "coverage": 0.99, "require": "arithmetic_mean < 20"}
    fit = bayesnorm.fit(table, column="y", by="well", **options)
    page = fit.to_html()
    overview = parse_overview(page)
    assert [overview[title] for title in ("well", "n", "censored", "verdict")] == [
        ["a", "b", "c"],
        ["3", "6", "7"],
        ["3", "1", "0"],
        ["undecided", "met", "met"],
    ]
    assert [overview[title][0] for title in ("arithmetic mean", "UCL95")] == ["-", "-"]
    assert float(overview["arithmetic mean"][1]) == pytest.approx(
        fit.arithmetic_mean.median[0], rel=0.01
    )
    probability = fit["c"].probability(f"arithmetic_mean < {overview['UCL95'][2]}")
    assert probability == pytest.approx(0.95, abs=0.001)
    factor = stats.nct.ppf(0.95, 6, stats.norm.ppf(0.99) * np.sqrt(7)) / np.sqrt(7)
    expected_utl = np.exp(np.log(VALUES).mean() + factor * np.log(VALUES).std(ddof=1))
    assert float(overview["99/95 UTL"][2]) == pytest.approx(expected_utl, abs=0.002)
    assert "The arithmetic mean runs" in page and page.count("2 of 3 groups") == 3
    assert "exp(μ + σ²/2)" in page and "below the upper tolerance limit" in page
    # A grouped report has them in its overview too.
    for text, count in ((str(fit), 2), (str(fit["c"]), 1)):
        assert text.count("UCL95") == text.count("99/95 UTL") == count


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "geometric mean"),
        ({"quantity": "arithmetic_mean"}, "arithmetic mean"),
        ({"quantity": "arithmetic_mean", "require": "geometric_mean < 11"}, "geometric mean"),
        ({"usl": 12, "require": "arithmetic_mean < 11"}, "arithmetic mean"),
        ({"usl": 12}, "posterior Ppk"),
    ],
)
def test_headline_gives_the_tested_or_requested_quantity(options, expected):
    assert f"The {expected} runs" in fit_groups([VALUES] * 2, log=True, **options).to_markdown()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"require": "mu < 11"}, {"autoregression"}),
        ({"require": "y_new < 11"}, {"autoregression", "lognormal"}),
        ({"require": "y_new < 11", "log": True}, {"autoregression"}),
        ({"require": "mu < 11", "left_censored": "y < 9.75"}, {"lognormal"}),
        ({"require": "y_new < 11", "model": "normal"}, set()),
    ],
)
def test_methods_name_only_the_alternatives_that_apply(options, expected):
    markdown = bayesnorm.fit({"y": VALUES}, **options).to_markdown()
    assert set(re.findall("autoregression|lognormal|batch effects", markdown)) == expected


def test_methods_name_the_column_of_a_possible_batch_effect():
    table = {"y": VALUES * 3, "day": np.repeat(["mon", "tue", "wed"], len(VALUES))}
    assert (
        "batch effects of 'day'"
        in bayesnorm.fit(table, column="y", require="mu < 11").to_markdown()
    )
    table["z"] = VALUES[::-1] * 3
    paired = bayesnorm.compare(table, column=["y", "z"], paired=True, require="difference < 1")
    assert "batch effects of 'day'" in paired.to_markdown()
