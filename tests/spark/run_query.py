"""Runs the documented query on Spark, and reads the folders that it writes: make test-spark"""

import re
import statistics
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession

import bayesnorm

[QUERY] = re.findall(r"```sql\n(.*?);?\n```", Path("docs/reading.md").read_text(), re.DOTALL)

# A spread that is small beside the last decimal, so that a rounded avg would show.
generator = np.random.default_rng(0)
steps = generator.binomial(1, 0.002, 60_000)
rows = [
    ("ab"[index % 2], index % 7, 25 + Decimal(int(step)) / 100) for index, step in enumerate(steps)
]

spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
spark.createDataFrame(rows, "site string, day int, value decimal(9, 2)").createOrReplaceTempView(
    "readings"
)
shards = spark.sql(QUERY).repartition(5)
with tempfile.TemporaryDirectory() as directory:
    shards.write.csv(f"{directory}/csv", header=True)
    shards.write.partitionBy("site").parquet(f"{directory}/parquet")
    shards.write.json(f"{directory}/json")
    for name in ("csv", "parquet", "json"):
        fit = bayesnorm.fit(f"{directory}/{name}", stats=True, by="site")
        for site in "ab":
            values, data = [row[2] for row in rows if row[0] == site], fit[site].to_dict()["data"]
            sd = float(statistics.stdev(values))
            assert data["n"] == len(values)
            assert abs(data["mean"] - float(statistics.mean(values))) < 1e-7 * sd
            assert abs(data["sd"] - sd) < 1e-9 * sd
        print(f"{name}: as from the raw values")
spark.stop()
