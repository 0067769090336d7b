"""The statistics that bayesnorm's warnings need, from Parquet, by the columns after the path."""

import sys

import duckdb

path, *by = sys.argv[1:]
keys = "".join(f"{name}, " for name in by)
moments = "count(y), avg(y), stddev_samp(y), min(y), max(y), skewness(y), kurtosis(y)"
print(duckdb.sql(f"select {keys}{moments} from read_parquet('{path}') group by all").fetchall())
