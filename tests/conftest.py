import gc
import io
import json
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from bayesnorm.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", parent=settings.get_profile("seeded"), derandomize=False, max_examples=10_000
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Exempt the imported libraries from garbage collection, which would scan them repeatedly."""
    gc.freeze()


@dataclass
class CommandResult:
    status: int
    out: str
    err: str


def _reject_json_constant(token):
    raise AssertionError(f"{token} is not JSON")


class CommandLine:
    """The command line, run in this process."""

    def __init__(self, capsysbinary, monkeypatch):
        self._capture, self._monkeypatch = capsysbinary, monkeypatch

    def __call__(self, *arguments, stdin=b""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        status = run(list(map(str, arguments)))
        return CommandResult(status, *(text.decode() for text in self._capture.readouterr()))

    def run_json(self, *arguments, stdin=b"", status=0):
        result = self(*arguments, "--format", "json", stdin=stdin)
        assert result.status == status, result.err
        return json.loads(result.out, parse_constant=_reject_json_constant)

    def run_expecting_error(self, *arguments, stdin=b"", status=1):
        result = self(*arguments, stdin=stdin)
        assert (result.status, result.out) == (status, ""), result.err
        return result.err


@pytest.fixture
def cli(capsysbinary, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return CommandLine(capsysbinary, monkeypatch)
