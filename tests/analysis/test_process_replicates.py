"""In a directory of benchmark outputs, each file is one replicate."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesnorm

GATE = {"log": True, "require": "ratio < 1.02", "undecided": "pass"}
OFFSETS = np.array([0.0, 0.1, -0.08, 0.05])


def write_outputs(directory, **timings):
    """Each benchmark's timings have a row for each process."""
    directory.mkdir()
    for process, rows in enumerate(zip(*timings.values(), strict=True)):
        benchmarks = [
            {"name": name, "stats": {"data": list(row)}}
            for name, row in zip(timings, rows, strict=True)
        ]
        (directory / f"{process}.json").write_text(json.dumps({"benchmarks": benchmarks}))
    return directory


def simulate_rounds(offsets, seed=0):
    return np.exp(offsets[:, None] + np.random.default_rng(seed).normal(0, 0.005, (4, 30)))


def build_table(timings, side):
    return {"process": [f"{side}{row}" for row in np.arange(4).repeat(30)], "t": timings.ravel()}


def test_files_are_independent_batches_and_not_blocks(tmp_path):
    before, after = simulate_rounds(OFFSETS), simulate_rounds(OFFSETS + 0.06, seed=1)
    old, new = write_outputs(tmp_path / "old", a=before), write_outputs(tmp_path / "new", a=after)
    expected = bayesnorm.compare(
        build_table(before, "old"), build_table(after, "new"), batch="process", log=True
    )
    fits = [bayesnorm.fit(side, log=True) for side in (old, new)]
    for comparison in (bayesnorm.compare(old, new, **GATE), bayesnorm.compare(*fits, **GATE)):
        assert comparison.passed and comparison.ratio.eti == pytest.approx(expected.ratio.eti)
    assert not bayesnorm.compare(old, new, model="normal", **GATE).passed
    assert bayesnorm.compare(old, new, batch="file", **GATE).method == "blocked"


def test_one_run_in_each_file_is_one_value(tmp_path):
    before, after = np.exp(OFFSETS), np.exp(OFFSETS[::-1] + 0.7)
    expected = bayesnorm.compare(before, after, log=True).ratio.eti
    for name, others in (("alone", {}), ("mixed", {"b": simulate_rounds(OFFSETS)})):
        old = write_outputs(tmp_path / f"old-{name}", a=before[:, None], **others)
        new = write_outputs(tmp_path / f"new-{name}", a=after[:, None], **others)
        comparison = bayesnorm.compare(old, new, within="name", **GATE)
        assert not comparison.passed and comparison["a"].ratio.eti == pytest.approx(expected)


def test_a_side_with_one_process_does_not_pass(tmp_path):
    timings = simulate_rounds(OFFSETS)
    old = write_outputs(tmp_path / "old", a=timings)
    new = write_outputs(tmp_path / "new", a=timings[:1])
    with pytest.raises(bayesnorm.Refusal, match="only one batch"):
        bayesnorm.compare(old, new, **GATE)
    with pytest.raises(bayesnorm.Refusal, match="is not such a directory"):
        bayesnorm.compare(old, new / "0.json", **GATE)
    assert bayesnorm.fit(new).to_dict()["groups"][0]["model"] == "normal"


def test_file_is_a_column_unless_the_name_is_taken(cli):
    Path("plain").mkdir()
    Path("named").mkdir()
    for name in ("a.csv", "b.csv"):
        Path("plain", name).write_text("1.5\n2.5\n4\n")
        Path("named", name).write_text("file,y\nx,1.5\nx,2.5\n")

    def list_groups(directory, column):
        groups = cli.run_json("summary", directory, "--by", column)["groups"]
        return [group["group"] for group in groups]

    assert list_groups("plain", "file") == list_groups("named", "_file") == ["a.csv", "b.csv"]
    assert list_groups("named", "file") == ["x"]
    assert cli.run_json("summary", "plain", "--where", "file = b.csv")["data"]["n"] == 3
