"""Each row of the table of quantities is computed, and its traits decide how it is treated."""

import numpy as np
import pytest

import bayesnorm
from bayesnorm.analysis.comparison import Comparison
from bayesnorm.analysis.fit import Fit
from bayesnorm.posterior.models import MODEL_QUANTITIES
from bayesnorm.quantities import QUANTITIES
from bayesnorm.statements import parse_statement

VALUES = 10 + np.random.default_rng(0).normal(size=20)


@pytest.mark.parametrize("name", QUANTITIES)
def test_each_quantity_is_a_finite_attribute(name):
    traits = QUANTITIES[name]
    if traits.subject == "comparison":
        result, owner = bayesnorm.compare(VALUES, VALUES[::-1] + 1, log=True), Comparison
    else:
        options = {"model": "ar1"} if name == "rho" else {"batch": "lot"}
        frame = {"y": VALUES, "lot": np.arange(20) // 4}
        result, owner = bayesnorm.fit(frame, column="y", log=True, lsl=5, usl=15, **options), Fit
    assert name in vars(owner)
    assert np.isfinite(getattr(result, name).quantile(0.5))


def test_the_table_has_each_models_quantities():
    assert MODEL_QUANTITIES.keys() <= QUANTITIES.keys()


@pytest.mark.parametrize("name", [name for name in QUANTITIES if not QUANTITIES[name].takes_unit])
def test_a_plain_number_takes_no_unit(name):
    with pytest.raises(ValueError, match=name):
        parse_statement(f"{name} < 0.5 mm")
