"""Conversion of a posterior of log y to the data's units."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayesnorm.lazy_mapping import LazyMapping
from bayesnorm.numerics.arrays import Floats
from bayesnorm.posterior.distributions.point_mass import exponentiate_quantity
from bayesnorm.posterior.protocol import Distribution, Posterior


def get_reported_quantities(posterior: Posterior, log: bool) -> Mapping[str, Distribution]:
    """Return every reported quantity by name. If `log` is true, the posterior is of log y."""
    quantities = posterior.get_quantities()
    if not log:
        return quantities
    names = list(quantities)
    source_names = {"geometric_mean": "mu", "y_new": "y_new"}
    names.insert(names.index("y_new"), "geometric_mean")
    return LazyMapping(
        names,
        lambda name: (
            exponentiate_quantity(quantities[source_names[name]])
            if name in source_names
            else quantities[name]
        ),
    )


def generate_reported_draws(
    posterior: Posterior, log: bool, count: int, seed: int
) -> Iterator[dict[str, Floats]]:
    """Yield each group's draws from one random stream, so that the groups are independent."""
    # Only RandomState keeps its streams from one numpy version to the next.
    for draws in posterior.generate_draws(count, np.random.RandomState(seed)):
        yield draws | {"y_new": np.exp(draws["y_new"])} if log else draws
