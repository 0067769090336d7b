"""The mathematics, on numpy and scipy.special, with no I/O. Start with `normal.py`.

Every object holds arrays with one row for each group; ungrouped data are one group. NaN marks a
number that does not exist. Section numbers refer to BDA3: Gelman et al., *Bayesian Data Analysis*,
3rd edition.
"""
