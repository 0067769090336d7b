"""Independent N(μ, σ²) values. The mathematics is in `posterior/normal.py`."""

from bayesnorm.data.dataset import Dataset
from bayesnorm.posterior.models.base import Model, ModelFit
from bayesnorm.posterior.models.validation import describe_lack_of_variation
from bayesnorm.posterior.normal import NormalInvChi2


def fit_conjugate(model: Model, data: Dataset, prior: NormalInvChi2 | None = None) -> ModelFit:
    """Update `prior`, or else the noninformative prior, with each group's statistics."""
    prior = NormalInvChi2.create_noninformative() if prior is None else prior
    posterior = prior.compute_posterior(data.groups.statistics)
    is_proper = posterior.is_proper
    return ModelFit(posterior[is_proper], describe_lack_of_variation(posterior.kappa, ~is_proper))


NORMAL = Model(
    name="normal",
    fit_function=fit_conjugate,
    description_template="independent and normal",
    citation="§3.2",
    is_conjugate=True,
    accepts_pairs=True,
    accepts_summaries=True,
)
