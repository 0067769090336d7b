"""The processes that render figures for the command line."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is no pool")

# It uses two workers even on one core, and skips atexit handlers as the command does.
SCRIPT = """
import hashlib, os, signal, sys
from dataclasses import replace
from bayesnorm.figures import pool
from bayesnorm.figures.charts.axis import Axis
from bayesnorm.figures.charts.chart import Chart, Panel

pool.count_cores = lambda: 2
chart = Chart("a", [Panel(Axis("x"), Axis("y"), [])], size=(3, 3))
{before}
with pool.start_renderer() as render:
    {during}
    for image_format in ("png", "svg", "pdf"):
        charts = dict(a=chart, b=replace(chart, title="b"))
        for name, image in render(charts, image_format, 30).items():
            print(name, hashlib.sha256(image).hexdigest(), flush=True)
os._exit(0)
"""


def start_script(before="", during="", **environment):
    command = [sys.executable, "-c", SCRIPT.format(before=before, during=during)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | environment, text=True, **pipes)


def get_child_pid(process):
    process.stdout.readline()
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


@pytest.fixture(scope="module")
def expected():
    """The stdout and stderr of the unmodified script."""
    return start_script().communicate(timeout=60)


def test_output_is_independent_of_the_environment_and_leaves_no_temporary_files(tmp_path, expected):
    (tmp_path / "matplotlibrc").write_text("savefig.bbox: tight\nsvg.hashsalt: mine\n")
    (temporary := tmp_path / "tmp").mkdir()
    unwritable_home = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), os.devnull)
    process = start_script(
        before="signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.environ.pop('MPLCONFIGDIR', 0)",
        TMPDIR=str(temporary),
        MATPLOTLIBRC=str(tmp_path),
        MPLBACKEND="no such backend",
        **unwritable_home,
    )
    assert process.communicate(timeout=60) == expected and process.returncode == 0
    assert len(set(expected[0].split())) == 12 and not expected[1]
    assert not list(temporary.iterdir())


def test_drawing_exception_keeps_its_traceback():
    _, stderr = start_script(before="chart = replace(chart, width_ratios=())").communicate(
        timeout=60
    )
    assert "layout.py" in stderr and "Refusal" not in stderr


@pytest.mark.parametrize("error", ["EROFS", "ENOSPC"])
def test_output_is_the_same_without_posix_semaphores(error, expected):
    mock_semaphores = f"""
import errno, _multiprocessing, multiprocessing.synchronize
from unittest.mock import Mock
_multiprocessing.SemLock = Mock(side_effect=OSError(errno.{error}, "/dev/shm"))
"""
    assert start_script(before=mock_semaphores).communicate(timeout=60) == expected
    assert expected[0] and not expected[1]


def test_a_killed_pool_worker_is_reported():
    kill_worker = """
import bayesnorm.figures.render as render
render._FigureBuilder = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
"""
    assert "the figures was killed" in start_script(before=kill_worker).communicate(timeout=60)[1]


def test_a_killed_render_process_is_reported():
    process = start_script(during="print(flush=True); input()")
    os.kill(get_child_pid(process), signal.SIGKILL)
    assert "the figures was killed" in process.communicate("\n", timeout=60)[1]


def test_a_killed_parent_leaves_no_worker():
    process = start_script(during="print(flush=True); input()")
    assert get_child_pid(process)
    process.kill()
    # The worker shares these pipes, so they close only when it has ended.
    assert process.communicate(timeout=60) == ("", "")


def test_no_process_forks_after_starting_a_thread():
    report_threads = """
import threading
os.register_at_fork(before=lambda: print(threading.active_count(), file=sys.stderr, flush=True))
"""
    _, stderr = start_script(before=report_threads).communicate(timeout=60)
    assert set(stderr.split()) == {"1"}
