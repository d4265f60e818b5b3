import ast
import subprocess
import sys

import pytest

from partialpool import api
from partialpool.workflow.planning.code import PACKAGE, code_files, step_modules

ON_DEMAND = {PACKAGE / "api.py", PACKAGE / "__init__.py"}


def imported_files(tree):
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    places = [
        PACKAGE.parent.joinpath(*m.split(".")) for m in modules if m.startswith("partialpool")
    ]
    files = {file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))}
    return {file for file in files if file.exists()}


@pytest.mark.parametrize("step", [*api.SETTINGS, "figures", "report"])
def test_no_import_that_python_can_see_is_missed(step):
    files = code_files(*step_modules(step))
    for path in files - ON_DEMAND:
        if path.suffix == ".py":
            assert imported_files(ast.parse(path.read_text("utf-8"))) <= files, path
    for node in ast.parse((PACKAGE / "api.py").read_text("utf-8")).body:
        if getattr(node, "name", None) == step:
            assert imported_files(node) <= files


def test_a_step_depends_on_the_helpers_that_it_calls_and_on_no_other_step():
    files = code_files(*step_modules("sample"))
    assert PACKAGE / "engines/analytic/tails.py" in files
    assert not {path.parent.name for path in files} & {"figures", "report", "decisions"}


def test_planning_imports_nothing_heavy():
    code = "import sys, partialpool.workflow.dispatch; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "scipy", "pyarrow", "rattler"} & set(imported)
