"""A saved summary becomes a result again, so that its figures can be redrawn."""

from dataclasses import replace

import numpy as np

from bayesnorm.analysis.bounds import validate_statements
from bayesnorm.analysis.fit import Fit
from bayesnorm.analysis.fitted_groups import NO_UNFITTED_GROUPS, FittedGroups, fit_groups
from bayesnorm.errors import Refusal
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.models import load_model
from bayesnorm.report.saved import SavedSummary, read_summary


@np.errstate(all="ignore")
def load_saved_run(path: str, settings: Settings) -> Fit:
    """Return the fit in the summary at `path`. Options in `settings` override saved ones."""
    saved = read_summary(path)
    stored = {name: value for name, value in saved.settings.items() if name not in settings.given}
    # Naming this model disables the sensitivity rule, which needs statistics that a summary lacks.
    settings = replace(settings, **stored, model="normal")
    fit = Fit(settings, (), _restore_posterior(saved, settings, path))
    # Saved statements are not validated, since an earlier release may have had other rules.
    if "prob" in settings.given:
        validate_statements(settings.prob, fit.fitted)
    fit.compute_requested()
    return fit


def _restore_posterior(saved: SavedSummary, settings: Settings, path: str) -> FittedGroups:
    data, prior, model = saved.data, saved.prior, load_model(saved.model, settings)
    if model.is_refittable:
        return fit_groups(data, model)
    if saved.posterior is None:
        raise Refusal(
            f"{path} was made with the {saved.model} model, which needs more of the data than a "
            "summary holds. Give 'bayesnorm plot' the data, and the options of that run."
        )
    indices = np.arange(len(prior))
    fitted = FittedGroups(
        data=data,
        model=model,
        groups=data.groups,
        prior=prior,
        posterior=saved.posterior,
        group_indices=indices,
        unfitted=NO_UNFITTED_GROUPS,
        grouped=data.grouped,
    )
    return fitted[saved.posterior.is_proper]
