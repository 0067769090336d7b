"""Rows of units below a header."""

import pytest

from tests.reading.formats.support import read_summary


@pytest.mark.parametrize(
    ("header_tag", "units_tag", "data_tag"), [("DATAH", "DATAU", "DATA"), ("H", "U", "D")]
)
def test_excludes_units_row_with_tag(cli, header_tag, units_tag, data_tag):
    rows = "".join(f"{data_tag},{value},2067.6\n" for value in (459.5, 460.5, 463))
    content = f"{header_tag},CO2,CH4\n{units_tag},ppm,ppb\n{rows}"
    data = read_summary(cli, "--column", "CO2", stdin=content)
    assert (data["n"], data["mean"], data["unit"]) == (3, 461, "ppm")


def test_refuses_bad_first_row_of_another_group(cli):
    content = "site,CO2\nB,failed\nA,459.5\nA,460.5\nA,463\n"
    assert "line 2" in cli.run_expecting_error("summary", stdin=content)
