"""The output directory. Files are staged, and renamed into place only when all are complete."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from bayesnorm.errors import Refusal

_STAGING_PREFIX = ".bayesnorm-"
_STAGING_ID_BYTES = 6

OutputFiles = dict[str, Iterable[bytes]]  # the content in chunks, by file name


def require_writable(directory: Path) -> None:
    """Refuse a directory that cannot be written, before any work is done. Creates nothing."""
    ancestors = (directory, *directory.absolute().parents)
    existing = next(path for path in ancestors if os.path.lexists(path))
    if not os.path.isdir(existing):
        raise Refusal(
            f"cannot write into {directory}: {existing} is not a directory. Choose another --out."
        )
    if not os.access(existing, os.W_OK | os.X_OK):
        raise Refusal(f"cannot write into {directory}: it is not writable. Choose another --out.")


def get_file_version(path: str | Path) -> tuple[int, int] | None:
    """Return what changes when the file at `path` is replaced, or None if there is no file."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_ino, status.st_mtime_ns
    return None


def write_files(
    directory: Path,
    files: OutputFiles,
    inputs: Sequence[str],
    before_replacing: Callable[[], None],
    after_replacing: Callable[[], None],
) -> None:
    """Write `files` into `directory` in order, overwriting none of `inputs`.

    The two functions run while no other run can replace a file. If either raises, the earlier
    files remain.
    """
    try:
        with _open_staging_directory(directory) as staging:
            for name, chunks in files.items():
                _require_replaceable(directory / name, inputs)
                with open(staging / name, "wb") as file:
                    _copy_permissions(directory / name, staging / name)
                    file.writelines(chunks)
            with _lock_directory(directory), ExitStack() as rollback:
                before_replacing()
                with _intercept_signals(None):
                    _replace_files(files, staging, directory, rollback)
                after_replacing()
                rollback.pop_all()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or "a file name cannot be encoded in this locale"
        if target := getattr(error, "filename2", None):
            reason += f" for {Path(target).name}; close it if another program has it open"
        raise Refusal(
            f"cannot write into {directory}: {reason}. Earlier outputs are unchanged."
        ) from None


def _copy_permissions(target: Path, staged: Path) -> None:
    """Give a file the mode and the group of the one that it replaces, if there is one."""
    with suppress(OSError):  # Some file systems have no modes.
        status = target.stat()
        # Until the group is the same, its permissions would open the file to other users.
        staged.chmod(status.st_mode & 0o707)
        if staged.stat().st_gid != status.st_gid:
            shutil.chown(staged, group=status.st_gid)
        staged.chmod(status.st_mode & 0o777)


def _replace_files(
    names: Iterable[str], staging: Path, directory: Path, rollback: ExitStack
) -> None:
    """Move the staged files into place. One may fail, as an open one does on Windows."""
    for name in names:
        target, backup = directory / name, staging / f"{name}.old"
        undo: Callable[[], None] = target.unlink
        if target.is_file():
            try:
                os.link(target, backup)
            except OSError:  # FAT and some network file systems have no hard links.
                shutil.copy2(target, backup)
            undo = partial(os.replace, backup, target)
        os.replace(staging / name, target)
        rollback.callback(undo)


def _require_replaceable(target: Path, inputs: Sequence[str]) -> None:
    if target.is_dir():
        raise Refusal(
            f"cannot write {target}: it is a directory. Move it, or choose another --out."
        )
    for path in inputs:
        with suppress(OSError):
            if os.path.samestat(target.stat(), os.fstat(0) if path == "-" else os.stat(path)):
                raise Refusal(
                    f"{target} is an input and would be overwritten. Choose another --out."
                )


@contextmanager
def _open_staging_directory(directory: Path) -> Iterator[Path]:
    """Yield a hidden directory. It is locked while in use, so one that a kill left is removed."""
    directory.mkdir(parents=True, exist_ok=True)
    staging = directory / f"{_STAGING_PREFIX}{os.urandom(_STAGING_ID_BYTES).hex()}"
    remove_staging = partial(shutil.rmtree, staging, ignore_errors=True)
    with _intercept_signals(remove_staging), ExitStack() as stack:
        with _lock_directory(directory):
            for leftover in directory.glob(_STAGING_PREFIX + "[0-9a-f]" * 2 * _STAGING_ID_BYTES):
                with _lock_directory(leftover, blocking=False) as is_abandoned:
                    if is_abandoned:
                        shutil.rmtree(leftover, ignore_errors=True)
            staging.mkdir()
            stack.enter_context(_lock_directory(staging))
            stack.callback(remove_staging)
        yield staging


@contextmanager
def _lock_directory(directory: Path, blocking: bool = True) -> Iterator[bool]:
    """Yield whether the lock is held. Windows and some network file systems have no flock."""
    with ExitStack() as stack:
        is_locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(directory, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
                is_locked = True
        yield is_locked


@contextmanager
def _intercept_signals(cleanup: Callable[[], None] | None) -> Iterator[None]:
    """Run `cleanup` before SIGINT or SIGTERM acts. With None, defer them to the block's end."""
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    received: list[int] = []

    def restore_handlers() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for received_number in received:
            signal.raise_signal(received_number)

    def handle_signal(number: int, _frame: object) -> None:
        received.append(number)
        if cleanup:
            cleanup()
            restore_handlers()

    for number in previous:
        signal.signal(number, handle_signal)
    try:
        yield
    finally:
        restore_handlers()
