"""An Arrow stream gives the result of the same table, batch by batch."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import bayesnorm
from bayesnorm.reading.formats import in_memory

VALUES = np.random.RandomState(1).normal(10, 1, 600)
TABLE = pa.table({"site": ["a", "b", "b"] * 200, "mass": VALUES})


class StreamExporter:
    def __init__(self, source):
        self.__arrow_c_stream__ = source.__arrow_c_stream__


def make_stream(batches, schema=TABLE.schema):
    return pa.RecordBatchReader.from_batches(schema, batches)


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    monkeypatch.setattr(in_memory, "BATCH_ROW_COUNT", 200)


@pytest.mark.parametrize("batch_size", [1, 200, 450])
@pytest.mark.parametrize(
    ("function", "options"),
    [(bayesnorm.fit, {"usl": 12}), (bayesnorm.compare, {})],
)
def test_stream_equals_table(batch_size, function, options):
    stream = make_stream([TABLE.to_batches()[0][:0], *TABLE.to_batches(batch_size)])
    actual, expected = (
        function(data, by="site", **options).to_pandas().select_dtypes("number").to_numpy()
        for data in (stream, TABLE)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-7)


def test_duckdb_queries_are_compared_and_drawn():
    # A relation exposes its columns as attributes, which must not be taken for methods.
    query = "select i * {} + i % 3 as to_numpy from range(1, 11) t(i)"
    comparison = bayesnorm.compare(*(duckdb.sql(query.format(k)) for k in (1, 3)), paired=True)
    assert comparison.difference.median == pytest.approx(11) and comparison.figure().axes


def test_any_exporter_is_read():
    assert bayesnorm.fit(StreamExporter(TABLE)).mu.median == pytest.approx(VALUES.mean())
    column = StreamExporter(TABLE["mass"])
    assert bayesnorm.fit(column).mu.median == pytest.approx(VALUES.mean())


def test_memory_does_not_grow_with_the_stream(monkeypatch):
    monkeypatch.undo()
    values, allocated = np.tile(VALUES, 220), []

    def generate_batches():
        for _ in range(40):
            allocated.append(pa.total_allocated_bytes())
            yield pa.record_batch({"mass": pa.concat_arrays([pa.array(values)])})

    stream = make_stream(generate_batches(), pa.schema({"mass": pa.float64()}))
    assert bayesnorm.fit(stream, usl=12).n == 40 * len(values)
    assert max(allocated) - allocated[0] < 20 * values.nbytes


def test_a_stream_is_not_resumed_after_a_refusal():
    stream = make_stream(TABLE.to_batches(100))
    with pytest.raises(bayesnorm.Refusal, match="weight"):
        bayesnorm.fit(stream, column="weight")
    with pytest.raises(bayesnorm.Refusal, match="already read"):
        bayesnorm.fit(stream, column="mass")


def test_errors_are_refusals_with_their_location():
    def generate_batches():
        yield from TABLE.to_batches(100)
        raise RuntimeError("connection lost")

    with pytest.raises(bayesnorm.Refusal, match="connection lost"):
        bayesnorm.fit(make_stream(generate_batches()))
    table = pa.table({"mass": np.r_[VALUES, -1]})
    with pytest.raises(bayesnorm.Refusal, match="row 601"):
        bayesnorm.fit(make_stream(table.to_batches(70), table.schema), log=True)
    with pytest.raises(bayesnorm.Refusal, match="no rows"):
        bayesnorm.fit(make_stream([]))
