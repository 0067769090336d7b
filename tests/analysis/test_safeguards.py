"""The checks that withhold `met`, under each model and by each route."""

import numpy as np
import pytest
from scipy import stats

import bayesnorm
from bayesnorm.diagnostics.residuals import summarize_normal_scores, summarize_residuals

NORMAL = 100 + np.random.default_rng(3).normal(size=125)
SKEWED = 1000 + np.random.default_rng(3).exponential(size=125)
LOTS = np.arange(125) // 5
MODELS = [{}, {"batch": "lot"}, {"model": "t"}, {"model": "ar1"}, {"rounded": 0.01}]


def fit_lots(values, **options):
    return bayesnorm.fit({"y": np.round(values, 2), "lot": LOTS}, column="y", **options)


def get_codes(fit):
    return {warning.code for warning in fit.warnings}


def get_verdict(fit):
    return fit.to_dict()["probabilities"][0]["verdict"]


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_skewness_withholds_a_tail_quantity_under_every_model(options):
    fit = fit_lots(SKEWED, usl=1011, require="ppk > 1.33", **options)
    assert fit.probability("ppk > 1.33") > 0.95 and "non_normal" in get_codes(fit)
    assert get_verdict(fit) == "undecided"
    assert fit_lots(SKEWED, usl=1011, require="mu < 1002", **options).passed


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_normal_values_pass_under_every_model(options):
    assert fit_lots(NORMAL, usl=115, require="ppk > 1.33", **options).passed


def test_only_the_normal_model_overrides_the_checks():
    assert fit_lots(SKEWED, usl=1011, require="ppk > 1.33", model="normal").passed


def test_t_model_tests_its_scores_only_if_tails_are_asked_for():
    spiky = np.where(np.arange(125) % 9, NORMAL, NORMAL + np.linspace(5, 300, 125))
    assert "non_normal" not in get_codes(fit_lots(spiky, model="t"))
    for question in ({"coverage": 0.9}, {"prob": "y_new < 110"}, {"lsl": 10}):
        assert "non_normal" in get_codes(fit_lots(spiky, model="t", **question))


def test_normal_scores_match_scipy():
    fit = bayesnorm.fit(SKEWED, model="t", df=5)
    scores = stats.norm.ppf(stats.t(5, fit.mu.median, fit.sigma.median).cdf(SKEWED))
    assert summarize_normal_scores(fit.fitted).skewness == pytest.approx(stats.skew(scores))


def test_batch_residuals_are_values_minus_shrunken_means():
    values = np.round(SKEWED + np.random.default_rng(0).normal(size=25)[LOTS], 2)
    fit = fit_lots(values, batch="lot")
    means = np.array([batch["mu"]["median"] for batch in fit.to_dict()["batches"]])
    residuals = summarize_residuals(fit.fitted)
    assert residuals.skewness == pytest.approx(stats.skew(values - means[LOTS]), abs=0.02)


@pytest.mark.parametrize(("sizes", "tau"), [([5] * 25, 0), ([5] * 25, 5), ([1, 1, 4] * 20, 5)])
def test_shape_tests_under_batches_rarely_flag_normal_values(sizes, tau):
    generator, lots = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    values = generator.normal(0, tau, (300, len(sizes)))[:, lots]
    values += generator.normal(size=values.shape)
    frame = {"y": values.ravel(), "lot": np.tile(lots, 300), "id": np.arange(300).repeat(len(lots))}
    fit = bayesnorm.fit(frame, column="y", by="id", batch="lot")
    assert fit.has_warning("outlier", "non_normal").mean() < 0.05


@pytest.mark.parametrize(("usl", "verdict"), [(112, "undecided"), (120, "met")])
def test_an_outlier_withholds_ppk_unless_it_holds_at_three_times_the_bound(usl, verdict):
    values = np.where(np.arange(125) == 60, 105.5, NORMAL)
    fit = fit_lots(values, usl=usl, require=["ppk > 1.33", "out_of_spec < 30 ppm"])
    assert "outlier" in get_codes(fit) and (fit.probability("ppk > 3.99") > 0.95) == (usl == 120)
    verdicts = [answer["verdict"] for answer in fit.to_dict()["probabilities"]]
    assert verdicts == [verdict, "undecided"]


def test_observed_scrap_withholds_the_t_model_by_every_route():
    scrap = NORMAL + 60 * np.isin(np.arange(125), [20, 100]) - 60 * np.isin(np.arange(125), [7, 70])
    question = {"lsl": 50, "usl": 150, "require": "ppk > 1.33"}
    fits = [bayesnorm.fit(values, model="t") for values in (NORMAL, scrap)]
    results = [
        bayesnorm.fit(scrap, model="t", **question),
        bayesnorm.compare(NORMAL, scrap, model="t", **question),
        bayesnorm.compare(NORMAL, scrap, model="t", paired=True, **question),
        bayesnorm.compare(*fits, **question),
    ]
    for result in results:
        assert "excess_out_of_spec" in get_codes(result) and not result.passed


@pytest.mark.parametrize("count", range(6))
def test_excess_count_follows_its_definition(count):
    values = np.where(np.arange(125) < count, 108, NORMAL)
    fit = bayesnorm.fit(values, model="t", usl=106.5)
    p = fit.out_of_spec.quantile(0.95)
    is_excess = count > 250 * p and stats.binom.sf(count - 1, 125, p) < 0.005
    assert fit.to_dict()["sample_capability"]["out_of_spec_count"] == count
    assert ("excess_out_of_spec" in get_codes(fit)) == is_excess


def test_drift_withholds_the_within_batch_indices_only():
    require = ["cpk > 1.33", "cp > 1.33", "ppk > 0.5"]
    fit = fit_lots(NORMAL + LOTS / 4, batch="lot", lsl=90, usl=115, require=require)
    verdicts = [answer["verdict"] for answer in fit.to_dict()["probabilities"]]
    assert "unstable" in get_codes(fit) and verdicts == ["undecided", "undecided", "met"]
    assert "unstable" not in get_codes(fit_lots(NORMAL + LOTS / 4, batch="lot"))
    assert fit_lots(NORMAL, batch="lot", lsl=90, usl=115, require=require).passed


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_interleaved_analytes_do_not_pass_under_any_model(options):
    analytes = np.random.default_rng(0).permutation(np.arange(125) % 2)
    frame = {"y": NORMAL + 6 * analytes, "lot": LOTS, "analyte": np.array(["As", "Zn"])[analytes]}
    fit = bayesnorm.fit(frame, column="y", require="mu < 105", **options)
    assert "batch_effect" in get_codes(fit) and get_verdict(fit) == "undecided"


def test_drift_withholds_the_location_under_t():
    fit = bayesnorm.fit(NORMAL + 3 * np.sin(np.arange(125) / 9), model="t", require="mu < 101")
    assert fit.probability("mu < 101") > 0.95 and get_verdict(fit) == "undecided"


def test_a_lower_limit_of_zero_must_be_explained_where_it_determines_ppk():
    flatness = [0.01, 0.02, 0.015, 0.03, 0.012]
    with pytest.raises(bayesnorm.Refusal, match="zero_boundary=True"):
        bayesnorm.fit(flatness, lsl=0, usl=0.1)
    one_sided = bayesnorm.fit(flatness, usl=0.1).ppk.median
    assert bayesnorm.fit(flatness, lsl=0, usl=0.1, zero_boundary=True).ppk.median == one_sided
    assert bayesnorm.fit(flatness, lsl=0, usl=0.1, zero_boundary=False).ppk.median < 1
    assert bayesnorm.fit(flatness, lsl=0, usl=0.032).ppk.median < 1
    assert bayesnorm.fit([*flatness, -0.001], lsl=0, usl=0.1, zero_boundary=True).ppk.median < 1
    with pytest.raises(bayesnorm.Refusal, match="not above 0"):
        bayesnorm.fit(flatness, lsl=0, zero_boundary=True)


def test_counts_are_exact_for_each_group_of_a_long_file(tmp_path):
    generator = np.random.default_rng(0)
    groups = generator.integers(3, size=150_000)
    values = np.round(generator.normal(size=len(groups)), 1)
    limits = np.array([0.3, 1.1, 9])[groups]
    rows = zip(groups.tolist(), values.tolist(), limits.tolist(), strict=True)
    lines = (f"g{group},{value},{limit},{group % 2}{value > 0}\n" for group, value, limit in rows)
    (tmp_path / "long.csv").write_text("part,y (mm),high,lot\n" + "".join(lines))
    fit = bayesnorm.fit(
        tmp_path / "long.csv", column=2, by="part", batch="lot", lsl="-0.2 cm", usl="high"
    )
    for group in range(3):
        expected = np.sum((groups == group) & ((values < -2) | (values > limits)))
        assert fit[f"g{group}"].sample_capability.out_of_spec_count == expected


def test_a_grouped_report_starts_with_its_verdicts():
    frame = {"y": NORMAL, "part": np.array(list("abcde"))[np.arange(125) % 5]}
    fit = bayesnorm.fit(frame, by="part", usl=106, require="ppk > 1.33")
    lines = str(fit).splitlines()
    assert lines[0].startswith("5 groups: ") and "verdict" in lines[2]
    page = fit.to_html()
    assert page.index("5 groups: ") < page.index('class="answer"') < page.index("<img")


@pytest.mark.parametrize(
    ("earlier", "require", "is_met"),
    [
        (SKEWED - 900, "ppk > 1.33", False),
        (SKEWED - 900, "mu < 102", True),
        (NORMAL + 3 * np.sin(np.arange(125) / 9), "mu < 102", False),
        (np.sort(NORMAL), "mu < 102", True),
    ],
)
def test_a_chain_of_priors_keeps_a_withheld_verdict(earlier, require, is_met):
    fit = bayesnorm.fit(earlier)
    for values in ([100.1, 101.2, 100.6], [100.9, 100.2]):
        fit = bayesnorm.fit(values, prior_from=fit, usl=111, require=require)
        assert fit.probability(require) > 0.95 and fit.passed == is_met


def test_a_bounded_feature_is_not_sent_to_the_log_scale():
    fit = bayesnorm.fit(np.exp(NORMAL - 100), lsl=0, usl=50, zero_boundary=True)
    assert "log=True" not in str(fit.warnings) and "not modelled" in fit.to_html()
