"""The result of `plan`: a fit or a comparison, with a forecast for each row."""

from dataclasses import fields
from functools import cached_property

import numpy as np

from bayesnorm.analysis.bounds import validate_statements
from bayesnorm.analysis.comparison import Comparison
from bayesnorm.analysis.fit import Fit
from bayesnorm.analysis.forecast import Forecast, Outcome, list_goals
from bayesnorm.analysis.requirements import UnmetRequirement
from bayesnorm.analysis.result import Result
from bayesnorm.errors import Refusal, format_command, format_option
from bayesnorm.numerics.arrays import array_dataclass
from bayesnorm.parallel import map_in_threads

_MAX_ROWS = 1000


@array_dataclass
class Plan(Result):
    """How many more values, for each group, will probably decide the requirements.

    With several rows, the attributes are those of the row that needs the most values. Index the
    plan by a label for any other.
    """

    @property
    def plan(self) -> "Plan":
        return self

    @property
    def goal(self) -> str:
        """The requirements, or the margin, in words."""
        if self.settings.margin is not None:
            return f"a margin of ±{self.settings.margin}"
        return " and ".join(statement.text for statement in self.settings.require)

    @cached_property
    def forecasts(self) -> list[Forecast]:
        """The forecast of each row."""
        return [Forecast(self.select_rows(np.array([row])), self.seed) for row in range(len(self))]

    @cached_property
    def limiting_row(self) -> int:
        """The row that needs the most values or, at a given number, is most probably undecided."""
        outcomes = list(map_in_threads(lambda forecast: forecast.outcome, self.forecasts))
        demands = {
            row: (outcome.additional_n, outcome.undecided) if outcome else (np.inf, 1)
            for row, outcome in enumerate(outcomes)
            if not self.forecasts[row].obstacle
        }
        return max(demands, key=demands.__getitem__)

    @property
    def obstacles(self) -> dict[str, str]:
        """The reason for each label that has no plan."""
        reasons = {label: f"{reason}." for label, reason in self._absent_labels.items()}
        forecasts = zip(self.labels, self.forecasts, strict=True)
        return reasons | {label: row.obstacle for label, row in forecasts if row.obstacle}

    @property
    def outcome(self) -> Outcome | None:
        """`additional_n`, and the probabilities `met`, `failed` and `undecided` after it."""
        return self.forecasts[self.limiting_row].outcome

    @property
    def additional_n(self) -> int | None:
        """The number of additional values; None if no number will do."""
        return self.outcome.additional_n if self.outcome else None

    @property
    def curve(self) -> list[Outcome]:
        """The outcomes at other numbers of values."""
        return self.forecasts[self.limiting_row].curve

    @cached_property
    def unmet_requirements(self) -> list[UnmetRequirement]:
        """A plan is no gate."""
        return []


@array_dataclass
class FitPlan(Plan, Fit):
    """The plan for the groups of a fit."""


@array_dataclass
class ComparisonPlan(Plan, Comparison):
    """The plan for the rows of a comparison."""


def build_plan(result: Result) -> Plan:
    """Add the forecasts to `result`."""
    settings = result.settings
    result.fitted.require_conjugate(format_command("plan"))
    validate_statements(list_goals(settings, result.is_comparison), result.fitted)
    if len(result) > _MAX_ROWS:
        raise Refusal(
            f"a plan takes at most {_MAX_ROWS:,} groups or comparisons, but there are "
            f"{len(result):,}. Select some with {format_option('where')}."
        )
    plan_type = ComparisonPlan if result.is_comparison else FitPlan
    plan = plan_type(**{field.name: getattr(result, field.name) for field in fields(result)})
    if all(forecast.obstacle for forecast in plan.forecasts):
        raise Refusal(f"no plan can be made: {plan.forecasts[0].obstacle}")
    return plan
