import pandas as pd
import pytest

import bayesnorm

pytestmark = pytest.mark.filterwarnings("error")

BEFORE = pd.Series([70.5, 82, 65, 90, 77], index=list("abcde"))
AFTER = BEFORE + pd.Series([3, 4, 2, 5, 3], index=BEFORE.index)


@pytest.mark.parametrize(
    "form", [pd.Series.copy, pd.Series.to_frame, lambda item: item.rename(index=ord)]
)
def test_rows_whose_indexes_do_not_line_up_are_not_paired(form):
    before, after = form(BEFORE), form(AFTER.sort_values())
    with pytest.raises(bayesnorm.Refusal, match="do not line up"):
        bayesnorm.compare(before, after, paired=True)
    result = bayesnorm.compare(*before.align(after), paired=True).difference
    assert result.eti == pytest.approx(bayesnorm.fit(AFTER - BEFORE).mu.eti)


def test_two_parts_of_a_long_table_pair_in_order():
    combined = pd.concat([BEFORE, AFTER], ignore_index=True)
    assert bayesnorm.compare(
        combined[:5], combined[5:], paired=True
    ).difference.median == pytest.approx(3.4)


@pytest.mark.parametrize(
    "data", [[[1, 2, 4], [2, 3, 6]], [BEFORE, AFTER], [{"y": 1}], BEFORE.groupby(list("xxyyy"))]
)
def test_nested_data_are_refused(data):
    with pytest.raises(bayesnorm.Refusal, match="holds sets of values"):
        bayesnorm.fit(data)


def test_misaligned_multiindex_level_is_refused():
    long = pd.concat({"pre": BEFORE, "post": AFTER.sort_values()})
    with pytest.raises(bayesnorm.Refusal, match="do not line up"):
        bayesnorm.compare(long.loc[["pre"]], long.loc[["post"]], paired=True)
