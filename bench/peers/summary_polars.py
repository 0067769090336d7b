import sys

import polars as pl
from scipy import stats

y = pl.read_csv(sys.argv[1], columns=["y"])["y"].drop_nulls().to_numpy()
print(*stats.bayes_mvs(y, 0.95), sep="\n")
