"""Time complete processes, interleaved, and print tables in Markdown.

Usage: run.py [peers] [library] [ratios] [pymc] [scaling] [others] [memory]
"""

import importlib.util
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cases

BENCH_DIRECTORY = Path(__file__).resolve().parent
EXECUTABLE = str(Path(sys.executable).with_name("bayesnorm"))
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
}
MAX_RUNS = 9
REQUIREMENT_NOT_MET = 3


def make_inputs(arguments):
    names = {argument for argument in arguments if re.fullmatch(r"\w+-[\de]+[\w.]*", argument)}
    if missing_names := [name for name in names if not Path(name).exists()]:
        subprocess.run([sys.executable, BENCH_DIRECTORY / "data.py", *missing_names], check=True)


def run_command(command, stdout=subprocess.DEVNULL):
    process = subprocess.run(command, env=ENVIRONMENT, stdout=stdout, stderr=subprocess.PIPE)
    if process.returncode not in (0, REQUIREMENT_NOT_MET) and b"stray cell" not in process.stderr:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{process.stderr.decode()}")
    return process


def measure_median_times(commands, time_budget, min_runs=1):
    """Return each command's median duration, from interleaved runs within `time_budget` seconds."""
    make_inputs(str(argument) for command in commands for argument in command)
    times, deadline = [[] for _ in commands], time.perf_counter() + time_budget
    for run_index in range(MAX_RUNS):
        if run_index >= min_runs and time.perf_counter() > deadline:
            break
        for durations, command in zip(times, commands, strict=True):
            start = time.perf_counter()
            run_command(command)
            durations.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def build_command(arguments):
    return [EXECUTABLE, *shlex.split(arguments)]


def print_row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells),
        "|",
        flush=True,
    )


def print_header(text_titles, number_titles):
    print_row(*text_titles, *number_titles)
    print("|---" * len(text_titles) + "|--:" * len(number_titles) + "|")


def benchmark_peers(table=cases.PEERS, min_runs=1):
    print_header(["command", "peer"], ["ours (s)", "peer (s)", "ratio"])
    for arguments, scripts in table.items():
        path = arguments.split()[1]
        scripts = [script.split() for script in scripts]
        peer_commands = [
            [sys.executable, BENCH_DIRECTORY / f"peers/{name}.py", path, *rest]
            for name, *rest in scripts
        ]
        duration, *peer_durations = measure_median_times(
            [build_command(arguments), *peer_commands], time_budget=15, min_runs=min_runs
        )
        for (name, *_), peer_duration in zip(scripts, peer_durations, strict=True):
            print_row(
                f"`{arguments}`",
                " ".join(name.split("_")[1:]),
                duration,
                peer_duration,
                peer_duration / duration,
            )


def benchmark_library():
    print_header(["`fit(...).mu.eti`, with warnings", "peer"], ["ours (ms)", "peer (ms)", "ratio"])
    run_command([sys.executable, BENCH_DIRECTORY / "library.py"], stdout=None)


def benchmark_pymc():
    if importlib.util.find_spec("pymc"):
        benchmark_peers(cases.PYMC, min_runs=3)  # so that the median excludes the run that compiles
    else:
        print("PyMC is not installed, so it is not timed.")


def benchmark_ratios():
    print_header(["command"], ["seconds", "plain summary (s)", "times as long"])
    for baseline, commands in cases.RATIOS.items():
        baseline_duration, *times = measure_median_times(
            list(map(build_command, [baseline, *commands])), time_budget=10
        )
        for arguments, duration in zip(commands, times, strict=True):
            print_row(f"`{arguments}`", duration, baseline_duration, duration / baseline_duration)


def format_flags(keywords):
    for name, value in keywords.items():
        for item in value if isinstance(value, list) else [value]:
            yield from (f"--{name.replace('_', '-')}", *([] if item is True else [str(item)]))


def benchmark_scaling():
    """Time each case at two sizes. Growth uses the API's times, which exclude imports."""
    print_header(["work", "size"], ["command (s)", "at 10×", "Python (s)", "at 10×", "growth"])
    for title, size_unit, size, function, pattern, keywords in cases.SCALING:
        inputs = [pattern.format(f"{n:.0e}".replace("+0", "")) for n in (size, 10 * size)]
        make_inputs(" ".join(inputs).split())
        command = [EXECUTABLE, {"fit": "summary"}.get(function, function), *format_flags(keywords)]
        commands = [[*command, *files.split()] for files in inputs]
        times = ["", ""] if "frame" in keywords else measure_median_times(commands, time_budget=0)
        call = [
            sys.executable,
            BENCH_DIRECTORY / "call.py",
            function,
            json.dumps(keywords),
            *inputs,
        ]
        small_duration, large_duration = map(
            float, run_command(call, subprocess.PIPE).stdout.split()
        )
        print_row(
            title,
            f"{size:,} {size_unit}",
            *times,
            small_duration,
            large_duration,
            f"{large_duration / small_duration:.1f}",
        )


def benchmark_others():
    print_header(["command"], ["seconds"])
    for arguments in cases.OTHERS:
        print_row(
            f"`{arguments}`", *measure_median_times([build_command(arguments)], time_budget=1.5)
        )


def benchmark_memory():
    print_header(["input"], ["peak memory (MB)"])
    for name, copies in cases.MEMORY:
        make_inputs([name])
        rows = f"head -n 1 {name}; for i in $(seq {copies}); do tail -n +2 {name}; done"
        with subprocess.Popen(
            rows if copies else "true", shell=True, stdout=subprocess.PIPE
        ) as producer:
            command = build_command(f"summary {'-' if copies else name} --column y -q")
            process = subprocess.Popen(command, stdin=producer.stdout, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print_row(
            f"{copies} × `{name}`, from a pipe" if copies else f"`{name}`", f"{peak / 1e6:.0f}"
        )


TABLES = {
    table.__name__.removeprefix("benchmark_"): table
    for table in (
        benchmark_peers,
        benchmark_library,
        benchmark_ratios,
        benchmark_pymc,
        benchmark_scaling,
        benchmark_others,
        benchmark_memory,
    )
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(TABLES):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in sys.argv[1:] or TABLES:
            TABLES[name]()
            print()
