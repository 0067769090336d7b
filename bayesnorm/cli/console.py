"""Standard output for results, and standard error for everything else."""

import errno
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from bayesnorm.errors import Refusal
from bayesnorm.escaping import escape_control_characters
from bayesnorm.reporter import StatusReporter

_PROGRESS_DELAY_SECONDS = 1.0
_PROGRESS_INTERVAL_SECONDS = 0.2


class Console(StatusReporter):
    """The two output streams. Notes are held back, to follow the result or yield to an error."""

    def __init__(self) -> None:
        super().__init__()
        self.quiet = False
        self._next_progress_time = time.monotonic() + _PROGRESS_DELAY_SECONDS
        self._is_showing_progress = False

    def report_progress(self, row_count: int) -> None:
        if time.monotonic() > self._next_progress_time and not self.quiet and sys.stderr.isatty():
            self._next_progress_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            self._write_stderr(f"\rread {row_count:,} rows")
            self._is_showing_progress = True

    def print_result(self, chunks: Iterable[str] | Iterable[bytes]) -> None:
        """Write `chunks` to standard output. A pipe that its reader has closed is no error."""
        self._clear_progress()
        try:
            for chunk in chunks:
                if isinstance(chunk, str):
                    chunk = chunk.encode(sys.stdout.encoding, "backslashreplace")
                remaining = memoryview(chunk)
                while remaining:  # An unbuffered stream may take only a part.
                    remaining = remaining[sys.stdout.buffer.write(remaining) :]
            sys.stdout.flush()
        except BrokenPipeError:
            pass
        except OSError as error:
            # Windows reports a closed pipe as EINVAL.
            if not (sys.platform == "win32" and error.errno == errno.EINVAL):
                raise Refusal(f"cannot write to standard output: {error.strerror}.") from None

    def print_remarks(self, warnings: Iterable[object]) -> None:
        """Write `warnings` and then the notes to standard error, unless `quiet` is set."""
        if not self.quiet:
            for message in (*map(str, warnings), *(f"note: {note}" for note in self.notes)):
                self.print_message(message)

    def print_message(self, message: str) -> None:
        """Write one line to standard error."""
        self._clear_progress()
        self._write_stderr(f"{escape_control_characters(message)}\n")

    def _clear_progress(self) -> None:
        if self._is_showing_progress:
            self._is_showing_progress = False
            self._write_stderr("\r\x1b[K")

    def _write_stderr(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)
            sys.stderr.flush()
