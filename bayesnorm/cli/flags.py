"""The option schema as click parameters, and the settings that flags and a config give."""

import sys
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

import click

from bayesnorm import parsers
from bayesnorm.errors import BadUsage, Refusal, format_flag, quote_text
from bayesnorm.options.schema import (
    OPTIONS,
    PRIOR_PARAMETERS,
    READING_OPTIONS,
    SUMMARY_STATISTICS,
    TOPIC_HEADINGS,
    Settings,
    is_repeatable,
    list_options,
)
from bayesnorm.options.validation import find_conflicts, needs_data

# These select the data, so two values are an error. Of other options the last value counts, so
# that a shell alias or shell variable can be overridden.
_OPTIONS_REJECTING_OVERRIDE = (*READING_OPTIONS, *SUMMARY_STATISTICS, "prior_from", "config")
# A flag in one tuple of a pair discards the config keys in the other.
_EXCLUSIVE_OPTIONS = (
    (("data", *READING_OPTIONS), SUMMARY_STATISTICS),
    (PRIOR_PARAMETERS, ("prior_from",)),
    (("column",), ("all_columns",)),
    (("margin",), ("require",)),
)


class CommandWithTopics(click.Command):
    """A command whose help lists the options under their topics' headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                option = OPTIONS.get(str(parameter.name))
                flags, text = record
                # A --no- form only overrides a config, unless the help says "Whether".
                if not text.startswith("Whether"):
                    flags = flags.partition(" / ")[0]
                sections[TOPIC_HEADINGS[option.topic] if option else "Options"].append(
                    (flags, text)
                )
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def build_parameters(topics: Collection[str]) -> list[click.Parameter]:
    """Return the parameters of a command. click collects unparsed strings, and completes them."""
    path = click.Path(readable=False)
    config_help = "YAML file of these options."
    return [
        click.Argument(["data"], nargs=-1, type=path, metavar="[DATA]"),
        click.Option(
            ["-c", "--config"], type=path, multiple=True, metavar="FILE", help=config_help
        ),
        *map(_build_parameter, list_options(*topics)),
    ]


@cache
def _build_parameter(name: str) -> click.Option:
    option, default = OPTIONS[name], getattr(Settings, name)
    help_text = option.help
    if is_repeatable(name):
        help_text += " Repeatable."
    elif default:
        help_text += f" [default: {default}]"
    flags = [*filter(None, [option.short_flag]), format_flag(name)]
    if not option.metavar:
        flags[-1] += f"/{format_flag(f'no_{name}')}"
        return click.Option(flags, default=None, help=help_text)
    value_type: Any = click.STRING
    if option.choices:
        value_type = click.Choice(option.choices, case_sensitive=False)
    elif option.parse is parsers.parse_path:
        value_type = click.Path(readable=False)
    return click.Option(
        flags, type=value_type, multiple=True, metavar=option.metavar, help=help_text
    )


def resolve_settings(command: str, topics: Collection[str], arguments: dict[str, Any]) -> Settings:
    """Combine click's `arguments` with the config that they name, and validate the result."""
    flags = {
        name: texts if name == "data" or isinstance(texts, bool) else _parse_flag(name, texts)
        for name, texts in arguments.items()
        if texts not in (None, ())
    }
    config = _load_config_values(flags, topics) if "config" in flags else {}
    if command == "plot" and not {"data", "n"} & {*config, *flags}:
        # Options that act on DATA are dropped: the saved run has applied them, and stores
        # the `lsl` and `usl` that were read from columns.
        config = {name: value for name, value in config.items() if not needs_data(name, value)}
    values = config | flags
    settings = Settings(**values, given=frozenset(values))
    if conflict := next(find_conflicts(command, settings), None):
        if (config.keys() - flags.keys()) & set(conflict.options):
            raise Refusal(f"{settings.config}: {conflict.message}")
        raise BadUsage(conflict.message)
    if settings.has_data or command == "plot":
        return settings
    if sys.stdin.isatty():
        raise BadUsage(
            f"there is no DATA. Name a file, as in 'bayesnorm {command} data.csv', or pipe it in."
        )
    return replace(settings, data=("-",))


def _parse_flag(name: str, texts: tuple[str, ...]) -> Any:
    try:
        values = tuple(map(OPTIONS[name].parse, texts)) if name in OPTIONS else texts
    except ValueError as error:
        raise BadUsage(f"{format_flag(name)}: {error}") from None
    if is_repeatable(name):
        return values
    if name in _OPTIONS_REJECTING_OVERRIDE and len(set(values)) > 1:
        given = " and ".join(map(quote_text, dict.fromkeys(texts)))
        raise BadUsage(f"{format_flag(name)} takes one value, but is given {given}. Keep one.")
    return values[-1]


def _load_config_values(flags: dict[str, Any], topics: Collection[str]) -> dict[str, Any]:
    """Return the config's values that this command takes, and that no flag overrides."""
    from bayesnorm.cli.config import read_config

    ignored = OPTIONS.keys() - set(list_options(*topics, "statistics"))
    for first, second in _EXCLUSIVE_OPTIONS:
        if flags.keys() & first:
            ignored.update(second)
        elif flags.keys() & second:
            ignored.update(first)
    if flags.get("model", "t") != "t":
        ignored.add("df")
    config = read_config(flags["config"])
    return {name: value for name, value in config.items() if name not in ignored}
