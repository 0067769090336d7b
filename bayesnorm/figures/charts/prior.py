"""The `prior` figure: the prior, the posterior from the data alone, and the posterior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesnorm.figures.charts.axis import MAX_POSITION, Axis, Span, make_density_axis
from bayesnorm.figures.charts.chart import Chart, Mark, Panel, Role
from bayesnorm.figures.charts.textbook import PosteriorView
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.posterior.protocol import Distribution

_LABELS: dict[Role, str] = {"exact": "posterior", "conditional": "data alone", "prior": "prior"}
# A far narrower curve is cut off at this multiple of the posterior's peak.
_MAX_PEAK_RATIO = 4
_IMPROPER_PRIOR_HEIGHT = 0.1  # as a fraction of the peak
# In lengths of the posterior's axis: the most that is shown of another curve's tail, and the widest
# central 30% interval for which the axis is extended at all.
_MAX_TAIL_LENGTHS = 1.5
_MAX_CENTER_LENGTHS = 6


def build_prior_chart(view: PosteriorView, posterior: NormalInvChi2) -> Chart:
    """Show the three densities of μ and of σ, omitting those that are improper."""
    fitted = view.fit.fitted
    sources: dict[Role, NormalInvChi2] = {
        "conditional": NormalInvChi2.create_noninformative().compute_posterior(
            fitted.groups.statistics
        ),
        "prior": fitted.prior,
    }
    joints: dict[Role, NormalInvChi2] = {"exact": posterior}
    for role, joint in sources.items():
        if joint.is_proper[0]:
            joints[role] = replace(joint, location=joint.location - fitted.posterior.location)
    panels = []
    for column, name in enumerate(("mu", "sigma")):
        if name == "sigma" and fitted.prior.is_sigma_only[0]:
            joints["prior"] = fitted.prior
        marginals = [joint.get_quantities()[name] for joint in joints.values()]
        axis = _make_axis(view, name, marginals[1:])
        x = axis.make_grid(*(_compute_interval(marginal, 0.99) for marginal in marginals))
        curves = [
            Mark(role, x, marginal.pdf(x), _LABELS[role])
            for role, marginal in zip(joints, marginals, strict=True)
        ]
        peak = min(max(curve.y.max() for curve in curves), _MAX_PEAK_RATIO * curves[0].y.max())
        if not fitted.prior.kappa[0] and "prior" not in joints:
            shape = np.ones(len(x)) if name == "mu" else posterior.scale / x
            label = "prior" if fitted.prior.scale[0] else "noninformative prior (shape only)"
            curves.append(Mark("prior", x, _IMPROPER_PRIOR_HEIGHT * peak * shape, label))
        panels.append(Panel(axis, make_density_axis(peak, "density"), curves, column=column))
    title = "Prior, data and posterior"
    return Chart(
        title, panels, size=(9, 4.2), width_ratios=(1, 1), column_gap=0.5, narrow_column_count=1
    )


def _compute_interval(marginal: Distribution, mass: float) -> Span:
    ends = [marginal.compute_quantile(p)[0] for p in ((1 - mass) / 2, (1 + mass) / 2)]
    low, high = np.nan_to_num(ends, posinf=MAX_POSITION, neginf=-MAX_POSITION)
    return float(low), float(high)


def _make_axis(view: PosteriorView, name: str, marginals: Sequence[Distribution]) -> Axis:
    """Cover the posterior, and the bulk of each of `marginals` that would not compress it."""
    length = view.make_axis(name).length
    max_tail, included = _MAX_TAIL_LENGTHS * length, []
    for marginal in marginals:
        low, high = _compute_interval(marginal, 0.98)
        center_low, center_high = _compute_interval(marginal, 0.3)
        if center_high - center_low < _MAX_CENTER_LENGTHS * length:
            included += [max(low, center_low - max_tail), min(high, center_high + max_tail)]
    return view.make_axis(name, *included)
