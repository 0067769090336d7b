"""The detection of a text's encoding."""

import pytest

from tests.reading.formats.support import read_summary

SITES = "site,y\nPlzeň,1\nPlzeň,2\nBrno,5\nBrno,7\nKolín,8\n".encode("cp1250")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(("label", "count"), [("£", 2), ("°C", 2), ("€€€€€€€€", 9000)])
def test_decodes_labels_and_notes_only_a_guess(cli, encoding, label, count):
    content = ("site,y\n" + f"{label},1\n{label},2\n" * count).encode(encoding)
    completed = cli("summary", "--by", "site", "--format", "csv", stdin=content)
    assert completed.out.splitlines()[1].startswith(f'"{label}",')
    assert ("guessed as cp1252" in completed.err) == (encoding == "cp1252")


@pytest.mark.parametrize("condition", ["site != Plzeň", "site = Plzeň"])
def test_refuses_unmatched_filter_under_guessed_encoding(cli, condition):
    assert "--encoding" in cli.run_expecting_error("summary", "--where", condition, stdin=SITES)
    data = read_summary(cli, "--where", condition, "--encoding", "cp1250", stdin=SITES)
    assert data["n"] == (3 if "!" in condition else 2)


def test_accepts_matched_filter_under_guessed_encoding(cli):
    assert read_summary(cli, "--where", "site != Kolín", stdin=SITES)["n"] == 4


def test_removes_byte_order_marks_of_concatenated_files(cli):
    assert read_summary(cli, stdin="y\n1.5\n2.5\n".encode("utf-8-sig") * 2)["n"] == 4


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_refuses_utf16_without_byte_order_mark(cli, encoding):
    content = "12\n13\n".encode(encoding)
    assert "--encoding" in cli.run_expecting_error("summary", stdin=content)
