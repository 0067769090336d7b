"""The errors that a user can cause and correct, and the helpers that format their messages.

Each message says where the problem is, what it is, and how to fix it.
"""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

# The command line sets this, so that one message serves it and the Python API.
USE_FLAG_SYNTAX = ContextVar("use_flag_syntax", default=False)
_USE_READER_WORDING = ContextVar("use_reader_wording", default=False)

# Fuzzy matching is quadratic in the length of the text, and linear in the number of choices.
_MAX_MATCHED_LENGTH, _MAX_MATCHED_CHOICES = 200, 1000


class Refusal(ValueError):
    """Invalid data, config or output."""

    exit_status = 1


class BadUsage(Refusal):
    """An invalid option, or options that conflict."""

    exit_status = 2


class NoDataError(Refusal):
    """A source that has no values."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"no data: {reason}")


class LineError(Refusal):
    """An error at one line of the data, numbered from 1 as in an editor."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line = int(line)
        self.problem = problem


def format_source_name(name: str) -> str:
    """Format a source's name for a message."""
    return "standard input" if name == "-" else name


def format_flag(name: str) -> str:
    """Return the command-line flag of the option `name`."""
    return "--" + name.replace("_", "-")


def format_option(name: str, value: str | float | bool | None = None) -> str:
    """Return an option as this user would type it: --skip-footer 1, or skip_footer=1."""
    if not USE_FLAG_SYNTAX.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    if value is None or isinstance(value, bool):
        return format_flag(f"no_{name}" if value is False else name)
    return f"{format_flag(name)} {shlex.quote(str(value))}"


def format_repeated_option(name: str, values: list[str]) -> str:
    """Return a repeatable option as this user would type it: --by a --by b, or by=['a', 'b']."""
    if len(values) > 1 and not USE_FLAG_SYNTAX.get():
        return f"{name}={values!r}"
    return " ".join(format_option(name, value) for value in values)


def format_command(name: str) -> str:
    """Return a command as this user would call it: 'bayesnorm check', or bayesnorm.check()."""
    return f"'bayesnorm {name}'" if USE_FLAG_SYNTAX.get() else f"bayesnorm.{name}()"


@contextmanager
def use_reader_wording() -> Iterator[None]:
    """Word messages for the reader of a page, who cannot set options."""
    token = _USE_READER_WORDING.set(True)
    try:
        yield
    finally:
        _USE_READER_WORDING.reset(token)


def select_wording(for_user: str, for_reader: str = "") -> str:
    """Return `for_user`, which names options or commands; on a page, return `for_reader`."""
    return for_reader if _USE_READER_WORDING.get() else for_user


def quote_text(text: str, limit: int = 60) -> str:
    """Return the user's `text` in quotes, truncated to `limit` characters."""
    return f"'{text}'" if len(text) <= limit else f"'{text[:limit]}...'"


def format_names(names: Iterable[str], limit: int = 12) -> str:
    """Return the first `limit` names in quotes, and the count of the rest."""
    return join_names(map(quote_text, names), limit)


def join_names(names: Iterable[str], limit: int = 12) -> str:
    """Return the first `limit` names, unquoted, and the count of the rest."""
    names = list(names)
    text = ", ".join(names[:limit])
    return text if len(names) <= limit else f"{text} and {len(names) - limit:,} more"


def suggest_match(text: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice most like `text`; empty if none is similar."""
    import difflib

    folded = {choice.casefold(): choice for choice in islice(choices, _MAX_MATCHED_CHOICES)}
    matches = difflib.get_close_matches(text.casefold()[:_MAX_MATCHED_LENGTH], folded, n=1)
    return f" Did you mean {quote_text(folded[matches[0]])}?" if matches else ""


def format_count(count: float, noun: str) -> str:
    """Return a count with its noun: 1 value, 2,000 values."""
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"
