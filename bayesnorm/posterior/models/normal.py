"""Independent N(μ, σ²) values. The mathematics is in `posterior/normal.py`."""

from bayesnorm.posterior.models.base import Model, fit_conjugate

NORMAL = Model(
    name="normal",
    fit_function=fit_conjugate,
    description_template="independent and normal",
    citation="§3.2",
    is_conjugate=True,
    accepts_prior=True,
    accepts_pairs=True,
    accepts_summaries=True,
)
