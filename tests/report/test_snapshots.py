"""Complete reports are compared with snapshots. Run this module to regenerate them."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

SNAPSHOTS = Path(__file__).parent / "snapshots"
FEATURES = "cmm.tsv --column actual --by feature"
GATE = "compare old.txt new.txt --log --model t --require 'ratio < 1.02' --undecided pass"
COMMANDS = {
    "prior.txt": "summary demo.csv --mu0 100 --kappa0 2 --nu0 3 --sigma0 15 --coverage 0.9",
    "check.txt": "check newcomb.csv --seed 0",
    "capability.md": "summary shafts.csv --lsl 24.95 --usl 25.05 --require 'ppk > 1.33'",
    "features.txt": f"summary {FEATURES} --lsl low --usl high --coverage 0.99",
    "autocorrelation.txt": "summary newcomb.csv --model ar1",
    "pairs.txt": f"compare {FEATURES} --pair-by part",
    "comparison.txt": "compare hyperfine.json --log --prob 'ratio < 1'",
    "gate.txt": GATE,
    "gate.md": GATE,
}


def build_arguments(name):
    output_format = "markdown" if name.endswith(".md") else "text"
    return [*shlex.split(COMMANDS[name]), "--format", output_format]


@pytest.mark.parametrize("name", COMMANDS)
def test_report_matches_snapshot(cli, monkeypatch, name):
    monkeypatch.chdir(ROOT / "sample_data")
    completed = cli(*build_arguments(name))
    assert completed.out + completed.err == (SNAPSHOTS / name).read_text(encoding="utf-8")


if __name__ == "__main__":
    for name in COMMANDS:
        command = [sys.executable, "-m", "bayesnorm", *build_arguments(name)]
        process = subprocess.run(command, cwd=ROOT / "sample_data", capture_output=True)
        (SNAPSHOTS / name).write_bytes(process.stdout + process.stderr)
