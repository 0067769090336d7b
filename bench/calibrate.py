"""Error rates of verdicts on simulated studies whose truth is known. Usage: calibrate.py [SEED]

Each process is run with its upper limit where 1,000 ppm lie beyond it, so that `met` is a wrong
pass, and with the limit twice as far from the median as its quantile at Φ(3), which is a Ppk of 2
by the percentile method, so that `met` is a right pass. No threshold was tuned on these processes.
"""

import sys

import numpy as np
from calibrate_gate import build_gate_table
from scipy import signal, stats

import bayesnorm

STUDY_COUNT = 400
VALUE_COUNT = 100
LOT_SIZE = 4
OFFSET = 100  # so that values are positive, but their logarithms are no less skewed
REQUIREMENT = "ppk > 1.33"
MODELS = {
    "default": {},
    "`--batch`": {"batch": "lot"},
    "`--model t`": {"model": "t"},
    "`--model normal`": {"model": "normal"},
}


def simulate_lots(generator, shape):
    means = generator.normal(size=(shape[0], shape[1] // LOT_SIZE))
    return means.repeat(LOT_SIZE, axis=1) + generator.normal(size=shape)


def simulate_drift(generator, shape):
    noise = generator.normal(size=(shape[0], 2 * shape[1]))
    return signal.lfilter([1], [1, -0.8], noise)[:, shape[1] :]


def simulate_contamination(generator, shape):
    return generator.normal(size=shape) * np.where(generator.random(shape) < 0.03, 4, 1)


PROCESSES = {
    "normal": lambda generator, shape: generator.normal(size=shape),
    "lots of 4, τ = σ": simulate_lots,
    "AR(1), ρ = 0.8": simulate_drift,
    "Weibull, shape 1.5": lambda generator, shape: generator.weibull(1.5, shape),
    "Gumbel": lambda generator, shape: generator.gumbel(size=shape),
    "Laplace": lambda generator, shape: generator.laplace(size=shape),
    "3% with 4 times the sd": simulate_contamination,
}


def compute_met_rate(values, usl, options):
    frame = {
        "study": np.arange(STUDY_COUNT).repeat(VALUE_COUNT),
        "lot": np.tile(np.arange(VALUE_COUNT) // LOT_SIZE, STUDY_COUNT),
        "y": values.ravel(),
    }
    fit = bayesnorm.fit(frame, column="y", by="study", usl=usl, require=REQUIREMENT, **options)
    return np.sum(fit.verdicts == "met") / STUDY_COUNT


def build_capability_table(seed):
    """Return a Markdown table of wrong passes / right passes."""
    generator = np.random.default_rng(seed)
    rows = [["process", *MODELS], ["---"] * (len(MODELS) + 1)]
    for name, simulate in PROCESSES.items():
        population = OFFSET + simulate(generator, (20_000, VALUE_COUNT))
        median, upper, incapable = np.quantile(population, [0.5, stats.norm.cdf(3), 0.999])
        limits = incapable, median + 2 * (upper - median)
        values = population[:STUDY_COUNT]
        cells = [
            " / ".join(f"{compute_met_rate(values, usl, options):.1%}" for usl in limits)
            for options in MODELS.values()
        ]
        rows.append([name, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    print(build_capability_table(seed), build_gate_table(seed), sep="\n\n")
