"""Number formatting, escaping and label truncation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesnorm.escaping import (
    escape_control_characters,
    escape_csv_cell,
    make_file_stems,
    shorten_labels_uniquely,
)
from bayesnorm.number_formatting import (
    format_estimate,
    format_percent,
    format_probability,
    format_proportion,
)


@pytest.mark.parametrize(
    ("value", "uncertainty", "expected"),
    [
        (26.21212, 2.64, "26.21"),
        (1.18e-20, 1.27e-21, "1.180e-20"),
        (1e9 + 0.00123456, 0.0005, "1000000000.001235"),
        (0.000004, 12.0, "4.0e-06"),
        (183795.6, 360.0, "183796"),
        (10392824.3, 4.5e5, "10392824"),
        (1.0981e12, 1.1e11, "1.098e+12"),
        (float("nan"), 1.0, "-"),
    ],
)
def test_precision_follows_uncertainty(value, uncertainty, expected):
    assert format_estimate(value, uncertainty) == expected


@given(st.floats(-1e300, 1e300).filter(bool), st.floats(1e-300, 1e300))
def test_rounded_estimate_is_accurate_and_nonzero(value, uncertainty):
    rounded = float(format_estimate(value, uncertainty))
    assert rounded != 0 and abs(rounded - value) <= max(uncertainty / 100, abs(value) * 1e-15)


@given(st.floats(0, 1))
def test_probability_is_never_formatted_as_0_or_1(probability):
    assert format_probability(probability).rstrip("0") not in ("", "0.", "1", "1.")


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0.90591, "0.9059"), (0.999843, "0.99984"), (1 - 1e-9, "> 0.999999"), (2.2e-5, "0.000022")],
)
def test_probability_is_formatted_as_decimal(probability, expected):
    assert format_probability(probability) == expected


def test_proportion_is_formatted_in_percent_or_ppm():
    texts = list(map(format_proportion, [0.5, 0.0213, 0.9972, 1.99e-5, 6.1e-8, 1e-30]))
    assert texts == ["50%", "2.1%", "99.72%", "20 ppm", "0.061 ppm", "< 0.001 ppm"]


def test_percent_keeps_all_digits():
    assert [format_percent(level) for level in (0.9, 0.683, 0.9999999)] == [
        "90%",
        "68.3%",
        "99.99999%",
    ]


def test_user_text_is_escaped():
    assert escape_control_characters("a\x1b[2J\n\u202eé") == "a\\x1b[2J\\n\\u202eé"
    assert list(map(escape_csv_cell, ["=1+1", " @a", "-5", "-5+A1"])) == [
        "'=1+1",
        "' @a",
        "-5",
        "'-5+A1",
    ]
    assert make_file_stems(["a/b", "A b", "..", ""]) == ["a_b", "A_b-2", "group", "group-4"]


def test_truncation_keeps_differing_words():
    commands = [f"./target/release/tool --threads {n} --input data/corpus.txt" for n in (1, 2)]
    assert shorten_labels_uniquely(commands, 30) == ["... --threads 1...", "... --threads 2..."]


@given(st.lists(st.text("ab /", max_size=4), unique=True, min_size=1), st.integers(0, 30))
def test_truncated_labels_are_distinct(middles, padding):
    truncated = shorten_labels_uniquely(
        [f"{'x' * padding}{middle}{'y' * padding}" for middle in middles], 20
    )
    assert len(set(truncated)) == len(middles) and max(map(len, truncated)) <= 20
