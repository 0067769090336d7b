"""The report of a plan, and its records for JSON and CSV."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bayesnorm.errors import format_count, format_names, quote_text
from bayesnorm.report.blocks import Report, ReportColumn, ReportTable, make_label_column

if TYPE_CHECKING:
    from bayesnorm.analysis.forecast import Forecast, Outcome
    from bayesnorm.analysis.plan import Plan

_METHODS = (
    "The number of additional values was found by simulating them from the posterior predictive "
    "distribution, and updating the posterior with each simulated sample."
)


def list_outcome_records(plan: Plan) -> list[dict[str, Any]]:
    """Return each row's outcome, with None for each number if it has none."""
    return [
        forecast.outcome._asdict() if forecast.outcome else dict.fromkeys(plan.curve[0]._fields)
        for forecast in plan.forecasts
    ]


def build_plan_record(plan: Plan) -> dict[str, Any]:
    """Return the JSON record of the row that needs the most values, and of each of several."""
    curve, records = [point._asdict() for point in plan.curve], list_outcome_records(plan)
    record = records[plan.limiting_row] | {"curve": curve}
    if len(plan) > 1:
        labelled = zip(plan.labels, records, strict=True)
        record["groups"] = [{"group": label} | outcome for label, outcome in labelled]
    not_planned = [{"group": label, "why": reason} for label, reason in plan.obstacles.items()]
    return record | {"not_planned": not_planned}


def build_plan_report(plan: Plan, present: Report) -> Report:
    """Replace the results in `present`, the report of the present values, by the forecasts."""
    forecast = plan.forecasts[plan.limiting_row]
    answer = [_describe_forecast(plan, forecast)]
    if len(plan) == 1:
        table = ReportTable(_build_outcome_columns(plan, plan.curve))
    else:
        answer.insert(0, f"The most demanding is {quote_text(plan.labels[plan.limiting_row])}.")
        outcomes = [forecast.outcome for forecast in plan.forecasts]
        columns = [make_label_column("group", plan.labels), *_build_outcome_columns(plan, outcomes)]
        table = ReportTable(columns)
    if plan.obstacles:
        answer.append(
            f"That leaves out {format_names(plan.obstacles)}, for which there is no plan."
        )
    notes = [f"{quote_text(label)}: {reason}" for label, reason in plan.obstacles.items()]
    return Report(
        title=present.title,
        answer=answer,
        findings=present.findings,
        results=[replace(table, title=f"Probabilities for {plan.goal}", notes=notes)],
        warnings=present.warnings,
        metadata=present.metadata,
        methods=f"{present.methods} {_METHODS}",
        tables_contain_answer=False,
    )


def _describe_forecast(plan: Plan, forecast: Forecast) -> str:
    outcome, has_margin = forecast.outcome, plan.settings.margin is not None
    goal = f"{'reach' if has_margin else 'decide'} {plan.goal}"
    if outcome is None:
        return (
            f"Even {plan.curve[-1].additional_n:,} more values will not {goal} with probability "
            f"{plan.settings.assurance:g}."
        )
    if not outcome.additional_n:
        verdict = "" if has_margin else f": {'met' if outcome.met else 'failed'}"
        return f"The present values already {goal}{verdict}."
    count = format_count(
        outcome.additional_n, "more pair" if plan.settings.is_paired else "more value"
    )
    if plan.is_comparison and not plan.settings.is_paired:
        count += " for each group"
    verdicts = "" if has_margin else f": met {outcome.met:.2f}, failed {outcome.failed:.2f}"
    return f"{count} will {goal} with probability {1 - outcome.undecided:.2f}{verdicts}."


def _build_outcome_columns(plan: Plan, outcomes: Sequence[Outcome | None]) -> list[ReportColumn]:
    titles = ["met", "failed", "undecided"] if plan.settings.require else ["reached"]
    sizes = [f"{outcome.additional_n:,}" if outcome else "-" for outcome in outcomes]
    return [
        ReportColumn("more values", sizes),
        *(
            ReportColumn(title, [f"{row[index]:.2f}" if row else "-" for row in outcomes])
            for index, title in enumerate(titles, start=1)
        ),
    ]
