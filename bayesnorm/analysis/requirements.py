"""The posterior probability of a statement, and the verdict on a requirement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesnorm.analysis.bounds import convert_bound
from bayesnorm.errors import format_command, format_names, format_option, quote_text
from bayesnorm.number_formatting import format_probability, prefix_equals_sign
from bayesnorm.numerics.arrays import Floats, Ints, Mask, Selection, Texts, array_dataclass
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.derived.probability import compute_interval_probability
from bayesnorm.posterior.distributions.point_mass import get_exact_values
from bayesnorm.posterior.protocol import Distribution
from bayesnorm.statements import Statement
from bayesnorm.verdicts import FAILED, MET, UNDECIDED

_MAX_NAMED_ROWS = 20
# Long benchmark names often differ only at the end.
_MAX_LABEL_LENGTH = 200
# A probability this close below the level is printed in full, or the two would look equal.
_DISPLAY_RESOLUTION = 1e-4


@array_dataclass
class Answer:
    """A statement's probability in each row, and its verdict if it is a requirement.

    Attributes
    ----------
    probability, complement
        The probabilities that it is true and false. Each is accurate in its own far tail.
    verdicts
        None unless the statement is a requirement.
    reasons
        Why a row's verdict does not follow from its probability; otherwise None.
    """

    statement: Statement
    probability: Floats
    complement: Floats
    verdicts: Texts | None
    reasons: Texts

    def __getitem__(self, rows: Selection) -> "Answer":
        return replace(
            self,
            probability=self.probability[rows],
            complement=self.complement[rows],
            verdicts=None if self.verdicts is None else self.verdicts[rows],
            reasons=self.reasons[rows],
        )

    def override_verdicts(self, rows: Ints, verdict: str, reasons: Sequence[str] | str) -> "Answer":
        """Return a copy in which `rows` have `verdict`, whatever their probability."""
        assert self.verdicts is not None
        verdicts, all_reasons = self.verdicts.copy(), self.reasons.copy()
        verdicts[rows] = verdict
        all_reasons[rows] = reasons
        return replace(self, verdicts=verdicts, reasons=all_reasons)

    def format_relation(self, row: int) -> str:
        """Return a row's probability with its relation, such as '= 0.9059' or '< 0.000001'."""
        return prefix_equals_sign(format_probability(self.probability[row], self.complement[row]))


def evaluate_statement(
    statement: Statement,
    quantities: Mapping[str, Distribution],
    units: Texts,
    level: float | None = None,
) -> Answer:
    """Compute the probability of `statement` in each row and, given a `level`, its verdict."""
    distribution = quantities[statement.quantity]
    lower = None if statement.lower is None else convert_bound(statement.lower, units)
    upper = None if statement.upper is None else convert_bound(statement.upper, units)
    probability, complement = compute_interval_probability(distribution, lower, upper)
    exact_values = get_exact_values(distribution)
    if (is_exact := ~np.isnan(exact_values)).any():
        is_true = _test_exact_values(statement, exact_values, units)
        probability = np.where(is_exact, is_true, probability)
        complement = np.where(is_exact, ~is_true, complement)
    verdicts = None
    if level is not None:
        conditions = [probability >= level, complement >= level]
        verdicts = np.select(conditions, [MET, FAILED], UNDECIDED).astype(object)
    return Answer(statement, probability, complement, verdicts, np.full(len(probability), None))


def _test_exact_values(statement: Statement, values: Floats, units: Texts) -> Mask:
    """Return whether point masses satisfy `statement`. Only for them do < and <= differ."""
    is_true = np.ones(len(values), dtype=bool)
    for bound, sign in ((statement.lower, 1), (statement.upper, -1)):
        if bound is not None:
            margin = sign * (values - convert_bound(bound, units).high)
            is_true &= margin >= 0 if bound.is_inclusive else margin > 0
    return is_true


@dataclass(frozen=True)
class UnmetRequirement:
    """A message on a requirement that is not met, and whether that makes the run fail.

    `is_waivable` is true of an undecided result that `undecided="pass"` allows, and
    `needs_more_values` of one that `plan` can work on.
    """

    message: str
    is_blocking: bool = True
    is_waivable: bool = False
    needs_more_values: bool = False

    def __str__(self) -> str:
        if self.is_blocking:
            return f"requirement not met: {self.message}"
        return f"allowed by {format_option('undecided', 'pass')}: {self.message}"


def format_unmet_requirements(requirements: Sequence[UnmetRequirement]) -> list[str]:
    """Return a line for each of `requirements`, but a single line for all the waivable ones."""
    lines = [str(unmet) for unmet in requirements if not unmet.is_waivable]
    if waivable := [unmet for unmet in requirements if unmet.is_waivable]:
        message = "; ".join(unmet.message for unmet in waivable)
        if all(unmet.needs_more_values for unmet in waivable):
            message += f". {format_command('plan')} says how many more values may decide it."
        lines.append(str(replace(waivable[0], message=message)))
    return lines


def find_unmet_requirements(
    answers: Sequence[Answer], labels: Sequence[str] | None, settings: Settings, can_plan: bool
) -> Iterator[UnmetRequirement]:
    """Describe the rows in which a requirement is not met. `labels` is None without groups."""
    for answer in answers:
        if answer.verdicts is None:
            continue
        text, is_unknown = answer.statement.text, np.isnan(answer.probability)
        if is_unknown.any():
            names = "" if labels is None else f" for {format_names(np.array(labels)[is_unknown])}"
            yield UnmetRequirement(f"P({text}){names} could not be computed: undecided")
        rows = np.flatnonzero(answer.verdicts == FAILED)
        for row in rows[np.argsort(answer.probability[rows], kind="stable")][:_MAX_NAMED_ROWS]:
            yield UnmetRequirement(_describe_verdict(answer, row, labels, settings.level))
        if (remaining := len(rows) - _MAX_NAMED_ROWS) > 0:
            yield UnmetRequirement(f"{text}, for {remaining:,} more: {FAILED}")
        if undecided := np.flatnonzero((answer.verdicts == UNDECIDED) & ~is_unknown).tolist():
            # A withheld verdict comes first, since its probability does not explain it.
            first, *others = sorted(undecided, key=lambda row: not answer.reasons[row])
            message = _describe_verdict(answer, first, labels, settings.level)
            if others and labels is not None:
                names = format_names((labels[row] for row in others), limit=3)
                message += f"; also undecided: {names}"
            yield UnmetRequirement(
                message,
                settings.undecided == "fail",
                is_waivable=True,
                needs_more_values=can_plan and not any(answer.reasons),
            )


def _describe_verdict(answer: Answer, row: int, labels: Sequence[str] | None, level: float) -> str:
    assert answer.verdicts is not None
    relation, probability = answer.format_relation(row), float(answer.probability[row])
    if 0 < level - probability < _DISPLAY_RESOLUTION:
        relation = f"= {probability!r}"
    subject = f"P({answer.statement.text}) {relation}"
    if labels is not None:
        subject += f" for {quote_text(labels[row], _MAX_LABEL_LENGTH)}"
    if reason := answer.reasons[row]:
        return f"{subject} is {answer.verdicts[row]}: {reason.removesuffix('.')}"
    return f"{subject}, below {level}: {answer.verdicts[row]}"
