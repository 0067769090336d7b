"""A benchmark process that crashes finishes early, so its times must not pass a gate."""

from collections.abc import Sequence

from bayesnorm.data.dataset import ProcessStatus
from bayesnorm.errors import Refusal, format_names, format_option

# A shell reports 126 and 127 for a command that it cannot run, and 128 + n for signal n.
_VOLUNTARY_EXIT_CODES = frozenset(range(126))


def check_process_statuses(
    statuses: Sequence[tuple[str, ProcessStatus]], is_gate: bool
) -> list[str]:
    """Return a note for each source with failed runs, or refuse such a source under a gate.

    A missing PASS line counts only if some output has one, since people save filtered output.
    One exit code that all runs share is accepted: grep exits with 1 when nothing matches.

    Parameters
    ----------
    statuses
        Each source's display name and status.
    is_gate
        Whether a requirement depends on the data.
    """
    notes = []
    expects_closing_line = any(status.has_closing_line for _, status in statuses)
    for source_name, status in statuses:
        if status.skipped:
            problem = f"{source_name} skipped {format_names(sorted(status.skipped))}."
            is_shared = all(other.skipped == status.skipped for _, other in statuses)
            if is_gate and not (is_shared and len(statuses) > 1):
                advice = "A requirement ignores only benchmarks that all sides skip."
                raise Refusal(f"{problem} {advice} Make them run, or use --benchmark_filter.")
            notes.append(problem)
        names = status.failed or [f"{name} (no PASS line)" for name in status.unfinished]
        if not names:
            continue
        problem = (
            f"runs of {format_names(names)} ended in failure, so their times may mean nothing."
        )
        is_accepted = len(status.exit_codes) == 1 and status.exit_codes <= _VOLUNTARY_EXIT_CODES
        if not status.failed and not expects_closing_line:
            problem = f"{source_name} has no closing PASS line, so it may be incomplete."
        elif is_gate and not is_accepted:
            advice = "Fix them or, if that is expected, make them exit with status 0."
            raise Refusal(f"{source_name}: {problem} {advice}")
        notes.append(problem)
    if is_gate and len({code for _, status in statuses for code in status.exit_codes}) > 1:
        descriptions = "; ".join(
            f"{' and '.join(sorted(map(str, status.exit_codes)))} in {source_name}"
            for source_name, status in statuses
            if status.exit_codes
        )
        raise Refusal(
            f"the commands' exit codes differ ({descriptions}), so some runs failed and "
            f"{format_option('require')} cannot use their times. Fix the command, and run it again."
        )
    return notes
