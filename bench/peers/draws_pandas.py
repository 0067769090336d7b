import sys

import numpy as np
import pandas as pd
from scipy import stats

y = pd.read_csv(sys.argv[1])["y"].to_numpy()
n, count, generator = len(y), 1_000_000, np.random.default_rng(0)
sigma2 = (n - 1) * y.var(ddof=1) / stats.chi2.rvs(n - 1, size=count, random_state=generator)
mu = stats.norm.rvs(y.mean(), np.sqrt(sigma2 / n), random_state=generator)
y_new = stats.norm.rvs(mu, np.sqrt(sigma2), random_state=generator)
draws = {"mu": mu, "sigma": np.sqrt(sigma2), "sigma2": sigma2, "y_new": y_new}
pd.DataFrame(draws).to_csv("draws.csv", index=False)
