"""The same models and priors by NUTS, with PyMC's default chains and draws."""

import sys

import numpy as np
import pandas as pd
import pymc as pm

path, model = sys.argv[1:]
table = pd.read_csv(path)
y = table["y"].to_numpy()
with pm.Model():
    mu = pm.Flat("mu", initval=y.mean())
    sigma = pm.math.exp(pm.Flat("log_sigma", initval=np.log(y.std())))
    if model == "t":
        pm.StudentT("y", nu=4, mu=mu, sigma=sigma, observed=y)
    elif model == "ar1":
        rho = pm.Uniform("rho", -1, 1)
        pm.Normal("first", mu, sigma, observed=y[0])
        pm.Normal("y", mu + rho * (y[:-1] - mu), sigma * pm.math.sqrt(1 - rho**2), observed=y[1:])
    else:
        batch, labels = pd.factorize(table["lot"])
        theta = mu + pm.HalfFlat("tau") * pm.Normal("z", shape=len(labels))
        pm.Normal("y", theta[batch], sigma, observed=y)
    draws = pm.sample(random_seed=0, progressbar=False).posterior["mu"]
print(np.quantile(draws, [0.025, 0.5, 0.975]))
