"""The order, the size limit and the escaping of a pull-request comment."""

import re

import numpy as np
import pytest

from bayesnorm.escaping import shorten_labels_uniquely

NOISE = np.array([0.0, 1, -1, 0.5, -0.5, 0.2])
OPTIONS = ("compare", "--column", "t (s)", "--by", "build", "--within", "name", "--log")
GATE = (*OPTIONS, "--require", "ratio < 1.02")
MARKDOWN = ("--format", "markdown")


def build_suite(ratios, noisy_names=()):
    rows = ["name,build,t (s)"]
    for name, ratio in ratios.items():
        timings = 6.5e-6 * np.exp(NOISE * (0.3 if name in noisy_names else 0.002))
        rows += [f"{name},old,{timing:.6e}" for timing in timings]
        rows += [f"{name},new,{timing * ratio:.6e}" for timing in timings]
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize("output_format", ["text", "markdown"])
def test_rows_are_ordered_by_severity(cli, output_format):
    ratios = {"b_same": 1, "b_noisy": 1, "b_fast": 0.2, "b_slow": 1.1, "b_slowest": 2}
    suite = build_suite(ratios, ["b_noisy"]) + "b_single,old,1e-6\nb_single,new,2e-6\n"
    text = cli(*GATE, "--format", output_format, stdin=suite).out
    names = re.findall(r"^(?:\| `)?b_(\w+)", text, re.MULTILINE)
    assert names == ["slowest", "slow", "single", "fast", "noisy", "same"]
    assert text.lstrip("*").startswith("Failed. 1 comparison could not be computed.")
    assert re.search(r"6\.50\d µs", text) and re.search(r"< 0.000001[ |]+failed", text)
    if output_format == "markdown":
        assert text.index("`b_fast`") < text.index("<details>") < text.index("`b_noisy`")


def test_worst_failure_is_furthest_from_the_bound(cli):
    suite = build_suite({"b_near": 1.9, "b_far": 1.1})
    text = cli(*OPTIONS, "--require", "ratio > 2", stdin=suite).out
    assert text.index("b_far") < text.index("b_near")


@pytest.mark.parametrize(
    ("policy", "status", "word"), [("pass", 0, "Passed"), ("fail", 3, "Undecided")]
)
def test_outcome_agrees_with_exit_status(cli, policy, status, word):
    suite = build_suite(dict.fromkeys("abcdef", 1), noisy_names="abcde") + "g,new,1e-6\n"
    completed = cli(*GATE, "--undecided", policy, "-q", *MARKDOWN, stdin=suite)
    assert completed.status == status and completed.out.startswith(f"**{word}")
    assert len(completed.err.splitlines()) == 1


@pytest.mark.parametrize(("bound", "word"), [(1.02, "Undecided"), (0.2, "Failed")])
def test_single_comparison_is_headed_by_its_verdict(cli, bound, word):
    options = ("compare", "--column", "t (s)", "--by", "build", "--log")
    completed = cli(*options, "--require", f"ratio < {bound}", stdin=build_suite({"a": 1}, "a"))
    assert completed.status == 3 and completed.out.startswith(word)


@pytest.mark.parametrize(("unit", "factor", "expected"), [("s", 1e-6, "µs"), ("B", 1e6, "MB")])
@pytest.mark.parametrize("grouping", [(), ("--within", "name")])
def test_difference_is_scaled_to_display_unit(cli, unit, factor, expected, grouping):
    rows = [
        f"a,{build},{(mean + offset / 10) * factor}"
        for build, mean in (("old", 10), ("new", 16.5))
        for offset in NOISE
    ]
    table = "\n".join([f"name,build,t ({unit})", *rows])
    text = cli("compare", "--by", "build", *grouping, stdin=table).out
    assert f"6.500 {expected}" in text


def test_overall_ratio_is_geometric_mean(cli):
    document = cli.run_json(*OPTIONS, stdin=build_suite({"a": 2, "b": 8}))
    assert document["overall_ratio"] == pytest.approx(4, rel=1e-5)


def test_comment_with_thousands_of_failures_fits_size_limit(cli):
    ratios = {f"{'測定' * 30}{index}{'🙂' * 30}": 2 + index / 100 for index in range(2000)}
    text = cli(*GATE, *MARKDOWN, stdin=build_suite(ratios)).out
    rows = re.findall(r"^\| `.*", text, re.MULTILINE)
    assert 60_000 < len(text.encode()) < 65_536 and text.endswith("</details>\n")
    assert "1999" in rows[0] and f"{2000 - len(rows):,} more rows omitted" in text


@pytest.mark.parametrize("label", ["@name", "GH-12", "#12", "a1b2c3d4", ":tada:", "www.a.example"])
def test_autolinks_occur_only_in_code_spans(cli, label):
    suite = build_suite({f"x {label}": 2, "y": 1}) + f"z {label},new,1e-6\n"
    text = cli(*GATE, *MARKDOWN, "--title", label, stdin=suite).out
    assert label in text and label not in re.sub(r"`[^`\n]*`", "", text).replace("\\", "")


def test_text_prints_full_labels_that_cannot_be_shortened(cli):
    names = [
        f"BenchmarkCRC32/poly={poly}/size={size}/align={align}-8"
        for poly in ("IEEE", "Castagnoli")
        for size in range(12)
        for align in (0, 1)
    ]
    lines = cli(*GATE, stdin=build_suite(dict.fromkeys([*names, "Other"], 2))).out.splitlines()
    assert set(names) <= set(lines) and max(map(len, lines)) <= 100


def test_withheld_verdict_is_explained(cli):
    drift = np.linspace(1, 1.06, 30) + 0.003 * np.tile(NOISE, 5)
    rows = [f"{name},{build},{t}" for name in "ab" for build in ("old", "new") for t in drift]
    text = cli(*GATE, stdin="\n".join(["name,build,t (s)", *rows])).out
    assert "For 2 comparisons, ratio < 1.02 is undecided in spite of" in text


def test_truncation_keeps_the_words_that_distinguish_labels():
    names = [f"BenchmarkCRC32/poly={poly}/size=512/align=0-8" for poly in ("IEEE", "Koopman")]
    first, second, _ = shorten_labels_uniquely([*names, "BenchmarkOther-8"], 28)
    assert "IEEE" in first and "Koopman" in second
