"""Posteriors of each model, from plain lists."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from bayesnorm.data.dataset import Batches, Dataset, Groups, Observations
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.numerics.arrays import Segments, make_texts
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.posterior.models import select_model
from bayesnorm.posterior.normal import NormalInvChi2


def make_statistics(samples, log=False):
    """One group for each sample; they may differ in size."""
    lengths = np.array([len(sample) for sample in samples])
    values = DoubleFloat.from_value(np.concatenate(samples).astype(float))
    values = values.log() if log else values
    segments = Segments.from_lengths(lengths[lengths > 0])
    return SampleStatistics.from_values(
        values.high, values.low, np.arange(len(values)), segments
    ).scatter(lengths > 0)


def fit_normal(samples):
    return NormalInvChi2.create_noninformative().compute_posterior(make_statistics(samples))


def make_dataset(samples, sides=None, batches=None, log=False):
    """`sides` marks the limits among the values; `batches` gives each value's batch."""
    samples = [np.asarray(sample, dtype=float) for sample in samples]
    sides = (
        [np.zeros(len(sample), int) for sample in samples]
        if sides is None
        else [*map(np.array, sides)]
    )
    measured = [sample[side == 0] for sample, side in zip(samples, sides, strict=True)]
    groups = Groups.from_statistics(
        [str(index) for index in range(len(samples))], make_statistics(measured, log)
    )
    groups = replace(groups, censored=np.array([np.count_nonzero(side) for side in sides]))
    group = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    readings = DoubleFloat.from_value(np.concatenate(samples))
    observations = Observations(group, readings, np.concatenate(sides), np.ones(len(group)))
    if batches is not None:
        parts = [
            (index, str(label), samples[index][np.equal(batch_labels, label)])
            for index, batch_labels in enumerate(batches)
            for label in np.unique(batch_labels)
        ]
        owners, labels, values = zip(*parts, strict=True)
        batches = Batches.from_statistics(
            np.array(owners), make_texts(labels), make_statistics(values, log)
        )
    return Dataset(groups, log=log, observations=observations, batches=batches)


def create_model(data, name=None, df=None, rounded=None, tau_prior=None):
    batch = None if data.batches is None else "lot"
    settings = SimpleNamespace(
        se=None, model=name, df=df, rounded=rounded, batch=batch, tau_prior=tau_prior
    )
    return select_model(settings, data)


def fit_groups(samples, sides=None, batches=None, log=False, prior=None, **options):
    data = make_dataset(samples, sides, batches, log)
    return create_model(data, **options).fit(data, prior)


def fit_single_group(values, sides=None, batches=None, **options):
    """Return the posterior of one group, which must be proper."""
    fit = fit_groups(
        [values], *(None if column is None else [column] for column in (sides, batches)), **options
    )
    assert fit.is_proper.all(), fit.failure_reasons
    return fit.posterior
