"""The density of one quantity, on axes that the caller owns and styles."""

import re
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import FillBetweenPolyCollection
from scipy import special

from bayesnorm.posterior.protocol import Distribution

# The curve is evaluated at quantiles, which resolve a peak at any scale. They run from 1e-6 to
# 1 − 1e-6, so that a heavy tail continues across the range of a wider curve on the same axes.
_PROBABILITIES = special.expit(np.linspace(-14, 14, 301))
# Autoscaling covers the central 99.8%, up to this many IQRs beyond the quartiles. A density may be
# unbounded, so its height counts up to this multiple of the maximum between the quartiles.
_MAX_IQRS, _MAX_PEAK_RATIO = 6, 3


def plot_density(
    distribution: Distribution, level: float, axes: Axes | None, label: str, **style: Any
) -> Axes:
    """Draw the density of one group and shade its interval, by default on pyplot's axes."""
    axes = axes or pyplot.gca()
    # The escapes hold in any later legend, where $ starts mathtext and a leading _ hides an entry.
    style["label"] = re.sub("^_", "\u200b_", label).replace("$", r"\$")
    tail = (1 - level) / 2
    p = np.union1d(_PROBABILITIES, [tail, 1 - tail])
    x = distribution.compute_quantile(p[:, None])[:, 0]
    is_central = abs(p - 0.5) < 0.25
    positions = axes.xaxis.get_transform().transform(x)
    start, stop = positions[is_central][[0, -1]]
    if start == stop:  # a point mass has no density
        axes.plot(x[is_central][:2], [0, 1], transform=axes.get_xaxis_transform(), **style)
    else:
        density = distribution.pdf(x[:, None])[:, 0]
        if axes.get_xscale() == "log":
            density *= x  # that of log x, so that area is still proportional to probability
        is_near = abs(positions - positions.clip(start, stop)) < _MAX_IQRS * (stop - start)
        height = min(np.nanmax(density), _MAX_PEAK_RATIO * density[is_central].max())
        # Two corners set the data limits, which `set_data` does not change.
        [line] = axes.plot(x[is_near & (abs(p - 0.5) < 0.499)][[0, -1]], np.r_[0, height], **style)
        line.set_data(x, density)
        line.sticky_edges.y.append(0)
        is_shaded = p == p.clip(tail, 1 - tail)
        axes.add_artist(
            FillBetweenPolyCollection(
                "x",
                x,
                density,
                np.zeros_like(x),
                where=is_shaded,
                facecolor=line.get_color(),
                alpha=0.2,
            )
        )
    if label:
        axes.legend()
    return axes
