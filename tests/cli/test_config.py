from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesnorm.statements import parse_statement
from tests.support import DEMO


def test_flags_override_config_and_paths_are_relative_to_it(cli):
    Path("project").mkdir()
    Path("project/d.csv").write_text("no,010\n1,5\n2,7\n")
    Path("project/c.yaml").write_text(
        "data: d.csv\nout: results\ncolumn: no\nheader: yes\nlevel: .5\nseed: 010\nlog: true\n"
        "prior: {mu0: -.5, kappa0: 1e-3, nu0: 1, sigma0: 1}\n"
    )
    result = cli.run_json("sample", "-c", "project/c.yaml", "--level", 0.8, "--no-log", "--nu0", 4)
    assert (result["level"], result["scale"], result["sampling"]["seed"]) == (0.8, "linear", 10)
    assert result["prior"] == {
        "kind": "conjugate",
        "mu0": -0.5,
        "kappa0": 0.001,
        "nu0": 4,
        "sigma0": 1,
    }
    assert result["data"]["mean"] == 1.5 and Path("project/results/summary.json").exists()
    assert (
        cli.run_json(
            "summary", "-c", "project/c.yaml", "--no-log", "--n", 7, "--mean", 1, "--sd", 1
        )["data"]["n"]
        == 7
    )


BOMB = "na: &a0 [x, x]\nprob: [" + ", ".join(f"&a{i + 1} [*a{i}, *a{i}]" for i in range(60)) + "]"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("seed: 1\ndrwas: 5", "line 2: 'drwas' is not a key here. Did you mean 'draws'?"),
        ("mu0: 5", "under 'prior:'"),
        ("figures: {mu_limit: [1, 2]}", "mu_limits"),
        ("figures: {mu_limits: [2, 1]}", "lower and then a higher"),
        ("figures: {width: 5000}", "from 3 to 40"),
        ("seed: 1\nseed: 2", "twice"),
        ("draws: many", "line 1: draws"),
        ("level: [0.5, 0.9]", "one value"),
        ("prior: {mu0: 1}", "--kappa0"),
        ("- a list", "key: value"),
        ("a: [", "not YAML"),
        pytest.param("na: " + "[" * 5000, "not YAML", id="deep"),
        pytest.param(BOMB, "plain list", id="alias bomb"),
    ],
)
def test_invalid_config_names_the_error(cli, config, cause):
    Path("c.yaml").write_text(config)
    assert cause in cli.run_expecting_error("summary", DEMO, "-c", "c.yaml")


YAML_FRAGMENTS = [
    *"\n\n []{},'\"-?|\t\0",
    ": ",
    "  ",
    "&a ",
    "*a",
    "!!int ",
    "<<",
    "~",
    "1e999",
    "0.5",
    "level: ",
    "prior: ",
    "figures: ",
    "prob: ",
    "mu > 1",
    "encoding: ",
    "delimiter: ",
    "n: ",
    "data: ",
    "label: ",
    "rot13",
    '"\\ud800"',
    "na: ",
    "column: ",
]


@given(fragments=st.lists(st.sampled_from(YAML_FRAGMENTS), max_size=14))
def test_any_config_gives_a_result_or_one_message(cli, fragments):
    Path("c.yaml").write_text("".join(fragments))
    completed = cli("summary", "-c", "c.yaml", stdin="1\n2\n4\n")
    assert completed.status == 0 or (completed.status == 1 and completed.err.count("\n") == 1)


@given(
    st.lists(
        st.sampled_from([*"<<>>= -.e()", "mu", "σ", "1", "25", "1e999", "nan", "٣"]), max_size=8
    )
)
def test_any_statement_is_parsed_or_refused(fragments):
    try:
        statement = parse_statement("".join(fragments))
    except ValueError as error:
        assert str(error).endswith(".")
    else:
        assert statement.quantity in ("mu", "sigma") and (statement.lower, statement.upper) != (
            None,
            None,
        )
