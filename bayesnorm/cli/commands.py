"""The commands: each one's options and help."""

from contextlib import ExitStack
from typing import Any

import click

from bayesnorm import __version__
from bayesnorm.cli.console import Console
from bayesnorm.cli.flags import CommandWithTopics, build_parameters, resolve_settings
from bayesnorm.cli.output_directory import require_writable
from bayesnorm.options.schema import Settings
from bayesnorm.quantities import QUANTITY_LEGEND

_COMMON_TOPICS = ("rows", "reading", "model", "prior", "questions", "output", "draws")


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=QUANTITY_LEGEND,
)
@click.version_option(__version__, prog_name="bayesnorm")
def cli() -> None:
    """The exact Bayesian posterior of a normal model with unknown mean and variance.

    DATA is a list of numbers, a table, a workbook, Parquet, JSON, a benchmark tool's output or a
    directory of parts. A DATA of - is standard input.

    \b
    Example:
      bayesnorm summary data.csv --column mass --prob 'mu > 110'
    """


def _add_command(name: str, topics: tuple[str, ...], description: str, example: str) -> None:
    topics = (*_COMMON_TOPICS, *topics)

    @cli.command(
        name,
        cls=CommandWithTopics,
        params=build_parameters(topics),
        help=f"{description}\n\n\b\nExample:\n  bayesnorm {name} {example}\n\n{QUANTITY_LEGEND}",
    )
    @click.pass_obj
    def run_command(console: Console, /, **arguments: Any) -> int:
        settings = resolve_settings(name, topics, arguments)
        console.quiet = settings.quiet
        writes_files = _writes_files(name, settings)
        if writes_files:
            require_writable(settings.output_directory)
        with ExitStack() as stack:
            render = None
            if (writes_files and "images" in topics) or settings.format == "html":
                from bayesnorm.figures.pool import start_renderer

                render = stack.enter_context(start_renderer())
            # Imported last, so that help needs no mathematics and the renderer starts up meanwhile.
            from bayesnorm.cli.actions import CommandRunner

            return CommandRunner(settings, console, render).run_command(name)


def _writes_files(command: str, settings: Settings) -> bool:
    if command == "summary" or settings.out == "-":
        return False
    return command in ("run", "sample", "plot") or settings.out is not None


_add_command(
    "run",
    topics=("statistics", "gate", "figure", "images"),
    description="Write the four figures, draws.csv and summary.json.",
    example="data.csv --column mass --out results",
)
_add_command(
    "sample",
    topics=("statistics", "gate"),
    description="Write draws.csv and summary.json.\n\nWith --out -, only the draws are written, "
    "to stdout.",
    example="data.csv --draws 10000 --seed 1",
)
_add_command(
    "plot",
    topics=("statistics", "figure", "images"),
    description="Draw figures, from DATA or from the saved run.\n\nThe saved run is "
    "DIR/summary.json.",
    example="data.csv --figure result --usl 25.05 --image-format svg",
)
_add_command(
    "summary",
    topics=("statistics", "gate"),
    description="Print the posterior, and write no file.",
    example="data.csv --column mass",
)
_add_command(
    "check",
    topics=("gate", "images"),
    description="Check whether the model fits the data.\n\nWith --out, also write check.json and "
    "check.png.",
    example="data.csv --out results",
)
_add_command(
    "compare",
    topics=("gate", "compare", "images"),
    description="Compare files, columns or groups with a baseline.\n\nDATA is two or more files, "
    "or one with --by or with --column twice. Files with groups are matched label by label. With "
    "--out, also write compare.json and compare.png.",
    example="before.txt after.txt --log --require 'ratio < 1.02'",
)
_add_command(
    "plan",
    topics=("statistics", "gate", "compare", "plan", "images"),
    description="Say how many more values will probably decide a requirement.\n\nDATA is as for "
    "summary or compare. With --out, also write plan.json and plan.png.",
    example="data.csv --require 'mu > 110'",
)
