"""Parallel rendering for the command line.

Importing matplotlib takes longer than a small run's reading and computing together. A render
process therefore starts at once to import it, and later forks one pool of workers, which inherit
the import. The render process is reached through a pipe, so only the pool needs semaphores.
"""

import logging
import multiprocessing
import os
import shutil
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import TYPE_CHECKING

from bayesnorm.errors import Refusal, format_option
from bayesnorm.parallel import count_cores

if TYPE_CHECKING:
    from bayesnorm.figures.charts.chart import Chart

Charts = Mapping[str, "Chart"]  # by file stem
# Takes charts, an image format and a dpi, and returns each file's content by file name.
Renderer = Callable[[Charts, str, int], dict[str, bytes]]

_MAX_WORKERS = 4  # the default number of figures


@contextmanager
def start_renderer() -> Iterator[Renderer]:
    """Start the render process. This forks, so call it before any thread starts."""
    # Forking is unsafe on macOS and unavailable on Windows.
    if sys.platform != "linux" or count_cores() == 1:
        yield partial(_render_charts, max_workers=1)
        return
    client, server = multiprocessing.Pipe()
    context = multiprocessing.get_context("fork")
    process = context.Process(target=_serve_requests, args=(server, client))
    process.start()
    server.close()
    try:
        yield partial(_send_request, client)
    finally:
        client.close()
        process.join()


def _send_request(
    client: Connection, charts: Charts, image_format: str, dpi: int
) -> dict[str, bytes]:
    try:
        client.send((charts, image_format, dpi))
        response: dict[str, bytes] | Exception = client.recv()
    except (EOFError, ConnectionError):
        response = BrokenExecutor()
    if isinstance(response, BrokenExecutor):
        raise Refusal(
            "the process that drew the figures was killed. If memory is short, lower "
            f"{format_option('dpi')}."
        )
    if isinstance(response, Exception):
        raise response
    return dict(response)


def _serve_requests(server: Connection, client: Connection) -> None:
    """Answer each request with its images or its exception, until the parent closes the pipe."""
    client.close()
    _load_matplotlib()
    with suppress(EOFError, ConnectionError):
        while True:
            request = server.recv()
            try:
                server.send(_render_charts(*request))
            except Exception as error:
                error.add_note(traceback.format_exc())  # pickling drops the traceback
                server.send(error)


def _render_charts(
    charts: Charts, image_format: str, dpi: int, max_workers: int = _MAX_WORKERS
) -> dict[str, bytes]:
    _load_matplotlib()
    from bayesnorm.figures.render import render_image

    render_chart = partial(render_image, image_format=image_format, dpi=dpi)
    worker_count = min(count_cores(), len(charts), max_workers)
    with ExitStack() as stack:
        pool = None
        if worker_count > 1:
            # A pool needs POSIX semaphores, which a read-only or full /dev/shm cannot provide.
            with suppress(OSError, NotImplementedError):
                context = multiprocessing.get_context("fork")
                command = multiprocessing.parent_process()
                pool = ProcessPoolExecutor(worker_count, context, _exit_with_ancestor, (command,))
                stack.enter_context(pool)
        images = (pool.map if pool else map)(render_chart, charts.values())
        return dict(zip((f"{stem}.{image_format}" for stem in charts), images, strict=True))


def _exit_with_ancestor(command: BaseProcess | None) -> None:
    """Start a thread that ends this worker when its parent or `command` dies, even by SIGKILL.

    The render process forks, so it must start no thread. It ends when its pipe closes.
    """

    def wait_for_exit() -> None:
        ancestors = (command, multiprocessing.parent_process())
        wait([process.sentinel for process in ancestors if process])
        os._exit(1)

    Thread(target=wait_for_exit, daemon=True).start()


def _load_matplotlib() -> None:
    """Import and configure matplotlib so that the output does not depend on the user's settings."""
    # matplotlib logs about its font cache and directories, and fails on an unknown backend.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    os.environ.pop("MPLBACKEND", None)
    # An SVG keeps characters that no installed font has, for the viewer's fonts to draw.
    warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
    user_directory = os.environ.get("MPLCONFIGDIR")
    import matplotlib

    import bayesnorm.figures.render  # noqa: F401

    matplotlib.rcdefaults()
    matplotlib.rc("pdf", fonttype=42)
    matplotlib.rc("svg", fonttype="none", hashsalt="bayesnorm")
    # Without a writable cache directory, matplotlib creates a temporary one and sets MPLCONFIGDIR.
    # It removes it in an atexit handler, which os._exit skips.
    if (directory := os.environ.get("MPLCONFIGDIR")) and directory != user_directory:
        shutil.rmtree(directory)
