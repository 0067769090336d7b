"""Imports point one way, and each library is confined to the modules that need it."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "bayesnorm"
# Each layer may import those on the lines above its own. Imports for type checking are exempt.
LAYERS = [
    {"errors", "reporter", "parallel", "number_formatting", "escaping", "lazy_mapping"},
    {"units", "quantities"},
    {"bounds", "numerics"},
    {"data", "parsers", "verdicts"},
    {"appearance", "reading", "posterior"},
    {"diagnostics", "statements"},
    {"options"},
    {"figures"},
    {"report"},
    {"analysis"},
    {"api", "cli"},
    {"__init__", "__main__"},
]
ALLOWED_IMPORTERS = {
    "reading": {"analysis", "api"},
    "options": {"report", "analysis", "api", "cli"},
}
MATHEMATICAL_LAYERS = {"numerics", "data", "posterior", "diagnostics"}
LIBRARY_LOCATIONS = {
    "click": ("cli/",),
    "yaml": ("cli/config.py",),
    "jinja2": ("report/html.py",),
    "matplotlib": ("figures/",),
    "pyarrow": ("reading/", "report/"),
    "scipy": (
        "numerics/",
        "posterior/",
        "diagnostics/",
        "figures/",
        "analysis/",
        "reading/aggregation/correlation.py",
    ),
    "signal": ("cli/",),
}
LIBRARIES_WITHOUT_IO = {
    "__future__",
    "abc",
    "collections",
    "contourpy",
    "dataclasses",
    "decimal",
    "enum",
    "functools",
    "importlib",
    "itertools",
    "math",
    "numpy",
    "scipy",
    "threading",
    "typing",
}


def get_rank(layer):
    [rank] = [rank for rank, names in enumerate(LAYERS) if layer in names]
    return rank


def list_runtime_imports(node):
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ([*node.module.split("."), alias.name] for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from list_runtime_imports(child)


@pytest.mark.parametrize(
    "name", sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
)
def test_imports_follow_the_layers(name):
    layer = name.split("/")[0].removesuffix(".py")
    tree = ast.parse((PACKAGE / name).read_text(encoding="utf-8"))
    for package, *submodules in list_runtime_imports(tree):
        assert name.startswith(LIBRARY_LOCATIONS.get(package, ""))
        if package == "bayesnorm" and submodules[0] not in (layer, "__version__"):
            assert get_rank(submodules[0]) < get_rank(layer)
            assert layer in ALLOWED_IMPORTERS.get(submodules[0], {layer})
        if layer in MATHEMATICAL_LAYERS:
            assert package in {*LIBRARIES_WITHOUT_IO, "bayesnorm"}
        # The other SciPy modules take longer to import than a small run takes in all.
        assert package != "scipy" or submodules == ["special"]


@pytest.mark.parametrize(
    "package", sorted({path.parents[1].name for path in PACKAGE.glob("*/*/__init__.py")})
)
def test_subpackages_have_no_import_cycle(package):
    """Each subpackage is one node of the import graph, and so is each module beside them."""
    dependencies = defaultdict(set)
    for path in (PACKAGE / package).rglob("*.py"):
        importer = path.relative_to(PACKAGE / package).parts[0].removesuffix(".py")
        for names in list_runtime_imports(ast.parse(path.read_text(encoding="utf-8"))):
            if names[:2] == ["bayesnorm", package] and names[2] != importer:
                dependencies[importer].add(names[2])
    assert dependencies
    TopologicalSorter(dependencies).prepare()  # raises CycleError, which lists the cycle
