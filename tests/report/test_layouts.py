"""The same tables as text, Markdown and HTML."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesnorm.report.blocks import Report, ReportColumn, ReportTable, make_label_column
from bayesnorm.report.markdown import render_markdown
from bayesnorm.report.text import render_text
from tests.support import DEMO_VALUES, NEWCOMB, ROOT, join_lines

MARKUP_LABELS = ["<script>x</script>", "a|b *c* _d_ [e](f) `g` &amp; {{ 1 }}"]
MARKUP_TABLE = "g;y\n" + join_lines(
    f'"{MARKUP_LABELS[index % 2]}";{y}' for index, y in enumerate(DEMO_VALUES)
)


class PageParser(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def build_report(*columns):
    table = ReportTable(columns)
    return Report(
        title="", answer=[], findings=[], results=[table], warnings=[], metadata={}, methods=""
    )


@pytest.mark.parametrize("command", ["summary", "check", "compare"])
def test_html_is_self_contained_and_escapes_labels(cli, command):
    text = cli(
        command, "--by", "g", "--require", "mu > 100", "--format", "html", stdin=MARKUP_TABLE
    ).out
    page = PageParser(text)
    assert "script" not in page.tags and set(MARKUP_LABELS) <= set(page.texts)
    assert [link[:27] for link in page.links] == ["data:image/png;base64,iVBOR"]
    assert "url(" not in text and "@import" not in text and not list(Path().iterdir())


def test_html_sections_start_with_answer(cli):
    text = cli("summary", NEWCOMB, "--require", "mu > 20", "--format", "html").out
    parts = ["is 26.21 (95% interval 23.57 to 28.85)", ">met<", "<img", "<table", "is far from"]
    offsets = [text.index(part) for part in (*parts, "66 values used", "Gelman")]
    assert offsets == sorted(offsets)


@pytest.mark.parametrize(
    "arguments", [("check", NEWCOMB), ("compare", ROOT / "sample_data/hyperfine.json", "--log")]
)
def test_markdown_contains_numbers_of_text(cli, arguments):
    text, markdown = (
        cli(*arguments, "--format", output_format).out for output_format in ("text", "markdown")
    )
    assert set(re.findall(r"\d+\.\d+", text)) <= set(re.findall(r"\d+\.\d+", markdown))
    assert "\n| :-- | --: |" in markdown


@given(st.text("ab_*|\\`<>[]&#~$@", min_size=1, max_size=12))
def test_markdown_puts_labels_in_code_spans(label):
    row = render_markdown(
        build_report(make_label_column("g", [label]), ReportColumn("n", ["1"]))
    ).splitlines()[2]
    fence, content = re.fullmatch(r"\| (`+) ?(.*?) ?\1 \| 1 \|", row).groups()
    assert fence not in content and not re.search(r"(?<!\\)\|", content)
    assert content.replace("\\|", "|") == label


@given(st.integers(1, 90), st.lists(st.integers(1, 30), min_size=1, max_size=12))
def test_text_fits_100_columns_and_keeps_every_cell(label_width, widths):
    columns = [
        ReportColumn("t", [chr(ord("A") + index) * width]) for index, width in enumerate(widths)
    ]
    text = render_text(build_report(make_label_column("g", ["x" * label_width]), *columns))
    assert max(map(len, text.splitlines())) <= 100
    assert all(column.cells[0] in text.split() for column in columns)


def test_comparison_reports_change_once(cli):
    text = cli("compare", ROOT / "sample_data/hyperfine.json", "--log").out
    assert text.count("154.17") == 1 and "2.54" not in text


def test_metadata_describes_parsing_and_exclusions(cli):
    content = (
        "Bench log\n\nk;year;t\na;1;1,5 ms\na;1;2,25 ms\nb;1;4 ms\nb;1;5 ms\nb;1;x\nb;2;9 ms\n"
    )
    options = ("summary", "--column", "t", "--by", "k", "--where", "year < 2", "--na", "x")
    metadata = cli(*options, stdin=content).out.partition("Prior")[0]
    for expected in (
        "in ms",
        "by 'k'",
        "1 row filtered",
        "where year < 2",
        "missing: 'x'",
        "decimal comma",
        "out line 1",
    ):
        assert expected in metadata
    group = cli.run_json(*options, stdin=content)["groups"][1]
    assert group["keys"] == {"k": "b"} and group["data"]["left_out"][0]["first_line"] == 1
    assert [group["data"][key] for key in ("filtered", "unit", "na", "sheet")] == [
        1,
        "ms",
        ["x"],
        None,
    ]
