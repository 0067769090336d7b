"""Every option, declared once. Flags, config keys, keywords and the reference page follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from decimal import Decimal
from pathlib import Path
from typing import Any

from bayesnorm import parsers
from bayesnorm.appearance import FIGURES, IMAGE_FORMATS, Appearance
from bayesnorm.bounds import Bound
from bayesnorm.data.moments import MAX_SAMPLE_SIZE
from bayesnorm.errors import format_option
from bayesnorm.posterior.models import DEFAULT_DF, JEFFREYS, MIN_DF, NAMED_MODELS, TAU_PRIORS
from bayesnorm.quantities import OPTIONAL_QUANTITIES, QUANTITIES
from bayesnorm.statements import Statement, parse_statement

PRIOR_PARAMETERS = ("mu0", "kappa0", "nu0", "sigma0")
SUMMARY_STATISTICS = ("n", "mean", "sd")
MAX_DRAWS = 10_000_000

# Each option has a topic, which decides the commands that take it and its heading in their help.
TOPIC_HEADINGS = {
    "rows": "Rows and groups",
    "compare": "Comparing",
    "model": "Model",
    "prior": "Prior",
    "questions": "Questions",
    "gate": "Requirements",
    "plan": "Planning",
    "output": "Output",
    "draws": "Draws",
    "figure": "Figures",
    "images": "Figures",
    "reading": "Reading (inferred from the file unless given)",
    "statistics": "Summary statistics in place of DATA",
}


@dataclass(frozen=True)
class Option:
    """How an option is parsed and documented. An empty `metavar` marks a switch."""

    topic: str
    parse: Callable[[str], Any]
    metavar: str
    help: str
    short_flag: str = ""
    choices: tuple[str, ...] = ()


def _declare_option(
    topic: str,
    parse: Callable[[str], Any],
    metavar: str,
    help: str,
    default: Any = None,
    **details: Any,
) -> Any:
    """Return a field of `Settings`. A default of () makes the option repeatable."""
    return field(
        default=default, metadata={"option": Option(topic, parse, metavar, help, **details)}
    )


def _declare_choice(topic: str, choices: tuple[str, ...], help: str, default: Any = None) -> Any:
    parse = parsers.make_choice_parser(*choices)
    return _declare_option(topic, parse, "|".join(choices), help, default, choices=choices)


def _declare_switch(topic: str, help: str, default: bool | None = False, **details: Any) -> Any:
    return _declare_option(topic, parsers.parse_boolean, "", help, default, **details)


_parse_scale = parsers.make_number_parser(1e-150, 1e150)
_parse_weight = parsers.make_number_parser(1e-100, MAX_SAMPLE_SIZE)


@dataclass(frozen=True)
class Settings:
    """The value of each option, for one command or call.

    Attributes
    ----------
    data
        Paths or, in Python, also data in memory.
    given
        The names that a flag, a keyword or the config has set.
    """

    data: tuple[Any, ...] = ()
    figures: Appearance = field(default_factory=Appearance)
    config: str | None = None
    given: frozenset[str] = frozenset()

    column: tuple[str, ...] = _declare_option(
        "rows",
        str,
        "NAME|N",
        "Column of values, by name or number from 1; a name wins.",
        default=(),
    )
    all_columns: bool = _declare_switch("rows", "Take every numeric column, each as a group.")
    same_unit: bool = _declare_switch("rows", "The sources share a unit, whatever their headings.")
    by: tuple[str, ...] = _declare_option(
        "rows", str, "NAME|N", "Column that labels the groups.", default=()
    )
    where: tuple[str, ...] = _declare_option(
        "rows", str, "CONDITION", "Keep the rows where it holds, like 'year >= 2008'.", default=()
    )
    left_censored: tuple[str, ...] = _declare_option(
        "rows",
        str,
        "CONDITION",
        "Where it holds, the true value is below the one given; or none.",
        default=(),
    )
    right_censored: tuple[str, ...] = _declare_option(
        "rows",
        str,
        "CONDITION",
        "Where it holds, the true value is above the one given; or none.",
        default=(),
    )
    detection_limit: Bound | str | None = _declare_option(
        "rows",
        parsers.parse_limit,
        "X|NAME",
        "Limit for ND cells and left-censored rows, in place of their value.",
    )

    baseline: str | None = _declare_option(
        "compare", str, "LABEL", "Group to compare the others with (default: the first)."
    )
    within: tuple[str, ...] = _declare_option(
        "compare", str, "NAME|N", "Compare separately for each label of this column.", default=()
    )
    paired: bool = _declare_switch("compare", "Whether the values pair up, row by row.")
    pair_by: str | None = _declare_option("compare", str, "NAME|N", "Pair the values by this id.")
    equal_variance: bool = _declare_switch(
        "compare", "Pool one sigma over the groups that are compared."
    )

    log: bool = _declare_switch("model", "Model the logarithms of positive, skewed values.")
    model: str | None = _declare_choice(
        "model",
        NAMED_MODELS,
        "t for outliers, ar1 for drift (default: normal, checked against others).",
    )
    df: float | None = _declare_option(
        "model",
        parsers.make_number_parser(MIN_DF),
        "X",
        f"Degrees of freedom of the t model (default: {DEFAULT_DF:g}).",
    )
    batch: str | None = _declare_option(
        "model", str, "NAME|N", "Column of days, lots or jobs that each have their own mean."
    )
    se: str | None = _declare_option(
        "model", str, "NAME|N", "Column of each row's known standard error; --batch names the rows."
    )
    tau_prior: str = _declare_choice(
        "model", TAU_PRIORS, "Prior on the sd between batches; uniform is BDA3's.", default=JEFFREYS
    )
    rounded: float | None = _declare_option(
        "model", _parse_scale, "STEP", "Each value is known only to within half this step."
    )

    mu0: Decimal | None = _declare_option(
        "prior", parsers.parse_decimal, "X", "Prior mean (with --log, of the logs)."
    )
    kappa0: float | None = _declare_option(
        "prior", _parse_weight, "X", "Prior sample size for the mean."
    )
    nu0: float | None = _declare_option(
        "prior", _parse_weight, "X", "Prior degrees of freedom for the sd."
    )
    sigma0: float | None = _declare_option(
        "prior", _parse_scale, "X", "Prior sd (with --log, of the logs); needs only --nu0."
    )
    prior_from: str | dict[str, Any] | None = _declare_option(
        "prior", parsers.parse_path, "FILE", "Continue from an earlier summary.json."
    )
    allow_repeated_data: bool = _declare_switch(
        "prior", "Accept data whose statistics repeat an earlier batch's."
    )

    level: float = _declare_option(
        "questions",
        parsers.parse_probability,
        "P",
        "Probability of each interval, tolerance limit and requirement.",
        default=0.95,
    )
    prob: tuple[Statement, ...] = _declare_option(
        "questions",
        parse_statement,
        "STATEMENT",
        "Give the probability of a statement like 'mu > 110'.",
        default=(),
    )
    quantity: tuple[str, ...] = _declare_choice(
        "questions", OPTIONAL_QUANTITIES, "Also report this quantity.", default=()
    )
    coverage: float | None = _declare_option(
        "questions",
        parsers.parse_probability,
        "P",
        "Give tolerance limits that hold this proportion of the population.",
    )
    lsl: Bound | str | None = _declare_option(
        "questions",
        parsers.parse_limit,
        "X|NAME",
        "Lower spec limit, such as 24.95 or '2 mm'; a column; or 'NOM - TOL'.",
    )
    usl: Bound | str | None = _declare_option(
        "questions",
        parsers.parse_limit,
        "X|NAME",
        "Upper spec limit; either adds ppk and out_of_spec.",
    )
    zero_boundary: bool | None = _declare_switch(
        "questions",
        "Whether a lower limit of 0 is only the least possible value, as for flatness.",
        default=None,
    )

    require: tuple[Statement, ...] = _declare_option(
        "gate",
        parse_statement,
        "STATEMENT",
        "Exit with 3 unless its probability reaches --level.",
        default=(),
    )
    undecided: str = _declare_choice(
        "gate",
        ("fail", "pass"),
        "What an undecided requirement does to the exit status.",
        default="fail",
    )

    margin: Bound | None = _declare_option(
        "plan", parsers.parse_margin, "X", "Half-width to reach, for mu or the difference."
    )
    assurance: float = _declare_option(
        "plan", parsers.parse_probability, "P", "Probability of reaching the goal.", default=0.8
    )
    additional_n: int | None = _declare_option(
        "plan", parsers.make_integer_parser(1, 10**9), "M", "Evaluate this many more values."
    )

    out: str | None = _declare_option(
        "output",
        parsers.parse_path,
        "DIR",
        "Output directory (default: out; check, compare, plan: none).",
        short_flag="-o",
    )
    format: str = _declare_choice(
        "output",
        ("text", "json", "csv", "markdown", "html"),
        "Format of the result on stdout.",
        default="text",
    )
    title: str | None = _declare_option(
        "output", str, "TEXT", "Title of a Markdown or HTML report, and of its figure."
    )
    quiet: bool = _declare_switch(
        "output", "Print no warnings, notes or progress on stderr.", short_flag="-q"
    )

    draws: int = _declare_option(
        "draws", parsers.make_integer_parser(1, MAX_DRAWS), "N", "Number of draws.", default=1000
    )
    seed: int | None = _declare_option(
        "draws",
        parsers.make_integer_parser(0, 2**32 - 1),
        "N",
        "Seed of the random numbers (default: derived from the fit).",
    )
    figure: tuple[str, ...] = _declare_choice(
        "figure", FIGURES, "Figure to draw (default: the first four, or groups).", default=()
    )
    image_format: str = _declare_choice(
        "images", IMAGE_FORMATS, "File type of the figures.", default="png"
    )
    dpi: int = _declare_option(
        "images",
        parsers.make_integer_parser(20, 1200),
        "N",
        "Dots per inch of the figures.",
        default=150,
    )

    skip: int = _declare_option(
        "reading",
        parsers.make_integer_parser(0, 10**9),
        "N",
        "Lines to skip at the top.",
        default=0,
    )
    skip_footer: int | None = _declare_option(
        "reading",
        parsers.make_integer_parser(0, 10**6),
        "N",
        "Lines to skip at the end; 0 says that all are data.",
    )
    header: bool | None = _declare_switch(
        "reading", "Whether the first row names the columns.", default=None
    )
    delimiter: str | None = _declare_option(
        "reading",
        parsers.parse_delimiter,
        "MARK",
        "Field separator: a character, tab, space or none.",
    )
    decimal: str | None = _declare_option(
        "reading", parsers.parse_decimal_mark, ".|,", "The decimal mark."
    )
    encoding: str | None = _declare_option(
        "reading", parsers.parse_encoding, "NAME", "Text encoding, such as utf-8 or cp1250."
    )
    na: tuple[str, ...] = _declare_option(
        "reading", str.strip, "TEXT", "A code for a missing value.", default=()
    )
    sheet: str | None = _declare_option("reading", str, "NAME|N", "Sheet of a workbook.")
    stats: bool = _declare_switch(
        "reading", "DATA has columns n, mean and sd, with a row for each shard."
    )

    n: int | None = _declare_option(
        "statistics",
        parsers.make_integer_parser(0, MAX_SAMPLE_SIZE),
        "N",
        "Number of values; 0 gives the prior itself.",
    )
    mean: Decimal | None = _declare_option("statistics", parsers.parse_decimal, "X", "Their mean.")
    sd: float | None = _declare_option(
        "statistics",
        parsers.make_number_parser(0),
        "X",
        "Their standard deviation (divisor n - 1).",
    )

    @property
    def output_directory(self) -> Path:
        """The directory that files are written to."""
        return Path(self.out or "out")

    @property
    def has_data(self) -> bool:
        """Whether values, or their summary statistics, were given."""
        return bool(self.data) or self.n is not None

    @property
    def statements(self) -> tuple[Statement, ...]:
        """Those of `prob`, and then those of `require`."""
        return self.prob + self.require

    @property
    def requested_quantities(self) -> set[str]:
        """The quantities that `quantity` or a statement names."""
        return {*self.quantity, *(statement.quantity for statement in self.statements)}

    @property
    def asks_for_tails(self) -> bool:
        """Whether spec limits, tolerance limits or a statement extrapolate the model's shape."""
        roles = {QUANTITIES[name].role for name in self.requested_quantities}
        return "tail" in roles or {self.lsl, self.usl, self.coverage} != {None}

    @property
    def is_paired(self) -> bool:
        """Whether values are paired, by position or by id."""
        return self.paired or self.pair_by is not None

    @property
    def implies_comparison(self) -> bool:
        """Whether the data or the options are those of `compare`, and not of `summary`."""
        return (
            len(self.data) > 1
            or any(QUANTITIES[name].subject == "comparison" for name in self.requested_quantities)
            or any(map(self.is_set, list_options("compare")))
        )

    def is_set(self, name: str) -> bool:
        """Return whether the user gave the option `name` a value other than its default."""
        return name in self.given and getattr(self, name) != getattr(Settings, name)


OPTIONS: dict[str, Option] = {
    setting.name: setting.metadata["option"] for setting in fields(Settings) if setting.metadata
}


def list_options(*topics: str) -> tuple[str, ...]:
    """Return the names of the options that have one of `topics`."""
    return tuple(name for name, option in OPTIONS.items() if option.topic in topics)


# The options that decide what is read from DATA.
# `same_unit` also applies to fits and to summary statistics.
READING_OPTIONS = tuple(
    name
    for name in (*list_options("rows", "reading"), "within", "pair_by", "batch", "se")
    if name != "same_unit"
)


def format_option_name(name: str) -> str:
    """Return an option without a value, as this user would type it: --log, or log=True."""
    return format_option(name) if OPTIONS[name].metavar else format_option(name, True)


def is_repeatable(name: str) -> bool:
    """Return whether the option `name` takes several values."""
    return bool(getattr(Settings, name) == ())


def collect_values(name: str, values: Sequence[Any]) -> Any:
    """Return the setting for the `values` that a keyword or a config gives. Raises ValueError."""
    if is_repeatable(name):
        return tuple(values)
    if len(values) != 1:
        raise ValueError(f"it takes one value, but got a list of {len(values)}.")
    return values[0]
