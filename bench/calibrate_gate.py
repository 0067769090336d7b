"""Error rates of benchmark gates on simulated timings. Run it to print the table.

Benchmarks are independent, so a pool of unchanged ones and a pool of regressions are each compared
once, and suites and their reruns are drawn from the pools. One false failure more in a pool of
2,000 moves the single pass's rate by up to 3 points at 60 benchmarks, and 22 at 500.
"""

import runpy
from pathlib import Path

import numpy as np
from scipy import stats

import bayesnorm

GATE = runpy.run_path(str(Path(__file__).parent.parent / "configs/benchmark_gate.py"))
ERROR_RATE, PROCESS_COUNT = GATE["ERROR_RATE"], GATE["PROCESS_COUNT"]
SUITE_SIZES = (60, 500)
SUITE_COUNT = 4000
REGRESSION_RATIO = 1.1
UNCHANGED_COUNT = 2000
REGRESSION_COUNT = 400


def simulate_noise(generator, count):
    """Return log times with the axes benchmark, process and round, as the other simulators do."""
    return generator.normal(0, 0.05, (count, PROCESS_COUNT, 1))


def simulate_spikes(generator, count):
    shape = (count, PROCESS_COUNT, 1)
    spikes = (generator.random_sample(shape) < 0.05) * np.log(generator.uniform(1.2, 2, shape))
    return generator.normal(0, 0.02, shape) + spikes


def simulate_rounds(generator, count):
    offsets = generator.normal(0, 0.04, (count, PROCESS_COUNT, 1))
    return offsets + generator.exponential(0.03, (count, PROCESS_COUNT, 10))


def simulate_slow_processes(generator, count):
    return simulate_spikes(generator, count) + generator.exponential(
        0.03, (count, PROCESS_COUNT, 10)
    )


TIMING_PROCESSES = {
    "5% noise": simulate_noise,
    "2% noise; 1 run in 20 takes 1.2 to 2 times as long": simulate_spikes,
    "4% between processes, each of 10 skewed rounds": simulate_rounds,
    "10 rounds; 1 process in 20 takes 1.2 to 2 times as long": simulate_slow_processes,
}


def compare_pool(old, new):
    """Return each benchmark's P(requirement), and whether Mann-Whitney calls it slower.

    As in the gate, a process gives the geometric mean of its rounds, and a requirement fails if
    it does under the t model or the normal one.
    """
    old, new = old.mean(axis=2), new.mean(axis=2)
    names = np.arange(len(old)).repeat(PROCESS_COUNT)
    sides = [{"name": names, "time": np.exp(side).ravel()} for side in (old, new)]
    comparisons = [
        bayesnorm.compare(*sides, column="time", by="name", log=True, model=model)
        for model in ("t", "normal")
    ]
    probabilities = [comparison.probability(GATE["REQUIREMENT"]) for comparison in comparisons]
    # A two-sided p < 0.05, in the slower direction.
    test = stats.mannwhitneyu(new, old, alternative="greater", axis=1)
    return np.min(probabilities, axis=0), test.pvalue < 0.025


def estimate_gate_rates(generator, unchanged, regressed):
    """Return, for one pass and with the rerun, the false failure rates and then the miss rates."""
    single_failures, rerun_failures, rerun_misses = [], [], []
    false_rate, power = np.mean(unchanged <= ERROR_RATE), np.mean(regressed <= ERROR_RATE)

    def compute_rerun_failure_rate(pool, failure_counts):
        levels = ERROR_RATE / np.maximum(failure_counts, 1)
        return np.searchsorted(np.sort(pool), levels, side="right") / len(pool)

    for size in SUITE_SIZES:
        counts = generator.binomial(size, false_rate, SUITE_COUNT)
        single_failures.append(np.mean(counts > 0))
        rerun_failures.append(
            np.mean(1 - (1 - compute_rerun_failure_rate(unchanged, counts)) ** counts)
        )
        rerun_misses.append(1 - power * np.mean(compute_rerun_failure_rate(regressed, counts + 1)))
    return single_failures + [1 - power] * len(SUITE_SIZES), rerun_failures + rerun_misses


def build_gate_table(seed=0):
    """Return a Markdown table of unchanged suites that fail, and of regressions that are missed."""
    generator = np.random.RandomState(seed)
    rows = [["timings", "single pass", "rerun", "Mann-Whitney"], ["---"] * 4]
    count = UNCHANGED_COUNT
    for name, simulate in TIMING_PROCESSES.items():
        old, new = (simulate(generator, count + REGRESSION_COUNT) for _ in range(2))
        new[count:] += np.log(REGRESSION_RATIO)
        probabilities, is_slower = compare_pool(old, new)
        single, rerun = estimate_gate_rates(generator, probabilities[:count], probabilities[count:])
        rank_rates = [1 - (1 - is_slower[:count].mean()) ** size for size in SUITE_SIZES]
        rank_rates += [1 - is_slower[count:].mean()] * len(SUITE_SIZES)
        template = "{:.1f} / {:.1f}; {:.1f} / {:.1f}"
        gates = np.array([single, rerun, rank_rates])
        rows.append([name, *(template.format(*rates) for rates in 100 * gates)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    print(build_gate_table())
