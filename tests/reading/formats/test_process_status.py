"""A benchmark process that died never passes a gate."""

import json
from pathlib import Path

import pytest

GATE = ("--log", "--require", "ratio < 1.02", "--undecided", "pass")


TIMES = (100, 101, 99, 100.5, 102, 98)


RESULTS = "".join(f"BenchmarkA-8 \t 1000\t {time} ns/op\n" for time in TIMES)


STARTED = "goos: linux\ngoarch: amd64\npkg: example/calc\n" + RESULTS


PASSED = STARTED + "PASS\nok  \texample/calc\t9.4s\n"


def write_hyperfine(path, exit_code):
    result = {"command": "./prog", "times": TIMES, "exit_codes": [exit_code] * len(TIMES)}
    Path(path).write_text(json.dumps({"results": [result]}))


@pytest.mark.parametrize(
    "output",
    [
        STARTED + "boom\nexit status 1\nFAIL\texample/calc\t0.4s\n",
        STARTED + "fatal error: stack overflow\n",
        STARTED + "signal: killed\n",
        STARTED,
        STARTED + PASSED,
        PASSED + "FAIL\texample/other [build failed]\n",
        RESULTS + "FAIL\n",
    ],
)
def test_gate_refuses_dead_go_process(cli, output):
    Path("old").write_text(PASSED)
    Path("new").write_text(output)
    for arguments in (("old", "new"), ("new", "old")):
        assert "ended in failure" in cli.run_expecting_error("compare", *arguments, *GATE)
    ungated = cli("compare", "old", "new")
    assert ungated.status == 0 and "ended in failure" in ungated.err


@pytest.mark.parametrize("output", [PASSED, PASSED * 2, STARTED + "PASS\r\n", RESULTS])
def test_gate_accepts_complete_go_output(cli, output):
    Path("old").write_text(PASSED)
    Path("new").write_text(output)
    assert cli("compare", "old", "new", *GATE).status == 0


@pytest.mark.parametrize(
    ("old_code", "new_code", "status"),
    [(0, 0, 0), (1, 1, 0), (0, 2, 1), (2, 0, 1), (1, 2, 1), (139, 139, 1), (None, None, 1)],
)
def test_hyperfine_exit_codes_must_agree(cli, old_code, new_code, status):
    write_hyperfine("old", old_code)
    write_hyperfine("new", new_code)
    assert cli("compare", "old", "new", *GATE).status == status
    assert cli("compare", "old", "new").status == 0


def test_hyperfine_exit_codes_must_agree_across_parts(cli):
    Path("runs").mkdir()
    write_hyperfine("runs/1.json", 0)
    write_hyperfine("runs/2.json", 2)
    for path in Path("runs").iterdir():
        path.write_text(json.dumps(json.loads(path.read_text()), indent=2))
    assert "ended in failure" in cli.run_expecting_error("summary", "runs", "--require", "mu < 500")


@pytest.mark.parametrize(("codes", "status"), [((0, 1), 1), ((0, None), 1), ((1, 1), 0)])
def test_gate_refuses_crashed_command(cli, codes, status):
    results = [
        {"command": name, "times": [time, 1.01 * time, 1.02 * time], "exit_codes": [code] * 3}
        for name, time, code in zip("ab", (1, 0.01), codes, strict=True)
    ]
    export = json.dumps({"results": results})
    gated = cli("compare", "--log", "--require", "ratio < 1.02", stdin=export)
    assert gated.status == status and "'b' ended in failure" in gated.err
    plain = cli("compare", stdin=export)
    assert plain.status == 0 and "ended in failure" in plain.err


def test_gate_accepts_go_output_when_no_file_has_closing_line(cli):
    Path("old").write_text(STARTED)
    Path("new").write_text(STARTED)
    outcome = cli("compare", "old", "new", *GATE)
    assert outcome.status == 0 and "no closing PASS line" in outcome.err


def test_gate_refuses_go_failure_with_column_number(cli):
    content = RESULTS + "--- FAIL: BenchmarkSort\n"
    options = ("--column", 3, "--require", "mu < 999")
    assert "'BenchmarkSort' ended in failure" in cli.run_expecting_error(
        "summary", *options, stdin=content
    )
