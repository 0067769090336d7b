"""The one error handler: every way in which a command can end becomes an exit status."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from contextvars import copy_context

import click

from bayesnorm.cli.commands import cli
from bayesnorm.cli.console import Console
from bayesnorm.errors import USE_FLAG_SYNTAX, Refusal


def run(arguments: Sequence[str]) -> int:
    """Run the command line with `arguments`, and return the exit status."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, as with <&-
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    context = copy_context()
    context.run(USE_FLAG_SYNTAX.set, True)
    return context.run(_handle_errors, arguments, Console())


def _handle_errors(arguments: Sequence[str], console: Console) -> int:
    try:
        return int(cli.main(arguments, "bayesnorm", standalone_mode=False, obj=console))
    except Refusal as refusal:
        console.print_message(f"error: {refusal}")
        return refusal.exit_status
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        return error.exit_code
    except MemoryError:
        console.print_message("error: out of memory. Lower --draws or --dpi, or give fewer groups.")
    except OSError as error:
        console.print_message(f"error: {error.strerror or error}.")
    return 1
