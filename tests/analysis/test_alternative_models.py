"""Each branch of the sensitivity rule, against an explicit fit of the alternative model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, stats

import bayesnorm
from bayesnorm.analysis import sensitivity

GROUPS = {"column": "y", "by": "g"}
SCORES = stats.norm.ppf((np.arange(60) + 0.5) / 60)
INDEPENDENT = np.random.default_rng(0).permutation(SCORES)
DRIFTING = stats.zscore(signal.lfilter([1], [1, -0.7], np.random.default_rng(1).normal(size=60)))
SKEWED = np.exp(0.1 * INDEPENDENT)  # Its log likelihood ratio is between 0 and 1.
# Lot effects alternate, so that they are not taken for drift.
LOTS = np.repeat(list("abcdefghijkl"), 5)
WITH_LOT_EFFECTS = INDEPENDENT + np.resize([0.8, -0.8], 12).repeat(5)
WEAK_PRIOR = {"mu0": 0.9, "kappa0": 0.5, "nu0": 2, "sigma0": 0.3}


def build_table(**samples):
    labels = [label for label, values in samples.items() for _ in values]
    return {"g": labels, "y": np.concatenate(list(samples.values()))}


def get_verdicts(result):
    return [verdict for answer in result.answers for verdict in answer.verdicts]


def get_codes(result):
    return {warning.code for warning in result.warnings}


def bracket_bound(name, marginal):
    """Return two requirements: one that `marginal` just meets, and one that it just misses."""
    return [f"{name} < {marginal.quantile(p)}" for p in (0.9501, 0.9499)]


def assert_decided_by(alternative, name, data, **options):
    """Assert that `met` ends at the bound of `alternative`, before the model's own bound."""
    fit = bayesnorm.fit(data, require=bracket_bound(name, alternative), **options)
    assert get_verdicts(fit) == ["met", "undecided"]
    assert fit.answers[1].probability > 0.95 and "P = 0.9499" in fit.answers[1].reasons[0]
    return fit


def make_autocorrelated(r):
    """Return normal scores, in an order whose lag-one autocorrelation is near `r`."""
    orders = np.random.default_rng(0).permuted(np.tile(SCORES, (2000, 1)), axis=1)
    correlations = np.sum(orders[:, 1:] * orders[:, :-1], axis=1) / (SCORES @ SCORES)
    return orders[np.argmin(np.abs(correlations - r))]


def test_ar1_decides_for_autocorrelated_values():
    fit = assert_decided_by(bayesnorm.fit(DRIFTING, model="ar1").mu, "mu", DRIFTING)
    assert "under model='ar1', P" in str(fit) and "is undecided: it rests on" in str(fit)


def test_weak_autocorrelation_counts_under_the_normal_model_but_not_under_t():
    y = make_autocorrelated(0.25)
    fit = assert_decided_by(bayesnorm.fit(y, model="ar1").mu, "mu", y)
    assert not fit.warnings and not fit.if_autocorrelated
    bound = bayesnorm.fit(y, model="t").mu.quantile(0.951)
    assert bayesnorm.fit(y, model="t", require=f"mu < {bound}").passed


def test_ar1_decides_under_t_given_the_warning():
    fit = assert_decided_by(bayesnorm.fit(DRIFTING, model="ar1").mu, "mu", DRIFTING, model="t")
    assert not fit.if_autocorrelated


def test_batches_decide_for_values_with_lot_effects():
    table = {"y": WITH_LOT_EFFECTS, "lot": LOTS}
    assert_decided_by(bayesnorm.fit(table, batch="lot").mu, "mu", table)


@pytest.mark.parametrize("options", [{}, WEAK_PRIOR], ids=["noninformative", "prior"])
def test_the_lognormal_decides_a_tail_quantity(options):
    prior = {}
    if options:
        variance = np.log(1 + 0.3**2 / 0.9**2)
        prior = options | {"mu0": np.log(0.9) - variance / 2, "sigma0": np.sqrt(variance)}
        assert stats.lognorm(prior["sigma0"], scale=np.exp(prior["mu0"])).stats() == pytest.approx(
            (0.9, 0.3**2)
        )
    assert_decided_by(bayesnorm.fit(SKEWED, log=True, **prior).y_new, "y_new", SKEWED, **options)


def test_a_prior_mean_that_is_not_positive_is_dropped_for_the_lognormal():
    prior = {"mu0": 0, "kappa0": 0.01, "nu0": 0.01, "sigma0": 0.2}
    assert_decided_by(bayesnorm.fit(SKEWED, log=True).y_new, "y_new", SKEWED, **prior)


def test_a_prior_on_sigma_alone_is_carried_over_at_the_mean_of_the_data():
    sigma0 = np.sqrt(np.log(1 + 0.2**2 / SKEWED.mean() ** 2))
    alternative = bayesnorm.fit(SKEWED, log=True, nu0=5, sigma0=sigma0).y_new
    assert_decided_by(alternative, "y_new", SKEWED, nu0=5, sigma0=0.2)


def test_known_standard_errors_have_no_alternative():
    table = {"y": SKEWED, "s": np.full(60, 0.01)}
    fit = bayesnorm.fit(table, column="y", se="s", require="y_new < 9")
    assert fit.passed and not fit.describe_alternatives()


def test_the_lognormal_decides_under_batches():
    table = {"y": SKEWED, "lot": LOTS}
    alternative = bayesnorm.fit(table, batch="lot", log=True).y_new
    assert_decided_by(alternative, "y_new", table, batch="lot")


def test_the_lognormal_decides_the_mean_only_with_censored_values():
    y = np.exp(INDEPENDENT[:20]) / 10
    assert bayesnorm.fit(y, require=f"mu < {bayesnorm.fit(y).mu.quantile(0.951)}").passed
    cells = [f"<{value}" if value == y.min() else str(value) for value in y]
    fit = bayesnorm.fit(cells)
    statements = [f"{name} < {getattr(fit, name).quantile(0.951)}" for name in ("mu", "sigma")]
    fit = bayesnorm.fit(cells, require=[*statements, "mu < 100"])
    assert get_verdicts(fit) == ["undecided", "met", "met"]
    assert "for arithmetic_mean, P" in fit.answers[0].reasons[0]
    assert bayesnorm.fit(cells, model="t", require="mu < 1").passed  # It has no arithmetic mean.


@pytest.mark.parametrize(
    ("y", "options"), [(2 - SKEWED, {}), (np.exp(SKEWED), {"log": True})], ids=["left", "log"]
)
def test_the_lognormal_is_not_consulted_if_it_is_worse_or_already_in_use(y, options):
    bound = bayesnorm.fit(y, **options).y_new.quantile(0.951)
    assert bayesnorm.fit(y, require=f"y_new < {bound}", **options).passed


@pytest.mark.parametrize("options", [WEAK_PRIOR, {"rounded": 0.01}], ids=["prior", "rounded"])
def test_dependence_withholds_met_where_its_model_cannot_be_fitted(options):
    samples = {"a": INDEPENDENT, "b": DRIFTING, "c": WITH_LOT_EFFECTS, "d": np.sort(DRIFTING)}
    table = build_table(**samples)
    table = table | {"y": table["y"].round(2), "lot": np.tile(LOTS, 4)}
    table["lot"][60:120] = table["lot"][180:] = "a"
    fit = bayesnorm.fit(table, **GROUPS, require=["mu < 9", "mu > 9"], **options)
    assert get_verdicts(fit) == ["met", "undecided", "undecided", "met"] + ["failed"] * 4


@pytest.mark.parametrize(
    ("values", "columns"),
    [(DRIFTING, {}), (WITH_LOT_EFFECTS, {"lot": LOTS})],
    ids=["drift", "lots"],
)
def test_dependence_withholds_met_with_censored_values(values, columns):
    cells = [f"<{y}" if y == values.min() else str(y) for y in values]
    fit = bayesnorm.fit({"y": cells} | columns, column="y", require="mu < 9")
    assert fit.model == "censored" and not fit.passed


@pytest.mark.parametrize(
    ("earlier", "is_met"),
    [
        ({"y": INDEPENDENT}, True),
        ({"y": DRIFTING}, False),
        ({"y": WITH_LOT_EFFECTS, "lot": LOTS}, False),
    ],
    ids=["independent", "drift", "lots"],
)
def test_a_prior_from_dependent_values_withholds_met(earlier, is_met):
    fit = bayesnorm.fit(
        {"y": [-0.4, 0.1, 0.7]}, prior_from=bayesnorm.fit(earlier), require="mu < 9"
    )
    assert fit.passed == is_met


def test_each_group_is_judged_by_its_own_alternative():
    table = {"a (mm)": DRIFTING + 0.6, "b (mm)": INDEPENDENT, "c (mm)": DRIFTING - 9}
    table["d (cm)"] = DRIFTING / 10
    fit = bayesnorm.fit(table, all_columns=True, require="mu < 0.3 mm")
    assert get_verdicts(fit) == ["failed", "met", "met", "undecided"]
    assert [bool(reason) for reason in fit.answers[0].reasons] == [False, False, False, True]
    assert bayesnorm.fit(DRIFTING, require="mu < 0.3", model="normal").passed
    assert bayesnorm.fit(DRIFTING, prob="y_new < 9").answers[0].verdicts is None


def test_an_alternative_uses_the_limits_of_its_own_group():
    table = build_table(a=INDEPENDENT, b=DRIFTING, c=DRIFTING)
    table["limit"] = np.repeat([1, 4, 20], 60)
    fit = bayesnorm.fit(table, **GROUPS, usl="limit", require="ppk > 1.1")
    assert get_verdicts(fit) == ["failed", "undecided", "met"]


def test_an_alternative_does_not_change_a_failure():
    assert get_verdicts(bayesnorm.fit(DRIFTING, require="mu > 0.3")) == ["failed"]


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_ar1_decides_a_comparison_with_drift_on_either_side(sign, paired):
    samples = (INDEPENDENT / 10, DRIFTING)[::sign]
    alternative = bayesnorm.compare(*samples, paired=paired, model="ar1").difference
    require = bracket_bound("difference", alternative)
    comparison = bayesnorm.compare(*samples, paired=paired, require=require)
    assert get_verdicts(comparison) == ["met", "undecided"]


def test_both_directions_of_a_change_must_hold_under_ar1():
    old = build_table(**dict.fromkeys("abcd", INDEPENDENT / 10))
    old["y"][:60].sort()  # ar1 cannot be fitted to this side, which keeps its posterior.
    new = build_table(a=DRIFTING + 9, b=DRIFTING + 0.35, c=DRIFTING - 0.35, d=DRIFTING - 9)
    plain, checked = (bayesnorm.compare(old, new, **GROUPS, model=m) for m in ("normal", None))
    assert list(plain.increase.verdicts) == ["met", "met", "failed", "failed"]
    assert list(checked.increase.verdicts) == ["met", "undecided", "undecided", "failed"]


@pytest.mark.parametrize(
    ("y", "code"),
    [
        (np.array([0.3, -1.2, 0.9, 7, 0.1, -0.6, 0.4]), "outlier"),
        (np.tanh(9 * INDEPENDENT), "non_normal"),
    ],
    ids=["outlier", "shape"],
)
def test_a_shape_warning_withholds_a_tail_quantity_without_a_threefold_margin(y, code):
    ppk = bayesnorm.fit(y, usl=50).ppk.quantile(0.05)
    verdicts = {
        f"ppk > {0.999 * ppk / 3}": "met",
        f"ppk > {1.001 * ppk / 3}": "undecided",
        "ppk < 99": "undecided",
        "ppk > 99": "failed",
        "y_new > -99": "undecided",
        "mu < 9": "met",
    }
    fit = bayesnorm.fit(build_table(a=y, b=INDEPENDENT), **GROUPS, usl=50, require=list(verdicts))
    assert get_codes(fit) == {code} and get_verdicts(fit)[::2] == list(verdicts.values())
    assert "undecided" not in get_verdicts(fit)[1::2]


def test_an_excess_count_withholds_a_tail_quantity_whatever_its_margin():
    y = INDEPENDENT + 60 * np.isin(np.arange(60), [7, 30]) - 60 * np.isin(np.arange(60), [19, 50])
    fit = bayesnorm.fit(y, model="t", usl=50, require=["ppk > 0.1", "mu < 9"])
    assert "excess_out_of_spec" in get_codes(fit) and get_verdicts(fit) == ["undecided", "met"]


def test_an_unstable_process_withholds_only_the_within_batch_indices():
    table = {"y": WITH_LOT_EFFECTS, "lot": LOTS}
    fit = bayesnorm.fit(table, batch="lot", lsl=-99, usl=99, require=["cp > 1", "pp > 1"])
    assert get_codes(fit) == {"unstable"} and get_verdicts(fit) == ["undecided", "met"]


def test_batches_cannot_answer_beyond_the_leading_rows():
    y, lots = np.tile(WITH_LOT_EFFECTS, 2200), np.tile(LOTS, 2200)
    fit = bayesnorm.fit({"y": y, "lot": lots}, require="mu < 9")
    assert not fit.passed and "differ by 'lot'. " in fit.answers[0].reasons[0]


@pytest.mark.parametrize(
    "baseline",
    [[0] * 3, SCORES / 10, {"n": 60, "mean": 0, "sd": 0.1}],
    ids=["constant", "sorted", "statistics"],
)
def test_a_side_that_ar1_cannot_fit_keeps_its_posterior(baseline):
    sides = (baseline, DRIFTING)
    if isinstance(baseline, dict):
        sides = bayesnorm.fit(**baseline), bayesnorm.fit(DRIFTING)
    bound = bayesnorm.fit(DRIFTING, model="ar1").mu.quantile(0.95)
    require = [f"difference < {factor * bound}" for factor in (1.02, 0.98)]
    assert get_verdicts(bayesnorm.compare(*sides, require=require)) == ["met", "undecided"]


def test_a_limit_that_the_lognormal_cannot_use_leaves_met():
    assert bayesnorm.fit(SKEWED, lsl=-1, require="ppk > 1").passed


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        (SKEWED, {}, ["one-sided p < 0.05", "lognormal"]),
        (SKEWED, {"model": "t"}, ["(p < 0.005)", "lognormal"]),
        (SKEWED, {"model": "ar1"}, ["lognormal"]),
        (np.sort(SKEWED), {}, ["lognormal"]),
        (SKEWED - SKEWED.min(), {}, ["autoregression"]),
        (10 * SKEWED, {"log": True}, ["autoregression"]),
    ],
)
def test_only_applicable_alternatives_are_described(y, options, expected):
    descriptions = bayesnorm.fit(y, require="y_new < 99", **options).describe_alternatives()
    assert all(text in item for text, item in zip(expected, descriptions, strict=True))


@pytest.mark.parametrize(
    "data", [DRIFTING, {"y": WITH_LOT_EFFECTS, "lot": LOTS}], ids=["drift", "lots"]
)
def test_dependent_values_get_no_plan(data):
    with pytest.raises(bayesnorm.Refusal, match="no plan can be made"):
        bayesnorm.plan(data, margin=0.1)


def test_only_the_location_of_an_autocorrelated_group_is_estimated_under_ar1():
    estimates = bayesnorm.fit(build_table(a=INDEPENDENT, b=DRIFTING), **GROUPS).if_autocorrelated
    expected = [np.nan, bayesnorm.fit(DRIFTING, model="ar1").mu.eti[1]]
    assert list(estimates) == ["mu"]
    assert estimates["mu"].eti_upper == pytest.approx(expected, nan_ok=True)


def test_a_group_without_a_prior_has_none_under_the_lognormal():
    earlier = bayesnorm.fit(build_table(a=SKEWED[:9]), **GROUPS)
    require = bracket_bound("y_new", bayesnorm.fit(SKEWED, log=True).y_new)
    table = build_table(a=SKEWED[9:], b=SKEWED)
    fit = bayesnorm.fit(table, **GROUPS, prior_from=earlier, require=require)
    assert get_verdicts(fit)[1::2] == ["met", "undecided"]


def test_ar1_is_not_applicable_to_values_that_are_too_tied_for_t():
    tied = np.insert(np.ones(12), 5, 2)
    comparison = bayesnorm.compare(tied, tied + 1, model="t", require="difference > 0")
    assert comparison.passed and not comparison.describe_alternatives()


def test_a_required_alternative_withholds_met_where_it_gives_no_probability(monkeypatch):
    without_first_sigma = bayesnorm.compare([3] * 4, INDEPENDENT).fitted
    fit = bayesnorm.fit(build_table(a=INDEPENDENT, b=INDEPENDENT), **GROUPS, require="sigma < 9")
    [ar1] = sensitivity.list_alternatives(fit.fitted, fit.settings.require[0])

    def select_all(fit):
        return np.ones(len(fit), dtype=bool)

    alternative = replace(
        ar1, refit=lambda _: without_first_sigma, is_supported=select_all, is_required=select_all
    )
    monkeypatch.setattr(sensitivity, "list_alternatives", lambda *_: [alternative])
    assert get_verdicts(replace(fit)) == ["undecided", "met"]


def test_pairs_are_judged_by_the_drift_of_their_differences():
    before = 30 * INDEPENDENT
    comparison = bayesnorm.compare(
        before, before + DRIFTING, paired=True, require="difference < 0.3"
    )
    assert not comparison.groups.warnings and get_verdicts(comparison) == ["undecided"]


def test_the_normal_model_fails_no_comparison_under_ar1():
    sides, require = (INDEPENDENT / 10, DRIFTING), "difference > 0.3"
    assert get_verdicts(bayesnorm.compare(*sides, require=require)) == ["failed"]
    assert get_verdicts(bayesnorm.compare(*sides, model="ar1", require=require)) == ["undecided"]
