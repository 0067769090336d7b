"""The marginal posterior of one quantity, as the Python API returns it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesnorm.errors import Refusal
from bayesnorm.numerics.arrays import Floats, array_dataclass
from bayesnorm.posterior.protocol import Distribution, Estimates

# The names in docs/python.md, apart from the quantities. `dir` omits all others.
_DOCUMENTED_NAMES = {
    "median",
    "mean",
    "sd",
    "mode",
    "eti",
    "hdi",
    "pdf",
    "cdf",
    "sf",
    "quantile",
    "plot",
    "labels",
    "probability",
    "passed",
    "warnings",
    "notes",
    "figure",
    "draws",
    "to_dict",
    "to_csv",
    "to_markdown",
    "to_html",
    "to_pandas",
    "n",
    "posterior",
    "model",
    "tolerance",
    "checks",
    "outliers",
    "groups",
    "pairs",
    "additional_n",
    "outcome",
    "curve",
}

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    # The data decide the number of groups, so no signature can select float or array, and a union
    # would need a cast at every use. These types are intersections: they support both.
    class BoolOrArray(bool, NDArray[Any]):  # type: ignore[misc]
        """The result of comparing a `FloatOrArray`."""

    class FloatOrArray(float, NDArray[Any]):  # type: ignore[misc]
        """A float for one group and a scalar argument; otherwise an array."""

        def __add__(self, other: ArrayLike) -> Self: ...
        def __lt__(self, other: ArrayLike) -> BoolOrArray: ...  # type: ignore[override]
        def __neg__(self) -> Self: ...

        __sub__ = __mul__ = __truediv__ = __pow__ = __add__  # type: ignore[assignment]
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __add__  # type: ignore[assignment]
        __le__ = __gt__ = __ge__ = __lt__  # type: ignore[assignment]
        __abs__ = __neg__

else:
    FloatOrArray = Any


def squeeze_groups(values: Floats) -> FloatOrArray:
    """Return a copy of `values`, without the last axis if that holds only one group."""
    squeezed = np.array(values[..., 0] if values.shape[-1] == 1 else values)
    return squeezed if squeezed.ndim else squeezed.item()  # type: ignore[return-value]


def list_documented_names(instance: object) -> set[str]:
    """Return the documented attributes of `instance`, without evaluating any."""
    return _DOCUMENTED_NAMES.intersection(object.__dir__(instance))


@array_dataclass
class Marginal:
    """The posterior of one quantity.

    With several groups, each number is an array over the groups, which are the last axis.
    A moment that does not exist, or is not computed, is NaN.
    """

    _name: str
    _distribution: Distribution
    level: float

    @cached_property
    @np.errstate(all="ignore")
    def estimates(self) -> Estimates:
        """All point and interval estimates, each as an array over the groups."""
        return self._distribution.compute_estimates(self.level)

    @cached_property
    @np.errstate(all="ignore")
    def quantile_estimates(self) -> Estimates:
        """Only the median and the ETI, for tables that need no search for the mode and the HDI."""
        tail = (1 - self.level) / 2
        median, *eti = self._distribution.compute_quantile(np.array([[0.5], [tail], [1 - tail]]))
        unknown = np.full(len(median), np.nan)
        return Estimates(unknown, unknown, median, unknown, eti[0], eti[1], unknown, unknown)

    @property
    def mean(self) -> FloatOrArray:
        """The posterior mean."""
        return squeeze_groups(self.estimates.mean)

    @property
    def sd(self) -> FloatOrArray:
        """The posterior standard deviation."""
        return squeeze_groups(self.estimates.sd)

    @property
    def median(self) -> FloatOrArray:
        """The posterior median."""
        return squeeze_groups(self.estimates.median)

    @property
    def mode(self) -> FloatOrArray:
        """The posterior mode."""
        return squeeze_groups(self.estimates.mode)

    @property
    def eti(self) -> tuple[FloatOrArray, FloatOrArray]:
        """The equal-tailed interval with probability `level`."""
        return squeeze_groups(self.estimates.eti_lower), squeeze_groups(self.estimates.eti_upper)

    @property
    def hdi(self) -> tuple[FloatOrArray, FloatOrArray]:
        """The highest-density interval with probability `level`."""
        return squeeze_groups(self.estimates.hdi_lower), squeeze_groups(self.estimates.hdi_upper)

    @np.errstate(all="ignore")
    def pdf(self, x: ArrayLike) -> FloatOrArray:
        """Return the density at `x`."""
        return squeeze_groups(self._distribution.pdf(_add_group_axis(x, "x")))

    @np.errstate(all="ignore")
    def cdf(self, x: ArrayLike) -> FloatOrArray:
        """Return the probability below `x`."""
        return squeeze_groups(self._distribution.compute_tails(_add_group_axis(x, "x"))[0])

    @np.errstate(all="ignore")
    def sf(self, x: ArrayLike) -> FloatOrArray:
        """Return the probability above `x`, without the cancellation of 1 − cdf."""
        return squeeze_groups(self._distribution.compute_tails(_add_group_axis(x, "x"))[1])

    @np.errstate(all="ignore")
    def quantile(self, p: ArrayLike) -> FloatOrArray:
        """Return the value below which the probability is `p`."""
        probabilities = _add_group_axis(p, "p")
        invalid = probabilities[~((probabilities >= 0) & (probabilities <= 1))]
        if len(invalid):
            raise Refusal(f"p must be a probability from 0 to 1, but got {invalid[0]:g}.")
        return squeeze_groups(self._distribution.compute_quantile(probabilities))

    @np.errstate(all="ignore")
    def plot(self, ax: "Axes | None" = None, label: object = None, **style: Any) -> "Axes":
        """Draw the density of one group, shade its equal-tailed interval, and return the Axes.

        Parameters
        ----------
        ax
            By default, pyplot's current Axes. If its x scale is "log", the density is of log x.
        label
            The legend entry, as plain text.
        **style
            The properties of a matplotlib line, such as `color` and `linestyle`.
        """
        from bayesnorm.figures.marginal import plot_density

        if len(self._distribution) > 1 or not np.isfinite(self.quantile(0.5)):
            raise Refusal(
                f"plot() needs one group with a finite median, but got {self}. Select a group "
                "first, as in result[label]."
            )
        text = "" if label is None else str(label)
        return plot_density(self._distribution, self.level, ax, text, **style)

    __dir__ = list_documented_names

    def __repr__(self) -> str:
        from bayesnorm.report.formatters import select_formatter

        if len(self.estimates) > 1:
            return f"{self._name} of {len(self.estimates):,} groups"
        formatter = select_formatter(self._name)(self.estimates)
        return f"{self._name}: {formatter.format_with_interval(self.level)}"


def _add_group_axis(argument: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(argument, dtype=float)[..., None]
    except (TypeError, ValueError):
        raise Refusal(
            f"{name} must be a number or an array of numbers, but got {argument!r:.60}."
        ) from None
