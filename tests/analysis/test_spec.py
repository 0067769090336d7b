import csv
import io

import numpy as np
import pytest
from scipy import stats

import bayesnorm
from tests.support import DEMO, ROOT

SHAFTS = (ROOT / "sample_data/shafts.csv", "--lsl", 24.95, "--usl", 25.05)
FEATURES = "feature,low,high,y\n" + "".join(
    f"{feature},{y}\n"
    for feature, values in (
        ("bore,9.9,10.1", (10.02, 9.99, 10.01, 10.04)),
        ("flatness,,0.5", (0.1, 0.25, 0.17)),
    )
    for y in values
)


def test_capability_matches_the_draws():
    fit = bayesnorm.fit(DEMO, log=True, lsl=60, usl=200)
    draws = fit.draws(200_000)
    low, high = ((np.log(limit) - draws["mu"]) / draws["sigma"] for limit in (60, 200))
    simulated = {
        "pp": (high - low) / 6,
        "ppk": np.minimum(high, -low) / 3,
        "out_of_spec": stats.norm.cdf(low) + stats.norm.sf(high),
    }
    for name, values in simulated.items():
        ends = getattr(fit, name).eti
        assert [(values < end).mean() for end in ends] == pytest.approx([0.025, 0.975], abs=0.0015)


def test_every_format_reports_capability(cli):
    result = cli.run_json(
        "summary", *SHAFTS, "--prob", "out_of_spec < 100 ppm", "--prob", "out_of_spec < 1e-4"
    )
    assert result["spec"] == {"lsl": 24.95, "usl": 25.05}
    assert len({item["probability"] for item in result["probabilities"]}) == 1
    [row] = csv.DictReader(io.StringIO(cli("summary", *SHAFTS, "--format", "csv").out))
    assert float(row["ppk_eti_lower"]) == result["ppk"]["eti"][0]
    for form in ("text", "markdown", "html"):
        text = cli("summary", *SHAFTS, "--format", form).out
        assert f"{result['ppk']['median']:.3f}" in text and " ppm" in text


def test_limits_from_columns_may_be_one_sided(cli):
    options = ("summary", "--column", "y", "--by", "feature", "--lsl", "low", "--usl", "high")
    bore, flatness = cli.run_json(*options, stdin=FEATURES)["groups"]
    assert bore["spec"] == {"lsl": 9.9, "usl": 10.1} and bore["pp"]["median"] > 1
    assert flatness["pp"] is None and flatness["ppk"]["median"] > 1
    result = cli.run_json(*options, "--require", "pp > 0.1", stdin=FEATURES, status=3)["groups"]
    assert [item["probabilities"][0]["verdict"] for item in result] == ["met", "undecided"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--usl 200 --require cpk>1.33", "overall sigma are pp and ppk"),
        ("--prob ppk>1", "needs --lsl or --usl"),
        ("--usl 200 --prob pp>1", "needs --lsl and --usl"),
        ("--prob mu<5%", "the data have none"),
        ("--usl 200 --require out_of_spec<1", "Write 1% or 1 ppm"),
        ("--lsl 200 --usl 100", "not below"),
        ("--lsl 0 --log", "not above 0"),
    ],
)
def test_invalid_spec_is_refused(cli, arguments, cause):
    completed = cli("summary", DEMO, *arguments.split())
    assert completed.status in (1, 2) and cause in completed.err


def test_bare_limit_is_refused_for_two_units(cli):
    table = "a (ms),b (s)\n1200,1.3\n1250,1.2\n1190,1.45\n"
    assert "'ms', 's'" in cli.run_expecting_error(
        "summary", "--all-columns", "--usl", 1500, stdin=table
    )
