"""Parsing of an earlier summary.json, to redraw its figures or to use it as a prior."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesnorm.appearance import APPEARANCE_KEYS, Appearance, parse_appearance_value
from bayesnorm.data.dataset import Batches, Dataset, Groups, KnownErrorBatches
from bayesnorm.data.history import BatchHistory, SeriesStatistics
from bayesnorm.data.moments import MAX_SAMPLE_SIZE, Moments
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import Refusal, format_names, quote_text
from bayesnorm.numerics.arrays import Floats, Texts, make_texts
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.options.schema import OPTIONS, Settings
from bayesnorm.posterior.models import MODELS, UNIFORM, load_model
from bayesnorm.posterior.models.base import Model
from bayesnorm.posterior.models.normal import NORMAL
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.report.json import FORMAT_VERSION, Record

_MAX_FILE_BYTES = 1 << 31
# A file without "{" in this many leading bytes is refused before the rest is read.
_HEAD_SIZE = 64
# Counts accumulate over a chain of runs, so they can exceed the limit for one sample.
_MAX_COUNT = MAX_SAMPLE_SIZE * 1e6
_MAX_BATCH_NUMBER = 1e7
_MAX_MAGNITUDE = 1e308
_MAX_SCALE = 1e150  # so that its square fits a float
_NONINFORMATIVE_PRIOR = {"mu0": 0, "kappa0": 0, "nu0": -1, "sigma0": 0}


@dataclass(frozen=True)
class SavedSummary:
    """The contents of a summary.json.

    Attributes
    ----------
    data
        The statistics of the groups, including those too small to have a posterior.
    model
        The model's name.
    posterior
        Each group's conjugate posterior, proper or not; None under any other model.
    settings
        The saved options, by name.
    """

    data: Dataset
    model: str
    prior: NormalInvChi2
    posterior: NormalInvChi2 | None
    settings: dict[str, Any]


def read_summary(path: str) -> SavedSummary:
    """Read the summary at `path`. Raise `Refusal` if it is unreadable, damaged or too new."""
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_SIZE)
            if b"{" not in head:
                raise ValueError("it is not a JSON object")
            document = json.loads(head + file.read(_MAX_FILE_BYTES))
        version = document["format_version"]
        if type(version) is int and version > FORMAT_VERSION:
            raise Refusal(
                f"{path} has format version {version}, which is newer than this bayesnorm reads "
                f"({FORMAT_VERSION}). Upgrade bayesnorm."
            )
        if version != FORMAT_VERSION:
            raise _make_value_error("format_version", str(FORMAT_VERSION), version)
        return parse_summary(document)
    except Refusal:
        raise
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}.") from None
    except KeyError as error:
        reason = f"the key {error} is missing"
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError):
        reason = f"its objects and lists are not nested as in format version {FORMAT_VERSION}"
    except ValueError as error:
        reason = str(error).rstrip(".")
    raise Refusal(
        f"{path} is damaged, or is not a bayesnorm summary: {reason}. Create it again with "
        "'bayesnorm sample'."
    )


def parse_summary(document: Record) -> SavedSummary:
    """Parse a decoded summary. `read_summary` converts the errors on damaged input."""
    grouped = "groups" in document
    fitted_records = document["groups"] if grouped else [document]
    first = fitted_records[0]
    model_name = first.get("model", NORMAL.name)
    if model_name not in MODELS:
        raise _make_value_error("model", f"one of {format_names(MODELS)}", model_name)
    if first["scale"] not in ("linear", "log"):
        raise _make_value_error("scale", "'linear' or 'log'", first["scale"])
    model = load_model(model_name)
    records = fitted_records
    if model.is_conjugate:
        records = fitted_records + document.get("small_groups", [])
    groups = _parse_groups(records, grouped, model)
    data = Dataset(
        groups,
        grouped=grouped,
        log=first["scale"] == "log",
        batches=_parse_batches(records, model) if model.tau_prior else None,
        has_converted_values=first["data"].get("converted") is True,
        history=_parse_history(document, groups),
    )
    priors = [
        record["prior"] if record["prior"]["kind"] == "conjugate" else _NONINFORMATIVE_PRIOR
        for record in records
    ]
    return SavedSummary(
        data=data,
        model=model_name,
        prior=_parse_distribution(priors, "0"),
        posterior=_parse_posterior(records, len(fitted_records)) if model.is_conjugate else None,
        settings=_parse_settings(document, first),
    )


def _parse_history(document: Record, groups: Groups) -> BatchHistory:
    """Parse `batch_history`. Without that key, use the n, mean and sd of the last batch."""
    if not (records := document.get("batch_history")):
        return BatchHistory.from_statistics(1, groups.label, groups.statistics)
    statistics = SeriesStatistics(
        _parse_numbers(records, "n", 1, _MAX_COUNT),
        _parse_numbers(records, "mean"),
        _parse_numbers(records, "sd", 0, nullable=True),
        _parse_numbers(records, "lag_one_sum", nullable=True),
    )
    labels = make_texts([label or "" for label in _parse_texts(records, "group", nullable=True)])
    batch_numbers = _parse_numbers(records, "batch", 1, _MAX_BATCH_NUMBER).astype(int)
    return BatchHistory(batch_numbers, labels, statistics)


def _parse_groups(records: list[Record], grouped: bool, model: Model) -> Groups:
    data = [{"unit": None} | record["data"] for record in records]
    n = _parse_numbers(data, "n", 0, _MAX_COUNT)
    mean = _parse_numbers(data, "mean", nullable=True)
    sd = _parse_numbers(data, "sd", 0, nullable=True)
    if model.is_refittable:
        statistics = _parse_statistics(records, n)
    else:
        statistics = SampleStatistics.from_summaries(n, DoubleFloat.from_value(mean), sd)
    labels = list(_parse_texts(records, "group")) if grouped else [""]
    groups = Groups.from_statistics(labels, statistics)
    for row, record in enumerate(records):
        groups.keys[row] = tuple((key, str(label)) for key, label in record.get("keys", {}).items())
        # Sorted values get the code autocorrelation too, but are no evidence of it.
        groups.earlier_warnings[row] = tuple(
            warning["code"]
            for warning in record.get("warnings", [])
            if not warning["message"].startswith("the values are sorted")
        )
    specs = [record.get("spec") or {"lsl": None, "usl": None} for record in records]
    return replace(
        groups,
        source=_parse_texts(data, "source", nullable=True),
        column=_parse_texts(data, "column", nullable=True),
        unit=_parse_texts(data, "unit", nullable=True),
        lsl=_parse_numbers(specs, "lsl", nullable=True),
        usl=_parse_numbers(specs, "usl", nullable=True),
    )


def _parse_statistics(records: list[Record], n: Floats) -> SampleStatistics:
    stored = [record["statistics"] for record in records]
    mean = DoubleFloat(_parse_numbers(stored, "mean"), _parse_numbers(stored, "mean_residual"))
    moments = Moments(n, mean, _parse_numbers(stored, "unit", 0), _parse_numbers(stored, "m2", 0))
    shape_statistics = replace(
        SampleStatistics.create_empty(len(n)).shape_statistics,
        squared_differences=_parse_numbers(stored, "jumps", nullable=True),
        first_deviation=_parse_numbers(stored, "first", nullable=True),
        last_deviation=_parse_numbers(stored, "last", nullable=True),
    )
    return SampleStatistics(moments, shape_statistics)


def _parse_batches(records: list[Record], model: Model) -> Batches:
    batches = [batch for record in records for batch in record["batches"]]
    groups = np.repeat(np.arange(len(records)), [len(record["batches"]) for record in records])
    n = _parse_numbers(batches, "n", 1, _MAX_COUNT)
    parsed = Batches.from_statistics(
        groups, _parse_texts(batches, "batch"), _parse_statistics(batches, n)
    )
    if model.has_sigma:
        return parsed
    errors = _parse_numbers(batches, "se", 1 / _MAX_MAGNITUDE)
    return KnownErrorBatches(**vars(parsed), standard_error=errors)


def _parse_posterior(records: list[Record], proper_count: int) -> NormalInvChi2:
    """Parse each record's posterior. The first `proper_count` must be proper."""
    posterior = _parse_distribution([record["posterior"] for record in records], "_n")
    is_valid = posterior.is_proper[:proper_count]
    if not is_valid.all():
        row = is_valid.argmin()
        raise ValueError(
            "posterior must have kappa_n > 0, nu_n > 0 and sigma_n > 0, but has "
            f"{posterior.kappa[row]:g}, {posterior.nu[row]:g} and {posterior.scale[row]:g}"
        )
    records = [{"mu_n_residual": 0} | record for record in records]
    residuals = _parse_numbers(records, "mu_n_residual")
    return replace(posterior, location=DoubleFloat(posterior.location.high, residuals))


def _parse_settings(document: Record, first: Record) -> dict[str, Any]:
    """Parse the options, which are in the document and in `first`, its first group."""
    stored = {name: first["sampling"][name] for name in ("draws", "seed")}
    stored |= {"level": first["level"], "dpi": document.get("dpi", Settings.dpi)}
    if "tolerance" in first:
        stored["coverage"] = first["tolerance"]["coverage"]
    settings = {}
    for name, value in stored.items():
        try:
            settings[name] = OPTIONS[name].parse(repr(value))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    # Summaries without the key were made when the uniform prior was the only one.
    settings["tau_prior"] = OPTIONS["tau_prior"].parse(str(first.get("tau_prior", UNIFORM)))
    statements = _parse_texts(first.get("probabilities", []), "statement")
    settings["prob"] = tuple(map(OPTIONS["prob"].parse, statements))
    if first.get("spec"):  # Column names select the limits that `Groups` holds.
        settings |= {"lsl": "lsl", "usl": "usl"}
    return settings | {"figures": _parse_appearance(document.get("figures", {}))}


def _parse_appearance(section: Record) -> Appearance:
    values: Record = {}
    for key, value in section.items():
        if key in APPEARANCE_KEYS:
            items = value if isinstance(value, list) else [value]
            values[key] = parse_appearance_value(key, list(map(str, items)))
    return Appearance(**values)


def _parse_distribution(records: list[Record], suffix: str) -> NormalInvChi2:
    """With κ = 0 the distribution is flat in μ, and its location is null."""
    records = [row if row["kappa" + suffix] else row | {"mu" + suffix: 0} for row in records]
    return NormalInvChi2(
        DoubleFloat.from_value(_parse_numbers(records, "mu" + suffix)),
        _parse_numbers(records, "kappa" + suffix, 0, _MAX_COUNT),
        _parse_numbers(records, "nu" + suffix, -1, _MAX_COUNT),
        _parse_numbers(records, "sigma" + suffix, 0, _MAX_SCALE),
    )


def _parse_numbers(
    records: list[Record],
    key: str,
    minimum: float = -_MAX_MAGNITUDE,
    maximum: float = _MAX_MAGNITUDE,
    nullable: bool = False,
) -> Floats:
    """Return the value of `key` in each record, with NaN for null."""
    values = [record[key] for record in records]
    for value in values:
        is_valid = type(value) in (int, float) and minimum <= value <= maximum
        if not (is_valid or (nullable and value is None)):
            raise _make_value_error(key, f"a number from {minimum:g} to {maximum:g}", value)
    return np.array(values, dtype=float)


def _parse_texts(records: list[Record], key: str, nullable: bool = False) -> Texts:
    values = [record[key] for record in records]
    for value in values:
        if not (isinstance(value, str) or (nullable and value is None)):
            raise _make_value_error(key, "a string", value)
    return make_texts(values)


def _make_value_error(key: str, constraint: str, value: object) -> ValueError:
    text = value if isinstance(value, str) else json.dumps(value)
    return ValueError(f"{key} must be {constraint}, but is {quote_text(text)}")
