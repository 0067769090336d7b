"""A benchmark regression gate: measure all benchmarks, then only the k failures again.

Usage: python benchmark_gate.py COMMAND [ARGUMENT ...]

`COMMAND ... SIDE OUTPUT [NAME ...]` must run the benchmarks of SIDE, `old` or `new`, in one
process, and write the tool's output to the file OUTPUT. Without a NAME it runs them all.

The exit status is 0 for a pass, 3 for a regression or a result that cannot be computed, and 1 if
COMMAND fails or its output is refused.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import bayesnorm

REQUIREMENT = "ratio < 1.02"
PROCESS_COUNT = 15
ERROR_RATE = 0.05


def measure_benchmarks(command, names, level):
    """Alternate the sides, so that drift affects both, and return each benchmark's verdict."""
    with tempfile.TemporaryDirectory() as directory:
        sides = [Path(directory, "old"), Path(directory, "new")]
        for process in range(PROCESS_COUNT):
            for side in sides:
                side.mkdir(exist_ok=True)
                output = side / f"{process:04}"
                subprocess.run([*command, side.name, output, *names], check=True)
                if not output.stat().st_size:
                    sys.exit(f"{command[0]} wrote an empty OUTPUT for SIDE {side.name}.")
        return compare_processes(sides, level)


def compare_processes(sides, level):
    """Return the verdicts of the t model, which discounts slow processes, on a value for each."""
    # Column 1 holds the names. With `within`, even a single benchmark is matched by name.
    options = {"within": "1", "log": True, "require": REQUIREMENT, "undecided": "pass"}
    document = bayesnorm.compare(*sides, level=level, **options).to_dict()
    # A process with several rounds is a batch, and its value is their geometric mean.
    tables = [{"name": [], "time": []} for _ in sides]
    for row in document["matched"]:
        batches = [
            side.get("batches") for side in (row["baseline"], row["comparisons"][0]["summary"])
        ]
        for table, processes in zip(tables, batches, strict=True) if all(batches) else ():
            table["name"] += [row["within"]] * len(processes)
            table["time"] += [math.exp(process["statistics"]["mean"]) for process in processes]
    sources = [{"old": tables[0], "new": tables[1]}] if tables[0]["name"] else sides
    comparison = bayesnorm.compare(*sources, level=level, model="t", **options)
    print(comparison, flush=True)
    return extract_verdicts(document) | extract_verdicts(comparison.to_dict())


def extract_verdicts(document):
    """Return the verdict of each benchmark in a comparison's JSON, by name."""
    verdicts = {
        row["within"]: "unmatched" if row["why"].startswith("not in ") else "not computed"
        for row in document["not_compared"]
    }
    for row in document["matched"]:
        [answer] = row["comparisons"][0]["probabilities"]
        is_computed = answer["probability"] is not None
        verdicts[row["within"]] = answer["verdict"] if is_computed else "not computed"
    return verdicts


def find_blocking_benchmarks(command):
    """Return the verdict of each benchmark that fails the gate, by name."""
    verdicts = measure_benchmarks(command, [], 1 - ERROR_RATE)
    blocking = {name: verdict for name, verdict in verdicts.items() if verdict == "not computed"}
    failures = [name for name, verdict in verdicts.items() if verdict == "failed"]
    if failures:
        print(f"Rerunning {failures}", flush=True)
        verdicts = measure_benchmarks(command, failures, 1 - ERROR_RATE / len(failures))
        # A failure is cleared only by a result, and not by its absence from the rerun.
        for name in failures:
            if verdicts.get(name) not in ("met", "undecided"):
                blocking[name] = verdicts.get(name, "absent from the rerun")
    return blocking


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        blocking = find_blocking_benchmarks(sys.argv[1:])
    except (OSError, subprocess.CalledProcessError, bayesnorm.Refusal) as error:
        sys.exit(f"error: {error}")
    print(f"The gate failed: {blocking}" if blocking else "The gate passed.")
    sys.exit(3 if blocking else 0)
