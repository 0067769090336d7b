"""Time calls of the library against their peers, in one process, and print a row for each."""

import statistics
import timeit

import numpy as np
import pandas as pd
from scipy import stats

import bayesnorm

GENERATOR = np.random.default_rng(0)
RUN_COUNT = 7


def compute_intervals(data, **options):
    fit = bayesnorm.fit(data, **options)
    return fit.mu.eti, fit.warnings


def print_comparison(work, peer, our_call, peer_call, call_count=1):
    runs = [
        [timeit.timeit(call, number=call_count) / call_count for call in (our_call, peer_call)]
        for _ in range(RUN_COUNT)
    ]
    our_time, peer_time = map(statistics.median, zip(*runs, strict=True))
    times = f"{our_time * 1000:.3g} | {peer_time * 1000:.3g} | {peer_time / our_time:.2f}"
    print(f"| {work} | {peer} | {times} |", flush=True)


small, large = GENERATOR.normal(100, 15, 30), GENERATOR.normal(100, 15, 10**7)
frame = pd.DataFrame({"y": large, "g": GENERATOR.integers(1000, size=len(large))})
print_comparison(
    "30 values",
    "`bayes_mvs`",
    lambda: compute_intervals(small),
    lambda: stats.bayes_mvs(small, 0.95),
    call_count=100,
)
print_comparison(
    "10⁷ values",
    "`describe` and `bayes_mvs`",
    lambda: compute_intervals(large),
    lambda: (stats.describe(large), stats.bayes_mvs(large, 0.95)),
)
print_comparison(
    "a frame of 10⁷ rows in 1,000 groups",
    "pandas' `groupby.agg`",
    lambda: compute_intervals(frame, column="y", by="g"),
    lambda: frame.groupby("g").y.agg(["count", "mean", "std", "min", "max", "skew", "kurt"]),
)
