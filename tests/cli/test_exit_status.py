"""The exit status of each command, for each verdict and each kind of error."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click
import pytest

from bayesnorm.cli.actions import CommandRunner
from bayesnorm.cli.main import run
from bayesnorm.figures import catalog, pool
from tests.support import DEMO, NEWCOMB

SAMPLE_FILES = {"draws.csv", "summary.json"}
# The arguments after DATA, a text in stdout, and the files in the output directory.
COMMANDS = [
    ("summary", [], '"posterior"', set()),
    ("summary", ["-c", "config.yaml"], '"posterior"', set()),
    ("check", [], '"checks"', set()),
    ("check", ["--out", "out"], '"checks"', {"check.png", "check.json"}),
    ("sample", [], '"posterior"', SAMPLE_FILES),
    ("sample", ["--out", "-"], "mu,sigma", set()),
    ("run", [], '"posterior"', {"joint.png", *SAMPLE_FILES}),
    ("compare", [NEWCOMB, "--equal-variance", "--same-unit"], '"comparisons"', set()),
]


@pytest.fixture(autouse=True)
def skip_rendering(monkeypatch):
    """Figures take most of a command's time, and do not affect its exit status."""

    def render_charts(charts, *_):
        return {f"{name}.png": b"" for name in charts}

    monkeypatch.setattr(pool, "start_renderer", lambda: nullcontext(render_charts))
    monkeypatch.setattr(catalog, "build_main_chart", lambda _: None)
    monkeypatch.setattr(catalog, "build_fit_charts", lambda *_: {"joint": None})


def list_output_files():
    return {path.name for path in Path().glob("out/*")}


@pytest.mark.parametrize(("command", "arguments", "text", "files"), COMMANDS)
@pytest.mark.parametrize(("statement", "status"), [("mu > 0", 0), ("mu > 500", 3)])
def test_a_requirement_sets_the_exit_status_and_keeps_the_outputs(
    cli, command, arguments, text, files, statement, status
):
    Path("config.yaml").write_text("out: out")
    output_format = [] if "-" in arguments else ["--format", "json"]
    result = cli(command, DEMO, *arguments, *output_format, "--require", statement, "--quiet")
    assert result.status == status
    assert ("requirement not met" in result.err) == (status == 3)
    assert text in result.out and list_output_files() == files


def test_a_warning_does_not_change_the_exit_status(cli):
    result = cli("summary", NEWCOMB)
    assert result.status == 0 and "warning" in result.err


@pytest.mark.parametrize("name", ["stdin", "stdout", "stderr"])
def test_a_closed_stream_does_not_change_the_exit_status(monkeypatch, name):
    monkeypatch.setattr(sys, name, None)
    assert run(["summary", str(DEMO), "--require", "mu > 500"]) == 3
    getattr(sys, name).close()


@pytest.mark.parametrize(("undecided", "status"), [("fail", 3), ("pass", 0)])
def test_an_undecided_requirement_follows_the_option(cli, undecided, status):
    assert cli("summary", DEMO, "--require", "mu > 118", "--undecided", undecided).status == status


def test_a_plan_is_no_gate(cli):
    assert cli.run_json("plan", DEMO, "--require", "mu > 500")["plan"]["failed"] == 1


def test_plot_needs_data_or_a_saved_run_and_is_no_gate(cli):
    assert "no saved run" in cli.run_expecting_error("plot")
    assert cli("plot", DEMO).status == 0 and list_output_files() == {"joint.png"}
    Path("out/joint.png").unlink()
    assert cli("sample", DEMO, "--require", "mu > 500").status == 3
    result = cli("plot")
    assert result.status == 0 and "drawing the run saved in" in result.err
    assert list_output_files() == {"joint.png", *SAMPLE_FILES}


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (MemoryError(), 1, "out of memory"),
        (OSError(28, "No space left on device"), 1, "error: No space left on device."),
        (click.UsageError("no such option"), 2, "no such option"),
    ],
)
def test_an_exception_becomes_an_exit_status(cli, monkeypatch, error, status, message):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(CommandRunner, "run_command", raise_error)
    assert message in cli.run_expecting_error("summary", DEMO, status=status)


def test_bad_data_and_bad_usage_have_different_statuses(cli):
    assert "absent.csv" in cli.run_expecting_error("summary", "absent.csv", status=1)
    assert "--log" in cli.run_expecting_error(
        "summary", DEMO, "--require", "geometric_mean > 1", status=2
    )
