"""The warnings of many groups, condensed into a few messages."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.diagnostics.warnings import Diagnostic
from bayesnorm.errors import format_count, format_names, quote_text, select_wording

_MAX_SEPARATE_WARNINGS = 6
_MAX_NAMED_GROUPS = 20


def condense_warnings(
    labels: Sequence[str], group_warnings: Mapping[int, Sequence[Diagnostic]]
) -> list[Diagnostic]:
    """Return each warning with its group's label or, if there are many, one for each code."""
    labeled = [
        (labels[group], warning)
        for group, warnings in group_warnings.items()
        for warning in warnings
    ]
    if len(labeled) <= _MAX_SEPARATE_WARNINGS:
        return [
            Diagnostic(warning.code, f"{quote_text(label)}: {warning.message}")
            for label, warning in labeled
        ]
    labels_by_code, first_messages = defaultdict(list), dict[str, str]()
    for label, warning in labeled:
        labels_by_code[warning.code].append(label)
        first_messages.setdefault(warning.code, warning.message)
    return [
        Diagnostic(
            code,
            f"in {len(affected):,} of {len(labels):,} groups ({format_names(affected, limit=5)}). "
            f"The first: {first_messages[code]}",
        )
        for code, affected in labels_by_code.items()
    ]


def warn_unfitted_groups(fitted: FittedGroups) -> list[Diagnostic]:
    """Return the warning that names the groups without a posterior, if there are any."""
    unfitted = fitted.unfitted
    if not len(unfitted):
        return []
    named = zip(unfitted.groups[:_MAX_NAMED_GROUPS].full_labels, unfitted.reasons, strict=False)
    clauses = [f"{quote_text(label)} has {reason}" for label, reason in named]
    if len(unfitted) > len(clauses):
        clauses.append(f"and {len(unfitted) - len(clauses):,} more")
    message = f"{format_count(len(unfitted), 'group')} left out: {'; '.join(clauses)}."
    remedy = select_wording(f" {fitted.describe_needed_data()}")
    return [Diagnostic("group_too_small", message + remedy)]
