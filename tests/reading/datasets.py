"""Helpers that run the reader without the command line, and generators of ordinary tables."""

import io
import re
import shlex
import statistics
import sys
from unittest import mock

import numpy as np
import pytest

from bayesnorm.errors import Refusal
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.pipeline import read_dataset
from bayesnorm.reporter import StatusReporter

_SHORT_NAMES = "Ann Bob Carla Dan Eve Femi Gus Hana Ivo Jo Kai Lena Max Nur Omar Pia Quin Rosa Sam"
NAMES = [*_SHORT_NAMES.split(), "Tao", "Mary Ann", "Li Wei", "J. Smith", "O'Neil", "de Vries"]
VALUE_GENERATORS = {
    "small counts": lambda rng, n: rng.poisson(rng.uniform(0.5, 5), n),
    "counts": lambda rng, n: rng.negative_binomial(2, 0.1, n),
    "ratings": lambda rng, n: rng.integers(1, 6, n),
    "scores": lambda rng, n: np.clip(rng.normal(72, 12, n), 0, 100).astype(int),
    "half marks": lambda rng, n: [f"{value / 2:g}" for value in rng.integers(8, 21, n)],
    "readings": lambda rng, n: rng.normal(10, 0.3, n).round(1),
    "skewed": lambda rng, n: rng.lognormal(2, 1, n).round(2),
    "deviations": lambda rng, n: rng.normal(0, 1, n).round(1),
    "random walk": lambda rng, n: (400 + rng.normal(0, 0.2, n).cumsum()).round(3),
    "rainfall": lambda rng, n: (rng.exponential(4, n) * (rng.random(n) < 0.4)).round(1),
}
LABEL_GENERATORS = {
    "none": lambda rng, n: None,
    "names": lambda rng, n: rng.choice(NAMES, n, replace=n > len(NAMES)),
    "ids": lambda rng, n: [f"S{index + 1}" for index in range(n)],
    "groups": lambda rng, n: sorted(rng.choice(["north", "south", "east"], n)),
    "mixed groups": lambda rng, n: rng.choice(["a", "b", "Control"], n),
    "some blank": lambda rng, n: rng.choice(["", "ok", "ok", "ok", "redone"], n),
    "with gaps": lambda rng, n: [
        "\nx" if index and rng.random() < 0.2 else "x" for index in range(n)
    ],
}
_ADVICE = re.compile(
    r"--(?:skip(?:-footer)? \d+|(?:no-)?header|decimal [.,]|delimiter (?:none|space)"
    r"|(?:na|where|(?:left|right)-censored) (?:'[^']*'|[^\s,]*[^\s,.]))"
)


def read_text(content, **options):
    stdin = io.TextIOWrapper(io.BytesIO(content.encode()))
    with mock.patch.object(sys, "stdin", stdin), np.errstate(all="ignore"):
        return read_dataset(["-"], ReadOptions(**options), StatusReporter())


def get_refusal(content, **options):
    """Return the message, or None if the content is read."""
    try:
        read_text(content, **options)
    except Refusal as error:
        return str(error)
    return None


def generate_table(rng, value_kind, label_kind, row_count):
    """Return a table in which every row is data."""
    values = VALUE_GENERATORS[value_kind](rng, row_count)
    labels = LABEL_GENERATORS[label_kind](rng, row_count)
    if labels is None:
        return "y\n" + "".join(f"{value}\n" for value in values)
    return "name,y\n" + "".join(
        f"{label},{value}\n" for label, value in zip(labels, values, strict=True)
    )


def parse_advice(message):
    """Return the arguments of each complete option that a message offers."""
    return [shlex.split(option) for option in _ADVICE.findall(message)]


def assert_statistics(data, values):
    expected = len(values), statistics.mean(values), statistics.stdev(values)
    assert (data["n"], data["mean"], data["sd"]) == pytest.approx(expected, rel=1e-13)
