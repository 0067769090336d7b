"""What a student meets first: the help, the data line, typed numbers and mathtext."""

import numpy as np
import pytest
from scipy import stats

import bayesnorm

VALUES = [93, 112, 122, 135, 122, 150, 118, 90, 124, 114]


@pytest.mark.parametrize("prior", [{}, {"mu0": 100, "kappa0": 20, "nu0": 30, "sigma0": 5}])
def test_the_data_line_gives_the_standard_error_of_the_sample(prior):
    assert f"standard error {stats.sem(VALUES):.2f}" in str(bayesnorm.fit(VALUES, **prior))


def test_help_and_page_explain_the_quantities(cli):
    text = " ".join(cli("summary", "--help").out.split())
    assert "y_new the next value" in text and "y_new the next" in bayesnorm.fit(VALUES).to_html()
    assert "--no-log" not in text and "--no-header" in text
    assert "ppk" not in text[: text.index("Options:")]


@pytest.mark.parametrize("values", [["93", "112", "122"], ["1.5,", "2.5"], ["93,112"]])
def test_values_given_as_arguments_get_a_recipe(cli, values):
    completed = cli("summary", *values)
    assert completed.status == 2 and "| bayesnorm summary" in completed.err
    assert "compare" not in completed.err


@pytest.mark.parametrize("power", ["×10^-19", " x 10^−19", " × 10⁻¹⁹", "*10^(-19)", "·10^{-19}"])
@pytest.mark.parametrize("layout", ["{}\n{}\n{}\n", "q\n{}\n{}\n{}\n", "a {}\nb {}\nc {}\n"])
def test_a_power_of_ten_is_part_of_the_number(cli, layout, power):
    text = layout.format(*(mantissa + power for mantissa in ("1.60", "1.62", "1.58")))
    assert cli.run_json("summary", stdin=text)["data"]["mean"] == pytest.approx(1.6e-19, abs=1e-30)


def test_a_named_counter_is_not_the_values(cli):
    assert cli.run_json("summary", stdin="trial,t\n1,5\n2,7\n3,9\n")["data"]["mean"] == 7
    for text in ("1,5\n2,7\n3,9\n", "dose,t\n10,5\n20,7\n30,9\n"):
        assert "--column" in cli("summary", stdin=text).err


def test_only_the_users_titles_are_mathtext():
    fit = bayesnorm.fit({r"$\nonsense$ cost ($)": np.array(VALUES)})
    figure = fit.figure("joint", math=True, mu_label=r"$\mu$ in \$", title=r"$\sigma^2$")
    figure.canvas.draw()
    labels = [axes.xaxis.label for axes in figure.axes] + [axes.yaxis.label for axes in figure.axes]
    assert [
        label.get_text() for label in labels if label.get_parse_math() and label.get_text()
    ] == [r"$\mu$ in \$"]
    assert any("nonsense" in label.get_text() for label in labels)
    plain = fit.figure("joint", mu_label=r"$\mu$")
    assert [axes.xaxis.label.get_parse_math() for axes in plain.axes if axes.get_xlabel()] == [
        False
    ]


@pytest.mark.parametrize("key", ["title", "label", "mu_label"])
@pytest.mark.parametrize("text", [r"$\nonsense$", r"$\frac{1$", r"$\mu"])
def test_invalid_mathtext_is_refused(key, text):
    with pytest.raises(bayesnorm.Refusal, match="not valid mathtext"):
        bayesnorm.fit(VALUES).figure("joint", math=True, **{key: text})


def test_figures_without_data_are_titled_as_the_prior():
    prior = bayesnorm.fit(n=0, mu0=100, kappa0=2, nu0=3, sigma0=15)
    assert prior.figure("joint").get_suptitle() == "Joint prior of μ and σ"
    assert prior.figure("predictive").get_suptitle() == "Prior predictive distribution"


@pytest.mark.parametrize("unit", ["mg/L", "µg/L"])
def test_a_column_named_dl_is_not_in_decilitres(cli, unit):
    text = f"As ({unit}),DL\n3.2,1\nND,1\n2.1,1\n4.8,0.5\n"
    result = cli.run_json("summary", "--column", "1", "--detection-limit", "DL", stdin=text)
    assert (result["data"]["n"], result["data"]["censored"]) == (4, 1)
