"""Keys, batches and sketches."""

import numpy as np
import pytest

from tests.reading.datasets import get_refusal, read_text
from tests.support import join_lines


def test_keys_with_equal_joined_labels_stay_distinct():
    groups = read_text("p,q,y\na / b,c,1\na,b / c,2\na / b,c,3\n", by=("p", "q")).groups
    assert list(groups.keys) == [(("p", "a / b"), ("q", "c")), (("p", "a"), ("q", "b / c"))]
    assert len(set(groups.label)) == 2 and list(groups.statistics.n) == [2, 1]


def test_column_name_is_first_key_across_batches():
    content = "g,a,b\n" + "x,1.5,10\n" * 50_000 + "z,<2.5,20\nz,3,\n"
    data = read_text(content, all_columns=True, by=("g",), sketch=True)
    assert list(data.groups.label) == ["a / x", "a / z", "b / x", "b / z"]
    assert list(data.groups.statistics.mean.high) == [1.5, 3, 10, 20]
    assert (list(data.groups.censored), list(data.groups.missing)) == ([0, 1, 0, 0], [0, 0, 0, 1])
    assert list(data.observations.group) == [1] and set(
        data.sketch.reading[data.sketch.group == 3]
    ) == {20}


def test_value_without_batch_label_is_refused():
    assert "line 4: a value has no label" in get_refusal("lot,y\nA,1\nA,2\n,3\nB,4\n", batch="lot")
    summaries = "lot,n,mean,sd\nA,3,1,1\n,4,2,1\nB,5,2.5,1\n"
    assert "input: a value has no label" in get_refusal(summaries, batch="lot", stats=True)


def test_sketch_preserves_weight_extremes_and_median():
    rng = np.random.default_rng(0)
    group, values = rng.integers(0, 30, 200_000), rng.normal(size=200_000).round(6)
    rows = "".join(f"g{g},{y}\n" for g, y in zip(group, values, strict=True))
    data = read_text("g,y\n" + rows, by=("g",), sketch=True)
    for index, label in enumerate(data.groups.label):
        group_values, sketch = (
            np.sort(values[group == int(label[1:])]),
            data.sketch.select_group(index),
        )
        assert sketch.weight.sum() == len(group_values) > 2 * len(sketch)
        assert [*sketch.reading[:50], *sketch.reading[-50:]] == [
            *group_values[:50],
            *group_values[-50:],
        ]
        middle = sketch.reading[np.searchsorted(sketch.weight.cumsum(), len(group_values) / 2)]
        assert middle == pytest.approx(np.median(group_values), abs=0.01)


def test_batches_merge_into_groups():
    data = read_text("g,day,y\na,1,1\nb,1,5\na,2,3\na,1,2\nb,3,NA\n", by=("g",), batch="day")
    assert list(data.groups.statistics.mean.high) == [2, 5]
    assert list(
        zip(data.batches.group, data.batches.label, data.batches.statistics.n, strict=True)
    ) == [
        (0, "1", 2),
        (0, "2", 1),
        (1, "1", 1),
    ]


def test_pooling_of_distinct_groups_gets_note(cli):
    rows = (
        f"real\t0m2.0{index}s\nuser\t0m1.8{index}s\nsys\t0m0.10{index}s\n"
        for index in (1, 3, 0, 4, 2)
    )
    times = join_lines(rows)
    assert "--by 1" in cli("summary", stdin=times).err
    assert "--by 1" not in cli("summary", "--by", 1, stdin=times).err
    mixed = join_lines(
        f"{'ab'[index % 2]},{y}" for index, y in enumerate([3.1, 4.5, 5.2, 2.9, 4.4, 4.1, 3.3])
    )
    assert cli("summary", stdin="k,y\n" + mixed).err == ""
