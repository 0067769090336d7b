"""The two intervals from a lazy scan, with no scipy.stats to import."""

import sys

import polars as pl
from scipy import special

y = pl.col("y")
n, mean, sd = pl.scan_csv(sys.argv[1]).select(n=y.count(), m=y.mean(), s=y.std()).collect().row(0)
print(mean + special.stdtrit(n - 1, [0.025, 0.975]) * sd / n**0.5)
print(sd * ((n - 1) / special.chdtri(n - 1, [0.025, 0.975])) ** 0.5)
