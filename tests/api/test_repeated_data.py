"""--prior-from recognises data that its chain holds, from statistics that reveal no values."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesnorm
from tests.support import DEMO, ROOT, join_lines

FIRST, SECOND, THIRD = np.random.default_rng(0).normal(50, 5, (3, 30)).round(1).tolist()
COARSE = [25.01, 25.00, 24.99, 25.02, 25.00, 24.98, 25.01, 25.00, 24.99, 25.01]


def assert_refused(data, earlier, **options):
    with pytest.raises(bayesnorm.Refusal, match="allow_repeated_data=True"):
        bayesnorm.fit(data, prior_from=earlier, **options)
    bayesnorm.fit(data, prior_from=earlier, allow_repeated_data=True, **options)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("values", [FIRST, COARSE, [10.1, 10.3], [1e13 + y for y in FIRST]])
def test_repeated_or_grown_data_are_refused(values, log):
    earlier = bayesnorm.fit(values, log=log)
    assert_refused(values, earlier, log=log)
    assert_refused([values[0], None, *values[1:], *SECOND], earlier, log=log)


def test_every_batch_of_a_chain_is_recognised():
    chain = bayesnorm.fit(SECOND[:7], prior_from=bayesnorm.fit(FIRST))
    assert_refused(FIRST + THIRD, chain)
    assert_refused(SECOND, chain)
    history = bayesnorm.fit(THIRD, prior_from=chain).to_dict()["batch_history"]
    assert [(batch["batch"], batch["n"]) for batch in history] == [(1, 30), (2, 7), (3, 30)]
    deviations = np.array(FIRST) - np.mean(FIRST)
    assert history[0]["lag_one_sum"] == pytest.approx(deviations[1:] @ deviations[:-1])


def test_one_repeated_group_is_recognised_across_blocks(cli):
    values = np.random.default_rng(1).normal(5, 1, (500_000, 2)).round(4)
    Path("old.csv").write_text("g,y\n" + join_lines(f"a,{a}\nb,{b}" for a, b in values[:400_000]))
    Path("new.csv").write_text("g,y\n" + join_lines(f"a,{a + 1}\nb,{b}" for a, b in values))
    assert cli("sample", "old.csv", "--by", "g").status == 0
    message = cli.run_expecting_error(
        "summary", "new.csv", "--by", "g", "--prior-from", "out/summary.json"
    )
    assert "of 'b' start with 400,000 values" in message


def test_single_values_count_only_if_their_whole_batch_recurs():
    prior = {"mu0": 5, "kappa0": 1, "nu0": 1, "sigma0": 1}
    earlier = bayesnorm.fit({"g": ["a", "b"], "y": [4, 6]}, by="g", **prior)
    assert_refused({"g": ["a", "b"], "y": [4, 6]}, earlier, by="g")
    assert len(bayesnorm.fit({"g": ["a", "b"], "y": [4, 7]}, by="g", prior_from=earlier)) == 2


def test_repeated_summary_statistics_are_refused():
    shards = {"n": [10, 20, 5], "mean": [3.1, 3.3, 3.0], "sd": [0.5, 0.4, 0.6]}
    earlier = bayesnorm.fit({name: column[:2] for name, column in shards.items()}, stats=True)
    assert_refused(shards, earlier, stats=True)
    assert_refused(None, bayesnorm.fit(FIRST), n=30, mean=np.mean(FIRST), sd=np.std(FIRST, ddof=1))


def test_stored_fingerprints_are_ignored_and_dropped(cli):
    stored = json.loads((ROOT / "tests/fixtures/summary-v1.json").read_text())
    Path("old.json").write_text(json.dumps(stored | {"fingerprints": ["10:0123456789abcdef"]}))
    assert "count twice" in cli.run_expecting_error("summary", DEMO, "--prior-from", "old.json")
    document = cli.run_json("summary", "--prior-from", "old.json", stdin="110\n125\n")
    assert "fingerprints" not in document
    assert [batch["n"] for batch in document["batch_history"]] == [10, 2]


def test_report_title_omits_directories(cli):
    report = cli("summary", DEMO, "--format", "html").out
    heading = next(line for line in report.splitlines() if "<title>" in line)
    assert "demo.csv" in heading and "sample" not in heading
