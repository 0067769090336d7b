"""The registry of models, and the selection among them.

To add a model, write a module that defines a `Model` (see `base.py`) and add a line to `MODELS`.
This module imports no numpy, so that `--help` is fast, and a model's module is imported only when
the model is selected.
"""

from dataclasses import dataclass, replace
from functools import reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesnorm.errors import format_option

if TYPE_CHECKING:
    from bayesnorm.data.dataset import Dataset
    from bayesnorm.posterior.models.base import Model

DEFAULT_DF = 4.0
# Below this, the posterior can have a mode at every value.
MIN_DF = 1.0
JEFFREYS, UNIFORM = TAU_PRIORS = ("jeffreys", "uniform")


@dataclass(frozen=True)
class RegistryEntry:
    """What is known of a model without importing it.

    Attributes
    ----------
    module
        The module of this package that defines the `Model`, as `name` in upper case.
    option
        The option that selects it: "model", with `name` as its value; another option, with any
        value; or None for the model that censored values select.
    quantities
        The keys of `Model.quantities`.
    superseded_by
        An option that gives `option` another meaning, so that the model is not selected.
    """

    name: str
    module: str
    option: str | None = "model"
    quantities: tuple[str, ...] = ()
    superseded_by: str = ""

    def describe_selection(self) -> str:
        """Return the option that selects the model, as the user would type it."""
        if self.option is None:
            return "limits"
        return format_option(self.option, self.name if self.option == "model" else None)

    def is_selected(self, settings: Any, data: "Dataset | None") -> bool:
        if self.option is None:
            return data is not None and bool(data.groups.censored.any())
        if getattr(settings, self.superseded_by, None):
            return False
        value = getattr(settings, self.option)
        return bool(value == self.name) if self.option == "model" else value is not None


# A combination of models takes the name of the first.
_ENTRIES = (
    RegistryEntry("normal", "normal"),
    RegistryEntry("t", "interval"),
    RegistryEntry("ar1", "ar1", quantities=("rho",)),
    RegistryEntry("known_errors", "known_errors", option="se", quantities=("tau",)),
    RegistryEntry("batches", "hierarchical", "batch", quantities=("tau",), superseded_by="se"),
    RegistryEntry("censored", "interval", option=None),
    RegistryEntry("rounded", "interval", option="rounded"),
)
MODELS = {entry.name: entry for entry in _ENTRIES}
NAMED_MODELS = tuple(entry.name for entry in _ENTRIES if entry.option == "model")
MODEL_QUANTITIES = {quantity: entry for entry in _ENTRIES for quantity in entry.quantities}


def load_model(name: str, settings: Any = None) -> "Model":
    """Import the model `name`, and override its `parameters` with those that `settings` has."""
    model: Model = getattr(import_module(f"{__name__}.{MODELS[name].module}"), name.upper())
    overrides = {
        key: getattr(settings, key, None) or value for key, value in model.parameters.items()
    }
    return model if not overrides else replace(model, **overrides)  # type: ignore[arg-type]


def select_models(settings: Any, data: "Dataset | None" = None) -> "list[Model]":
    """Return each model other than the normal one that `settings` or `data` select."""
    selected = [entry.name for entry in _ENTRIES[1:] if entry.is_selected(settings, data)]
    return [load_model(name, settings) for name in selected]


def select_model(settings: Any, data: "Dataset | None" = None) -> "Model":
    """Build the model that the settings and the data select.

    Parameters
    ----------
    settings
        An object with the options as attributes: `model`, `df`, `batch`, `se`, `tau_prior` and
        `rounded`.
    data
        None before the data are read, when censoring is not yet known.

    Raises
    ------
    Refusal
        If two selected models cannot be combined.
    """
    models = select_models(settings, data) or [load_model("normal")]
    return reduce(lambda first, second: first.combine(second), models)
