"""The real process, in pipes and under faults."""

import errno
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest

from bayesnorm.cli.console import Console
from bayesnorm.errors import Refusal
from tests.support import DEMO, NEWCOMB, ROOT

COMMAND = [sys.executable, "-m", "bayesnorm"]
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"} | {
    "PYTHONPATH": str(ROOT)
}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or /dev/full")


def start_process(*arguments, env=None, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        env=ENVIRONMENT | (env or {}),
        text=True,
        **streams | options,
    )


def wait_for_exit(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


@pytest.fixture
def earlier(cli):
    """Says whether the outputs of an earlier run are still whole, and alone."""
    cli("sample", DEMO)

    def read_files():
        return {path.name: path.is_file() and path.read_bytes() for path in Path("out").iterdir()}

    before = read_files()
    return lambda: read_files() == before


def test_summary_loads_neither_matplotlib_nor_scipy_stats():
    status, _, imports = wait_for_exit(
        start_process("summary", DEMO, env={"PYTHONPROFILEIMPORTTIME": "1"})
    )
    assert status == 0 and "scipy.special" in imports
    assert not any(
        name in imports
        for name in ("matplotlib", "scipy.stats", "scipy.optimize", "yaml", "jinja2")
    )


def test_closed_pipe_prints_no_error():
    process = start_process("sample", DEMO, "--draws", 200_000, "--out", "-")
    assert process.stdout.readline() == "mu,sigma,sigma2,y_new\n"
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (0, "")


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_closed_pipe_preserves_the_exit_status(form):
    process = start_process("summary", DEMO, "--format", form, "--require", "mu > 140")
    process.stdout.close()
    assert process.wait(60) == 3 and process.stderr.read().count("\n") == 1


def test_does_not_block_on_a_terminal():
    _, terminal = pty.openpty()
    status, _, err = wait_for_exit(start_process("summary", stdin=terminal))
    assert status == 2 and "no DATA" in err


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(on_terminal):
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    process = start_process("summary", stdin=subprocess.PIPE, stderr=writer)
    for _ in range(2):
        process.stdin.write("1.5\n2.5\n" * 200_000)
        time.sleep(1.1)
    assert wait_for_exit(process)[0] == 0
    assert (b" rows\r" in os.read(reader, 10_000)) == on_terminal


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGKILL, -9)]
)
@pytest.mark.parametrize("command", [["sample"], ["run", "--figure", "result", "--dpi", 30]])
def test_signal_while_writing_preserves_earlier_outputs(cli, earlier, command, stop, status):
    """The streams end only when the processes that draw have ended too."""
    process = start_process(*command, NEWCOMB, "--draws", 5_000_000)
    wait_until(lambda: list(Path("out").glob(".bayesnorm-*/draws.csv")))
    process.send_signal(stop)
    assert wait_for_exit(process) == (status, "", "")
    if stop == signal.SIGKILL:  # which cannot clean up, so the next run does
        cli("plot", "--figure", "groups")
        Path("out/groups.png").unlink()
    assert earlier()


@pytest.mark.parametrize("command", ["sample", "run"])
def test_full_disk_preserves_earlier_outputs(earlier, command):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    status, _, err = wait_for_exit(start_process(command, NEWCOMB, preexec_fn=limit_files))
    assert status == 1 and "cannot write into out" in err and earlier()


@on_linux
def test_a_full_stdout_is_an_error():
    with open("/dev/full", "w") as full:
        status, _, err = wait_for_exit(start_process("summary", DEMO, stdout=full))
    assert status == 1 and "No space left" in err and "Traceback" not in err


def test_invalid_data_or_directory_preserves_earlier_outputs(cli, earlier, monkeypatch):
    assert "line 2" in cli.run_expecting_error("run", stdin="1\n2x\n3\n")
    assert "is an input" in cli.run_expecting_error("sample", "out/draws.csv", "--column", "mu")
    assert "not a directory" in cli.run_expecting_error("sample", DEMO, "-o", "out/draws.csv/x")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    assert "not writable" in cli.run_expecting_error("sample", DEMO)
    assert earlier()


def test_concurrent_runs_leave_consistent_files(cli):
    processes = [
        start_process("sample", DEMO, "--seed", seed, "--draws", 50_000) for seed in range(4)
    ]
    assert [wait_for_exit(process)[0] for process in processes] == [0] * 4
    seed = json.loads(Path("out/summary.json").read_text())["sampling"]["seed"]
    expected = cli("sample", DEMO, "--seed", seed, "--draws", 50_000, "-o", "-").out
    assert Path("out/draws.csv").read_text() == expected and len(os.listdir("out")) == 2


def test_runs_with_ascii_locale_and_missing_backend(tmp_path):
    (tmp_path / "d.csv").write_text("größe\n1\n2\n4\n", encoding="utf-8")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "MPLBACKEND": "nowhere"}
    status, out, _ = wait_for_exit(start_process("run", "d.csv", env=plain, cwd=tmp_path))
    assert status == 0 and "gr\\xf6\\xdfe" in out


def test_shell_completion_offers_choices():
    script = "import sys; from bayesnorm.__main__ import main; main()"
    words = {
        "_BAYESNORM_COMPLETE": "bash_complete",
        "COMP_WORDS": "bayesnorm plot --figure j",
        "COMP_CWORD": "3",
    }
    completed = subprocess.run(
        [sys.executable, "-c", script], env=ENVIRONMENT | words, capture_output=True, text=True
    )
    assert completed.stdout == "plain,joint\n"


def test_locked_file_leaves_all_earlier_outputs_unchanged(cli, monkeypatch):
    assert cli("run", DEMO, "--figure", "joint", "--dpi", 30).status == 0
    expected = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    replace_file = os.replace

    def replace_unless_locked(source, target):
        if Path(target).name == "draws.csv":
            raise PermissionError(errno.EACCES, "Access is denied", source, None, target)
        replace_file(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    message = cli.run_expecting_error("run", DEMO, "--dpi", 30, "--seed", 5)
    assert "draws.csv" in message and "unchanged" in message
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == expected


def test_closed_pipe_on_windows_is_no_error(monkeypatch):
    pipe = Mock(**{"buffer.write.side_effect": OSError(errno.EINVAL, "Invalid argument")})
    monkeypatch.setattr(sys, "stdout", pipe)
    with pytest.raises(Refusal, match="Invalid argument"):
        Console().print_result([b"result"])
    monkeypatch.setattr(sys, "platform", "win32")
    Console().print_result([b"result"])
    assert pipe.buffer.write.call_count == 2


def test_all_of_scipy_special_stays_available_after_the_deferred_import():
    script = """
import sys
from bayesnorm.cli.process import configure_process
configure_process()
from scipy import special
assert special.ndtr(0) == 0.5 and "scipy.special._basic" not in sys.modules
assert special.comb(4, 2) == 6
"""
    subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, check=True)
