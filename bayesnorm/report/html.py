"""A report as HTML, with no scripts and no external resources."""

from base64 import b64encode
from collections.abc import Iterable, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesnorm.escaping import escape_control_characters
from bayesnorm.report.blocks import Report, ReportTable

# In characters.
_PHONE_WIDTH = 46
_MIN_LABEL_WIDTH = 8

_ENVIRONMENT = Environment(
    loader=PackageLoader("bayesnorm.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    finalize=lambda value: escape_control_characters(value) if type(value) is str else value,
)


def is_wide(table: ReportTable) -> bool:
    """Return whether `table` is wider than a phone, even with its cells wrapped at spaces."""
    widths = [
        _MIN_LABEL_WIDTH
        if column.is_label
        else max(
            map(len, " ".join([column.title.replace("-", " "), *column.cells]).split()), default=0
        )
        for column in table.columns
    ]
    return sum(widths) + len(widths) > _PHONE_WIDTH


_ENVIRONMENT.tests["wide"] = is_wide


def render_page(report: Report, description: str, pngs: Iterable[bytes], legend: str) -> str:
    """Return a complete page that embeds `pngs`, the parts of the figure that has `description`."""
    images = [b64encode(png).decode() for png in pngs]
    template = _ENVIRONMENT.get_template("page.html")
    return template.render(report=report, description=description, images=images, legend=legend)


def render_fragment(report: Report, notes: Sequence[str]) -> str:
    """Return an unstyled fragment for a notebook."""
    return _ENVIRONMENT.get_template("notebook.html").render(report=report, notes=notes)
