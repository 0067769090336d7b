"""The bare sufficient statistics, by the columns that follow the path."""

import os
import sys

import duckdb

path, *by = sys.argv[1:]
path += "/*.csv" if os.path.isdir(path) else ""
keys = "".join(f"{name}, " for name in by)
query = f"select {keys}count(y), avg(y), stddev_samp(y) from read_csv('{path}') group by all"
print(duckdb.sql(query).fetchall())
