"""What a model declares about itself, so that no other package tests a model's name."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace

import numpy as np

from bayesnorm.data.dataset import Dataset
from bayesnorm.errors import Refusal, format_option
from bayesnorm.numerics.arrays import Mask, Texts, array_dataclass
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.models import MODELS
from bayesnorm.posterior.models.validation import describe_lack_of_variation
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Posterior


@array_dataclass
class ModelFit:
    """The result of fitting a model to every group.

    Attributes
    ----------
    posterior
        One row for each group whose posterior is proper, in the order of the groups.
    failure_reasons
        For every group, None or a phrase that completes "the data have ...".
    tied_values
        For every group, the repeated value that makes its posterior improper, or NaN.
    """

    posterior: Posterior
    failure_reasons: Texts
    tied_values: DoubleFloat | None = None

    @property
    def is_proper(self) -> Mask:
        return ~self.failure_reasons.astype(np.bool_)


@array_dataclass
class Model:
    """A likelihood with its parameters. `select_model` builds it from the settings and the data.

    Attributes
    ----------
    name
        The value of `model` in the JSON output.
    fit_function
        Computes the posterior from this model, the data and each group's prior. Callers use `fit`.
    description_template
        Completes "the values are taken as ...". It may refer to `{df}` and `{rounded}`.
    citation
        The part of BDA3 that describes the model.
    data_requirement
        Completes "a posterior needs ...".
    quantities
        Each quantity that only this model has, and a phrase that completes "the prior was
        uniform in ...", unless `tau_prior` is another.
    answered_warnings
        The codes of the warnings whose cause the model accounts for.
    scale_name
        What σ is called.
    df
        The degrees of freedom of t noise, or None for normal noise.
    rounded
        The rounding step in the data's units, or None.
    tau_prior
        One of `TAU_PRIORS`, or None for a model without τ.
    has_sigma
        Whether it describes a population of measured values with an unknown σ.
    needs_values
        Whether every value must be read into `Dataset.observations`.
    depends_on_order
        Whether the order of the values changes the posterior.
    is_refittable
        Whether a saved summary stores the statistics from which it is fitted again. A conjugate
        model stores its posterior instead.
    is_conjugate
        Whether the posterior is N-Inv-χ², as `prior_from`, `check` and a pooled σ require.
    accepts_prior
        Whether `fit_function` uses a prior on σ, or a whole N-Inv-χ².
    accepts_pairs, accepts_summaries
        Whether it applies to paired differences, and to rows of n, mean and sd.
    combines_with
        The names of the models that can be selected together with it.
    """

    name: str
    fit_function: Callable[["Model", Dataset, NormalInvChi2], ModelFit]
    description_template: str
    citation: str
    data_requirement: str = "at least two different values"
    quantities: Mapping[str, str] = field(default_factory=dict, compare=False)
    answered_warnings: tuple[str, ...] = ()
    scale_name: str = "sd"
    df: float | None = None
    rounded: float | None = None
    tau_prior: str | None = None
    has_sigma: bool = True
    needs_values: bool = False
    depends_on_order: bool = False
    is_refittable: bool = False
    is_conjugate: bool = False
    accepts_prior: bool = False
    accepts_pairs: bool = False
    accepts_summaries: bool = False
    combines_with: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return self.description_template.format(df=self.df, rounded=self.rounded)

    @property
    def parameters(self) -> dict[str, float | str]:
        """The JSON keys that follow `model`."""
        parameters = {"df": self.df, "rounded": self.rounded, "tau_prior": self.tau_prior}
        return {key: value for key, value in parameters.items() if value is not None}

    @property
    def discounts_outliers(self) -> bool:
        """Whether μ is a robust location, and therefore not the population's mean."""
        return self.df is not None

    @property
    def scale_symbol(self) -> str:
        """The symbol of the scale that `Posterior.sigma` describes."""
        return "σ" if self.has_sigma else "τ"

    @property
    def selection(self) -> str:
        """How the user selects the model, such as "--model t"."""
        return MODELS[self.name].describe_selection()

    @property
    def deselection(self) -> str:
        """How the user avoids the model, such as "leave out --model t"."""
        if MODELS[self.name].option is None:
            return f"give data that have no {self.selection}"
        if MODELS[self.name].option == "batch":
            pooling = format_option("model", "normal")
            return f"leave out {self.selection} (for a directory of benchmarks, add {pooling})"
        return f"leave out {self.selection}"

    def describe_location(self, log: bool) -> str:
        """Return the name of μ, or of exp(μ) if `log` is true."""
        if self.discounts_outliers:
            return "t location"
        return "geometric mean" if log else "mean"

    def require_conjugate(self, feature: str) -> None:
        """Raise `Refusal`, naming `feature`, unless the model is conjugate."""
        if not self.is_conjugate:
            raise Refusal(
                f"{feature} is computed only for independent normal values, and these are taken as "
                f"{self.description}. Either do without it, or {self.deselection}."
            )

    def require_sigma(self, feature: str) -> None:
        """Raise `Refusal`, naming `feature`, unless the model has σ."""
        if not self.has_sigma:
            raise Refusal(
                f"{feature} needs measured values with an unknown sigma, and under "
                f"{self.selection} there is none. Use mu, tau, y_new or the figure 'result'."
            )

    def combine(self, other: "Model") -> "Model":
        """Return this model with the censoring or rounding of `other`."""
        if other.name not in self.combines_with:
            raise Refusal(
                f"the values can be taken as {self.description}, or as {other.description}, but "
                f"not as both at once. Either {self.deselection}, or {other.deselection}."
            )
        qualifier = other.description_template.removeprefix("normal")
        return replace(
            self,
            description_template=self.description_template + qualifier,
            citation=f"{self.citation} and {other.citation}",
            data_requirement=f"{self.data_requirement}, and {other.data_requirement}",
            answered_warnings=self.answered_warnings + other.answered_warnings,
            rounded=other.rounded,
            needs_values=self.needs_values or other.needs_values,
            accepts_pairs=False,
            accepts_summaries=False,
        )

    def fit(self, data: Dataset, prior: NormalInvChi2 | None = None) -> ModelFit:
        """Fit every group. `prior` has one row, or one for each group; None is noninformative."""
        prior = NormalInvChi2.create_noninformative() if prior is None else prior
        if prior.is_informative.any() and not self.accepts_prior:
            self.require_conjugate("a prior")
        statistics = data.groups.statistics
        is_summary = (statistics.n > 0) & np.isnan(statistics.shape_statistics.squared_differences)
        if is_summary.any() and not self.accepts_summaries:
            raise Refusal(
                f"{self.selection} needs the values themselves; a count, a mean and an sd are not "
                "enough. Give the values, or use the normal model."
            )
        return self.fit_function(self, data, prior[np.arange(len(statistics)) % len(prior)])


def fit_conjugate(model: Model, data: Dataset, prior: NormalInvChi2) -> ModelFit:
    """Update `prior` with each group's statistics."""
    posterior = prior.compute_posterior(data.groups.statistics)
    is_proper = posterior.is_proper
    return ModelFit(posterior[is_proper], describe_lack_of_variation(posterior.kappa, ~is_proper))
