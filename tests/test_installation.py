"""A plain `pip install` must bring all that the source imports, whatever pip is configured with here."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
DECLARED = [
    Requirement(line)
    for lines in (
        PYPROJECT["project"]["dependencies"],
        *PYPROJECT["project"]["optional-dependencies"].values(),
    )
    for line in lines
]


def imported():
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_what_is_imported_is_declared_and_nothing_else():
    providers = packages_distributions()
    modules = set(imported()) - sys.stdlib_module_names - set(PACKAGES)
    needed = {module: set(map(canonicalize_name, providers[module])) for module in modules}
    declared = {canonicalize_name(requirement.name) for requirement in DECLARED}
    assert [module for module, names in needed.items() if not names & declared] == []
    assert declared - set().union(*needed.values()) == set()


def test_every_lower_bound_is_the_version_that_the_tests_run_on():
    locked = dict(line.split("==") for line in (ROOT / "requirements.lock").read_text().split())
    for requirement in DECLARED:
        lowest = [each.version for each in requirement.specifier if each.operator in (">=", "==")]
        assert lowest == [locked[canonicalize_name(requirement.name)]], requirement


def test_set_up_skips_no_dependency():
    """The lock has no CUDA libraries, without which PyPI's torch cannot be imported: pip must add them."""
    recipe = (ROOT / "Makefile").read_text()
    assert "no-deps" not in recipe.lower().replace("_", "-")
    assert "pip check" in recipe
