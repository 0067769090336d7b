"""The output of benchmark tools."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import join_lines

GO = """goos: linux
pkg: example/{package}
BenchmarkSum
BenchmarkSum-2   \t 1000\t   6.5 ns/op\t 182.4 MB/s\t  16 B/op
BenchmarkSum-2   \t 1200\t   7.5 ns/op\t 161.0 MB/s\t  32 B/op
--- BENCH: BenchmarkSum-2
    sum_test.go:5: warmed up 3
PASS
ok  \texample/{package}\t0.412s
"""


def format_hyperfine(*results):
    return json.dumps({"results": [{"times": [1.5, 2.5, 4]} | item for item in results]})


def test_groups_hyperfine_by_command(cli):
    results = [
        {"command": name, "times": [1.234, 1.345, 1.456]} for name in ('sh -c "a, b"', "b", "b")
    ]
    groups = cli.run_json("summary", stdin=json.dumps({"results": results}))["groups"]
    assert [item["group"] for item in groups] == ['sh -c "a, b"', "b", "b (2)"]
    assert groups[0]["data"]["mean"] == pytest.approx(1.345)


def test_disambiguates_hyperfine_labels(cli):
    parameterized = [{"command": "run", "parameters": {"n": n}} for n in "12"]
    result = cli.run_json(
        "summary", stdin=format_hyperfine({"command": "a"}, {"command": "a "}, *parameterized)
    )
    assert [item["group"] for item in result["groups"]] == ["a", "a ", "run (n=1)", "run (n=2)"]


def test_explains_hyperfine_time_of_zero(cli):
    export = format_hyperfine({"command": "a", "times": [0, 1, 2]})
    assert "-N" in cli.run_expecting_error("summary", "--log", stdin=export)
    assert cli.run_json("summary", "--log", "--na", 0, stdin=export)["groups"][0]["data"]["n"] == 2


def test_groups_go_results_and_lists_excluded_lines(cli):
    [group] = cli.run_json("summary", stdin=GO.format(package="a"))["groups"]
    assert (group["group"], group["data"]["mean"], group["data"]["unit"]) == (
        "BenchmarkSum-2",
        7,
        "ns",
    )
    assert [(item["first_line"], item["last_line"]) for item in group["data"]["left_out"]] == [
        (1, 3),
        (6, 9),
    ]
    result = cli.run_json(
        "summary", "--column", "B/op", stdin=GO.format(package="a") + GO.format(package="b")
    )
    assert [(item["group"], item["data"]["mean"]) for item in result["groups"]] == [
        (f"example/{package}.BenchmarkSum-2", 24) for package in "ab"
    ]


def test_column_number_indexes_go_table(cli):
    [group] = cli.run_json("summary", "--column", 5, stdin=GO.format(package="a"))["groups"]
    assert (group["data"]["mean"], group["data"]["unit"]) == (24, "B")


def test_reads_first_go_metric_without_time(cli):
    content = join_lines(f"BenchmarkA-2 10 {count} compares 9 B/op" for count in (1, 3))
    assert get_means(cli, content) == [2]


def test_ignores_google_aggregates_and_converts_units(cli):
    def create_entry(name, time, unit="ns", kind="iteration"):
        return {
            "name": name,
            "run_name": name,
            "run_type": kind,
            "real_time": time,
            "time_unit": unit,
        }

    runs = [
        create_entry("A", 5.0),
        create_entry("A", 7.0),
        create_entry("B", 1.5, "us"),
        create_entry("B", 2.5, "us"),
    ]
    means = [create_entry("A", 6.0, kind="aggregate")]
    result = cli.run_json("summary", stdin=json.dumps({"context": {}, "benchmarks": runs + means}))
    assert [(item["data"]["n"], item["data"]["mean"]) for item in result["groups"]] == [
        (2, 6),
        (2, 2000),
    ]
    message = cli.run_expecting_error(
        "summary", stdin=json.dumps({"context": {}, "benchmarks": means})
    )
    assert "--benchmark_report_aggregates_only=false" in message


def test_bound_needs_unit_for_mixed_google_units(cli):
    runs = [(1.5, "ms"), (1600.0, "us"), (1.7, "ms")]
    entries = [{"name": "a", "real_time": time, "time_unit": unit} for time, unit in runs]
    export = json.dumps({"context": {}, "benchmarks": entries})
    assert "several units" in cli.run_expecting_error(
        "summary", "--require", "mu < 500", stdin=export
    )
    assert cli("summary", "--require", "mu < 5000 us", stdin=export).status == 0


def format_pytest_run(times, has_data):
    stats = {"rounds": len(times), "mean": np.mean(times), "stddev": np.std(times, ddof=1)}
    entry = {"name": "test_a", "stats": stats | ({"data": times} if has_data else {})}
    return json.dumps({"machine_info": {}, "benchmarks": [entry]})


@pytest.mark.parametrize("options", [[], ["--stats"]])
@pytest.mark.parametrize("path", ["", "1.json"])
def test_pytest_statistics_give_result_of_their_values(cli, path, options):
    runs = [[1, 3, 2.5], [4, 6, 5.5, 5], [2, 3.5, 3]]
    for directory in ("values", "statistics"):
        Path(directory).mkdir()
        for index, times in enumerate(runs):
            content = format_pytest_run(times, has_data=directory == "values")
            Path(directory, f"{index}.json").write_text(content)
    [expected] = cli.run_json("summary", Path("values", path))["groups"]
    [actual] = cli.run_json("summary", Path("statistics", path), *options)["groups"]
    assert actual["mu"]["eti"] == pytest.approx(expected["mu"]["eti"])
    assert (bool(actual["tau"]), actual["data"]["unit"]) == (not path, "s")


def test_refuses_pytest_statistics_where_values_are_needed(cli):
    content = format_pytest_run([1, 3, 2.5], has_data=False)
    assert "--benchmark-save-data" in cli.run_expecting_error("summary", "--log", stdin=content)
    assert "needs the values" in cli.run_expecting_error("check", stdin=content)
    assert "needs the values" in cli.run_expecting_error("summary", "--model", "t", stdin=content)


def test_by_none_pools_benchmarks(cli):
    content = format_hyperfine(*({"command": f"run {n}", "times": [n]} for n in (1, 2, 6)))
    assert cli.run_json("summary", "--by", "none", stdin=content)["data"]["mean"] == 3


def test_matches_benchmark_whose_name_becomes_shared(cli):
    slower = GO.format(package="a").replace(".5 ns", "0.5 ns")
    Path("old").write_text(GO.format(package="a"))
    Path("new").write_text(slower + GO.format(package="b"))
    [row, _] = csv.DictReader(cli("compare", "old", "new", "--format", "csv").out.splitlines())
    assert (row["within"], row["difference_median"]) == ("example/a.BenchmarkSum-2", "58.5")
    parameterized = [{"command": "run", "parameters": {"n": n}} for n in "12"]
    Path("old").write_text(format_hyperfine(*parameterized))
    Path("new").write_text(format_hyperfine(parameterized[1], {"command": "other"}))
    row, *_ = csv.DictReader(cli("compare", "old", "new", "--format", "csv").out.splitlines())
    assert (row["within"], row["difference_median"]) == ("run (n=2)", "0")


def test_refuses_comparison_of_differently_named_benchmarks(cli):
    Path("old").write_text(GO.format(package="a"))
    Path("new").write_text(GO.format(package="a").replace("Sum", "Sort"))
    assert "'BenchmarkSum-2' is not in 'new'" in cli.run_expecting_error("compare", "old", "new")


def test_compares_two_hyperfine_commands_with_a_note(cli):
    for name in ("old", "new"):
        result = {"command": f"./{name}", "times": [1.0, 1.2, 1.1]}
        Path(name).write_text(json.dumps({"results": [result]}))
    completed = cli("compare", "old", "new")
    assert completed.status == 0 and "different benchmarks: './old', './new'" in completed.err


def get_means(cli, content):
    groups = cli.run_json("summary", stdin=content)["groups"]
    return [group["data"]["mean"] for group in groups]


def test_reads_hyperfine_schema_2(cli):
    runs = [
        {"time_wall_clock": {"value": time, "unit": "second"}, "exit_code": 0} for time in (1, 3)
    ]
    result = {"name": "sort", "command": "./sort -n", "measurements": runs}
    content = json.dumps({"schema_version": 2, "results": [result]})
    [group] = cli.run_json("summary", stdin=content)["groups"]
    assert (group["group"], group["data"]["mean"], group["data"]["unit"]) == ("sort", 2, "s")


def test_varying_go_configuration_splits_groups(cli):
    content = "cpu: x\n" + "".join(
        f"commit: {commit}\n" + join_lines(f"BenchmarkA-2 10 {time} ns/op" for time in times)
        for commit, times in (("old", (1, 3)), ("new", (6, 8)))
    )
    assert get_means(cli, content) == [2, 7]


def test_accepts_go_nan_metric_and_log_line_with_unit(cli):
    results = join_lines(f"BenchmarkA-2 10 {time} ns/op NaN hits" for time in (1, 3))
    assert get_means(cli, results + "    a_test.go:9: target is 5 ns/op\n") == [2]
    split_result = "BenchmarkA-2 \tstarting\n    1000\t 5 ns/op\n"
    assert "split" in cli.run_expecting_error("summary", stdin=results + split_result)


def test_separates_google_families_of_one_name(cli):
    entries = [
        {"name": "BM_Insert", "family_index": family, "real_time": time}
        for family, time in ((0, 1), (0, 3), (1, 6), (1, 8))
    ]
    assert get_means(cli, json.dumps({"context": {}, "benchmarks": entries})) == [2, 7]


def test_reads_primary_metric_and_parameters_of_hyperfine_2(cli):
    def create_result(threads):
        time = {"time_wall_clock": {"value": 9, "unit": "second"}, "exit_code": 0}
        runs = [time | {"memory": {"value": size * threads, "unit": "byte"}} for size in (1, 3)]
        parameters = {"threads": {"value": str(threads)}}
        return {"command": "run", "parameters": parameters, "measurements": runs}

    content = json.dumps({"primary_metric": "memory", "results": list(map(create_result, (1, 2)))})
    [group] = cli.run_json("summary", "--where", "threads = 2", stdin=content)["groups"]
    assert group["group"] == "run (threads=2)"
    assert (group["data"]["mean"], group["data"]["unit"]) == (4, "B")


def test_gate_ignores_only_benchmarks_skipped_on_both_sides(cli):
    for name, is_skipped in (("skips", True), ("runs", False)):
        entries = [
            {"name": label, "real_time": time, "skipped": is_skipped and label == "Gpu"}
            for label in ("Cpu", "Gpu")
            for time in (44, 45, 43)
        ]
        Path(name).write_text(json.dumps({"context": {}, "benchmarks": entries}))
    Path("copy").write_text(Path("skips").read_text())
    gate = ("--log", "--require", "ratio < 1.5", "--undecided", "pass")
    completed = cli("compare", "skips", "copy", *gate)
    assert completed.status == 0 and "skipped 'Gpu'" in completed.err
    for sides in (("skips", "runs"), ("runs", "skips")):
        assert "skips skipped 'Gpu'" in cli.run_expecting_error("compare", *sides, *gate)
    assert "skipped" in cli.run_expecting_error("summary", "skips", "--require", "mu < 99")


@pytest.mark.parametrize("has_data", [False, True])
def test_gate_on_single_files_notes_that_each_is_one_process(cli, has_data):
    for directory in ("old", "new"):
        Path(directory).mkdir()
        for index, times in enumerate([[1, 3, 2.5], [4, 6, 5.5], [2, 3.5, 3]]):
            Path(directory, f"{index}.json").write_text(format_pytest_run(times, has_data))
    files, gate = ("old/0.json", "new/1.json"), ("--require", "difference < 20")
    assert "one process" in cli("compare", *files, *gate).err
    assert "one process" not in cli("compare", *files).err
    assert "one process" not in cli("compare", "old", "new", *gate).err
