"""The files in tests/fixtures are what users have stored. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesnorm.analysis.saved_run import load_saved_run
from bayesnorm.options.schema import Settings
from tests.support import DEMO, DEMO_VALUES, NEWCOMB, ROOT, join_lines

UNGROUPED, GROUPED = (ROOT / f"tests/fixtures/{name}-v1.json" for name in ("summary", "groups"))


def test_version_1_loads_as_prior(cli):
    prior = cli.run_json("summary", NEWCOMB, "--prior-from", UNGROUPED, "--same-unit")["prior"]
    assert prior == {
        "kind": "conjugate",
        "mu0": 118,
        "kappa0": 10,
        "nu0": 9,
        "sigma0": pytest.approx(17.770137247),
    }
    document = cli.run_json(
        "summary", "--by", "g", "--log", "--prior-from", GROUPED, stdin="g,y\nc,4\n"
    )
    assert {group["group"]: group["posterior"]["kappa_n"] for group in document["groups"]} == {
        "a": 3,
        "b": 2,
        "c": 2,
    }


@pytest.mark.parametrize(("fixture", "figure"), [(UNGROUPED, "joint"), (GROUPED, "groups")])
def test_version_1_loads_for_plot(cli, fixture, figure):
    shutil.copy(fixture, "summary.json")
    assert cli("plot", "-o", ".", "--figure", figure).status == 0
    assert Path(f"{figure}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format_version": 2}', "Upgrade"),
        (UNGROUPED.read_text()[:300], "damaged"),
        ("y\n1\n", "damaged"),
        ('{"a":' * 9999, "damaged"),
    ],
    ids=["newer", "truncated", "not JSON", "deep"],
)
def test_newer_or_damaged_summary_is_refused(cli, content, cause):
    Path("s.json").write_text(content)
    assert cause in cli.run_expecting_error("summary", DEMO, "--prior-from", "s.json")


@given(
    data=st.data(),
    invalid_value=st.sampled_from(
        [None, -1, 0, 1e308, 1e-320, float("nan"), 10**400, "x", [], {}, True, [1, 2]]
    ),
)
def test_invalid_value_gives_result_or_single_message(cli, data, invalid_value):
    document = node = json.loads(UNGROUPED.read_text())
    key = data.draw(
        st.sampled_from(
            [
                "format_version",
                "data",
                "prior",
                "posterior",
                "level",
                "sampling",
                "scale",
                "figures",
            ]
        )
    )
    if isinstance(node[key], dict) and data.draw(st.integers(0, 9)):
        node, key = node[key], data.draw(st.sampled_from(sorted(node[key])))
    node[key] = invalid_value
    Path("s.json").write_text(json.dumps(document))
    completed = cli("summary", DEMO, "--prior-from", "s.json")
    assert completed.status == 0 or (completed.status == 1 and completed.err.count("\n") == 1)


@pytest.mark.parametrize(
    ("section", "key", "value", "expected"),
    [
        ("data", "n", -3, ["n must be a number from 0 to", "'-3'"]),
        ("data", "column", 7, ["column must be a string", "'7'"]),
        ("posterior", "sigma_n", 0, ["sigma_n > 0", "has 10, 9 and 0"]),
        ("sampling", "draws", -5, ["draws: ", "-5"]),
    ],
)
def test_error_names_key_constraint_and_value(cli, section, key, value, expected):
    document = json.loads(UNGROUPED.read_text())
    document[section][key] = value
    Path("s.json").write_text(json.dumps(document))
    message = cli.run_expecting_error("summary", DEMO, "--prior-from", "s.json")
    assert all(part in message for part in expected), message


def test_prior_chain_refuses_batch_of_any_earlier_run(cli):
    first, second = join_lines(DEMO_VALUES), join_lines(DEMO_VALUES + 0.37)
    cli("sample", stdin=first)
    command = ("sample", "--prior-from", "out/summary.json")
    assert cli(*command, stdin=second).status == 0
    assert "already" in cli.run_expecting_error(*command, stdin=first)


def test_prior_requires_same_unit_and_normal_model(cli):
    command = ("summary", "--prior-from", "out/summary.json")
    cli("sample", stdin="980 ms\n1010 ms\n")
    assert "values in 'ms' and values in 's'" in cli.run_expecting_error(
        *command, stdin="1.1 s\n1.2 s\n"
    )
    assert cli.run_json(*command, stdin="1100 ms\n1.2 s\n")["posterior"]["mu_n"] == 1072.5
    cli("sample", DEMO, "--model", "t")
    assert "t model" in cli.run_expecting_error(*command, stdin="1\n2\n")


@pytest.mark.parametrize(
    "options", ["--model ar1", "--batch day --log", "--usl 160 --coverage 0.9 --prob mu>110"]
)
def test_plot_reproduces_saved_figures(cli, options):
    Path("d.csv").write_text(
        "day,y\n" + join_lines(f"d{index % 4},{y}" for index, y in enumerate(DEMO_VALUES))
    )
    figure_options = ("--figure", "joint", "--dpi", 30)
    assert cli("run", "d.csv", *options.split(), *figure_options).status == 0
    before = Path("out/joint.png").read_bytes()
    assert cli("plot", *figure_options).status == 0 and Path("out/joint.png").read_bytes() == before
    assert cli("plot", "--figure", "result", "--image-format", "svg").status == 0
    assert ("USL" in Path("out/result.svg").read_text()) == ("usl" in options)


def test_plot_requires_data_for_model_without_sufficient_statistics(cli):
    cli("sample", DEMO, "--model", "t")
    assert "Give 'bayesnorm plot' the data" in cli.run_expecting_error("plot")


def test_version_1_with_known_errors_gives_its_stored_estimates():
    path = Path(UNGROUPED).with_name("known-errors-v1.json")
    stored, restored = json.loads(path.read_text()), load_saved_run(str(path), Settings())
    for name in ("mu", "tau", "y_new"):
        assert restored.get_marginal(name).eti == pytest.approx(stored[name]["eti"], rel=1e-5)
