"""Each warning names a remedy, and applying the remedy removes the warning."""

import re
import shlex

import numpy as np
import pytest
from scipy import signal

from tests.support import find_sample_warnings, join_lines

NORMAL = np.random.default_rng(0).normal(size=80)


def get_warnings(cli, values, *options):
    warnings = cli.run_json("summary", *options, stdin=join_lines(values))["warnings"]
    return {warning["code"]: warning["message"] for warning in warnings}


@pytest.mark.parametrize(
    ("values", "code", "remedy"),
    [
        ([*NORMAL + 10, 60], "outlier", "--model t"),
        ([*NORMAL + 10, 60], "non_normal", "--model t"),
        (np.exp(NORMAL), "non_normal", "--log"),
        (signal.lfilter([1], [1, -0.7], NORMAL), "autocorrelation", "--model ar1"),
        (np.round(25 + 0.004 * NORMAL, 2), "rounding", "--rounded 0.01"),
    ],
)
def test_suggested_option_removes_warning(cli, values, code, remedy):
    advice = re.search(r"--\w+( t| ar1| [\d.]*\d)?", get_warnings(cli, values)[code])[0]
    assert advice == remedy and code not in get_warnings(cli, values, *shlex.split(advice))


def test_log_is_suggested_only_if_logs_pass(cli):
    generator, advice_count = np.random.default_rng(1), 0
    for shape in np.geomspace(0.3, 10, 30):
        values = generator.gamma(shape, size=150)
        if "--log" in get_warnings(cli, values).get("non_normal", ""):
            advice_count += 1
            assert not {"non_normal", "outlier"} & get_warnings(cli, values, "--log").keys()
    assert 0 < advice_count < 20


def test_batch_effects_give_no_warning_under_batch_model(cli):
    rows = [f"d{day},{3 * day**2 + y}" for day in range(4) for y in NORMAL[20 * day :][:20]]
    assert "autocorrelation" in get_warnings(cli, ["day,y", *rows])
    assert not get_warnings(cli, ["day,y", *rows], "--batch", "day")


def test_censoring_gives_no_skewness_warning(cli):
    values = np.random.default_rng(2).normal(size=400)
    assert "non_normal" in get_warnings(cli, values[values > 0.5])
    censored = [value if value > 0.5 else "<0.5" for value in values]
    assert not get_warnings(cli, censored) and "outlier" in get_warnings(cli, [*censored, 40])


@pytest.mark.parametrize("n", [4, 10, 30, 300])
@pytest.mark.parametrize(("step", "max_rate"), [(0, 0.002), (0.5, 0.02), (1, 0.07)])
def test_rounding_warning_is_rare_for_fine_steps(n, step, max_rate):
    assert compute_rounding_warning_rate(n, step) <= max_rate


def test_rounding_warning_detects_coarse_steps():
    assert compute_rounding_warning_rate(30, 2) > 0.9


def compute_rounding_warning_rate(n, step):
    generator = np.random.default_rng(n)
    samples = generator.normal(size=(2000, n)) + generator.random((2000, 1)) * step
    samples = np.round(samples / step) * step if step else samples
    return sum(
        "rounding" in {warning.code for warning in warnings}
        for warnings in find_sample_warnings(samples).values()
    ) / len(samples)


def test_outlier_is_detected_with_censoring_or_batches(cli):
    values = [*10 + 0.1 * NORMAL[:8], 1000]
    assert "outlier" in get_warnings(cli, ["<9.8", *values])
    rows = [f"d{index % 3},{y}" for index, y in enumerate(values)]
    assert "outlier" in get_warnings(cli, ["day,y", *rows], "--batch", "day")


def test_combined_model_answers_warnings_of_both_parts(cli):
    values = np.round(25 + 0.005 * NORMAL, 2)
    assert "rounding" in get_warnings(cli, values)
    assert "rounding" not in get_warnings(cli, values, "--model", "t", "--rounded", 0.01)
