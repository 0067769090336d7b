"""Which model is used, which groups have a posterior, and what is refused."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import Refusal
from bayesnorm.posterior.models import MODELS, load_model
from bayesnorm.posterior.models.hierarchical import compute_batch_means
from bayesnorm.posterior.normal import NormalInvChi2
from tests.posterior.builders import create_model, fit_groups, fit_single_group, make_dataset

VALID_VALUES = [1, 4, 2, 8, 5, 7]
PAIRS, ONE_LIMIT = [0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 0, 1]
PRIOR = NormalInvChi2.from_scalars(0, 1, 1, 1)


@pytest.mark.parametrize(
    ("values", "structure", "options", "reason"),
    [
        ([], {}, {"name": "t"}, "no values"),
        ([3, 3], {}, {"name": "ar1"}, "2 values, all identical"),
        ([0] * 9 + [1, 2], {}, {"name": "t"}, "9 equal values among 11"),
        ([1, 2, 1, 2], {}, {"name": "ar1"}, "alternate"),
        ([1, 2, 3, 5], {"batches": [0, 0, 1, 1]}, {"tau_prior": "uniform"}, "only two batches"),
        ([1, 2], {"batches": [0, 0]}, {}, "only one batch"),
        ([1, 1, 3, 5], {"batches": [0, 0, 1, 2]}, {}, "no batch that holds two different"),
        ([1, 2, 3], {"sides": [0, -1, 1]}, {}, "only one measured value"),
        ([1, 1.5, 1.9], {}, {"rounded": 1}, "less than one step apart"),
        ([0.1, 0.2, 3], {}, {"rounded": 1, "log": True}, "half a step from zero"),
    ],
)
def test_improper_group_gets_reason_and_leaves_others_unchanged(values, structure, options, reason):
    valid_structure = {key: {"batches": PAIRS, "sides": ONE_LIMIT}[key] for key in structure}
    fit = fit_groups(
        [values, VALID_VALUES, values],
        **{key: [structure[key], valid_structure[key], structure[key]] for key in structure},
        **options,
    )
    assert fit.is_proper.tolist() == [False, True, False]
    assert reason in fit.failure_reasons[0]
    assert_allclose(
        fit.posterior.mu.compute_quantile(0.9),
        fit_single_group(VALID_VALUES, **valid_structure, **options).mu.compute_quantile(0.9),
    )
    empty_posterior = fit_groups(
        [values, [2]], **{key: [structure[key], [0]] for key in structure}, **options
    ).posterior
    assert [
        len(quantity.compute_estimates(0.9))
        for quantity in empty_posterior.get_quantities().values()
    ][:4] == [0] * 4


@pytest.mark.parametrize(
    ("structure", "options", "message"),
    [
        ({"batches": [PAIRS]}, {"name": "t"}, "leave out model='t', or leave out batch="),
        ({"sides": [ONE_LIMIT]}, {"name": "ar1"}, "or give data that have no limits"),
        ({}, {"name": "ar1", "rounded": 1}, "not as both"),
        ({}, {"name": "ar1", "prior": PRIOR}, "a prior is computed only"),
        ({"batches": [PAIRS]}, {"prior": PRIOR}, "a prior is computed only"),
    ],
)
def test_unsupported_combinations_are_refused(structure, options, message):
    with pytest.raises(Refusal, match=message):
        fit_groups([VALID_VALUES], **structure, **options)


@pytest.mark.parametrize("options", [{"name": "t"}, {"name": "ar1"}, {"rounded": 1}])
def test_summaries_are_refused_where_values_are_needed(options):
    data = make_dataset([VALID_VALUES])
    structure = data.groups.statistics
    groups = replace(
        data.groups,
        statistics=SampleStatistics.from_summaries(structure.n, structure.mean, structure.sd),
    )
    with pytest.raises(Refusal, match="needs the values themselves"):
        create_model(data, **options).fit(replace(data, groups=groups, observations=None))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([*VALID_VALUES, 1e308], {"name": "t"}, "times as far from the center"),
        ([*VALID_VALUES, 1e200], {"sides": [0, *ONE_LIMIT]}, "times as far from the center"),
        (np.linspace(0, 1.1, 5000), {"rounded": 1}, "the limit is 4,000"),
    ],
)
def test_overflow_and_too_many_terms_are_refused(values, options, message):
    with pytest.raises(Refusal, match=message):
        fit_single_group(values, **options)


@pytest.mark.parametrize("name", MODELS)
def test_registry_entry_matches_model_declaration(name):
    model = load_model(name)
    assert (model.name, tuple(model.quantities)) == (name, MODELS[name].quantities)


def test_batch_means_follow_group_selection():
    samples, batches = [VALID_VALUES, np.arange(8.0) ** 2], [PAIRS, np.arange(8) // 2]
    rows, means = compute_batch_means(fit_groups(samples, batches=batches).posterior[[1, 0]])
    assert rows.group.tolist() == [0] * 4 + [1] * 3
    separate = [
        compute_batch_means(fit_single_group(samples[index], batches=batches[index]))[1]
        for index in (1, 0)
    ]
    assert_allclose(
        means.compute_quantile(0.3),
        np.concatenate([quantity.compute_quantile(0.3) for quantity in separate]),
    )
