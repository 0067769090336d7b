"""Data, a model and a prior become a posterior for each group that has one."""

import zlib
from dataclasses import field, replace
from typing import cast

import numpy as np

from bayesnorm.data.dataset import Dataset, Groups
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import Refusal, format_count, format_option, quote_text
from bayesnorm.numerics.arrays import (
    ColumnarRecord,
    Ints,
    Mask,
    Selection,
    Texts,
    array_dataclass,
    make_texts,
)
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.extended import ExtendedPosterior
from bayesnorm.posterior.models.base import Model
from bayesnorm.posterior.models.priors import has_weak_prior
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Posterior

# σ² is reported, with its far quantiles and draws, and must fit a float.
_MIN_SCALE, _MAX_SCALE = 1e-150, 1e150
# Two equal values may be a coincidence of rounding.
MIN_CONSTANT_COUNT = 3
# Enough to tell fits apart, and too few to depend on how the data were split into blocks.
_SEED_DECIMALS = 7


@array_dataclass
class Prior:
    """One prior for all groups or for each or, with `groups`, for each group of an earlier run."""

    distribution: NormalInvChi2 = field(default_factory=NormalInvChi2.create_noninformative)
    groups: Groups | None = None


@array_dataclass
class UnfittedGroups(ColumnarRecord):
    """The groups that have no posterior."""

    groups: Groups
    prior: NormalInvChi2
    group_indices: Ints
    reasons: Texts  # each completes "the data have ..."
    exact_mu: DoubleFloat  # the limit of μ as σ → 0, for constant or tied values; otherwise NaN


NO_UNFITTED_GROUPS = UnfittedGroups(
    groups=Groups.from_statistics([], SampleStatistics.create_empty(0)),
    prior=NormalInvChi2.create_noninformative()[:0],
    group_indices=np.zeros(0, dtype=int),
    reasons=make_texts([]),
    exact_mu=DoubleFloat.from_value(np.zeros(0)),
)


@array_dataclass
class FittedGroups:
    """The groups that have a posterior under a model.

    Attributes
    ----------
    data
        All that was read, including groups that are not among `groups`.
    group_indices
        The index in `data` of each of `groups`.
    grouped
        Whether reports show labels. It is false for one selected group.
    """

    data: Dataset
    model: Model
    groups: Groups
    prior: NormalInvChi2
    posterior: Posterior
    group_indices: Ints
    unfitted: UnfittedGroups
    grouped: bool

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Selection) -> "FittedGroups":
        return replace(
            self,
            groups=self.groups[rows],
            prior=self.prior[rows],
            posterior=self.posterior[rows],
            group_indices=self.group_indices[rows],
            unfitted=NO_UNFITTED_GROUPS,
        )

    @property
    def log(self) -> bool:
        """Whether the model is of the logarithms."""
        return self.data.log

    @property
    def location_quantity(self) -> str:
        """The quantity that gives the location in the data's units."""
        return "geometric_mean" if self.log else "mu"

    @property
    def location_name(self) -> str:
        """The term for that quantity in a sentence, such as "geometric mean"."""
        return self.model.describe_location(self.log)

    @property
    def conjugate(self) -> NormalInvChi2 | None:
        """The posterior, if it is normal-inverse-χ²."""
        posterior = self.posterior
        if isinstance(posterior, ExtendedPosterior) and self.model.is_conjugate:
            parts = [cast(NormalInvChi2, posterior.regular), posterior.fallback]
            return NormalInvChi2.concatenate(parts)[posterior.order]
        return posterior if isinstance(posterior, NormalInvChi2) else None

    @property
    def is_regular(self) -> Mask:
        """Which groups have the model's full posterior, and not only that of μ."""
        if isinstance(self.posterior, ExtendedPosterior):
            return ~self.posterior.is_fallback
        return np.ones(len(self), dtype=bool)

    @property
    def is_exact(self) -> Mask:
        """Which groups have a point mass for μ."""
        is_exact = ~self.is_regular
        if isinstance(self.posterior, ExtendedPosterior):
            is_exact[self.posterior.is_fallback] = self.posterior.fallback.scale == 0
        return is_exact

    def get_prior_kinds(self, groups: "FittedGroups | UnfittedGroups") -> Texts:
        """Return `prior.kind` for each of `groups`, which are these groups or `unfitted`."""
        is_weak = has_weak_prior(self.data)[groups.group_indices]
        default = np.where(is_weak, "weakly_informative", "noninformative")
        return np.where(groups.prior.is_informative, "conjugate", default).astype(object)

    def describe_prior_kinds(self) -> str:
        """Name the kinds of prior that occur, such as "noninformative or weakly informative"."""
        return " or ".join(sorted(set(self.get_prior_kinds(self)))).replace("_", " ")

    def extract_dataset(self) -> Dataset:
        """Return the data of these groups alone."""
        return self.data.select_groups(self.group_indices)

    def require_conjugate(self, purpose: str) -> NormalInvChi2:
        """Return the conjugate posterior, and refuse `purpose` under any other model."""
        self.model.require_conjugate(purpose)
        assert self.conjugate is not None
        return self.conjugate

    def require_posterior(self) -> None:
        """Refuse data in which no group has a posterior."""
        if len(self):
            return
        subject = "the data have"
        if self.grouped:
            label = quote_text(self.unfitted.groups.full_labels[0])
            subject = f"no group has a posterior: {label} has"
        raise Refusal(f"{subject} {self.unfitted.reasons[0]}. {self.describe_needed_data()}")

    def describe_needed_data(self) -> str:
        """Return a sentence on what the unfitted groups need for a posterior."""
        if self.unfitted.groups.zeros.all():
            return f"If the zeros are real measurements, omit {format_option('log', True)}."
        prior = (
            f", or one and a prior ({format_option('nu0')} of 1 or more, {format_option('sigma0')})"
        )
        return (
            "A posterior needs"
            f" {self.model.data_requirement}{prior if self.model.accepts_prior else ''}."
        )

    @np.errstate(all="ignore")
    def derive_seed(self) -> int:
        """Hash the model, prior and data, so that different fits get independent draws."""
        statistics, prior = self.groups.statistics, self.prior
        columns = [statistics.n, self.groups.censored, prior.kappa, prior.nu]
        for mean, sd in ((statistics.mean, statistics.sd), (prior.location, prior.scale)):
            columns += [mean.high / np.where(sd > 0, sd, 1), np.log(sd)]
        # Adding 0.0 turns -0.0 into 0.0.
        table = np.nan_to_num(np.round(columns, _SEED_DECIMALS)) + 0.0
        model = repr((self.model.name, self.log, self.model.df, self.model.rounded))
        return zlib.crc32(model.encode() + table.astype("<f8").tobytes())

    def add_point_masses(self) -> "FittedGroups":
        """Give each constant or tied group a posterior in which μ is exactly that value."""
        is_exact = ~np.isnan(self.unfitted.exact_mu.high)
        exact = self.unfitted[is_exact]
        n = exact.groups.size
        return self.add_groups(is_exact, NormalInvChi2(exact.exact_mu, n, n - 1, np.zeros(len(n))))

    def add_groups(self, is_added: Mask, fallback: NormalInvChi2) -> "FittedGroups":
        """Add the unfitted groups marked `is_added`, with the μ of `fallback`."""
        if not is_added.any():
            return self
        added, regular = self.unfitted[is_added], self.posterior
        indices = np.r_[self.group_indices, added.group_indices]
        is_fallback = np.r_[~self.is_regular, np.ones(len(added), dtype=bool)]
        if isinstance(regular, ExtendedPosterior):
            fallback = NormalInvChi2.concatenate([regular.fallback, fallback])
            regular = regular.regular
        order, fallback_order = np.argsort(indices), np.argsort(indices[is_fallback])
        return replace(
            self,
            groups=self.data.groups[indices[order]],
            prior=NormalInvChi2.concatenate([self.prior, added.prior])[order],
            posterior=ExtendedPosterior(regular, fallback[fallback_order], is_fallback[order]),
            group_indices=indices[order],
            unfitted=self.unfitted[~is_added],
        )


def fit_groups(
    data: Dataset, model: Model, prior: Prior | None = None, is_pooled: bool = False
) -> FittedGroups:
    """Fit `model` to each group. With `is_pooled`, groups that are compared share one σ."""
    groups, priors = _assign_priors(data.groups, prior or Prior())
    data = replace(data, groups=groups)
    model_fit = model.fit(data, priors)
    posterior, is_proper, reasons = (
        model_fit.posterior,
        model_fit.is_proper,
        model_fit.failure_reasons,
    )
    if is_pooled:
        model.require_conjugate(format_option("equal_variance", True))
        pooled = _pool_variances(priors.compute_posterior(groups.statistics), groups.within)
        posterior, is_proper = pooled[pooled.is_proper], pooled.is_proper
    if (has_zeros := groups.zeros > 0).any():
        posterior, is_proper = posterior[~has_zeros[is_proper]], is_proper & ~has_zeros
        reasons[has_zeros] = [
            f"{format_count(zeros, 'zero')} among {format_count(size, 'value')}, and 0 has no "
            "logarithm"
            for zeros, size in zip(groups.zeros[has_zeros], groups.size[has_zeros], strict=True)
        ]
    indices = np.arange(len(groups))
    unfitted = NO_UNFITTED_GROUPS
    if not is_proper.all():
        exact_mu = _find_exact_mu(groups, model_fit.tied_values)
        unfitted = UnfittedGroups(groups, priors, indices, reasons, exact_mu)[~is_proper]
        groups, priors, indices = groups[is_proper], priors[is_proper], indices[is_proper]
    fitted = FittedGroups(
        data=data,
        model=model,
        groups=groups,
        prior=priors,
        posterior=posterior,
        group_indices=indices,
        unfitted=unfitted,
        grouped=data.grouped,
    )
    _require_finite_variance(fitted)
    return fitted


def _find_exact_mu(groups: Groups, tied_values: DoubleFloat | None) -> DoubleFloat:
    statistics = groups.statistics
    is_constant = (statistics.sd == 0) & (statistics.n == groups.size)
    mu = statistics.mean.where(is_constant, np.nan if tied_values is None else tied_values)
    mu = mu.where(groups.zeros == 0, np.where(groups.zeros == groups.size, -np.inf, np.nan))
    return mu.where(groups.size >= MIN_CONSTANT_COUNT, np.nan)


def _pool_variances(posterior: NormalInvChi2, within: Texts) -> NormalInvChi2:
    """Pool over each `within` label: ν = Σνᵢ and νs² = Σνᵢsᵢ², under the noninformative prior."""
    codes: dict[str | None, int] = {}
    pools = np.array([codes.setdefault(label, len(codes)) for label in within])
    nu, root_ss = np.bincount(pools, np.maximum(posterior.nu, 0)), np.zeros(len(codes))
    np.hypot.at(root_ss, pools, posterior.root_sum_squares)
    return replace(posterior, nu=nu[pools], scale=(root_ss / np.sqrt(np.maximum(nu, 1)))[pools])


def _require_finite_variance(fitted: FittedGroups) -> None:
    conjugate, unfitted = fitted.conjugate, fitted.unfitted.groups.statistics
    scale = fitted.groups.statistics.sd if conjugate is None else conjugate.scale
    has_overflowed = (unfitted.n > 1) & ~(unfitted.sd <= _MAX_SCALE)
    is_out_of_range = (scale > _MAX_SCALE) | ((scale > 0) & (scale < _MIN_SCALE))
    if has_overflowed.any() or is_out_of_range.any():
        raise Refusal(
            f"the posterior's sigma is outside {_MIN_SCALE:g} to {_MAX_SCALE:g}, so its square "
            "does not fit a floating-point number. Use other units, also in any prior."
        )


def _assign_priors(groups: Groups, prior: Prior) -> tuple[Groups, NormalInvChi2]:
    """Return the groups and their priors. A label that only the prior has is an empty group."""
    if prior.groups is None:
        return groups, prior.distribution[np.arange(len(groups)) % len(prior.distribution)]
    prior_indices = {label: index for index, label in enumerate(prior.groups.label)}
    labels = set(groups.label)
    absent = prior.groups[[index for label, index in prior_indices.items() if label not in labels]]
    carried = replace(
        Groups.from_statistics(list(absent.label), SampleStatistics.create_empty(len(absent))),
        keys=absent.keys,
        source=groups.source[:1].repeat(len(absent)),
        column=absent.column,
        unit=absent.unit,
        lsl=absent.lsl,
        usl=absent.usl,
        earlier_warnings=absent.earlier_warnings,
    )
    groups = Groups.concatenate([groups, carried])
    priors = NormalInvChi2.concatenate([prior.distribution, NormalInvChi2.create_noninformative()])
    return groups, priors[[prior_indices.get(label, -1) for label in groups.label]]
