"""Read the output of benchmark tools: each benchmark is a group, and its wall time the value."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesnorm.data.dataset import ExcludedRange, ProcessStatus
from bayesnorm.errors import LineError, NoDataError, Refusal, format_names, quote_text
from bayesnorm.reading.formats.records import RecordReader, convert_value
from bayesnorm.reading.parsing.cells import CellKind
from bayesnorm.reading.table import SAMPLE_ROW_COUNT, Column, Schema
from bayesnorm.units import get_conversion_factor

Run = dict[str, Any]

_WALL_CLOCK = "time_wall_clock"
_HYPERFINE_UNITS = {"second": "s", "byte": "B"}

GO_RESULT = re.compile(
    r"(?m)^(Benchmark\S*)[ \t]+(\d+)((?:[ \t]+(?:[-+.\deE]+|NaN|[-+]?Inf) \S+)+)[ \t\r]*$"
)
# What remains of a result line when a benchmark prints between its name and its metrics.
_GO_SPLIT_RESULT = re.compile(r"(?:Benchmark\S*\s.*|\s*\d+\s+\S+|.*\d\t *\S+) \S+/op")
_GO_CONFIGURATION = re.compile(r"([a-z][^\sA-Z:]*):(?:\s+(.*?))?\s*$")
_GO_SUCCESS = re.compile(r"PASS\s*$|ok\s")
_GO_FAILURE = re.compile(r"--- FAIL: (\S+)|^FAIL\b[ \t]*(\S*)|^(?:panic|fatal error): ")


def _create_reader(
    tool: str, runs: list[Run], time_field: str, units: Mapping[str, str], **metadata: Any
) -> RecordReader:
    """Create a reader of runs whose first field is the name. `metadata` goes to the `Schema`."""
    fields = list(dict.fromkeys(field for run in runs for field in run))
    if time_field not in fields:
        raise NoDataError(f"this output of {tool} holds no timed runs.")
    columns = []
    for field in fields:
        sample = [convert_value(run.get(field)) for run in runs[:SAMPLE_ROW_COUNT]]
        columns.append(Column(field, sample, units.get(field), is_verbatim=True))
    keys = (0, *map(fields.index, metadata.pop("key_fields", ())))
    for index in keys:
        columns[index] = replace(columns[index], stated_kind=CellKind.WORD)
    schema = Schema(
        columns,
        f"the output of {tool}",
        frozenset({"encoding"}),
        may_hold_summary_rows=False,
        default_column=fields.index(time_field),
        default_keys=keys,
        **metadata,
    )
    return RecordReader(schema, runs, fields, np.arange(1, len(runs) + 1), "run")


def open_benchmark_json(document: dict[str, Any]) -> RecordReader | None:
    """Read the JSON of hyperfine, Google Benchmark or pytest-benchmark, or return None."""
    try:
        if isinstance(document.get("results"), list):
            return _read_hyperfine(
                document["results"], document.get("primary_metric") or _WALL_CLOCK
            )
        if isinstance(document.get("benchmarks"), list):
            read_entries = _read_google_benchmark if "context" in document else _read_pytest
            return read_entries(document["benchmarks"])
    except Refusal:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError):
        pass
    return None


def _disambiguate_names(names: Sequence[str], full_names: Sequence[str]) -> list[str]:
    """Replace a shared name with its full name, and number any that are still shared."""
    name_counts, label_counts = Counter(names), Counter[str]()
    labels = []
    for name, full_name in zip(names, full_names, strict=True):
        label = full_name if name_counts[name] > 1 else name
        label_counts[label] += 1
        labels.append(label if label_counts[label] == 1 else f"{label} ({label_counts[label]})")
    return labels


def _read_hyperfine(results: list[dict[str, Any]], metric: str) -> RecordReader:
    names = [" ".join((result.get("name") or result["command"]).splitlines()) for result in results]
    parameter_sets = list(map(_get_hyperfine_parameters, results))
    full_names = []
    for name, parameters in zip(names, parameter_sets, strict=True):
        settings = ", ".join(f"{key}={value}" for key, value in parameters.items())
        full_names.append(f"{name} ({settings})" if settings else name)
    labels = _disambiguate_names(names, full_names)
    field = "time" if metric == _WALL_CLOCK else metric
    runs, failed, all_codes, units = [], [], set[int | None](), set[Any]()
    for label, parameters, result in zip(labels, parameter_sets, results, strict=True):
        measurements, exit_codes = _get_hyperfine_runs(result, metric)
        fields = {key: value for key, value in parameters.items() if key not in ("command", field)}
        runs += [{"command": label, field: float(item["value"])} | fields for item in measurements]
        units |= {item.get("unit") for item in measurements}
        all_codes |= exit_codes
        if exit_codes != {0}:
            failed.append(label)
    [unit] = units  # Output in several units is malformed.
    return _create_reader(
        "hyperfine",
        runs,
        field,
        {field: _HYPERFINE_UNITS.get(unit, unit)},
        zero_advice="hyperfine subtracts the shell's start-up, which can leave 0; run it with -N.",
        full_names=dict(zip(labels, full_names, strict=True)),
        process_status=ProcessStatus(tuple(failed), frozenset(all_codes)),
    )


def _get_hyperfine_parameters(result: dict[str, Any]) -> dict[str, Any]:
    """Return a command's parameters, which schema version 2 wraps as {"value": "1"}."""
    items = (result.get("parameters") or {}).items()
    return {key: value["value"] if isinstance(value, dict) else value for key, value in items}


def _get_hyperfine_runs(result: dict[str, Any], metric: str) -> tuple[list[Run], set[int | None]]:
    """Return a command's measurements of `metric` as in schema version 2, and its exit codes."""
    if "measurements" not in result:
        times = [{"value": time, "unit": "second"} for time in result["times"]]
        return times, set(result.get("exit_codes") or [0])
    runs = result["measurements"]
    return [run[metric] for run in runs], {run.get("exit_code") for run in runs} or {0}


def _read_google_benchmark(entries: list[dict[str, Any]]) -> RecordReader:
    def get_identity(entry: dict[str, Any]) -> tuple[str, Any]:
        return entry.get("run_name", entry["name"]), entry.get("family_index")

    iterations = [entry for entry in entries if entry.get("run_type", "iteration") == "iteration"]
    identities = dict.fromkeys(map(get_identity, iterations))
    names = [name for name, _ in identities]
    # Complexity fits are aggregates that have no runs.
    measured = (get_identity(entry)[0] for entry in entries if not entry.keys() & {"big_o", "rms"})
    if aggregated := sorted(set(measured) - set(names)):
        raise Refusal(
            f"only aggregates were kept of {format_names(aggregated)}. Run Google Benchmark again "
            "with --benchmark_repetitions=10 --benchmark_report_aggregates_only=false."
        )
    labels = dict(zip(identities, _disambiguate_names(names, names), strict=True))
    unit = iterations[0].get("time_unit", "ns")
    has_mixed_units = any(entry.get("time_unit", unit) != unit for entry in iterations)
    runs, skipped = [], set()
    for entry in iterations:
        label, run_unit = labels[get_identity(entry)], entry.get("time_unit", unit)
        if entry.get("skipped"):
            skipped.add(label)
            continue
        if not get_conversion_factor(run_unit, unit):
            raise Refusal(f"the time_unit of {quote_text(label)} is not a unit of time.")
        run = {"name": label} | {k: v for k, v in entry.items() if type(v) in (int, float)}
        for field in sorted(entry.keys() & {"real_time", "cpu_time"}):
            # As text with a unit, the time is converted like any cell, and that is reported.
            time = f"{entry[field]:.16e} {run_unit}" if has_mixed_units else float(entry[field])
            run[field] = None if entry.get("error_occurred") else time
        runs.append(run)
    failed = {labels[get_identity(entry)] for entry in iterations if entry.get("error_occurred")}
    units = {"real_time": unit, "cpu_time": unit}
    status = ProcessStatus(tuple(sorted(failed)), skipped=frozenset(skipped))
    return _create_reader(
        "Google Benchmark", runs, "real_time", units, process_status=status, is_one_process=True
    )


def _read_pytest(entries: list[dict[str, Any]]) -> RecordReader:
    full_names = [str(entry.get("fullname", entry["name"])) for entry in entries]
    labels = _disambiguate_names([entry["name"] for entry in entries], full_names)
    has_summaries = not all("data" in entry["stats"] for entry in entries)
    runs = []
    for label, entry in zip(labels, entries, strict=True):
        stats = entry["stats"]
        if has_summaries:
            runs.append(
                {"name": label, "n": stats["rounds"], "mean": stats["mean"], "sd": stats["stddev"]}
            )
        else:
            runs += [{"name": label, "time": float(time)} for time in stats["data"]]
    return _create_reader(
        "pytest-benchmark",
        runs,
        "mean" if has_summaries else "time",
        {"time": "s", "mean": "s", "sd": "s"},
        full_names=dict(zip(labels, full_names, strict=True)),
        has_summaries=has_summaries,
        is_one_process=True,
    )


def parse_go_status(lines: Sequence[str]) -> ProcessStatus:
    """Find failures, and packages without a closing line: a killed process prints nothing."""
    failed, unfinished = [], []
    package = "a benchmark"
    is_running = has_results = has_closing_line = False
    for text in lines:
        if failure := _GO_FAILURE.search(text):
            failed.append(failure[1] or failure[2] or package)
        elif text.startswith(("goos: ", "pkg: ")):
            if is_running and has_results:
                unfinished.append(package)
            package = text[4:].strip() if text.startswith("pkg:") else "a benchmark"
            is_running, has_results = True, False
        elif _GO_SUCCESS.match(text):
            is_running, has_closing_line = False, True
        elif text.startswith("signal: "):
            failed.append(package)
        else:
            has_results |= text.startswith("Benchmark")
    if is_running:
        unfinished.append(package)
    return ProcessStatus(
        failed=tuple(dict.fromkeys(failed)),
        unfinished=tuple(dict.fromkeys(unfinished)),
        has_closing_line=has_closing_line,
    )


def open_go_text(lines: Sequence[str]) -> RecordReader:
    """Read Go's benchmark text. A configuration key is a column if its value varies."""
    runs, configurations, run_lines, excluded = [], [], [], []
    configuration: dict[str, str] = {}
    for line, text in enumerate(lines, 1):
        if result := GO_RESULT.match(text):
            runs.append(_parse_go_result(result, line))
            configurations.append(configuration)
            run_lines.append(line)
        elif "/op" in text and _GO_SPLIT_RESULT.match(text):
            raise LineError(line, "this result was split by other output. Silence the benchmark.")
        elif text.strip():
            if setting := _GO_CONFIGURATION.match(text):
                configuration = configuration | {setting[1]: setting[2] or ""}
            excluded.append(ExcludedRange(line, line, "not results"))
    full_names = _qualify_go_names(runs, [settings.get("pkg", "") for settings in configurations])
    key_fields = []
    name_count = len({run["name"] for run in runs})
    for key in [key for key in configuration if key not in ("pkg", "name", "iterations")]:
        values = [settings.get(key, "") for settings in configurations]
        if len(set(values)) > 1:
            for run, value in zip(runs, values, strict=True):
                run[key] = value or "(unset)"
            if len({(run["name"], run[key]) for run in runs}) > name_count:
                key_fields.append(key)
    reader = _create_reader(
        "Go",
        runs,
        "ns/op" if any("ns/op" in run for run in runs) else list(runs[0])[2],  # the first metric
        {"ns/op": "ns", "B/op": "B"},
        key_fields=key_fields,
        excluded_ranges=excluded,
        full_names=full_names,
        process_status=parse_go_status(lines),
    )
    return replace(reader, row_lines=np.array(run_lines), row_noun="line")


def _parse_go_result(result: re.Match[str], line: int) -> Run:
    words = result[3].split()
    try:
        metrics = dict(zip(words[1::2], map(float, words[::2]), strict=True))
    except ValueError:
        raise LineError(
            line, f"{quote_text(result[0])} has a malformed number. Correct it."
        ) from None
    return {"name": result[1], "iterations": int(result[2][:18])} | metrics


def _qualify_go_names(runs: list[Run], packages: Sequence[str]) -> dict[str, str]:
    """Prefix the package to each name that several packages share. Return all full names."""
    pairs = [(run["name"], package) for run, package in zip(runs, packages, strict=True)]
    package_counts = Counter(name for name, _ in set(pairs))
    full_names = {}
    for run, (name, package) in zip(runs, pairs, strict=True):
        if package_counts[name] > 1:
            run["name"] = f"{package}.{name}"
        full_names[run["name"]] = f"{package}.{name}"
    return full_names
