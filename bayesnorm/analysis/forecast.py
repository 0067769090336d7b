"""The probability of each verdict after m more values, for one group or one comparison."""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from bayesnorm.analysis.bounds import resolve_spec_limits
from bayesnorm.analysis.comparison import Comparison
from bayesnorm.analysis.contrasts import compare_groups, compare_pairs
from bayesnorm.analysis.quantities import build_quantities
from bayesnorm.analysis.requirements import evaluate_statement
from bayesnorm.analysis.result import Result
from bayesnorm.analysis.sensitivity import is_dependent
from bayesnorm.errors import format_option, select_wording
from bayesnorm.lazy_mapping import LazyMapping
from bayesnorm.numerics.arrays import Texts, array_dataclass
from bayesnorm.options.schema import Settings
from bayesnorm.parallel import map_in_threads
from bayesnorm.posterior.extended import ExtendedPosterior
from bayesnorm.posterior.futures import FutureEffectSize, generate_uniforms, simulate_futures
from bayesnorm.posterior.protocol import Distribution
from bayesnorm.statements import Statement, parse_statement
from bayesnorm.verdicts import FAILED, MET, UNDECIDED, combine_verdicts

_MAX_ADDITIONAL_N = 2**20
# The search stops within this fraction of m, which changes a probability by far less than 0.01.
_SEARCH_TOLERANCE = 0.02
_MIN_CURVE_END = 16


class Outcome(NamedTuple):
    """The probability of each verdict after `additional_n` more values."""

    additional_n: int
    met: float
    failed: float
    undecided: float


def list_goals(settings: Settings, is_comparison: bool) -> tuple[Statement, ...]:
    """Return the requirements or else, on a posterior that is centered at 0, the margin."""
    if settings.margin is None:
        return settings.require
    goal = parse_statement(f"{'difference' if is_comparison else 'mu'} < {settings.margin}")
    return (replace(goal, text=f"margin {settings.margin}"),)


@array_dataclass
class Forecast:
    """The futures of `result`, which has one row."""

    result: Result
    seed: int
    _outcomes: dict[int, Outcome] = field(default_factory=dict)

    @cached_property
    def obstacle(self) -> str | None:
        """Why the normal model's futures would say nothing about the verdict."""
        result = self.result
        for answer in result.answers:
            if answer.verdicts is not None and np.isnan(answer.probability[0]):
                return f"P({answer.statement.text}) cannot be computed."
            if answer.reasons[0]:
                return f"{answer.statement.text} is undecided, because {answer.reasons[0]}"
        is_decided = result.settings.require and not self.compute_outcome(0).undecided
        if result.settings.model is None and not is_decided and result.flag_rows(is_dependent)[0]:
            override = select_wording(f" {format_option('model', 'normal')} overrides this.")
            return f"the values are autocorrelated or in batches, and not independent.{override}"
        return None

    @cached_property
    def outcome(self) -> Outcome | None:
        """The outcome at the given or the least sufficient m; None if there is no such m."""
        if self.obstacle:
            return None
        m = self.result.settings.additional_n or self._find_additional_n()
        return None if m is None else self.compute_outcome(m)

    @cached_property
    def curve(self) -> list[Outcome]:
        """The outcomes at the answer, and at the powers of two up to twice the answer."""
        m = self.outcome.additional_n if self.outcome else _MAX_ADDITIONAL_N // 2
        powers = {2**exponent for exponent in range(max(2 * m, _MIN_CURVE_END).bit_length())}
        return list(map_in_threads(self.compute_outcome, sorted(powers | {m})))

    @np.errstate(all="ignore")
    def compute_outcome(self, m: int) -> Outcome:
        """Return the proportion of the futures with each verdict."""
        if m not in self._outcomes:
            verdicts = self._judge_futures(m)
            proportions = (float(np.mean(verdicts == name)) for name in (MET, FAILED, UNDECIDED))
            self._outcomes[m] = Outcome(m, *proportions)
        return self._outcomes[m]

    def _find_additional_n(self) -> int | None:
        """Bracket m by factors of 4, then narrow the bracket by interpolation in log m."""

        def compute_excess(m: int) -> float:
            return 1 - self.compute_outcome(m).undecided - self.result.settings.assurance

        lower, upper = 0, 0
        while compute_excess(upper) < 0:
            if upper >= _MAX_ADDITIONAL_N:
                return None
            lower, upper = upper, max(4 * upper, 1)
        while upper - lower > max(1, _SEARCH_TOLERANCE * lower):
            fraction = compute_excess(lower) / (compute_excess(lower) - compute_excess(upper))
            # The probability may be flat at one end, so the bracket must shrink by a minimum.
            step = max(1, round(_SEARCH_TOLERANCE * lower), (upper - lower) // 10)
            m = min(max(round(lower * (upper / lower) ** fraction), lower + step), upper - step)
            m = max(m, lower + 1)
            lower, upper = (lower, m) if compute_excess(m) >= 0 else (m, upper)
        return upper

    def _judge_futures(self, m: int) -> Texts:
        result, settings = self.result, self.result.settings
        quantities = self._simulate_quantities(m)
        # A symmetric interval at `level` is within the margin if each tail beyond it is that small.
        level = settings.level if settings.margin is None else (1 + settings.level) / 2
        answers = [
            evaluate_statement(goal, quantities, result.units, level)
            for goal in list_goals(settings, result.is_comparison)
        ]
        return combine_verdicts([np.asarray(answer.verdicts) for answer in answers])

    def _simulate_quantities(self, m: int) -> Mapping[str, Distribution]:
        """Return the quantities with a row for each future. For m = 0 there is only one."""
        result, settings = self.result, self.result.settings
        fitted, is_paired = result.fitted, settings.is_paired
        if isinstance(result, Comparison):
            fitted = result.differences or fitted[np.r_[result.baselines, result.others]]
        futures = fitted.require_conjugate("planning")
        if m:
            uniforms = generate_uniforms(len(fitted), self.seed)
            pool_size = 0
            if settings.equal_variance:
                pool_size = np.sum(fitted.data.groups.within == fitted.groups.within[0])
            futures = simulate_futures(futures, m, uniforms, pool_size)
        if settings.margin is not None:
            futures = futures.shift_to_origin()
        rows = np.arange(len(futures)).reshape(len(fitted), -1)
        is_exact = futures.scale == 0
        fitted = replace(
            fitted[np.arange(len(fitted)).repeat(rows.shape[1])],
            posterior=ExtendedPosterior(futures[~is_exact], futures[is_exact], is_exact)[:],
        )
        if not result.is_comparison:
            return build_quantities(fitted, resolve_spec_limits(fitted, settings))
        if is_paired:
            return compare_pairs(fitted, result.fitted.log)
        quantities = compare_groups(fitted, rows[0], rows[1], settings.equal_variance)
        if not m or settings.equal_variance:
            return quantities
        effect_size = cast(Distribution, FutureEffectSize(futures[rows[1]], futures[rows[0]]))
        return LazyMapping(
            quantities, lambda name: effect_size if name == "effect_size" else quantities[name]
        )
