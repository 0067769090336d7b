"""The progress and the notes that a run reports."""


class StatusReporter:
    """Collects notes for the result. A subclass may also display progress."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def report_progress(self, row_count: int) -> None:
        """Take the number of rows read so far."""

    def add_note(self, message: str) -> None:
        """Record a remark on how the data were read."""
        self.notes.append(message)
