"""The table of quantities. Other modules test a quantity's traits, and not its name."""

from dataclasses import dataclass
from typing import Literal

Prerequisite = Literal[
    "request", "log", "mean", "normal", "separate_sigmas", "batch", "limit", "both_limits", "sigma"
]


@dataclass(frozen=True)
class Quantity:
    """The traits of a quantity. None has a default, so that a new quantity must state each.

    Attributes
    ----------
    subject
        What it describes: a group, a group against its spec limits, or two groups.
    role
        A "center" is estimated again under ar1 if the values are autocorrelated. A "tail"
        extrapolates the model's shape, so the checks of that shape can withhold its verdicts.
    unit
        "data" is the data's unit. "model" is the same but for the log scale, where it is none, and
        "variance" is its square. A "proportion" may be given in % or ppm, and so may a
        "probability", which is below 1. An "index" is a multiple of the spread, and a "ratio" is
        any other plain number.
    axis
        The figures' axis on which a statement's bound is marked, if any.
    needs
        What it exists only with; `options/validation.py` explains each. With "request" it is
        reported only if an option names it. A model's own quantities are also in `MODELS`.
    """

    subject: Literal["group", "spec", "comparison"]
    role: Literal["center", "tail", "other"]
    unit: Literal["data", "model", "variance", "proportion", "probability", "index", "ratio"]
    axis: Literal["value", "difference"] | None
    needs: tuple[Prerequisite, ...]

    @property
    def takes_unit(self) -> bool:
        """Whether a bound on it may have a unit, unless it is on the log scale."""
        return self.unit in ("data", "model")

    @property
    def is_on_model_scale(self) -> bool:
        """Whether it is of the logarithms under `log`."""
        return self.unit in ("model", "variance")


QUANTITIES = {
    "mu": Quantity("group", "center", "model", "value", ()),
    "sigma": Quantity("group", "other", "model", None, ("sigma",)),
    "sigma2": Quantity("group", "other", "variance", None, ("sigma",)),
    "y_new": Quantity("group", "tail", "data", "value", ()),
    "geometric_mean": Quantity("group", "center", "data", "value", ("log",)),
    "arithmetic_mean": Quantity("group", "other", "data", "value", ("request", "mean", "log")),
    "cv": Quantity("group", "other", "proportion", None, ("request", "mean", "sigma")),
    "rho": Quantity("group", "other", "ratio", None, ()),
    "tau": Quantity("group", "other", "model", None, ()),
    "pp": Quantity("spec", "other", "index", None, ("both_limits",)),
    "ppk": Quantity("spec", "tail", "index", None, ("limit",)),
    "cp": Quantity("spec", "other", "index", None, ("batch", "both_limits")),
    "cpk": Quantity("spec", "tail", "index", None, ("batch", "limit")),
    "out_of_spec": Quantity("spec", "tail", "probability", None, ("limit",)),
    "difference": Quantity("comparison", "center", "model", "difference", ()),
    "sigma_ratio": Quantity("comparison", "other", "ratio", None, ("separate_sigmas",)),
    "ratio": Quantity("comparison", "center", "ratio", "difference", ("log",)),
    "effect_size": Quantity("comparison", "other", "index", None, ("request", "normal")),
}
KNOWN_ERRORS_LEGEND = "mu is the mean of the true values, tau their sd, and y_new a new one."
QUANTITY_LEGEND = (
    "mu is the population's mean, sigma its standard deviation, and y_new the next value."
)
SPEC_QUANTITIES = tuple(name for name, traits in QUANTITIES.items() if traits.subject == "spec")
OPTIONAL_QUANTITIES = tuple(
    name for name, traits in QUANTITIES.items() if "request" in traits.needs
)
