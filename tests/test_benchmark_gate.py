"""The documented benchmark gate, on a simulated benchmark tool."""

import json
import runpy
import subprocess
import sys

import numpy as np
import pytest

import bayesnorm
from tests.support import ROOT

SCRIPT = str(ROOT / "configs/benchmark_gate.py")
ODD_NAME = "-k [a b]'\"$(x)*\n=1,µ"


@pytest.fixture
def run_gate(monkeypatch):
    """Run the script on `new` sides that have the given ratios, by name, in the two passes."""

    def run(first_ratios, rerun_ratios=None, single_run=None, round_count=1, spike=1):
        generator, rerun_names, levels = np.random.default_rng(0), set(), set()

        def run_tool(arguments, check):
            _, side, output, *names = arguments
            rerun_names.update(names)
            ratios = rerun_ratios if names else first_ratios
            times = {
                name: (ratio if side == "new" else 1) * generator.normal(1, 0.01)
                for name, ratio in ratios.items()
                if (ratio or side == "old") and (name != single_run or output.name == "0000")
            }
            rounds = generator.normal(spike if output.name == "0003" else 1, 0.001, round_count)
            entries = [
                {"name": name, "stats": {"data": list(time * rounds)}}
                for name, time in times.items()
            ]
            output.write_text(json.dumps({"benchmarks": entries}))

        def record_level(*sides, compare=bayesnorm.compare, **options):
            levels.add(options["level"])
            return compare(*sides, **options)

        with monkeypatch.context() as patch, pytest.raises(SystemExit) as exit_info:
            patch.setattr(subprocess, "run", run_tool)
            patch.setattr(bayesnorm, "compare", record_level)
            patch.setattr(sys, "argv", [SCRIPT, "tool"])
            runpy.run_path(SCRIPT, run_name="__main__")
        return exit_info.value.code, rerun_names, levels

    return run


def test_unchanged_and_removed_benchmarks_pass_without_a_rerun(run_gate):
    assert run_gate({"a": 1, "removed": None}) == (0, set(), {0.95})


@pytest.mark.parametrize(("rerun_ratio", "status"), [(1, 0), (None, 3)])
def test_only_failures_are_rerun_at_the_adjusted_level(run_gate, rerun_ratio, status):
    actual = run_gate({"a": 1, "b": 1.1, ODD_NAME: 1.1}, {"b": 1, ODD_NAME: rerun_ratio})
    assert actual == (status, {"b", ODD_NAME}, {0.95, 0.975})


@pytest.mark.parametrize(("rerun_ratios", "status"), [({"b": 1}, 0), ({"other": 1}, 3)])
def test_a_single_failure_is_cleared_only_by_its_own_result(run_gate, rerun_ratios, status):
    assert run_gate({"a": 1, "b": 1.1}, rerun_ratios)[0] == status


@pytest.mark.parametrize("round_count", [1, 5])
def test_a_regression_is_found_despite_a_slow_process(run_gate, round_count):
    actual = run_gate({"a": 1, ODD_NAME: 1.1}, {ODD_NAME: 1.1}, round_count=round_count, spike=3)
    assert actual[:2] == (3, {ODD_NAME})


def test_a_row_that_cannot_be_computed_fails(run_gate):
    assert run_gate({"a": 1, "b": 1.1, "c": 1}, {"b": 1}, single_run="c")[0] == 3


@pytest.mark.parametrize("program", ["exit 7", "true", ': > "$2"'])
def test_a_crash_or_a_missing_output_fails(monkeypatch, program):
    monkeypatch.setattr(sys, "argv", [SCRIPT, "sh", "-c", program, "sh"])
    with pytest.raises(SystemExit, match=r"error: |empty OUTPUT"):
        runpy.run_path(SCRIPT, run_name="__main__")
