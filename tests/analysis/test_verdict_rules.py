"""From probabilities to verdicts, and from verdicts to `passed`. Bounds come from scipy.stats."""

import itertools

import numpy as np
import pytest
from scipy import stats

import bayesnorm
from bayesnorm.diagnostics.capability import find_excess_counts
from bayesnorm.verdicts import combine_verdicts

NOISE = np.array([0.3, -1.2, 0.9, 0.1, -0.6, 1.4, -0.9, 0.0])
GROUPS = {"column": "y", "by": "g"}
MU = stats.t(len(NOISE) - 1, 0, stats.sem(NOISE))


def build_table(**samples):
    labels = [label for label, values in samples.items() for _ in values]
    return {"g": labels, "y": np.concatenate(list(samples.values())).astype(float)}


def list_messages(result):
    return [
        line for line in str(result).splitlines() if line.startswith(("requirement", "allowed"))
    ]


def test_the_worst_verdict_of_a_row_counts():
    order = ["met", "undecided", "failed"]
    rows = list(itertools.product(order, repeat=2))
    expected = [max(row, key=order.index) for row in rows]
    assert list(combine_verdicts(np.array(rows, dtype=object).T)) == expected


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_verdicts_change_at_the_level_and_at_its_complement(level):
    probabilities = np.array([level + 1e-6, level - 1e-6, 1 - level + 1e-6, 1 - level - 1e-6])
    table = build_table(**{f"g{k}": NOISE + MU.ppf(p) for k, p in enumerate(probabilities)})
    fit = bayesnorm.fit(table, **GROUPS, level=level, prob="mu < 0", require="mu > 0")
    question, requirement = fit.answers
    assert list(fit.verdicts) == ["met", "undecided", "undecided", "failed"]
    assert question.verdicts is None and question.complement == pytest.approx(probabilities)
    assert requirement.probability == pytest.approx(probabilities)
    assert [fit[label].passed for label in fit] == [True, False, False, False]
    assert fit.probability("mu > 0") == pytest.approx(probabilities)
    assert requirement[1:].complement == pytest.approx(1 - probabilities[1:])
    assert requirement[1:].probability == pytest.approx(probabilities[1:])
    assert len(requirement[1:].reasons) == 3
    printed = list_messages(fit["g1"])[0].partition(" = ")[2].partition(", below")[0]
    assert float(printed) == pytest.approx(level - 1e-6, abs=1e-9)


@pytest.mark.parametrize(("statement", "verdict"), [("mu > -1", "met"), ("mu < -1", "failed")])
def test_a_probability_equal_to_the_level_decides(statement, verdict):
    level = bayesnorm.fit(NOISE).probability("mu > -1")
    assert list(bayesnorm.fit(NOISE, level=level, require=statement).verdicts) == [verdict]


def test_a_statement_without_require_has_no_verdict():
    for result in (
        bayesnorm.fit(build_table(a=NOISE, b=[1]), **GROUPS, prob="mu > 9"),
        bayesnorm.compare(
            build_table(a=NOISE, b=NOISE), build_table(a=NOISE), prob="mu > 9", **GROUPS
        ),
    ):
        assert result.verdicts is None and result.passed
    assert bayesnorm.compare([3] * 4, NOISE, prob="sigma_ratio < 9").passed


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("difference > 2", [False, False, True]),
        ("difference >= 2", [False, True, True]),
        ("difference < 2", [True, False, False]),
        ("1.5 < difference <= 2", [False, True, False]),
    ],
)
def test_an_exact_value_follows_the_operator(statement, expected):
    samples = {"base": [5] * 3, "a": [6.5] * 3, "b": [7] * 3, "c": [7.5] * 3, "d": 5 + NOISE}
    [answer] = bayesnorm.compare(samples, require=statement).answers
    assert list(answer.probability[:3]) == expected
    assert list(answer.verdicts[:3]) == ["met" if is_true else "failed" for is_true in expected]
    assert answer.complement == pytest.approx(1 - answer.probability)
    inexact = bayesnorm.fit(NOISE).probability(statement.replace("difference", "mu"))
    assert answer.probability[3] == pytest.approx(inexact)


@pytest.mark.parametrize(
    ("scales", "shift", "verdict"),
    [
        ((1, 1), 0, "met"),
        ((20, 1), -50, "failed"),
        ((1, 20), -50, "failed"),
        ((5, 1), -50, "undecided"),
        ((1, 1), 50, "failed"),
    ],
)
def test_a_comparison_needs_its_own_requirements_and_those_of_both_groups(scales, shift, verdict):
    samples = scales[0] * NOISE, scales[1] * NOISE + shift
    comparison = bayesnorm.compare(*samples, require=["difference < 5", "sigma < 5"])
    assert list(comparison.verdicts) == [verdict]
    assert comparison.passed == comparison["2"].passed == (verdict == "met")


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_change_is_decided_where_the_equal_tailed_interval_excludes_zero(level):
    test = stats.ttest_ind(NOISE, NOISE)
    half_width = test.confidence_interval(level).high
    shifts = half_width * np.array([1.001, 0.999, -0.999, -1.001])
    old = build_table(**{f"g{index}": NOISE for index in range(4)})
    new = old | {"y": old["y"] + shifts.repeat(len(NOISE))}
    options = GROUPS | {"equal_variance": True, "level": level}
    increase = bayesnorm.compare(old, new, **options).increase
    assert list(increase.verdicts) == ["met", "undecided", "undecided", "failed"]
    assert (
        bayesnorm.compare(old, new, **options, require="difference < 9").increase.verdicts is None
    )
    assert bayesnorm.compare(NOISE, NOISE + 9).increase.verdicts is None


@pytest.mark.parametrize("undecided", ["fail", "pass"])
@pytest.mark.parametrize(
    ("new", "is_waivable"), [({"a": NOISE}, True), ({"a": NOISE, "b": [1]}, False)], ids=str
)
def test_only_an_unmatched_label_can_be_waived(new, is_waivable, undecided):
    tables = build_table(a=NOISE, b=NOISE), build_table(**new)
    comparison = bayesnorm.compare(*tables, **GROUPS, require="difference < 9", undecided=undecided)
    assert comparison.passed == (is_waivable and undecided == "pass")
    assert len(comparison.warnings) == 1
    [message] = list_messages(comparison)
    assert f"'b' could not be {'compared' if is_waivable else 'computed'}" in message


def test_a_group_that_is_too_small_blocks():
    table = build_table(a=NOISE, b=[1])
    fit = bayesnorm.fit(table, **GROUPS, require="mu < 9", undecided="pass")
    assert not fit.passed and [warning.code for warning in fit.warnings] == ["group_too_small"]


def test_a_probability_that_cannot_be_computed_blocks():
    samples = {"base": NOISE, "constant": [3] * 4, "varying": NOISE}
    comparison = bayesnorm.compare(samples, require="sigma_ratio < 9", undecided="pass")
    assert list(comparison.verdicts) == ["undecided", "met"] and not comparison.passed
    [message] = list_messages(comparison)
    assert "for 'constant' could not be computed" in message


def test_the_overflow_of_an_interval_is_refused():
    """With n = 2, the upper limit of sigma2 is s²/χ², where χ² is at (1 − level)/2."""
    options = GROUPS | {"level": 1 - 1e-6}
    sd = np.sqrt(np.finfo(float).max * stats.chi2.ppf(5e-7, 1))
    below, above = (build_table(a=NOISE, b=[0, x * np.sqrt(2) * sd]) for x in (0.99, 1.01))
    assert np.isfinite(bayesnorm.fit(below, **options).sigma2.eti).all()
    for function in (bayesnorm.fit, bayesnorm.compare):
        with pytest.raises(bayesnorm.Refusal, match="does not fit a floating-point number"):
            function(above, **options)
    prior = {"mu0": 0, "kappa0": 1, "nu0": 0.001, "sigma0": 1}
    with pytest.raises(bayesnorm.Refusal, match="does not fit a floating-point number"):
        bayesnorm.fit(build_table(a=NOISE, b=[np.nan]), **GROUPS, **prior)


@pytest.mark.parametrize("options", [{"paired": True}, {"batch": "lot"}, {}], ids=str)
def test_a_selected_comparison_keeps_its_probability(options):
    table = build_table(a=NOISE, b=NOISE[::-1] + 0.2, c=2 * NOISE - 0.1)
    table["lot"] = np.arange(24) % 4
    comparison = bayesnorm.compare(table, **GROUPS, **options)
    assert comparison.labels == ("b", "c")
    expected = comparison.probability("difference > 0")[1]
    assert comparison["c"].probability("difference > 0") == pytest.approx(expected)
    assert len(comparison["c"].groups) == 2


@pytest.mark.parametrize("count", [1, 20, 21, 23])
def test_failures_are_named_worst_first_up_to_a_limit(count):
    table = build_table(**{f"g{index}": NOISE - 2 - index for index in range(count)})
    fit = bayesnorm.fit(table, **GROUPS, require="mu > 0", undecided="pass")
    messages = list_messages(fit)
    assert not fit.passed and f"for 'g{count - 1}', below 0.95: failed" in messages[0]
    assert len(messages) == min(count, 21)
    assert (f"for {count - 20} more: failed" in messages[-1]) == (count > 20)


@pytest.mark.parametrize("undecided", ["fail", "pass"])
def test_undecided_rows_share_one_message(undecided):
    table = build_table(a=NOISE, b=NOISE + 0.1, c=NOISE + 5)
    fit = bayesnorm.fit(table, **GROUPS, require=["mu > 0", "mu > 0.1"], undecided=undecided)
    [message] = list_messages(fit)
    assert fit.passed == message.startswith("allowed") == (undecided == "pass")
    assert "P(mu > 0) = 0.5000 for 'a', below 0.95: undecided; also undecided: 'b'; " in message
    assert message.endswith("says how many more values may decide it.")
    assert message.count("also undecided") == 2


def test_a_plan_is_suggested_only_if_it_can_decide_each_undecided_row():
    with_outlier = np.insert(NOISE, 3, 30)
    for result in (
        bayesnorm.fit(NOISE, model="t", require="mu > 0"),
        bayesnorm.fit(with_outlier, require=["mu > 3", "y_new < 99"]),
        bayesnorm.fit(build_table(a=with_outlier, b=NOISE + 99), **GROUPS, require="y_new < 99"),
    ):
        [message] = list_messages(result)
        assert "undecided" in message and "how many more values" not in message


def test_the_normal_model_can_fail_but_not_pass_a_comparison_under_t():
    base = np.random.default_rng(0).normal(size=60)
    spikes = 40 * (np.arange(60) % 6 == 0)
    samples = {"base": base, "constant": [9] * 3, "up": base + spikes, "down": base + 2 - spikes}
    options = {"model": "t", "paired": False, "prob": "difference < 1"}
    require = ["difference < 1", "sigma_ratio < 99"]
    comparison = bayesnorm.compare(samples, require=require, **options)
    question, location, spread = comparison.answers
    assert list(location.probability > 0.95) == [False, True, False]
    assert stats.ttest_ind(samples["up"] - 1, base, equal_var=False).pvalue < 0.05
    assert list(location.verdicts) == ["failed"] * 3 and question.verdicts is None
    assert [bool(reason) for reason in location.reasons] == [False, True, False]
    assert list(spread.verdicts) == ["undecided", "met", "met"]


def test_the_normal_model_uses_the_unit_of_each_comparison():
    old = {"g": ["a"] * 8 + ["b"] * 8, "unit": ["mm"] * 8 + ["cm"] * 8, "y": [*NOISE, *NOISE]}
    new = old | {"y": [0] * 8 + [*NOISE + 2]}
    comparison = bayesnorm.compare(old, new, **GROUPS, model="t", require="difference > 5 mm")
    assert list(comparison.units) == ["mm", "cm"] and list(comparison.verdicts) == ["failed", "met"]


def test_a_requirement_that_the_detected_model_cannot_answer_is_refused():
    with pytest.raises(bayesnorm.Refusal, match="effect_size"):
        bayesnorm.compare(["<1", "2", "4", "3"], NOISE, require="effect_size > 9")


def test_the_overall_ratio_omits_zero_and_infinite_ratios():
    old = build_table(a=[1] * 3, b=[2] * 3, c=[0] * 3, d=[4] * 3)
    new = build_table(a=[8] * 3, b=[1] * 3, c=[3] * 3, d=[0] * 3)
    assert bayesnorm.compare(old, new, **GROUPS, log=True).overall_ratio == pytest.approx(2)
    assert bayesnorm.compare(old, new, **GROUPS).overall_ratio is None
    assert bayesnorm.compare(old, new, **GROUPS, log=True)["c"].overall_ratio is None
    assert bayesnorm.compare([1] * 3, [2] * 3, log=True).overall_ratio is None


def test_excess_counts_follow_their_definition():
    counts, n, medians = np.reshape(
        np.meshgrid([0.0, 1, 2, 5, 200], [8.0, 500], np.geomspace(1e-7, 0.3, 400)), (3, -1)
    )
    counts = np.minimum(counts, n)

    class Proportion:
        def __init__(self, medians):
            self.distribution, self.medians = stats.lognorm(0.5, scale=medians), medians

        def __getitem__(self, rows):
            return Proportion(self.medians[rows])

        def compute_tails(self, x):
            return self.distribution.cdf(x), self.distribution.sf(x)

    p = Proportion(medians).distribution.ppf(0.95)
    is_excess = (counts > 2 * n * p) & (stats.binom.sf(counts - 1, n, p) < 0.005)
    rows = find_excess_counts(counts, n, {"out_of_spec": Proportion(medians)})
    assert list(rows) == list(np.flatnonzero(is_excess))


@pytest.mark.parametrize(("lot_count", "lot_size"), [(4, 3), (8, 150)])
def test_instability_follows_its_definition(lot_count, lot_size):
    """Small lots reach the threshold of the p-value last, and large ones that of tau/sigma."""
    within, between = (stats.zscore(np.arange(count), ddof=1) for count in (lot_size, lot_count))
    critical_f = stats.f.isf(0.005, lot_count - 1, lot_count * (lot_size - 1))
    spreads = [0, *np.sqrt(critical_f / lot_size * np.array([0.99, 1.01])), 0.32, 0.335]
    values = 5 * (np.multiply.outer(spreads, between)[..., None] + within)
    group, lot, _ = np.indices(values.shape).reshape(3, -1)
    fit = bayesnorm.fit(
        {"y": values.ravel(), "g": group, "lot": lot}, **GROUPS, batch="lot", usl=99
    )
    is_significant = stats.f_oneway(*values.swapaxes(0, 1), axis=1).pvalue < 0.005
    expected = is_significant & (3 * fit.tau.median > fit.sigma.median)
    assert 0 < expected.sum() < 4 and list(fit.has_warning("unstable")) == list(expected)


def test_capability_without_batches_is_not_unstable():
    assert not bayesnorm.fit(NOISE, usl=9).warnings


@pytest.mark.parametrize("order", [1, -1])
def test_a_side_without_a_unit_shares_that_of_the_other(order):
    sides = ([f"{y} mm" for y in NOISE], NOISE)[::order]
    require = ["difference < 0.2 cm", "difference < 0.2 mm"]
    comparison = bayesnorm.compare(*sides, require=require)
    assert [answer.verdicts[0] for answer in comparison.answers] == ["met", "undecided"]
