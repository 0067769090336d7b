"""`met` must hold under the lognormal and the batch alternatives, where the data support them."""

import numpy as np
import pytest
from scipy import stats

import bayesnorm
from bayesnorm.diagnostics.alternatives import compute_lognormal_log_ratio

DAYS = {
    "day": np.repeat(["Mon", "Tue", "Wed"], 3),
    "y": [10.12, 10.18, 10.09, 10.41, 10.36, 10.47, 9.95, 10.02, 9.91],
}


def list_codes(result):
    return [warning.code for warning in result.warnings]


def compute_met_rate(samples, **options):
    table = {"study": np.repeat(np.arange(len(samples)), samples.shape[1]), "y": samples.ravel()}
    table |= {
        name: np.tile(labels, len(samples)) for name, labels in options.pop("columns", {}).items()
    }
    fit = bayesnorm.fit(table, column="y", by="study", require="ppk > 1.33", **options)
    return np.mean(fit.answers[0].verdicts == "met")


def test_skewed_process_is_rarely_passed():
    samples = np.random.default_rng(0).lognormal(0, 0.5, (400, 30))
    usl = np.exp(3 * 1.03 * 0.5)
    assert compute_met_rate(samples, usl=usl, model="normal") > 0.4
    assert compute_met_rate(samples, usl=usl) <= 0.1


def test_capable_process_with_lot_effects_is_passed():
    generator = np.random.default_rng(1)
    lot_effects = generator.normal(0, 0.6, (100, 25)).repeat(5, axis=1)
    samples = 1000 + lot_effects + generator.normal(0, 0.8, (100, 125))
    lots = {"lot": [f"L{index // 5}" for index in range(125)]}
    assert compute_met_rate(samples, lsl=991, usl=1009, columns=lots) >= 0.9


def test_normal_data_with_small_cv_lose_nothing_to_the_lognormal():
    samples = np.random.default_rng(2).normal(25, 0.01, (200, 30))
    limits = {"lsl": 24.94, "usl": 25.06}
    plain = compute_met_rate(samples, model="normal", **limits)
    assert compute_met_rate(samples, **limits) > plain - 0.06


def test_message_gives_the_alternative_its_probability_and_its_option():
    fit = bayesnorm.fit(DAYS, require="mu > 10")
    expected = bayesnorm.fit(DAYS, batch="day").probability("mu > 10")
    assert not fit.passed and list_codes(fit) == ["batch_effect"]
    assert f"under batch='day', P = {expected:.4f}" in str(fit) or "model='ar1'" in str(fit)
    assert bayesnorm.fit(DAYS, require="mu > 10", model="normal").passed


@pytest.mark.parametrize("seed", range(8))
def test_batch_effect_follows_anova(seed):
    generator = np.random.default_rng(seed)
    values = generator.normal(50, 1, (6, 4)) + generator.normal(0, 0.6, (6, 1))
    table = {"lot": np.repeat(list("abcdef"), 4), "y": values.ravel()}
    is_significant = stats.f_oneway(*values).pvalue < 0.05
    assert ("batch_effect" in list_codes(bayesnorm.fit(table))) == is_significant


def test_interleaved_numbers_and_sorted_values_are_no_batches():
    numbered = DAYS | {"day": np.repeat([1, 2, 3], 3)}
    order = np.arange(9).reshape(3, 3).T.ravel()
    for rows in (order, np.argsort(DAYS["y"])):
        table = {name: np.array(column)[rows] for name, column in numbered.items()}
        assert "batch_effect" not in list_codes(bayesnorm.fit(table, column="y"))


def test_comparison_consults_shared_batches_as_blocks():
    generator = np.random.default_rng(3)
    day = np.repeat(list("abcdef"), 8)
    effects = generator.normal(0, 1, 6).repeat(8)
    before, after = (
        {"day": day, "y": effects + shift + generator.normal(0, 1, 48)} for shift in (0, 2)
    )
    comparison = bayesnorm.compare(before, after, require="difference > 0.5")
    assert "batch_effect" in list_codes(comparison) and comparison.passed


def test_censored_likelihood_ratio_matches_scipy():
    values = np.random.default_rng(4).lognormal(2, 1, 40).round(2)
    is_censored = (values < 4) | (values > 30)
    cells = ["<4" if y < 4 else ">30" if y > 30 else str(y) for y in values]
    fit = bayesnorm.fit(cells)

    def maximize_likelihood(transform):
        measured, (low, high) = transform(values[~is_censored]), transform(np.array([4.0, 30.0]))
        left, right = [low] * sum(values < 4), [high] * sum(values > 30)
        normal = stats.norm(*stats.norm.fit(stats.CensoredData(measured, left=left, right=right)))
        return normal.logpdf(measured).sum() + normal.logcdf(left).sum() + normal.logsf(right).sum()

    jacobian = np.log(values[~is_censored]).sum()
    expected = maximize_likelihood(np.log) - jacobian - maximize_likelihood(np.asarray)
    assert compute_lognormal_log_ratio(fit.fitted.data) == pytest.approx([expected], abs=1e-4)


def test_skewed_censored_data_get_the_warning_and_normal_ones_do_not():
    generator = np.random.default_rng(5)
    for values, expected in (
        (generator.lognormal(2.5, 1, 60), True),
        (generator.normal(6, 2, 40), False),
    ):
        cells = ["<5" if y < 5 else f"{y:.3f}" for y in values]
        assert ("non_normal" in list_codes(bayesnorm.fit(cells))) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"batch": "lot", "require": "ppk > 1.33"},
        {"batch": "lot", "require": "cpk > 1.33"},
        {"mu0": 1, "kappa0": 0.01, "nu0": 0.01, "sigma0": 0.5, "require": "ppk > 1.33"},
    ],
    ids=["batches", "cpk", "prior"],
)
def test_the_lognormal_alternative_applies_under_other_options(options):
    generator, labels = np.random.default_rng(0), np.repeat(np.arange(30), 30)
    table = {"y": generator.lognormal(0, 0.5, 900), "g": labels, "lot": np.arange(900) // 5}
    fit = bayesnorm.fit(table, column="y", by="g", usl=4.69, **options)
    assert np.mean(fit.answers[0].probability >= 0.95) > 0.45
    assert np.mean(fit.answers[0].verdicts == "met") < 0.15  # of only 30 studies


def test_the_lognormal_alternative_applies_to_paired_groups():
    x, y = np.exp(0.5 * stats.norm.ppf(np.random.default_rng(3).uniform(0.1, 0.9, (2, 30))))
    options = {"usl": 3, "require": "ppk > 1.33"}
    expected = bayesnorm.compare(x, y, **options).groups.answers[0].reasons
    paired = bayesnorm.compare(x, y, paired=True, **options).groups.answers[0].reasons
    assert any(expected) and list(paired) == list(expected)


@pytest.mark.parametrize("is_table", [False, True])
def test_the_lognormal_alternative_applies_to_long_data(is_table):
    y = np.random.default_rng(1).lognormal(0, 0.05, 300_000)
    fit = bayesnorm.fit({"y": y} if is_table else y, usl=np.exp(0.199), require="ppk > 1.33")
    assert "lognormal" in fit.answers[0].reasons[0]


def generate_lots():
    """Return 10 lots of 10, whose effects alternate so that they are not taken for drift."""
    generator = np.random.default_rng(0)
    y = np.repeat(np.resize([0.7, -0.3], 10), 10) + generator.normal(0, 1, 100)
    return {"y": y, "lot": [f"L{row // 10}" for row in range(100)]}


@pytest.mark.parametrize("pairing", [{"paired": True}, {"pair_by": "id"}])
def test_paired_differences_are_tested_for_batch_effects(pairing):
    table, ids = generate_lots(), [f"s{row}" for row in range(100)]
    before = np.random.default_rng(1).normal(50, 10, 100)
    sides = [table | {"y": y, "id": ids} for y in (before, before + table["y"])]
    comparison = bayesnorm.compare(*sides, column="y", require="difference > 0", **pairing)
    assert comparison.answers[0].probability >= 0.95 and not comparison.passed
    assert "batch_effect" in [warning.code for warning in comparison.pairs.warnings]


def test_batches_are_found_despite_a_blank_label_and_many_other_columns():
    table = {f"note{index}": ["ok"] * 100 for index in range(20)} | generate_lots()
    table["lot"][14] = ""
    assert "batch_effect" in [warning.code for warning in bayesnorm.fit(table).warnings]
